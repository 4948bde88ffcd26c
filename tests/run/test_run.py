"""Whole programs, on the real stand-in device."""

import json
import signal
from pathlib import Path

import pytest
from launches import H100
from programs import kernel, run_program

import warpgauge
from warpgauge.cli import run as command
from warpgauge.programs.run import memory

SOURCE = Path(__file__).with_name("programs.cu")


def run(*args, source=SOURCE, **options):
    return run_program(source, *args, **options)


@pytest.mark.parametrize(
    ("name", "printed"),
    [("overwritten", "10 104"), ("converge", "10"), ("pointers", "13"), ("symbols", "51"), ("managed", "32 9")],
)
def test_the_host_gets_the_results(name, printed):
    result, out = run(name)
    assert (out, result.stale, result.exit_status) == (printed, (), 0)


@pytest.mark.slow
def test_a_search_converges_and_agrees_with_the_cpu():
    result, out = run(2000, source=Path(__file__).parents[2] / "examples" / "bfs.cu")
    assert out == f"{kernel(result, 'expand').launches} levels, as on the CPU"


@pytest.mark.slow
def test_results_that_nothing_needs_are_not_computed_and_l2_stays_warm():
    result, _ = run("unread", 1500)
    (scale,) = result.kernels
    assert (scale.launches, scale.predicted_launches, result.executed_instructions) == (1500, 1500, 0)
    launch = {"grid": 2**14, "block": 256, "args": [f"f32:{2**22}", 1.0], "advice": False}
    cold, warm = (warpgauge.predict(SOURCE.with_name("scale.cu"), cache=x, **launch).time_us for x in ("cold", "warm"))
    assert scale.time_us == pytest.approx(cold + 1499 * warm, rel=0.01)
    assert result.total_time_us == pytest.approx(result.kernel_time_us + result.launch_time_us)
    fixed_us = H100.dispatch.floor_us + H100.dispatch.drain_us
    assert result.launch_time_us == pytest.approx(1500 * (H100.bus.queued_us - fixed_us), abs=10)


def test_a_benchmarks_repeats_are_executed_once():
    result, out = run("repeats", budget=100_000)
    assert (out, result.stale, kernel(result, "add").launches) == ("385", (), 300)
    assert kernel(result, "add").example.counters.dram_read_bytes == 0


def test_one_kernels_result_steers_the_next():
    short, long = (kernel(run("steered", x)[0], "spin").time_us for x in (1000, 11000))
    assert long - short == pytest.approx(10_000 * 4 / H100.clock_mhz, rel=0.5)  # a multiply-add takes 4 cycles


def test_launches_between_those_that_are_predicted_are_interpolated():
    spin = kernel(run("growing", 400)[0], "spin")
    assert spin.predicted_launches < 60
    middle = kernel(run("steered", 16 * 200)[0], "spin").time_us
    assert spin.time_us == pytest.approx(400 * middle, rel=0.05)


def test_blocks_with_as_many_warps_stand_for_each_other():
    assert 256 // 32 <= kernel(run("shrinking")[0], "fill").predicted_launches < 60


def test_a_long_launch_after_short_ones_that_agree_is_predicted():
    long = kernel(run("steered", 50_000)[0], "spin").time_us
    assert long < kernel(run("jump", 50_000)[0], "spin").time_us < 2 * long


def test_the_host_may_write_managed_memory_between_launches(monkeypatch):
    for size_bytes in (64, 8 << 20):
        result, out = run("chunks", size_bytes)
        assert (out, result.stale) == ("5 10 15 7", ())
    monkeypatch.setattr(memory, "_MOST_COMPARED_BYTES", 0)
    result, out = run("chunks", 8 << 20)
    assert (out, "without a wait" in result.stopped) == ("", True)


@pytest.mark.slow
def test_a_long_launch_now_and_then_is_not_missed():
    long_us = 100_000 * 4 / H100.clock_mhz  # a multiply-add takes 4 cycles
    assert 10 * long_us < run("periodic")[0].kernel_time_us - 500 * H100.dispatch.floor_us < 15 * long_us


def test_the_limit_of_launches_stops_the_program():
    result, _ = run("unread", 100, max_launches=7)
    assert (result.kernels[0].launches, "limit of 7 launches" in result.stopped) == (7, True)


def test_an_interrupted_program_gets_its_report():
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        result, _ = run("hangs")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (result.stopped, kernel(result, "fill").launches) == ("It was interrupted.", 1)


def test_for_timing_only_results_past_the_budget_are_stale_and_the_limit_ends_the_loop():
    result, out = run("converge", budget=16_000, max_launches=50, timing_only=True)
    assert (out, "read stale results 6 times" in result.stopped) == ("", True)
    assert [(x.source, x.needed_by) for x in result.stale] == [("halve", ("the host",))]
    assert any("halve are stale" in x and "--budget" in x for x in result.warnings)


def test_a_memset_that_would_fill_the_hosts_memory_is_stale(monkeypatch):
    monkeypatch.setattr(memory, "_MOST_WRITTEN_BYTES", 8 << 30)
    result, _ = run("huge")
    assert [(x.source, x.needed_by) for x in result.stale] == [("a memset", ("the host",))]


def test_a_kernel_that_stale_results_steer_is_named():
    result, _ = run("steered", 5, budget=1)
    assert [(x.source, x.needed_by) for x in result.stale] == [("fill", ("spin",))]


def test_a_read_just_outside_a_buffer_is_a_warning():
    result, out = run("stray")
    assert out == "5"
    assert "reads outside argument 1: element -1" in kernel(result, "before").warnings[0]


def test_a_library_call_is_named_and_its_buffer_is_stale():
    result, _ = run("library")
    assert (dict(result.uncovered), result.stale[0].source) == ({"cublasCscal": 1}, "cublasCscal")


def test_a_copy_takes_the_buss_time():
    result, _ = run("copies")
    expected = H100.bus.latency_us + 2**24 / H100.bus.pageable_to_device_gbs / 1000
    assert (result.copy_time_us, result.total_time_us) == pytest.approx((expected, expected))


@pytest.mark.parametrize(("crash", "status", "ours"), [(0, 3, (3, 0)), (1, -signal.SIGABRT, (134, 1))])
@pytest.mark.parametrize("timing_only", [False, True])
def test_failures_lose_nothing_else(crash, status, ours, timing_only, capfd):
    options = ["--json", *["--timing-only"] * timing_only]
    assert command(["run", str(SOURCE), *options, "--", "failing", str(crash)]) == ours[timing_only]
    out, err = capfd.readouterr()
    result = json.loads(out)
    assert (result["exit_status"], "cudaErrorInvalid" in err) == (status, True)
    fill, textured = result["kernels"]
    assert (fill["name"], fill["launches"], textured["time_us"]) == ("fill", 1, None)
    assert "textures" in textured["error"]
    assert any("2048" in x for x in result["warnings"])


def test_captures_predict_as_the_run_did_and_a_folder_is_not_overwritten(tmp_path, capfd):
    assert command(["run", str(SOURCE), "-o", str(tmp_path), "--gpu", "h200", "--", "steered", "5000"]) == 0
    report = capfd.readouterr().out
    assert "H200, exit status 0" in report
    assert report.index("spin") < report.index("fill")
    (saved,) = tmp_path.glob("*spin*")
    expected = kernel(run("steered", 5000)[0], "spin").time_us
    assert warpgauge.predict(saved, cache="warm").time_us == pytest.approx(expected, rel=0.05)
    assert command(["run", str(SOURCE), "-o", str(tmp_path), "--", "steered"]) == 2
