"""The state of the warps and blocks that are running."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import Annotated, NamedTuple

from warpgauge.base.structs import Array, Struct, Table
from warpgauge.engine.emulate.microop import LANES, Rows

BARRIERS = 16  # a block has this many named barriers, and a warp this many convergence barriers


class WarpStatus(IntEnum):
    EXITED = 0
    READY = auto()
    AT_BARRIER = auto()
    AT_SKIP = auto()  # waiting for the block to agree on how many iterations to skip
    DEADLOCKED = auto()


class Wait(IntEnum):
    """What a split is waiting for."""

    NOTHING = 0
    CONVERGENCE = auto()  # BSYNC
    WARP = auto()  # __syncwarp
    BARRIER = auto()  # __syncthreads
    MEMORY = auto()  # another warp, in a polling loop or at an mbarrier


class Split(Struct):
    """Lanes of a diverged warp that are at one instruction, and are not running now."""

    instruction: int  # the next that they execute
    lanes: int
    wait: int  # a `Wait`
    waits_on: int  # the number of the barrier or convergence barrier, or the mask of a __syncwarp


class Divergence(Struct):
    depth: int  # of the stack of splits
    splits: Annotated[Array[Split], LANES + 1]
    participants: Annotated[Array[int], BARRIERS]  # by convergence barrier: the lanes that it waits for


class BarrierArrival(Struct):
    """A warp's latest arrival at a named barrier."""

    number: int
    threads: int  # that the barrier waits for; 0 for the whole block
    mode: int  # a `BarrierMode`
    votes: int  # the lanes whose predicate holds, for __syncthreads_count and the like
    result: int  # what those return


class ClusterBarrier(Struct):
    arrived_lanes: int  # a warp arrives when its last lanes do
    arrivals: int  # of this warp
    completed: int  # how often all the cluster's warps have arrived


class WarpgroupSync(Struct):
    """Counts the waits for a matrix product, which none of the four warps passes until all have reached it."""

    reached: int  # by this warp
    completed: int  # reached by all four
    passed: int  # by this warp


class Polling(Struct):
    """Tells a warp that waits for others from one that makes progress."""

    idle_polls: int  # in a row that changed nothing, in the warp or in memory
    spins: bool  # the last iteration of its polling loop left its rows as they were
    gives_up: bool  # it takes the polling loop's next exit, whatever the predicate
    blocked_at: int  # `Warp.executed` when it last had to wait at an mbarrier or the like
    time_outs: int  # of its waits at mbarriers, since memory last changed
    timed_out_at: int  # `Memory.changes` at those


class SkipOffer(Struct):
    """What a warp with the status AT_SKIP proposes to its block."""

    loop: int
    iterations: int  # that it can safely skip
    wanted: bool  # it has been in the loop long enough to skip


class Counted(Struct):
    """A warp's part of a `BlockCount`."""

    skipped_instructions: float
    sectors: float
    fingerprint: int


class Warp(Struct):
    status: int  # a `WarpStatus`
    slot: int  # in `Threads.warps`
    block_slot: int  # in `Threads.blocks`
    number: int  # in the log
    cluster_rank: int  # of its block
    block_serial: int  # how many blocks the machine had started before its block
    pc: int  # the next micro-op
    run_start: int  # the instruction at which the active lanes landed after their last jump
    active: int  # the mask of the lanes that are running now
    alive: int  # the mask of those that have not exited
    executed: int  # instructions, up to `run_start`
    runs: int  # that it has logged
    accesses: int  # that it has logged
    is_tainted: bool  # some row has been, since it started
    barrier: BarrierArrival
    cluster: ClusterBarrier
    warpgroup: WarpgroupSync
    polling: Polling
    skip: SkipOffer
    counted: Counted
    divergence: Divergence


class Block(Struct):
    live_warps: int  # 0 where the slot is free
    budget_used: int
    started_at: int  # `Progress.time_slice_end` at its start
    waiting_warps: int  # at any barrier
    arrived: Annotated[Array[int], BARRIERS]  # by named barrier: the warps that have arrived


class LoopState(Struct):
    """One warp's progress through one loop, since it entered or last skipped. `skipping.py` explains windows."""

    iteration: int
    next_check: int  # the iteration that ends the window; in a polling loop, that at which the warp last yielded
    executed_before: int  # `Warp.executed` at iteration 0
    skips: int  # since the warp entered the loop
    longest_skip: int  # in iterations, where they differ
    window_run: int  # `Warp.runs` when the window began
    window_instructions: float  # and its counts so far, with what it had skipped
    window_sectors: float
    window_lanes: int  # the active lanes then; 0 if their rows were not remembered
    earlier_runs: Annotated[Array[int], 2]  # `window_run` of the two windows before, latest first
    earlier_instructions: Annotated[Array[float], 2]
    previous_access: int  # `Warp.accesses` when the window's last iteration but one began
    last_access: int  # and when its last began
    fingerprint: int  # of a polling loop: a hash of the rows that its last iteration left
    memory_changes: int  # `Memory.changes` after that iteration


class Threads(NamedTuple):
    """The blocks that run together, by slot, and their warps."""

    blocks: Array[Block]
    warps: Array[Warp]
    rows: Array[Rows]  # by warp
    taints: Table[int]  # by warp and row
    loop_states: Table[LoopState]  # by warp and loop


class Start(NamedTuple):
    """The blocks to run, and how each of a block's warps begins."""

    blocks: Array[int]  # linear indices in the grid
    rows: Array[Rows]  # by warp
    taints: Array[int]  # by row
    lanes: Array[int]  # by warp: the mask of the lanes that have a thread
