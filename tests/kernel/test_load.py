"""Files as people have them, good and bad."""

import codecs
import contextlib
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from warpgauge.base.errors import InputError, WarpgaugeError
from warpgauge.kernel import cache, load, nvcc, sass, toolchain
from warpgauge.kernel.cubin import read_cubin
from warpgauge.kernel.load import CompileOptions, list_kernels, load_kernel

VALIDATION = Path(__file__).parents[2] / "validation"
SAXPY = (VALIDATION / "cubins" / "saxpy.cubin").read_bytes()
EMPTY = VALIDATION / "cubins" / "empty.cubin"
PTX = """.version 8.0
.target sm_90a
.address_size 64
.visible .entry fence(.param .u64 out, .param .f32 value) .reqntid 128, 1, 1 {
    wgmma.fence.sync.aligned;
    ret;
}
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(load, "_remembered", {})


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def immediates(kernel):
    return {operand for instruction in kernel.instructions for operand in instruction.operands}


def test_source_gives_the_code_that_was_measured():
    """Line tables, and the way that the source reaches nvcc, change no instruction and no control bit."""
    compiled = load_kernel(VALIDATION / "kernels" / "interpreter.cu")
    measured = load_kernel(VALIDATION / "cubins" / "interpreter.cubin")
    assert [x._replace(line=None) for x in compiled.instructions] == list(measured.instructions)
    assert [(x.name, x.kind) for x in measured.parameters] == [("", "unknown")] * len(compiled.parameters)
    assert compiled.compile_command.startswith("nvcc -cubin -arch=sm_90 ") and not measured.compile_command


def test_tritons_older_abi():
    kernel = load_kernel(VALIDATION / "cubins" / "triton_add-128.cubin", options=CompileOptions(defines=("N=1",)))
    assert (kernel.name, kernel.arch, kernel.required_block) == ("vector_add", "sm_90a", (128, 1, 1))
    assert [x.kind for x in kernel.parameters[:4]] == ["pointer"] * 3 + ["unknown"]
    assert str(kernel.instructions[0]) == "LDC R1, c[0x0][0x28]"
    assert "no effect" in kernel.warnings[0]


def test_a_header_saved_on_windows_in_an_awkward_folder(tmp_path):
    folder = tmp_path / 'my $HOME `x` "it\'s", é;'
    written(folder / "in $c,d" / "first.h", "#define FIRST 0x1200\n")
    source = '#pragma once\r\n#include "first.h"\r\n__global__ void k(int* out) {\r\n*out ^= FIRST + (SUM);\r\n}'
    path = written(folder / "ké $1.cuh", codecs.BOM_UTF8 + source.encode())
    options = CompileOptions(('SUM=sizeof("a $b"), 0x30 + sizeof("a $b")',), (folder / "in $c,d",))
    kernel = load_kernel(path, options=options)
    assert "0x1235" in immediates(kernel)
    assert (str(path), 4) in {instruction.line for instruction in kernel.instructions}


def test_ptx_with_a_bom_and_a_specific_target(tmp_path):
    kernel = load_kernel(
        written(tmp_path / "a $b.ptx", codecs.BOM_UTF8 + f"// naïve\n{PTX}".replace("\n", "\r\n").encode() + b"\0")
    )
    assert (kernel.arch, kernel.required_block) == ("sm_90a", (128, 1, 1))
    assert [(x.name, x.element) for x in kernel.parameters] == [("out", ""), ("value", "f32")]


def test_wgmma_gets_sm_90a(tmp_path):
    source = '__global__ void __cluster_dims__(2, 1, 1) k() { asm volatile("wgmma.fence.sync.aligned;"); }'
    kernel = load_kernel(written(tmp_path / "k.cu", source))
    assert (kernel.arch, kernel.cluster) == ("sm_90a", (2, 1, 1))
    assert "-arch=sm_90a" in kernel.compile_command


@pytest.mark.slow
def test_a_changed_header_or_flag_compiles_anew_and_nothing_else_does(tmp_path, monkeypatch):
    header = written(tmp_path / "value.h", "#define VALUE 0x1111")
    path = written(
        tmp_path / "k.cu", '#include "value.h"\n__global__ void k(float* x, int* n) { *n = VALUE; *x /= *n; }'
    )
    first = load_kernel(path)
    with monkeypatch.context() as without_tools:
        without_tools.delattr(nvcc, "run")
        without_tools.delattr(sass, "run")
        assert load_kernel(path) is first
        load._remembered.clear()
        assert load_kernel(path).instructions == first.instructions
    written(header, "#define VALUE 0x2222")
    assert "0x2222" in immediates(load_kernel(path))
    fast = load_kernel(path, options=CompileOptions(flags=("--use_fast_math", "-o", "k", "-arch=sm_80")))
    assert len(fast.instructions) < len(first.instructions) / 2


def test_threads_share_one_kernel():
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(load_kernel, [EMPTY, EMPTY])
    assert first is second


def test_a_damaged_or_unwritable_cache_is_only_a_miss(tmp_path, monkeypatch):
    cache.write("key", [1, 2])
    assert cache.read("key") == [1, 2]
    (entry,) = (tmp_path / "cache").rglob("key")
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-1], whole[:-2] + b"xx"):
        entry.write_bytes(damaged)
        assert cache.read("key") is None
    monkeypatch.setenv("XDG_CACHE_HOME", str(written(tmp_path / "a file", "")))
    assert load_kernel(EMPTY).name == "empty"


def test_importing_the_loader_is_light():
    check = "import sys, warpgauge.kernel.load, warpgauge.kernel.decode\n"
    check += "print({'elftools', 'numba', 'cuda.pathfinder'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("k.cu", "__global__ void k() {\n  oops = 1;\n}", r'k.cu\(2\): error: identifier "oops" is undefined'),
        ("k.cu", '#include "absent.h"', r"(?s)absent.h: No such file.*with -I"),
        ("k.cu", "int main() {}", "has no kernel"),
        ("k.cu", "__global__ void k() {}".encode("utf-16"), "UTF-16"),
        ("k.cu", "", "is empty"),
        ("k.ptx", PTX.replace("ret;", "oops;"), r"k.ptx, line 6"),
        ("k.txt", "words", "not CUDA source, PTX or a cubin"),
        ("k.cubin", "<html>", "not a cubin"),
        ("k.cubin", SAXPY[:2000], "truncated or damaged"),
        ("k.cubin", b"\x50\xed\x55\xba" + bytes(60), "is a fatbin"),
        ("a.out", b"\x7fELF" + bytes(14) + b"\x3e\0", "host executable"),
    ],
    ids=range(11),
)
def test_bad_files(name, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_kernel(written(tmp_path / name, content))


def test_bad_paths(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load_kernel(tmp_path / "absent.cu")
    with pytest.raises(InputError, match="is a folder"):
        load_kernel(tmp_path)


def test_a_cubin_runs_only_on_later_minor_versions(tmp_path):
    portable = PTX.replace("sm_90a", "sm_80").replace("wgmma.fence.sync.aligned;", "")
    path = written(tmp_path / "k.cubin", load_kernel(written(tmp_path / "k.ptx", portable), arch="sm_86").cubin)
    assert load_kernel(path, arch="sm_89").arch == "sm_86"
    for arch in ("sm_80", "sm_90"):
        with pytest.raises(InputError, match=f"compiled for sm_86.*-arch={arch}"):
            load_kernel(path, arch=arch)


def test_missing_tools_name_their_cure(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(WarpgaugeError, match=r"apt install g\+\+"):
        load_kernel(written(tmp_path / "k.cu", "__global__ void k() {}"))
    monkeypatch.setattr("cuda.pathfinder.find_nvidia_binary_utility", lambda name: None)
    with pytest.raises(WarpgaugeError, match="pip install"):
        toolchain.find_tool("absent")


def test_every_truncation_is_refused(tmp_path):
    for length in [*range(64), *random.Random(4).sample(range(len(SAXPY)), 100), len(SAXPY) - 1]:
        with pytest.raises(InputError):
            list_kernels(written(tmp_path / "k.cubin", SAXPY[:length]))


def test_corruption_is_refused_or_harmless(tmp_path):
    rng, survivors = random.Random(5), 0
    for _ in range(200):
        image = bytearray(SAXPY)
        for at in rng.sample(range(len(image)), 12):
            image[at] = rng.randrange(256)
        with contextlib.suppress(InputError):
            list_kernels(written(tmp_path / "k.cubin", image))
            survivors += 1
    assert 0 < survivors < 200


def test_illegal_instructions_are_refused(tmp_path):
    image = EMPTY.read_bytes()
    exit_word = bytes.fromhex("4d79000000000000")
    assert exit_word in image
    with pytest.raises(InputError, match="damaged"):
        load_kernel(written(tmp_path / "k.cubin", image.replace(exit_word, b"\xff" * 8)))


@pytest.mark.slow
def test_kernels_that_are_decoded_together_are_as_each_by_itself(tmp_path, monkeypatch):
    source = Path(__file__).with_name("sources") / "calls.cu"
    (path := tmp_path / "calls.cubin").write_bytes(
        image := load.build_of(source, None, "sm_90", CompileOptions())[0].cubin
    )
    symbols = [x.name for x in read_cubin(image).kernels]
    monkeypatch.setattr(load, "_remembered", {})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "alone"))
    alone = [load_kernel(path, x) for x in symbols]
    monkeypatch.setattr(load, "_remembered", {})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "together"))
    load.cache_kernels(image, symbols, "sm_90")
    monkeypatch.setattr(load, "_decode", None)
    assert len(alone) > 1 and [vars(load_kernel(path, x)) for x in symbols] == [vars(x) for x in alone]
