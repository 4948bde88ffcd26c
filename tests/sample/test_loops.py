import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from launches import H100, launch_of, line_of, predicted

from warpgauge.base.errors import InputError
from warpgauge.engine.emulate.machine import Machine, SkipAfter
from warpgauge.engine.emulate.slicing import Evaluation
from warpgauge.engine.sample.spans import spans_of
from warpgauge.engine.sample.tally import tally
from warpgauge.engine.sample.trace import sample

LOOPS = "sample/loops.cu"
quick = settings(max_examples=15, derandomize=True, deadline=None)


def first_block(launch, skip_after):
    machine = Machine(launch, Evaluation.STEERING, sms=132, block_budget=10**8)
    return machine.run(np.zeros(1, np.int64), skip_after)


def assert_skipping_changes_nothing(launch):
    whole, skipped = first_block(launch, SkipAfter()), first_block(launch, SkipAfter(even=0))
    assert not whole.skips.size
    assert skipped.runs.size < whole.runs.size / 2
    counts = [tally(x, np.ones(1), len(launch.kernel.instructions)).view(np.float64) for x in (whole, skipped)]
    np.testing.assert_allclose(counts[1], counts[0], rtol=1e-9, atol=1e-6)
    spans = [spans_of(x, 0, 1, 10**6) for x in (whole, skipped)]
    np.testing.assert_array_equal(spans[1]["address"], spans[0]["address"])


@quick
@given(st.integers(100_000, 300_000))
def test_a_skipped_grid_stride_loop_gives_the_counts_and_addresses_of_the_whole(n):
    assert_skipping_changes_nothing(launch_of(LOOPS, "strided_sum", 2, 64, n, f"f32:{n}", "f32:128"))


@quick
@given(st.integers(100, 3000))
def test_a_loop_that_ends_on_equality_is_not_overshot(n):
    assert_skipping_changes_nothing(launch_of(LOOPS, "count_down", 1, 32, n, f"f32:{n}", "f32:32"))


@quick
@given(st.integers(0, 2000))
def test_a_skip_stops_where_a_branch_inside_the_loop_turns(middle):
    assert_skipping_changes_nothing(launch_of(LOOPS, "two_halves", 1, 32, 2000, middle, "f32:32", "f32:64000"))


@pytest.mark.slow
@quick
@given(st.integers(30, 60), st.integers(60, 120))
def test_nested_loops_with_barriers_are_skipped_by_all_warps_alike(rows, tiles):
    columns = 128 * tiles
    assert_skipping_changes_nothing(
        launch_of(LOOPS, "tiles", 1, 128, rows, columns, f"f32:{rows * columns}", "f32:128")
    )


@pytest.mark.slow
def test_sixty_gigabytes_are_counted_without_being_allocated():
    n = 15_000_000_000
    counters = predicted(LOOPS, "strided_sum", 1056, 256, n, f"f32:{n}", "f32:270336").counters
    assert counters.global_load_sectors == pytest.approx(n / 8, rel=1e-4)
    assert counters.dram_read_bytes == pytest.approx(4 * n, rel=0.02)


def test_ten_times_the_trips_are_no_more_to_simulate():
    def simulated(n):
        return sample(
            launch_of(LOOPS, "strided_sum", 1056, 256, n, f"f32:{n}", "f32:270336"), H100
        ).sm_blocks.execution.work

    assert simulated(4_000_000_000) < 1.5 * simulated(400_000_000)


@pytest.mark.slow
def test_a_triangular_nest_is_sampled_along_its_length():
    n = 20_000
    prediction = predicted(LOOPS, "triangle", 1, 32, n, f"f32:{n}", "f32:32")
    assert prediction.counters.global_load_requests == pytest.approx(n * (n - 1) / 2, rel=0.06)
    assert prediction.warnings == ()  # a steady trend is followed


def test_an_endless_loop_is_named_with_the_flag_that_raises_the_budget():
    with pytest.raises(InputError, match=rf"(?s)loop at {line_of(LOOPS, 'x != 0')}.*--budget"):
        predicted(LOOPS, "until_zero", 1, 32, 1, "u32:1", budget=100_000)


def test_an_access_past_the_end_is_found_beyond_the_skipped_iterations():
    with pytest.raises(InputError, match=rf"{line_of(LOOPS, 'long long i =')}.*outside in: element 9999"):
        predicted(LOOPS, "strided_sum", 1, 32, 1_000_000, "f32:999900", "f32:32")


def test_a_store_that_steers_a_loop_is_evaluated():
    scratch = np.zeros(32, np.int32)
    prediction = predicted(LOOPS, "through_memory", 1, 32, 50, scratch, scratch, "f32:64", "f32:32")
    assert prediction.counters.global_load_requests == 1 + 50


def test_blocks_that_differ_are_counted_in_proportion():
    def instructions(blocks):
        return predicted(LOOPS, "ramp", blocks, 32, f"f32:{32 * blocks}").counters.warp_instructions

    step = (instructions(4) - instructions(3)) - (instructions(3) - instructions(2))
    assert instructions(20_000) == pytest.approx(step * 20_000**2 / 2, rel=0.02)
