"""Grids whose blocks differ. The expected counts are worked out from the source, with NumPy."""

import itertools

import numpy as np
import pytest
from launches import H100, launch_of, line_of, predicted

from warpgauge import load_gpu
from warpgauge.base.errors import InputError
from warpgauge.engine.emulate.records import BlockCount
from warpgauge.engine.sample.choose import coordinates
from warpgauge.engine.sample.proof import alike_boxes
from warpgauge.engine.sample.trace import sample

UNEVEN = "sample/uneven.cu"
OUT = "f32:1<<26"
TRIPS = 5000


def multiply_adds(name, grid, *args):
    trace = sample(launch_of(UNEVEN, name, grid, 32, *args), H100)
    return trace.counts["executions"][[x.opcode == "FFMA" for x in trace.launch.kernel.instructions]].sum()


@pytest.mark.parametrize("seed", range(20))
def test_boxes_cover_the_grid_and_hold_only_blocks_on_the_same_sides_of_every_plane(seed):
    rng = np.random.default_rng(seed)
    grid = tuple(rng.permutation([rng.integers(1000, 3000), rng.integers(1, 30), rng.integers(1, 3)]).tolist())
    planes = rng.integers(-2, 3, (2, 3))
    places = coordinates(np.arange(np.prod(grid)), grid)
    sides = np.sign((places - places[rng.integers(len(places))]) @ planes.T) @ [1, 3]

    def count(blocks):
        counts = BlockCount.zeros(blocks.size)
        counts["fingerprint"] = sides[blocks]
        return counts

    boxes, counts = alike_boxes(grid, count)
    found = np.full(grid, 99)
    for low, high, fingerprint in zip(*boxes, counts["fingerprint"], strict=True):
        found[tuple(map(slice, low, high + 1))] = fingerprint
    assert boxes.sizes.sum() == len(places)
    assert (found.ravel(order="F") == sides).all()


@pytest.mark.parametrize(("period", "phase"), [(16, 5), (1000, 999), (20_000, 12_345)])
def test_every_slow_block_of_a_period_is_counted(period, phase):
    slow = np.count_nonzero(np.arange(20_000) % period == phase)
    assert multiply_adds("periodic", 20_000, OUT, period, phase, TRIPS) == pytest.approx(slow * TRIPS, rel=0.001)


@pytest.mark.parametrize(
    ("grid", "first", "end", "slope"),
    [((200, 200), 0, 1, 1), ((200, 200), 0, 200, 1), ((2_000_000, 1), 1_234_567, 1_234_568, 0)],
    ids=["diagonal", "triangle", "lone"],
)
def test_blocks_on_one_side_of_a_plane_are_counted_without_running_them_all(grid, first, end, slope):
    place = np.arange(grid[0]) - slope * np.arange(grid[1])[:, None]
    slow = np.count_nonzero((place >= first) & (place < end))
    assert multiply_adds("band", grid, OUT, first, end, slope, TRIPS) == pytest.approx(slow * TRIPS, rel=0.001)


def test_a_slow_block_costs_more_the_later_it_starts():
    first, last = (predicted(UNEVEN, "band", 100_000, 32, OUT, x, x + 1, 0, 50_000, advice=False) for x in (0, 99_999))
    dispatch_us = 100_000 * H100.dispatch.block_interval_ns / 1000
    assert last.time_us - first.time_us == pytest.approx(dispatch_us, rel=0.1)


@pytest.mark.parametrize("seed", range(6))
def test_counters_obey_conservation_whichever_blocks_work(seed):
    rng = np.random.default_rng(seed)
    start = rng.integers(30_000)
    mask = np.zeros(30_000, np.int32)
    mask[start : start + rng.integers(1, 10_000) : rng.integers(1, 50)] = 1
    found = predicted(UNEVEN, "masked_copy", mask.size, 64, mask, OUT, OUT, advice=False).counters
    copied_sectors = 8 * mask.sum()
    assert found.global_store_sectors == pytest.approx(copied_sectors, rel=0.001)
    assert found.global_load_sectors == pytest.approx(copied_sectors + 2 * mask.size, rel=0.001)
    assert found.l2_write_sectors <= found.global_store_sectors + 1
    assert found.l2_read_sectors <= found.global_load_sectors + 1
    assert found.dram_read_bytes == pytest.approx(32 * copied_sectors + mask.nbytes, rel=0.25)


@pytest.mark.parametrize(("period", "trips"), list(itertools.product((7, 16, 4000), (100, 20_000))))
def test_l2_gets_no_more_than_was_stored_however_the_instructions_are_spread(period, trips):
    found = predicted(UNEVEN, "periodic", 8000, 128, OUT, period, 3, trips, advice=False)
    assert found.counters.l2_write_sectors == pytest.approx(8000 * 128 / 8, rel=0.01)
    assert found.limiter != "l2"


def test_a_bad_access_in_a_middle_block_is_found():
    with pytest.raises(InputError, match=f"{line_of(UNEVEN, 'void one_stray')}, thread 0 of block 700 writes outside"):
        predicted(UNEVEN, "one_stray", 1500, 32, OUT, 700)


@pytest.mark.parametrize("finder", [0, 5000])
def test_a_flag_ends_the_blocks_of_later_waves_only(finder):
    wave = H100.sms * H100.limits.max_blocks_per_sm
    working = (finder // wave + 1) * wave
    found = multiply_adds("until_found", 30_000, "i32:1:zeros", OUT, finder, TRIPS)
    assert found == pytest.approx(working * TRIPS, rel=0.001)


def test_bank_conflicts_that_begin_late_in_a_loop_are_seen():
    found = predicted(UNEVEN, "late_conflicts", 1, 32, "f32:32", 100_000, 50_000, advice=False)
    assert found.counters.shared_bank_conflicts == pytest.approx(50_000 * 31, rel=0.1)


def test_swaps_on_one_word_take_a_round_trip_each():
    """1,024 of them took 340 us on an H200."""
    one_word, own_words = (
        predicted(UNEVEN, "multiply_into", 1024, 32, "u32:1024:zeros", mask, gpu=load_gpu("h200"), advice=False)
        for mask in (0, 1023)
    )
    assert one_word.time_range_us[0] < 340 < one_word.time_range_us[1]
    assert own_words.time_us < 5


def test_a_branch_on_the_best_value_so_far_is_taken_only_for_each_record():
    values = np.random.default_rng(0).random(50_000, np.float32)
    records = np.unique(np.maximum.accumulate(values)).size
    assert multiply_adds("best_so_far", 1, values, OUT, values.size, TRIPS) == pytest.approx(TRIPS * records, abs=TRIPS)


def test_the_iteration_in_which_a_counter_wraps_round_stands_for_no_other():
    assert multiply_adds("refill", 1, OUT, 1024, 64) == pytest.approx(500 * 1024 / 64, rel=0.01)


@pytest.mark.slow
def test_a_path_through_a_long_search_that_no_sampled_block_took_gets_a_warning():
    search = predicted(UNEVEN, "owned_search", 4096, 4, "u32:1:zeros", 100_000, 16381)
    assert [x.code for x in search.warnings] == ["blocks_not_counted"]
    assert search.time_range_us[1] > 2 * search.time_us


def test_a_search_that_only_a_branch_within_it_prolongs_is_found():
    assert multiply_adds("owned_tree", 100_000, OUT, 55_555, 10) == pytest.approx((2**10 - 1) * 30)
