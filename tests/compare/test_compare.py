"""format1.json is a result as the first release saved it. It must keep loading, so it is never written again."""

import contextlib
import json
from dataclasses import replace
from pathlib import Path

import pytest
from handmade import prediction_of
from hypothesis import given, settings
from hypothesis import strategies as st

import warpgauge
from warpgauge import InputError
from warpgauge.cli import run
from warpgauge.engine.model.records import Resources
from warpgauge.prediction.compare.saved import read_saved
from warpgauge.report.as_json import to_json

EXAMPLE = Path(__file__).parents[2] / "examples" / "transpose.toml"
FIRST = Path(__file__).with_name("format1.json")
GOOD = to_json(prediction_of())


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*words, **saved):
        for name, prediction in saved.items():
            Path(f"{name}.json").write_text(to_json(prediction))
        status = run(["compare", *map(str, words)])
        return status, *(" ".join(text.split()) for text in capsys.readouterr())

    return call


@pytest.mark.parametrize(
    ("after_us", "verdict"), [(50, "faster"), (96, "within_error"), (104, "within_error"), (125, "slower")]
)
def test_verdict(after_us, verdict):
    found = warpgauge.compare(prediction_of(time_us=100), prediction_of(time_us=after_us))
    assert (found.verdict, found.speedup) == (verdict, 100 / after_us)
    assert found.time_change == pytest.approx((after_us - 100) / 100)


@pytest.mark.parametrize(("high_us", "verdict"), [(103, "slower"), (140, "within_error")])
def test_the_verdict_follows_the_ranges(high_us, verdict):
    a = prediction_of(time_us=100, time_range_us=(98, high_us))
    b = prediction_of(time_us=106, time_range_us=(104, 108))
    found = warpgauge.compare(a, b)
    assert (found.verdict, found.model_error) == (verdict, pytest.approx(high_us / 100 - 1))


def test_the_report_shows_changes_and_both_sides_warnings(command):
    a = prediction_of(time_us=100, warnings=("Shared.", "Only [a]."))
    b = prediction_of(
        time_us=103, limiter="l2", gpu="h200", resources=Resources(50, 0, 16), warnings=("Shared.", "\x1b")
    )
    b = replace(b, counters=replace(b.counters, dram_read_bytes=a.counters.dram_read_bytes // 2))
    status, out, _ = command("a.json", "b.json", a=a, b=b)
    assert status == 0
    for phrase in (
        "Time 100 us 103 us +3.0%", "Limiter dram l2", "Registers 40 50 +25.0%", "Stack a thread 0 B 16 B new",
        "DRAM reads 134 MB 67.1 MB -50.0%", "Occupancy achieved 66% 66%", "within the model's error of 10%",
        "A and B: Shared.", "A: Only [a].", r"B: \x1b", "differ in their GPU: h100 and h200",
    ):  # fmt: skip
        assert phrase in out


@pytest.mark.parametrize(
    ("after_us", "limit", "expected"),
    [(110, "10", 0), (111, "10%", 1), (50, "0", 0), (95, "-10", 1), (100, "nan", 2), (100, "1,5", 2)],
)
def test_the_gate(command, after_us, limit, expected):
    sides = {"a": prediction_of(time_us=100), "b": prediction_of(time_us=after_us)}
    status, out, err = command("a.json", "b.json", "--json", f"--fail-above={limit}", **sides)
    assert status == expected and bool(err) == bool(expected)
    if expected != 2:
        assert json.loads(out)["b"]["time_us"] == after_us


@pytest.mark.slow
def test_each_side_has_its_own_options(command):
    sides = "--kernel-b=transpose_tiled<1>", "--set-b=rows=4", "--what-if-a=sms=66", "--define-b=UNUSED"
    status, out, _ = command(EXAMPLE, "--set=n=1024", *sides, "--json")
    a, b = (json.loads(out)[side] for side in "ab")
    assert status == 0 and a["grid"] == b["grid"] == [32, 32, 1]
    assert (a["kernel"], a["gpu"], a["block"]) == ("transpose_naive", "h100 with sms=66", [32, 8, 1])
    assert (b["kernel"], b["gpu"], b["block"]) == ("transpose_tiled<1>", "h100", [32, 4, 1])
    # The naive kernel stores each 4-byte element in a 32-byte sector of its own.
    assert json.loads(out)["changes"]["counters.global_store_sectors"] == 4 / 32 - 1


def test_a_saved_result_equals_its_kernel(tmp_path):
    (saved := tmp_path / "a.json").write_text(to_json(warpgauge.predict(EXAMPLE, values={"n": 1024}, advice=False)))
    found = warpgauge.compare(saved, {"file": EXAMPLE}, values={"n": 1024})
    assert found.a == found.b and found.time_change == 0 and not any(found.changes.values())


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ([FIRST], "only one side"), ([FIRST, FIRST, "--gpu=h200"], "gpu would have no effect"),
        ([FIRST, EXAMPLE, "--kernel-a=k"], "A: "), ([FIRST, "absent.json"], "B: Cannot read absent.json"),
    ],
)  # fmt: skip
def test_mistakes(command, words, phrase):
    status, out, err = command(*words)
    assert (status, out) == (2, "") and phrase in err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_old_results_and_later_fields_load(tmp_path, encoding):
    document = json.loads(FIRST.read_text())
    document["later"], document["counters"]["later"] = {"x": [1]}, 3
    (path := tmp_path / "a.json").write_text(json.dumps(document, indent=1), encoding, newline="\r\n")
    found = read_saved(path)
    assert found == read_saved(FIRST) and found.counters.global_store_sectors == 4096 * 4096


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("", "is empty"), (GOOD[:200], "cut short"), (GOOD + GOOD, "not JSON"), ("[" * 100_000, "not JSON"),
        ("[1]", "no format"), ('{"name": "x"}', "no format"), ('{"format": 1.0}', "format is 1.0"),
        ('{"format": 1, "rows": []}', "not the result of one"), (GOOD.replace('t": 1,', 't": 2,'), "Upgrade"),
        *((GOOD.replace("68.04", bad), "damaged.*time_us") for bad in ("0", "-1", "NaN", "Infinity", "null", '"68"')),
        (GOOD.replace('"registers":', '"regs":'), "damaged.*registers"),
    ],
    ids=lambda text: text[:20],
)  # fmt: skip
def test_bad_saved_results(tmp_path, text, phrase):
    (path := tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=phrase):
        read_saved(path)


_anything = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=3)
    | st.sampled_from([10**400, "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)


@pytest.mark.slow
@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.data(), _anything)
def test_any_changed_field_gives_a_comparison_or_a_message(tmp_path_factory, data, value):
    document = json.loads(GOOD)
    holder = data.draw(st.sampled_from([document, document["counters"], document["occupancy"], document["resources"]]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = value
    (path := tmp_path_factory.getbasetemp() / "changed.json").write_text(json.dumps(document))
    with contextlib.suppress(InputError):
        assert json.loads(to_json(warpgauge.compare(path, FIRST)))["speedup"] > 0
