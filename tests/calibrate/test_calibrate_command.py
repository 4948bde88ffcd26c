"""The command, on samples that an H200 gave."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from warpgauge.cli import run
from warpgauge.gpu.description import load_gpu, read_document

SAMPLES = Path(__file__).with_name("h200.json")


@pytest.fixture
def calibrate(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (run(["calibrate", *map(str, words)]), *capsys.readouterr())


def changed_samples(change):
    recording = json.loads(SAMPLES.read_text())
    change(recording)
    Path("changed.json").write_text(json.dumps(recording))
    return "changed.json"


def test_a_replay_prints_a_report_and_writes_a_description(calibrate):
    status, out, _ = calibrate("clock", "control", "tensor", "--replay", SAMPLES)
    assert status == 0
    assert all(text in out for text in ("NVIDIA H200", "FP64, GFLOP/s", "Peakwarp", "Held-out", "--gpu h200.toml"))
    assert "Warning" not in out
    gpu = load_gpu("h200.toml")
    assert (gpu.parent, gpu.origins["latencies.barrier"], gpu.origins["sms"]) == ("h200", "measured", "published")
    assert [table.name for table in gpu.tables] == ["rates", "control", "tensor"]


def test_json_is_alone_on_standard_output(calibrate):
    status, out, _ = calibrate("clock", "--replay", SAMPLES, "--json", "-o", "mine.toml")
    report = json.loads(out)
    assert (status, report["format"], report["description"], report["card"]["sms"]) == (0, 1, "mine.toml", 132)
    assert report["values"] == read_document("mine.toml").measured


def test_a_part_updates_its_own_results_and_keeps_the_rest(calibrate):
    Path("mine.toml").write_text(
        'format = 1\ntitle = "Mine"\nparent = "h100"\n[estimated]\nlatencies.fence = 777\nlatencies.branch = 99\n'
    )
    for part in ("control", "bus", "control"):
        assert calibrate(part, "--replay", SAMPLES, "-o", "mine.toml", "--samples", "mine.json")[0] == 0
    document = read_document("mine.toml")
    assert (document.title, document.parent, document.estimated) == ("Mine", "h100", {"latencies.fence": 777})
    assert {"latencies.branch", "bus.latency_us"} <= document.measured.keys()
    assert [table.name for table in document.tables] == ["control", "bus"]
    takes = json.loads(SAMPLES.read_text())["takes"]
    assert json.loads(Path("mine.json").read_text())["takes"] == {part: takes[part] for part in ("control", "bus")}


@pytest.mark.parametrize(
    ("option", "name", "content", "message"),
    [
        (
            "-o",
            "kept.toml",
            'format = 1\ntitle = "Other"\nparent = "h100"\npublished.sms = 114\n',
            "describes another GPU",
        ),
        ("-o", "kept.toml", "[project]\nname = 'x'\n", "not a key of a description"),
        ("--samples", "kept.json", '{"name": "x"}', "not a file of samples"),
    ],
)
def test_other_files_are_not_overwritten(calibrate, option, name, content, message):
    Path(name).write_text(content)
    status, _, err = calibrate("clock", "--replay", SAMPLES, option, name)
    assert (status, Path(name).read_text()) == (2, content)
    assert message in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tensr"], "Did you mean tensor"),
        (["mine.toml"], "Write -o mine.toml"),
        (["-o", "mine.txt"], "ends in .toml"),
        (["-o", "absent/mine.toml"], "no folder absent"),
        (["-o", "a.toml", "--samples", "a.toml"], "the same file"),
        (["--replay", "absent.json"], "no file absent.json"),
        (["--replay", __file__], "not a file of samples"),
    ],
)
def test_mistakes_are_found_before_the_gpu_is_opened(calibrate, words, message):
    status, out, err = calibrate(*words)
    assert (status, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.update(format=2), "has format 2"),
        (lambda x: x["card"].update(sms="many"), "sms is 'many'"),
        (lambda x: x["takes"].pop("control"), "no samples of control"),
        (lambda x: x["takes"]["control"]["samples"].pop("barrier"), "The part control failed"),
    ],
)
def test_damaged_samples_are_named(calibrate, change, message):
    status, _, err = calibrate("control", "--replay", changed_samples(change))
    assert status == 2
    assert message in err
    assert not Path("h200.toml").exists()


def test_results_beyond_or_short_of_the_limits_are_warned_of(calibrate):
    def change(recording):
        for kind, factor in (("fp32", 2), ("fp64", 0.5)):
            for reading in recording["takes"]["clock"]["samples"][kind]:
                reading["trips"] *= factor

    high, low = json.loads(calibrate("clock", "--replay", changed_samples(change), "--json")[1])["warnings"]
    assert high.startswith("FP32") and "cannot be right" in high
    assert low.startswith("FP64") and "less than" in low


def test_the_list_has_the_clock_first_of_the_parts_that_time_kernels(calibrate):
    names = [part["name"] for part in json.loads(calibrate("--list", "--json")[1])["parts"]]
    assert names[:3] == ["graphs", "launches", "clock"]
    assert names == [line.split()[0] for line in calibrate("--list")[1].splitlines()]


def test_no_gpu_is_said_in_two_lines(tmp_path):
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, "-m", "warpgauge", "calibrate"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert "NVIDIA" in done.stderr and len(done.stderr.splitlines()) <= 2
