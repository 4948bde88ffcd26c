"""Runs chosen blocks of a launch, and reports what they did."""

from __future__ import annotations

import math
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from warpgauge.base.structs import Array
from warpgauge.engine.emulate.assembled import DISCARD_ROW
from warpgauge.engine.emulate.blocks import run_blocks
from warpgauge.engine.emulate.clusters import dispatched, of_blocks, with_peers
from warpgauge.engine.emulate.environment import BLOCK_ROWS, Environment
from warpgauge.engine.emulate.lowering import PRINTF_FUNCTION
from warpgauge.engine.emulate.microop import LANES
from warpgauge.engine.emulate.program import program_of
from warpgauge.engine.emulate.records import Access, BlockCount, Execution, Run, Segment, Skip
from warpgauge.engine.emulate.slicing import Evaluation
from warpgauge.engine.emulate.state import (
    PAGE_WORDS,
    BlockRows,
    LaunchShape,
    Log,
    LogPositions,
    MachineState,
    Page,
    Progress,
    Settings,
    Status,
)
from warpgauge.engine.emulate.storage import write_piece
from warpgauge.engine.emulate.warp_state import Block, LoopState, Threads, Warp
from warpgauge.launch.records import Launch, buffer_address

NEVER = 1 << 60
_LANE_FACTORS = np.array([pow(3, 977 * (lane + 1), 1 << 61 | 15) & 0xFFFFFFFF | 1 for lane in range(LANES)])

T = TypeVar("T")


@dataclass(frozen=True)
class SkipAfter:
    """The instructions that a warp executes in a loop before it skips iterations, by what a skip would lose."""

    even: int = NEVER  # nothing
    sampled: int = NEVER  # the values that the loop computes, or branches that differ between iterations
    scattered: int = NEVER  # addresses too
    along: bool = False  # every loop is sampled at several places, and not only one whose branches differ


class Stopped(Exception):
    """The blocks did not finish. `faults.explain` puts into words why."""

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self.machine = machine
        self.status = Status(machine.state.status)


work_so_far = ContextVar("work_so_far", default=0)  # of all this thread's runs, and the pages that they made


