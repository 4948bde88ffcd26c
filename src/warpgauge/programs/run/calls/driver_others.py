"""The rest of the driver API: functions by name, pointers' attributes, and what it shares with the runtime."""

from __future__ import annotations

from cuda.bindings.driver import CUpointer_attribute

from warpgauge.programs.run.calls import captures, graphs, nodes, streams
from warpgauge.programs.run.calls.properties import check_device
from warpgauge.programs.run.calls.runtime import PRIMARY_CONTEXT, Runtime
from warpgauge.programs.run.calls.table import Int, call, require
from warpgauge.programs.run.memory import Refused
from warpgauge.programs.run.standin.library import current_symbols

_FOUND, _NOT_FOUND = 0, 1  # CUdriverProcAddressQueryResult
_HOST, _DEVICE = 1, 2  # CUmemorytype


@call("cuGetProcAddress", needs_context=False)
def function_address(runtime: Runtime, name: int, out: int, _version: Int, _flags: int, out_status: int) -> None:
    """It is the function's form in CUDA 13, whichever version is asked for."""
    symbol = current_symbols().get(runtime.host.read_text(name))
    runtime.store(out, "P", address := runtime.host.find_symbol(runtime.text(symbol)) if symbol else 0)
    runtime.store_if_wanted(out_status, "i", _FOUND if address else _NOT_FOUND)


call("cudaGetDriverEntryPointByVersion", needs_context=False)(function_address)


@call("cudaGetDriverEntryPoint", needs_context=False)
def entry_point(runtime: Runtime, name: int, out: int, flags: int, out_status: int) -> None:
    function_address(runtime, name, out, 0, flags, out_status)


@call("cuDevicePrimaryCtxGetState", needs_context=False)
def primary_state(runtime: Runtime, device: Int, out_flags: int, out_active: int) -> None:
    check_device(device)
    runtime.store(out_flags, "I", 0)
    runtime.store(out_active, "i", runtime.has_context)


@call("cuDeviceGetUuid", needs_context=False)
def uuid(runtime: Runtime, out: int, device: Int) -> None:
    check_device(device)
    runtime.store(out, "16x")


@call("cuStreamGetCtx")
def stream_context(runtime: Runtime, stream: int, out: int) -> None:
    runtime.find_stream(stream)
    runtime.store(out, "P", PRIMARY_CONTEXT)


@call("cuPointerGetAttribute", needs_context=False)
def pointer_attribute(runtime: Runtime, out: int, attribute: Int, address: int) -> None:
    require(runtime.kind_of(address))
    _store_attribute(runtime, out, attribute, address)


@call("cuPointerGetAttributes", needs_context=False)
def pointer_attributes(runtime: Runtime, count: Int, attributes: int, outs: int, address: int) -> None:
    for attribute, out in zip(runtime.fetch(attributes, f"{count}i"), runtime.fetch(outs, f"{count}P"), strict=True):
        _store_attribute(runtime, out, attribute, address)


def _store_attribute(runtime: Runtime, out: int, attribute: int, address: int) -> None:
    kind = runtime.kind_of(address)
    answers: dict[int, tuple[str, int]] = {
        CUpointer_attribute.CU_POINTER_ATTRIBUTE_CONTEXT: ("P", PRIMARY_CONTEXT),
        CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE: (
            "I",
            _DEVICE if kind in ("device", "managed") else _HOST,
        ),
        CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_POINTER: ("P", address),
        CUpointer_attribute.CU_POINTER_ATTRIBUTE_HOST_POINTER: ("P", 0 if kind == "device" else address),
        CUpointer_attribute.CU_POINTER_ATTRIBUTE_IS_MANAGED: ("I", kind == "managed"),
        CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: ("i", 0),
    }
    if attribute not in answers:
        runtime.device.cannot_answer(f"cuPointerGetAttribute (attribute {attribute})")
        raise Refused("NotSupported")
    layout, value = answers[attribute]
    runtime.store(out, layout, value if kind else 0)


call("cuStreamGetFlags")(streams.get_flags)
call("cuStreamGetPriority")(streams.get_priority)
call("cuStreamGetId")(streams.get_id)
call("cuCtxGetStreamPriorityRange")(streams.priority_range)
call("cuStreamBeginCapture")(captures.begin)
call("cuStreamEndCapture")(captures.end)
call("cuStreamIsCapturing")(captures.is_capturing)
call("cuStreamGetCaptureInfo")(captures.information)
call("cuThreadExchangeStreamCaptureMode", needs_context=False)(captures.exchange_mode)
call("cuGraphCreate", needs_context=False)(nodes.create)
call("cuGraphInstantiateWithFlags", needs_context=False)(graphs.instantiate)
call("cuGraphLaunch", needs_context=False)(graphs.launch)
call("cuGraphUpload", needs_context=False)(graphs.upload)
call("cuGraphGetNodes", needs_context=False)(graphs.get_nodes)
call("cuGraphDestroy", needs_context=False)(graphs.destroy)
call("cuGraphExecDestroy", needs_context=False)(graphs.destroy_instance)
