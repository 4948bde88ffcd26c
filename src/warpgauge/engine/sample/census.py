"""Counts the work of every block, where a sample could miss the few that decide the time.

Only what steers is evaluated, loops are skipped, and nothing is logged. Blocks that can be proved alike are not run.
"""

import math
from dataclasses import dataclass

import numpy as np

from warpgauge.base.coded import Coded
from warpgauge.engine.emulate.faults import loop_place
from warpgauge.engine.emulate.induction import Induction
from warpgauge.engine.emulate.machine import Machine, SkipAfter, Stopped
from warpgauge.engine.emulate.program import Program
from warpgauge.engine.emulate.state import Status
from warpgauge.engine.emulate.variation import BY_BLOCK, FROM_DATA, IRREGULAR, MAY_BE_LARGE, variation_of
from warpgauge.engine.sample import choose
from warpgauge.engine.sample.proof import Boxes, alike_boxes
from warpgauge.engine.sample.records import Doubt
from warpgauge.engine.sample.runner import Runner
from warpgauge.engine.sample.searches import has_unseen_write, is_search
from warpgauge.launch.records import Pattern

# What a census may cost, by what it could find.
_CHEAP_WORK = 3_000_000  # anything
_GIVEN_ADDRESSES_WORK = 15_000_000  # a bad index among those that the user gave
_LONG_BLOCKS_WORK = 60_000_000  # blocks far longer than the sample's
_SLOW_LOOP_WORK = 30_000_000  # the same, by a loop that cannot be skipped, and is seldom very long
_PARTIAL_WORK = 8_000_000  # where not all blocks can be counted in any case

_MOST_BLOCKS = 1 << 21
SKIP_AFTER = SkipAfter(0, 256, 2048)
_MOST_PAGES = 1 << 19
_STEP_WORK = 2_000_000
_FIRST_STEP_BLOCKS = 8
_FEWEST_TELLING_BLOCKS = 64  # a count of fewer shows little that the sample has not
_GREATEST_SAVING = 4  # of a count, over a logged run
_LOPSIDED_DEVIATION = 4.0
_LARGE_ERROR = 0.02  # of the mean, which is worth counting further blocks for
# How much slower blocks that were not counted may make a kernel, by whether their loop is counted down.
_UNSEEN_SLOWER = {True: 0.15, False: 0.03}
_DEAD_ENDS_SLOWER = 1.0  # the same, where the blocks that ran may be only a search's dead ends


@dataclass(frozen=True, eq=False)
class Census:
    """Each array has an entry for each block that was counted, or for each box of alike ones."""

    indices: np.ndarray
    weights: np.ndarray  # how many blocks of the grid it stands for
    counts: np.ndarray  # `BlockCount`s
    boxes: Boxes | None = None
    ended: Machine | None = None  # where blocks steer later ones: its memory is as they left it

    @property
    def work(self) -> np.ndarray:
        return self.counts["instructions"] + self.counts["sectors"]


