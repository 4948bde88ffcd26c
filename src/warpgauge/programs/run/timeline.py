"""When a program's GPU work runs, in its streams, with host code that takes no time unless it is a script's."""

import math
from collections.abc import Callable
from typing import Annotated

import msgspec

from warpgauge.gpu.records import Gpu
from warpgauge.programs.run.sharing import Demand, SharedGpu, Task, plain_demand

TO_DEVICE, TO_HOST, ON_DEVICE, MEMSET = "to_device", "to_host", "on_device", "memset"
TO_PEER = "to_peer"  # from one GPU to another
KERNEL = "kernel"

_NO_WORK = plain_demand(0)  # of a task that only puts others in order
# The time from one kernel's start to that of another stream's, as a share of `bus.queued_us`, and the same within a
# graph. They are fitted to the queued short kernels and the graph of validation/streams/overlap.cu on an H200.
_FRONT_END_SHARE = 0.55
_GRAPH_FRONT_END_SHARE = 0.3
_MOST_QUEUED = 16_384  # tasks. Beyond that the host waits, as it does when CUDA's queues are full
_LEAST_OVERLAP_SHARE = 1e-6  # anything less is a rounding error

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Queue(msgspec.Struct, frozen=True, array_like=True):
    """Work in one queue runs in order. It is a stream, or a branch of a graph."""

    number: int = 0  # 0 for the legacy default stream, and negative for a branch
    is_blocking: bool = False  # whether it and the legacy stream wait for each other
    priority: int = 0
    in_graph: bool = False  # whether a graph gives it the work, which then costs the host no call


LEGACY = Queue()


class Copy(msgspec.Struct, tag="copy", frozen=True, omit_defaults=True):
    kind: Annotated[str, msgspec.Meta(pattern=rf"^({TO_DEVICE}|{TO_HOST}|{ON_DEVICE}|{MEMSET}|{TO_PEER})\Z")]
    address: Count  # on the device
    size_bytes: Count
    span_bytes: Count  # with the gaps between its rows
    pinned: bool = False
    waits: bool = False  # whether the host does, until it ends
    measured_ns: Count = 0  # of a copy to a peer, whose link no description has; 0 if it is not known
    queue: Queue = LEGACY


class Wait(msgspec.Struct, tag="wait", frozen=True, omit_defaults=True):
    """The host waits: for a queue, for a mark, or else for all work."""

    queue: Queue | None = None
    mark: Count | None = None


class Record(msgspec.Struct, tag="record", frozen=True):
    """Moves a mark, which stands for one of CUDA's events, to the end of a queue."""

    queue: Queue
    mark: Count


class Follow(msgspec.Struct, tag="follow", frozen=True):
    """A queue's later work waits for the place that a mark has now."""

    queue: Queue
    mark: Count


class Compute(msgspec.Struct, tag="compute", frozen=True):
    """A script's host code takes this long."""

    time_us: Annotated[float, msgspec.Meta(ge=0, le=1e15)]


