"""Graphs that are built node by node. A draft is a stream on which nodes.cpp has queued one node's work."""

from __future__ import annotations

from warpgauge.running.calls.copies import copying
from warpgauge.running.calls.graphs import Instance, in_turn, one_after_another
from warpgauge.running.calls.runtime import Graph, Node, Recording, Runtime, Stream, Work
from warpgauge.running.calls.table import Int, call, require
from warpgauge.running.device import Region


@call("cudaGraphCreate")
def create(runtime: Runtime, out: int, flags: Int) -> None:
    require(not flags)
    runtime.store(out, "P", runtime.keep(Graph()))


@call("cudaGraphClone")
def clone(runtime: Runtime, out: int, graph: int) -> None:
    copies = {node: Node(node.work) for node in runtime.graph(graph).nodes.values()}
    for node, copy in copies.items():
        copy.after = [copies[each] for each in node.after]
    runtime.store(out, "P", runtime.keep(Graph({runtime.keep(copy): copy for copy in copies.values()})))


@call("newDraft")
def new_draft(runtime: Runtime, out: int) -> None:
    draft = Stream()
    draft.recording = Recording(draft)
    runtime.store(out, "P", runtime.keep(draft))


@call("addNode")
def add_drafted(runtime: Runtime, draft: int, out: int, graph: int, after: int, count: int) -> None:
    _add(runtime, _taken(runtime, draft), out, graph, after, count)


@call("setNode")
def set_drafted(runtime: Runtime, draft: int, node: int) -> None:
    runtime.find(node, Node, "InvalidValue").work = _taken(runtime, draft)


@call("setInstanceNode")
def set_drafted_in_instance(runtime: Runtime, draft: int, instance: int, node: int) -> None:
    works = runtime.find(instance, Instance, "InvalidValue").works
    require(node in works)
    works[node] = _taken(runtime, draft)


@call("cudaGraphAddEmptyNode")
def add_empty(runtime: Runtime, out: int, graph: int, after: int, count: int) -> None:
    _add(runtime, lambda _: None, out, graph, after, count)


@call("cudaGraphAddChildGraphNode")
def add_child(runtime: Runtime, out: int, graph: int, after: int, count: int, child: int) -> None:
    _add(runtime, one_after_another(in_turn(runtime.graph(child)).values()), out, graph, after, count)


@call("cudaGraphAddMemcpyNode1D")
def add_copy(
    runtime: Runtime, out: int, graph: int, after: int, count: int, target: int, source: int, size: int, direction: Int
) -> None:
    work = copying(runtime, Region(target, size), Region(source, size), direction, waits=False)
    _add(runtime, work, out, graph, after, count)


@call("cudaGraphAddDependencies")
def add_dependencies(runtime: Runtime, graph: int, earlier: int, later: int, _: int, count: int) -> None:
    nodes = runtime.graph(graph).nodes
    for first, second in zip(_handles(runtime, earlier, count), _handles(runtime, later, count), strict=True):
        if first in nodes and second in nodes:
            nodes[second].after.append(nodes[first])


def _add(runtime: Runtime, work: Work, out: int, graph: int, after: int, count: int) -> None:
    """A dependency that is not in the graph is a node of a kind that is not covered."""
    nodes = runtime.graph(graph).nodes
    node = Node(work, [nodes[handle] for handle in _handles(runtime, after, count) if handle in nodes])
    nodes[handle := runtime.keep(node)] = node
    runtime.store(out, "P", handle)


def _handles(runtime: Runtime, address: int, count: int) -> list[int]:
    return runtime.host.read(address, 8 * count).view("u8").tolist()


def _taken(runtime: Runtime, draft: int) -> Work:
    recording = runtime.stream(draft).recording
    assert recording
    for handle in (draft, *recording.graph.nodes):
        del runtime.objects[handle]
    return one_after_another(in_turn(recording.graph).values())
