"""Where a kernel's code and constants outgrow the SM's small caches, and so where the simulation must follow them."""

import re

import numpy as np

from warpgauge.engine.emulate.records import CONSTANT_LINE_BYTES
from warpgauge.engine.model.costs import CODE_LINE_BYTES
from warpgauge.engine.model.first_use import constant_operands
from warpgauge.gpu.records import Gpu
from warpgauge.kernel.records import INSTRUCTION_BYTES, Kernel

_LINE_INSTRUCTIONS = CODE_LINE_BYTES // INSTRUCTION_BYTES
_KB_LINES = 1024 / CODE_LINE_BYTES
_INDEXED = re.compile(r"\]\[U?R\d")  # a constant whose address is in the trace


def add_fetches(costs: np.ndarray, kernel: Kernel, executions: np.ndarray, gpu: Gpu, one_wave: bool) -> None:
    """Fills in the fields of each `Cost` that depend on how much code and how many constants are in use."""
    # Code that is seldom run, such as a division's slow path, does not stay in the caches.
    is_hot = executions > executions[0] / 2
    loops = [
        (start, end)
        for end, x in enumerate(kernel.instructions, 1)
        if x.opcode == "BRA" and (start := int(x.operands[-1], 0) // INSTRUCTION_BYTES) < end and executions[end - 1]
    ]
    is_looped = np.zeros(executions.size, np.bool_)
    for start, end in loops:
        is_looped[start:end] = True
    costs["fetch_cycles"] = np.where(~is_looped & one_wave, gpu.fetch.cold_cycles, 0)
    line = np.arange(executions.size) // _LINE_INSTRUCTIONS
    if np.unique(line[is_hot]).size > gpu.fetch.near_kb * _KB_LINES:
        costs["code_line"] = 1 + line

    readers, lines = constant_operands(kernel)
    is_fixed = np.array([not _INDEXED.search(" ".join(kernel.instructions[x].operands)) for x in readers], np.bool_)
    readers = readers[is_fixed]
    lines = lines[is_fixed]
    if np.unique(lines[is_hot[readers]]).size > gpu.constants.cache_bytes // CONSTANT_LINE_BYTES:
        costs["constant_line"][readers] = 1 + lines
