"""Time, cut into cells at every moment at which something changes. Sums over intervals are then differences."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from warpgauge.base.arrays import distinct


class Cells(NamedTuple):
    """For each interval, its first cell and the one after its last."""

    first: np.ndarray
    after: np.ndarray

    def where(self, chosen: np.ndarray) -> Cells:
        return Cells(self.first[chosen], self.after[chosen])


class Grid:
    def __init__(self, moments: Iterable[np.ndarray]) -> None:
        self.edges = distinct(np.concatenate(list(moments)))
        self.edges = np.append(self.edges, self.edges[-1])  # an empty last cell, so that every moment has one
        self.seconds = np.diff(self.edges) / 1e9

    def cell_at(self, moments: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges, moments).astype(np.int32)

    def cells(self, starts: np.ndarray, ends: np.ndarray) -> Cells:
        return Cells(self.cell_at(starts), self.cell_at(ends))

    def count(self, cells: Cells) -> np.ndarray:
        """How many of the intervals cover each cell."""
        changes = np.bincount(cells.first, minlength=len(self.seconds))
        changes -= np.bincount(cells.after, minlength=len(self.seconds))
        return np.cumsum(changes, dtype=np.int32)

    def total(self, weights: np.ndarray) -> float:
        return float(np.sum(self.seconds * weights))

    def within(self, cells: Cells, weights: np.ndarray) -> np.ndarray:
        """The weighted seconds in each interval."""
        sums = np.zeros(len(self.edges))
        np.multiply(self.seconds, weights, out=sums[1:])
        np.cumsum(sums, out=sums)
        result = sums[cells.after]
        result -= sums[cells.first]
        return result

    def shared(self, cells: Cells, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Splits each cell's weighted seconds among the intervals that cover it. Also says which are covered."""
        count = self.count(cells)
        return self.within(cells, weights / np.maximum(count, 1)), count > 0
