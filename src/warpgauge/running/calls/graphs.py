"""Stream capture, and graphs as a whole. A launch does each node's work after that of its dependencies."""

from __future__ import annotations

import graphlib
from collections.abc import Iterable
from dataclasses import dataclass

from warpgauge.running.calls.runtime import LEGACY_STREAM, Graph, Recording, Runtime, Stream, Work
from warpgauge.running.calls.table import Int, call, require
from warpgauge.running.device import Refused

_NOT_CAPTURING, _ACTIVE, _INVALIDATED = range(3)  # cudaStreamCaptureStatus
_CAPTURE_MODES = range(3)


@dataclass
class Instance:
    works: dict[int, Work]  # by the node's handle, in the order of their turns


@call("cudaStreamBeginCapture")
def begin_capture(runtime: Runtime, handle: int, mode: Int) -> None:
    stream = runtime.stream(handle)
    require(mode in _CAPTURE_MODES)
    require(handle > LEGACY_STREAM or (handle == 0 and runtime.per_thread_stream), "StreamCaptureUnsupported")
    require(not stream.recording, "IllegalState")
    stream.recording = Recording(stream)


@call("cudaStreamEndCapture")
def end_capture(runtime: Runtime, handle: int, out: int) -> None:
    if not (recording := runtime.stream(handle).recording):
        raise Refused("IllegalState")
    require(recording.origin is runtime.stream(handle), "StreamCaptureUnmatched")
    for stream in (runtime.stream(0), *runtime.objects.values()):
        if isinstance(stream, Stream) and stream.recording is recording:
            stream.recording = None
    runtime.store(out, "P", 0 if recording.invalidated else runtime.keep(recording.graph))
    require(not recording.invalidated, "StreamCaptureInvalidated")


@call("cudaStreamIsCapturing")
def is_capturing(runtime: Runtime, stream: int, out: int) -> None:
    recording = runtime.stream(stream).recording
    runtime.store(out, "i", _NOT_CAPTURING if not recording else _INVALIDATED if recording.invalidated else _ACTIVE)


@call("cudaStreamGetCaptureInfo")
def capture_info(runtime: Runtime, stream: int, out_status: int, out_id: int, out_graph: int) -> None:
    is_capturing(runtime, stream, out_status)
    if recording := runtime.stream(stream).recording:
        if out_id:
            runtime.store(out_id, "Q", id(recording))
        if out_graph:
            runtime.not_covered("cudaStreamGetCaptureInfo (of the graph)")


@call("cudaThreadExchangeStreamCaptureMode")
def exchange_mode(runtime: Runtime, address: int) -> None:
    (mode,) = runtime.fetch(address, "i")
    runtime.store(address, "i", runtime.settings.get("capture mode", 0))
    runtime.settings["capture mode"] = mode


@call("cudaGraphInstantiate", "cudaGraphInstantiateWithFlags")
def instantiate(runtime: Runtime, out: int, graph: int) -> None:
    runtime.store(out, "P", runtime.keep(Instance(in_turn(runtime.graph(graph)))))


@call("cudaGraphExecUpdate")
def update(runtime: Runtime, handle: int, graph: int, out_info: int) -> None:
    instance = runtime.find(handle, Instance, "InvalidValue")
    works = in_turn(runtime.graph(graph))
    changed = len(works) != len(instance.works)
    runtime.store(out_info, "iPP", 2 * changed, 0, 0)  # cudaGraphExecUpdateErrorTopologyChanged, and no node
    require(not changed, "GraphExecUpdateFailure")
    instance.works = dict(zip(instance.works, works.values(), strict=True))


@call("cudaGraphLaunch")
def launch(runtime: Runtime, instance: int, stream: int) -> None:
    runtime.enqueue(stream, one_after_another(runtime.find(instance, Instance, "InvalidValue").works.values()))


@call("cudaGraphUpload")
def upload(runtime: Runtime, instance: int) -> None:
    runtime.find(instance, Instance, "InvalidValue")


@call("cudaGraphGetNodes")
def get_nodes(runtime: Runtime, graph: int, out: int, count: int) -> None:
    handles = list(runtime.graph(graph).nodes)
    if out:
        handles = handles[: runtime.fetch(count, "N")[0]]
        runtime.store(out, f"{len(handles)}P", *handles)
    runtime.store(count, "N", len(handles))


@call("cudaGraphDestroy")
def destroy(runtime: Runtime, graph: int) -> None:
    for handle in (graph, *runtime.graph(graph).nodes):
        runtime.objects.pop(handle, None)


@call("cudaGraphExecDestroy")
def destroy_instance(runtime: Runtime, instance: int) -> None:
    runtime.find(instance, Instance, "InvalidValue")
    del runtime.objects[instance]


def in_turn(graph: Graph) -> dict[int, Work]:
    handles = {node: handle for handle, node in graph.nodes.items()}
    try:
        return {handles[n]: n.work for n in graphlib.TopologicalSorter({n: n.after for n in handles}).static_order()}
    except graphlib.CycleError:
        raise Refused("InvalidValue") from None


def one_after_another(works: Iterable[Work]) -> Work:
    taken = list(works)

    def work(_: bool) -> None:
        for each in taken:
            each(True)

    return work
