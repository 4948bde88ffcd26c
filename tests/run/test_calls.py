"""Small programs, linked to NVIDIA's own runtime, check the stand-in's answers against NVIDIA's headers."""

import functools
import re
import signal
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from waiting import is_running, wait_until

from warpgauge.base.errors import InputError
from warpgauge.gpu.description import load_gpu
from warpgauge.kernel.load import CompileOptions
from warpgauge.kernel.toolchain import find_tool
from warpgauge.programs.run import calls
from warpgauge.programs.run.build import build_program
from warpgauge.programs.run.calls.table import TABLE
from warpgauge.programs.run.device import Device
from warpgauge.programs.run.memory import Halt
from warpgauge.programs.run.session import run_program
from warpgauge.programs.run.sharing import plain_demand
from warpgauge.programs.run.standin.imports import cuda_imports
from warpgauge.programs.run.standin.library import RUNTIME, library_for, toolkit_file

pytestmark = pytest.mark.slow

SOURCES = Path(__file__).parent / "calls"


class Launched(NamedTuple):
    symbol: str
    grid: tuple
    block: tuple
    shared_bytes: int
    parameters: bytes
    in_graph: bool
    cluster: tuple | None


class FakeDevice(Device):
    """Notes copies, waits and launches, each of which takes 250 us. It runs no kernel."""

    def __init__(self, on_wait=None, timing_only=False):
        super().__init__(load_gpu("h100"), budget=10**6, most_launches=1000, timing_only=timing_only)
        self.launches = []
        self.copies = []
        self.words_left_out = {}
        self.waits = 0
        self.on_wait = on_wait

    def upload(self, region, data, *, pinned, waits, queue):
        self.copies.append(("up", data.size, pinned, waits))
        super().upload(region, data, pinned=pinned, waits=waits, queue=queue)

    def download(self, region, *, pinned, waits, queue):
        self.copies.append(("down", region.size_bytes, pinned, waits))
        return super().download(region, pinned=pinned, waits=waits, queue=queue)

    def launch(self, module, symbol, grid, block, shared_bytes, parameters, *, queue, cluster=None):
        self.launches.append(Launched(symbol, grid, block, shared_bytes, parameters, queue.in_graph, cluster))
        self.ledger.timeline.launch(plain_demand(250), queue, symbol)

    def synchronize(self, *wait):
        self.waits += 1
        if self.on_wait and self.waits == 3:
            raise self.on_wait
        super().synchronize(*wait)

    def leave_out(self, name, words, *more):
        self.words_left_out[name] = list(words)
        super().leave_out(name, words, *more)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


def real_runtime():
    return toolkit_file(f"lib/{RUNTIME}", f"lib64/{RUNTIME}")


@pytest.fixture(scope="module")
def covered(folder):
    flags = "-gencode=arch=compute_80,code=sm_90", "-c", "--default-stream=per-thread"
    subprocess.run([find_tool("nvcc"), *flags, SOURCES / "covered.cu", "-o", folder / "covered.o"], check=True)
    search = f"-Wl,--disable-new-dtags,-rpath,{real_runtime().parent}"  # which outranks LD_LIBRARY_PATH
    subprocess.run(["g++", folder / "covered.o", real_runtime(), search, "-o", folder / "covered"], check=True)
    return folder / "covered"


@pytest.fixture(scope="module")
def process(folder):
    """Its libraries are gone once it is linked. Like NVIDIA's, cuBLAS has symbol versions and the driver has none."""
    libraries = {
        folder / "libcublas.so.13": (["cublasCreate_v2", "cublasCscal_v2", "cublasGetStatusString"], True),
        folder / "libcuda.so.1": (["cuGetErrorString"], False),
    }
    for path, (names, versioned) in libraries.items():
        flags = ["-shared", f"-Wl,-soname,{path.name}", *["-Wl,--default-symver"] * versioned, "-xc", "-", "-o", path]
        subprocess.run(["g++", *flags], input="".join(f"void {n}() {{}}" for n in names), text=True, check=True)
    inputs = SOURCES / "process.cpp", "-I", toolkit_file("include"), real_runtime(), *libraries
    subprocess.run(["g++", *inputs, "-o", folder / "process"], check=True)
    for path in libraries:
        path.unlink()
    return folder / "process"


