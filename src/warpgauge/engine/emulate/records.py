"""What the emulator reports of the blocks that it ran."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from warpgauge.base.structs import Int16, Int32, Struct, UInt8, UInt32

SECTOR_BYTES = 32
LINE_BYTES = 128
CONSTANT_LINE_BYTES = 64


class Run(Struct):
    """Instructions `start` to `end - 1`, which `lanes` threads of a warp executed in order."""

    warp: Int32
    start: Int32
    end: Int32
    lanes: Int32


class Event(IntEnum):
    LOAD = 0
    STORE = auto()
    ATOMIC = auto()
    MATCH = auto()  # it takes its distinct values one at a time, as a constant load takes addresses
    BARRIER_WAIT = auto()
    BARRIER_ARRIVE = auto()
    PHASE_ARRIVE = auto()  # at an mbarrier, or at the cluster's barrier
    PHASE_WAIT = auto()


class Access(Struct):
    """One execution of a memory instruction or a match by a warp, or its arrival at a barrier.

    An asynchronous copy makes two, and a bulk copy as many as it needs.
    """

    warp: Int32
    instruction: Int32
    run: Int32  # which of the warp's runs it is in
    first_segment: Int32
    segments: UInt8  # none for shared and constant memory. The latter has one for each line, which `sectors` counts
    event: UInt8  # an `Event`
    space: UInt8  # a `Space`
    cached: bool  # in L1
    lanes: UInt8  # at a barrier: the warps that it waits for, 0 for all; of a bulk copy: the blocks
    width: UInt8  # bytes per lane; at a barrier: its number
    wavefronts: UInt8  # passes through the 32 banks; for constant memory: distinct addresses
    sectors: UInt8
    # What an asynchronous copy asks of L2 again, because of where its lanes land in shared memory. Of an arrival, and
    # of an access to shared memory: the requests and the sectors that go to other blocks. Of a bulk copy: its requests
    # for what lies outside the tensor, which have records without lanes.
    extra_requests: UInt8
    extra_sectors: UInt8
    # Equal for the arrivals at one phase of one barrier of a block, and the waits for its end. Of an atomic whose
    # result is evaluated: how many words it changed.
    phase: UInt32


class Segment(Struct, packed=True):
    """Bytes that an access touches without a gap. An access's segments are in address order."""

    address: int
    bytes: Int16
    repeats: Int16  # the most lanes that share one of its addresses


class Skip(Struct):
    """Iterations that a warp skipped in a loop. The `iterations` before them, from `first_run` on, stand in."""

    warp: Int32
    loop: Int32
    first_run: Int32
    end_run: Int32
    iterations: int
    skipped: int
    # The accesses of the last two iterations. Where addresses step evenly, their difference gives the rest.
    previous_access: Int32
    last_access: Int32
    end_access: Int32
    even_addresses: bool
    continues: bool  # the loop's iterations differ, and the warp's last skip in it led to this window


class BlockCount(Struct):
    """What a census learns of one block. Skipped iterations count, except in `executed`."""

    instructions: float
    depth: float  # the instructions of its longest warp
    sectors: float  # of global and local memory, roughly
    executed: int
    fingerprint: int  # a hash of its warps' lengths, and of the outcomes of the comparisons that are watched


@dataclass(frozen=True, eq=False)
class Execution:
    """Warp w is warp `w % warps_per_block` of `blocks[w // warps_per_block]`.

    Runs, accesses and skips are in order of warp and then of time. Positions within them count from the warp's first.
    """

    blocks: np.ndarray  # linear indices in the grid
    warps_per_block: int
    runs: np.ndarray
    accesses: np.ndarray
    segments: np.ndarray
    skips: np.ndarray
    run_starts: np.ndarray  # each warp's first run, and the end of the last warp's
    access_starts: np.ndarray
    weights: np.ndarray  # by run: how many executions it stands for
    work: int  # micro-ops evaluated and segments logged: a measure of the emulator's time
