"""Fills a buffer on the card with the elements that the emulator gives it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from warpgauge.launch.records import ELEMENT_BYTES, REGION_BITS, Buffer, Pattern

if TYPE_CHECKING:
    from warpgauge.hardware.device.card import Card, Memory

_FLOAT_FORMATS = {"f16": 1, "bf16": 2, "f32": 3, "f64": 4}  # housekeeping.cu's `Format`


def fill(card: Card, memory: Memory, buffer: Buffer, index: int) -> None:
    """`index` is the buffer's place in its launch, which seeds what is random."""
    pattern, first, _ = buffer.progression
    if (pattern, first) == (Pattern.CONSTANT, 0) and not np.signbit(first):
        memory.zero()
    else:
        _generate(card, memory, buffer, index)
    for offset, data in buffer.pieces:
        memory.part(offset, len(data)).upload(np.frombuffer(data, np.uint8))


def _generate(card: Card, memory: Memory, buffer: Buffer, index: int) -> None:
    float_format = _FLOAT_FORMATS.get(buffer.element, 0)
    pattern, first, step = buffer.progression
    bounds = [np.float64(x) if float_format else np.uint64(int(x) % 2**64) for x in (first, step)]
    codes = map(np.int32, (ELEMENT_BYTES[buffer.element], float_format, pattern))
    seeds = np.uint64(index << REGION_BITS), np.uint64(index << 8)
    card.sweep("fill", memory, np.uint64(buffer.count), *codes, *bounds, *seeds)
