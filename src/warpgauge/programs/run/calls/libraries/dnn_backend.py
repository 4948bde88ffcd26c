"""cuDNN's backend API, through which frameworks run convolutions and attention."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from warpgauge.programs.run.calls.libraries.dnn import BAD_PARAM, Handle, find
from warpgauge.programs.run.calls.libraries.dnn_descriptors import Attribute, Descriptor, Kind
from warpgauge.programs.run.calls.libraries.dnn_graphs import Graph, graph_of
from warpgauge.programs.run.calls.libraries.dnn_operations import evaluate
from warpgauge.programs.run.calls.libraries.handles import forget
from warpgauge.programs.run.calls.libraries.operands import host_number, submit
from warpgauge.programs.run.calls.runtime import Runtime
from warpgauge.programs.run.calls.table import BATCH_RULES, Int, NotCovered, Status, call
from warpgauge.programs.run.library_calls import BytesOf
from warpgauge.programs.run.standin.batch import Input, Rule

_DESCRIPTOR = 15
_LAYOUTS = {0: "Q", 2: "?", 3: "q", 4: "f", 5: "d", 6: "Q", _DESCRIPTOR: "Q", 24: "b"}  # by type. The rest are ints
_MOST_VALUES = 1 << 16
# Every graph has two engines. A framework that forbids TF32 passes over the first, for its note.
_WITH_TENSOR_CORES, _ENGINES = 0, 2
_TENSOR_CORE_NOTE = 0


@call("cudnnBackendCreateDescriptor", needs_context=False)
def create(runtime: Runtime, kind: Int, out: int) -> None:
    runtime.store(out, "P", runtime.keep(Descriptor(kind)))


@call("cudnnBackendDestroyDescriptor", needs_context=False)
def destroy(runtime: Runtime, handle: int) -> None:
    forget(runtime, handle, Descriptor)


@call("cudnnBackendFinalize", needs_context=False)
def finalize(runtime: Runtime, handle: int) -> None:
    find(runtime, handle, Descriptor)


@call("cudnnBackendSetAttribute", needs_context=False)
def set_attribute(runtime: Runtime, handle: int, attribute: Int, kind: Int, count: int, address: int) -> None:
    if count > _MOST_VALUES:
        raise Status(BAD_PARAM)
    values: tuple[Any, ...] = runtime.fetch(address, f"{count}{_LAYOUTS.get(kind, 'i')}") if count else ()
    if kind == _DESCRIPTOR:
        values = tuple(find(runtime, x, Descriptor) for x in values if x)
    find(runtime, handle, Descriptor).attributes[attribute] = values


@call("cudnnBackendGetAttribute", needs_context=False)
def get_attribute(runtime: Runtime, handle: int, name: Int, kind: Int, room: int, out_count: int, out: int) -> None:
    """Descriptors are given by filling in those that the caller has made."""
    values = _values(runtime, find(runtime, handle, Descriptor), name)
    given = values[:room] if out else ()
    runtime.store_if_wanted(out_count, "q", len(given) if room and out else len(values))
    if given and kind == _DESCRIPTOR:
        for target, value in zip(runtime.fetch(out, f"{len(given)}Q"), given, strict=True):
            find(runtime, target, Descriptor).attributes = dict(value.attributes)
    elif given:
        runtime.store(out, f"{len(given)}{_LAYOUTS.get(kind, 'i')}", *given)


def _values(runtime: Runtime, descriptor: Descriptor, attribute: int) -> tuple[Any, ...]:
    match attribute:
        case Attribute.HEURISTIC_RESULTS:
            return tuple(_configuration(descriptor[Attribute.HEURISTIC_GRAPH], index) for index in range(_ENGINES))
        case Attribute.GRAPH_ENGINE_COUNT:
            return (_ENGINES,)
        case Attribute.ENGINE_NUMERICAL_NOTES:
            return (_TENSOR_CORE_NOTE,) * (descriptor[Attribute.ENGINE_INDEX] == _WITH_TENSOR_CORES)
        case Attribute.CONFIGURATION_SHARED_MEMORY:
            return (0,)
        case Attribute.PLAN_WORKSPACE:
            return _values(runtime, descriptor[Attribute.PLAN_CONFIGURATION], Attribute.CONFIGURATION_WORKSPACE)
        case Attribute.CONFIGURATION_WORKSPACE:
            graph = _graph(descriptor)
            return (runtime.device.ledger.library_time(graph.work).workspace_bytes if graph else 0,)
    return descriptor.attributes.get(attribute, ())


def _configuration(graph: Descriptor, index: int) -> Descriptor:
    engine = Descriptor(Kind.ENGINE, {Attribute.ENGINE_GRAPH: (graph,), Attribute.ENGINE_INDEX: (index,)})
    return Descriptor(Kind.ENGINE_CONFIGURATION, {Attribute.CONFIGURATION_ENGINE: (engine,)})


def _graph(configuration: Descriptor) -> Graph | None:
    engine = configuration[Attribute.CONFIGURATION_ENGINE]
    return graph_of(engine[Attribute.ENGINE_GRAPH], engine[Attribute.ENGINE_INDEX] == _WITH_TENSOR_CORES)


@call("cudnnBackendExecute")
def execute(runtime: Runtime, handle: int, plan: int, variant_pack: int) -> None:
    """In a batch, it brings along the numbers on the host that the pack points to. See batch.cpp."""
    pack = find(runtime, variant_pack, Descriptor).attributes
    addresses = dict(zip(pack[Attribute.PACK_IDS], pack[Attribute.PACK_POINTERS], strict=True))
    graph = _graph(find(runtime, plan, Descriptor)[Attribute.PLAN_CONFIGURATION])
    if not graph or not addresses.keys() >= {x.uid for x in (*graph.inputs, *graph.outputs)}:
        raise NotCovered(*addresses.values())
    operands = {x.uid: x.at(addresses[x.uid]) for x in (*graph.inputs, *graph.outputs)}
    reads = {x.uid: operands[x.uid] for x in graph.inputs if x.is_in_memory}
    writes = {x.uid: operands[x.uid] for x in graph.outputs}
    numbers = {
        x.uid: np.full(x.shape, host_number(runtime, addresses[x.uid], operands[x.uid].dtype), np.float32)
        for x in graph.inputs
        if not x.is_in_memory
    }

    def compute(bytes_of: BytesOf) -> None:
        values = evaluate(graph.operations, numbers | {uid: x.read(bytes_of) for uid, x in reads.items()})
        for uid, operand in writes.items():
            operand.write(bytes_of, values[uid])

    # NumPy keeps in memory what a GPU keeps on the chip, and an element there costs as much as many operations.
    flops = graph.flops + 100 * sum(math.prod(x.shape) for each in graph.operations for x in each.outputs.values())
    stream = find(runtime, handle, Handle).stream
    submit(runtime, stream, graph.name, graph.work, reads.values(), writes.values(), compute, flops)


BATCH_RULES["cudnnBackendCreateDescriptor"] = Rule(handle_argument=1)
BATCH_RULES["cudnnBackendSetAttribute"] = Rule([Input(4, 8, count_argument=3)])
BATCH_RULES["cudnnBackendFinalize"] = BATCH_RULES["cudnnBackendDestroyDescriptor"] = Rule()
