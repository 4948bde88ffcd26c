"""Adds up what sampled blocks did to totals for the grid."""

import numpy as np

from warpgauge.engine.emulate.records import Execution
from warpgauge.engine.sample.records import Blocks, Count
from warpgauge.engine.sample.tally import block_sizes, tally
from warpgauge.launch.records import Launch

_EQUAL = -1.0  # in place of a weight that is not known yet


class GridTotals:
    """Adds up executions to totals for the grid.

    A block comes with a weight of its own, or is one of the "equal" blocks, which share the rest of the grid equally.
    """

    def __init__(self, launch: Launch) -> None:
        self.work = 0
        self.equal_blocks = 0
        self._grid_blocks = launch.blocks
        self._weighted_counts = Count.zeros(len(launch.kernel.instructions))
        self._equal_counts = Count.zeros(len(launch.kernel.instructions))
        self._blocks: list[np.ndarray] = []  # for each execution, a row for each field of `Blocks`

    def add(self, execution: Execution, weights: np.ndarray | None = None) -> None:
        if weights is None:
            weights = np.full(execution.blocks.size, _EQUAL)
            self.equal_blocks += execution.blocks.size
            _accumulate(self._equal_counts, execution, np.ones(execution.blocks.size))
        else:
            _accumulate(self._weighted_counts, execution, weights)
        self._blocks.append(np.stack([execution.blocks, weights, *block_sizes(execution)]))
        self.work += execution.work

    @property
    def _equal_weight(self) -> float:
        weighted = sum(weights.clip(0).sum() for _, weights, *_ in self._blocks)
        return (self._grid_blocks - weighted) / max(self.equal_blocks, 1)

    def counts(self) -> np.ndarray:
        """A `Count` for each instruction."""
        totals = self._weighted_counts.view(np.float64) + self._equal_weight * self._equal_counts.view(np.float64)
        return totals.view(Count.dtype)

    def blocks(self) -> Blocks:
        indices, weights, work, depth = np.concatenate(self._blocks, axis=1)
        return Blocks(indices.astype(np.int64), np.where(weights == _EQUAL, self._equal_weight, weights), work, depth)

    def standard_error(self) -> float:
        """The relative standard error of the equal blocks' mean work, which is zero once all of them have run."""
        _, weights, work, _ = np.concatenate(self._blocks, axis=1)
        work = work[weights == _EQUAL]
        unseen_share = 1 - 1 / max(self._equal_weight, 1)
        return float(work.std() / work.mean() * np.sqrt(unseen_share / work.size))


def _accumulate(counts: np.ndarray, execution: Execution, weights: np.ndarray) -> None:
    counts.view(np.float64)[:] += tally(execution, weights, counts.size).view(np.float64)
