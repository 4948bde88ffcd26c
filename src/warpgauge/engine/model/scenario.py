"""A traced launch on one GPU: the input of the timing model."""

from dataclasses import dataclass, field

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.engine.model.costs import costs_of, is_mma
from warpgauge.engine.model.demand import Demand, demand
from warpgauge.engine.model.fetch import add_fetches
from warpgauge.engine.model.first_use import first_use_cycles
from warpgauge.engine.model.l2 import Traffic, dram_traffic
from warpgauge.engine.model.scales import Scales, skew_of
from warpgauge.engine.model.shared_swaps import add_rivals
from warpgauge.engine.sample.records import Trace
from warpgauge.gpu.occupancy import Residency, residency
from warpgauge.gpu.placement import usable_sms
from warpgauge.gpu.records import Gpu


@dataclass(frozen=True, eq=False)
class Scenario:
    """Advice edits a copy of one to see what a change would gain."""

    trace: Trace
    gpu: Gpu
    residency: Residency
    costs: np.ndarray  # a `Cost` for each instruction
    traffic: Traffic
    demand: Demand
    clock_ghz: float  # of the SMs, during this launch
    skew: Scales = field(default_factory=Scales)

    @property
    def sms(self) -> int:
        return usable_sms(self.gpu, self.trace.launch.cluster, self.residency.blocks_per_sm)

    @property
    def floor_us(self) -> float:
        """The launch's fixed costs."""
        dispatch = self.gpu.dispatch
        return dispatch.floor_us + dispatch.drain_us * bool(self.trace.counts["written_sectors"].any())

    @property
    def blocks_on_busiest_sm(self) -> int:
        """Over the whole launch."""
        return -(-self.trace.launch.blocks // self.sms)


def scenario_of(trace: Trace, gpu: Gpu) -> Scenario:
    launch = trace.launch
    costs = costs_of(launch.kernel, gpu).copy()
    resident = residency(gpu.limits, launch.kernel, launch.threads_per_block, launch.dynamic_shared_bytes)
    one_wave = launch.blocks <= resident.blocks_per_sm * usable_sms(gpu, launch.cluster, resident.blocks_per_sm)
    add_fetches(costs, launch.kernel, trace.counts["executions"], gpu, one_wave)
    add_rivals(costs, trace, gpu)
    costs["first_use_cycles"] = first_use_cycles(launch.kernel, trace.sm_blocks, gpu)
    costs["first_use_cycles"][costs["constant_line"] > 0] = 0  # those misses are simulated
    traffic = dram_traffic(trace.footprint, gpu, costs.size, _fetch_waves(trace, gpu, resident.blocks_per_sm))
    mmas = np.flatnonzero(trace.counts["executions"] * is_mma(costs) > 0.5)
    uses_tensor_cores = any(launch.kernel.instructions[x].opcode != "DMMA" for x in mmas)
    clock_mhz = gpu.tensor.clock_mhz if uses_tensor_cores else gpu.clock_mhz
    return Scenario(trace, gpu, resident, costs, traffic, demand(trace, traffic, gpu), clock_mhz / 1000, skew_of(trace))


def _fetch_waves(trace: Trace, gpu: Gpu, resident: int) -> float:
    """The latency of a loaded DRAM over a block's life, as guessed from its instructions and trips to memory."""
    blocks = min(resident, -(-trace.launch.blocks // gpu.sms))
    latency = gpu.dram.latency_cycles
    life = max(blocks * trace.sm_blocks.work.mean() / 2, 4 * trace.sm_blocks.depth.mean()) + 2 * latency
    execution = trace.sm_blocks.execution
    accesses = execution.accesses[: execution.access_starts[1]]
    trips = execution.weights[distinct(accesses["run"][accesses["segments"] > 0])].sum()
    return float(2 * latency / max(life, (trips + 1) * latency))
