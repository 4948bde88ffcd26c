"""The contents of memory: what each buffer starts with, under an overlay of the pages that were written."""

from __future__ import annotations

from warpgauge.base.hashing import MIXING_MULTIPLIER
from warpgauge.base.jit import device, entry, inline, int64, spliced
from warpgauge.base.structs import Array, UInt32
from warpgauge.engine.emulate.bits import WORD_MASK, host_byte, host_word, scramble, set_host_byte
from warpgauge.engine.emulate.floats import Rounding, encode, rounded_down
from warpgauge.engine.emulate.microop import LANES
from warpgauge.engine.emulate.state import PAGE_WORDS, TABLE_SLOTS, BufferState, MachineState, Memory, Page
from warpgauge.launch.records import MAX_BUFFER_BYTES, REGION_BITS, Pattern

_PAGE_BYTES = 4 * PAGE_WORDS
_PAGE_HEADROOM = 1 << 15  # for a bulk copy to all the shared memory of a cluster


@inline
def buffer_index(address: int) -> int:
    return (address >> REGION_BITS) - 1


@inline
def buffer_offset(address: int) -> int:
    return (address & ((1 << REGION_BITS) - 1)) - MAX_BUFFER_BYTES


@device
def _permuted(index: int, count: int, seed: int) -> int:
    """An index's place in a random permutation: a bijection on the next power of two, repeated until below `count`."""
    bits = 2
    while 1 << bits < count:
        bits += 1
    while True:
        for round_ in range(4):
            index = (index * MIXING_MULTIPLIER + scramble(seed + round_)) & ((1 << bits) - 1)
            index ^= index >> (bits // 2)
        if index < count:
            return index


@inline
def _random_float(noise: int, least: float, span: float, format: int) -> int:
    return rounded_down(least + (noise >> 10) * 2.0**-53 * span, format)


@device
def _element(buffer: BufferState, number: int, index: int) -> int:
    """The bits of an element of a buffer that has a pattern in place of data."""
    noise = scramble((number << REGION_BITS) + index)
    if buffer.pattern == Pattern.PERMUTATION:
        index = _permuted(index % buffer.elements, buffer.elements, number << 8)
    if buffer.format < 0:
        if buffer.pattern == Pattern.RANDOM:
            return buffer.first + (noise % buffer.step if buffer.step > 0 else noise)
        return buffer.first + index * buffer.step
    if buffer.pattern == Pattern.RANDOM:
        return _random_float(noise, buffer.first_float, buffer.step_float, buffer.format)
    return encode(buffer.first_float + index * buffer.step_float, buffer.format, Rounding.NEAREST.value)


@inline
def _is_zeros(buffer: BufferState) -> bool:
    return not buffer.host_address and buffer.format < 0 and buffer.pattern == Pattern.CONSTANT and not buffer.first


@device
def _initial_word(buffer: BufferState, address: int) -> int:
    offset = buffer_offset(address)
    if offset >= buffer.size_bytes or _is_zeros(buffer):
        return 0
    if buffer.host_address and offset + 4 <= buffer.size_bytes:
        return host_word(buffer.host_address + offset)
    word = 0
    if buffer.host_address:
        for byte in range(min(4, buffer.size_bytes - offset)):
            word |= host_byte(buffer.host_address + offset + byte) << 8 * byte
        return word
    size = buffer.element_bytes
    if size == 4:  # the usual case, without the divisions below
        return _element(buffer, buffer_index(address), offset >> 2) & WORD_MASK
    for byte in range(0, 4, size):
        bits = _element(buffer, buffer_index(address), (offset + byte) // size) >> 8 * (offset % size)
        word |= (bits & ((1 << 8 * min(size, 4)) - 1)) << 8 * byte
    return word


@inline
def _find_page(memory: Memory, pages: Array[Page], number: int) -> int:
    """The page's index, or -1 if nothing in it was written."""
    index = memory.page_buckets[scramble(number) % TABLE_SLOTS] - 1
    while index >= 0 and pages[index].number != number:
        index = pages[index].next
    return index


@spliced
def _add_page(state: MachineState, buffer: BufferState, pages: Array[Page], number: int) -> int:
    memory = state.memory
    bucket = scramble(number) % TABLE_SLOTS
    page = pages[memory.pages_used]
    page.number = number
    page.changed_in_wave = -1
    page.next = memory.page_buckets[bucket] - 1
    for word in range(PAGE_WORDS):
        page.words[word] = _initial_word(buffer, number * _PAGE_BYTES + 4 * word)
        page.origins[word] = buffer.origin
    buffer.has_pages = True
    memory.pages_used += 1
    memory.page_buckets[bucket] = memory.pages_used
    state.needs_room |= memory.pages_used + _PAGE_HEADROOM > pages.size
    return memory.pages_used - 1


@inline
def read_word(state: MachineState, buffer: BufferState, pages: Array[Page], address: int) -> tuple[int, int]:
    """The aligned word that holds `address`, and the origins of its taint."""
    if buffer.in_place:
        return host_word(buffer.host_address + buffer_offset(address & ~3)), 0
    index = _find_page(state.memory, pages, address // _PAGE_BYTES) if buffer.has_pages else -1
    if index < 0:
        return _initial_word(buffer, address & ~3), buffer.origin
    word = address % _PAGE_BYTES // 4
    return int64(pages[index].words[word]), int64(pages[index].origins[word])


@inline
def is_unwritten(memory: Memory, buffer: BufferState, pages: Array[Page], addresses: Array[int]) -> bool:
    """Whether the buffer still has its initial contents at every lane's address."""
    for lane in range(LANES if buffer.has_pages else 0):
        number = addresses[lane] // _PAGE_BYTES
        if (not lane or number != addresses[lane - 1] // _PAGE_BYTES) and _find_page(memory, pages, number) >= 0:
            return False
    return not buffer.in_place


@device
def read_initial_words(buffer: BufferState, addresses: Array[int], word: int, results: Array[UInt32]) -> None:
    """Gives each lane the initial contents of one word of its access. `word` is 0 for the first, and at most 3."""
    size, least, span, format = buffer.element_bytes, buffer.first_float, buffer.step_float, buffer.format
    if _is_zeros(buffer):
        for lane in range(LANES):
            results[lane] = 0
    elif not buffer.host_address and buffer.pattern == Pattern.RANDOM and format >= 0 and size in (2, 4):
        first = (buffer_index(addresses[0]) << REGION_BITS) + word * 4 // size
        for lane in range(LANES):
            index = first + (buffer_offset(addresses[lane] & ~3) >> size // 2)
            high = _random_float(scramble(index + 1), least, span, format) if size == 2 else 0
            results[lane] = _random_float(scramble(index), least, span, format) | high << 16
    else:
        for lane in range(LANES):
            repeats = lane and addresses[lane] == addresses[lane - 1]
            results[lane] = results[lane - 1] if repeats else _initial_word(buffer, (addresses[lane] & ~3) + 4 * word)


@device
def read_word_of_wave(state: MachineState, buffer: BufferState, pages: Array[Page], address: int) -> tuple[int, int]:
    """As `read_word`, but without what other blocks of the same wave have stored: on a GPU they run alongside."""
    block = state.memory.running_block
    index = _find_page(state.memory, pages, address // _PAGE_BYTES) if buffer.has_pages else -1
    value, origins = read_word(state, buffer, pages, address)
    page = pages[max(index, 0)]
    if index >= 0 and page.changed_in_wave == block // state.settings.wave_blocks and page.changed_by != block:
        value = int64(page.earlier_words[address % _PAGE_BYTES // 4])
    return value, origins


@spliced
def _note_change(state: MachineState, page: Page) -> None:
    page.changed_by = state.memory.running_block
    wave = page.changed_by // state.settings.wave_blocks
    if page.changed_in_wave != wave:
        page.changed_in_wave = wave
        for word in range(PAGE_WORDS):
            page.earlier_words[word] = page.words[word]


@device
def write_word(
    state: MachineState, buffer: BufferState, pages: Array[Page], address: int, value: int, size: int, origins: int
) -> None:
    """Stores the low `size` bytes of `value`, four at most, with the origins of its taint."""
    if buffer.in_place:
        at = buffer.host_address + buffer_offset(address)
        for byte in range(size):
            state.memory.changes += host_byte(at + byte) != value >> 8 * byte & 0xFF
            set_host_byte(at + byte, value >> 8 * byte)
        return
    index = _find_page(state.memory, pages, address // _PAGE_BYTES)
    if index < 0:
        index = _add_page(state, buffer, pages, address // _PAGE_BYTES)
    page = pages[index]
    if state.settings.wave_blocks:
        _note_change(state, page)
    word = address % _PAGE_BYTES // 4
    shift = 8 * (address % 4)
    field = (WORD_MASK >> 8 * (4 - size)) << shift
    old = int64(page.words[word])
    new = old & ~field | (value << shift) & field
    state.memory.changes += new != old
    page.words[word] = new
    # A first write to part of a word clears the buffer's own taint, since small elements are written one after another.
    page.origins[word] = origins if size == 4 else origins | page.origins[word] & ~buffer.origin


@entry
def write_piece(state: MachineState, pages: Array[Page], address: int, words: Array[UInt32]) -> None:
    """Lays known words over a buffer's pattern."""
    for word in range(words.size):
        write_word(
            state, state.memory.buffers[buffer_index(address)], pages, address + 4 * word, int64(words[word]), 4, 0
        )


@entry
def read_buffer(state: MachineState, pages: Array[Page], index: int, words: Array[UInt32]) -> None:
    """Fills `words` with the present contents of one of the launch's buffers."""
    start = ((index + 1) << REGION_BITS) + MAX_BUFFER_BYTES
    for word in range(words.size):
        words[word] = read_word(state, state.memory.buffers[index], pages, start + 4 * word)[0]
