"""Forms the addresses of a memory micro-op, checks them, and logs the access."""

from __future__ import annotations

from warpgauge.base.jit import device, inline, int32, int64
from warpgauge.base.structs import Array
from warpgauge.engine.emulate.assembled import ONE_ROW, AccessKind, AssembledOp
from warpgauge.engine.emulate.bits import WORD_MASK, count_ones, first_lane, scramble
from warpgauge.engine.emulate.geometry import count_distinct, count_wavefronts, log_segments, split_copy
from warpgauge.engine.emulate.lanes import lanes_where
from warpgauge.engine.emulate.microop import ALL_LANES, LANES, Op, Rows
from warpgauge.engine.emulate.records import CONSTANT_LINE_BYTES, SECTOR_BYTES, Access, Event, Segment
from warpgauge.engine.emulate.spaces import (
    BUFFER_SLOTS,
    FIRST_BANK_BUFFER,
    LOCAL_BUFFER,
    SHARED_BUFFER,
    Function,
    Source,
    Space,
)
from warpgauge.engine.emulate.state import TABLE_SLOTS, MachineState, Scratch, Status
from warpgauge.engine.emulate.storage import buffer_index, buffer_offset
from warpgauge.engine.emulate.warp_state import Warp

_HEADROOM = 1 << 15  # for a bulk copy of all shared memory, in the shortest rows
_MATRIX_ROWS = 8
STRAY_BYTES = 2 << 20  # the GPU maps memory in pages of this size


@inline
def form_addresses(scratch: Scratch, uop: AssembledOp, kind: AccessKind, rows: Rows, mask: int) -> int:
    """Fills `scratch.addresses` and returns the lanes that take part. The others repeat the first one's address."""
    sources = uop.sources
    if sources[Source.ENABLE.value] != ONE_ROW:
        mask &= lanes_where(rows[sources[Source.ENABLE.value]])
    if kind.matrices:
        mask &= (1 << _MATRIX_ROWS * abs(kind.matrices)) - 1
    low = rows[sources[Source.BASE_LOW.value]]
    high = rows[sources[Source.BASE_HIGH.value]]
    extra = int64(rows[sources[Source.EXTRA_LOW.value], 0]) | int64(rows[sources[Source.EXTRA_HIGH.value], 0]) << 32
    extra += int32(rows[sources[Source.OFFSET.value], 0])
    wraps = -1 if kind.space == Space.GLOBAL or kind.space == Space.GENERIC else WORD_MASK
    for lane in range(LANES):
        scratch.addresses[lane] = ((int64(low[lane]) + extra) & wraps) + (int64(high[lane]) << 32)
    if mask != ALL_LANES:
        _repeat_first(scratch.addresses, mask)
    return mask


@inline
def _repeat_first(addresses: Array[int], mask: int) -> None:
    first = addresses[first_lane(mask) % LANES]
    for lane in range(LANES):
        addresses[lane] = addresses[lane] if mask >> lane & 1 else first


@inline
def _space_of(buffer: int) -> int:
    if buffer >= FIRST_BANK_BUFFER:
        return Space.CONSTANT.value
    if buffer == SHARED_BUFFER:
        return Space.SHARED.value
    return Space.LOCAL.value if buffer == LOCAL_BUFFER else Space.GLOBAL.value


@inline
def in_one_buffer(state: MachineState, kind: AccessKind) -> bool:
    """Whether all addresses are aligned and within one buffer: the quick check that nearly every access passes."""
    addresses = state.scratch.addresses
    index = buffer_index(addresses[0])
    if not 0 <= index < BUFFER_SLOTS:
        return False
    base = addresses[0] - buffer_offset(addresses[0])
    last = state.memory.buffers[index].size_bytes - kind.width
    signs = offsets = 0
    for lane in range(LANES):
        offsets |= addresses[lane] - base
        signs |= last - (addresses[lane] - base)
    return (signs | offsets) >= 0 and offsets & (kind.width - 1) == 0


@device
def check_each_lane(state: MachineState, kind: AccessKind, mask: int) -> int:
    """Stops the machine at the first lane whose address the GPU would fault on or that misses its buffer.

    Returns the lanes that go on, without those that only just miss if the machine drops stray accesses. A GPU lets no
    access past the end of shared memory go, so those are dropped only in a sample, where an assumption may be why.
    """
    may_stray_below = SHARED_BUFFER if state.settings.computes_results else SHARED_BUFFER + 1
    for lane in range(LANES):
        address = state.scratch.addresses[lane]
        index = buffer_index(address)
        offset = buffer_offset(address)
        size_bytes = state.memory.buffers[index].size_bytes if 0 <= index < BUFFER_SLOTS else 0
        end = offset + (kind.width - 2 * (offset % kind.width) if kind.ragged else kind.width)
        inside = 0 <= index < BUFFER_SLOTS and offset >= 0 and end <= size_bytes
        if state.settings.drops_stray_accesses and not inside and index < may_stray_below and size_bytes:
            mask &= ~(1 << lane) if -STRAY_BYTES < offset < size_bytes + STRAY_BYTES else -1
        valid = inside and (kind.ragged or not offset % kind.width)
        # The compiler reads constant tables ahead of the branch that makes the index valid.
        if mask >> lane & 1 and not valid and kind.space != Space.CONSTANT:
            state.status = Status.MISALIGNED.value if inside else Status.OUT_OF_BOUNDS.value
            state.fault.lane = lane
            state.fault.address = address
            return mask
    _repeat_first(state.scratch.addresses, mask)
    return mask


