"""What the runtime remembers between calls."""

from __future__ import annotations

import functools
import itertools
import struct
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from warpgauge.kernel.cubin import Attribute, read_cubin
from warpgauge.programs.run.calls.queues import (
    LEGACY_STREAM,
    NON_BLOCKING,
    PER_THREAD_STREAM,
    Capture,
    Graph,
    Node,
    Stream,
    Thread,
    Work,
    invalidate,
)
from warpgauge.programs.run.calls.scripts import ScriptState
from warpgauge.programs.run.device import Device
from warpgauge.programs.run.memory import Refused
from warpgauge.programs.run.modules import Module
from warpgauge.programs.run.standin.mailbox import Mailbox
from warpgauge.programs.run.timeline import LEGACY, Queue

if TYPE_CHECKING:
    from warpgauge.kernel.records import Kernel
    from warpgauge.programs.run.standin.channel import Channel

DEFAULT_SHARED_BYTES = 48 * 1024  # a block's most, unless its kernel opts in to more
PRIMARY_CONTEXT = 8  # its handle
_FIRST_HANDLE = 16

Shape = tuple[int, int, int]
_Object = TypeVar("_Object")
# Finds a kernel or a variable that was not registered with Python, by its address on the host.
LookUp = Callable[["Runtime", int], tuple[Module, str] | None]


@dataclass
class Function:
    module: Module
    symbol: str
    opted_shared_bytes: int | None = None
    carveout_percent: int = -1
    opted_cluster: list[int] = field(default_factory=lambda: [0, 0, 0])  # as cudaFuncSetAttribute has required it
    allows_large_clusters: int = 0  # of more blocks than is portable
    cluster_policy: int = 0
    # The shapes that have passed the checks since the last change of an attribute, by the words of their launches.
    accepted: dict[tuple[int, ...], tuple[Shape, Shape, int, Shape | None]] = field(default_factory=dict)
    layout_address: int = 0  # of the table in the program by which mailbox.cpp gathers its parameters

    @functools.cached_property
    def kernel(self) -> Kernel:
        return self.module.kernel(self.symbol)

    @property
    def max_dynamic_shared_bytes(self) -> int:
        default = DEFAULT_SHARED_BYTES - self.kernel.static_shared_bytes
        return default if self.opted_shared_bytes is None else self.opted_shared_bytes

    @property
    def required_cluster(self) -> Shape:
        """All zero if each launch may choose."""
        x, y, z = self.kernel.cluster or self.opted_cluster
        return x, y, z

    @functools.cached_property
    def needs_cluster(self) -> bool:
        """Whether it was compiled with `__cluster_dims__`, which may leave the size to the launch."""
        cubin = read_cubin(self.kernel.cubin)
        return bool(cubin.attributes(cubin.kernel(self.kernel.symbol), Attribute.EXPLICIT_CLUSTER))


class Variable(NamedTuple):
    module: Module
    symbol: str


