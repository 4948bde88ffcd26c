"""Where allocations lie. The emulator's address space has only 1,000 slots, so once those run short, they share."""

import bisect
import heapq
from collections import defaultdict
from collections.abc import Iterable

from warpgauge.launch.records import MAX_BUFFER_BYTES, MAX_BUFFERS, REGION_BITS, buffer_address

_ALIGNMENT_BYTES = 256  # as CUDA promises
_SIZE_BITS = 4  # a place's size is rounded up to so many, so that others of about that size can use it later
_LARGE_BYTES = 256 << 10
_SMALLEST_POOL_BYTES = 1 << 20
# Memory that the host can touch needs the same address in the program, and so one that Linux leaves free: below
# 2**47, and clear of the executable and the libraries.
_SHARED_SLOTS = (*range(24, 80), *range(88, 120))


class Slots:
    """The free slots for one sort of memory. The last are kept for large allocations, and then for pools."""

    def __init__(self, slots: Iterable[int], kept_for_large: int, kept_for_pools: int, pool_share: float) -> None:
        self._free = sorted(slots)
        self._kept_for_large = kept_for_large
        self._kept_for_pools = kept_for_pools
        self._pool_share = pool_share

    @classmethod
    def on_device(cls) -> "Slots":
        return cls(set(range(MAX_BUFFERS)).difference(_SHARED_SLOTS), 48, 114, 1 / 8)

    @classmethod
    def shared_with_host(cls) -> "Slots":
        return cls(_SHARED_SLOTS, 4, 24, 1)

    def __len__(self) -> int:
        return len(self._free)

    def has_one_for(self, size_bytes: int) -> bool:
        """Whether an allocation may have a slot to itself."""
        return len(self._free) > self._kept_for_pools + self._kept_for_large * (size_bytes < _LARGE_BYTES)

    def next_pool_bytes(self, pooled_bytes: int, size_bytes: int) -> int:
        """Each pool is a share of all those before it, so that the kept slots can hold a whole GPU's memory."""
        wanted_bytes = min(int(pooled_bytes * self._pool_share), MAX_BUFFER_BYTES // 4)
        return _rounded(max(wanted_bytes, _SMALLEST_POOL_BYTES, size_bytes))

    def take(self) -> int:
        return heapq.heappop(self._free)

    def give_back(self, slot: int) -> None:
        heapq.heappush(self._free, slot)


class Spans:
    """Ranges of addresses that do not overlap."""

    def __init__(self) -> None:
        self.sizes: dict[int, int] = {}  # by their first addresses
        self._starts: list[int] = []

    def add(self, address: int, size_bytes: int) -> None:
        self.sizes[address] = size_bytes
        bisect.insort(self._starts, address)

    def remove(self, address: int) -> int:
        """Returns the size of the one that starts there, or 0 if none does."""
        if address in self.sizes:
            del self._starts[bisect.bisect_left(self._starts, address)]
        return self.sizes.pop(address, 0)

    def clear(self) -> None:
        self.sizes.clear()
        self._starts.clear()

    def start_from(self, address: int) -> int:
        """The start of the last one that starts at or before the address, or -1."""
        index = bisect.bisect_right(self._starts, address)
        return self._starts[index - 1] if index else -1

    def end_from(self, address: int) -> int:
        """The end of the last one that starts at or before the address, or -1."""
        start = self.start_from(address)
        return start + self.sizes.get(start, 0)

    def overlaps(self, address: int, size_bytes: int = 1) -> bool:
        return self.end_from(address + size_bytes - 1) > address


class Pool:
    """Many allocations in one slot. Kernels see them as one buffer, whose contents are computed as a whole."""

    def __init__(self, slot: int, size_bytes: int) -> None:
        self.members = Spans()
        self._slot = slot
        self._unused = buffer_address(slot)  # from here on, no place has been given out yet
        self._end = self._unused + size_bytes
        self._freed: defaultdict[int, list[int]] = defaultdict(list)  # addresses, by their places' sizes
        self._written: dict[int, str] = {}  # the type code of each member that the device may have written, or ""
        self._is_all_written = False

    def place(self, size_bytes: int) -> int | None:
        """The address of a new allocation, if there is room."""
        place_bytes = _rounded(size_bytes)
        if freed := self._freed.get(place_bytes):
            address = freed.pop()
        elif self._unused + place_bytes <= self._end:
            address = self._unused
            self._unused += place_bytes
        else:
            return None
        self.members.add(address, size_bytes)
        return address

    def free(self, address: int) -> int:
        """Returns the allocation's size, or 0 if none starts there."""
        if size_bytes := self.members.remove(address):
            self._freed[_rounded(size_bytes)].append(address)
            self._written.pop(address, None)
        return size_bytes

    def note_writes(self, pointers: Iterable[tuple[int, str]] | None) -> None:
        """The device may write through these, each with its type code. Without any that are known, it may anywhere."""
        self._is_all_written |= pointers is None
        for address, element in pointers or ():
            if self.members.overlaps(address):
                self._written[self.members.start_from(address)] = element
            elif address >> REGION_BITS == buffer_address(self._slot) >> REGION_BITS:  # as one that counts from 1
                self._is_all_written = True

    def take_written(self) -> dict[int, str]:
        """The members that were noted since the last call, by their addresses."""
        written = dict.fromkeys(self.members.sizes if self._is_all_written else (), "") | self._written
        self._written = {}
        self._is_all_written = False
        return written


def _rounded(size_bytes: int) -> int:
    unit = max(1 << max(size_bytes.bit_length() - _SIZE_BITS, 0), _ALIGNMENT_BYTES)
    return -(-size_bytes // unit) * unit
