"""The ways to learn the addresses of a grid's blocks, cheapest first."""

from collections.abc import Callable

import numpy as np

from warpgauge.engine.emulate.machine import Machine
from warpgauge.engine.emulate.microop import LANES
from warpgauge.engine.emulate.records import LINE_BYTES, Execution
from warpgauge.engine.sample.affine import Template
from warpgauge.engine.sample.choose import coordinates
from warpgauge.engine.sample.footprint import ENOUGH_CAPACITIES, Extent, Source
from warpgauge.engine.sample.records import Touch
from warpgauge.engine.sample.runner import Runner
from warpgauge.engine.sample.spans import spans_of, without_repeats
from warpgauge.engine.sample.stratified import GridSample
from warpgauge.engine.sample.touches import UNSHIFTED, count_distinct, sampled_touches

WAVE_WORK = 45_000_000  # the most that is spent on running one wave
_SPANS_AT_A_TIME = 600_000
_SHIFTED_SPANS = 30_000_000  # the template's spans times the blocks that they are moved to
_FIRST_LOOK_SPANS = 2_000_000
_FIRST_LOOK_LINE_SHARE = 1 / 256


def without_accesses(runner: Runner) -> Source:
    """For a kernel that touches neither global nor local memory."""
    return Source(lambda *_: Touch.zeros(0), 0, runner.launch.blocks, runner.launch.blocks)


