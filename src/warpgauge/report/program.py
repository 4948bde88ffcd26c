"""A whole program's prediction in the terminal."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from warpgauge.base.phrases import printable
from warpgauge.gpu.tables import Table
from warpgauge.programs.run.records import HOST, KernelTotal, ProgramPrediction, Share, StepTotal
from warpgauge.report.explanations import TRACED
from warpgauge.report.tables import drawn, print_parts
from warpgauge.report.terminal import advice_rows, error_rows, labelled, warning_rows
from warpgauge.report.text import duration, percent, short_name, size

_NAME_COLUMNS = 48
_MEANINGLESS = "This run was for timing only. The program's output and the files that it wrote mean nothing."
_ESTIMATES = "Rows marked * are library estimates: from a model of cuBLAS, cuDNN or cuRAND, and not from their code."
_STEP_LIMITERS = {
    "gpu": "The GPU limits it",
    "launching": "Launching limits it, at the speed of this machine's CPU",
}
_MOST_STEP_ROWS = 15
COPIES = {
    "to_device": "To the device",
    "to_host": "To the host",
    "on_device": "On the device",
    "memset": "Memset",
    "to_peer": "To another GPU",
}


def print_program(result: ProgramPrediction) -> None:
    print_parts(_parts(result))


def _parts(result: ProgramPrediction) -> Iterator[RenderableType]:
    yield from total_parts(result)
    yield from (part for table in program_tables(result) for part in (Text(), drawn(table)))
    for kernel in result.kernels:
        if notes := list(kernel_notes(kernel)):
            yield from (Text(f"\n{short_name(printable(kernel.name), 2 * _NAME_COLUMNS)}", "bold"), labelled(notes))
    if result.warnings:
        yield from (Text(), labelled(warning_rows(result.warnings)))
    if saved := [x for kernel in result.kernels for x in kernel.captures]:
        first = printable(shlex.quote(saved[0]))
        yield Text(f"\n{_counted(len(saved), 'capture', 's')}. For one launch's report: warpgauge predict {first}")


def total_parts(result: ProgramPrediction) -> Iterator[RenderableType]:
    status = result.exit_status
    ending = "stopped" if result.stopped else f"exit status {status}" if status >= 0 else f"killed by signal {-status}"
    yield Text.assemble("\n", (printable(result.program), "bold"), f"\n{printable(result.gpu)}, {ending}\n")
    launching_us = result.launch_time_us + result.overlap_us
    rest = f"{'-' * (launching_us < 0)}{duration(abs(launching_us))}"
    hidden = ", less the start-up that queued kernels hide" * (launching_us < 0)
    overlap = f"-{duration(result.overlap_us)} for work that runs at the same time"
    launches = _counted(sum(x.launches for x in result.kernels), "launch", "es")
    doubts = {
        "the program was cut short": bool(result.stopped) or status < 0,
        "some work is left out": result.lacks_work,
        "the code is another generation's": bool(result.foreign_arch),
        "stale results were used": any(result.timing_only or x.needed_by != (HOST,) for x in result.stale)
        or (bool(result.stale) and not result.stopped),
    }
    in_doubt = "; ".join(doubt for doubt, holds in doubts.items() if holds)
    scope = (
        "without the host's own computing" if result.host_time_us is None else "with start-up and the host's computing"
    )
    reserved = f", of {size(result.peak_reserved_bytes)} that PyTorch reserved" if result.peak_reserved_bytes else ""
    has_estimates = any(x.is_library_estimate for x in result.kernels)
    yield labelled([
        *([("Stopped", Text(printable(result.stopped), "yellow"))] if result.stopped else []),
        *(("Fault", Text(printable(x), "red")) for x in result.faults),
        *([("Output", Text(_MEANINGLESS, "yellow"))] if result.timing_only else []),
        *(_step_rows(result.step) if result.step else []),
        ("Total", Text.assemble((duration(result.total_time_us), "bold"), f", {scope}")),
        *([("In doubt", Text(f"{in_doubt.capitalize()}. See the warnings.", "yellow"))] if in_doubt else []),
        ("Kernels", f"{duration(result.kernel_time_us)} in {launches}"),
        *([("Measured", _measured(result))] if result.measured_on else []),
        ("Copies", duration(result.copy_time_us)),
        ("Launching", f"{rest} for {'the script, ' * (result.host_time_us is not None)}calls and waits{hidden}"),
        *([("Overlap", overlap)] if result.overlap_us else []),
        *([("Memory", f"{size(result.peak_memory_bytes)} at its peak{reserved}")] if result.peak_memory_bytes else []),
        *([("Note", _ESTIMATES)] if has_estimates else []),
    ])  # fmt: skip


def _step_rows(step: StepTotal) -> Iterator[tuple[str, str | Text]]:
    launches = _counted(step.launches, "launch", "es")
    yield "Step", Text.assemble((duration(step.time_us), "bold"), f" in {launches}, made {step.count:,} times")
    yield "", f"{_STEP_LIMITERS[step.limiter]}: the GPU is busy for {percent(step.busy_us / step.time_us)} of it"
    yield "Start-up", f"{duration(step.start_up_us)} from the first CUDA call to the first step"


def _measured(result: ProgramPrediction) -> str:
    time_us = sum(x.measured_us or 0 for x in result.kernels)
    return f"{duration(time_us)} in kernels on the {result.measured_on}. {TRACED}"


def program_tables(result: ProgramPrediction, name_columns: int = _NAME_COLUMNS) -> Iterator[Table]:
    if step := result.step:
        marked = {x.name for x in result.kernels if x.is_library_estimate}
        kernels = [(_marked(short_name(x.name, name_columns), x.name in marked), x) for x in step.kernels]
        yield _step_table("step_kernels", "Kernel", kernels, step)
        yield _step_table("step_lines", "Line", [(_line_name(x.name, name_columns), x) for x in step.lines], step)
    if result.kernels:
        columns: tuple[str, ...] = ("Kernel", "Launches", "Time", "Share", "Each", "Limiter")
        rows = tuple(_row(x, result.kernel_time_us, name_columns) for x in result.kernels)
        if result.measured_on:
            times = [duration(x.measured_us) if x.measured_us else "" for x in result.kernels]
            columns, rows = (*columns, "Measured"), tuple((*x, y) for x, y in zip(rows, times, strict=True))
        yield Table("kernels", "Kernels, by total time", columns, rows)
    if result.copies:
        copies = tuple(
            (COPIES[x.kind] + ", pinned" * x.pinned, x.count, size(x.bytes), duration(x.time_us)) for x in result.copies
        )
        yield Table("copies", "Copies", ("Kind", "Count", "Size", "Time"), copies)


def _step_table(name: str, subject: str, shares: list[tuple[str, Share]], step: StepTotal) -> Table:
    if rest := [x for _, x in shares[_MOST_STEP_ROWS:]]:
        others = Share("", sum(x.launches for x in rest), sum(x.time_us for x in rest))
        shares = [*shares[:_MOST_STEP_ROWS], (f"{len(rest):,} more", others)]
    rows = tuple((title, x.launches, duration(x.time_us), percent(x.time_us / step.time_us)) for title, x in shares)
    return Table(name, f"One step, by {subject.lower()}", (subject, "Launches", "Time", "Share"), rows)


def _line_name(line: str, columns: int) -> str:
    """The end of a path tells most."""
    return (line if len(line) <= columns else f"...{line[3 - columns :]}") or "no line of Python"


def _marked(name: str, is_estimate: bool) -> str:
    return f"{name} *" if is_estimate else name


def _counted(count: int, noun: str, plural_ending: str) -> str:
    return f"{count:,} {noun}{plural_ending * (count != 1)}"


def _row(kernel: KernelTotal, total_us: float, name_columns: int) -> tuple[str | int, ...]:
    name = _marked(short_name(kernel.name, name_columns), kernel.is_library_estimate)
    if kernel.time_us is None:
        return name, kernel.launches, "", "", "", "not predicted"
    times = duration(kernel.time_us), percent(kernel.time_us / total_us), duration(kernel.time_us / kernel.launches)
    return name, kernel.launches, *times, kernel.limiter or ""


def kernel_notes(kernel: KernelTotal) -> Iterator[tuple[str, str | Text]]:
    yield from advice_rows(kernel.findings, 1)
    yield from error_rows(kernel.error)
    if 0 < kernel.predicted_launches < kernel.launches:
        how = "scaled from those by their measured times" if kernel.measured_us else "interpolated"
        yield "Note", f"{kernel.predicted_launches:,} of its launches were predicted, and the rest {how}."
    yield from warning_rows(kernel.warnings)
