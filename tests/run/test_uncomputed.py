"""A program gets only values that were computed. Else it is stopped, or it has asked for timing only."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import run_program

from warpgauge.cli import run as command
from warpgauge.launch.records import ELEMENT_BYTES
from warpgauge.programs.run.placeholders import Placeholders

SOURCE = Path(__file__).with_name("uncomputed.cu")
N = 512 * 256
SMALL_BUDGET = 1000


def run(*args, **options):
    return run_program(SOURCE, *args, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "printed"), [("compares", f"0 equal, {N} plausible, steady"), ("compares_managed", "unequal")]
)
def test_kernels_that_did_not_run_never_agree(name, printed):
    result, out = run(name, budget=SMALL_BUDGET)
    assert (out, result.status, "those of ones" in result.stopped) == ("", 1, True)
    result, out = run(name, budget=SMALL_BUDGET, timing_only=True)
    assert (out, result.status, result.stopped) == (printed, 0, None)


def test_the_report_gives_the_times_so_far_and_a_budget_that_does(capfd):
    assert command(["run", str(SOURCE), "--budget", "1000", "--", "compares"]) == 1
    report = " ".join(capfd.readouterr().out.split())
    assert "in 2 launches" in report and "--timing-only" in report
    budget = re.search(r"--budget (\S+) would do for them, and takes about 1 s", report)[1]
    assert command(["run", str(SOURCE), "--budget", budget, "--", "compares"]) == 0
    assert f"0 equal, {N} plausible" in capfd.readouterr().out


def test_timing_only_says_that_the_output_means_nothing(capfd):
    assert command(["run", str(SOURCE), "--budget", "1000", "--timing-only", "--", "compares"]) == 0
    assert "output and the files that it wrote mean nothing" in " ".join(capfd.readouterr().out.split())


@pytest.mark.parametrize(("budget", "expected"), [(SMALL_BUDGET, "from a GPU"), (None, "2")])
def test_a_result_file_is_right_or_left_alone(budget, expected, tmp_path):
    (saved := tmp_path / "result.txt").write_text("from a GPU")
    run("saves", saved, budget=budget)
    assert saved.read_text() == expected


def test_for_timing_only_a_loop_that_waits_for_a_flag_ends():
    result, out = run("until_flag_falls", budget=SMALL_BUDGET, timing_only=True)
    assert (out, result.stopped) == ("8", None)


def test_launches_that_later_ones_overwrite_cost_nothing():
    result, out = run("overwrites", budget=12_000)
    assert (out, result.stale, result.warnings) == ("199", (), ())
    assert run("overwrites_less")[1] == "2 1"


@pytest.mark.parametrize(("value", "printed", "status"), [(0, "cudaSuccess", 0), (1, "cudaErrorAssert", 1)])
def test_every_block_checks_its_assertions_before_a_wait_succeeds(value, printed, status):
    result, out = run("asserts", value)
    assert (out, result.status, len(result.faults)) == (printed, status, status)


def test_assertions_that_were_not_checked_do_not_pass():
    result, out = run("asserts", 1, budget=20_000)
    assert (out, result.status, bool(result.needed_budget)) == ("", 1, True)


@pytest.mark.slow
def test_a_fault_that_only_computing_the_results_finds_is_reported():
    result, out = run("strays")
    assert (out, result.status, result.exit_status) == ("cudaErrorIllegalAddress", 1, 0)
    assert "thread 0 of block 301 writes outside" in result.faults[0]


def test_a_result_that_an_uncomputed_value_steered_is_not_handed_over():
    result, out = run("steered_by_bits")
    assert (out, "BMMA, which is not computed" in result.stopped, result.needed_budget) == ("", True, None)


def test_a_product_on_the_tensor_cores_is_computed():
    assert run("steered_by_product")[1] == str(16 * 32)


def test_kernels_print_when_the_host_waits_and_a_repeat_prints_again():
    lines = [f"{number} from block {block}" for number in (1, 1, 2) for block in (0, 256)]
    assert run("greets")[1].splitlines() == ["queued", *lines, "done"]
    result, out = run("greets", budget=SMALL_BUDGET)
    assert (out, result.status) == ("queued", 1)


def test_a_kernel_may_wait_by_its_clock():
    assert run("pauses")[1] == "6"


def test_calls_that_do_no_work_raise_no_doubt(capfd):
    assert command(["run", str(SOURCE), "--", "prepares"]) == 0
    out = capfd.readouterr().out
    assert out.startswith("2\n") and "In doubt" not in out and "Warning" not in out


def test_a_library_call_is_missing_from_the_total_and_its_results_are_not_read():
    result, out = run("scales")
    assert (out, result.stopped, result.status, result.uncovered) == ("goes on", None, 1, {"cublasCscal": 1})
    assert run("scales", timing_only=True)[0].status == 0
    result, out = run("scales", "and reads")
    assert (out, "those of cublasCscal" in result.stopped) == ("goes on", True)


@pytest.mark.parametrize(("name", "call"), [("dot", "cublasCdotu"), ("batch", "cublasCgemmBatched")])
def test_results_that_no_argument_points_to_on_the_device_are_not_read_either(name, call):
    result, out = run(name)
    assert (out, call in result.stopped, result.status) == ("", True, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("gpu", "printed"),
    [("rtx4090", "24 cudaSuccess cudaErrorMemoryAllocation"), ("h200", "140 cudaSuccess cudaSuccess")],
)
def test_the_program_has_its_cards_memory(gpu, printed):
    assert run("fills_the_card", gpu=gpu)[1] == printed


@pytest.mark.slow
def test_a_secret_among_the_defines_is_masked():
    result, _ = run("pauses", defines=["API_TOKEN=8675309"])
    assert "API_TOKEN=***" in result.compile_command and "8675309" not in result.compile_command


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.sampled_from(sorted(ELEMENT_BYTES)), st.integers(0, 10**6), st.integers(9, 300))
def test_placeholders_differ_in_every_element_and_agree_with_themselves(element, first, count):
    placeholders, width = Placeholders(), ELEMENT_BYTES[element]
    results = [placeholders.of(x, element, 0, first * width, count * width) for x in range(4)]
    words = [x.view(f"u{width}") for x in results]
    assert all(np.all(words[0] != x) and np.all(x) for x in words[1:])
    assert placeholders.of(0, element, 0, (first + 3) * width, 5 * width + 9).tobytes()[: 5 * width] == (
        words[0][3:8].tobytes()
    )
