"""From one SM's few waves to the whole grid: the steady state, the tail, and blocks of unequal length."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from warpgauge.base.jit import entry, float64
from warpgauge.base.structs import Array, Table
from warpgauge.engine.model.fluid import Fluid, fluid_cycles
from warpgauge.engine.model.scenario import Scenario
from warpgauge.engine.model.sm.simulate import Timing, simulate
from warpgauge.engine.sample.choose import coordinates
from warpgauge.engine.sample.records import Blocks, SmBlocks

SHARED_BY_ALL = ("dram", "l2", "atomics")  # the limiters that more SMs at work do not add to
_MOST_CORRECTION = 3.0
_BISECTIONS = 12
_MOST_BLOCKS = 1 << 15
_MOST_COMPARISONS = 64_000_000


def sharing_sms(scenario: Scenario) -> float:
    """How many SMs as busy as the busiest would run the grid."""
    trace = scenario.trace
    sms = trace.launch.blocks / scenario.blocks_on_busiest_sm
    if trace.deepest and _is_one_wave(scenario):
        sms *= min(np.average(trace.blocks.work, weights=trace.blocks.weights) / trace.sm_blocks.work.mean(), 1)
    return max(float(sms), 1.0)


def _is_one_wave(scenario: Scenario) -> bool:
    return scenario.trace.launch.blocks <= scenario.residency.blocks_per_sm * scenario.sms


def grid_cycles(scenario: Scenario, timing: Timing, busy: dict[str, float]) -> float:
    """`timing` is of the simulated blocks, and `busy` the cycles for which the whole launch uses each unit."""
    trace = scenario.trace
    if trace.deepest and not trace.deepest_is_last:
        return _uneven_cycles(scenario, timing, busy, trace.deepest)
    cycles = _even_cycles(scenario, timing, max(busy.values()))
    if trace.deepest:  # add what the block that ends last does more than the others, when they have gone
        usual = replace(trace.sm_blocks, order=trace.sm_blocks.order[:1])
        cycles += max(simulate(scenario, trace.deepest, 1).cycles - simulate(scenario, usual, 1).cycles, 0)
    return cycles


def _even_cycles(scenario: Scenario, timing: Timing, busiest_unit_cycles: float) -> float:
    """The simulated blocks' cycles + the steady state's for each further block of the busiest SM.

    That is scaled by how much more work the grid's mean block has, and is no less than dispatching the grid takes.
    """
    trace = scenario.trace
    simulated = trace.sm_blocks.order.size
    further = scenario.blocks_on_busiest_sm - simulated
    work_ratio = np.average(trace.blocks.work, weights=trace.blocks.weights) / trace.sm_blocks.work.mean()
    if not further:
        return timing.cycles * max(work_ratio, 1)
    interval = max(timing.steady_cycles, busiest_unit_cycles / scenario.blocks_on_busiest_sm / work_ratio)
    dispatch_cycles = trace.launch.blocks * scenario.gpu.dispatch.block_interval_ns * scenario.clock_ghz
    return max((timing.cycles + further * interval) * work_ratio, dispatch_cycles)


def _uneven_cycles(scenario: Scenario, timing: Timing, busy: dict[str, float], deepest: SmBlocks) -> float:
    """By the fluid model of all SMs, with a correction that makes that model right for the simulated blocks.

    The correction applies to what blocks cost each other, and to the lighter blocks' own times. The deepest block's
    time by itself was simulated, and stays.
    """
    trace = scenario.trace
    simulated = trace.sm_blocks
    blocks = trace.blocks if trace.blocks.in_dispatch_order else _stand_ins(trace.blocks, trace.launch.grid)
    weights = blocks.weights * trace.launch.blocks / blocks.weights.sum()
    grid_work = blocks.work @ weights
    sm_cost = max(x for name, x in busy.items() if name not in SHARED_BY_ALL) * sharing_sms(scenario) / grid_work
    memory_cost = max(busy[name] for name in SHARED_BY_ALL) / grid_work
    interval = scenario.gpu.dispatch.block_interval_ns * scenario.clock_ghz
    start_cycles = scenario.gpu.dispatch.block_start_cycles
    alone_cycles = _alone_cycles(scenario, deepest)

    saturation = min(max(sm_cost, memory_cost * sharing_sms(scenario)) * simulated.work.sum() / timing.cycles, 1)

    def cycles(fluid: Fluid, work: np.ndarray, depth: np.ndarray, weights: np.ndarray, correction: float) -> float:
        lightness = np.clip(1 - depth / deepest.depth[0], 0, 1)
        if correction < 1:  # blocks are quicker in company, and so is the deepest if the simulated ones are like it
            lightness = np.maximum(lightness, min(simulated.depth.max() / deepest.depth[0], 1) * (1 - saturation))
        fluid = fluid._replace(sm_cost=fluid.sm_cost * correction, memory_cost=fluid.memory_cost * correction)
        return fluid_cycles(fluid, alone_cycles(depth) * correction**lightness, work, weights)

    resident = scenario.residency.blocks_per_sm
    one_sm = Fluid(1, resident, sm_cost, memory_cost * sharing_sms(scenario), interval * scenario.sms, start_cycles)
    low, high = 1 / _MOST_CORRECTION, _MOST_CORRECTION
    for _ in range(_BISECTIONS):
        correction = np.sqrt(low * high)
        is_short = (
            cycles(one_sm, simulated.work, simulated.depth, np.ones(simulated.work.size), correction) < timing.cycles
        )
        low, high = (correction, high) if is_short else (low, correction)
    ungrouped_sms = round(scenario.sms * (1 - scenario.gpu.dispatch.grouped_share))
    whole = Fluid(scenario.sms, resident, sm_cost, memory_cost, interval, start_cycles, ungrouped_sms)
    whole_cycles = cycles(whole, blocks.work, blocks.depth, weights, correction)
    # Of a single wave, the simulated blocks are a true part.
    return max(whole_cycles, timing.cycles) if _is_one_wave(scenario) else whole_cycles


def _alone_cycles(scenario: Scenario, deepest: SmBlocks) -> Callable[[np.ndarray], np.ndarray]:
    """A block's time on an idle GPU, by its depth: between the deepest block's and the lightest simulated one's."""
    simulated = scenario.trace.sm_blocks
    lightest = simulated.take(np.array([simulated.depth.argmin()]))
    known = [lightest, deepest] if 2 * lightest.depth[0] < deepest.depth[0] else [deepest]
    depths = [0, *(x.depth[0] for x in known)]
    cycles = [0, *(simulate(scenario, x, 1).cycles for x in known)]
    return lambda depth: np.interp(depth, depths, cycles) * np.maximum(depth / depths[-1], 1)


