"""What compare-and-swap loops cost once all the threads that run at one time get in each other's way.

Each success makes every other thread at that word try again. So with c threads at a word, an update takes about
1 + c / 2 attempts, and the word gets one update for each round trip to L2.

A minimum or a maximum is different: a thread leaves once it is beaten. All that run at first try once, and then only
for each new record, of which n numbers in random order have about ln n.
"""

import math

from warpgauge.engine.emulate.microop import LANES
from warpgauge.engine.model.scenario import Scenario
from warpgauge.engine.sample.records import Swaps

_FEW_UPDATES = 0.25  # for each thread that reads the word


def retrying_cycles(scenario: Scenario) -> float:
    """The least that the launch takes for them."""
    trace = scenario.trace
    l2 = scenario.gpu.l2
    blocks = min(trace.launch.blocks, scenario.residency.blocks_per_sm * scenario.sms)
    round_trip_cycles = l2.hit_cycles + l2.far_cycles
    cycles = 0.0
    for swaps in trace.swaps:
        if swaps.updates < _FEW_UPDATES * swaps.readers:
            cycles = max(cycles, _competing_cycles(scenario, swaps, blocks))
            continue
        rivals = swaps.collision * swaps.threads_per_block * blocks
        in_turn = swaps.updates * max(swaps.hottest_share, swaps.collision) * round_trip_cycles
        slices_ns = scenario.demand.slice_updates_ns * (1 + rivals / 2 / swaps.attempts)
        cycles = max(cycles, in_turn, slices_ns * scenario.clock_ghz)
    return cycles


def _competing_cycles(scenario: Scenario, swaps: Swaps, blocks_at_once: int) -> float:
    launch = scenario.trace.launch
    at_a_word = swaps.collision * swaps.readers * blocks_at_once / launch.blocks
    retries = max(swaps.attempts * swaps.updates / (swaps.threads_per_block * launch.blocks) - 1, 0)  # among 32 lanes
    attempts = 1 + retries * math.log(max(at_a_word, LANES)) / math.log(LANES)
    return at_a_word * attempts * scenario.gpu.l2.slice_update_ns * scenario.clock_ghz
