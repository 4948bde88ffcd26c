"""Samples an uneven grid by its census: blocks of about the same length form a class, and each class is sampled."""

import math
from dataclasses import dataclass

import numpy as np

from warpgauge.engine.emulate.machine import SkipAfter
from warpgauge.engine.emulate.records import Execution
from warpgauge.engine.sample import choose
from warpgauge.engine.sample.census import SKIP_AFTER, Census
from warpgauge.engine.sample.records import Blocks
from warpgauge.engine.sample.runner import Runner
from warpgauge.engine.sample.tally import block_instructions, block_sizes
from warpgauge.engine.sample.totals import GridTotals

_CLASS_RATIO = 1.25  # between a class's longest block and its shortest, unless that makes too many classes
_SAME_TRAFFIC = 0.1
_MOST_SAMPLED = 256
_FEWEST_SAMPLED = 4
_SAMPLE_WORK = 8_000_000
_MOST_LISTED = 1 << 19  # blocks, before light ones are joined
_MOST_ENTRIES = 1 << 15  # after that


@dataclass(frozen=True, eq=False)
class UnevenGrid:
    """Every block of the grid, or an even spread of them, in dispatch order."""

    indices: np.ndarray
    weights: np.ndarray  # these three are as in `Blocks`
    work: np.ndarray
    depth: np.ndarray
    sectors: np.ndarray
    effort: np.ndarray  # the emulator's work on a logged run

    @property
    def differs_in_traffic(self) -> bool:
        """Whether one block's accesses cannot stand for all the others'."""
        mean = np.average(self.sectors, weights=self.weights)
        spread = np.average(np.abs(self.sectors - mean), weights=self.weights)
        of_heavy_blocks = np.average(self.sectors * (self.sectors > 2 * mean), weights=self.weights)
        return bool(spread > _SAME_TRAFFIC * mean or of_heavy_blocks > 0)

    def position_of(self, blocks: np.ndarray) -> np.ndarray:
        return (np.searchsorted(self.indices, blocks, side="right") - 1).clip(0)

    def joined(self) -> Blocks:
        """With runs of light blocks as one entry each. A heavy block keeps an entry of its own."""
        depth = self.depth * self.weights
        total = np.cumsum(depth)
        quantum = total[-1] / _MOST_ENTRIES if self.indices.size > _MOST_ENTRIES else 0
        is_alone = (depth >= quantum) | (np.arange(depth.size) == self.depth.argmax())
        begins = is_alone | np.roll(is_alone, 1) | (np.diff(total // (quantum or 1), prepend=-1) > 0)
        starts = np.flatnonzero(begins)
        weights = np.add.reduceat(self.weights, starts)
        work, depth = (np.add.reduceat(x * self.weights, starts) / weights for x in (self.work, self.depth))
        return Blocks(self.indices[starts], weights, work, depth, in_dispatch_order=True)


def sample_classes(
    runner: Runner, census: Census, skip_after: SkipAfter, examples: Execution
) -> tuple[GridTotals, UnevenGrid]:
    counts = census.counts
    runs = examples.runs
    # A logged run goes further into the loops that it can only sample.
    loops = runner.program.loops
    is_sampled = any(x.countable and not (x.regular and x.lossless and x.even_addresses) for x in loops)
    further = 2 * min(skip_after.sampled, 1 << 30) / SKIP_AFTER.sampled if is_sampled else 1
    executed = np.minimum(counts["instructions"], counts["executed"] * further)
    effort = executed * examples.work / (runs["end"] - runs["start"]).sum()
    # What matters of a class: its work, its memory traffic, and its number.
    amounts = census.weights * census.work, census.weights * counts["sectors"], census.weights
    importance = np.sum([x / max(x.sum(), 1) for x in amounts], axis=0)
    size = int(np.clip(_SAMPLE_WORK / np.average(effort, weights=importance), _FEWEST_SAMPLED, _MOST_SAMPLED))
    class_of = _classes(census, size)
    chosen = _chosen(census, class_of, importance, size)

    executions = [runner.run(runner.machine(), census.indices[chosen], skip_after)]
    if census.ended:  # a block acts either as it does at the launch's start, or as at its end
        executions.append(runner.run(census.ended, census.indices[chosen], skip_after))
    instructions = np.array([block_instructions(x) for x in executions])
    nearest = np.abs(np.log(instructions / counts["instructions"][chosen])).argmin(axis=0)
    is_used = nearest == np.arange(len(executions))[:, None]
    work = (np.array([block_sizes(x).work for x in executions]) * is_used).sum(axis=0)

    # A class's sample is weighted to give exactly the class's instructions.
    sampled_instructions = np.bincount(class_of[chosen], (instructions * is_used).sum(axis=0))
    weights = (np.bincount(class_of, census.weights * counts["instructions"]) / sampled_instructions)[class_of[chosen]]
    totals = GridTotals(runner.launch)
    for execution, used in zip(executions, is_used, strict=True):
        totals.add(execution, weights * used)
    true_work = np.bincount(class_of[chosen], weights * work) / np.bincount(class_of, census.weights * census.work)
    indices, weights, entry = _listed(census, runner.launch.grid)
    by_entry = census.work * true_work[class_of], counts["depth"], counts["sectors"], effort
    return totals, UnevenGrid(indices, weights, *(x[entry] for x in by_entry))


def _classes(census: Census, most: int) -> np.ndarray:
    """The number of each entry's class."""
    sizes = np.log([census.counts["instructions"], census.counts["sectors"] + 1]) / np.log(_CLASS_RATIO)
    while True:
        keys = sizes.astype(np.int64)
        classes, class_of = np.unique(keys[0] << 32 | keys[1], return_inverse=True)
        if classes.size <= most:
            return class_of
        sizes /= 2


def _chosen(census: Census, class_of: np.ndarray, importance: np.ndarray, size: int) -> np.ndarray:
    """Entries of the census: at least one of each class, and otherwise as many as its importance earns it."""
    shares = np.bincount(class_of, importance) / importance.sum()
    order = np.argsort(class_of, kind="stable")
    chosen = []
    for members, share in zip(np.split(order, np.cumsum(np.bincount(class_of))[:-1]), shares, strict=True):
        count = max(round(share * size), 1)
        if census.boxes:  # whose weights differ
            chosen.append(members[np.argsort(-census.weights[members])[:count]])
        else:
            chosen.append(members[choose.spread(members.size, 0, count)])
    return np.sort(np.concatenate(chosen))


def _listed(census: Census, grid: choose.Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Blocks in dispatch order, with their weights and their entries in the census."""
    if not census.boxes:
        blocks = math.prod(grid)
        if census.indices.size >= min(blocks, _MOST_LISTED):
            return census.indices, census.weights, np.arange(census.indices.size)
        indices = np.linspace(0, blocks, min(blocks, _MOST_LISTED), endpoint=False).astype(np.int64)
        nearest = np.searchsorted((census.indices[1:] + census.indices[:-1]) / 2, indices)
        return indices, np.full(indices.size, blocks / indices.size), nearest
    low, high = census.boxes
    sizes = census.weights
    listed = np.ceil(sizes / max(sizes.sum() / _MOST_LISTED, 1)).astype(np.int64)
    box = np.repeat(np.arange(sizes.size), listed)
    within = ((np.arange(box.size) - (np.cumsum(listed) - listed)[box]) * (sizes / listed)[box]).astype(np.int64)
    x, y, _ = (high - low + 1)[box].T
    indices = choose.linear(low[box] + np.stack([within % x, within // x % y, within // (x * y)], axis=-1), grid)
    order = np.argsort(indices, kind="stable")
    return indices[order], (sizes / listed)[box[order]], box[order]
