"""Tensors: the parts of an allocation that PyTorch's allocator hands out. Each has contents of its own.

So a stale activation leaves the indices beside it known, and needing one tensor computes no other. A tensor goes by its
address wherever an allocation goes by its slot. A kernel still sees the whole allocation, put together for the purpose.
"""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from warpgauge.engine.execute.buffers import zeroed
from warpgauge.launch.records import MAX_BUFFERS, REGION_BITS, Buffer, Pattern, buffer_address

_MOST_FILLED_BYTES = 256 << 20
# Two of these make an ordinary float, four a double, and each by itself a half. Zeros would take division's slow path.
_PLAUSIBLE_HALVES = np.random.default_rng(0).integers(0x3F00, 0x3F80, 1 << 12, np.uint16).view(np.uint8)


def is_tensor(key: int) -> bool:
    return key >= MAX_BUFFERS


def slot_of(address: int) -> int:
    return (address >> REGION_BITS) - 1


class Tensors:
    """Where they lie. One stays after it is freed, until another takes its place, since a graph may still use it."""

    def __init__(self) -> None:
        self.sizes: dict[int, int] = {}  # by their addresses
        self._starts: list[int] = []

    def at(self, address: int) -> int | None:
        """The address of the one that holds this byte."""
        place = bisect.bisect(self._starts, address)
        start = self._starts[place - 1] if place else 0
        return start if place and address < start + self.sizes[start] else None

    def add(self, address: int, size_bytes: int) -> None:
        self.sizes[address] = size_bytes
        bisect.insort(self._starts, address)

    def remove_within(self, address: int, size_bytes: int) -> list[int]:
        """Returns the addresses of those that had a byte there."""
        first = bisect.bisect_left(self._starts, self.at(address) or address)
        end = bisect.bisect_left(self._starts, address + size_bytes)
        removed = self._starts[first:end]
        del self._starts[first:end]
        for start in removed:
            del self.sizes[start]
        return removed

    def pointed_to(self, data: np.ndarray) -> frozenset[int]:
        """By aligned words."""
        words = np.frombuffer(data, np.uint64, data.size // 8)
        pointers = np.unique(words[(words >> np.uint64(REGION_BITS)) - np.uint64(1) < MAX_BUFFERS])
        return frozenset(filter(None, map(self.at, pointers.tolist())))


def part_of(whole: np.ndarray, address: int, size_bytes: int) -> np.ndarray:
    return whole[address - buffer_address(slot_of(address)) :][:size_bytes]


def put_together(data: Mapping[int, np.ndarray], buffers: tuple[Buffer, ...]) -> dict[int, np.ndarray]:
    """From bytes by slot or by tensor, the bytes by slot."""
    wholes = {slot: x for slot, x in data.items() if not is_tensor(slot)}
    for address in filter(is_tensor, data):
        if (slot := slot_of(address)) not in wholes:
            wholes[slot] = zeroed(buffers[slot].size_bytes, is_sparse=True)
        part_of(wholes[slot], address, data[address].size)[:] = data[address]
    return wholes


def with_steering(
    buffers: tuple[Buffer, ...], known: Mapping[int, np.ndarray], floats: Mapping[int, int], integers: Iterable[int]
) -> tuple[Buffer, ...]:
    """For a prediction. Of the tensors that steer it and are not `known`, `floats` (with their sizes) read as ordinary
    numbers, and `integers` as zeros. An allocation takes memory only if it holds more than one of those kinds."""
    wholes = put_together(known, buffers)
    needs_zeros = set(map(slot_of, integers))
    by_slot = defaultdict(list)
    for address, size_bytes in floats.items():
        by_slot[slot_of(address)].append((address, size_bytes))
    found = list(buffers)
    for slot, spans in by_slot.items():
        whole_bytes = buffers[slot].size_bytes
        if slot in wholes or (slot in needs_zeros and whole_bytes <= _MOST_FILLED_BYTES):
            whole = wholes.setdefault(slot, zeroed(whole_bytes, is_sparse=True))
            for address, size_bytes in spans:
                part = part_of(whole, address, min(size_bytes, _MOST_FILLED_BYTES))
                part[:] = np.resize(_PLAUSIBLE_HALVES, part.size)
        elif slot not in needs_zeros:
            found[slot] = Buffer(buffers[slot].name, "bf16", whole_bytes // 2, None, Pattern.RANDOM, 0.5, 1.0)
    for slot, data in wholes.items():
        found[slot] = replace(buffers[slot], data=data)
    return tuple(found)
