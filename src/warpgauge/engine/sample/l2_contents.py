"""What earlier launches and copies leave in L2, as one range of lines for each buffer.

It is coarse on purpose: a launch in a program's loop then meets the same contents again, and is predicted only once.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.base.hashing import MIXING_MULTIPLIER
from warpgauge.engine.emulate.records import LINE_BYTES, Event
from warpgauge.engine.sample.records import CachedRange, Touch
from warpgauge.engine.sample.touches import HASH_RANGE, joined, line_hash
from warpgauge.gpu.records import Gpu
from warpgauge.launch.records import REGION_BITS, Launch, buffer_address

L2Contents = tuple[CachedRange, ...]  # oldest first
InitialL2 = bool | L2Contents  # what a launch finds: False for nothing, True for what the same launch leaves

# From a line's number to its region of the address space, which is one more than its buffer's slot.
_REGION_SHIFT = REGION_BITS - (LINE_BYTES - 1).bit_length()
# A launch that touches less of L2 than this pushes out too little for other lines to matter.
_SMALL_SHARE = 0.25


def room_lines(gpu: Gpu) -> int:
    """How many distinct lines L2 keeps. With two partitions, half of those that one SM touches take a place in each."""
    l2 = gpu.l2
    return int(l2.size_mb * 2**20 / LINE_BYTES * (l2.shortest_stay + l2.mean_overstay) / (2 - 1 / l2.partitions))


def copied(address: int, size_bytes: int, dirty: bool, gpu: Gpu) -> CachedRange:
    """What a memset or a copy within the GPU leaves: its last lines, as many as fit."""
    end = -(-(address + size_bytes) // LINE_BYTES)
    first = max(address // LINE_BYTES, end - room_lines(gpu))
    return CachedRange(first, end, end - first, dirty)


def copied_with_host(address: int, size_bytes: int, gpu: Gpu) -> CachedRange:
    """A copy engine gets only a small part of L2, and what it has written there costs a later kernel nothing."""
    kept_bytes = min(size_bytes, int(gpu.l2.size_mb * 2**20 * gpu.l2.host_copy_share))
    return copied(address + size_bytes - kept_bytes, kept_bytes, False, gpu)


def left_by(touches: np.ndarray, line_share: float, launch: Launch, gpu: Gpu) -> L2Contents:
    """What a launch leaves, from the touches of its last blocks."""
    latest_first = touches["line"][np.argsort(-touches["time"], kind="stable")]
    lines, age = np.unique(latest_first, return_index=True)
    lines = lines[np.argsort(age)][: int(room_lines(gpu) * line_share)]
    written = set(distinct(touches["line"][touches["event"] != Event.LOAD] >> _REGION_SHIFT).tolist())
    spacing = int(1 / line_share)  # of the sampled lines
    ranges = []
    for region in dict.fromkeys((lines >> _REGION_SHIFT).tolist()):
        if region <= len(launch.buffers):
            own = lines[lines >> _REGION_SHIFT == region]
            buffer_start = buffer_address(region - 1) // LINE_BYTES
            buffer_lines = -(-launch.buffers[region - 1].size_bytes // LINE_BYTES)
            first = max(int(own.min()) - spacing + 1, buffer_start)
            end = min(int(own.max()) + spacing, buffer_start + buffer_lines)
            ranges.append(CachedRange(first, end, min(own.size * spacing, end - first), region in written))
    return tuple(reversed(ranges))


def after(contents: L2Contents, newer: Iterable[CachedRange], gpu: Gpu) -> L2Contents:
    """The contents once newer ranges have come in, and have pushed out the oldest lines."""
    room = room_lines(gpu)
    by_region = {x.first >> _REGION_SHIFT: x for x in contents}
    for new in newer:
        region = new.first >> _REGION_SHIFT
        old = by_region.pop(region, None)
        by_region[region] = both if old and (both := _merged(old, new)).lines < room else new
    kept = []
    for first, end, lines, dirty in reversed(by_region.values()):
        if 0 < room < lines:
            kept.append(CachedRange(end - (end - first) * room // lines, end, room, dirty))
        elif 0 < lines <= room:
            kept.append(CachedRange(first, end, lines, dirty))
        room -= lines
    return tuple(reversed(kept))


def _merged(old: CachedRange, new: CachedRange) -> CachedRange:
    """Two ranges of one buffer as one. Where one lies within the other, they are taken to hold the same lines."""
    first = min(old.first, new.first)
    end = max(old.end, new.end)
    is_nested = end - first == max(old.end - old.first, new.end - new.first)
    lines = max(old.lines, new.lines) if is_nested else min(old.lines + new.lines, end - first)
    return CachedRange(first, end, lines, old.dirty or new.dirty)


def relocated(contents: L2Contents, slots: Mapping[int, int]) -> L2Contents:
    """The same contents, with the buffers that `slots` names moved to other slots."""

    def moved(cached: CachedRange) -> CachedRange:
        slot = (cached.first >> _REGION_SHIFT) - 1
        move = slots.get(slot, slot) - slot << _REGION_SHIFT
        return cached._replace(first=cached.first + move, end=cached.end + move)

    return tuple(map(moved, contents))


def touches_of(contents: L2Contents, coming: np.ndarray, line_share: float, gpu: Gpu) -> np.ndarray:
    """Touches that would leave these contents in L2, on the same sample of the lines as the launch's `coming` ones."""
    wanted = distinct(coming["line"])
    parts = [Touch.zeros(0)]
    for first, end, cached_lines, dirty in contents:
        candidates = end - first
        if wanted.size / line_share < _SMALL_SHARE * room_lines(gpu):
            lines = wanted[slice(*np.searchsorted(wanted, (first, end)))]
        else:  # of a sparse range, any lines will do for taking up room
            lines = np.arange(first, end, max(candidates // (4 * cached_lines), 1) | 1)
            candidates = lines.size
            lines = lines[line_hash(lines) < line_share * HASH_RANGE]
        lines = lines[(lines * MIXING_MULTIPLIER >> 40) % candidates < cached_lines]
        touches = Touch.zeros(lines.size)
        touches["line"] = lines
        touches["end_byte"] = LINE_BYTES
        touches["block"] = -1 - (lines >> 3) % 65521  # many made-up blocks, so both partitions get their share
        touches["instruction"] = -1
        touches["time"] = -2
        touches["event"] = Event.STORE if dirty else Event.LOAD
        parts.append(touches)
    return joined(parts)
