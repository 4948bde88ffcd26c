"""Fits the libraries' costs to most of the readings, and judges them on the rest."""

import statistics
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence

from warpgauge.engine.libraries.records import Attention, BatchNorm, Convolution, Product, Streaming, Work
from warpgauge.engine.libraries.times import HOST_FIELDS, library_time
from warpgauge.gpu.description import override
from warpgauge.gpu.fields import build
from warpgauge.gpu.records import Gpu
from warpgauge.gpu.tables import Cell, Fit, Table
from warpgauge.hardware.calibrate.part import Known, Result, Samples
from warpgauge.hardware.calibrate.parts.libraries.costs import fit_costs
from warpgauge.hardware.calibrate.parts.libraries.readings import Reading, from_tables
from warpgauge.hardware.device.facts import Facts

_HELD_OUT_ONE_IN = 4
_ALL = "All"
_TITLES = {
    Product: "Matrix products",
    Convolution: "Convolutions",
    Attention: "Attention",
    BatchNorm: "Batch norms",
    Streaming: "Dot products, random numbers",
}
_COLUMNS = "Calls", "Fitted", "Error, %", "Held out", "Their error, %", "Its median", "Its 90th percentile"


def is_held_out(work: Work) -> bool:
    """By its sizes alone, so that a layer's gradients and its twins of other types are held out with it."""
    match work:
        case Product():
            sizes = *sorted((work.m, work.n, work.k)), work.batch
        case Convolution():
            sizes = work.batch, work.in_channels, work.out_channels, *work.size
        case Attention():
            sizes = work.batch, work.heads, work.queries, work.keys, work.head_size
        case BatchNorm():
            sizes = work.batch, work.channels, work.pixels
        case Streaming():
            sizes = work.read_bytes, work.written_bytes
    return zlib.crc32(repr(sizes).encode()) % _HELD_OUT_ONE_IN == 0


def result_of(samples: Samples, facts: Facts, known: Known) -> Result:
    readings = list(from_tables(samples["calls"]))
    fitted = [reading for reading in readings if not is_held_out(reading.work)]
    gpu = build({**known, "arch": facts.arch}, name="", title="")
    values = fit_costs(gpu, fitted)
    gpu = override(gpu, values)
    values |= _host_costs(gpu, fitted, samples["addition_host_us"])
    errors: dict[tuple[str, bool], list[float]] = defaultdict(list)
    for work, time_us, *_ in readings:
        error = abs(library_time(gpu, work).time_us / time_us - 1)
        for title in (_TITLES[type(work)], _ALL):
            errors[title, is_held_out(work)].append(error)
    table = Table("libraries", "Mean error of the times of library calls", _COLUMNS, tuple(_rows(errors)))
    held_out_error = round(statistics.fmean(errors[_ALL, True]), 4)
    fit = Fit("Library calls", "tiles, waves and ceilings", {"costs": len(values)}, held_out_error)
    return Result(values, (table,), (fit,))


def _host_costs(gpu: Gpu, readings: Sequence[Reading], addition_us: float) -> dict[str, float]:
    """An addition of two tensors takes PyTorch's dispatch and one launch."""
    beyond_us = defaultdict(list)
    for work, _, host_us, _ in readings:
        if host_us is not None:
            launches_us = (library_time(gpu, work).kernels - 1) * gpu.bus.launch_us
            beyond_us[HOST_FIELDS[type(work)]].append(host_us - addition_us - launches_us)
    return {f"libraries.host.{field}": max(round(statistics.median(x), 1), 0.0) for field, x in beyond_us.items()}


def _rows(errors: dict[tuple[str, bool], list[float]]) -> Iterator[tuple[Cell, ...]]:
    for title in (*_TITLES.values(), _ALL):
        fitted, held = errors[title, False], sorted(errors[title, True])
        if fitted and held:
            shares = (
                statistics.fmean(fitted),
                statistics.fmean(held),
                statistics.median(held),
                held[len(held) * 9 // 10],
            )
            fitted_error, *held_errors = (round(100 * share, 1) for share in shares)
            yield title, len(fitted), fitted_error, len(held), *held_errors