class _Counter:
    """Counts blocks on one machine, and keeps track of what that has cost."""

    def __init__(self, runner: Runner, skip_after: SkipAfter) -> None:
        self.machine = runner.machine()
        self.work = 0
        self.blocks = 0
        self._runner = runner
        self._skip_after = skip_after
        self._unwatched = self.machine.log.watched

    def count(self, blocks: np.ndarray, watched: np.ndarray | None = None) -> np.ndarray | None:
        """None if they take too long. A fault is passed on only if the block has it in a logged run too."""
        machine = self.machine
        try:
            counts = machine.count(
                blocks, self._skip_after, self._unwatched if watched is None else watched, _LONG_BLOCKS_WORK
            )
        except Stopped as stopped:
            if stopped.status != Status.OVER_BUDGET:
                started = int(machine.state.progress.next_block)
                self._runner.machine().run(blocks[started - 1 : started], self._skip_after)
            self.work = max(self.work, _LONG_BLOCKS_WORK)
            return None
        self.work += int(machine.state.progress.work)
        self.blocks += blocks.size
        return counts

    def next_step(self) -> int:
        """How many blocks to count before the next look at the budget."""
        return min(max(_STEP_WORK * self.blocks // max(self.work, 1), 1), 8 * self.blocks) or _FIRST_STEP_BLOCKS

    def has_room(self, work: int) -> bool:
        return self.work < work and self.blocks < _MOST_BLOCKS and self.machine.state.memory.pages_used < _MOST_PAGES


def take_census(runner: Runner, executions: np.ndarray, work_per_block: float) -> Census | None:
    """None where there is nothing to learn. `executions`, by instruction, and `work_per_block` are a sample's."""
    program = runner.program
    skip_after = runner.skip_after(SKIP_AFTER.even, SKIP_AFTER.sampled, SKIP_AFTER.scattered)
    if runner.follows_flags:  # an iteration that is skipped may be the one that sets the flag
        may_set_flag = any(not loop.regular and not loop.lossless for loop in program.loops)
        return _in_dispatch_order(runner, SkipAfter(0) if may_set_flag else skip_after)

    varies = variation_of(program)
    is_known = any(x.data is not None or x.pattern != Pattern.UNSPECIFIED for x in runner.launch.buffers)
    unforeseen = IRREGULAR | (FROM_DATA if is_known else 0)  # assumed contents hide nothing that a sample misses
    loop = _may_be_long(program, executions, unforeseen)
    is_linear = bool(varies.control & BY_BLOCK) and not varies.control & (IRREGULAR | FROM_DATA)
    can_count = not program.has_pipeline and not program.meets_cluster
    census = _proved(runner, skip_after, loop is not None) if is_linear and can_count else None
    loop = None if census else loop

    if can_count and (loop or (varies.control | varies.addresses) & unforeseen or (is_linear and not census)):
        work = _GIVEN_ADDRESSES_WORK if varies.addresses & unforeseen & FROM_DATA else _CHEAP_WORK
        if loop:
            work = _LONG_BLOCKS_WORK if loop.countable else _SLOW_LOOP_WORK
        least_blocks = min(runner.launch.blocks, _FEWEST_TELLING_BLOCKS) if loop else runner.launch.blocks
        if least_blocks * work_per_block < _GREATEST_SAVING * work:
            census = _counted(runner, skip_after, work, may_be_partial=loop is not None) or census
    is_complete = census and census.indices.size == runner.launch.blocks
    if loop and (not is_linear or is_search(program, loop)) and not is_complete:
        _note_unseen(runner, loop, census, executions)
    return census


def _may_be_long(program: Program, executions: np.ndarray, unforeseen: int) -> Induction | None:
    """A loop that other blocks may run far longer than the sample's did. One that is counted down comes first."""
    varies = variation_of(program)

    def differs(facts: int) -> bool:
        return bool(facts & BY_BLOCK and (facts & unforeseen or not facts & FROM_DATA))

    def steering(loop: Induction) -> list[int]:
        """What decides the loop's length: its exits, and in a search every branch, as by what it pushes on a stack."""
        within = loop.loop.body if is_search(program, loop) else ()
        return [varies.of_exits(loop), *(varies.branches.get(program.flow.ends[x] - 1, 0) for x in within)]

    unseen = program.flow.unseen_behind(executions, lambda branch: differs(varies.branches.get(branch, 0)))
    loops = [
        loop
        for loop in program.loops
        if (executions[loop.loop.header] and any(map(differs, steering(loop))))
        or (loop.loop.header in unseen and varies.of_exits(loop) & MAY_BE_LARGE)
    ]
    return max(loops, key=lambda loop: loop.countable, default=None)


def _proved(runner: Runner, skip_after: SkipAfter, may_be_long: bool) -> Census | None:
    counter = _Counter(runner, skip_after)
    watched = variation_of(runner.program).watched

    def count(blocks: np.ndarray) -> np.ndarray | None:
        expected_work = counter.work + blocks.size * counter.work // max(counter.blocks, 1)
        return (
            counter.count(blocks, watched) if expected_work < (_PARTIAL_WORK if may_be_long else _CHEAP_WORK) else None
        )

    if not (found := alike_boxes(runner.launch.grid, count)):
        return None
    boxes, counts = found
    return Census(choose.linear(boxes.middles, runner.launch.grid), boxes.sizes, counts, boxes)


def _counted(runner: Runner, skip_after: SkipAfter, work: int, may_be_partial: bool) -> Census | None:
    """Goes through the grid in an order that is a fair sample wherever it stops."""
    blocks = runner.launch.blocks
    counter = _Counter(runner, skip_after)
    parts: list[np.ndarray] = []
    most_work = work
    while counter.blocks < blocks and counter.has_room(5 * most_work // 4):
        # Where a few blocks do most of the work, their number and their places matter, and are worth more.
        is_lopsided = may_be_partial and bool(parts) and _deviation(parts) > _LOPSIDED_DEVIATION
        most_work = 2 * work if is_lopsided else work
        is_beyond_budget = counter.work * blocks > most_work * counter.blocks or blocks > _MOST_BLOCKS
        if parts and is_beyond_budget and not may_be_partial:
            return None
        is_enough = counter.work > work / 2 or (counter.work > _PARTIAL_WORK and _standard_error(parts) < _LARGE_ERROR)
        if is_beyond_budget and is_enough:
            break
        step = choose.spread(blocks, counter.blocks, counter.blocks + counter.next_step())
        if (counts := counter.count(step)) is None:
            break
        parts.append(counts)
    if not parts or (counter.blocks < blocks and not may_be_partial):
        return None
    indices = choose.spread(blocks, 0, counter.blocks)
    order = np.argsort(indices)
    return Census(indices[order], np.full(indices.size, blocks / indices.size), np.concatenate(parts)[order])


def _deviation(parts: list[np.ndarray]) -> float:
    """The standard deviation of the blocks' instructions, over their mean."""
    instructions = np.concatenate([x["instructions"] for x in parts])
    return float(instructions.std() / instructions.mean())


def _standard_error(parts: list[np.ndarray]) -> float:
    return _deviation(parts) / math.sqrt(sum(x.size for x in parts))


def _in_dispatch_order(runner: Runner, skip_after: SkipAfter) -> Census | None:
    """For blocks that read what earlier ones store. Those beyond the budget are taken to be like the last wave run."""
    blocks = runner.launch.blocks
    counter = _Counter(runner, skip_after)
    parts: list[np.ndarray] = []
    while counter.blocks < blocks and counter.has_room(_LONG_BLOCKS_WORK):
        step = np.arange(counter.blocks, min(counter.blocks + counter.next_step(), blocks))
        if (counts := counter.count(step)) is None:
            break
        parts.append(counts)
    if (done := counter.blocks) < blocks:
        runner.notes["flags"] = Doubt(
            Coded(
                "blocks_steer_others",
                f"Blocks steer later ones through memory, and the first {done:,} of the {blocks:,} were followed. "
                "If one of the others makes the rest end early, the kernel is faster.",
            ),
            faster=1 - done / blocks,
        )
    if not parts:
        return None
    counts = np.concatenate(parts)
    last_wave = counts[-runner.wave :]
    further = np.linspace(done, blocks, min(blocks - done, 16 * runner.wave), endpoint=False).astype(np.int64)
    weights = np.concatenate([np.ones(done), np.diff(further, append=blocks)])
    counts = np.concatenate([counts, np.resize(last_wave, further.size)])
    return Census(np.concatenate([np.arange(done), further]), weights, counts, ended=counter.machine)


def _note_unseen(runner: Runner, loop: Induction, census: Census | None, executions: np.ndarray) -> None:
    blocks, program = runner.launch.blocks, runner.program
    error = 2 * _standard_error([census.counts]) if census else 0.0
    is_mostly_counted = census and 2 * census.indices.size > blocks
    slower = math.hypot(error, _UNSEEN_SLOWER[loop.countable])
    if not is_mostly_counted and is_search(program, loop) and has_unseen_write(program, loop, executions):
        slower = _DEAD_ENDS_SLOWER
    text = Coded(
        "blocks_not_counted",
        f"The loop at {loop_place(runner.machine(), loop)} can differ between blocks, and "
        f"{f'{census.indices.size:,}' if census else 'only some'} of the {blocks:,} were counted. "
        "A few far longer ones among the rest would make the kernel slower.",
    )
    runner.notes["unseen"] = Doubt.of_sampling(text, error)._replace(slower=slower)
