"""The driver API's start, its contexts and its errors. Every context shares the primary one's memory and streams."""

from __future__ import annotations

import contextlib

from cuda.bindings.driver import CUresult
from cuda.bindings.runtime import cudaError_t, cudaGetErrorString

from warpgauge.programs.run.calls.properties import check_device
from warpgauge.programs.run.calls.runtime import PRIMARY_CONTEXT, Runtime
from warpgauge.programs.run.calls.table import Int, call, require
from warpgauge.programs.run.memory import Refused


@call("cuInit", needs_context=False)
def initialize(runtime: Runtime, flags: Int) -> None:
    require(not flags)
    runtime.is_initialized = True


@call("cuDevicePrimaryCtxRetain", needs_context=False)
def retain_primary(runtime: Runtime, out: int, device: Int) -> None:
    check_device(device)
    runtime.has_context = True
    runtime.store(out, "P", PRIMARY_CONTEXT)


@call("cuDevicePrimaryCtxRelease", needs_context=False)
def release_primary(runtime: Runtime, device: Int) -> None:
    check_device(device)


@call("cuCtxCreate", needs_context=False)
def create(runtime: Runtime, out: int, parameters: int, _flags: Int, device: Int) -> None:
    check_device(device)
    if parameters and any(runtime.fetch(parameters, "PiP")):  # they confine the context to a part of the GPU
        runtime.not_covered("cuCtxCreate (its parameters)")
    runtime.store(out, "P", context := runtime.new_handle())
    push(runtime, context)


@call("cuCtxDestroy", needs_context=False)
def destroy(runtime: Runtime, context: int) -> None:
    require(context)
    if runtime.thread.contexts[-1:] == [context]:
        runtime.thread.contexts.pop()


@call("cuCtxGetCurrent", needs_context=False)
def get_current(runtime: Runtime, out: int) -> None:
    runtime.store(out, "P", runtime.thread.contexts[-1] if runtime.thread.contexts else 0)


@call("cuCtxSetCurrent", needs_context=False)
def set_current(runtime: Runtime, context: int) -> None:
    runtime.thread.contexts[-1:] = [context] if context else []


@call("cuCtxPushCurrent", needs_context=False)
def push(runtime: Runtime, context: int) -> None:
    require(context)
    runtime.thread.contexts.append(context)


@call("cuCtxPopCurrent", needs_context=False)
def pop(runtime: Runtime, out: int) -> None:
    require(runtime.thread.contexts, "DeviceUninitialized")
    runtime.store_if_wanted(out, "P", runtime.thread.contexts.pop())


@call("cuCtxGetDevice")
def get_device(runtime: Runtime, out: int) -> None:
    runtime.store(out, "i", 0)


@call("cuGetErrorName", needs_context=False)
def error_name(runtime: Runtime, code: Int, out: int) -> None:
    runtime.store(out, "P", runtime.text(_known_error(runtime, code, out).name))


@call("cuGetErrorString", needs_context=False)
def error_text(runtime: Runtime, code: Int, out: int) -> None:
    """The driver shares its codes with the runtime, which can describe them without a GPU."""
    text = _known_error(runtime, code, out).name
    with contextlib.suppress(ValueError):  # a few are the driver's alone
        text = cudaGetErrorString(cudaError_t(code))[1].decode()
    runtime.store(out, "P", runtime.text(text))


def _known_error(runtime: Runtime, code: int, out_text: int) -> CUresult:
    try:
        return CUresult(code)
    except ValueError:
        runtime.store(out_text, "P", 0)
        raise Refused("InvalidValue") from None
