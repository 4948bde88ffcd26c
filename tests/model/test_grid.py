"""From one SM's blocks to the grid, against sums worked out by hand. The GPU has 10 SMs at 1 GHz."""

from dataclasses import replace

import numpy as np
import pytest
from model.made_up import GPU, changed, sass, scenario, timed

from warpgauge.engine.model.fluid import Fluid, fluid_cycles
from warpgauge.engine.model.grid import grid_cycles, sharing_sms

# A block issues its last instruction 100 cycles after its first, and the next block its first a cycle later.
CODE = [sass("NOP", stall=10)] * 10 + [sass("EXIT")]


def cycles(made_up, **busy):
    return grid_cycles(made_up, timed(made_up), {"issue": 0, "dram": 0, "l2": 0, "atomics": 0} | busy)


def with_blocks(made_up, **fields):
    blocks = replace(made_up.trace.blocks, **{name: np.array(x) for name, x in fields.items()})
    return replace(made_up, trace=replace(made_up.trace, blocks=blocks))


def with_deepest(made_up, stalls, is_last):
    """Its deepest block runs the first so many instructions of the code, and one more."""
    deepest = scenario(CODE, warps=[[(0, stalls + 1, 1)]]).trace.sm_blocks
    deepest = replace(deepest, depth=np.array([float(stalls)]))
    return replace(made_up, trace=replace(made_up.trace, deepest=deepest, deepest_is_last=is_last))


@pytest.mark.parametrize(("blocks", "sms"), [(3, 3), (10, 10), (11, 11 / 2), (25, 25 / 3)])
def test_the_grid_counts_as_so_many_sms_as_busy_as_the_busiest(blocks, sms):
    assert sharing_sms(scenario(CODE, blocks=blocks)) == sms


@pytest.mark.parametrize(("blocks", "waves"), [(40, 4), (1000, 100), (1001, 101)])
def test_each_further_wave_takes_the_time_of_a_simulated_one(blocks, waves):
    assert cycles(scenario(CODE, simulated=4, blocks=blocks)) == pytest.approx(waves * 101 - 1)


def test_further_waves_go_no_faster_than_the_busiest_unit():
    assert cycles(scenario(CODE, simulated=4, blocks=1000), dram=100 * 250) == (4 * 101 - 1) + 96 * 250


def test_a_grid_takes_no_less_than_its_dispatch():
    gpu = changed(GPU, dispatch={"block_interval_ns": 20})
    assert cycles(scenario(CODE, gpu=gpu, simulated=4, blocks=1000)) == 1000 * 20


def test_the_time_follows_the_work_of_the_grids_mean_block():
    made_up = with_blocks(scenario(CODE, simulated=4, blocks=1000), work=[1, 2], weights=[750, 250])
    assert cycles(made_up) == pytest.approx((100 * 101 - 1) * (0.75 * 1 + 0.25 * 2))


def test_what_the_last_block_does_more_is_added_once():
    made_up = scenario(CODE, warps=[[(0, 4, 1)]], simulated=4, blocks=1000)  # the usual block takes 30 cycles
    assert cycles(with_deepest(made_up, 10, is_last=True)) == pytest.approx((100 * 31 - 1) + (100 - 30))


@pytest.mark.parametrize(("position", "expected"), [(0, 100), (29, 2 * 32 / 3 + 100)])
def test_a_long_block_delays_the_end_by_when_it_starts(position, expected):
    # 30 blocks of 10 cycles, but for one of 100. Started first, it outlasts the 4 rounds of the other nine SMs.
    # The simulated blocks take 3 * 11 - 1 cycles and not 3 * 10, which corrects the short blocks' time alone.
    depth = np.where(np.arange(30) == position, 10.0, 1.0)
    made_up = with_blocks(scenario(CODE, warps=[[(0, 2, 1)]], simulated=3, blocks=30), indices=range(30), work=depth)
    made_up = with_deepest(with_blocks(made_up, depth=depth), 10, is_last=False)
    assert cycles(made_up) == pytest.approx(expected, rel=0.001)


def fluid(alone_cycles, sms=1, resident=1, sm_cost=0.0, memory_cost=0.0, dispatch_cycles=0.0):
    """For blocks that do one unit of work in each cycle."""
    alone_cycles = np.array(alone_cycles, np.float64)
    settings = Fluid(sms, resident, sm_cost, memory_cost, dispatch_cycles, start_cycles=0)
    return fluid_cycles(settings, alone_cycles, alone_cycles, np.ones(alone_cycles.size))


def test_the_first_sm_to_have_room_takes_the_next_block():
    assert fluid([100, 30, 30, 30, 50], sms=2) == pytest.approx(3 * 30 + 50)


def test_blocks_wait_for_their_turn_to_be_dispatched():
    assert fluid([10, 10, 10], dispatch_cycles=40.0) == pytest.approx(2 * 40 + 10)


def test_heavy_blocks_among_light_ones_pile_up_on_some_sms():
    alone_cycles = np.where(np.arange(4000) % 40 == 39, 1e5, 10)  # one for each SM, were they dealt out evenly
    assert fluid(alone_cycles, sms=100, resident=8, sm_cost=1.0, dispatch_cycles=1.0) > 2.5e5


def test_blocks_that_share_an_sm_slow_each_other_down_until_one_ends():
    # Each uses the whole SM: u = 2 for the first 64 cycles of their work, and u = 1 for the rest of the longer one.
    assert fluid([64, 128], resident=2, sm_cost=1.0) == pytest.approx(64 * 9 ** (1 / 3) + 64 * 2 ** (1 / 3))


def test_blocks_on_different_sms_share_the_memory_but_not_the_sm():
    assert fluid([64] * 4, sms=4, sm_cost=0.5) == pytest.approx(64 * (1 + 0.5**3) ** (1 / 3))
    assert fluid([64] * 4, sms=4, memory_cost=0.5) == pytest.approx(64 * (1 + (4 * 0.5) ** 3) ** (1 / 3))
