import json

import pytest

import warpgauge
from warpgauge.cli import run
from warpgauge.launch.file import read_launch


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The kernel's shared memory shows which values it was compiled with."""
    monkeypatch.chdir(tmp_path)
    for folder, words in (("theirs", 100), ("mine", 200)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "size.h").write_text(f"#define BASE {words}\n")
    (tmp_path / "k.cu").write_text(
        '#include "size.h"\n'
        "__global__ void k() { __shared__ volatile int words[BASE + MORE]; words[threadIdx.x] = 1; }\n"
    )
    entry = {"directory": str(tmp_path), "file": "k.cu", "command": "nvcc -Itheirs -DMORE=1 -c k.cu -o k.o"}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    return tmp_path


@pytest.mark.parametrize("own", [{"defines": {"MORE": 2}, "includes": ["mine"]}, {"nvcc_flags": "-DMORE=2 -Imine"}])
def test_the_users_own_flags_win(project, own):
    prediction = warpgauge.predict("k.cu", grid=1, block=32, compile_commands=project, advice=False, **own)
    assert prediction.resources.shared_bytes == 4 * 202


def test_the_builds_flags_apply_and_are_saved_by_reference(project, capsys):
    words = ["k.cu", "--grid=1", "--block=32", "--compile-commands=compile_commands.json", "--save=mine/k.toml"]
    assert run(["predict", *words, "--json", "--no-advice"]) == 0
    assert json.loads(capsys.readouterr().out)["resources"]["shared_bytes"] == 4 * 101
    assert read_launch(project / "mine/k.toml").compile_commands.samefile("compile_commands.json")
