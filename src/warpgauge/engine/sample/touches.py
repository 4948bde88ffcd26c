"""Cuts spans into touches of cache lines, and keeps those of a sample of the lines.

A hash of its address decides whether a line is in the sample, so a line has all of its touches or none. A cache that is
smaller in the same proportion then has the same hit rate. This is known as spatial sampling.
"""

from typing import TypeVar

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.base.hashing import EVEN_MULTIPLIER
from warpgauge.base.jit import entry, inline, uint32
from warpgauge.base.structs import Array, Table
from warpgauge.engine.emulate.records import LINE_BYTES
from warpgauge.engine.sample.records import Touch
from warpgauge.engine.sample.spans import Span

WANTED_TOUCHES = 120_000  # in a footprint
HASH_RANGE = 1 << 20
UNSHIFTED = np.zeros((0, 0), np.int64)
_LINE_BITS = LINE_BYTES.bit_length() - 1
_SPREADING_WAVES = 16

Lines = TypeVar("Lines", int, np.ndarray)


def line_hash(line: Lines) -> Lines:
    """A line is in the sample if this is below share * `HASH_RANGE`."""
    return (line * EVEN_MULTIPLIER >> 43) & (HASH_RANGE - 1)


_compiled_line_hash = inline(line_hash)


def sampled_touches(
    spans: np.ndarray, blocks: np.ndarray, shifts: np.ndarray, line_share: float, wave: int, block_stack_bytes: int
) -> np.ndarray:
    """The touches that the spans make of `line_share` of all lines.

    With `UNSHIFTED`, a span is made by `blocks[span.block]`. Otherwise each of the blocks makes all the spans, moved
    by `shifts[block's position, span.segment]` bytes.
    """
    room = WANTED_TOUCHES + spans.size // 8
    while True:
        touches = np.empty(room, Touch.dtype)
        count = _write_touches(spans, blocks, shifts, wave, block_stack_bytes, int(line_share * HASH_RANGE), touches)
        if count <= room:
            return touches[:count]
        room = count


def joined(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenates touches. NumPy copies bytes far faster than records."""
    return np.concatenate([x.view(np.uint8) for x in parts]).view(Touch.dtype)


def count_distinct(lines: np.ndarray) -> int:
    """At least 1, so that one can divide by it."""
    return max(distinct(lines).size, 1)


@inline
def _start_time(block: int, wave: int) -> float:
    """When a block starts, in waves. The first wave starts together, and each one after it is more spread out."""
    return block // wave + block % wave / wave * min(block // wave / _SPREADING_WAVES, 1.0)


@entry
def _write_touches(
    spans: Array[Span], blocks: Array[int], shifts: Table[int], wave: int, block_stack_bytes: int, hash_limit: int,
    touches: Array[Touch],
) -> int:  # fmt: skip
    """Returns the number of touches, which may be more than fit."""
    count = 0
    for copy in range(max(len(shifts), 1)):
        for index in range(spans.size):
            span = spans[index]
            start = span.address + (shifts[copy, uint32(span.segment)] if len(shifts) else 0)
            if span.local:  # a block takes over the stacks of the one whose place it takes
                start += blocks[copy + span.block] % wave * block_stack_bytes
            end = start + span.bytes
            line = start >> _LINE_BITS
            while line << _LINE_BITS < end:
                if _compiled_line_hash(line) < hash_limit:
                    if count < touches.size:
                        block = blocks[copy + span.block]
                        touch = touches[count]
                        touch.line = line
                        touch.first_byte = max(start - line * LINE_BYTES, 0)
                        touch.end_byte = min(end - line * LINE_BYTES, LINE_BYTES)
                        touch.block = block
                        touch.time = _start_time(block, wave) + span.progress
                        touch.weight = span.weight
                        touch.instruction = span.instruction
                        touch.event = span.event
                    count += 1
                line += 1
    return count
