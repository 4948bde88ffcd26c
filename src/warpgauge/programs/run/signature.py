"""What the launches of one kernel have in common. It is worked out once, so that a launch costs little."""

import functools
import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from warpgauge.engine.emulate.faults import ASSERT_FUNCTION
from warpgauge.engine.emulate.lowering import PRINTF_FUNCTION, calls_outside
from warpgauge.engine.emulate.pointers import ANY_CONSTANT, Roots, integer_steering, uses_of
from warpgauge.kernel.records import Kernel
from warpgauge.launch.memory import POINTER_BYTES
from warpgauge.launch.records import ELEMENT_BYTES, Buffer, Pattern

NO_SLOT = -1
Place = tuple[int, int]  # of a word: its constant bank, and its offset there

_NUMBER_BYTES = 4
_ABSENT = Buffer("memory that the kernel has no pointer to", "u8", 0, pattern=Pattern.CONSTANT)
# The upper half of an address in the middle of a slot's region, at any alignment. The group is the region's number.
_UPPER_HALF = re.compile(rb"(?s)(?<=....)(?=[\x40-\xbf](.[\x00-\x03])\x00)")


class Signature:
    """Which words of a kernel's parameters and constants may be pointers, and which steer it."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.uses = uses = uses_of(kernel)
        self.checks_itself = _checks_itself(kernel)
        self.prints = calls_outside(kernel, PRINTF_FUNCTION)
        self.has_structs = any(x.size > POINTER_BYTES for x in kernel.parameters)
        first = kernel.parameter_offset
        size_bytes = max((x.offset + x.size for x in kernel.parameters), default=0)

        # Two sizes side by side can spell an address, so only wide parameters count.
        wide = [x for x in kernel.parameters if x.kind != "float"]
        ends = ((x.offset + POINTER_BYTES - 1, x.offset + x.size - POINTER_BYTES) for x in wide)
        offsets = [x for low, high in ends for x in range(_aligned(low, POINTER_BYTES), high + 1, POINTER_BYTES)]
        self.wide_parameters = _words_at(offsets, "Q")
        roots = {root for access in uses.reads | uses.writes | uses.steering for root in access}
        self.wide_constants = sorted({(bank, _aligned(x, POINTER_BYTES)) for bank, x in roots if bank})
        self.pointer_places = [*((0, first + x) for x in offsets), *self.wide_constants]

        words = uses.steering_words
        if words is None:
            words = frozenset((0, first + x.offset) for x in kernel.parameters if x.kind == "integer")
        places = sorted({(bank, _aligned(x, _NUMBER_BYTES)) for bank, x in words})
        offsets = [x - first for bank, x in places if not bank and 0 <= x - first < size_bytes]
        self.steering_parameters = _words_at(offsets, "i")
        self.steering_constants = [(bank, x) for bank, x in places if bank]
        self.steering_places = [*((0, first + x) for x in offsets), *self.steering_constants]

    @functools.cached_property
    def integer_steering(self) -> frozenset[Roots]:
        return integer_steering(self.kernel) if self.uses.steering else frozenset()


@functools.lru_cache(maxsize=1024)
def signature_of(kernel: Kernel) -> Signature:
    return Signature(kernel)


def unaligned_slots(parameters: bytes) -> list[int]:
    """The slots that words at any offset point into, as those of a packed struct may."""
    return [int.from_bytes(region, "little") - 1 for region in _UPPER_HALF.findall(parameters)]


class Reach:
    """The slots that a launch uses. It follows from which of them its pointers point into."""

    def __init__(self, signature: Signature, pointees: Sequence[int], reachable: frozenset[int]) -> None:
        """`pointees` has a slot, or NO_SLOT, for each of the signature's `pointer_places`."""
        kernel = signature.kernel
        uses = signature.uses
        self._signature = signature
        self.reachable = reachable
        self._pointees = {
            x: slot for x, slot in zip(signature.pointer_places, pointees, strict=True) if slot != NO_SLOT
        }
        self._pointer_halves = {
            (0, kernel.parameter_offset + x.offset + _NUMBER_BYTES) for x in kernel.parameters if x.kind == "pointer"
        }
        # Two pointers into one slot may be the ends of a loop.
        self.may_have_span = len(set(self._pointees.values())) < len(self._pointees)
        self.loads_pointers = any(self._is_loaded(x) and ANY_CONSTANT not in x for x in uses.reads | uses.writes)
        self.reads = self._slots(uses.reads)
        self.writes = self._slots(uses.writes)
        self.steering = self._slots(uses.steering)
        # Those of the pointers through which it writes, unless it loads some from memory.
        written = {(bank, _aligned(offset, POINTER_BYTES)) for roots in uses.writes for bank, offset in roots}
        self.written_places = None if any(map(self._is_loaded, uses.writes)) else sorted(written & set(self._pointees))
        self.touched = self.reads | self.writes
        self.may_repeat = bool(self.writes) and self.reads.isdisjoint(self.writes)  # without changing anything
        self.is_number = tuple(not self._pointed_to([x]) for x in signature.steering_places)
        self.arguments: dict[int, Argument] = {}  # by slot, the first parameter that points into it
        for index, x in enumerate(kernel.parameters):
            for slot in self._pointed_to([(0, kernel.parameter_offset + x.offset)]):
                self.arguments.setdefault(slot, Argument(f"argument {index + 1}", x.element))

    @functools.cached_property
    def integer_steering(self) -> frozenset[int]:
        return self.steering & self._slots(self._signature.integer_steering)

    def element_of(self, slot: int, size_bytes: int) -> str:
        """The type code of what a slot holds, or "" if no parameter tells it."""
        element = self.arguments[slot].element if slot in self.arguments else ""
        return element if element in ELEMENT_BYTES and not size_bytes % ELEMENT_BYTES[element] else ""

    def _pointed_to(self, roots: Iterable[Place]) -> set[int]:
        places = ((bank, _aligned(offset, POINTER_BYTES)) for bank, offset in roots)
        return {self._pointees[x] for x in places if x in self._pointees}

    def _is_loaded(self, roots: Roots) -> bool:
        """Whether an access's pointer comes from memory. An access through a null parameter is never made."""
        return not self._pointed_to(roots) and self._pointer_halves.isdisjoint(roots)

    def _slots(self, accesses: Iterable[Roots]) -> frozenset[int]:
        """An access through a loaded pointer may go to any allocation that can be reached."""
        return frozenset().union(*(self.reachable if self._is_loaded(x) else self._pointed_to(x) for x in accesses))


