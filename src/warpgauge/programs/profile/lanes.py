"""A process's run as lanes of a timeline: in each, one thing happens at a time."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.programs.profile.analysis import Analysis
from warpgauge.programs.profile.calls import Call
from warpgauge.programs.profile.columns import groups, last_at, running_at
from warpgauge.programs.profile.layout import AWAKE, State, WorkKind
from warpgauge.programs.profile.paths import ROOT
from warpgauge.programs.profile.process import MAIN_THREAD, Process

Activity = enum.IntEnum(
    "Activity", "WORKING WAITING_FOR_CORE CALLING WAITING BLOCKED IN_MPI KERNEL COPY RANGE UNKNOWN NOTHING", start=0
)

_BUSY_SHARE = 0.05  # of the ticks, for a thread that does not call CUDA or MPI


class Lane(NamedTuple):
    title: str
    edges: np.ndarray  # of its pieces, in nanoseconds since 1970
    activity: np.ndarray  # of each piece
    name: np.ndarray  # likewise, as a place in `Lanes.names`
    is_gpu: bool = False


class Lanes:
    def __init__(self, analysis: Analysis) -> None:
        paths, culprits, self._traits = analysis.recording.paths, analysis.culprits, analysis.traits
        numbers = {"": 0}
        self._leaf = np.array([numbers.setdefault(x.function, len(numbers)) for x in paths.frames])
        sites = np.array([numbers[x.function] for x in culprits.functions.frames])[culprits.site]
        self._is_unsampled = self._traits.is_remark & (self._traits.parents == ROOT)
        self._site = np.where((culprits.site == ROOT) | self._is_unsampled, self._leaf, sites)
        in_call, parents = self._traits.in_mpi | self._traits.in_cuda, self._traits.parents
        for path in np.flatnonzero(in_call).tolist():  # named by the outermost function of MPI or CUDA
            self._site[path] = self._site[parents[path]] if in_call[parents[path]] else self._leaf[path]
        self.names = list(numbers)

    def threads_of(self, process: Process) -> list[int]:
        """The main thread, those that drive a GPU or call MPI, and then the others that work, the busiest first."""
        samples, traits = process.samples, self._traits
        own = ~traits.is_idling[samples.path]
        driving = process.calls.thread[np.isin(process.call_kinds, (Call.LAUNCH, Call.WAIT))]
        threads, counts = np.unique(samples.thread[own & np.isin(samples.state, AWAKE)], return_counts=True)
        busy = [threads[x] for x in np.argsort(-counts) if counts[x] >= _BUSY_SHARE * len(process.ticks)]
        found = [MAIN_THREAD, *distinct(driving), *distinct(samples.thread[own & traits.in_mpi[samples.path]]), *busy]
        return list(dict.fromkeys(map(int, found)))

    def thread(self, process: Process, thread: int) -> Lane:
        """A call to CUDA is exact. Between calls, each sample holds until the next."""
        samples, own = process.samples, process.calls.thread == thread
        starts, ends = process.calls.start[own], process.calls.end[own]
        held = (samples.thread == thread) & (running_at(starts, ends, samples.time) < 0)
        times, paths, states = samples.time[held], samples.path[held], samples.state[held]
        cases = {
            Activity.NOTHING: states == State.ENDED,
            Activity.UNKNOWN: self._is_unsampled[paths],
            Activity.WAITING_FOR_CORE: states == State.WAITING_FOR_CORE,
            Activity.IN_MPI: self._traits.in_mpi[paths],
            Activity.CALLING: self._traits.in_cuda[paths],
            Activity.BLOCKED: states == State.BLOCKED,
        }
        doing = np.select(list(cases.values()), list(cases), Activity.WORKING)
        edges = distinct(np.concatenate([times, starts, ends, [process.end]]))
        sample, call = last_at(times, edges[:-1]), running_at(starts, ends, edges[:-1])
        in_call = np.where(process.call_blocks[own], Activity.WAITING, Activity.CALLING)
        return _merged(
            "CPU" if thread == MAIN_THREAD else f"{process.thread_names.get(thread, 'thread')} {thread}",
            edges,
            np.where(call >= 0, _at(in_call, call), _at(doing, sample, Activity.UNKNOWN)),
            np.where(call >= 0, _at(self._leaf[process.calls.path[own]], call), _at(self._site[paths], sample)),
        )

    def ranges(self, process: Process) -> Iterator[Lane]:
        """Of nested NVTX ranges, the outermost."""
        if len((spans := process.ranges).start):
            edges = distinct(np.concatenate([spans.start, spans.end]))
            span = running_at(spans.start, spans.end, edges[:-1])
            activity = np.where(span >= 0, Activity.RANGE, Activity.NOTHING)
            yield Lane("NVTX", edges, activity, _at(self._leaf[spans.path], span))

    def gpus(self, process: Process) -> Iterator[Lane]:
        """Of work that overlaps, that which ends last."""
        work = process.work
        cases = [self._traits.is_nccl[work.path], work.kind == WorkKind.KERNEL]
        doing = np.select(cases, [Activity.IN_MPI, Activity.KERNEL], Activity.COPY)
        for device, own in groups(work.device):
            edges = distinct(np.concatenate([work.start[own], work.end[own], [process.traced_until, process.end]]))
            running = running_at(work.start[own], work.end[own], edges[:-1])
            activity = _at(doing[own], running, Activity.NOTHING)
            activity[(edges[:-1] >= process.traced_until) & (running < 0)] = Activity.UNKNOWN
            title = f"GPU {process.gpus[device].uuid[:8]}"
            yield Lane(title, edges, activity, _at(self._leaf[work.path[own]], running), is_gpu=True)


def _at(values: np.ndarray, places: np.ndarray, otherwise: int = 0) -> np.ndarray:
    """A place of -1 gives `otherwise`."""
    return np.append(values, otherwise)[places]


def _merged(title: str, edges: np.ndarray, activity: np.ndarray, name: np.ndarray) -> Lane:
    changes = np.flatnonzero(np.diff(activity, prepend=-1) | np.diff(name, prepend=-1))
    return Lane(title, np.append(edges[changes], edges[-1]), activity[changes], name[changes])