def already_run(runner: Runner, execution: Execution) -> Source:
    """From an execution of the grid's first blocks."""
    count = execution.blocks.size
    spans = spans_of(execution, 0, count, max(8 * _SPANS_AT_A_TIME // (count * execution.warps_per_block), 16))
    firsts = np.searchsorted(spans["block"], np.arange(count + 1, dtype=np.int32))

    def touches(start: int, end: int, line_share: float) -> np.ndarray:
        own = spans[firsts[start] : firsts[end]] if end <= count else spans[:0]
        return _touches(runner, own, np.arange(count), line_share)

    return Source(touches, _lines(spans) / count, count, count)


def from_template(runner: Runner, examples: Execution, template: Template) -> Source:
    """Moves one block's addresses to every other block's place, so that none has to run."""
    warps = runner.launch.warps_per_block
    # A first look tells how far loops must be written out for one wave to overflow L2, and how far they can be.
    room = max(_FIRST_LOOK_SPANS // (runner.wave * warps), 32)
    first_look, is_whole = _shifted(runner, examples, template, room)
    if is_whole:
        return first_look
    sampled_lines = count_distinct(first_look.touches(0, runner.wave, _FIRST_LOOK_LINE_SHARE)["line"])
    wave_lines = sampled_lines / _FIRST_LOOK_LINE_SHARE
    wave_spans = max(first_look.lines_per_block * runner.wave, 1)
    needed = ENOUGH_CAPACITIES * (runner.gpu.l2.size_mb * 2**20) / LINE_BYTES / wave_lines
    affordable = _SHIFTED_SPANS / wave_spans / min(runner.launch.blocks / runner.wave, 2)
    if (growth := min(needed, affordable)) <= 1:
        return first_look
    return _shifted(runner, examples, template, min(int(room * growth), _SPANS_AT_A_TIME // warps))[0]


def _shifted(runner: Runner, examples: Execution, template: Template, room_per_warp: int) -> tuple[Source, bool]:
    """The template's source, and whether the room was enough for all its skipped iterations."""
    grid = runner.launch.grid
    origin = coordinates(examples.blocks[template.position], grid)
    written = spans_of(examples, template.position, template.position + 1, room_per_warp)
    spans = without_repeats(written, template.stride_rows, int(runner.gpu.l2.size_mb * 2**20 / 4 / runner.wave))
    spans["segment"] = template.stride_rows[spans["segment"]]
    spans["block"] = 0

    def touches(start: int, end: int, line_share: float) -> np.ndarray:
        blocks = np.arange(start, end)
        shifts = (coordinates(blocks, grid) - origin) @ template.strides.T
        return _touches(runner, spans, blocks, line_share, np.ascontiguousarray(shifts))

    affordable = max(_SHIFTED_SPANS // max(spans.size, 32), runner.wave)
    at_a_time = 1_000_000 // max(len(template.strides), 4)
    return Source(touches, spans.size, affordable, at_a_time), written["weight"].max(initial=1) == 1


def by_running(
    runner: Runner, sampled: GridSample, extent: Extent, run: Callable[[int, int], Execution], work: int
) -> Source:
    """Runs each block, within a budget of `work`. `run` takes a start and an end in the dispatch order."""
    warps = runner.launch.warps_per_block
    blocks_in_budget = int(np.clip(_affordable_blocks(sampled, extent, work), 1, extent.blocks))
    one_wave = min(blocks_in_budget, runner.wave)
    room = min(max(4 * work // (one_wave * warps), 64), _SPANS_AT_A_TIME // warps)
    examples = min(sampled.examples.blocks.size, 3)
    spans = spans_of(sampled.examples, 0, examples, room)
    lines_per_block = _lines(spans) / examples
    spans_per_block = max(spans.size / examples, 1)
    if grid := extent.uneven:  # whose examples need not be typical
        sectors_per_block = extent.accesses_before(blocks_in_budget) / blocks_in_budget
        ratio = (sectors_per_block + 1) / (
            grid.sectors[grid.position_of(sampled.examples.blocks[:examples])].mean() + 1
        )
        lines_per_block = max(lines_per_block, 1) * ratio
        spans_per_block = max(spans_per_block * ratio, 1)

    def touches(start: int, end: int, line_share: float) -> np.ndarray:
        execution = run(extent.first + start, extent.first + end)
        return _touches(runner, spans_of(execution, 0, end - start, room), np.arange(start, end), line_share)

    affordable = min(blocks_in_budget, max(int(work / spans_per_block), one_wave))
    at_a_time = min(int(_SPANS_AT_A_TIME / spans_per_block), max(blocks_in_budget // 8, 1))
    return Source(touches, lines_per_block, affordable, runner.whole_clusters(at_a_time))


def _affordable_blocks(sampled: GridSample, extent: Extent, work: int) -> float:
    if not (grid := sampled.uneven):
        return work / max(sampled.work_per_block, 1)
    start = int(np.searchsorted(grid.indices, extent.first))
    weights = grid.weights[start:]
    return float(weights[: np.searchsorted(np.cumsum(grid.effort[start:] * weights), work) + 1].sum())


def from_beginnings(runner: Runner, finished: Machine, examples: Execution, work_per_block: float) -> Source:
    """Runs the first part of each block of a wave, which stands for the rest of that block.

    Blocks that run side by side share their tiles, so all of them for a while tell more than a few from end to end.
    `finished` has just run the first of the examples to its end.
    """
    affordable_share = min(WAVE_WORK / runner.wave / work_per_block, 1)
    cut_after = int(affordable_share * finished.first_block_budget_used)
    beginning = spans_of(runner.machine().run(examples.blocks[:1], cut_after=cut_after), 0, 1, 0)
    scale = max(spans_of(examples, 0, 1, 0)["weight"].sum() / max(beginning.size, 1), 1)
    machine = runner.machine()

    def touches(start: int, end: int, line_share: float) -> np.ndarray:
        spans = spans_of(machine.run(machine.in_order(start, end), cut_after=cut_after), 0, end - start, 0)
        spans["weight"] *= scale
        spans["progress"] /= scale
        return _touches(runner, spans, np.arange(start, end), line_share)

    at_a_time = runner.whole_clusters(_SPANS_AT_A_TIME // max(beginning.size, examples.warps_per_block))
    return Source(touches, _lines(beginning), runner.wave, at_a_time, scale)


def _lines(spans: np.ndarray) -> float:
    return float(np.ceil(spans["bytes"] / LINE_BYTES).sum())


def _touches(
    runner: Runner, spans: np.ndarray, blocks: np.ndarray, line_share: float, shifts: np.ndarray = UNSHIFTED
) -> np.ndarray:
    block_stack_bytes = runner.stack_bytes * LANES * runner.launch.warps_per_block
    return sampled_touches(spans, blocks, shifts, line_share, runner.wave, block_stack_bytes)
