"""What a program has asked of its GPU, in order, and what that has left in L2."""

import itertools
from array import array
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import msgspec

from warpgauge.base.errors import InputError
from warpgauge.engine.emulate.faults import FAULTS_ON_GPU, KernelFault
from warpgauge.engine.emulate.machine import work_so_far
from warpgauge.engine.model.describe import describe
from warpgauge.engine.pipeline import estimate_launch
from warpgauge.engine.sample import l2_contents
from warpgauge.engine.sample.records import CachedRange
from warpgauge.gpu.records import Gpu
from warpgauge.launch.checks import check_launch
from warpgauge.launch.records import Launch
from warpgauge.programs.run.cached_ranges import CachedRanges
from warpgauge.programs.run.history import Entry, Exhibit, History, Sample
from warpgauge.programs.run.prices import cost_of_block
from warpgauge.programs.run.records import CopyTotal, Schedule
from warpgauge.programs.run.schedule import ScheduleKeeper
from warpgauge.programs.run.timeline import TO_DEVICE, TO_HOST, Copy, Follow, Queue, Record, Timeline, Wait, copy_us

# Later predictions improve the times of earlier launches, so events are kept, and timed again at the end. Past these
# numbers of events and of different ones, those so far get their final times at once.
_MOST_EVENTS = 1 << 24
_MOST_DIFFERENT_EVENTS = 1 << 17


class Launched(NamedTuple):
    history: History
    entry: Entry
    queue: Queue
    repeats: bool  # straight after its twin
    sample: Sample | None  # if this very launch was predicted


Event = Launched | Copy | Wait | Record | Follow


class Total(NamedTuple):
    time_us: float
    overlap_us: float
    schedule: Schedule


class Ledger:
    def __init__(self, gpu: Gpu, keeps_events: bool = False) -> None:
        """Only one that `keeps_events` can list them all, whatever their number."""
        self.gpu = gpu
        self.histories: dict[Hashable, History] = {}
        self.copies: dict[tuple[str, bool], CopyTotal] = {}  # by their kind, and whether they are pinned
        self.timeline = Timeline(gpu)  # with the times known so far
        self.l2 = CachedRanges(gpu)
        self.predictions = 0
        self.prediction_work = 0  # in the emulator's units
        self._keeps_events = keeps_events
        self._numbers: dict[Event, int] = {}  # of the different events
        self._order = array("I")
        self._latest: Event | None = None
        self._keeper = ScheduleKeeper()
        self._final = Timeline(gpu, self._keeper.add)
        self._streams = itertools.count(1)
        self._branches = itertools.count(-1, -1)
        self._marks = itertools.count()
        self._free_marks: list[int] = []

    @property
    def events(self) -> Iterator[Event]:
        return map(list(self._numbers).__getitem__, self._order)

    def new_stream(self, is_blocking: bool, priority: int) -> Queue:
        return Queue(next(self._streams), is_blocking, priority)

    def new_branch(self) -> Queue:
        return Queue(next(self._branches), in_graph=True)

    def new_mark(self) -> int:
        return self._free_marks.pop() if self._free_marks else next(self._marks)

    def free_mark(self, mark: int) -> None:
        self._free_marks.append(mark)

    def history(self, kernel: Hashable, name: str) -> History:
        if kernel not in self.histories:
            self.histories[kernel] = History(name, self.gpu)
        return self.histories[kernel]

    def predict(
        self, history: History, entry: Entry, launch: Launch, warm: l2_contents.InitialL2, budget: int | None = None
    ) -> Exhibit | None:
        """A failure goes into the history."""
        self.predictions += 1
        work_before = work_so_far.get()
        try:
            check_launch(self.gpu.limits, launch)
            case = estimate_launch(launch, self.gpu, warm, budget)
        except InputError as error:
            history.failures.append(str(error))
            history.has_faulted |= isinstance(error, KernelFault)
            return None
        finally:
            history.work += work_so_far.get() - work_before
            self.prediction_work += work_so_far.get() - work_before
        prediction = describe(case.baseline, "warm" if warm else "cold")
        history.has_faulted |= any(FAULTS_ON_GPU in warning for warning in prediction.warnings)
        trace = case.scenario.trace
        cost = cost_of_block(prediction, trace.counts, launch.blocks)
        sample = Sample(prediction, launch.blocks, entry.ordinal, trace.footprint.left_in_l2, cost)
        return history.add(entry, sample, case)

    def add(self, event: Event) -> None:
        if isinstance(event, Launched):
            estimate = event.history.estimate(event.entry)
            self.l2.add(estimate.nearest.left_in_l2 if estimate.nearest else ())
            self.timeline.launch(estimate.demand_in(event.queue), event.queue, event.history.name)
        elif isinstance(event, Wait) and event == self._latest:  # as when the host polls
            return
        else:
            self.timeline.add(event)
        if isinstance(event, Copy):
            self._count(event)
            self.l2.add([self._left_by(event)])
            event = event if self._keeps_events else msgspec.structs.replace(event, address=0)
        self._latest = event
        self._order.append(self._numbers.setdefault(event, len(self._numbers)))
        if not self._keeps_events and (len(self._order) > _MOST_EVENTS or len(self._numbers) > _MOST_DIFFERENT_EVENTS):
            self._give_final_times()

    def close(self) -> Total:
        """Waits for all work. The events are gone afterwards."""
        self._give_final_times()
        self._final.add(Wait())
        return Total(self._final.host_us, self._final.overlap_us, self._keeper.schedule())

    def _left_by(self, copy: Copy) -> CachedRange:
        if copy.kind in (TO_DEVICE, TO_HOST):
            return l2_contents.copied_with_host(copy.address, copy.span_bytes, self.gpu)
        return l2_contents.copied(copy.address, copy.span_bytes, True, self.gpu)

    def _count(self, copy: Copy) -> None:
        key = copy.kind, copy.pinned
        old = self.copies.get(key) or CopyTotal(*key, 0, 0, 0.0)
        time_us = old.time_us + copy_us(self.gpu, copy)
        self.copies[key] = CopyTotal(*key, old.count + 1, old.bytes + copy.size_bytes, time_us)

    def _give_final_times(self) -> None:
        for event in self.events:
            if isinstance(event, Launched):
                self._final.launch(
                    event.history.estimate(event.entry).demand_in(event.queue), event.queue, event.history.name
                )
            else:
                self._final.add(event)
        self._numbers = {}
        self._order = array("I")
