"""Programs with many launches, allocations or streams. Limits are lowered, so that small programs get past them."""

import json
import signal
from pathlib import Path

import pytest
from programs import kernel, run_program

import warpgauge
from warpgauge.programs.run import device, handover, history, ledger, prices, server
from warpgauge.programs.run.contents import Executor
from warpgauge.programs.run.prices import START_COST
from warpgauge.report.as_json import to_json
from warpgauge.report.html.page import rendered
from warpgauge.report.html.program import page_of

SOURCE = Path(__file__).with_name("crowds.cu")


def run(*args, **options):
    return run_program(SOURCE, *args, **options)


@pytest.mark.slow
def test_results_and_times_survive_every_limit_on_memory(monkeypatch):
    expected, _ = run("launches", 200)
    monkeypatch.setattr(history, "_MOST_TOLD_APART", 20)
    monkeypatch.setattr(ledger, "_MOST_EVENTS", 50)
    monkeypatch.setattr(device, "_MOST_PENDING_STEPS", 30)
    pending = []
    defer = Executor.defer
    monkeypatch.setattr(Executor, "defer", lambda self, *x: pending.append(self.pending_steps) or defer(self, *x))
    result, out = run("launches", 200)
    assert (out, result.status, max(pending)) == (f"{sum(range(200))} 199", 0, 30)
    assert [x.launches for x in result.kernels] == [200, 200]
    assert result.total_time_us == pytest.approx(expected.total_time_us, rel=0.01)


def test_no_budget_is_spent_early_on_results_that_will_exceed_it(monkeypatch):
    monkeypatch.setattr(device, "_MOST_PENDING_STEPS", 30)
    result, _ = run("launches", 200, budget=50 * START_COST, timing_only=True)
    assert (result.executed_instructions, len(result.stale)) == (0, 2)


def test_ever_new_launches_are_taken_in_batches_and_their_folder_totals_the_same(monkeypatch, tmp_path):
    monkeypatch.setattr(history, "_MOST_TOLD_APART", 32)
    result, _ = run("lengthening", 3000, 1, output=tmp_path)
    (spin,) = json.loads((tmp_path / "program.json").read_text())["kernels"]
    assert len(spin["variants"]) < 250 and kernel(result, "spin").predicted_launches < 50
    middle_us = run("lengthening", 3000, 3000)[0].kernel_time_us
    assert result.kernel_time_us == pytest.approx(3000 * middle_us, rel=0.05)
    assert warpgauge.predict_folder(tmp_path, advice=False).total_time_us == pytest.approx(result.total_time_us)


def test_a_kernel_whose_lanes_are_far_apart_costs_more_of_the_budget():
    assert run("spreads", 1, budget=50_000)[1] == "99"
    refused, out = run("spreads", 8, budget=50_000)
    assert (out, refused.executed_instructions) == ("", 0)
    assert run("spreads", 8, budget=refused.needed_budget)[1] == "99"


def test_slow_predictions_count_against_the_budget(monkeypatch):
    monkeypatch.setattr(prices, "_FREE_PREDICTION_WORK", 0)
    refused, out = run("spreads", 1, budget=50_000)
    assert out == "" and run("spreads", 1, budget=refused.needed_budget)[1] == "99"


def test_slow_predictions_are_fewer_and_the_report_says_so(monkeypatch):
    usual = kernel(run("lengthening", 300, 1)[0], "spin")
    monkeypatch.setattr(history, "_AMPLE_WORK", 1)
    thinned = kernel(run("lengthening", 300, 1)[0], "spin")
    assert thinned.predicted_launches < usual.predicted_launches
    assert [any("predictions are slow" in x for x in each.warnings) for each in (usual, thinned)] == [False, True]


def test_slow_predictions_still_follow_a_parameter_that_changes_the_time(monkeypatch):
    expected_us = run("lengthening", 100_000, 20_000)[0].kernel_time_us
    monkeypatch.setattr(history, "_AMPLE_WORK", 1)
    assert run("lengthening", 100_000, 20_000)[0].kernel_time_us == pytest.approx(expected_us, rel=0.2)


def test_launches_like_an_earlier_one_take_no_round_trip(monkeypatch):
    names = []
    answer = server.answer
    monkeypatch.setattr(server, "answer", lambda *call: names.append(call[1]) or answer(*call))
    result, out = run("launches", 100)
    assert (out, [x.launches for x in result.kernels]) == ("4950 99", [100, 100])
    assert names.count("cudaLaunchKernel") < 6


def test_such_a_launch_still_meets_a_capture_a_destroyed_stream_and_a_fault():
    assert run("repeats")[1] == "Success Success Success ErrorInvalidResourceHandle 16 cudaErrorIllegalAddress"


