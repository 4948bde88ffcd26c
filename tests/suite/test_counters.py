"""Which launches Nsight Compute is given, and what is made of its table."""

import contextlib
import csv
import io
from unittest import mock

import numpy as np
import pytest

from warpgauge.suite import counters, profiled
from warpgauge.suite.benchmark import Array
from warpgauge.suite.catalog import all_benchmarks, cases_for
from warpgauge.suite.records import KernelTime, Row


def table(*launches):
    columns = ["Kernel Name", "Grid Size", counters._DURATION, *counters._METRICS]
    writer = csv.writer(text := io.StringIO("==PROF== Connected\n"), quoting=csv.QUOTE_ALL)
    text.seek(0, io.SEEK_END)
    writer.writerows([columns, [""] * len(columns)])
    writer.writerows([name, f"({grid}, 1, 1)", f"{ns:,}", *[value] * 12] for name, grid, ns, value in launches)
    return text.getvalue()


def test_our_kernels_are_weighted_by_the_run_and_a_librarys_by_the_profile():
    ours = Row("bfs", "1", {}, "ok", kernels=(KernelTime("a", 9, 90.0), KernelTime("b", 1, 10.0)))
    text = table(
        *[("hold", 1, 1, 0), ("a", 7, 1000, 10), ("a", 7, 3000, 30), ("b", 7, 5000, 75)],
        *[("hold", 2, 1, 0), ("_Z1fv", 7, 1000, 20), ("_Z1gv", 7, 3000, 60), ("_Z1hv", 7, 1, "n/a")],
        *[("hold", 3, 1, 0), ("a", 7, 1000, 10)],
    )
    rows = [ours, Row("gemm", "1", {}, "ok"), Row("cut short", "1", {}, "ok", kernels=ours.kernels)]
    found = counters.characters_in(text, rows, [all_benchmarks()[x] for x in ("bfs", "gemm", "bfs")])
    assert {name: x.utilization["dram"] for name, x in found.items()} == pytest.approx({"bfs": 0.3, "gemm": 0.5})
    assert found["gemm"].ipc == 50


def test_the_launches_with_most_of_the_blocks_are_profiled(monkeypatch):
    seen, card = [], mock.Mock()

    @contextlib.contextmanager
    def watched():
        seen.append("start")
        yield

    gpu = mock.MagicMock(launch=lambda kernel, grid, *_, **__: seen.append((kernel, grid)))
    gpu.empty = lambda shape, dtype: Array(0, tuple(np.atleast_1d(shape)), np.dtype(dtype))
    gpu.upload, card.profiled = lambda data: gpu.empty(data.shape, data.dtype), watched
    monkeypatch.setattr(profiled, "target_for", lambda *_: contextlib.nullcontext(gpu))
    profiled.profile(card, 4, *cases_for(["dwt2d/53_inverse"], 1, {"passes": 3}, 1))
    card.hold.assert_called_once_with(1, blocks=5)
    largest = max(x for x in seen if x != "start")
    assert [seen[at + 1] for at, x in enumerate(seen) if x == "start"][-3:] == [largest] * 3
