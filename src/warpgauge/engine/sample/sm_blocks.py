"""The blocks whose timing is simulated: those of one SM, for enough waves to reach a steady state."""

import numpy as np

from warpgauge.engine.emulate.machine import SkipAfter
from warpgauge.engine.emulate.records import Execution
from warpgauge.engine.sample.choose import one_sms_blocks
from warpgauge.engine.sample.classes import UnevenGrid
from warpgauge.engine.sample.records import Blocks, SmBlocks
from warpgauge.engine.sample.runner import Runner
from warpgauge.engine.sample.tally import block_sizes
from warpgauge.gpu.occupancy import SCHEDULERS_PER_SM

_TIMED_INSTRUCTIONS = 600_000  # about how many warp instructions the model simulates
_EMULATED_WORK = 12_000_000
_ENOUGH_BLOCKS = 96
_ENOUGH_WAVES = 8
# Loops that are cut shorter than this no longer overflow L1 as the whole ones do.
_LEAST_LOOP_INSTRUCTIONS = 1536
_LONE_CYCLES = 4  # for each instruction of a warp by itself
_UNLIKE_RATIO = 1.4  # between the mean work of an SM's blocks and the grid's


def busiest_sm(
    runner: Runner, instructions_per_block: float, work_per_block: float, uneven: UnevenGrid | None
) -> SmBlocks:
    """Runs blocks like those of the busiest SM. If they cost too much, each that is run stands for several."""
    count = _timed_blocks(runner, instructions_per_block)
    blocks = one_sms_blocks(runner.launch.blocks, runner.sms, runner.resident, count)
    if uneven and runner.launch.blocks <= runner.wave:
        blocks = _of_slowest_sm(uneven, runner.sms)
        count = blocks.size
    elif uneven and not _are_like_the_grid(uneven, blocks):
        return _where_the_work_is(runner, uneven, count)
    affordable = int(np.clip(_EMULATED_WORK // max(work_per_block, 1), 1, count))
    chosen = blocks[np.arange(affordable) * count // affordable]
    execution = runner.run(runner.machine(), chosen, skip_after_for(runner, count))
    return as_sm_blocks(execution, np.arange(count) * affordable // count)


def _of_slowest_sm(grid: UnevenGrid, sms: int) -> np.ndarray:
    """A single wave is dealt to the SMs in turn. The slowest has much work for its four schedulers, or a long warp."""
    sm = grid.indices % sms
    deepest = np.zeros(sms)
    np.maximum.at(deepest, sm, grid.depth)
    return grid.indices[sm == np.argmax(np.bincount(sm, grid.work, sms) / SCHEDULERS_PER_SM + _LONE_CYCLES * deepest)]


def _are_like_the_grid(grid: UnevenGrid, blocks: np.ndarray) -> bool:
    ratio = grid.work[grid.position_of(blocks)].mean() / np.average(grid.work, weights=grid.weights)
    return bool(1 / _UNLIKE_RATIO < ratio < _UNLIKE_RATIO)


def _where_the_work_is(runner: Runner, grid: UnevenGrid, count: int) -> SmBlocks:
    """Blocks that are chosen in proportion to their work, since it is what work costs that they must tell."""
    total = np.cumsum(grid.work * grid.weights)
    effort = np.average(grid.effort, weights=grid.work * grid.weights)
    affordable = int(np.clip(_EMULATED_WORK // max(effort, 1), 1, count))
    picked = np.searchsorted(total, (np.arange(affordable) + 0.5) / affordable * total[-1])
    positions, order = np.unique(picked, return_inverse=True)
    execution = runner.run(runner.machine(), grid.indices[positions], skip_after_for(runner, count))
    return as_sm_blocks(execution, order[np.arange(count) * affordable // count])


def _timed_blocks(runner: Runner, instructions_per_block: float) -> int:
    """How many blocks to simulate: whole waves, and then the same part of a wave as the SM really ends with."""
    resident = runner.resident
    instructions = min(instructions_per_block, 2 * _LEAST_LOOP_INSTRUCTIONS * runner.launch.warps_per_block)
    waves = min(max(_ENOUGH_WAVES, _ENOUGH_BLOCKS // resident), int(_TIMED_INSTRUCTIONS / (instructions * resident)))
    return min(runner.busiest_sm_blocks, max(waves, 2) * resident + runner.busiest_sm_blocks % resident)


def skip_after_for(runner: Runner, blocks: int) -> SkipAfter:
    """When to cut loops short, so that this many blocks stay within the instructions that are simulated."""
    per_warp = max(_TIMED_INSTRUCTIONS // (2 * blocks * runner.launch.warps_per_block), _LEAST_LOOP_INSTRUCTIONS)
    return runner.skip_after(per_warp, per_warp, 2 * per_warp)


def deepest_block(runner: Runner, blocks: Blocks) -> SmBlocks | None:
    """Where blocks are uneven, runs the one with the longest warp by itself."""
    if runner.launch.blocks == 1 or not blocks.are_uneven:
        return None
    execution = runner.machine().run(blocks.indices[[blocks.depth.argmax()]], skip_after_for(runner, 4))
    return as_sm_blocks(execution, np.zeros(1, np.int64))


def as_sm_blocks(execution: Execution, order: np.ndarray) -> SmBlocks:
    work, depth = block_sizes(execution)
    return SmBlocks(execution, order, work[order], depth[order])
