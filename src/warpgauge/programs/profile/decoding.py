"""From a process's file to a Process. Every time is kept within the process's life, whatever the file says."""

import shlex

import numpy as np

from warpgauge.base.coded import Coded
from warpgauge.base.masking import masked
from warpgauge.programs.profile.calls import call_named
from warpgauge.programs.profile.columns import in_order, mapped
from warpgauge.programs.profile.gpu_work import GpuWork, gpus_of
from warpgauge.programs.profile.launchers import rank_of
from warpgauge.programs.profile.layout import COLLECTOR_THREADS, NOT_COUNTED, WHOLE_PROCESS, Kind, State
from warpgauge.programs.profile.paths import Paths
from warpgauge.programs.profile.process import MAIN_THREAD, Process, Samples, Spans, Usage
from warpgauge.programs.profile.process_file import ProcessFile
from warpgauge.programs.profile.stacks import Stacks
from warpgauge.programs.profile.symbols import Symbols

_NOTED_SHIFT_NS = 100_000


def process_of(file: ProcessFile, symbols: Symbols, paths: Paths) -> Process | None:
    """None for one that wrote too little to tell when it ran."""
    facts, records = {name: values[0] for name, values in file.facts.items()}, file.records
    numbers = [facts.get(x, "") for x in ("pid", "parent", "start_ns", "period_ns")]
    if not len(records[Kind.STATUS]) or not all(x.isascii() and x.isdigit() and len(x) < 20 for x in numbers):
        return None
    pid, parent, start, period_ns = (min(int(x), 2**62) for x in numbers)
    end, lost_cpu, lost_gpu, finished = records[Kind.STATUS][-1].tolist()
    end = min(max(end, start), 2**62)

    gpu = GpuWork(file)
    stacks = Stacks(file, symbols, paths, gpu.stub_names())
    raw_calls = in_order(records[Kind.CALL], "start")
    calls, ranges = (_spans(x, stacks, start, end) for x in (raw_calls, in_order(records[Kind.RANGE], "start")))
    kinds = mapped(calls.path, lambda path: call_named(paths.frames[path].function)).astype(np.uint8)
    tied = gpu.tie(calls, kinds, raw_calls["correlation"], paths, (start, end))
    trailing = tied.untraced[tied.untraced > tied.work.issued.max(initial=0)]
    traced_until = max(int(trailing[0]), int(tied.work.end.max(initial=0))) if len(trailing) else end

    warnings = [Coded("not_traced", problem) for problem in file.facts.get("problem", [])]
    if lost_cpu:
        warnings.append(
            Coded(
                "records_lost",
                f"{lost_cpu:,} samples or calls were lost, since they came faster than they were written.",
            )
        )
    if lost_gpu:
        warnings.append(
            Coded("records_lost", f"{lost_gpu:,} of the GPU's records were lost, or their work had not ended.")
        )
    if missing := len(tied.untraced) - len(trailing):
        warnings.append(
            Coded(
                "kernels_not_traced",
                f"{missing:,} launches have no record of their kernel, so the GPU was less idle than is shown.",
            )
        )
    if len(trailing) and len(tied.work.start):
        warnings.append(
            Coded(
                "kernels_not_traced",
                f"The last {len(trailing):,} launches have no record of their kernel, so the last "
                f"{(end - traced_until) / 1e9:.2f} s are left out of the GPU's figures.",
            )
        )
    if tied.shift_ns > _NOTED_SHIFT_NS:
        warnings.append(
            Coded(
                "gpu_clock_moved",
                f"The GPU's clock was moved by {tied.shift_ns / 1e3:,.0f} us, so that no work precedes its call.",
            )
        )
    if file.damaged_at is not None:
        warnings.append(
            Coded(
                "profile_damaged",
                f"{file.path.name} is damaged from byte {file.damaged_at:,} on. What comes before was read.",
            )
        )

    threads, samples = in_order(records[Kind.THREAD], "time").tolist(), in_order(records[Kind.SAMPLE], "time")
    thread_starts = {thread: min(max(time, start), end) for time, _, thread, _ in threads[::-1]}
    readings = in_order(records[Kind.USAGE], "time")
    return Process(
        host=facts.get("host", ""),
        pid=pid,
        parent=parent,
        command=shlex.join(masked(facts.get("command", "").removesuffix("\0").split("\0"))),
        rank=rank_of(facts),
        start=start,
        end=end,
        period_ns=max(period_ns, 1),
        finished=bool(finished),
        started_cuda="cuda" in facts,
        runs_python=bool(len(records[Kind.CODE])),
        thread_names={thread: file.text(name) for _, name, thread, _ in threads},
        thread_starts=thread_starts | {MAIN_THREAD: start},
        ticks=np.sort(records[Kind.TICK]["time"]).clip(start, end),
        samples=Samples(
            tick=samples["tick"].clip(start, end),
            time=samples["time"].clip(start, end),
            path=stacks.paths_of(samples["path"]),
            thread=samples["thread"].copy(),
            state=np.where(samples["state"] > max(State), State.ENDED, samples["state"]).astype(np.uint8),
        ),
        usage=_usage(readings, start, end),
        cpu_ns=_last_cpu_ns(readings, WHOLE_PROCESS),
        collector_cpu_ns=_last_cpu_ns(readings, COLLECTOR_THREADS) or 0,
        counts_core_waits=bool((readings["core_wait_ns"] > NOT_COUNTED).any()),
        calls=calls,
        call_kinds=kinds,
        call_blocks=tied.blocks,
        ranges=ranges,
        work=tied.work,
        gpus=gpus_of(file, facts.get("host", ""), np.unique(tied.work.device).tolist()),
        traced_until=traced_until,
        warnings=warnings,
    )


def _usage(readings: np.ndarray, start: int, end: int) -> Usage:
    readings = readings[readings["thread"] < COLLECTOR_THREADS]
    counts = (readings[name].clip(min=NOT_COUNTED, max=2**62) for name in ("cpu_ns", "core_wait_ns"))
    return Usage(readings["time"].clip(start, end), readings["thread"].copy(), *counts)


def _last_cpu_ns(readings: np.ndarray, thread: int) -> int | None:
    counts = readings["cpu_ns"][readings["thread"] == thread]
    return max(int(counts[-1]), 0) if len(counts) else None


def _spans(records: np.ndarray, stacks: Stacks, start: int, end: int) -> Spans:
    starts = records["start"].clip(start, end)
    return Spans(starts, records["end"].clip(starts, end), stacks.paths_of(records["path"]), records["thread"].copy())
