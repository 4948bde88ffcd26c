"""Finds the sectors that many blocks write or read. One slice of L2 has to serve all requests for each."""

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.base.jit import entry
from warpgauge.base.structs import Array
from warpgauge.engine.emulate.records import LINE_BYTES, SECTOR_BYTES, Access, Event, Execution, Segment
from warpgauge.engine.emulate.spaces import Space
from warpgauge.engine.sample.records import Update
from warpgauge.engine.sample.tally import access_weights, segments_of

_MOST_LISTED = 200_000
_FEWEST_READERS = 4


def contended_updates(execution: Execution, grid_blocks: int, slice_bytes: int) -> np.ndarray:
    """The `Update`s near an address that two of these blocks update. The rest are taken to be spread over the grid."""
    updates = np.empty(_MOST_LISTED, Update.dtype)
    weights = access_weights(execution)
    count = _list_updates(execution.accesses, execution.segments, weights, execution.warps_per_block, updates)
    updates = updates[:count]
    if not updates.size:
        return updates
    updates["times"] *= grid_blocks / _blocks_covered(execution, updates["block"])
    _, first, owner = np.unique(updates["address"], return_index=True, return_inverse=True)
    shared = updates["address"][updates["block"] != updates["block"][first][owner]]
    return updates if grid_blocks == 1 else updates[np.isin(updates["address"] // slice_bytes, shared // slice_bytes)]


@entry
def _list_updates(
    accesses: Array[Access], segments: Array[Segment], weights: Array[float], warps_per_block: int,
    updates: Array[Update],
) -> int:  # fmt: skip
    """Lists each sector of each global store or atomic, as far as there is room, and returns how many.

    Lanes of an atomic that meet on one word are applied one after another, and the rest of a sector at once.
    """
    count = 0
    for index in range(accesses.size):
        access = accesses[index]
        if (access.space != Space.GLOBAL and access.space != Space.BULK) or access.event == Event.LOAD:
            continue
        previous_sector = -1
        for position in range(access.first_segment, access.first_segment + access.segments):
            segment = segments[position]
            passes = weights[index] * (segment.repeats if access.event == Event.ATOMIC else 1)
            last_sector = (segment.address + segment.bytes - 1) // SECTOR_BYTES
            for sector in range(segment.address // SECTOR_BYTES, last_sector + 1):
                if sector == previous_sector:
                    updates[count - 1].times = max(updates[count - 1].times, passes)
                    continue
                if count == updates.size:
                    return count
                update = updates[count]
                update.address = max(sector * SECTOR_BYTES, segment.address)
                update.follows = update.address > segment.address and update.address % LINE_BYTES != 0
                update.times = passes
                update.instruction = access.instruction
                update.block = access.warp // warps_per_block
                previous_sector = sector
                count += 1
    return count


def hot_reads(execution: Execution, grid_blocks: int, polls: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray] | None:
    """The sectors that many of these blocks read past L1, and the whole grid's requests that begin at each.

    Only reads of parts of lines count, since those of whole lines merge on their way. The loads in `polls` do not.
    """
    accesses = execution.accesses
    is_uncached_load = (accesses["event"] == Event.LOAD) & (accesses["segments"] > 0) & ~accesses["cached"]
    loads = np.flatnonzero(is_uncached_load & ~np.isin(accesses["instruction"], polls))[:_MOST_LISTED]
    segments, owner = segments_of(accesses[loads])
    is_partial = execution.segments["bytes"][segments] < LINE_BYTES
    owner = owner[is_partial]
    sectors, sector = np.unique(
        execution.segments["address"][segments[is_partial]] // SECTOR_BYTES, return_inverse=True
    )
    block = accesses["warp"][loads] // execution.warps_per_block
    blocks = _blocks_covered(execution, block)
    readers = np.bincount(distinct(sector * blocks + block[owner]) // blocks)
    if not (is_hot := readers >= max(blocks / 4, _FEWEST_READERS)).any():
        return None
    times = np.bincount(sector, access_weights(execution)[loads[owner]])
    return sectors[is_hot], times[is_hot] * grid_blocks / blocks


def _blocks_covered(execution: Execution, block: np.ndarray) -> int:
    """How many blocks a list of accesses covers, given the block of each: all that ran, unless the list was cut."""
    return int(block[-1]) + 1 if block.size == _MOST_LISTED else execution.blocks.size
