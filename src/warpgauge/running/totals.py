"""Adds up what a program asked of its GPU."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from warpgauge.predictor import completed, unvalidated
from warpgauge.running.build import Executable
from warpgauge.running.contents import OVER_BUDGET
from warpgauge.running.device import HOST, Device
from warpgauge.running.history import History
from warpgauge.running.records import CopyTotal, KernelTotal, ProgramPrediction, Stale
from warpgauge.running.session import Ending
from warpgauge.running.timeline import Timeline

ADVISED_KERNELS = 10
_NAMES_SHOWN, _LONGEST_NAME = 6, 60


def totals(
    device: Device, name: str, executable: Executable, ending: Ending, budget: int, advice: bool
) -> ProgramPrediction:
    histories = sorted(device.histories.values(), key=lambda x: -x.total_us)
    kernels = tuple(_kernel(x, advice and rank < ADVISED_KERNELS) for rank, x in enumerate(histories))
    copies = tuple(
        CopyTotal(kind, pinned, len(each), sum(x[0] for x in each), sum(x[1] for x in each))
        for (kind, pinned), each in device.copies.items()
    )
    timeline = Timeline(device.gpu)
    for event in device.events:
        event(timeline)
    timeline.wait()
    kernel_us, copy_us = sum(x.time_us or 0.0 for x in kernels), sum(x.time_us for x in copies)
    over_budget = f"Computing them needs more than the budget of {budget:,} warp instructions."
    stale = tuple(
        Stale(source, over_budget if reason == OVER_BUDGET else reason, tuple(needed_by))
        for (source, reason), needed_by in device.stale.items()
    )
    warnings = (*unvalidated(device.gpu), *_doubts(device, kernels, stale, ending), *executable.warnings)
    return ProgramPrediction(
        program=name,
        gpu=device.gpu.title,
        compile_command=executable.command,
        exit_status=ending.status,
        stopped=ending.stopped or None,
        kernels=kernels,
        copies=copies,
        kernel_time_us=kernel_us,
        copy_time_us=copy_us,
        launch_time_us=timeline.host_us - kernel_us - copy_us,
        total_time_us=timeline.host_us,
        executed_instructions=budget - max(device.memory.executor.left, 0),
        stale=stale,
        uncovered=ending.uncovered,
        warnings=(*warnings, *device.warnings),
    )


def _kernel(history: History, advice: bool) -> KernelTotal:
    entries, exhibit, by_limiter = history.entries.values(), history.costliest(), Counter[str]()
    for entry in entries:
        if nearest := history.nearest(entry):
            by_limiter[nearest.prediction.limiter] += entry.count * history.time_us(entry)  # type: ignore[operator, assignment]
    example = completed(exhibit.case, exhibit.entry.own.prediction, advice) if exhibit and exhibit.entry.own else None
    # Those of its other launches differ only in their numbers.
    warnings = {" ".join(x.split()[:5]): x for sample in history.samples for x in sample.prediction.warnings}
    return KernelTotal(
        name=history.kernel.name,
        launches=history.launches,
        time_us=history.total_us if example else None,
        limiter=max(by_limiter, key=by_limiter.__getitem__, default=None),
        findings=example.findings if example else (),
        predicted_launches=sum(x.count for x in entries if x.own),
        example=example,
        captures=tuple(x.capture for x in history.samples if x.capture),
        warnings=tuple(warnings.values()),
        error=history.failures[0] if history.failures else None,
    )


def _names(names: list[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(x if len(x) < _LONGEST_NAME else f"{x.partition('<')[0]}<...>" for x in names[:_NAMES_SHOWN]) + (
        f" and {rest} more" if rest > 0 else ""
    )


def _doubts(
    device: Device, kernels: tuple[KernelTotal, ...], stale: tuple[Stale, ...], ending: Ending
) -> Iterator[str]:
    if ending.stopped:
        yield f"The program was stopped, so the totals cover only its start. {ending.stopped}"
    elif ending.status:
        how = f"was killed by signal {-ending.status}" if ending.status < 0 else f"exited with status {ending.status}"
        yield f"The program {how}. The totals cover what it did until then."
    if not kernels:
        yield "The program launched no kernel. Check its output, and its arguments after --."
    if failed := [x.name for x in kernels if x.time_us is None]:
        yield f"The totals leave out kernels that could not be predicted: {_names(failed)}."
    if ending.uncovered:
        calls = ", ".join(f"{name} ({count:,})" for name, count in ending.uncovered.items())
        yield f"These calls are not covered. They did nothing, and their time is left out: {calls}."
    for reason in dict.fromkeys(x.reason for x in stale):
        group = [x for x in stale if x.reason == reason]
        needing = list(dict.fromkeys(name for x in group for name in x.needed_by))
        text = f"The results of {_names([x.source for x in group])} are stale. {reason}"
        if HOST in needing:
            text += " The host was given older values, so its output is wrong, "
            text += "and a loop that they end may have run too few or too many times."
        if steered := [x for x in needing if x != HOST]:
            text += f" Branches or addresses of {_names(steered)} depend on them, so those times are in doubt."
        yield text + " Raise --budget, or use a smaller input." * ("the budget of" in reason)
    if len(device.streams) > 1:
        yield f"Kernels run in {len(device.streams)} streams. The total puts all work in one queue, without overlap."
