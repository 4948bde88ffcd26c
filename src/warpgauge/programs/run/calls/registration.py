"""What nvcc's generated code tells the runtime before main(): its fat binaries, kernels and variables."""

from __future__ import annotations

from warpgauge.programs.run.calls.runtime import Function, Runtime, Variable
from warpgauge.programs.run.calls.table import call, require
from warpgauge.programs.run.modules import Module

_WRAPPER = "IiP"  # magic, version and data, as in fatbinary_section.h
WRAPPER_MAGIC = 0x466243B1
FATBIN_MAGIC = 0xBA55ED50
_HEADER = "IHHQ"  # magic, version, and the sizes of the header and of the rest


@call("__cudaRegisterFatBinary", needs_context=False)
def register_binary(runtime: Runtime, wrapper: int) -> int:
    runtime.modules[handle := runtime.new_handle()] = runtime.device.load(fatbin_of(runtime, wrapper))
    return handle


def fatbin_of(runtime: Runtime, wrapper: int) -> bytes:
    magic, _, data = runtime.fetch(wrapper, _WRAPPER)
    require(magic == WRAPPER_MAGIC, "InvalidKernelImage")
    return fatbin_at(runtime, data)


def fatbin_at(runtime: Runtime, address: int) -> bytes:
    _, _, header_bytes, further_bytes = runtime.fetch(address, _HEADER)
    return runtime.host.read(address, header_bytes + further_bytes).tobytes()


def registered_in_script(runtime: Runtime, host_address: int) -> tuple[Module, str] | None:
    """A script keeps its registrations to itself until one is needed."""
    if not (runtime.script and (entry := runtime.host.find_registration(host_address))):
        return None
    wrapper, name = runtime.fetch(entry, "PP")
    return _module(runtime, wrapper), runtime.host.read_text(name)


@call("__cudaRegisterFunction", needs_context=False)
def register_function(runtime: Runtime, module: int, host_function: int, _: int, name: int) -> None:
    runtime.functions[host_function] = Function(_module(runtime, module), runtime.host.read_text(name))


@call("__cudaRegisterVar", needs_context=False)
def register_variable(runtime: Runtime, module: int, host_variable: int, _: int, name: int) -> None:
    runtime.variables[host_variable] = Variable(_module(runtime, module), runtime.host.read_text(name))


@call("__cudaRegisterManagedVar", needs_context=False)
def register_managed_variable(runtime: Runtime, module: int, host_pointer: int, _: int, name: int) -> None:
    """The host reaches it through a pointer. Made now, before other allocations, it has an address that is free."""
    variable = Variable(_module(runtime, module), runtime.host.read_text(name))
    address = runtime.device.managed_variable(*variable)
    runtime.variables[address] = runtime.variables[host_pointer] = variable
    runtime.store(host_pointer, "P", address)


@call("__cudaInitModule", needs_context=False)
def initialize_module(runtime: Runtime) -> int:
    return True


@call("__cudaRegisterFatBinaryEnd", "__cudaUnregisterFatBinary", needs_context=False)
def nothing_to_register(runtime: Runtime) -> None:
    pass


def _module(runtime: Runtime, handle: int) -> Module:
    if runtime.script and handle not in runtime.modules:  # whose handles are the wrappers' addresses
        runtime.modules[handle] = runtime.device.load(fatbin_of(runtime, handle))
    require(handle in runtime.modules, "InvalidKernelImage")
    return runtime.modules[handle]
