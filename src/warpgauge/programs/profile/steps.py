"""Finds the step that a program repeats, such as one of training or one token, and the time in which it is steady.

Real steps are not quite alike: sizes vary, a library picks other kernels, and now and then comes an evaluation. So a
step is found by a *marker*, some GPU work that comes once in it, and lasts from one of those to the next.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.programs.profile.calls import Call
from warpgauge.programs.profile.columns import groups
from warpgauge.programs.profile.layout import WorkKind
from warpgauge.programs.profile.process import Process
from warpgauge.programs.profile.recording import Recording

_LEAST_STEPS = 3
_LIKE_LENGTH = 1.5  # the factor by which the number of launches in a regular step can differ from the usual one
_REGULAR, _MOSTLY_REGULAR, _LEAST_REGULAR = 0.99, 0.7, 0.5  # shares of a loop's launches that lie in regular steps
_LEAST_KERNELS_SHARE = 0.15  # of a loop's different kernels that a step has. An autotuner tries one after another
_NEARLY_ALL_KERNELS = 0.85
_SHORTEST_STEP = 0.1  # of the usual launches. A marker that comes again sooner has come twice in one step
_MOST_LAYERS = 200
_WARMING_UP = 2  # times as long as the later steps
_FIRST_STEPS = 10  # among which any slow one is taken for warming up
_OTHER_LOOP_SHARE = 0.25  # of the steps' time, from which another loop is no part of start-up or exit
_OTHER_LOOP_KERNELS = 3  # loading or saving weights is a loop too, but of fewer different ones
_LEAST_SHARE = 0.1  # of the GPU's work that the steps must hold
_MANY_KERNELS = 10  # unless they have this many different ones, since an autotuner's trials can outweigh a few steps


class Steps(NamedTuple):
    start: int
    end: int
    number: int
    launches: int  # of kernels, copies and memsets in a usual one
    judged: tuple[int, int]  # from the start to the end, widened to any other long loops, such as an evaluation


class _Loop(NamedTuple):
    marks: np.ndarray  # the marker's places in the order of issue, from the first regular step to the last
    launches: int
    regular_share: float
    kernels: int  # different ones in a usual step
    meets_host: bool  # a usual step waits for the GPU, or copies to or from the host

    @property
    def weight(self) -> float:
        return float(self.marks[-1] - self.marks[0]) * self.regular_share * self.kernels


def steps_of(recording: Recording) -> Steps | None:
    """Those of the process and GPU with the most launches. None if nothing repeats, or the main work is elsewhere."""
    process = max(recording.processes, key=lambda x: len(x.work.start))
    work = process.work
    order = max((own for _, own in groups(work.device)), key=len, default=np.zeros(0, int))
    order = order[np.argsort(work.issued[order], kind="stable")]
    numbers: dict[str, int] = {}
    names = np.array([numbers.setdefault(x.function, len(numbers)) for x in recording.paths.frames])
    names = names[work.path[order]]
    loops = [x for x in _loops(process, order, names) if x.regular_share >= _LEAST_REGULAR]
    if not (loop := _main_loop(loops)) or _may_be_layers(loop, len(distinct(names))):
        return None
    starts = work.start[order]
    times = np.sort(starts[loop.marks])
    times = times[_warm_up_steps(np.diff(times)) :]
    start, end = int(times[0]), int(times[-1])
    spans = [starts[x.marks[[0, -1]]].tolist() for x in loops if _is_apart(x, loop)]
    edges = [start, end, *(x for span in spans if span[1] - span[0] >= _OTHER_LOOP_SHARE * (end - start) for x in span)]
    steps = Steps(start, end, len(times) - 1, loop.launches, (min(edges), max(edges)))
    before, within, after = _gpu_time_around(steps, recording.processes)
    is_main = after <= within and (within >= _LEAST_SHARE * (before + within) or loop.kernels >= _MANY_KERNELS)
    return steps if is_main and steps.number >= _LEAST_STEPS and steps.end > steps.start else None


def _loops(process: Process, order: np.ndarray, names: np.ndarray) -> Iterator[_Loop]:
    """A marker is told by its name, by that and the name before it, or by its call path."""
    issued = process.work.issued[order]
    waits = process.calls.start[np.isin(process.call_kinds, (Call.WAIT, Call.BLOCKING_COPY))]
    with_host = np.isin(process.work.kind[order], (WorkKind.TO_DEVICE, WorkKind.TO_HOST))
    meetings = np.searchsorted(waits, issued) + np.cumsum(with_host)
    lives = np.array([own[[0, -1]] for _, own in groups(names)]).reshape(-1, 2)
    for labels in (names, names + (np.roll(names, 1) << 32), process.work.path[order]):
        for _, marks in groups(labels):
            if len(marks) >= _LEAST_STEPS:  # too few for steps, but enough to show that a loop within them is none
                loop = _loop_at(marks, names, meetings)
                in_use = np.count_nonzero((lives[:, 0] < loop.marks[-1]) & (lives[:, 1] >= loop.marks[0]))
                if loop.kernels >= _LEAST_KERNELS_SHARE * in_use:
                    yield loop


def _loop_at(marks: np.ndarray, names: np.ndarray, meetings: np.ndarray) -> _Loop:
    lengths = np.diff(marks)
    usual = int(np.argsort(lengths, kind="stable")[len(lengths) // 2])
    launches = int(lengths[usual])
    regular = np.flatnonzero((lengths < _LIKE_LENGTH * launches) & (launches < _LIKE_LENGTH * lengths))
    kernels = len(np.unique(names[marks[usual] : marks[usual + 1]]))
    marks = marks[regular[0] : regular[-1] + 2]
    marks = marks[np.append(np.diff(marks) > _SHORTEST_STEP * launches, True)]
    meets_host = bool(np.median(np.diff(meetings[marks])))
    return _Loop(marks, launches, float(lengths[regular].sum() / (marks[-1] - marks[0])), kernels, meets_host)


def _main_loop(loops: Sequence[_Loop]) -> _Loop | None:
    """Loops nest, as layers do in a token and tokens in a request. The step is the innermost that is regular.

    Layers are nearly so too, but they do not meet the host, and they lack some of the kernels.
    """
    loops = [x for x in loops if len(x.marks) >= _LEAST_STEPS]
    heaviest = max((x.weight for x in loops), default=0)
    loops = [x for x in loops if x.weight >= heaviest / 2]
    kernels = _NEARLY_ALL_KERNELS * max((x.kernels for x in loops), default=0)
    regular = [x for x in loops if x.regular_share >= (_MOSTLY_REGULAR if x.meets_host else _REGULAR)]
    if not (regular := [x for x in regular if x.meets_host or x.kernels >= kernels]):
        return max(loops, key=lambda x: x.regular_share, default=None)
    shortest = min(x.launches for x in regular)
    return max((x for x in regular if x.launches < _LIKE_LENGTH * shortest), key=lambda x: x.weight)


def _may_be_layers(loop: _Loop, all_kernels: int) -> bool:
    """Of a run that has only one or two steps."""
    return not loop.meets_host and len(loop.marks) < _MOST_LAYERS and loop.kernels < all_kernels / 2


def _is_apart(loop: _Loop, main: _Loop) -> bool:
    """Whether it is other work, before the main loop or after it."""
    is_outside = loop.marks[0] >= main.marks[-1] or loop.marks[-1] <= main.marks[0]
    return (
        bool(is_outside) and len(loop.marks) > _LEAST_STEPS and loop.kernels >= min(_OTHER_LOOP_KERNELS, main.kernels)
    )


def _warm_up_steps(durations: np.ndarray) -> int:
    """The first steps compile, load modules and fill caches. They end where their excess over the later ones does."""
    half = len(durations) // 2
    excess = np.cumsum(durations[:half] - _WARMING_UP * durations[half:].mean())
    counts = np.arange(1, half + 1)
    is_mostly_slow = 2 * np.cumsum(np.diff(excess, prepend=0) > 0) > counts  # or else it is a pause, which stays in
    return int(np.argmax(np.append(0, excess * (is_mostly_slow | (counts <= _FIRST_STEPS)))))


def _gpu_time_around(steps: Steps, processes: Sequence[Process]) -> np.ndarray:
    """Before the steps, within them and after them."""
    parts = (np.bincount(np.digitize(x.work.start, steps.judged), x.work.end - x.work.start, 3) for x in processes)
    return sum(parts, np.zeros(3))
