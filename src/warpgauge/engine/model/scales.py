"""From the simulated blocks to the grid. Where blocks differ, each kind of work has a factor of its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from warpgauge.engine.sample.records import Trace
from warpgauge.engine.sample.tally import counts_of


class Scales(NamedTuple):
    instructions: float = 1.0
    sectors: float = 1.0
    read_sectors: float = 1.0
    written_sectors: float = 1.0
    wavefronts: float = 1.0  # of shared memory

    def times(self, factor: float) -> Scales:
        return Scales(*(factor * x for x in self))


def skew_of(trace: Trace) -> Scales:
    """How many times more of each kind the grid has for each instruction than the simulated blocks have."""
    grid = _totals(trace.counts)
    timed = _totals(counts_of(trace.sm_blocks, trace.counts.size))
    return Scales(*np.divide(grid, timed, out=np.ones(grid.size), where=timed > 0).tolist())


def _totals(counts: np.ndarray) -> np.ndarray:
    instructions, sectors, written, wavefronts = (
        counts[name].sum() for name in ("executions", "sectors", "written_sectors", "shared_wavefronts")
    )
    return np.array([instructions, sectors, max(sectors - written, 0), written, wavefronts]) / instructions
