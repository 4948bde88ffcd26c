"""Whole grids: on several cores, with faults, waits, budgets and printf."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from warpgauge.base.errors import InputError
from warpgauge.engine.emulate.state import Status
from warpgauge.engine.execute import core
from warpgauge.engine.execute.grid import Effort, execute, first_contents, run_in_place
from warpgauge.engine.execute.independence import blocks_are_independent
from warpgauge.kernel.load import load_kernel
from warpgauge.launch.bind import bind

BLOCKS, THREADS = 512, 64
N = BLOCKS * THREADS
LONG = 10_000_000  # instructions: a launch that is expected to take this many is compiled, and shared among cores
FLOATS = np.random.default_rng(0).normal(size=N).astype(np.float32)
PLACES = np.random.default_rng(0).integers(0, 100, N, np.int32)
both_ways = pytest.mark.parametrize("compiles", [False, True])


def launch_of(name, *args, blocks=BLOCKS):
    return bind(load_kernel(Path(__file__).with_name("grids.cu"), name), blocks, THREADS, args)


def outcome_of(launch, effort, budget=1 << 30, contents=None):
    return run_in_place(launch, contents or first_contents(launch), sms=132, budget=budget, effort=effort)


@pytest.mark.parametrize("deferred_bytes", [1 << 20, 4096])
def test_sums_by_atomics_are_added_in_the_order_of_the_threads_on_any_number_of_cores(deferred_bytes, monkeypatch):
    monkeypatch.setattr(core, "_DEFERRED_BYTES", deferred_bytes)
    expected = [np.cumsum(FLOATS[first::3], dtype=np.float32)[-1] for first in range(3)]
    launch = launch_of("sums", FLOATS, "f32:3:zeros")
    launch = replace(launch, kernel=replace(launch.kernel))  # which has no cores yet
    for cores in (1, 2, 5):
        assert execute(launch, effort=Effort(LONG, cores))[1].view("f4").tolist() == expected


@pytest.mark.parametrize(
    "args", [("block_sums", FLOATS, "f32:1:zeros"), ("tickets", "i32:1", f"i32:{N}"), ("scatters", PLACES, "i32:100")]
)
def test_results_that_depend_on_an_order_are_the_interpreters_on_any_number_of_cores(args):
    expected = execute(launch_of(*args), effort=Effort(compiles=False))[1]
    for cores in (1, 3):
        assert np.array_equal(execute(launch_of(*args), effort=Effort(LONG, cores))[1], expected)


@pytest.mark.parametrize(
    ("args", "independent"),
    [
        (("sums", FLOATS, "f32:3"), True),
        (("gathers", PLACES, "i32:100", f"i32:{N}"), True),
        (("shifts", f"i32:{N + THREADS}", f"i32:{N + THREADS}"), True),
        (("scatters", np.arange(N, dtype=np.int32)[::-1].copy(), f"i32:{N}"), True),
        (("scatters", np.random.default_rng(0).permutation(N).astype(np.int32), f"i32:{N}"), False),
        (("tickets", "i32:1", f"i32:{N}"), False),
        (("scatters", PLACES, "i32:100"), False),
        (("waits_for_the_next", f"i32:{BLOCKS}"), False),
    ],
)
def test_blocks_are_independent_unless_they_meet_in_memory(args, independent):
    launch = launch_of(*args)
    assert blocks_are_independent(launch, first_contents(launch), 132) == independent


def test_blocks_that_read_what_others_write_run_in_order():
    launch = launch_of("shifts", f"i32:{N + THREADS}", "i32:1")
    launch = replace(launch, parameters=launch.parameters[:8] * 2)
    shifted = execute(launch, effort=Effort(LONG, cores=3))[0].view("i4")
    assert np.array_equal(shifted, np.arange(N + THREADS) // THREADS)


@pytest.mark.parametrize("effort", [Effort(compiles=False), Effort(LONG, cores=1), Effort(LONG, cores=3)])
def test_the_first_fault_is_named_with_its_line_and_thread(effort):
    with pytest.raises(InputError, match=r"At grids.cu:26, thread 41 of block 300 writes outside out"):
        execute(launch_of("strays", f"i32:{N}", 300 * THREADS + 41, 320 * THREADS), effort=effort)


@both_ways
def test_a_buffer_that_was_not_given_cannot_be_touched_even_by_a_stray_access(compiles):
    launch = replace(launch_of("gathers", PLACES, "i32:100", f"i32:{N}"), forgiving=True)
    assert not outcome_of(launch, Effort(compiles=compiles)).stopped
    contents = first_contents(launch)
    del contents[1]
    assert outcome_of(launch, Effort(compiles=compiles), contents=contents).stopped.status == Status.OUT_OF_BOUNDS


@both_ways
def test_a_further_launch_has_its_own_grid_and_arguments(compiles):
    for blocks, first in [(2, 5), (3, 70), (1, 9)]:
        numbers = np.arange(first, first + blocks * THREADS, dtype=np.int32)
        launch = launch_of("shifts", numbers, f"i32:{(blocks + 1) * THREADS}", blocks=blocks)
        assert np.array_equal(execute(launch, effort=Effort(compiles=compiles))[1].view("i4")[THREADS:], numbers + 1)


@both_ways
def test_threads_and_blocks_wait_for_each_other(compiles):
    effort = Effort(compiles=compiles)
    assert execute(launch_of("locks", "i32:1", "i32:1", blocks=3), effort=effort)[1].view("i4") == 3 * THREADS
    assert execute(launch_of("waits_for_the_next", "i32:4", blocks=4), effort=effort)[0].view("i4")[0] == 4
    with pytest.raises(InputError, match="Deadlock"):
        execute(launch_of("waits_for_ever", "i32:1", blocks=1), effort=effort)


@pytest.mark.parametrize("effort", [Effort(compiles=False), Effort(), Effort(LONG, cores=2)])
def test_an_endless_loop_is_stopped_at_the_budget(effort):
    outcome = outcome_of(launch_of("counts_for_ever", "u32:2"), effort, budget=3_000_000)
    assert outcome.stopped.status == Status.OVER_BUDGET
    assert 3_000_000 <= outcome.spent < 3_010_000


@pytest.mark.parametrize("cores", [1, 2])
def test_blocks_that_must_run_in_order_cost_twice_as_much_on_any_number_of_cores(cores):
    shared = outcome_of(launch_of("sums", FLOATS, "f32:3"), Effort(LONG, cores))
    in_order = outcome_of(launch_of("scatters", PLACES, "i32:100"), Effort(LONG, cores))
    assert shared.spent < 1.5 * shared.instructions and in_order.spent >= 2 * in_order.instructions


def test_blocks_in_order_that_would_exceed_the_budget_do_not_start():
    assert not outcome_of(launch_of("sums", FLOATS, "f32:3"), Effort(LONG), budget=LONG).is_refused
    outcome = outcome_of(launch_of("scatters", PLACES, "i32:100"), Effort(LONG), budget=LONG)
    assert (outcome.is_refused, outcome.instructions) == (True, 0)


def test_both_ways_count_the_same_instructions_and_clock():
    launch = launch_of("pauses", f"i64:{THREADS}", 10_000, blocks=1)
    interpreted, compiled = (execute(launch, effort=Effort(compiles=x))[0].view("i8") for x in (False, True))
    assert interpreted.tolist() == compiled.tolist()
    assert 10_000 <= compiled[0] < 10_100
    assert len({outcome_of(launch, Effort(compiles=x)).instructions for x in (False, True)}) == 1


def test_an_interruption_stops_all_cores():
    def interrupt(_instructions):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        outcome_of(launch_of("counts_for_ever", "u32:2"), Effort(LONG, 2, progress=interrupt), budget=1 << 60)


@both_ways
def test_printf_formats_as_c_does(compiles):
    launch = replace(launch_of("formats", np.frombuffer(b"given\0", np.uint8), 7, blocks=1), block=(1, 1, 1))
    assert outcome_of(launch, Effort(compiles=compiles)).printed == (
        b"   -7|7   |1099511627776|0xff|c|given|li|   3.500|1e-30|   7|1|%\nno arguments\n"
    )


def test_printed_text_comes_in_the_order_of_the_blocks():
    printed = outcome_of(launch_of("announces", 1000), Effort(LONG, cores=3)).printed
    assert list(map(int, printed.split())) == list(range(0, N, 1000))
