"""A launch ends with its slowest warp, and that is slower among all SMs' warps than among the simulated SM's.

A trip to DRAM takes longer if its page is far or its bank is being refreshed. Over k trips a warp's time spreads by
sqrt(k) times one trip's standard deviation, and the slowest of n warps is about sqrt(2 ln n) of those late.
"""

import math
from statistics import NormalDist

from warpgauge.engine.model.scenario import Scenario
from warpgauge.engine.model.sm.simulate import Timing
from warpgauge.engine.model.units import Reason


def straggling_cycles(scenario: Scenario, timing: Timing) -> float:
    trace = scenario.trace
    gpu = scenario.gpu
    dram = gpu.dram
    launch = trace.launch
    fetched = scenario.traffic.by_instruction["from_dram"] + scenario.traffic.by_instruction["in_flight"]
    fetching_share = (fetched / trace.counts["requests"].clip(1)).clip(0, 1)  # of each instruction's requests
    waits = timing.stalls[:, Reason.GLOBAL_MEMORY] / (trace.sm_blocks.order.size * launch.warps_per_block)
    trip_cycles = dram.latency_cycles + gpu.l2.far_cycles / 2 + dram.stall_share * dram.stall_cycles
    requests = trace.counts["requests"] / (launch.blocks * launch.warps_per_block)
    trips = min(float(waits @ fetching_share) / trip_cycles, float(requests @ fetching_share))
    refresh_variance = dram.stall_share * dram.stall_cycles**2 * (4 / 3 - dram.stall_share)
    deviation_cycles = math.sqrt(trips * (refresh_variance + gpu.l2.far_cycles**2 / 4))
    own_warps = min(scenario.residency.blocks_per_sm, scenario.blocks_on_busiest_sm) * launch.warps_per_block
    sms = min(launch.blocks, scenario.sms)
    return deviation_cycles * (_latest_of(own_warps * sms) - _latest_of(own_warps))


def _latest_of(count: int) -> float:
    """The expected greatest of so many standard normal numbers, by Blom's formula."""
    return NormalDist().inv_cdf((count - 0.375) / (count + 0.25))