class Machine:
    """Emulates one launch. Memory lasts from one `run` to the next, so later blocks see what earlier ones stored.

    Budgets are in warp instructions. With `drops_stray_accesses`, an access just outside a buffer is no error. With
    `wave_blocks`, blocks come in waves of so many, and a load does not see what other blocks of its wave have stored.
    """

    def __init__(
        self, launch: Launch, evaluation: Evaluation, *, sms: int, block_budget: int,
        drops_stray_accesses: bool = False, wave_blocks: int = 0,
    ) -> None:  # fmt: skip
        self.launch = launch
        self.program = program = program_of(launch.kernel, evaluation)
        self.environment = Environment(launch, sms)
        self.cluster = launch.cluster or (1, 1, 1)
        self.coscheduled_blocks = math.prod(self.cluster) if program.meets_cluster else 1
        shape = LaunchShape.new(
            warps_per_block=launch.warps_per_block,
            grid_x=launch.grid[0],
            grid_y=launch.grid[1],
            cluster_x=self.cluster[0],
            cluster_y=self.cluster[1],
            cluster_z=self.cluster[2],
            cluster_blocks=math.prod(self.cluster),
            has_cluster_barrier=program.meets_cluster,
            coscheduled_blocks=self.coscheduled_blocks,
            sms=sms,
            stack_bytes=self.environment.stack_bytes,
            printf_address=next((k for k, name in launch.kernel.externals.items() if name == PRINTF_FUNCTION), -1),
        )
        skips_stores = evaluation is Evaluation.STEERING
        settings = Settings.new(
            computes_results=evaluation is Evaluation.EVERYTHING,
            logs=evaluation is not Evaluation.EVERYTHING,
            tracks_skipped_stores=skips_stores and (program.reads_global or program.reads_tensor_maps),
            tracks_skipped_copies=skips_stores and program.may_read_copies,
            drops_stray_accesses=drops_stray_accesses,
            block_budget=block_budget,
            wave_blocks=wave_blocks,
        )
        block_rows = BlockRows.new(**{field: program.rows.get(row, DISCARD_ROW) for field, row in BLOCK_ROWS.items()})
        self.state = MachineState.new(launch=shape, settings=settings, block_rows=block_rows)
        np.asarray(self.state.memory.buffers)[:] = self.environment.buffers()
        np.asarray(self.state.wavefront_cache.lane_factors)[:] = _LANE_FACTORS
        self.pages: Array[Page] = np.empty(1 << 17, Page.dtype)
        self.log = Log(
            runs=np.empty(1 << 18, Run.dtype),
            accesses=np.empty(1 << 18, Access.dtype),
            segments=np.empty(1 << 19, Segment.dtype),
            skips=np.empty(1 << 12, Skip.dtype),
            tainted=np.zeros(len(launch.kernel.instructions) + 1, np.int64),
            waits=np.zeros(len(program.loops), np.int64),
            block_counts=BlockCount.zeros(0),
            watched=np.zeros(len(program.steps), np.bool_),
        )
        self.start = self.environment.start(program)
        for index, buffer in enumerate(launch.buffers):
            for offset, data in buffer.pieces:
                write_piece(
                    self.state, self.pages, buffer_address(index) + offset, np.frombuffer(data, np.uint32).copy()
                )
                self._make_room()

    def run(
        self,
        blocks: np.ndarray,
        skip_after: SkipAfter = SkipAfter(),
        *,
        together: int = 1,
        total_budget: int = NEVER,
        cuts_waits_short: bool = False,
        ticket_scale: int = 1,
        cut_after: int = NEVER,
    ) -> Execution:
        """Runs `blocks` in order, `together` of them at a time.

        With `cuts_waits_short`, a warp leaves a polling loop when nothing changes. `ticket_scale` multiplies what
        atomics add to global counters, so that a few blocks take their share of a queue and no more. A cluster is
        abandoned once its first block has used `cut_after` of its budget, and then only its accesses are of use.
        """
        wanted = np.ascontiguousarray(blocks, np.int64)
        self.blocks = with_peers(wanted, self.launch.grid, self.cluster) if self.coscheduled_blocks > 1 else wanted
        settings = self.state.settings
        settings.logs = not settings.computes_results
        settings.counts_blocks = False
        settings.cuts_waits_short = cuts_waits_short
        settings.ticket_scale = ticket_scale
        settings.cut_after = cut_after
        self._run_to_end(skip_after, together, total_budget)
        return self._execution(wanted)

    def count(self, blocks: np.ndarray, skip_after: SkipAfter, watched: np.ndarray, total_budget: int) -> np.ndarray:
        """Runs `blocks` one at a time and logs nothing, which is several times as fast. Returns `BlockCount`s."""
        self.blocks = np.ascontiguousarray(blocks, np.int64)
        self.log = self.log._replace(block_counts=(counts := BlockCount.zeros(blocks.size)), watched=watched)
        settings = self.state.settings
        settings.logs = False
        settings.counts_blocks = True
        settings.cut_after = NEVER
        self._run_to_end(skip_after, 1, total_budget)
        return counts

    def _run_to_end(self, skip_after: SkipAfter, together: int, total_budget: int) -> None:
        self.threads = self.new_threads(self.slots(together))
        state = self.state
        state.progress = Progress.new()
        state.logged = LogPositions.new()
        settings = state.settings
        settings.skip_even_after = skip_after.even
        settings.skip_sampled_after = skip_after.sampled
        settings.skip_scattered_after = skip_after.scattered
        settings.samples_along = skip_after.along
        settings.total_budget = total_budget
        start = self.start._replace(blocks=self.blocks)
        pages_before = state.memory.pages_used
        while True:
            state.status = Status.RUNNING
            state.needs_room = False
            state.logged.segment_capacity = self.log.segments.size
            run_blocks(state, self.program.code, start, self.threads, self.log, self.pages)
            if state.status != Status.NEEDS_ROOM:
                state.progress.work += PAGE_WORDS * (state.memory.pages_used - pages_before)
                work_so_far.set(work_so_far.get() + int(state.progress.work))
            if state.status == Status.FINISHED:
                return
            if state.status != Status.NEEDS_ROOM:
                raise Stopped(self)
            self._make_room()

    @property
    def budget_used(self) -> int:
        """By the latest run."""
        return int(self.state.progress.budget_used)

    @property
    def first_block_budget_used(self) -> int:
        return int(as_records(self.threads.blocks)[0].budget_used)

    @property
    def fault_address(self) -> int:
        return int(self.state.fault.address)

    @property
    def logged_segments(self) -> np.ndarray:
        return np.asarray(self.log.segments[: self.state.logged.segments])

    @property
    def logged_skips(self) -> np.ndarray:
        return np.asarray(self.log.skips[: self.state.logged.skips])

    def in_order(self, start: int, end: int) -> np.ndarray:
        """The blocks that start at these places in the order of dispatch, which goes cluster by cluster."""
        return dispatched(np.arange(start, end), self.launch.grid, self.cluster)

    def slots(self, together: int) -> int:
        """How many blocks run at a time if `together` are asked for: coscheduled blocks cannot be parted."""
        return -(-together // self.coscheduled_blocks) * self.coscheduled_blocks

    def new_threads(self, slots: int) -> Threads:
        warps = slots * self.launch.warps_per_block
        rows: np.ndarray = np.empty((warps, len(self.program.rows), LANES), np.uint32)
        return Threads(
            blocks=Block.zeros(slots),
            warps=Warp.zeros(warps),
            rows=rows,
            taints=np.empty(rows.shape[:2], np.int64),
            loop_states=LoopState.zeros(warps, len(self.program.loops)),
        )

    def _make_room(self) -> None:
        logged = self.state.logged
        self.pages = _with_room(self.pages, self.state.memory.pages_used)
        self.log = self.log._replace(
            runs=_with_room(self.log.runs, logged.runs),
            accesses=_with_room(self.log.accesses, logged.accesses),
            segments=_with_room(self.log.segments, logged.segments),
            skips=_with_room(self.log.skips, logged.skips),
        )

    def _execution(self, blocks: np.ndarray) -> Execution:
        logged = self.state.logged
        runs, run_starts = self._by_warp(self.log.runs[: logged.runs], blocks)
        accesses, access_starts = self._by_warp(self.log.accesses[: logged.accesses], blocks)
        skips, _ = self._by_warp(self.logged_skips, blocks)
        segments = self.logged_segments.view(np.uint8).copy().view(Segment.dtype)
        weights = _weights(skips, run_starts)
        size = self.launch.warps_per_block
        work = int(self.state.progress.work)
        return Execution(blocks, size, runs, accesses, segments, skips, run_starts, access_starts, weights, work)

    def _by_warp(self, logged: Array[T], blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The records of `blocks` in order of warp, and where each warp's begin."""
        records = np.asarray(logged)
        if self.coscheduled_blocks > 1:
            records = of_blocks(records, self.blocks, blocks, self.launch.warps_per_block)
        warps = blocks.size * self.launch.warps_per_block
        warp = records["warp"].astype(np.uint16 if warps <= 1 << 16 else np.int32)
        starts = np.concatenate([[0], np.cumsum(np.bincount(warp, minlength=warps))])
        return records.take(np.argsort(warp, kind="stable")), starts


def as_records(array: Array[T]) -> Array[T]:
    """A view of an array of structs in which Python too can use the fields as attributes."""
    return np.asarray(array).view(np.recarray)


def _weights(skips: np.ndarray, run_starts: np.ndarray) -> np.ndarray:
    """How many executions each run stands for. Windows nest, so that is a product over the windows that hold it."""
    if not skips.size:
        return np.ones(run_starts[-1])
    factors = np.log1p(_standing_for(skips) / skips["iterations"])
    change = np.zeros(run_starts[-1] + 1)
    np.add.at(change, run_starts[skips["warp"]] + skips["first_run"], factors)
    np.add.at(change, run_starts[skips["warp"]] + skips["end_run"], -factors)
    return np.exp(np.cumsum(change[:-1]).round(10))  # equal weights must compare equal


def _standing_for(skips: np.ndarray) -> np.ndarray:
    """The skipped iterations that each window stands for. Two windows share those between them, to follow a trend."""
    order = np.lexsort((skips["loop"], skips["warp"]))
    counts = skips["skipped"].astype(np.float64)
    handed_on = counts[order[:-1]] / 2 * skips["continues"][order[1:]]
    counts[order[:-1]] -= handed_on
    counts[order[1:]] += handed_on
    return counts


def _with_room(array: Array[T], used: int) -> Array[T]:
    """The array, or a larger copy of it if half is used."""
    if 2 * used < array.size:
        return array
    records = np.asarray(array)
    larger = np.empty(4 * array.size, records.dtype)
    larger[:used].view(np.uint8)[:] = records[:used].view(np.uint8)
    return larger
