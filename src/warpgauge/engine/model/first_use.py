"""What an SM waits for once in a launch: lines of constants, and code that it jumps to. It starts with neither."""

import functools
import re

import numpy as np

from warpgauge.engine.emulate.records import CONSTANT_LINE_BYTES
from warpgauge.engine.model.costs import CODE_LINE_BYTES
from warpgauge.engine.sample.records import SmBlocks
from warpgauge.gpu.occupancy import round_up
from warpgauge.gpu.records import Gpu
from warpgauge.kernel.records import INSTRUCTION_BYTES, Kernel

_CONSTANT = re.compile(r"c\[(0x\w+)\]\[(?:U?R\w+\+?)?(0x\w+)?\]")
_BANK_LINES = (1 << 16) // CONSTANT_LINE_BYTES
_LINE_INSTRUCTIONS = CODE_LINE_BYTES // INSTRUCTION_BYTES
_FETCHED_AHEAD_LINES = 2


def first_use_cycles(kernel: Kernel, sm_blocks: SmBlocks, gpu: Gpu) -> np.ndarray:
    """Each instruction's wait before its first issue. A line is charged to the instruction that needs it first."""
    reached = _first_visits(sm_blocks, len(kernel.instructions))
    cycles = np.zeros(reached.size)
    readers, lines = constant_operands(kernel)
    order = np.argsort(reached[readers], kind="stable")
    _, first = np.unique(lines[order], return_index=True)
    cycles[readers[order[first]]] = gpu.dispatch.first_constant_cycles

    by_line = reached.reshape(-1, _LINE_INSTRUCTIONS)
    own = by_line.min(axis=1)
    before = np.concatenate([np.zeros(_FETCHED_AHEAD_LINES), own])
    ahead = np.min([before[x : x + own.size] for x in range(_FETCHED_AHEAD_LINES)], axis=0)
    jumped_to = np.flatnonzero(own < ahead)
    cycles[jumped_to * _LINE_INSTRUCTIONS + by_line[jumped_to].argmin(axis=1)] += gpu.fetch.jump_cycles
    return np.where(np.isfinite(reached), cycles, 0)[: len(kernel.instructions)]


def _first_visits(sm_blocks: SmBlocks, instructions: int) -> np.ndarray:
    """How soon a warp of the first block comes to each instruction, counted in instructions. Padded to whole lines."""
    execution = sm_blocks.execution
    reached = np.full(round_up(instructions, _LINE_INSTRUCTIONS), np.inf)
    first_warp = sm_blocks.order[0] * execution.warps_per_block
    starts = execution.run_starts[first_warp : first_warp + execution.warps_per_block + 1]
    runs = execution.runs[starts[0] : starts[-1]]
    lengths = runs["end"] - runs["start"]
    began = np.cumsum(lengths) - lengths
    began -= np.repeat(began[starts[:-1] - starts[0]], np.diff(starts))
    order = np.argsort(began, kind="stable")
    _, first = np.unique((runs["start"].astype(np.int64) << 32 | runs["end"])[order], return_index=True)
    for index in order[first]:
        own = reached[runs["start"][index] : runs["end"][index]]
        np.minimum(own, began[index] + np.arange(own.size), out=own)
    return reached


@functools.lru_cache(maxsize=16)
def constant_operands(kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
    """The instructions that read a constant, and its line. The first is left out: an empty kernel has it too."""
    found = [
        (index, int(match[1], 0) * _BANK_LINES + int(match[2] or "0", 0) // CONSTANT_LINE_BYTES)
        for index, instruction in enumerate(kernel.instructions)
        if index and (match := _CONSTANT.search(" ".join(instruction.operands)))
    ]
    readers, lines = np.array(found, np.int64).reshape(-1, 2).T
    return readers, lines