class Runtime:
    def __init__(self, device: Device, host: Channel, look_up: LookUp = lambda *_: None) -> None:
        self.device = device
        self.host = host
        self.script = ScriptState(device, host) if device.is_script else None
        self._look_up = look_up
        self.mailbox = Mailbox(host, device.gpu.bus.launch_us)
        self.ignored_settings: Counter[str] = Counter()
        self.modules: dict[int, Module] = {}  # by handle
        self.functions: dict[int, Function] = {}  # by the host function's address
        self.variables: dict[int, Variable] = {}  # by the host variable's
        self.registered = device.memory.registered  # what cudaHostRegister pinned
        self.graph_allocations: set[int] = set()  # the addresses that cudaMallocAsync gave during captures
        self.settings: dict[str, int] = {}  # what the program has set, and may ask for again
        self.objects: dict[int, object] = {}  # by handle
        self.captures: list[Capture] = []  # in progress
        self.is_initialized = False  # by cuInit, or by any call of the runtime
        self.has_context = False  # whether any thread has used the primary one
        self.mapped: dict[int, int] = {}  # the handle of the memory that cuMemMap has put at each address
        self.is_lost = False  # after a fault and a reset, when the process can make no new context
        self._legacy_stream = Stream(LEGACY_STREAM, queue=LEGACY)
        self._threads: dict[int, Thread] = {}
        self.given_handle = 0  # that the call in hand has given out already, since it comes from a batch
        self._handles = itertools.count(_FIRST_HANDLE)
        self._texts: dict[str, int] = {}
        self.begin_call(thread=0, per_thread=False)

    def begin_call(self, thread: int, per_thread: bool) -> None:
        """Notes who makes the call in hand, and whether it means that thread's own stream by stream 0."""
        if thread not in self._threads:
            self._threads[thread] = Thread(Stream(self.new_handle()))
        self.thread = self._threads[thread]
        self._default_stream = self.thread.stream if per_thread else self._legacy_stream

    def make_posted_launches(self, is_waiting: bool) -> int:
        """Returns their number. Unless the program `is_waiting` for an answer, its memory cannot be read any more."""
        if posted := self.mailbox.take():
            with self.device.memory.host_at_rest(is_readable=is_waiting):
                for permit, parameters in posted:
                    permit.launch(parameters)
        return len(posted)

    def use_primary_context(self) -> None:
        """The runtime makes it current in any thread that has no context."""
        self.thread.contexts = self.thread.contexts or [PRIMARY_CONTEXT]
        self.has_context = True

    def refuse_after_fault(self) -> None:
        if self.is_lost:
            raise Refused("DevicesUnavailable")
        if self.device.sticky_error:
            raise Refused(self.device.sticky_error)

    def new_handle(self) -> int:
        given, self.given_handle = self.given_handle, 0
        return given or next(self._handles)

    def keep(self, made: object) -> int:
        self.objects[handle := self.new_handle()] = made
        return handle

    def find(self, handle: int, kind: type[_Object], error: str = "InvalidResourceHandle") -> _Object:
        if isinstance(found := self.objects.get(handle), kind):
            return found
        raise Refused(error)

    def find_stream(self, handle: int) -> Stream:
        if handle > PER_THREAD_STREAM:
            return self.find(handle, Stream)
        if not self.thread.contexts:
            raise Refused("DeviceUninitialized")
        return (self._default_stream, self._legacy_stream, self.thread.stream)[handle]

    def captures_blocking(self, stream: Stream) -> list[Capture]:
        """The legacy stream waits for all blocking streams, and cannot wait for one that is being captured."""
        if stream is not self._legacy_stream:
            return []
        return [each for each in self.captures if any(member.flags != NON_BLOCKING for member in each.streams)]

    def stream(self, handle: int) -> Stream:
        """For a call that uses the stream."""
        stream = self.find_stream(handle)
        if captures := self.captures_blocking(stream):
            invalidate(captures, "StreamCaptureImplicit")
        return stream

    def stream_for_work(self, handle: int) -> Stream:
        stream = self.stream(handle)
        if stream.capture and stream.capture.invalidated:
            raise Refused("StreamCaptureInvalidated")
        return stream

    def refuse_if_unsafe(self) -> None:
        """For calls that act at once, and that a graph would not repeat. A capture's mode says whose it forbids."""
        if captures := [each for each in self.captures if each.forbids_unsafe_calls_by(self.thread)]:
            invalidate(captures, "StreamCaptureUnsupported")

    def end_capture(self, capture: Capture) -> None:
        capture.release_streams()
        self.captures.remove(capture)

    def new_graph(self) -> Graph:
        graph = Graph()
        graph.handle = self.keep(graph)
        return graph

    def add_node(self, graph: Graph, work: Work, after: Iterable[Node]) -> Node:
        node = Node(work, list(after))
        node.handle = self.keep(node)
        graph.nodes[node.handle] = node
        return node

    def nodes_at(self, graph: Graph, address: int, count: int) -> list[Node]:
        """From the program's array of handles. One that is not in the graph is of a kind that is not covered."""
        handles = self.host.read(address, 8 * count).view("u8").tolist()
        return [graph.nodes[handle] for handle in handles if handle in graph.nodes]

    def forget_graph(self, graph: Graph) -> None:
        for handle in (graph.handle, *graph.nodes):
            self.objects.pop(handle, None)

    def graph(self, handle: int) -> Graph:
        return self.find(handle, Graph, "InvalidValue")

    def function(self, address: int) -> Function:
        if found := self.functions.get(address):
            return found
        if registered := self._look_up(self, address):
            return self.functions.setdefault(address, Function(*registered))
        raise Refused("InvalidResourceHandle" if address else "InvalidDeviceFunction")

    def variable(self, address: int) -> Variable | None:
        if address not in self.variables and (registered := self._look_up(self, address)):
            self.variables[address] = Variable(*registered)
        return self.variables.get(address)

    @property
    def state(self) -> int:
        """As in script.h."""
        is_calm = self.has_context and not (self.captures or self.is_lost or self.device.sticky_error)
        return (self.thread.contexts[-1] if self.thread.contexts else 0) << 1 | is_calm

    def enqueue(self, stream: Stream, work: Work) -> None:
        """Work is done at once, which is one of the orders that streams allow, unless a capture takes it."""
        if capture := stream.capture:
            work = self.script.replayable(work) if self.script else work
            node = self.add_node(capture.graph, work, stream.dependencies)
            capture.leaves.difference_update(stream.dependencies)
            capture.leaves.add(node)
            stream.dependencies = [node]
        else:
            work(self.queue_of(stream))

    def queue_of(self, stream: Stream) -> Queue:
        stream.queue = stream.queue or self.device.ledger.new_stream(stream.flags != NON_BLOCKING, stream.priority)
        return stream.queue

    def kind_of(self, address: int) -> str | None:
        return "registered" if self.registered.overlaps(address) else self.device.kind_of(address)

    def store(self, address: int, layout: str, *values: int | float | bytes) -> None:
        """Sets a result in the program. `layout` is as for `struct`."""
        self.host.write(address, struct.pack(layout, *values))

    def store_if_wanted(self, address: int, layout: str, *values: int) -> None:
        """Sets a result for which the program may pass null."""
        if address:
            self.store(address, layout, *values)

    def fetch(self, address: int, layout: str) -> tuple[int, ...]:
        return struct.unpack(layout, self.host.gather([(address, struct.calcsize(layout))]))

    def text(self, text: str) -> int:
        """The address of a C string in the program."""
        if text not in self._texts:
            self._texts[text] = self.host.allocate(len(text.encode()) + 1)
            self.host.write(self._texts[text], text.encode())
        return self._texts[text]

    def not_covered(self, name: str) -> None:
        """Counts a setting that changes only how fast kernels are, and that the prediction ignores."""
        self.ignored_settings[name] += 1
