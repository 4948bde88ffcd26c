"""What sampling learns about a launch: all that the model sees of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from warpgauge.base.coded import Coded
from warpgauge.base.structs import Float32, Int32, Struct, UInt8
from warpgauge.engine.emulate.records import Execution
from warpgauge.launch.records import Launch

UNEVEN_SPREAD = 0.08  # the standard deviation of the blocks' work, over its mean
_UNEVEN_DEPTH = 1.5  # the greatest depth, over the mean
WORTH_A_WARNING = 0.05  # of the time


class Count(Struct):
    """The totals of one instruction."""

    executions: float  # by warps
    lanes: float
    load_requests: float  # these four are of global memory
    load_sectors: float
    store_requests: float
    store_sectors: float
    requests: float  # to global or local memory
    sectors: float
    written_sectors: float  # by stores and atomics
    shared_wavefronts: float
    shared_conflicts: float


class Touch(Struct):
    """Bytes of one cache line that a block reads or writes."""

    line: int
    weight: Float32  # how many touches of the whole grid it stands for
    first_weight: Float32  # the same, if it is the first touch of its sector
    time: Float32  # in waves since the launch began
    instruction: Int32  # negative in the launch before, which only warms the cache
    block: Int32
    first_byte: UInt8
    end_byte: UInt8
    event: UInt8  # an `Event`


class CachedRange(NamedTuple):
    """What L2 holds of one buffer: `lines` of the lines that are numbered from `first` up to `end`."""

    first: int
    end: int
    lines: int
    dirty: bool


@dataclass(frozen=True, eq=False)
class Footprint:
    """What a launch asks of L2, on a sample of the lines."""

    touches: np.ndarray  # `Touch`es, in order of time
    line_share: float  # of all lines, chosen by a hash of their address, whose touches are kept
    wave_factor: float  # how many times more lines a whole wave touches, where the touches are of part of one
    regular: bool  # no branch or address depends on data from global memory
    left_in_l2: tuple[CachedRange, ...] = ()  # after the launch; not worked out for a cold cache
    wave_share: float = 1.0  # of one wave's blocks, that the touches are of


@dataclass(frozen=True, eq=False)
class Blocks:
    """The blocks that were sampled from all over the grid. Each array has one entry for each."""

    indices: np.ndarray
    weights: np.ndarray  # how many blocks of the grid it stands for
    work: np.ndarray  # its warp instructions plus its sectors: what it costs a busy SM
    depth: np.ndarray  # the instructions of its longest warp: what it costs an idle one
    in_dispatch_order: bool = False  # they are from a census, and each stands for those that follow it

    @property
    def are_uneven(self) -> bool:
        """Whether they differ too much for one SM's to stand for those of all."""
        mean_work = np.average(self.work, weights=self.weights)
        spread = np.sqrt(np.average((self.work - mean_work) ** 2, weights=self.weights)) / mean_work
        mean_depth = np.average(self.depth, weights=self.weights)
        return bool(spread > UNEVEN_SPREAD or self.depth.max() > _UNEVEN_DEPTH * mean_depth)


@dataclass(frozen=True, eq=False)
class SmBlocks:
    """Blocks that one SM runs, in order."""

    execution: Execution
    order: np.ndarray  # positions in `execution.blocks`; one that recurs stands for another block like it
    work: np.ndarray  # for each entry of `order`, as in `Blocks`
    depth: np.ndarray

    def take(self, places: np.ndarray) -> SmBlocks:
        """The blocks at these places of the order."""
        return SmBlocks(self.execution, self.order[places], self.work[places], self.depth[places])


class Update(Struct):
    """Stores or atomics on a sector that lies among bytes that several blocks update."""

    address: int
    times: float
    instruction: Int32
    block: Int32
    follows: bool  # its bytes go on from the sector before it in the same line


class LookBack(NamedTuple):
    """A load that looks back over earlier blocks until it meets one that has finished doing the same."""

    instruction: int
    blocks_per_trip: int
    trips: float  # looks at a new address, by a warp in the sample, where few blocks may be under way at once
    loads: float  # those, and the looks that only wait


class Swaps(NamedTuple):
    """Updates that a loop makes by compare-and-swap. It must try again whenever another thread got in first."""

    instruction: int
    updates: float  # of the whole grid
    attempts: float  # for each of those in the sample, where only a warp's own lanes get in each other's way
    collision: float  # the chance that two warps' updates go to the same word
    hottest_share: float  # of the updates, that go to one word
    threads_per_block: float  # that make them at one time
    readers: float  # of the whole grid: threads that read the word. Some may find that they need not change it


class Doubt(NamedTuple):
    """Something that was assumed or cut short, and the shares by which the time may be less or more for it."""

    text: Coded  # the warning, if those are large enough for one
    faster: float = 0.0
    slower: float = 0.0
    of_memory: bool = False  # the shares are of the time that L2 and DRAM account for
    is_certain: bool = False  # it is worth a warning whatever the time

    @classmethod
    def of_sampling(cls, text: Coded, error: float) -> Doubt:
        """From a sample's relative error. The time may be more or less by the same factor, so it stays above zero."""
        return cls(text, faster=error / (1 + error), slower=error)

    @property
    def is_large(self) -> bool:
        return self.is_certain or max(self.faster, self.slower) >= WORTH_A_WARNING


@dataclass(frozen=True, eq=False)
class Trace:
    """The samples of one launch."""

    launch: Launch
    stack_bytes: int  # a thread's local memory
    counts: np.ndarray  # a `Count` for each instruction, of the whole grid
    blocks: Blocks
    sm_blocks: SmBlocks  # those whose timing is simulated
    footprint: Footprint
    updates: np.ndarray  # `Update`s, with counts for the whole grid
    hot_reads: tuple[np.ndarray, np.ndarray] | None = None  # sectors, and the grid's requests that begin at each
    look_backs: tuple[LookBack, ...] = ()
    deepest: SmBlocks | None = None  # the block with the longest warp, by itself, where blocks differ much
    deepest_is_last: bool = False  # whichever block ends last is that one, since it sums up for the others
    swaps: tuple[Swaps, ...] = ()
    assumed_buffers: tuple[int, ...] = ()  # whose contents were not given, and steer
    work: int = 0  # the emulator's, on all samples
    doubts: Mapping[str, Doubt] = field(default_factory=dict)  # by their subject

    @property
    def warnings(self) -> tuple[Coded, ...]:
        return tuple(x.text for x in self.doubts.values() if x.is_large)
