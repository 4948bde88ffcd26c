"""Addresses in code and data, on what nvcc really emits. Debug and relocatable builds lay it out differently."""

import struct
import subprocess
from pathlib import Path

import pytest

from warpgauge.kernel.load import CompileOptions, load_kernel
from warpgauge.kernel.records import INSTRUCTION_BYTES, Relocation
from warpgauge.kernel.toolchain import find_tool

CALLS = Path(__file__).parent / "sources" / "calls.cu"
RELOCATABLE = CompileOptions(flags=("-dc",))
DEBUG = CompileOptions(flags=("-G",))


def line_of(words):
    return next(number for number, text in enumerate(CALLS.read_text().splitlines(), 1) if words in text)


def line_at(kernel, address):
    return kernel.instructions[address // INSTRUCTION_BYTES].line.number


def having(kernel, opcode):
    return [instruction for instruction in kernel.instructions if instruction.opcode == opcode]


def symbol(kernel, name):
    return next(x for x in kernel.symbols if x.name == name)


def test_function_pointers_index_a_table_of_addresses():
    kernel = load_kernel(CALLS, "indirect")
    slots = struct.unpack("<2Q", symbol(kernel, "operations").initial)
    addresses = [struct.unpack_from("<Q", kernel.constant_banks[2], slot)[0] for slot in slots]
    assert [line_at(kernel, x) for x in addresses] == [line_of("float twice"), line_of("float plus_three")]
    (call,) = having(kernel, "CALL")
    assert call.operands[1] == "0x0" and set(call.targets) == set(addresses)


@pytest.mark.parametrize("options", [RELOCATABLE, DEBUG])
def test_functions_in_other_sections_are_appended(options):
    kernel = load_kernel(CALLS, "indirect", options=options)
    pointers = struct.unpack("<2Q", symbol(kernel, "operations").initial)
    addresses = [kernel.function_pointers.get(x, x) for x in pointers]
    assert [line_at(kernel, x) for x in addresses] == [line_of("float twice"), line_of("float plus_three")]
    assert not any("(" in str(instruction) for instruction in kernel.instructions)
    (call,) = having(kernel, "CALL")
    after_call = (kernel.instructions.index(call) + 1) * INSTRUCTION_BYTES
    assert f"MOV R20, {after_call:#x}" in map(str, kernel.instructions)
    (slot,) = (x.offset for x in kernel.relocations if x.symbol == "operations")
    operands = {operand for instruction in kernel.instructions for operand in instruction.operands}
    assert {f"c[0x4][{slot:#x}]", f"c[0x4][{slot + 4:#x}]"} <= operands


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_variables_and_their_initial_values(arch):
    kernel = load_kernel(CALLS, "variables", arch=arch)
    assert symbol(kernel, "counter").initial == struct.pack("<i", 7)
    assert (symbol(kernel, "history").size, symbol(kernel, "history").initial) == (400, b"")
    taps = symbol(kernel, "filter::taps")
    assert struct.unpack_from("<4f", kernel.constant_banks[taps.bank], taps.offset) == (1, 2, 3, 4)
    assert Relocation("cursor", 0, "history", 20) in kernel.relocations
    assert Relocation("last_tap", 0, "copy of filter::taps", 12) in kernel.relocations
    assert symbol(kernel, "copy of filter::taps").initial == struct.pack("<4f", 1, 2, 3, 4)
    assert "point to filter::taps" in kernel.warnings[0]
    assert {"counter", "cursor", "history"} <= {x.symbol for x in kernel.relocations if x.holder == 4}
    assert kernel.parameter_offset == {"sm_80": 0x160, "sm_90": 0x210}[arch]


def test_recursion_and_the_runtimes_functions():
    kernel = load_kernel(CALLS, "recursive")
    assert set(kernel.externals.values()) == {"vprintf", "malloc", "__assertfail"}
    assert min(kernel.externals) >= len(kernel.instructions) * INSTRUCTION_BYTES
    assert set(kernel.externals) <= {address for (address,) in struct.iter_unpack("<Q", kernel.constant_banks[4])}
    direct = {int(call.operands[0], 16) for call in having(kernel, "CALL") if "REL" in call.modifiers}
    assert [line_at(kernel, address) for address in direct] == [line_of("int fibonacci")]
    assert b"%d\n\0" in [x.initial for x in kernel.symbols]
    assert kernel.stack_bytes > 0


def test_jump_tables_and_the_line_of_a_library_routine():
    kernel = load_kernel(CALLS, "jumps")
    table = {address for (address,) in struct.iter_unpack("<I", kernel.constant_banks[2])}
    assert table and table == {target for branch in having(kernel, "BRX") for target in branch.targets}
    (division,) = having(kernel, "CALL")
    assert line_at(kernel, int(division.operands[0], 16)) == line_of("slow path")


@pytest.mark.parametrize(("arch", "shared_offset"), [("sm_80", 0), ("sm_90", 1024)])
def test_lines_are_the_users_and_shared_memory_is_the_kernels(arch, shared_offset):
    kernel = load_kernel(CALLS, "lines", arch=arch)
    assert {instruction.line.file for instruction in kernel.instructions} == {str(CALLS)}
    assert having(kernel, "FMUL")[0].line.number == line_of("the user's own, inlined")
    assert having(kernel, "SHFL")[0].line.number == line_of("a header's, inlined")
    assert (kernel.static_shared_bytes, kernel.shared_offset, kernel.barriers) == (40, shared_offset, 1)


def test_shared_memory_outside_the_kernel_takes_no_room_in_an_unlinked_cubin(tmp_path):
    (source := tmp_path / "a.cu").write_text(
        "__shared__ float tile[10000];\n__device__ float table[100000];\n"
        "__global__ void k(int i) { tile[threadIdx.x] = table[i]; __syncthreads(); table[0] = tile[i]; }"
    )
    command = [find_tool("nvcc"), "-arch=sm_90", "-rdc=true", "-lineinfo", "-cubin", source]
    subprocess.run([*command, "-o", tmp_path / "a.cubin"], check=True)
    assert load_kernel(tmp_path / "a.cubin").static_shared_bytes == 40_000


def test_separately_compiled_files_each_keep_their_copy_of_a_routine(tmp_path):
    (tmp_path / "a.cu").write_text("__device__ double half(double a, double b) { return a / b / 2; }")
    (tmp_path / "b.cu").write_text(
        "__device__ double half(double, double);\n__global__ void k(double* x) { *x = half(x[1], x[2]) / x[3]; }"
    )
    command = [find_tool("nvcc"), "-arch=sm_90", "-rdc=true", "-dlink", "-cubin", "-cudadevrt=none", "a.cu", "b.cu"]
    subprocess.run([*command, "-o", "linked.cubin"], cwd=tmp_path, check=True)
    kernel = load_kernel(tmp_path / "linked.cubin")
    callees = {int(call.operands[0], 16) for call in having(kernel, "CALL")}
    assert len(callees) == 3  # `half`, and two divisions
    assert all(address < len(kernel.instructions) * INSTRUCTION_BYTES for address in callees)
