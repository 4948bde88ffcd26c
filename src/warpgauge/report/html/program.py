"""The page of `run`."""

from __future__ import annotations

from collections.abc import Iterator

from rich.text import Text

from warpgauge.base.phrases import printable
from warpgauge.programs.run.records import KernelTotal, ProgramPrediction
from warpgauge.report.html.blocks import Block, Page, Section, Tabs, left_out, remark
from warpgauge.report.html.boxes import Box, boxes_chart
from warpgauge.report.html.charts import BLUE, GREY, ORANGE, Bar, axis, bars, hover_name, label, rows_axis
from warpgauge.report.html.prediction import compiled_with, details, overview
from warpgauge.report.html.translate import MOST_ROWS, NAME_CHARACTERS, translated
from warpgauge.report.program import COPIES, kernel_notes, program_tables, total_parts
from warpgauge.report.tables import drawn
from warpgauge.report.terminal import labelled, warning_rows
from warpgauge.report.text import duration, percent, short_name

_MOST_BARS, _MOST_KERNELS, _MOST_INSTRUCTIONS = 20, 10, 1000
_ROW_PIXELS = 26
_KINDS = {"kernel": "Kernel", **COPIES}
_COLOURS = dict(zip(_KINDS.values(), ("#9cc4e8", "#f8cd8c", "#e4a27a", "#c3b1e1", "#d3d8de", "#e6d98a"), strict=True))


def page_of(result: ProgramPrediction) -> Page:
    explained = [x for x in result.kernels if x.example]
    panels = [Section(label(x.name), _kernel(x)) for x in explained[:_MOST_KERNELS]]
    tabs = [Tabs(panels), *left_out(len(panels), len(explained), "kernels, the cheapest")] if panels else []
    blocks = [
        *totals(result),
        Section("Where the time goes", [*_times(result), *tables(result, MOST_ROWS)]),
        Section("Timeline", list(_timeline(result))),
        Section("Each kernel", tabs),
        *compiled_with(result.compile_command),
    ]
    return Page("run", result.program, blocks)


def totals(result: ProgramPrediction) -> list[Block]:
    """With every warning and error, the kernels' too."""
    notes = warning_rows(result.warnings)
    for kernel in result.kernels:
        name = short_name(printable(kernel.name), NAME_CHARACTERS)
        own = (x for x in kernel_notes(kernel) if x[0] in ("Error", "Warning"))
        notes += [(kind, Text.assemble((name, "bold"), ": ", text)) for kind, text in own]
    return translated([*total_parts(result), labelled(notes)])


def tables(result: ProgramPrediction, most_rows: int) -> list[Block]:
    return translated(map(drawn, program_tables(result, NAME_CHARACTERS)), most_rows)


def _times(result: ProgramPrediction) -> Iterator[Block]:
    kernels = [(x.name, x.time_us, BLUE) for x in result.kernels if x.time_us]
    if rest := kernels[_MOST_BARS:]:
        kernels[_MOST_BARS:] = [(f"{len(rest):,} more kernels", sum(x[1] for x in rest), BLUE)]
    parts = [*kernels, *((COPIES[x.kind] + ", pinned" * x.pinned, x.time_us, ORANGE) for x in result.copies)]
    launching_us = result.launch_time_us + result.overlap_us
    parts += [("Launching", launching_us, GREY)] * (launching_us > 0)
    if parts:
        items = [Bar(name, time_us, duration(time_us), colour) for name, time_us, colour in parts]
        yield bars("Predicted time", "Kernels are blue, and copies orange.", items, "us")


def _timeline(result: ProgramPrediction) -> Iterator[Block]:
    schedule = result.schedule
    if not schedule.busy:
        return
    boxes = []
    filled: dict[tuple[int, float], float] = {}  # of each slice's height
    for x in schedule.busy:
        kind = _KINDS[x.kind]
        floor = filled.get((x.row, x.start_us), 0.0) if schedule.is_sliced else 0.0
        filled[x.row, x.start_us] = ceiling = min(floor + x.share, 1)
        time = f"{percent(x.share)} of {duration(x.time_us)}" if schedule.is_sliced else duration(x.time_us)
        details = f"{hover_name(x.name)}\n{kind}, {time}".strip()
        boxes.append(Box(kind, x.row, x.start_us / 1e6, x.time_us / 1e6, x.name, details, floor, ceiling))
    host = "a host that takes no time between its calls" if result.host_time_us is None else "this machine as the host"
    yield boxes_chart(
        "What runs when",
        f"As predicted for {host}. Work that shares the GPU takes longer here than in the tables. Drag to zoom in, and "
        "double-click to return.",
        boxes,
        _COLOURS,
        xaxis=axis("Seconds from the start", range=[0, result.total_time_us / 1e6]),
        yaxis=rows_axis(schedule.rows),
        margin={"l": 20, "r": 20, "t": 30, "b": 45},
        height=80 + _ROW_PIXELS * len(schedule.rows),
    )
    if schedule.is_sliced:
        yield remark("There is too much work to show one by one. Each slice of time is filled as far as it is busy.")


def _kernel(kernel: KernelTotal) -> list[Block]:
    assert kernel.example and kernel.time_us is not None
    which = f"This is one of the costliest of its {kernel.launches:,} launches, which take {duration(kernel.time_us)}."
    notes = [text for kind, text in kernel_notes(kernel) if kind == "Note"]
    heading, *summary = overview(kernel.example)
    return [
        heading,
        *[remark(" ".join(map(str, [which, *notes])))] * (kernel.launches > 1),
        *summary,
        *details(kernel.example, _MOST_INSTRUCTIONS),
    ]
