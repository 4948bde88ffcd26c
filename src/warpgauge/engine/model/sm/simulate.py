"""Times the blocks of one SM."""

from dataclasses import dataclass

import numpy as np

from warpgauge.engine.model.scenario import Scenario
from warpgauge.engine.model.sm.clock import Resource
from warpgauge.engine.model.sm.dispatch import BlockQueue
from warpgauge.engine.model.sm.issue import run_sm
from warpgauge.engine.model.sm.state import idle_sm, work_of
from warpgauge.engine.sample.records import SmBlocks


@dataclass(frozen=True, eq=False)
class Timing:
    """Of one SM's blocks, with their skipped iterations."""

    cycles: float
    steady_cycles: float  # for each block, while every slot is taken
    stalls: np.ndarray  # warp cycles by instruction and `Reason`
    instructions: float
    l1_busy_cycles: float  # of the busiest of L1's tags and the SM's two ports
    constant_busy_cycles: float  # of the constant cache, or of the port that fills it
    constant_miss_cycles: float  # of that port
    l2_busy_cycles: float  # of the busiest part of the SM's share of L2 and the crossbar
    request_port_busy_cycles: float
    bank_busy_cycles: float
    shared_busy_cycles: float  # the part of the banks' cycles that is not L1's
    load_sectors: float
    load_hits: float
    l2_read_sectors: float
    l2_write_sectors: float
    local_hits_for_dram: float  # sectors that L2's replay takes from DRAM, but that hit L1


def simulate(scenario: Scenario, sm_blocks: SmBlocks, sharing_sms: float) -> Timing:
    """`sharing_sms` is how many SMs like this one draw on L2 and DRAM."""
    sm = idle_sm(scenario, sm_blocks.order.size, sharing_sms)
    work = work_of(scenario, sm_blocks)
    cycles = run_sm(sm, work)

    memory = sm.memory
    unit = sm.load_store
    l1_busy = _busiest(unit.l1.tags, memory.request_port, memory.reply_port)
    constant_busy = _busiest(unit.constant_cache, sm.constants.port)
    l2_busy = _busiest(memory.l2_tags, memory.l2_data, memory.fabric, memory.atomic_slices, memory.delivery)
    others_busy = _busiest(unit.banks, memory.busiest_slice, memory.dram, sm.barriers.counter)
    runs = sm_blocks.execution.runs
    lengths = sm_blocks.execution.weights * (runs["end"] - runs["start"])
    instructions = np.bincount(runs["warp"] // scenario.trace.launch.warps_per_block, lengths)[sm_blocks.order].sum()
    scale = instructions / sm.instructions  # above 1 if the simulation stopped early
    steady = _steady_cycles_per_instruction(work.queue, scenario.residency.blocks_per_sm, cycles / sm.instructions)
    return Timing(
        cycles=max(cycles, l1_busy, constant_busy, l2_busy, others_busy) * scale,
        steady_cycles=steady * instructions / sm_blocks.order.size,
        stalls=np.asarray(work.stalls) * scale,
        instructions=sm.instructions * scale,
        l1_busy_cycles=l1_busy * scale,
        constant_busy_cycles=constant_busy * scale,
        constant_miss_cycles=sm.constants.port.busy_cycles * scale,
        l2_busy_cycles=l2_busy * scale,
        request_port_busy_cycles=memory.request_port.busy_cycles * scale,
        bank_busy_cycles=unit.banks.busy_cycles * scale,
        shared_busy_cycles=unit.shared_busy_cycles * scale,
        load_sectors=unit.load_sectors * scale,
        load_hits=unit.load_hits * scale,
        l2_read_sectors=memory.l2_read_sectors * scale,
        l2_write_sectors=memory.l2_write_sectors * scale,
        local_hits_for_dram=unit.local_hits_for_dram * scale,
    )


def _busiest(*resources: Resource) -> float:
    return max(x.busy_cycles for x in resources)


def _steady_cycles_per_instruction(queue: BlockQueue, resident: int, overall: float) -> float:
    """Between the starts of two blocks that are whole waves apart, or `overall` if there is no second wave.

    The first waves start together on a cold cache, so a third are left out where possible. So is the last one's end.
    """
    last = int(np.asarray(queue.instructions_before).argmax())
    waves = last // resident
    if not waves:
        return overall
    first = last - resident * (waves - 1 - (waves - 1) // 3 if waves > 1 else 1)
    cycles = queue.cycles_before[last] - queue.cycles_before[first]
    return float(cycles / (queue.instructions_before[last] - queue.instructions_before[first]))
