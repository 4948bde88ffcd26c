"""The state of L2 while a footprint is replayed, and its replacement: which lines a partition still holds.

A line is lost once its *age* reaches 1. Its age is its reuse distance (the number of other lines that the partition has
used since) over capacity * (shortest + x), where x is drawn from an exponential distribution. That stands for sets
that fill unevenly.
"""

from typing import Annotated

import numpy as np

from warpgauge.base.jit import device
from warpgauge.base.structs import Array, Struct
from warpgauge.engine.emulate.records import LINE_BYTES, SECTOR_BYTES
from warpgauge.engine.model.sectors import SECTORS_PER_LINE, chance
from warpgauge.engine.sample.records import Footprint
from warpgauge.gpu.records import Gpu

MOST_PARTITIONS = 2
RECENT_READERS = 8


class Retention(Struct):
    """How long a line stays, in shares of the capacity."""

    shortest: float
    mean_extra: float


class CacheSettings(Struct):
    partitions: int
    capacity_lines: float  # of a partition, counting only lines that the footprint has
    line_weight: float  # how many lines each of those stands for
    wave_share: float  # as in `Footprint`
    retention: Retention
    own_retention: Retention  # of a line that the block which used it last comes back to
    dirty_share: float  # the age at which a whole dirty sector is written back
    fetch_sectors: int  # that DRAM reads for a lone miss
    fetch_waves: float  # how long that takes
    merging_sms: int  # neighbours whose requests can merge


class Cache(Struct):
    settings: CacheSettings
    uses: Annotated[Array[int], MOST_PARTITIONS]  # of lines so far, by partition
    read_sectors: float  # these five are DRAM's traffic, for the whole grid
    filled_sectors: float
    written_sectors: float
    read_accesses: float
    write_accesses: float
    joined_accesses: float  # reads that share an access with another block's


class Line(Struct):
    number: int
    last_use: Annotated[Array[int], MOST_PARTITIONS]  # by the partition's count of `uses`; 0 for never
    used_by: int  # a block, as is every `_by`
    # Masks of sectors:
    valid: Annotated[Array[int], MOST_PARTITIONS]
    ever_held: int
    ever_copied: int  # to the partition that is not its home
    ever_written: int
    awaited: int  # in flight, and already asked for by the block `used_by`
    awaited_at: float
    written_far: int  # just written in part through the other partition, which still holds them
    written_far_at: float
    written_by: int
    invalidated_by: int
    split_at: float  # when it was last counted among `SectorCounts.split_lines`
    dirty_bytes: Annotated[Array[int], SECTORS_PER_LINE]  # a bit for each
    dirty_weight: Annotated[Array[float], SECTORS_PER_LINE]  # what each sector's write-back was charged at
    fetched_at: float
    fetched_by: int
    refetched: bool  # that fetch was of sectors that L2 had lost
    read_at: Annotated[Array[float], RECENT_READERS]
    read_by: Annotated[Array[int], RECENT_READERS]


def cache_settings(footprint: Footprint, gpu: Gpu, fetch_waves: float) -> CacheSettings:
    l2 = gpu.l2
    return CacheSettings.new(
        partitions=l2.partitions,
        capacity_lines=l2.size_mb * 2**20 / LINE_BYTES / l2.partitions * footprint.line_share / footprint.wave_factor,
        line_weight=footprint.wave_factor / footprint.line_share,
        wave_share=footprint.wave_share,
        retention=(l2.shortest_stay, l2.mean_overstay),
        own_retention=(l2.own_stay, l2.own_overstay),
        dirty_share=l2.dirty_share,
        fetch_sectors=gpu.dram.access_bytes // SECTOR_BYTES,
        fetch_waves=fetch_waves,
        merging_sms=l2.merging_sms,
    )


@device
def age_of(cache: Cache, tree: Array[int], line: Line, partition: int, is_own: bool) -> float:
    """`tree` is the partition's Fenwick tree, with a 1 at each use that is some line's last."""
    if not line.last_use[partition]:
        return np.inf
    distance = 0
    high = cache.uses[partition]
    low = line.last_use[partition]
    while high != low:
        if high > low:
            distance += tree[high]
            high &= high - 1
        else:
            distance -= tree[low]
            low &= low - 1
    retention = cache.settings.own_retention if is_own else cache.settings.retention
    draw = chance(line.number + (line.last_use[partition] << 36))
    return distance / (cache.settings.capacity_lines * (retention.shortest - retention.mean_extra * np.log(draw)))


@device
def use_line(cache: Cache, tree: Array[int], line: Line, partition: int, is_own: bool) -> float:
    """Makes a line the partition's most recently used, with no valid sector if it was lost. Returns the age it had."""
    age = age_of(cache, tree, line, partition, is_own)
    if age >= 1:
        line.valid[partition] = 0
    if line.last_use[partition]:
        _add(tree, line.last_use[partition], -1)
    cache.uses[partition] += 1
    line.last_use[partition] = cache.uses[partition]
    _add(tree, line.last_use[partition], 1)
    return age


@device
def _add(tree: Array[int], position: int, change: int) -> None:
    while position < tree.size:
        tree[position] += change
        position += position & -position