def passed(executable, scenario, **options):
    ending = run_program(executable, [scenario], device := FakeDevice(**options), stdout=None)
    assert (ending.status, ending.stopped) == (0, "")
    return device, ending


@pytest.mark.parametrize("scenario", ["pitched", "mistakes", "pointers", "properties"])
def test_the_program_finds_the_answers_that_it_expects(covered, scenario, capfd):
    device, ending = passed(covered, scenario)
    assert (ending.ignored_settings, device.launches, capfd.readouterr().err) == ({}, [], "")


def test_every_form_of_launch_arrives_with_its_shape_and_parameters(covered):
    device, ending = passed(covered, "launches")
    parameters = struct.pack("c3dhP", b"x", 1, 2, 3, -2, 0x1234)
    assert device.launches[0] == ("mixed", (2, 3, 4), (5, 6, 7), 100, parameters, False, None)
    assert [(each.grid[0], each.block[0]) for each in device.launches[1:]] == [(1, 32), (264, 1024), (4, 64)]
    assert device.launches[-1].cluster == (2, 1, 1) and not ending.ignored_settings


def test_shared_memory_over_48_kb_needs_the_opt_in(covered):
    device, _ = passed(covered, "shared_opt_in")
    assert [each.shared_bytes for each in device.launches] == [44 * 1024, 223 * 1024]
    assert "may have 45056" in next(iter(device.warnings))


def test_copies_say_whether_they_are_pinned_and_wait(covered):
    assert passed(covered, "copies")[0].copies == [
        ("up", 20 << 20, False, True),
        ("down", 20 << 20, False, True),
        ("down", 12, True, False),
        ("up", 8, False, True),
        ("down", 4, True, False),
    ]


def test_events_read_the_predicted_clock(covered, capfd):
    passed(covered, "events")
    assert float(capfd.readouterr().out) * 1000 == pytest.approx(load_gpu("h100").bus.launch_us + 2 * 250)


def test_a_captured_graph_runs_only_when_it_is_launched(covered):
    launches = passed(covered, "captured")[0].launches
    assert [(each.grid[0], each.in_graph) for each in launches] == [(7, True), (7, True), (8, False)]


def test_nodes_run_in_the_order_of_their_dependencies(covered):
    device, ending = passed(covered, "nodes")
    assert ([(each.grid[0], each.in_graph) for each in device.launches], ending.ignored_settings) == (
        [(3, True), (4, True)],
        {},
    )


def test_the_host_and_kernels_share_managed_variables():
    executable = build_program([SOURCES / "managed.cu"], "sm_90", CompileOptions(), None).path
    device = Device(load_gpu("h100"), budget=10**6, most_launches=10)
    assert run_program(executable, [], device, stdout=None) == (0, {}, "")


def test_a_capture_of_stream_0_takes_only_its_own_threads_launches(covered):
    launches = passed(covered, "own_stream")[0].launches
    assert [(each.grid[0], each.in_graph) for each in launches] == [(2, False), (1, True)]


@pytest.mark.parametrize(("scenario", "cause"), [("mapped", "registered memory"), ("array_copy", "with an array")])
def test_a_form_of_a_call_that_cannot_be_answered_stops_the_program(covered, scenario, cause):
    assert cause in run_program(covered, [scenario], FakeDevice(), stdout=None).stopped


def test_threads_take_turns(covered):
    launches = passed(covered, "threads")[0].launches
    expected = [(n, struct.pack("P", n)) for n in range(1, 5) for _ in range(50)]
    assert sorted((each.grid[0], each.parameters) for each in launches) == expected


