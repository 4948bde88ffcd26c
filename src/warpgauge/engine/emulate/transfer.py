"""Moves the data of a load, a store or an atomic."""

from __future__ import annotations

from warpgauge.base.jit import device, inline, int32, int64, spliced
from warpgauge.base.structs import Array
from warpgauge.engine.emulate.assembled import AccessKind, AssembledOp
from warpgauge.engine.emulate.bits import WORD_MASK, host_word, set_host_word
from warpgauge.engine.emulate.floats import Format, Rounding, encode, flush, widen
from warpgauge.engine.emulate.microop import ALL_LANES, LANES, Op, Rows
from warpgauge.engine.emulate.ranks import SHARED_ADDRESS, SHARED_SLOT_BYTES, stored_at
from warpgauge.engine.emulate.spaces import (
    BUFFER_SLOTS,
    FIRST_BANK_BUFFER,
    LOCAL_BUFFER,
    SHARED_BUFFER,
    Element,
    Function,
    Source,
)
from warpgauge.engine.emulate.state import (
    BANK_WORDS,
    BUFFER_ORIGINS,
    ORIGIN_SHIFT,
    BufferState,
    MachineState,
    Page,
    Status,
)
from warpgauge.engine.emulate.storage import (
    buffer_index,
    buffer_offset,
    is_unwritten,
    read_initial_words,
    read_word,
    read_word_of_wave,
    write_word,
)
from warpgauge.engine.emulate.warp_state import Warp

_DATA = Source.DATA.value
_SIGN_64 = -(1 << 63)


