"""Translates loads, stores and atomics. Regular patterns of addresses are done in line, and the rest by a routine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from warpgauge.engine.emulate.context import GROUP_LANES
from warpgauge.engine.emulate.microop import LANES
from warpgauge.engine.emulate.spaces import Element, MemoryOp, Space
from warpgauge.engine.execute import atomics
from warpgauge.engine.execute.fields import WORDS, Fields, region_of
from warpgauge.engine.execute.ir.kinds import I32, VOID
from warpgauge.engine.execute.ir.values import Value, joined
from warpgauge.engine.execute.routines import (
    Group,
    are_zero,
    data_type,
    device_address,
    element_type,
    from_memory_order,
    gather,
    locator_for,
    permuted,
    scatter,
    split_words,
    to_memory_order,
    words_of,
)

_PREFETCH_WARPS = 2
_WINDOW_BYTES = 4 * GROUP_LANES
_LAST_SAFE_LOW_WORD = (1 << 32) - 1024  # beyond it, a neighbour's low word may have wrapped


class Site(NamedTuple):
    """One access in the code. A lane's address is its words `low` and `high`, plus `extra` and `offset`."""

    access: MemoryOp
    context: Fields
    instruction: int
    low: Value
    high: Value
    extra: Value  # an i64 that the lanes share
    offset: int
    # The least and the greatest offset of the loads from the same base, so that one check of the bounds serves all.
    reach: tuple[int, int]


def load_uniform(site: Site, lanes: Value) -> list[Value]:
    """From an address that is a scalar. `lanes` has a bit for each that reads it, and there may be none."""
    function = site.low.function
    access = site.access
    address = device_address(access, site.low, site.high, site.extra + site.offset)
    region = region_of(site.context, (address >> 32).to("i32"))
    offset = address - region.constant("start")
    is_inside = _fits(offset, access.width, region) & (offset & access.width - 1).equals(0)

    def with_a_closer_look() -> Value:
        first = lanes.count_zeros("trailing") + site.instruction * LANES
        return function.choose(
            lanes.differs(0),
            lambda: function.call(locator_for(access), site.context.pointer, address, first),
            lambda: site.context.place("nowhere"),
        )

    pointer = function.choose(is_inside, lambda: region.address("host").plus(offset), with_a_closer_look)
    if access.width < 4:
        return [pointer.load(element_type(access)).to("i32", signed=access.element == Element.SIGNED)]
    return [pointer.plus(4 * word).load(I32) for word in range(words_of(access))]


