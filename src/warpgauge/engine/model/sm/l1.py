"""The L1 data cache: set-associative, sectored and write-through, in what the shared-memory carve-out leaves."""

from typing import Annotated

import numpy as np

from warpgauge.base.hashing import EVEN_MULTIPLIER
from warpgauge.base.jit import inline
from warpgauge.base.structs import Array, Struct, Table
from warpgauge.engine.emulate.records import LINE_BYTES, Access
from warpgauge.engine.emulate.spaces import Space
from warpgauge.engine.model.scenario import Scenario
from warpgauge.engine.model.sectors import SECTORS_PER_LINE, chance, count_sectors
from warpgauge.engine.model.sm.clock import Clock, Resource
from warpgauge.engine.model.sm.memory_system import MemorySystem, read
from warpgauge.engine.model.sm.pending_misses import PendingMisses

_WAYS = 16
_MOST_SETS = 256  # 512 KB
_STORE_SLOTS = 256
# How often a warp's store follows its last with no other warp's between them, by the instructions between the two.
_ADJACENT_INSTRUCTIONS, _ADJACENT_SHARE = 12, 0.85
_CLOSE_INSTRUCTIONS, _CLOSE_SHARE = 40, 0.3
_LEAVING_SECTORS = 6  # of those that wait, the oldest few may be gone


class L1Settings(Struct):
    sets: int
    hit_cycles: float
    tag_banks: int  # each looks up one line in a round
    tag_cycles: float  # for each line, when all those banks are at work
    waiting_store_sectors: float  # at the exit to L2, where a later store to one of them joins it


class CacheSet(Struct):
    """By way."""

    lines: Annotated[Array[int], _WAYS]
    last_use: Annotated[Array[int], _WAYS]  # by the cache's count of `lookups`
    valid: Annotated[Array[int], _WAYS]  # a bit for each sector that is there or on its way
    filled_at: Annotated[Array[float], _WAYS]  # when the last of them arrives
    arrives_at: Annotated[Table[float], _WAYS, SECTORS_PER_LINE]


class RecentStore(Struct):
    line: int
    mask: int
    sectors_before: int  # the cache's `stored_sectors` when it was made
    warp: int  # that stored to the line last,
    instruction: int  # and by what


class L1(Struct):
    settings: L1Settings
    tags: Resource
    lookups: int
    stored_sectors: int
    recent_stores: Annotated[Array[RecentStore], _STORE_SLOTS]  # by line
    sets: Annotated[Array[CacheSet], _MOST_SETS]


def l1_settings(scenario: Scenario) -> L1Settings:
    l1 = scenario.gpu.l1
    sets = (scenario.gpu.limits.l1_and_shared_bytes - carveout_bytes(scenario)) // LINE_BYTES // _WAYS
    assert sets <= _MOST_SETS
    return L1Settings.new(
        sets=max(sets, 1),
        hit_cycles=l1.hit_cycles,
        tag_banks=l1.tag_banks,
        tag_cycles=1 / l1.tags_per_cycle,
        waiting_store_sectors=l1.waiting_stores,
    )