def _stand_ins(surveyed: Blocks, grid: tuple[int, int, int]) -> Blocks:
    """Blocks in dispatch order, each like the nearest one that was surveyed."""
    blocks = math.prod(grid)
    count = min(blocks, _MOST_BLOCKS)
    wanted = (np.arange(count) * (blocks / count)).astype(np.int64)
    if surveyed.indices.size * count > _MOST_COMPARISONS or grid[0] == blocks:  # then by the linear index alone
        order = np.argsort(surveyed.indices)
        sorted_indices = surveyed.indices[order]
        nearest = order[np.searchsorted((sorted_indices[1:] + sorted_indices[:-1]) / 2, wanted)]
    else:
        nearest = np.empty(count, np.int64)
        _find_nearest(coordinates(surveyed.indices, grid), coordinates(wanted, grid), nearest)
    return Blocks(wanted, np.ones(count), surveyed.work[nearest], surveyed.depth[nearest], in_dispatch_order=True)


@entry
def _find_nearest(known: Table[int], wanted: Table[int], nearest: Array[int]) -> None:
    for index in range(len(wanted)):
        least = np.inf
        for other in range(len(known)):
            distance = 0.0
            for axis in range(3):
                distance += float64(known[other, axis] - wanted[index, axis]) ** 2
            if distance < least:
                least = distance
                nearest[index] = other