def test_an_interrupted_loop_of_launches_gets_its_report(monkeypatch):
    launch = device.Device.launch

    def interrupted(self, *args, **options):
        if self.tally.launches == 40:
            raise KeyboardInterrupt
        launch(self, *args, **options)

    monkeypatch.setattr(device.Device, "launch", interrupted)
    result, _ = run("launches", 100)
    assert (result.stopped, sum(x.launches for x in result.kernels)) == ("It was interrupted.", 40)


def test_a_crash_loses_no_launch():
    result, _ = run("crashes")
    assert (result.exit_status, kernel(result, "add").launches) == (-signal.SIGABRT, 50)


def test_a_loop_that_waits_for_a_placeholder_is_stopped_without_a_limit_of_launches(monkeypatch):
    monkeypatch.setattr(handover, "_MOST_STALE_READS", 40)
    assert "read stale results 41 times" in run("polls", budget=1, timing_only=True)[0].stopped


@pytest.mark.parametrize(("kind", "count"), [("device", 1500), ("pinned", 300), ("managed", 300)])
def test_a_kernel_follows_a_table_to_more_allocations_than_there_are_slots(kind, count):
    result, out = run("table", kind, count)
    assert (out, result.status) == ("0 wrong, cudaErrorInvalidValue", 0)


def test_a_kernel_reads_pooled_pinned_memory_as_it_was():
    assert run("rewritten")[1] == "1 2 3"


@pytest.mark.parametrize("kind", ["device", "managed"])
def test_a_pooled_result_that_was_not_computed_stops_the_program(kind):
    result, out = run("uncomputed", kind, budget=1)
    assert (out, "those of add" in result.stopped) == ("", True)


@pytest.mark.parametrize("kind", ["pinned", "managed"])
def test_for_timing_only_pooled_results_get_placeholders_and_their_neighbours_do_not(kind):
    assert run("neighbours", kind)[1] == "1001 1000 1001 1000 1000"
    result, out = run("neighbours", kind, budget=1, timing_only=True)
    written, read, copied, untouched, followed = map(int, out.split())
    assert 1 <= written <= 101 and (read, untouched) == (1000, 1000)
    assert not {copied, followed} & {1000, 1001}
    assert any("The host was given other values" in x for x in result.warnings)


def test_the_peak_counts_device_and_managed_memory():
    assert json.loads(to_json(run("peak")[0]))["peak_memory_bytes"] == 3000 + 500


@pytest.fixture(scope="module")
def overlaps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overlaps")
    return *run("overlaps", output=folder), folder


def test_events_show_which_kernels_overlap(overlaps):
    assert overlaps[1].splitlines() == [
        "streams 1.0", "legacy 2.0", "non-blocking 1.0", "event 2.0", "other's wait 1.0", "own wait 2.0",
        "callback 1.0", "chain 2.0", "branches 1.0", "diamond 3.0", "pageable 1.0", "pageable 2.0",
    ]  # fmt: skip


def test_the_total_and_its_folder_have_the_overlap(overlaps):
    result, _, folder = overlaps
    each_us = result.kernel_time_us / 27
    assert (result.total_time_us, result.overlap_us) == pytest.approx((20 * each_us, 7 * each_us), rel=0.02)
    again = warpgauge.predict_folder(folder, advice=False)
    assert (again.total_time_us, again.peak_memory_bytes) == (result.total_time_us, result.peak_memory_bytes)


def test_a_folder_that_does_not_tell_streams_apart_is_one_queue(overlaps, tmp_path):
    result, _, folder = overlaps
    journal = json.loads((folder / "program.json").read_text())
    events = (x for x in journal["events"] if x["type"] not in ("record", "follow"))
    journal["events"] = [{key: x[key] for key in x.keys() - {"queue", "mark"}} for x in events]
    journal["outcome"]["streams"] = 4
    del journal["outcome"]["peak_memory_bytes"]
    (tmp_path / "program.json").write_text(json.dumps(journal))
    for capture in folder.glob("*.wgcap"):
        (tmp_path / capture.name).write_bytes(capture.read_bytes())
    again = warpgauge.predict_folder(tmp_path, advice=False)
    assert (again.overlap_us, again.peak_memory_bytes, "without overlap" in again.warnings[0]) == (0, None, True)
    assert again.total_time_us == pytest.approx(result.kernel_time_us, rel=0.02)


def test_the_page_has_a_row_for_each_stream_and_branch(overlaps):
    result = overlaps[0]
    streams = {"Default stream", "Stream 1", "Stream 2", "Stream 3"}
    assert set(result.schedule.rows) == streams | {"Graph branch 1", "Graph branch 2"}
    page = rendered(page_of(result))
    assert "What runs when" in page and "Graph branch 2" in page and "schedule" not in json.loads(to_json(result))