class Argument(NamedTuple):
    name: str
    element: str


reach_of = functools.lru_cache(maxsize=1024)(Reach)


class Extent(NamedTuple):
    """What a slot holds, without the contents."""

    slot: int
    size_bytes: int
    name: str  # for messages
    keeps_name: bool  # even where an argument points into it


@functools.lru_cache(maxsize=1024)
def buffers_of(reach: Reach, extents: tuple[Extent, ...]) -> tuple[Buffer, ...]:
    """A launch's buffers by slot, without their data. Launches with equal arguments get the very same tuple."""
    buffers = [_ABSENT] * (max((x.slot for x in extents), default=-1) + 1)
    for slot, size_bytes, name, keeps_name in extents:
        element = reach.element_of(slot, size_bytes) or "u8"
        shown = reach.arguments[slot].name if slot in reach.arguments and not keeps_name else name
        buffers[slot] = Buffer(shown, element, size_bytes // ELEMENT_BYTES[element], None, Pattern.CONSTANT)
    return tuple(buffers)


def words_in(banks: Mapping[int, bytes], places: Iterable[Place], size: int, signed: bool) -> tuple[int, ...]:
    return tuple(int.from_bytes(banks.get(bank, b"")[at : at + size], "little", signed=signed) for bank, at in places)


def _checks_itself(kernel: Kernel) -> bool:
    """Whether it has an assertion or a trap, by which it may tell the host that its results are wrong."""
    return calls_outside(kernel, ASSERT_FUNCTION) or any(x.opcode == "BPT" for x in kernel.instructions)


def _aligned(offset: int, size: int) -> int:
    return offset - offset % size


def _words_at(offsets: Iterable[int], code: str) -> struct.Struct:
    """Reads a word of this type at each of the ascending offsets."""
    layout = "<"
    end = 0
    for offset in offsets:
        layout += f"{offset - end}x{code}"
        end = offset + struct.calcsize(code)
    return struct.Struct(layout)