class GroupAccess:
    """The access of one group of lanes. `active` says which of them take part, unless all do."""

    def __init__(self, site: Site, first_lane: Value, active: Value | None) -> None:
        self._site = site
        self._access = site.access
        self._function = function = site.low.function
        self._first_lane = first_lane
        self._active = active and active.broadcast(GROUP_LANES)
        self._everyone = function.constant(-1, WORDS)

    def load(self) -> list[Value]:
        access = self._access
        function = self._function

        def irregular() -> Value:
            return self._unless_idle(lambda: function.call(gather(access), *self._group()))

        if access.space == Space.LOCAL:  # each lane has a stack of its own
            return split_words(irregular())
        if access.width <= 4 and not access.ragged:
            is_near, pointer, distances = self._window()
            return [function.choose(is_near, lambda: self._from_window(pointer, distances), irregular)]
        is_in_order, pointer = self._stepping_by(access.width)
        is_alike, shared = self._stepping_by(0)

        def in_order() -> Value:
            self._prefetch(pointer)
            return from_memory_order(pointer.load(element_type(access, GROUP_LANES)), access)

        def alike() -> Value:
            return joined([shared.plus(4 * x).load(I32).broadcast(GROUP_LANES) for x in range(words_of(access))])

        return split_words(function.choose(is_in_order, in_order, lambda: function.choose(is_alike, alike, irregular)))

    def store(self, words: Sequence[Value]) -> None:
        access = self._access
        function = self._function
        data = self._data(words)
        is_in_order, pointer = self._stepping_by(access.width)
        is_plain = is_in_order & self._active.all() if self._active else is_in_order
        with function.when(is_plain, likely=True):
            self._prefetch(pointer)
            pointer.store(to_memory_order(data, access))
        with function.when(~is_plain & self._active.any() if self._active else ~is_plain, likely=False):
            if self._active and access.width == 4:
                with function.when(is_in_order):
                    mask = self._active.to("i32", signed=True)
                    function.intrinsic("x86.avx2.maskstore.d.256", VOID, pointer, mask, data)
                with function.when(~is_in_order):
                    function.call(scatter(access), *self._group(), data)
            else:
                function.call(scatter(access), *self._group(), data)

    def update(self, words: Sequence[Value], *, is_read: bool, may_defer: bool) -> list[Value]:
        """An atomic. A compare-and-swap has the words of the expected value first."""
        count = words_of(self._access)
        padded = [*words] or [self._function.constant(0, I32)] * count
        operands = self._data(padded[:count]), self._data(padded[-count:])
        routine = atomics.update(self._access, is_read=is_read, may_defer=may_defer)
        return split_words(self._unless_idle(lambda: self._function.call(routine, *self._group(), *operands)))

    def _data(self, words: Sequence[Value]) -> Value:
        return joined([word.broadcast(GROUP_LANES) for word in words])

    def _group(self) -> Group:
        site = self._site
        return Group(
            site.context.pointer,
            site.low.broadcast(GROUP_LANES),
            site.high.broadcast(GROUP_LANES),
            site.extra + site.offset,
            self._active.to("i32", signed=True) if self._active else self._everyone,
            self._first_lane + site.instruction * LANES,
        )

    def _unless_idle(self, work: Callable[[], Value]) -> Value:
        if not self._active:
            return work()
        return self._function.choose(
            self._active.any(), work, lambda: self._function.constant(0, data_type(self._access))
        )

    def _leader(self) -> Value | int:
        """The first lane that takes part, or the last if none does."""
        return (self._active.lane_bits() | 1 << GROUP_LANES - 1).count_zeros("trailing") if self._active else 0

    def _leaders(self, words: Value) -> Value:
        leader = self._leader()
        if isinstance(leader, int) or words.lanes == 1:
            return words[leader]
        return permuted(words, leader.broadcast(GROUP_LANES))[0]

    def _holds_for_all(self, flaws: Value) -> Value:
        """Whether the active lanes have no flaws, and share the high word of their addresses."""
        high = self._site.high
        flaws = flaws | high ^ self._leaders(high) if high.lanes > 1 else flaws
        among = self._active.to("i32", signed=True) if self._active else flaws
        return are_zero(flaws, among)

    def _located(self, low: Value, span_bytes: int, alignment: int) -> tuple[Value, Value]:
        """Whether a buffer holds this many bytes from this low word on, at every offset. And the host's address."""
        site = self._site
        least, greatest = site.reach
        address = device_address(site.access, low, self._leaders(site.high), site.extra + least)
        region = region_of(site.context, site.high if site.high.constant else (address >> 32).to("i32"))
        offset = address - region.constant("start")
        is_inside = _fits(offset, greatest - least + span_bytes, region) & (offset & alignment - 1).equals(0)
        if site.access.space in (Space.GLOBAL, Space.GENERIC):
            is_inside = is_inside & (low < _LAST_SAFE_LOW_WORD)
        return is_inside, region.address("host").plus(offset).plus(site.offset - least)

    def _stepping_by(self, step_bytes: int) -> tuple[Value, Value]:
        """Whether the lanes' addresses are this far apart, and the host's address for the group's first lane."""
        steps = self._function.vector([step_bytes * lane for lane in range(GROUP_LANES)], "i32")
        firsts = self._site.low - steps
        first = self._leaders(firsts)
        span_bytes = step_bytes * (GROUP_LANES - 1) + self._access.width
        is_inside, pointer = self._located(first, span_bytes, self._access.width)
        return is_inside & self._holds_for_all(firsts ^ first), pointer

    def _window(self) -> tuple[Value, Value, Value]:
        """Whether all lanes read within one vector from the leader's address on, that address, and their distances.

        That covers neighbouring elements, one element for all, and mixtures of the two, without a branch for each.
        """
        low = self._site.low.broadcast(GROUP_LANES)
        width = self._access.width
        first = self._leaders(low)
        distances = low - first
        is_inside, pointer = self._located(first, _WINDOW_BYTES, width)
        return is_inside & self._holds_for_all(distances & ~(_WINDOW_BYTES - width)), pointer, distances

    def _prefetch(self, pointer: Value) -> None:
        """What a later warp will want. A warp that strides through a buffer alone would wait for each of its lines."""
        if self._access.space == Space.GLOBAL:
            ahead = pointer.plus(_PREFETCH_WARPS * LANES * self._access.width)
            reads, into_l2, data = (self._function.constant(number, I32) for number in (0, 2, 1))
            self._function.intrinsic("prefetch.p0", VOID, ahead, reads, into_l2, data)

    def _from_window(self, pointer: Value, distances: Value) -> Value:
        self._prefetch(pointer)
        words = permuted(pointer.load(WORDS), distances >> 2)
        width = self._access.width
        if width == 4:
            return words
        on_top = words << 32 - 8 * width - 8 * (distances & 4 - width)
        return (
            on_top.signed_shift(32 - 8 * width) if self._access.element == Element.SIGNED else on_top >> 32 - 8 * width
        )


def _fits(offset: Value, size_bytes: int, region: Fields) -> Value:
    return offset < (region.constant("common_bytes") - (size_bytes - 1)).intrinsic("smax", 0)