def carveout_bytes(scenario: Scenario) -> int:
    """The bytes that the driver makes shared memory. Up to half of the whole, it leaves room for further blocks."""
    limits = scenario.gpu.limits
    factor = scenario.gpu.l1.carveout_factor
    resident = scenario.residency.blocks_per_sm
    block_bytes = scenario.residency.shared_bytes_per_block
    blocks = factor * resident
    if block_bytes <= limits.reserved_shared_bytes:  # with none of the kernel's own, it goes by the block's size alone
        blocks = factor**2 * (limits.max_warps_per_sm // scenario.trace.launch.warps_per_block)
    generous_bytes = min(min(blocks, limits.max_blocks_per_sm) * block_bytes, limits.l1_and_shared_bytes // 2)
    needed_bytes = max(resident * block_bytes, generous_bytes)
    return 1024 * next(x for x in limits.shared_carveouts_kb if 1024 * x >= needed_bytes)


@inline
def tag_bank(l1: L1, line: int) -> int:
    """The bank that holds a line's tag. Folding the address spreads every power-of-two stride evenly."""
    for shift in (16, 8, 4, 2):
        line ^= line >> shift
    return line & l1.settings.tag_banks - 1


@inline
def load_line(
    l1: L1, memory: MemorySystem, clock: Clock, misses: PendingMisses, line: int, mask: int, cached: bool, at: float
) -> tuple[float, int]:
    """When the sectors in `mask` are in L1, and how many of them hit. One that is already on its way is a hit."""
    cache_set = _set_of(l1, line)
    way = 0
    missing = mask
    arrives_at = at
    if cached:
        way = _find_or_allocate(l1, cache_set, line, at)
        missing = mask & ~cache_set.valid[way]
        if misses.settings.last_use:
            cache_set.last_use[way] = 0
        if cache_set.filled_at[way] > at:
            for sector in range(SECTORS_PER_LINE):
                if (mask & ~missing) >> sector & 1:
                    arrives_at = max(arrives_at, cache_set.arrives_at[way, sector])
    if missing:
        sector_cycles = memory.settings.crossbar.fill_sector_cycles
        fetched_at = read(memory, clock, misses, line, count_sectors(missing), sector_cycles, max(at, l1.tags.free_at))
        arrives_at = max(arrives_at, fetched_at)
        if cached:
            _fill(cache_set, way, missing, at + (fetched_at - at) * clock.delay_scale)
    return arrives_at, count_sectors(mask & ~missing)


@inline
def keep_stored(l1: L1, line: int, mask: int, at: float) -> None:
    """Makes the sectors that a store writes valid, so that later loads hit."""
    cache_set = _set_of(l1, line)
    _fill(cache_set, _find_or_allocate(l1, cache_set, line, at), mask, at)


@inline
def merge_store(l1: L1, access: Access, line: int, mask: int) -> int:
    """Returns the mask of a store's sectors that go on to L2. The others join a store still waiting to leave."""
    earlier = l1.recent_stores[line % _STORE_SLOTS]
    is_waiting = l1.stored_sectors - earlier.sectors_before < l1.settings.waiting_store_sectors
    if earlier.line == line and (is_waiting or _follows_at_once(l1, earlier, access)):
        mask &= ~earlier.mask
    earlier.warp = access.warp
    earlier.instruction = access.instruction
    if mask:
        earlier.line = line
        earlier.mask = mask
        earlier.sectors_before = l1.stored_sectors
        l1.stored_sectors += count_sectors(mask)
    return mask


@inline
def _follows_at_once(l1: L1, earlier: RecentStore, access: Access) -> bool:
    """A warp's stores mostly stay together on their way, while the simulated schedulers take turns."""
    gap = access.instruction - earlier.instruction
    if access.space != Space.GLOBAL or earlier.warp != access.warp or not 0 < gap <= _CLOSE_INSTRUCTIONS:
        return False
    share = _ADJACENT_SHARE if gap <= _ADJACENT_INSTRUCTIONS else _CLOSE_SHARE
    room = (l1.settings.waiting_store_sectors - access.sectors) / _LEAVING_SECTORS
    return chance(earlier.line + (earlier.instruction << 40)) < share * min(room, 1.0)


@inline
def _set_of(l1: L1, line: int) -> CacheSet:
    return l1.sets[(line * EVEN_MULTIPLIER >> 31 & 0xFFFFFFFF) * l1.settings.sets >> 32]


@inline
def _find_or_allocate(l1: L1, cache_set: CacheSet, line: int, at: float) -> int:
    """The line's way, which becomes the most recently used."""
    way = 0
    while way < _WAYS and cache_set.lines[way] != line:
        way += 1
    if way == _WAYS:
        way = _evict(l1, cache_set, at)
        cache_set.lines[way] = line
    l1.lookups += 1
    cache_set.last_use[way] = l1.lookups
    return way


@inline
def _evict(l1: L1, cache_set: CacheSet, at: float) -> int:
    """Empties the least recently used way of those whose data has come. If none's has, L1 stalls until the first's."""
    victim = 0
    free_at = np.inf
    for way in range(_WAYS):
        filled_at = max(cache_set.filled_at[way], at)
        if filled_at < free_at or (filled_at == free_at and cache_set.last_use[way] < cache_set.last_use[victim]):
            victim = way
            free_at = filled_at
    if free_at > at:
        l1.tags.free_at = max(l1.tags.free_at, free_at)
    cache_set.valid[victim] = 0
    return victim


@inline
def _fill(cache_set: CacheSet, way: int, mask: int, at: float) -> None:
    for sector in range(SECTORS_PER_LINE):
        if (mask & ~cache_set.valid[way]) >> sector & 1:
            cache_set.arrives_at[way, sector] = at
    cache_set.valid[way] |= mask
    cache_set.filled_at[way] = max(cache_set.filled_at[way], at)
