"""Runs a grid from its first block on. If that reaches the last, exact totals replace the sample's."""

import numpy as np

from warpgauge.engine.emulate.records import Execution
from warpgauge.engine.sample.records import UNEVEN_SPREAD, Blocks, SmBlocks
from warpgauge.engine.sample.runner import Runner
from warpgauge.engine.sample.sm_blocks import as_sm_blocks
from warpgauge.engine.sample.sources import WAVE_WORK
from warpgauge.engine.sample.stratified import GridSample
from warpgauge.engine.sample.tally import block_sizes
from warpgauge.engine.sample.totals import GridTotals

_SMALL_GRID_WORK = 300_000  # a single wave of less than this is always run whole
_FOOTPRINT_WORK = 15_000_000  # for a grid whose addresses are known only by running it
_WHOLE_GRID_WORK = 60_000_000  # for one whose last block may do more


class WholeGrid:
    def __init__(self, runner: Runner, sampled: GridSample) -> None:
        self.machine = runner.machine()
        self.totals = GridTotals(runner.launch)
        self._sampled = sampled
        self._grid_blocks = runner.launch.blocks
        self._deepest: SmBlocks | None = None  # kept, since it would not do the same if it were run again by itself

        grid_work = sampled.work_per_block * self._grid_blocks
        is_small = grid_work < _SMALL_GRID_WORK and self._grid_blocks <= runner.wave
        has_last_block = runner.program.counts_blocks and grid_work < _WHOLE_GRID_WORK
        self.must_run = is_small or has_last_block  # even if a template gives the addresses
        one_wave = min(int(1.1 * sampled.work_per_block * runner.wave), WAVE_WORK)
        self.budget = max(3 * _WHOLE_GRID_WORK // 2 if self.must_run else _FOOTPRINT_WORK, one_wave)

    @property
    def is_complete(self) -> bool:
        return self.totals.equal_blocks == self._grid_blocks

    def run(self, start: int, end: int) -> Execution:
        """Runs these places of the dispatch order. They join the totals if all before them have."""
        execution = self.machine.run(self.machine.in_order(start, end), self._sampled.skip_after)
        if start == self.totals.equal_blocks:
            self.totals.add(execution)
            if self.machine.program.counts_blocks:
                deepest = as_sm_blocks(execution, np.array([block_sizes(execution).depth.argmax()]))
                if not self._deepest or deepest.depth[0] >= self._deepest.depth[0]:
                    self._deepest = deepest
        return execution

    def run_the_rest(self) -> None:
        """Goes on from where the footprint had enough, if the grid is worth it and for as long as the budget lasts."""
        step = max(int(_FOOTPRINT_WORK / 8 / max(self._sampled.work_per_block, 1)), 1)
        while self.must_run and not self.is_complete and self.totals.work < self.budget:
            start = self.totals.equal_blocks
            self.run(start, min(start + step, self._grid_blocks))

    def last_block(self, blocks: Blocks) -> SmBlocks | None:
        """The block that finds itself the last to end and sums up for the others, as in a one-pass reduction.

        It is the deepest block, provided that the last one to run is nearly as deep and that most are not.
        """
        if not self._deepest or blocks.weights.max() > 1:
            return None
        usual = np.median(blocks.depth)
        extra = self._deepest.depth[0] - usual
        return self._deepest if extra > UNEVEN_SPREAD * usual and blocks.depth[-1] > usual + extra / 2 else None