@inline
def log_event(state: MachineState, warp: Warp, uop: AssembledOp, accesses: Array[Access], event: int) -> Access:
    """Appends a record that touches no bytes yet, for the caller to fill in."""
    logged = state.logged
    record = accesses[logged.accesses]
    record.warp = warp.number
    record.instruction = uop.instruction
    record.run = warp.runs
    record.event = event
    record.space = Space.SHARED.value
    record.cached = False
    record.first_segment = logged.segments
    record.segments = record.lanes = record.width = record.wavefronts = record.sectors = 0
    record.extra_requests = record.extra_sectors = 0
    logged.accesses += state.settings.logs
    state.needs_room |= logged.accesses + _HEADROOM > accesses.size
    state.needs_room |= logged.segments + _HEADROOM > logged.segment_capacity
    warp.accesses += 1
    return record


@device
def log_match(state: MachineState, warp: Warp, uop: AssembledOp, accesses: Array[Access], mask: int) -> None:
    """Logs a MATCH with the number of its distinct values, counted from its result: each lane's peers."""
    record = log_event(state, warp, uop, accesses, Event.MATCH.value)
    record.space = Space.CONSTANT.value
    record.lanes = count_ones(mask)
    for lane in range(LANES):
        record.wavefronts += mask >> lane & 1 and first_lane(int64(state.scratch.results[0, lane])) == lane


@inline
def log_access(
    state: MachineState, warp: Warp, uop: AssembledOp, kind: AccessKind, mask: int, accesses: Array[Access],
    segments: Array[Segment],
) -> Access:  # fmt: skip
    """Logs a load, a store or an atomic. It leaves the addresses as the caches see them, and not as the threads do."""
    scratch = state.scratch
    event = Event.LOAD if uop.op == Op.LOAD else Event.STORE if uop.op == Op.STORE else Event.ATOMIC
    record = log_event(state, warp, uop, accesses, event.value)
    space = int64(kind.space)
    width = int64(kind.width)
    if space == Space.GENERIC:
        space, mask = _farthest_space(scratch, mask)
    record.space = space
    record.lanes = count_ones(mask)
    record.width = width
    record.cached = not (kind.coherent or kind.bypass)
    if not mask:
        return record
    if space == Space.CONSTANT:
        record.wavefronts = count_distinct(scratch)
        for lane in range(LANES):
            scratch.addresses[lane] &= -CONSTANT_LINE_BYTES
        record.sectors = log_segments(scratch, state.logged, segments, 1, 0)
        return record
    if space == Space.LOCAL or kind.ragged:
        _as_stored(state, warp, space, width)
        _repeat_first(scratch.addresses, mask)
    # Of the lanes that try a CAST on one word, one is let through and the others fail at once.
    merges = uop.op != Op.ATOMIC or kind.function == Function.COUNT or kind.function == Function.CAST
    pairs = uop.op == Op.LOAD and space == Space.SHARED and not kind.matrices
    record.wavefronts = count_wavefronts(state.wavefront_cache, scratch, mask, width, merges, pairs)
    if space != Space.SHARED:
        record.sectors = log_segments(scratch, state.logged, segments, width, LANES - record.lanes)
        record.segments = state.logged.segments - record.first_segment
        for lane in range(LANES if kind.bypass else 0):
            scratch.copy_sources[lane] = scratch.addresses[lane] if mask >> lane & 1 else 0
    elif kind.bypass and kind.space == Space.SHARED and accesses[state.logged.accesses - 2].segments:
        split_copy(scratch, accesses[state.logged.accesses - 2])
    else:
        record.extra_sectors = scratch.remote_sectors
    return record


@device
def _farthest_space(scratch: Scratch, mask: int) -> tuple[int, int]:
    """The slowest space that a generic access reaches, and the lanes that go there."""
    farthest = Space.CONSTANT.value
    lanes = 0
    for lane in range(LANES):
        space = _space_of(buffer_index(scratch.addresses[lane]))
        if mask >> lane & 1 and space <= farthest:
            lanes = (lanes if space == farthest else 0) | 1 << lane
            farthest = space
    _repeat_first(scratch.addresses, lanes)
    return farthest, lanes


@device
def _as_stored(state: MachineState, warp: Warp, space: int, width: int) -> None:
    """Aligns the addresses, and interleaves a warp's stacks so that the same word of each makes one line."""
    addresses = state.scratch.addresses
    unit = max(width, 4)
    stack = warp.number % state.launch.warps_per_block * state.launch.stack_bytes
    for lane in range(LANES):
        addresses[lane] &= -width
        if space == Space.LOCAL:
            offset = buffer_offset(addresses[lane])
            addresses[lane] += (stack + offset - offset % unit) * LANES + lane * unit + offset % unit - offset


@device
def track_skipped_stores(state: MachineState, uop: AssembledOp, record: Access, segments: Array[Segment]) -> None:
    """Notes the sectors whose new contents were not evaluated, and stops the machine if one is then needed."""
    if uop.op == Op.LOAD and not uop.moves_data:
        return
    for index in range(record.first_segment, record.first_segment + record.segments):
        address = segments[index].address
        buffer = state.memory.buffers[buffer_index(address)]
        if uop.moves_data and not buffer.has_skipped_stores:
            continue
        for sector in range(address // SECTOR_BYTES, (address + segments[index].bytes - 1) // SECTOR_BYTES + 1):
            slot = scramble(sector) % TABLE_SLOTS
            if not uop.moves_data:
                state.memory.skipped_sectors[slot] = sector
                buffer.has_skipped_stores = True
            elif state.memory.skipped_sectors[slot] == sector and uop.op != Op.STORE:
                state.status = Status.READ_SKIPPED_STORE.value