def test_calls_into_missing_libraries_are_counted_by_name(process, capfd):
    device, _ = passed(process, "libraries", timing_only=True)
    assert device.tally.left_out == {"cublasCscal": 3, "cudaGetExportTable": 1}
    assert device.words_left_out["cublasCscal"][3] == 0x1230
    assert len(device.words_left_out["cudaGetExportTable"]) == 2  # as its header declares it
    assert capfd.readouterr().err == ""


def test_a_child_gets_the_environment_but_no_gpu_once_cuda_has_begun(process, capfd, monkeypatch, tmp_path):
    monkeypatch.setenv("KEPT", "yes")
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    monkeypatch.chdir(tmp_path)
    assert passed(process, "children")[0].waits == 1
    out, err = capfd.readouterr()
    assert out == f"yes,libm.so.6,{tmp_path.resolve()}\n"
    assert "cudaDeviceSynchronize fails" in err


@pytest.mark.parametrize(("scenario", "status", "out"), [("crashes", -signal.SIGKILL, "before\n"), ("leaves", 7, "")])
def test_a_sudden_end_loses_nothing(process, scenario, status, out, capfd):
    assert run_program(process, [scenario], device := FakeDevice(), stdout=None).status == status
    assert (device.waits, capfd.readouterr().out) == (1, out)


@pytest.mark.parametrize("reason", [Halt("enough"), KeyboardInterrupt(), ZeroDivisionError()], ids=repr)
def test_stopping_flushes_the_output_and_leaves_no_process(process, reason, tmp_path):
    with (tmp_path / "out").open("w") as out:
        run = functools.partial(run_program, process, ["endless"], FakeDevice(reason), stdout=out.fileno())
        if isinstance(reason, Halt):
            assert run().stopped == "enough"
        else:
            with pytest.raises(type(reason)):
                run()
    program, child = (tmp_path / "out").read_text().split()
    assert not is_running(program)
    wait_until(lambda: not is_running(child))  # it has been killed, and is not ours to wait for


def test_a_cache_folder_may_have_spaces_and_colons(process, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "my cache:1"))
    assert passed(process, "libraries", timing_only=True)[0].tally.left_out["cublasCscal"] == 3


def test_imports_are_told_apart_from_other_symbols(covered, process):
    assert {"cudaMalloc", "__cudaRegisterFatBinary"} <= cuda_imports(covered.with_suffix(".o"))
    assert {name for name in cuda_imports(process) if not name.startswith("cuda")} == {
        "cublasCreate_v2", "cublasCscal_v2", "cublasGetStatusString", "cuGetErrorString",
    }  # fmt: skip
    with pytest.raises(InputError, match="not a Linux executable"):
        cuda_imports(SOURCES / "check.h")


def exports(library):
    listing = subprocess.run(["nm", "-D", "--defined-only", library], capture_output=True, text=True, check=True)
    return set(re.findall(r" [TW] (\S+)", listing.stdout))


def test_the_library_exports_what_the_real_one_does_and_the_table_names_nothing_else():
    real = exports(real_runtime())
    versioned = {name for name in exports(library_for(["cufftPlan1d"])) if "@" in name}  # which the clocks are not
    of_pytorch = {name for name in versioned if "reportMemoryUsageToProfiler" in name}
    assert versioned - of_pytorch == real | {f"cufftPlan1d@@{RUNTIME}"}
    assert {name for name in TABLE if "cuda" in name} <= {name.partition("@")[0] for name in real}


def test_every_refusal_is_an_error_that_the_header_names():
    header = (toolkit_file("include") / "driver_types.h").read_text()
    source = "".join(path.read_text() for path in Path(calls.__file__).parent.glob("*.py"))
    used = set(re.findall(r'(?:Refused\(|(?:require|find|invalidate)\(.*, |_fail\(.*?, )"([A-Z]\w+)"[,)]', source))
    assert len(used) > 15
    assert used <= set(re.findall(r"cudaError(\w+)\s*=", header))
