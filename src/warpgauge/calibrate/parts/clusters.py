"""Bulk copies (TMA), and the shared memory of another block of a cluster."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from warpgauge.calibrate.kernels import load_kernels
from warpgauge.calibrate.part import Part, Result, Samples
from warpgauge.gpu.occupancy import limits_of
from warpgauge.gpu.tables import Table
from warpgauge.kernel.generations import number_of

if TYPE_CHECKING:
    from warpgauge.device.card import Card
    from warpgauge.device.facts import Facts

_ROUNDS, _LINE_BYTES = 64, 128  # as in the kernels
_TRIPS, _THREADS, _BYTES_EACH = 512, 1024, 16
_FIRST_ARCH = 90


def collect(card: Card) -> Samples:
    if number_of(card.facts.arch) < _FIRST_ARCH:
        return {}
    module, blocks = load_kernels(card, __file__), card.facts.sms // 2 * 2
    most_bytes = limits_of(card.facts.arch).shared_bytes_per_sm // 2
    with card.allocate(_ROUNDS * _LINE_BYTES) as lines, card.allocate(4 * max(3 * _ROUNDS, blocks)) as out:

        def in_pairs(name: str, threads: int, argument: int) -> list[int]:
            # So much shared memory that each block has an SM to itself.
            module.function(name).launch(blocks, threads, np.uint32(argument), out, cluster=2, shared=most_bytes)
            return out.download(np.uint32, blocks).tolist()

        module.function("time_bulk").launch(1, 1, lines, out)
        return {
            "copies": out.download(np.uint32, 3 * _ROUNDS).reshape(-1, 3).tolist(),
            "own": in_pairs("time_chain", 1, 0),
            "remote": in_pairs("time_chain", 1, 1),
            "stream": in_pairs("time_stream", _THREADS, _TRIPS),
            "barrier": in_pairs("time_barrier", 32, _TRIPS),
        }


def fit(samples: Samples, facts: Facts, known: Mapping[str, float]) -> Result:
    if not samples:
        return Result()
    load, copy, burst = map(float, np.median(samples["copies"], axis=0))
    own, remote = (float(np.median(samples[name])) / _ROUNDS for name in ("own", "remote"))
    rate = _TRIPS * _THREADS * _BYTES_EACH / float(np.median(samples["stream"]))
    values = {
        "l1.bulk_cycles": copy - load - known["latencies.shared"],  # the wait at the mbarrier is counted apart
        "l1.remote_cycles": remote - own,
        "l1.remote_bytes_per_cycle": rate,
    }
    rows = (
        ("A load from L2", load),
        ("A bulk copy of the same line, with its wait", copy),
        ("Each further copy of a burst", (burst - copy) / (_ROUNDS - 1)),
        ("A load from the block's own shared memory", own),
        ("A load from another block's", remote),
        ("A cluster's barrier", float(np.median(samples["barrier"])) / _TRIPS),
    )
    table = Table("clusters", "Bulk copies and clusters", ("What", "Cycles"), tuple((x, round(y, 1)) for x, y in rows))
    return Result(values, (table,))


PART = Part("clusters", "Bulk copies and clusters", collect, fit, order=60, on_request=True)