@device
def move_data(
    state: MachineState, warp: Warp, uop: AssembledOp, kind: AccessKind, rows: Rows, taint: int, mask: int,
    pages: Array[Page],
) -> int:  # fmt: skip
    """Leaves what was read in `scratch.results`, and returns its taint. `taint` is that of the micro-op's sources."""
    results = state.scratch.results
    new_words = state.scratch.new_words
    words = (kind.width + 3) // 4
    word_bytes = min(int64(kind.width), 4)
    if uop.op == Op.STORE:
        for word in range(uop.source_count - _DATA):
            for lane in range(LANES):
                new_words[word, lane] = rows[uop.sources[_DATA + word], lane]
        if kind.matrices:
            _shuffle_matrices(new_words, results, kind.matrices, False)
            new_words = results
    read_taint = 0
    for lane in range(LANES):
        address = state.scratch.addresses[lane]
        index = buffer_index(address)
        if not mask >> lane & 1 or not 0 <= index < BUFFER_SLOTS:
            for word in range(words if uop.op != Op.STORE else 0):
                results[word, lane] = 0
            continue
        buffer = state.memory.buffers[index]
        origins = taint >> ORIGIN_SHIFT if taint >> lane & 1 else 0
        if index == SHARED_BUFFER:
            address = stored_at(state, warp, state.scratch.ranks[lane], address - SHARED_ADDRESS)
        elif index == LOCAL_BUFFER:
            address += (warp.slot * LANES + lane) * state.launch.stack_bytes
        elif index == FIRST_BANK_BUFFER:
            for word in range(words):
                state.memory.indexed_parameters[(buffer_offset(address) // 4 + word) % BANK_WORDS] = 1
        if uop.op != Op.STORE:
            of_wave = state.settings.wave_blocks != 0 and uop.op == Op.LOAD and index < SHARED_BUFFER
            origins |= _load_lane(state, kind, buffer, pages, address, lane, of_wave)
            read_taint |= origins << ORIGIN_SHIFT | 1 << lane if origins else 0
        if uop.op == Op.ATOMIC:
            _update(state, uop, kind, rows, lane, index < SHARED_BUFFER)
        if uop.op != Op.LOAD:
            if state.settings.computes_results and origins >> BUFFER_ORIGINS:
                state.status = Status.STORED_UNKNOWN.value
                state.fault.origins = origins
            for word in range(words):
                write_word(state, buffer, pages, address + 4 * word, int64(new_words[word, lane]), word_bytes, origins)
    if kind.matrices and uop.op == Op.LOAD:
        _shuffle_matrices(results, new_words, kind.matrices, True)
        for word in range(words):
            for lane in range(LANES):
                results[word, lane] = new_words[word, lane]
        return read_taint | ALL_LANES if read_taint else 0
    return read_taint


@spliced
def _load_lane(
    state: MachineState,
    kind: AccessKind,
    buffer: BufferState,
    pages: Array[Page],
    address: int,
    lane: int,
    of_wave: bool,
) -> int:
    """Puts one lane's element in `scratch.results`, and returns the origins of its taint."""
    unread = address & (kind.width - 1) if kind.ragged else 0
    start = address - unread
    origins = 0
    for word in range((kind.width + 3) // 4):
        if of_wave:
            value, origin = read_word_of_wave(state, buffer, pages, start + 4 * word)
        else:
            value, origin = read_word(state, buffer, pages, start + 4 * word)
        bits = 8 * max(0, min(4, kind.width - unread - 4 * word))
        sign = (1 << bits) >> 1 if kind.element == Element.SIGNED else 0
        state.scratch.results[word, lane] = (value >> 8 * (start % 4) & (1 << bits) - 1 ^ sign) - sign
        origins |= origin
    return origins


@inline
def is_load_of_unwritten(state: MachineState, uop: AssembledOp, kind: AccessKind, pages: Array[Page]) -> bool:
    """Whether an access within one buffer is a plain load of global or constant memory that has not been written."""
    index = buffer_index(state.scratch.addresses[0])
    if uop.op != Op.LOAD or kind.matrices or kind.ragged or SHARED_BUFFER <= index <= LOCAL_BUFFER:
        return False
    return is_unwritten(state.memory, state.memory.buffers[index], pages, state.scratch.addresses)


@device
def load_initial_contents(state: MachineState, kind: AccessKind, taint: int, mask: int) -> int:
    """A quick `move_data` for the loads that `is_load_of_unwritten` accepts. Returns the results' taint."""
    addresses, results = state.scratch.addresses, state.scratch.results
    index = buffer_index(addresses[0])
    buffer = state.memory.buffers[index]
    bits = 8 * min(int64(kind.width), 4)
    sign = 1 << bits - 1 if kind.element == Element.SIGNED else 0
    for word in range((kind.width + 3) // 4):
        read_initial_words(buffer, addresses, word, results[word])
        for lane in range(LANES):
            value = (int64(results[word, lane]) >> 8 * (addresses[lane] & 3) & (1 << bits) - 1 ^ sign) - sign
            results[word, lane] = value if mask >> lane & 1 else 0
        for lane in range(LANES if index == FIRST_BANK_BUFFER else 0):
            state.memory.indexed_parameters[(buffer_offset(addresses[lane]) // 4 + word) % BANK_WORDS] = 1
    of_contents = buffer.origin << ORIGIN_SHIFT | mask if buffer.origin else 0
    return of_contents | (taint & (~ALL_LANES | mask) if taint & mask and taint >> ORIGIN_SHIFT else 0)


@device
def move_words(state: MachineState, warp: Warp, uop: AssembledOp, kind: AccessKind, rows: Rows, mask: int) -> bool:
    """A quick `move_data` for a plain load or store within one buffer that is written in place. Else returns False."""
    addresses = state.scratch.addresses
    index = buffer_index(addresses[0])
    buffer = state.memory.buffers[index]
    is_plain = uop.op != Op.ATOMIC and not kind.matrices and not kind.ragged and kind.width >= 4
    if not buffer.in_place or not is_plain or state.scratch.remote_sectors:
        return False
    base = buffer.host_address + buffer_offset(addresses[0]) - addresses[0]
    stride = state.launch.stack_bytes if index == LOCAL_BUFFER else 0
    base += warp.block_slot * SHARED_SLOT_BYTES if index == SHARED_BUFFER else warp.slot * LANES * stride
    for word in range(kind.width // 4):
        for lane in range(LANES if uop.op == Op.LOAD else 0):
            value = host_word(base + addresses[lane] + lane * stride + 4 * word)
            state.scratch.results[word, lane] = value if mask >> lane & 1 else 0
        for lane in range(LANES if uop.op == Op.STORE else 0):
            if mask >> lane & 1:
                at = base + addresses[lane] + lane * stride + 4 * word
                value = int64(rows[uop.sources[_DATA + word], lane])
                state.memory.changes += host_word(at) != value
                set_host_word(at, value)
    return True


@device
def _shuffle_matrices(source: Rows, target: Rows, matrices: int, to_registers: bool) -> None:
    """Rearranges the words of ldmatrix or stmatrix.

    In memory a lane addresses one row of eight halves. In registers it holds two neighbours of each matrix.
    """
    for word in range(4):
        for lane in range(LANES):
            target[word, lane] = 0
    for matrix in range(abs(matrices)):
        for element in range(64):
            row, column = (element % 8, element // 8) if matrices < 0 else (element // 8, element % 8)
            stored = column // 2, 8 * matrix + row, column % 2
            held = matrix, element // 2, element % 2
            word, lane, half = stored if to_registers else held
            to_word, to_lane, to_half = held if to_registers else stored
            target[to_word, to_lane] |= (int64(source[word, lane]) >> 16 * half & 0xFFFF) << 16 * to_half


@device
def _update(state: MachineState, uop: AssembledOp, kind: AccessKind, rows: Rows, lane: int, is_global: bool) -> None:
    """Puts an atomic's new value for one lane in `scratch.new_words`, given the old one in `scratch.results`."""
    results = state.scratch.results
    new_words = state.scratch.new_words
    function = int64(kind.function)
    words = kind.width // 4
    if function == Function.CAS or function == Function.CAST or function == Function.EXCH:
        equal = True
        for word in range(words if function != Function.EXCH else 0):
            equal &= results[word, lane] == rows[uop.sources[_DATA + word], lane]
        for word in range(words):
            replacement = rows[uop.sources[uop.source_count - words + word], lane]
            new_words[word, lane] = replacement if equal else results[word, lane]
        if function == Function.CAST:
            results[0, lane] = equal
        return
    element_words = 2 if kind.width == 8 and not Element.F16.value <= kind.element <= Element.F32.value else 1
    for word in range(0, words, element_words):
        old = int64(results[word, lane])
        operand = int64(rows[uop.sources[_DATA + word], lane])
        if element_words == 2:
            old |= int64(results[word + 1, lane]) << 32
            operand |= int64(rows[uop.sources[_DATA + word + 1], lane]) << 32
        elif kind.element == Element.SIGNED:
            old = int64(int32(old))
            operand = int64(int32(operand))
        is_ticket = function == Function.ADD and is_global and uop.result_count and kind.element < Element.F16.value
        if is_ticket and state.settings.ticket_scale > 1:
            operand *= state.settings.ticket_scale
        value = reduced(function, int64(kind.element), old, operand, is_global)
        for part in range(element_words):
            new_words[word + part, lane] = value >> 32 * part & WORD_MASK


@device
def reduced(function: int, element: int, old: int, operand: int, is_global: bool) -> int:
    """What an atomic leaves in memory."""
    if element >= Element.F16.value:
        return _float_update(function, element, old, operand, is_global)
    return _integer_update(function, element, old, operand)


@inline
def _integer_update(function: int, element: int, old: int, operand: int) -> int:
    flip = 0 if element == Element.SIGNED else _SIGN_64
    if function == Function.ADD:
        return old + operand
    if function == Function.COUNT:
        return old + 1
    if function == Function.MIN or function == Function.MAX:
        return old if (old ^ flip < operand ^ flip) == (function == Function.MIN) else operand
    if function == Function.INC:
        return 0 if old >= operand else old + 1
    if function == Function.DEC:
        return operand if old == 0 or old > operand else old - 1
    return old & operand if function == Function.AND else old | operand if function == Function.OR else old ^ operand


@inline
def _float_update(function: int, element: int, old: int, operand: int, is_global: bool) -> int:
    if element == Element.F64:
        return _float_result(function, old, operand, Format.F64.value)
    if element == Element.F32:
        single = Format.F32.value
        if not is_global:  # only the adder in L2 flushes subnormals
            return _float_result(function, old, operand, single)
        return flush(_float_result(function, flush(old, single), flush(operand, single), single), single)
    half = Format.F16.value if element == Element.F16 else Format.BF16.value
    value = 0
    for shift in (0, 16):
        value |= _float_result(function, old >> shift & 0xFFFF, operand >> shift & 0xFFFF, half) << shift
    return value


@device
def _float_result(function: int, old: int, operand: int, format_: int) -> int:
    a = widen(old, format_)
    b = widen(operand, format_)
    value = a + b if function == Function.ADD else min(a, b) if function == Function.MIN else max(a, b)
    return encode(value, format_, Rounding.NEAREST.value)
