"""What is measured of a library call, and its form in a file of samples."""

import dataclasses
import typing
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from warpgauge.engine.libraries.records import Work
from warpgauge.hardware.calibrate.part import Samples

_KINDS = {kind.__name__: kind for kind in typing.get_args(Work)}


class Reading(NamedTuple):
    work: Work
    time_us: float
    host_us: float | None  # of the whole call from Python. A file that joins runs keeps only one host's
    workspace_bytes: int


def as_tables(readings: Iterable[Reading]) -> Samples:
    """A table for each kind of work. A row has the work's fields, and then what was measured."""
    tables: Samples = {}
    for work, *measured in readings:
        fields = dataclasses.asdict(work)
        table = tables.setdefault(type(work).__name__, {"fields": list(fields), "rows": []})
        table["rows"].append([*fields.values(), *measured])
    return tables


def from_tables(tables: Samples) -> Iterator[Reading]:
    for kind, table in tables.items():
        for *cells, time_us, host_us, workspace_bytes in table["rows"]:
            values = (tuple(cell) if isinstance(cell, list) else cell for cell in cells)
            work = _KINDS[kind](**dict(zip(table["fields"], values, strict=True)))
            yield Reading(work, time_us, host_us, workspace_bytes)
