"""What is in L2 as a program goes on: `l2_contents.after`, in a time that does not grow with the number of ranges."""

import functools
from collections import OrderedDict
from collections.abc import Hashable, Iterable

from warpgauge.engine.emulate.records import LINE_BYTES
from warpgauge.engine.sample import l2_contents
from warpgauge.engine.sample.records import CachedRange
from warpgauge.gpu.records import Gpu
from warpgauge.programs.run.tensors import slot_of

_FEW_RANGES = 32


class CachedRanges:
    def __init__(self, gpu: Gpu) -> None:
        self._room_lines = l2_contents.room_lines(gpu)
        self._by_slot: OrderedDict[int, CachedRange] = OrderedDict()  # oldest first
        self._lines = 0
        self._merged = functools.lru_cache(maxsize=4096)(lambda old, new: l2_contents.after((old,), [new], gpu))

    @property
    def contents(self) -> l2_contents.L2Contents:
        return tuple(self._by_slot.values())

    def state_for(self, slots: Iterable[int]) -> Hashable:
        """What a launch that uses these slots finds in L2. Where there are many ranges, only its own count."""
        return self.contents if len(self._by_slot) <= _FEW_RANGES else tuple(map(self._by_slot.get, slots))

    def share_of(self, spans: Iterable[tuple[int, int]]) -> float:
        """About how much of these spans, each an address and a size, L2 holds."""
        held = total = 0.0
        for address, size_bytes in spans:
            first, end = address / LINE_BYTES, (address + size_bytes) / LINE_BYTES
            total += end - first
            if cached := self._by_slot.get(slot_of(address)):
                held += (
                    max(min(end, cached.end) - max(first, cached.first), 0) * cached.lines / (cached.end - cached.first)
                )
        return held / total if total else 0.0

    def clear(self) -> None:
        self._by_slot.clear()
        self._lines = 0

    def add(self, newer: Iterable[CachedRange]) -> None:
        for new in newer:
            slot = slot_of(new.first * LINE_BYTES)
            old = self._by_slot.pop(slot, None)
            self._lines -= old.lines if old else 0
            for cached in self._merged(old, new) if old else [new] * (new.lines > 0):
                self._by_slot[slot] = cached
                self._lines += cached.lines
        while (excess := self._lines - self._room_lines) > 0:
            slot, (first, end, lines, dirty) = next(iter(self._by_slot.items()))
            if (kept := lines - excess) > 0:
                self._by_slot[slot] = CachedRange(end - (end - first) * kept // lines, end, kept, dirty)
            else:
                del self._by_slot[slot]
            self._lines -= min(lines, excess)
