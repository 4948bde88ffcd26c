from unittest.mock import Mock

import numpy as np
import pytest
from launches import H100, launch_of, line_of, predicted

from warpgauge.base.errors import InputError
from warpgauge.engine.execute.grid import execute
from warpgauge.engine.sample import together

TOGETHER = "sample/together.cu"


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [3, 3000])
def test_a_grid_barrier_gets_a_prediction_and_a_warning(rounds):
    n = 264 * 128 * 4
    prediction = predicted(TOGETHER, "grid_barrier", 264, 128, rounds, n, f"f32:{n}")
    assert prediction.counters.global_store_sectors == pytest.approx(rounds * n / 8, rel=0.01)
    assert any("wait for each other" in warning for warning in prediction.warnings)


def test_a_grid_barrier_over_more_blocks_than_fit_is_a_deadlock():
    with pytest.raises(InputError, match="Deadlock"):
        predicted(TOGETHER, "grid_barrier", 300, 1024, 1, 1024, "f32:1024")


@pytest.mark.parametrize("blocks", [50, 100_000])
def test_a_wait_for_an_unsampled_block_is_no_deadlock(blocks):
    prediction = predicted(TOGETHER, "chained_scan", blocks, 64, f"i32:{blocks}:zeros", f"i32:{64 * blocks}")
    assert prediction.counters.global_store_sectors == pytest.approx(blocks * (8 + 1), rel=0.01)
    assert any(line_of(TOGETHER, "totals[blockIdx.x - 1]") in warning for warning in prediction.warnings)


@pytest.mark.slow
@pytest.mark.parametrize("items", [2000, 2_000_000])
def test_a_queue_is_shared_out_once_among_the_blocks(items):
    queue = predicted(TOGETHER, "work_queue", 264, 128, items, 50, "i32:1:zeros", f"f32:{128 * items}")
    assert queue.counters.global_store_sectors == pytest.approx(16 * items, rel=0.02)
    alone = predicted(TOGETHER, "work_queue", 1, 128, 2000, 50, "i32:1:zeros", "f32:256000")
    assert queue.time_us - H100.dispatch.floor_us == pytest.approx(alone.time_us * items / 2000 / 264, rel=0.5)


def test_lanes_of_one_warp_can_pass_a_lock_round():
    launch = launch_of(TOGETHER, "locked_sum", 3, 64, np.zeros(1, np.int32), np.zeros(1, np.int32))
    assert execute(launch)[1].view(np.int32)[0] == 3 * 64


@pytest.mark.parametrize("blocks", [1, 10_000])
def test_a_flag_that_nobody_sets_is_a_deadlock(blocks):
    with pytest.raises(InputError, match=f"Deadlock.*{line_of(TOGETHER, '*flag == 0')}"):
        predicted(TOGETHER, "forgotten_flag", blocks, 32, "i32:1:zeros")


def test_warps_at_different_barriers_are_a_deadlock():
    with pytest.raises(InputError, match=r"Deadlock.*barrier"):
        predicted(TOGETHER, "wrong_barriers", 1, 64, "i32:64")


def test_blocks_keep_in_step_through_many_rounds_of_a_grid_barrier():
    prediction = predicted(TOGETHER, "rounds_with_work", 4, 256, 400, "f32:1024")
    assert prediction.counters.global_store_sectors == pytest.approx(400 * 1024 / 8, rel=0.01)


def test_a_lock_that_every_block_takes_gets_a_warning():
    warnings = predicted(TOGETHER, "locked_sum", 1000, 32, "i32:1:zeros", "i32:1:zeros").warnings
    assert any(f"wait for each other in the loop at {line_of(TOGETHER, 'atomicCAS(lock')}" in x for x in warnings)


def test_sleep_gets_a_warning():
    assert any("sleeps" in warning for warning in predicted(TOGETHER, "nap", 1, 32, 1000).warnings)


@pytest.mark.slow
@pytest.mark.parametrize(("tiles", "runs_of_all"), [(500, 1), (50_000, 0)])
def test_all_blocks_are_not_tried_on_a_pipelines_queue_that_is_far_too_long(monkeypatch, tiles, runs_of_all):
    monkeypatch.setattr(together, "_run_all", spy := Mock(wraps=together._run_all))
    queue = predicted(TOGETHER, "tile_queue", 132, 128, tiles, 50, "i32:1:zeros", f"f32:{128 * tiles}")
    assert queue.counters.global_store_sectors == pytest.approx(16 * tiles, rel=0.02)
    assert spy.call_count == runs_of_all