class Timeline:
    def __init__(self, gpu: Gpu, on_end: Callable[[Task], None] | None = None) -> None:
        """`on_end` is told of each kernel and copy, in the order in which they end."""
        self.gpu = gpu
        self.host_us = 0.0
        self.latest_kernel_us = 0.0  # what the latest launch takes of its queue
        self._on_end = on_end
        self._shared = SharedGpu()
        self._last: dict[int, Task] = {}  # of each queue that has work
        self._since_legacy: dict[int, Task] = {}  # the same for blocking queues, after the legacy stream's last
        self._marks: dict[int, Task] = {}
        self._queued = 0
        self._work_us = 0.0  # what the tasks would take one after another
        self._done_us = 0.0  # and those of them that have ended
        self._in_turn_us = 0.0  # when they would end if they ran so

    @property
    def device_us(self) -> float:
        """When the work queued so far ends. Where it is in several queues, it may end sooner."""
        return min(self._in_turn_us, self.host_us + self._work_us - self._done_us)

    @property
    def overlap_us(self) -> float:
        """What running at the same time has saved the tasks that have ended."""
        saved_us = self._done_us - self._shared.busy_us
        return saved_us if saved_us > _LEAST_OVERLAP_SHARE * self._done_us else 0.0

    def time_of(self, mark: int) -> float | None:
        """None until the GPU has reached it."""
        return self._marks[mark].end_us

    def launch(self, demand: Demand, queue: Queue, name: str, call_us: float | None = None) -> None:
        """`call_us` is what it takes of the host, if more than a plain launch."""
        self.latest_kernel_us = demand.time_us
        bus = self.gpu.bus
        self.host_us += 0 if queue.in_graph else call_us or bus.launch_us
        front_end_us = bus.queued_us * (_GRAPH_FRONT_END_SHARE if queue.in_graph else _FRONT_END_SHARE)
        self._add(Task(demand, queue.number, queue.priority, (KERNEL, name), front_end_us), queue)

    def add(self, event: Copy | Wait | Record | Follow | Compute) -> None:
        match event:
            case Compute(time_us):
                self.host_us += time_us
            case Copy():
                self._copy(event)
            case Wait():
                self._wait(event)
            case Record(queue, mark):
                self._marks[mark] = self._add(Task(_NO_WORK, queue.number), queue)
            case Follow(queue, mark) if mark in self._marks:
                self._add(Task(_NO_WORK, queue.number), queue, self._marks[mark])

    def _copy(self, copy: Copy) -> None:
        time_us = copy_us(self.gpu, copy)
        if copy.kind in (ON_DEVICE, MEMSET):
            demand = plain_demand(time_us, (("dram", min(_moving_us(self.gpu, copy) / time_us, 1)),) if time_us else ())
        else:
            demand = plain_demand(time_us, engine=TO_DEVICE if copy.kind == TO_DEVICE else TO_HOST)
        self.host_us += 0 if copy.waits or copy.queue.in_graph else self.gpu.bus.launch_us
        task = self._add(Task(demand, copy.queue.number, label=(copy.kind, "")), copy.queue)
        if copy.waits:
            self._run_through([task])

    def _wait(self, wait: Wait) -> None:
        self._catch_up()
        if wait.queue:
            tasks = self._before(wait.queue)
        elif wait.mark is not None:
            tasks = [self._marks[wait.mark]] if wait.mark in self._marks else []
        else:
            tasks = list(self._last.values())
        if any(x.end_us is None for x in tasks):
            self._run_through(tasks)
            self.host_us += max(self.gpu.bus.wait_us - self.gpu.bus.queued_us, 0)

    def _before(self, queue: Queue) -> list[Task]:
        """The tasks that further work in the queue must wait for."""
        tasks = [last] if (last := self._last.get(queue.number)) else []
        if not queue.number:
            tasks += self._since_legacy.values()
        elif queue.is_blocking and (legacy := self._last.get(0)):
            tasks.append(legacy)
        return tasks

    def _add(self, task: Task, queue: Queue, *also_after: Task) -> Task:
        self._catch_up()
        for earlier in (*self._before(queue), *also_after) if self._queued else ():
            if earlier.end_us is None:
                earlier.followers.append(task)
                task.blockers += 1
        self._last[queue.number] = task
        if not queue.number:
            self._since_legacy.clear()
        elif queue.is_blocking:
            self._since_legacy[queue.number] = task
        self._queued += 1
        if task.demand is not _NO_WORK:
            self._work_us += task.demand.time_us
            self._in_turn_us = max(self._in_turn_us, self.host_us) + task.demand.time_us
        if not task.blockers:
            self._end([task]) if task.demand is _NO_WORK else self._shared.start(task)
        while self._queued > _MOST_QUEUED:
            self._end(self._shared.run_until(math.inf))
            self.host_us = self._shared.now_us
        return task

    def _catch_up(self) -> None:
        """The GPU is played up to the host's time and no further, since the next call may change what follows."""
        while ended := self._shared.run_until(self.host_us):
            self._end(ended)
        if not self._queued:
            self._in_turn_us = 0

    def _run_through(self, tasks: list[Task]) -> None:
        for task in tasks:
            while task.end_us is None:
                self._end(self._shared.run_until(math.inf))
        self.host_us = self._shared.now_us

    def _end(self, tasks: list[Task]) -> None:
        for task in tasks:  # which grows by the followers that take no time
            task.end_us = self._shared.now_us
            self._queued -= 1
            if self._last.get(task.queue) is task:
                del self._last[task.queue]
                self._since_legacy.pop(task.queue, None)
            if task.demand is not _NO_WORK:
                self._done_us += task.demand.time_us
                if self._on_end:
                    self._on_end(task)
            for follower in task.followers:
                follower.blockers -= 1
                if not follower.blockers:
                    tasks.append(follower) if follower.demand is _NO_WORK else self._shared.start(follower)
            task.followers.clear()


def copy_us(gpu: Gpu, copy: Copy) -> float:
    if copy.measured_ns:
        return copy.measured_ns / 1e3
    return _moving_us(gpu, copy) + (gpu.bus.latency_us if copy.waits else gpu.bus.queued_us)


def _moving_us(gpu: Gpu, copy: Copy) -> float:
    if copy.kind == TO_PEER:
        rate_gbs = gpu.bus.pinned_to_host_gbs
    elif copy.kind in (ON_DEVICE, MEMSET):
        rate_gbs = gpu.dram.write_gbs if copy.kind == MEMSET else gpu.dram.mixed_gbs / 2
    else:
        rate_gbs = getattr(gpu.bus, f"{'pinned' if copy.pinned else 'pageable'}_{copy.kind}_gbs")
    return copy.size_bytes / 1e3 / rate_gbs
