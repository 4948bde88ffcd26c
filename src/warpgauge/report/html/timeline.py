"""A profile's timeline: a few lanes for each rank or process, all on one axis."""

from collections.abc import Iterator, Sequence

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.programs.profile.analysis import Analysis
from warpgauge.programs.profile.columns import groups, last_at
from warpgauge.programs.profile.lanes import Activity, Lane, Lanes
from warpgauge.programs.profile.process import Process
from warpgauge.report.html.blocks import Block, left_out, remark
from warpgauge.report.html.boxes import Box, boxes_chart
from warpgauge.report.html.charts import axis, hover_name, rows_axis
from warpgauge.report.text import percent, seconds

_LOOKS = {
    Activity.WORKING: ("At work", "#f8cd8c"),
    Activity.WAITING_FOR_CORE: ("Waiting for a core", "#c9915a"),
    Activity.CALLING: ("In a call to CUDA", "#9cc4e8"),
    Activity.WAITING: ("In a blocking call to CUDA", "#c3b1e1"),
    Activity.BLOCKED: ("Blocked", "#d3d8de"),
    Activity.IN_MPI: ("In MPI or NCCL", "#e4717a"),
    Activity.KERNEL: ("Kernel", "#6cc389"),
    Activity.COPY: ("Copy or memset", "#5fc4d0"),
    Activity.RANGE: ("NVTX range", "#e6d98a"),
    Activity.UNKNOWN: ("Not recorded", "#98a1ab"),
}
_MOST_PROCESSES, _MOST_THREADS, _MOST_LANES = 32, 4, 96
_MOST_BOXES, _MOST_IN_LANE, _MOST_SLICES = 12_000, 2000, 300
_ROW_PIXELS = 26


def timeline(analysis: Analysis) -> list[Block]:
    recording, lanes = analysis.recording, Lanes(analysis)
    first, last = recording.start, recording.end
    if first >= last:
        return []
    processes = _chosen(analysis)
    threads = {x: lanes.threads_of(x) for x in processes}
    most_threads = max(_MOST_THREADS, _MOST_PROCESSES // len(processes))
    titled = [
        (f"{x.name}, {lane.title}" if len(recording.processes) > 1 else lane.title, lane)
        for x in processes
        for lane in (*(lanes.thread(x, i) for i in threads[x][:most_threads]), *lanes.ranges(x), *lanes.gpus(x))
    ]
    shown, boxes, sliced = titled[:_MOST_LANES], list[Box](), 0
    most = min(_MOST_BOXES // len(shown), _MOST_IN_LANE)
    titles = []
    for row, (title, whole) in enumerate(shown):
        lane = _within(whole, first, last, recording.began)
        titles.append(f"{title}, {percent(_busy_share(lane, last - first))} busy" if lane.is_gpu else title)
        if np.count_nonzero(lane.activity != Activity.NOTHING) <= most:
            boxes += _pieces(lane, row, lanes.names)
        else:
            count = min(most // len(distinct(lane.activity)), _MOST_SLICES)
            edges = np.linspace(first - recording.began, last - recording.began, count + 1).astype(np.int64)
            boxes += _slices(lane, row, lanes.names, edges)
            sliced += 1
    drawn = boxes_chart(
        "What ran when",
        "The GPU's work and most calls to CUDA are exact, and the rest is sampled. A GPU's lane holds all streams of "
        "that process, and no other's work. Threads that mostly rest have no lane. Drag to zoom in on short events, "
        "and double-click to return.",
        boxes,
        dict(_LOOKS.values()),
        xaxis=axis("Seconds from the start", range=[(x - recording.began) / 1e9 for x in (first, last)]),
        yaxis=rows_axis(titles),
        margin={"l": 20, "r": 20, "t": 30, "b": 45},
        height=80 + _ROW_PIXELS * len(shown),
    )
    summed = remark(
        f"Single events are left out of {sliced} of the lanes, which have too many. There, each slice of time is "
        "filled to the share that each activity takes of it. --between FROM TO shows a part of the run in detail."
    )
    counts = [len(x) for x in threads.values()]
    return [
        drawn,
        *[summed] * bool(sliced),
        *left_out(len(processes), len(recording.processes), "processes, those that held up the others least"),
        *left_out(sum(min(x, most_threads) for x in counts), sum(counts), "threads that work"),
        *left_out(len(shown), len(titled), "lanes, from here on"),
    ]


def _chosen(analysis: Analysis) -> list[Process]:
    """The ranks proper in their order, and then the other processes."""
    blame = {x.process: x.stall_cause.sum() for x in analysis.ranks}

    def weight(process: Process) -> tuple[float, ...]:
        return process in blame, blame.get(process, 0), len(process.work.start), len(process.samples.time)

    chosen = sorted(analysis.recording.processes, key=weight, reverse=True)[:_MOST_PROCESSES]
    return sorted(chosen, key=lambda x: (x not in blame, x.rank.number if x.rank else -1, x.start))


def _within(lane: Lane, first: int, last: int, origin: int) -> Lane:
    edges = lane.edges.clip(first, last) - origin
    kept = np.flatnonzero(np.diff(edges))
    return lane._replace(edges=np.append(edges[kept], edges[-1]), activity=lane.activity[kept], name=lane.name[kept])


def _busy_share(lane: Lane, window_ns: int) -> float:
    """Of the time that was recorded, as in the verdict."""
    times, is_unknown = np.diff(lane.edges), lane.activity == Activity.UNKNOWN
    return times[~is_unknown & (lane.activity != Activity.NOTHING)].sum() / max(window_ns - times[is_unknown].sum(), 1)


def _pieces(lane: Lane, row: int, names: Sequence[str]) -> Iterator[Box]:
    for piece in np.flatnonzero(lane.activity != Activity.NOTHING):
        start, end = lane.edges[piece : piece + 2].tolist()
        kind, name, time_s = _LOOKS[lane.activity[piece]][0], names[lane.name[piece]], (end - start) / 1e9
        yield Box(kind, row, start / 1e9, time_s, name, f"{hover_name(name)}\n{kind}, {seconds(time_s)}".strip())


def _slices(lane: Lane, row: int, names: Sequence[str], bounds: np.ndarray) -> Iterator[Box]:
    """Each activity's share of each slice, stacked. Picking some events would hide idleness, or make it up."""
    edges = distinct(np.concatenate([lane.edges, bounds.clip(lane.edges[0], lane.edges[-1])]))
    piece, times = last_at(lane.edges, edges[:-1]), np.diff(edges)
    for number, within in groups(last_at(bounds, edges[:-1])):
        (start, end), floor = bounds[number : number + 2].tolist(), 0.0
        for activity, own in groups(lane.activity[piece[within]]):
            if activity != Activity.NOTHING:
                by_name = np.bincount(lane.name[piece[within[own]]], times[within[own]])
                kind, share = _LOOKS[Activity(activity)][0], float(by_name.sum()) / (end - start)
                details = f"{kind}: {percent(share)} of {seconds((end - start) / 1e9)}"
                details += f"\nmost in {hover_name(names[int(by_name.argmax())])}" * bool(by_name.argmax())
                yield Box(kind, row, start / 1e9, (end - start) / 1e9, "", details, floor, floor + share)
                floor += share
