"""Divides a grid into boxes of blocks that do the same, by running only the boxes' corners.

`emulate/variation.py` says when that is a proof. A box whose corners differ is halved along an axis on which they do.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from warpgauge.engine.emulate.records import BlockCount
from warpgauge.engine.sample.choose import Shape, linear

_CORNERS = np.array(list(itertools.product((False, True), repeat=3)))
_MOST_RUN_SHARE = 0.25  # of the grid, beyond which running all of it is simpler
_MOST_BOXES = 1 << 14


class Boxes(NamedTuple):
    """By box and axis: the coordinates of its first and of its last blocks."""

    low: np.ndarray
    high: np.ndarray

    @property
    def middles(self) -> np.ndarray:
        return (self.low + self.high) // 2

    @property
    def sizes(self) -> np.ndarray:
        return (self.high - self.low + 1.0).prod(axis=1)


def alike_boxes(grid: Shape, count: Callable[[np.ndarray], np.ndarray | None]) -> tuple[Boxes, np.ndarray] | None:
    """The boxes, and a `BlockCount` for each. `count` runs blocks, and gives None once that costs too much."""
    known = np.zeros(0, np.int64)
    counts = BlockCount.zeros(0)
    settled: list[tuple[np.ndarray, ...]] = []
    low = np.zeros((1, 3), np.int64)
    high = np.array([grid]) - 1
    while low.size:
        # The middle is no part of the proof. It guards against arithmetic that wraps round.
        places = np.concatenate([np.where(_CORNERS, high[:, None], low[:, None]), (low + high)[:, None] // 2], axis=1)
        blocks = linear(places, grid)
        new = np.setdiff1d(blocks, known)
        is_too_much = known.size + new.size > _MOST_RUN_SHARE * math.prod(grid) or len(low) > _MOST_BOXES
        if is_too_much or (found := count(new)) is None:
            return None
        order = np.argsort(known := np.concatenate([known, new]))
        known = known[order]
        counts = np.concatenate([counts, found])[order]
        own = counts[np.searchsorted(known, blocks)]
        fingerprints = own["fingerprint"]
        is_alike = (fingerprints == fingerprints[:, :1]).all(axis=1)
        is_whole_grid = not settled
        settled.append((low[is_alike], high[is_alike], own[is_alike, -1]))
        if is_whole_grid and not is_alike[0]:
            low, high = _faces_and_interior(grid)
        else:
            low, high = _halved(low[~is_alike], high[~is_alike], fingerprints[~is_alike, :-1])
    lows, highs, own_counts = (np.concatenate(x) for x in zip(*settled, strict=True))
    return Boxes(lows, highs), own_counts


def _faces_and_interior(grid: Shape) -> Boxes:
    """Where blocks differ, those at the ends of an axis mostly do, and halving would be slow to find them."""
    parts = [[(0, 0), (1, size - 2), (size - 1, size - 1)] if size > 2 else [(0, size - 1)] for size in grid]
    ends = np.array(list(itertools.product(*parts)))
    return Boxes(ends[..., 0], ends[..., 1])


def _halved(low: np.ndarray, high: np.ndarray, fingerprints: np.ndarray) -> Boxes:
    """Cuts each box across its longest axis among those along which its corners differ."""
    corners = fingerprints.reshape(-1, 2, 2, 2)
    differs = np.stack([np.diff(corners, axis=axis + 1).any(axis=(1, 2, 3)) for axis in range(3)], axis=1)
    differs |= ~differs.any(axis=1, keepdims=True)
    is_cut = np.arange(3) == ((high - low) * differs).argmax(axis=1)[:, None]
    middle = (low + high) // 2
    return Boxes(
        np.concatenate([low, np.where(is_cut, middle + 1, low)]), np.concatenate([np.where(is_cut, middle, high), high])
    )
