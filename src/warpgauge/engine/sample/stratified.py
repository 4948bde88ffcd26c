"""The grid's instruction counts and imbalance, from a stratified sample of its blocks.

Each face, edge and corner of the grid is a stratum with one block. If a census then finds that blocks differ, its
classes become the strata. Otherwise the interior gets blocks until their mean is known.
"""

from dataclasses import dataclass

import numpy as np

from warpgauge.base.coded import Coded
from warpgauge.engine.emulate.machine import SkipAfter
from warpgauge.engine.emulate.records import Execution
from warpgauge.engine.sample import choose
from warpgauge.engine.sample.census import Census, take_census
from warpgauge.engine.sample.classes import UnevenGrid, sample_classes
from warpgauge.engine.sample.phases import has_phases, needs_skipped_values
from warpgauge.engine.sample.records import Blocks, Doubt
from warpgauge.engine.sample.runner import Runner
from warpgauge.engine.sample.totals import GridTotals
from warpgauge.launch.records import Launch

# Relative standard errors of the blocks' mean work.
_SMALL_ERROR = 0.004  # good enough
_LARGE_ERROR = 0.025  # worth the larger budget
_CENSUS_DIFFERENCE = 0.01  # between its instructions and the sample's, which shows that the sample has missed something

_FIRST_BLOCKS = 10
_FIRST_BLOCKS_WORK = 1_500_000  # which sets how soon their loops are sampled
_CHEAP_WORK = 150_000  # cheap blocks come in greater numbers from the start, up to this
_MOST_EXAMPLES = 64
_STEP_WORK = 1_500_000  # between two looks at the error
_USUAL_WORK = 12_000_000
_LARGE_ERROR_WORK = 48_000_000


@dataclass(frozen=True)
class GridSample:
    totals: GridTotals
    examples: Execution  # the first interior blocks, with their loops skipped as early as can be
    skip_after: SkipAfter
    work_per_block: float  # the emulator's, on the examples and the rest of their clusters
    uneven: UnevenGrid | None = None


def sample_grid(runner: Runner) -> GridSample:
    launch = runner.launch
    instructions_per_warp = _FIRST_BLOCKS_WORK // (_FIRST_BLOCKS * launch.warps_per_block)
    limits = 0, max(instructions_per_warp // 4, 2048), max(instructions_per_warp, 8192)
    one_block = runner.machine().run(choose.interior(launch.grid, 0, 1), skip_after := runner.skip_after(*limits))
    if needs_skipped_values(runner, one_block):
        runner.may_lose_values = False
    runner.samples_along = has_phases(runner, one_block, skip_after)
    if skip_after != (skip_after := runner.skip_after(*limits)):
        one_block = runner.machine().run(one_block.blocks, skip_after)
    affordable = max(_USUAL_WORK // max(one_block.work, 1) // 2, 1)
    wanted = int(np.clip(_CHEAP_WORK // max(one_block.work, 1), _FIRST_BLOCKS, _MOST_EXAMPLES))

    machine = runner.machine()
    totals = GridTotals(launch)
    examples = runner.run(machine, choose.interior(launch.grid, 0, min(wanted, affordable)), skip_after)
    work_per_block = examples.work / machine.blocks.size
    totals.add(examples)
    if edges := _edges(launch, examples, affordable):
        totals.add(runner.run(machine, np.array(list(edges)), skip_after), np.array(list(edges.values()), np.float64))

    # A block that can tell that it is the last must not be run apart from the others.
    if totals.blocks().indices.size < launch.blocks and not runner.program.counts_blocks:
        executions = totals.counts()["executions"]
        census = take_census(runner, executions, work_per_block)
        if census and _differs(census, executions.sum()):
            totals, uneven = sample_classes(runner, census, skip_after, examples)
            return GridSample(totals, examples, skip_after, np.average(uneven.effort, weights=uneven.weights), uneven)

    while (done := totals.equal_blocks) < choose.interior_size(launch.grid) and not _is_enough(totals):
        more = min(3 * done, max(_STEP_WORK * done // totals.work, 1))
        totals.add(runner.run(machine, choose.interior(launch.grid, done, done + more), skip_after))
    if (error := 2 * totals.standard_error()) > 2 * _SMALL_ERROR:
        text = Coded(
            "blocks_uneven",
            f"Blocks differ much, and {totals.equal_blocks:,} stand for the grid. "
            f"So its counts and its time are uncertain by a further {error:.0%}.",
        )
        runner.notes["uneven"] = Doubt.of_sampling(text, error)
    return GridSample(totals, examples, skip_after, work_per_block)


def _differs(census: Census, sampled_instructions: float) -> bool:
    """Whether the census has found blocks that the sample's do not stand for."""
    instructions = (census.weights * census.counts["instructions"]).sum()
    is_uneven = Blocks(census.indices, census.weights, census.work, census.counts["depth"]).are_uneven
    return is_uneven or abs(instructions / sampled_instructions - 1) > _CENSUS_DIFFERENCE


def _edges(launch: Launch, examples: Execution, affordable: int) -> dict[int, int]:
    """The blocks to run at the grid's edges, with their weights. If they are too many, the first and the last."""
    if choose.interior_size(launch.grid) == launch.blocks:
        return {}
    edges = {x: weight for x, weight in choose.edges(launch.grid).items() if weight or x not in examples.blocks}
    return edges if len(edges) <= affordable else {x: edges[x] for x in (0, launch.blocks - 1) if x in edges}


def _is_enough(totals: GridTotals) -> bool:
    error = totals.standard_error()
    budget = _LARGE_ERROR_WORK if error > _LARGE_ERROR else _USUAL_WORK
    return totals.work >= budget or (totals.equal_blocks >= _FIRST_BLOCKS and error < _SMALL_ERROR)
