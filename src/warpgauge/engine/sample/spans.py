"""The bytes that blocks touch in global and local memory, with their skipped iterations written out."""

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.base.hashing import MIXING_MULTIPLIER
from warpgauge.base.jit import device, entry, inline, int64
from warpgauge.base.structs import Array, Float32, Int16, Int32, Struct, UInt8
from warpgauge.engine.emulate.records import LINE_BYTES, SECTOR_BYTES, Access, Event, Execution, Segment, Skip
from warpgauge.engine.emulate.spaces import Space

_RECENT_SLOTS = 1 << 15
_MOST_WRITTEN_OUT = 1 << 24  # spans at a time
# A warp makes the accesses of one stretch of code together, before the other warps have their turn.
_BURST_ACCESSES = 16


class Span(Struct):
    """Bytes that one warp touches without a gap."""

    address: int
    weight: Float32  # how many of the warp's spans it stands for
    progress: Float32  # how far through its life the warp is, from 0 to 1
    instruction: Int32
    segment: Int32  # the logged one that it is, or that it was written out from
    block: Int32  # as a position in the execution
    bytes: Int16
    event: UInt8  # an `Event`
    local: bool  # in local memory


def spans_of(execution: Execution, first_block: int, end_block: int, room_per_warp: int) -> np.ndarray:
    """The spans of some of an execution's blocks, in order of warp and then of time.

    If a warp's skipped iterations would add over `room_per_warp` spans, the last ones written stand for the rest.
    """
    warps = execution.warps_per_block
    starts = execution.access_starts[first_block * warps : end_block * warps + 1]
    skips = execution.skips[slice(*np.searchsorted(execution.skips["warp"], [first_block * warps, end_block * warps]))]
    logged = int(execution.accesses["segments"][starts[0] : starts[-1]].sum())
    is_written_out = skips["even_addresses"] & (skips["last_access"] < skips["end_access"])
    growing_warps = distinct(skips["warp"][is_written_out]).size
    room_per_warp = min(room_per_warp, _MOST_WRITTEN_OUT // max(growing_warps, 1))
    spans = np.empty(logged + room_per_warp * growing_warps, Span.dtype)
    first_spans = np.empty(int(np.diff(starts).max()) + 1, np.int64)
    count = _write_warps(
        execution.accesses, execution.segments, skips, starts, warps, room_per_warp, first_spans, spans
    )
    return spans[:count]


@entry
def _write_warps(
    accesses: Array[Access], segments: Array[Segment], skips: Array[Skip], access_starts: Array[int],
    warps_per_block: int, room_per_warp: int, first_spans: Array[int], spans: Array[Span],
) -> int:  # fmt: skip
    """Returns the number of spans. `first_spans` is scratch space, for where each of a warp's accesses begins."""
    count = next_skip = 0
    for position in range(access_starts.size - 1):
        own = accesses[access_starts[position] : access_starts[position + 1]]
        if not own.size:
            continue
        warp = own[0].warp
        while next_skip < skips.size and skips[next_skip].warp < warp:
            next_skip += 1
        first = count
        room = room_per_warp
        place_in_burst = 0
        run = -1
        for index in range(own.size + 1):  # a skip may follow the last access
            while next_skip < skips.size and skips[next_skip].warp == warp and skips[next_skip].end_access == index:
                added = _write_skipped(skips[next_skip], own, first_spans, spans, count, room // 2)
                count += added
                room -= added
                next_skip += 1
            first_spans[index] = count
            if index < own.size and own[index].segments:
                access = own[index]
                place_in_burst = (place_in_burst + 1) % _BURST_ACCESSES if access.run == run else 0
                run = access.run
                _write_access(access, segments, warp // warps_per_block, spans, count)
                spans[count].progress = place_in_burst == 0
                count += access.segments
        _set_progress(spans[first:count])
    return count


@inline
def _write_access(access: Access, segments: Array[Segment], block: int, spans: Array[Span], first: int) -> None:
    for offset in range(int64(access.segments)):
        span = spans[first + offset]
        span.segment = access.first_segment + offset
        span.address = segments[span.segment].address
        span.bytes = segments[span.segment].bytes
        span.block = block
        span.instruction = access.instruction
        span.event = access.event
        span.local = access.space == Space.LOCAL
        span.weight = 1
        span.progress = 0


@inline
def _set_progress(spans: Array[Span]) -> None:
    """Gives each span of one warp the progress at which its burst begins. Until now the field only marked those."""
    progress = 0.0
    for index in range(spans.size):
        if spans[index].progress:
            progress = index / spans.size
        spans[index].progress = progress


@device
def _write_skipped(
    skip: Skip, accesses: Array[Access], first_spans: Array[int], spans: Array[Span], end: int, room: int
) -> int:
    """Writes a skip's iterations from `end` on, if their addresses step evenly, and returns how many spans that took.

    The iterations that are not written add to the weight of those before them.
    """
    if skip.last_access == skip.end_access:
        return 0
    last_iteration = first_spans[skip.last_access]
    length = end - last_iteration
    written = 0
    if skip.even_addresses and length and last_iteration - first_spans[skip.previous_access] == length:
        written = min(skip.skipped, room // length)
    for index in range(end, end + written * length):
        spans[index] = spans[index - length]
        spans[index].address += spans[index - length].address - spans[index - 2 * length].address
    if written == skip.skipped:
        return written * length
    if written > skip.iterations:  # the later half of them stands in
        stand_ins = written - written // 2
        first = end + written // 2 * length
    else:  # they all do, with those that ran before the skip
        first_access = skip.last_access
        while first_access and accesses[first_access - 1].run >= skip.first_run:
            first_access -= 1
        stand_ins = skip.iterations + written
        first = first_spans[first_access]
    for index in range(first, end + written * length):
        spans[index].weight *= 1 + (skip.skipped - written) / stand_ins
    return written * length


def without_repeats(spans: np.ndarray, stride_rows: np.ndarray, memory_bytes: int) -> np.ndarray:
    """One block's spans in order of time and cut at lines. One that meets a recent span of its line is joined to that.

    A line that the block touched within its last `memory_bytes` is sure to be in L2 still. `stride_rows` tells apart
    the segments that move differently from block to block, whose meeting in this block is chance.
    """
    order = np.argsort((spans["progress"] * 65535).astype(np.uint16), kind="stable")
    kept = np.empty(int(spans["bytes"].sum(dtype=np.int64)) // LINE_BYTES + 2 * spans.size, Span.dtype)
    recent = np.full(_RECENT_SLOTS, -1)
    return kept[: _join_repeats(spans, order, stride_rows, memory_bytes // LINE_BYTES, recent, kept)]


@entry
def _join_repeats(
    spans: Array[Span], order: Array[int], stride_rows: Array[int], memory_lines: int, recent: Array[int],
    kept: Array[Span],
) -> int:  # fmt: skip
    """Fills `kept`, and returns its length. `recent` is a hash table from a line to its latest place in `kept`."""
    count = 0
    for index in order:
        span = spans[index]
        stride_row = stride_rows[span.segment]
        is_load = span.event == Event.LOAD
        gap_bytes = SECTOR_BYTES - 1 if is_load else 0  # loads fetch whole sectors, so they join across a gap in one
        start = span.address
        while start < span.address + span.bytes:
            line = start // LINE_BYTES
            end = min(span.address + span.bytes, (line + 1) * LINE_BYTES)
            slot = ((line * 2 + is_load + (stride_row << 44)) * MIXING_MULTIPLIER >> 40) % _RECENT_SLOTS
            earlier = kept[max(recent[slot], 0)]
            if (
                recent[slot] >= max(count - memory_lines, 0)
                and earlier.address // LINE_BYTES == line
                and stride_rows[earlier.segment] == stride_row
                and earlier.event == span.event
                and start <= earlier.address + earlier.bytes + gap_bytes
                and earlier.address <= end + gap_bytes
            ):
                joined_end = max(earlier.address + earlier.bytes, end)
                earlier.address = min(earlier.address, start)
                # The bytes that it adds bring their weight along. A repeat's weight stands only for more repeats.
                added_share = 1 - earlier.bytes / (joined_end - earlier.address)
                earlier.weight += added_share * (span.weight - earlier.weight)
                earlier.bytes = joined_end - earlier.address
            else:
                kept[count] = span
                kept[count].address = start
                kept[count].bytes = end - start
                recent[slot] = count
                count += 1
            start = end
    return count
