"""What nvcc's generated code tells the runtime before main(): its fat binaries, kernels and variables."""

from __future__ import annotations

from warpgauge.running.calls.runtime import Binary, Function, Runtime, Variable
from warpgauge.running.calls.table import call, require

_WRAPPER = "IiP"  # magic, version and data, as in fatbinary_section.h
_WRAPPER_MAGIC = 0x466243B1
_HEADER = "IHHQ"  # magic, version, and the sizes of the header and of the rest


@call("__cudaRegisterFatBinary")
def register_binary(runtime: Runtime, wrapper: int) -> int:
    magic, _, data = runtime.fetch(wrapper, _WRAPPER)
    require(magic == _WRAPPER_MAGIC, "InvalidKernelImage")
    _, _, header_bytes, further_bytes = runtime.fetch(data, _HEADER)
    return runtime.keep(Binary(runtime.device.load(runtime.host.read(data, header_bytes + further_bytes).tobytes())))


@call("__cudaRegisterFunction")
def register_function(runtime: Runtime, binary: int, host_function: int, _: int, name: int) -> None:
    function = Function(runtime.device, runtime.find(binary, Binary), runtime.host.read_text(name))
    runtime.functions[host_function] = function


@call("__cudaRegisterVar")
def register_variable(runtime: Runtime, binary: int, host_variable: int, _: int, name: int) -> None:
    runtime.variables[host_variable] = Variable(runtime.find(binary, Binary), runtime.host.read_text(name))


@call("__cudaRegisterManagedVar")
def register_managed_variable(runtime: Runtime, binary: int, host_pointer: int, _: int, name: int) -> None:
    runtime.find(binary, Binary).managed[host_pointer] = runtime.host.read_text(name)


@call("__cudaInitModule")
def initialize_module(runtime: Runtime, handle: int) -> int:
    """Comes before the host first touches a __managed__ variable, which it does through a pointer."""
    binary = runtime.find(handle, Binary)
    for host_pointer, symbol in binary.managed.items():
        address, _ = runtime.device.variable(binary.module, symbol)
        runtime.variables[address] = Variable(binary, symbol)
        runtime.store(host_pointer, "P", address)
    return True


@call("__cudaRegisterFatBinaryEnd", "__cudaUnregisterFatBinary")
def nothing_to_register(runtime: Runtime) -> None:
    pass
