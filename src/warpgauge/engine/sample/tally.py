"""Adds up what sampled blocks did, by instruction and by block."""

from typing import NamedTuple

import numpy as np

from warpgauge.base.arrays import ranges_of
from warpgauge.base.jit import entry
from warpgauge.base.structs import Array
from warpgauge.engine.emulate.records import Access, Event, Execution, Run
from warpgauge.engine.emulate.spaces import Space
from warpgauge.engine.sample.records import Count, SmBlocks

BANK_ROW_BYTES = 128  # what the 32 banks of shared memory give in one wavefront


def tally(execution: Execution, block_weights: np.ndarray, instructions: int) -> np.ndarray:
    """A `Count` for each instruction, with each block taken as often as its weight says."""
    counts = Count.zeros(instructions + 1)
    warp_weights = np.repeat(block_weights, execution.warps_per_block).astype(np.float64)
    _count_runs(execution.runs, execution.weights, warp_weights, counts)
    _count_accesses(execution.accesses, execution.run_starts, execution.weights, warp_weights, counts)
    for field in ("executions", "lanes"):
        counts[field] = np.cumsum(counts[field]).clip(0)
    return counts[:-1]


def counts_of(sm_blocks: SmBlocks, instructions: int) -> np.ndarray:
    execution = sm_blocks.execution
    return tally(execution, np.bincount(sm_blocks.order, minlength=execution.blocks.size), instructions)


@entry
def _count_runs(runs: Array[Run], run_weights: Array[float], warp_weights: Array[float], counts: Array[Count]) -> None:
    """Leaves executions and lanes as differences from one instruction to the next, which spares a loop over a run."""
    for index in range(runs.size):
        run = runs[index]
        weight = run_weights[index] * warp_weights[run.warp]
        counts[run.start].executions += weight
        counts[run.end].executions -= weight
        counts[run.start].lanes += weight * run.lanes
        counts[run.end].lanes -= weight * run.lanes


@entry
def _count_accesses(
    accesses: Array[Access], run_starts: Array[int], run_weights: Array[float], warp_weights: Array[float],
    counts: Array[Count],
) -> None:  # fmt: skip
    for index in range(accesses.size):
        access = accesses[index]
        if not access.lanes or access.event > Event.ATOMIC.value:
            continue
        count = counts[access.instruction]
        weight = run_weights[run_starts[access.warp] + access.run] * warp_weights[access.warp]
        if access.space == Space.SHARED:
            fewest = (int(access.lanes) * max(int(access.width), 4) + BANK_ROW_BYTES - 1) // BANK_ROW_BYTES
            count.shared_wavefronts += weight * access.wavefronts
            count.shared_conflicts += weight * max(access.wavefronts - fewest, 0)
        elif access.space != Space.CONSTANT:
            count.requests += weight
            count.sectors += weight * access.sectors
            count.written_sectors += weight * access.sectors if access.event != Event.LOAD else 0
        if access.space == Space.GLOBAL and access.event == Event.LOAD:
            count.load_requests += weight
            count.load_sectors += weight * access.sectors
        elif access.space == Space.GLOBAL and access.event == Event.STORE:
            count.store_requests += weight
            count.store_sectors += weight * access.sectors


class BlockSizes(NamedTuple):
    """For each block of an execution, as in `Blocks`."""

    work: np.ndarray
    depth: np.ndarray


def block_sizes(execution: Execution) -> BlockSizes:
    runs = execution.runs
    accesses = execution.accesses
    warps = execution.blocks.size * execution.warps_per_block
    instructions = np.bincount(runs["warp"], execution.weights * (runs["end"] - runs["start"]), warps)
    sectors = np.bincount(
        accesses["warp"], access_weights(execution) * accesses["sectors"] * (accesses["segments"] > 0), warps
    )
    by_block = (-1, execution.warps_per_block)
    return BlockSizes(
        (instructions + sectors).reshape(by_block).sum(axis=1), instructions.reshape(by_block).max(axis=1)
    )


def block_instructions(execution: Execution) -> np.ndarray:
    runs = execution.runs
    lengths = execution.weights * (runs["end"] - runs["start"])
    return np.bincount(runs["warp"] // execution.warps_per_block, lengths, execution.blocks.size)


def access_weights(execution: Execution) -> np.ndarray:
    """How many executions each access stands for: more than one where iterations like its own were skipped."""
    if not execution.skips.size:
        return np.ones(execution.accesses.size)
    return execution.weights[execution.run_starts[execution.accesses["warp"]] + execution.accesses["run"]]


def skipping_error(execution: Execution, loop: int) -> float:
    """The relative standard error of a warp's instructions, from how much a loop's windows differ."""
    skips = execution.skips[execution.skips["loop"] == loop]
    runs = execution.runs
    before = np.concatenate([[0], np.cumsum(runs["end"] - runs["start"])])
    starts = execution.run_starts[skips["warp"]]
    each = (before[starts + skips["end_run"]] - before[starts + skips["first_run"]]) / skips["iterations"]
    # A steady trend is followed, so only the change of the change counts.
    is_third = skips["continues"][2:] & skips["continues"][1:-1]
    errors = np.diff(each, 2) / np.sqrt(6) * skips["skipped"][2:] * is_third
    by_warp = np.sqrt(np.bincount(skips["warp"][2:], errors**2))
    return float(by_warp.sum() / (each * (skips["skipped"] + skips["iterations"])).sum())


def segments_of(accesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the accesses' segments, and the access that each belongs to."""
    return ranges_of(accesses["first_segment"], accesses["segments"].astype(np.int64))
