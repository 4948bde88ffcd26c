"""Native routines for the memory accesses that have no regular pattern, or whose addresses need a closer look.

Each is compiled once for a kind of access, and serves all kernels. They take a group of lanes: see `Group`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpgauge.engine.emulate.context import GROUP_LANES, WIDEST_ACCESS_BYTES, Context
from warpgauge.engine.emulate.spaces import Element, MemoryOp, Space
from warpgauge.engine.emulate.state import Status
from warpgauge.engine.execute.fields import WORDS, Fields, region_of
from warpgauge.engine.execute.integers import paired
from warpgauge.engine.execute.ir.kinds import I32, I64, POINTER, VOID, Type
from warpgauge.engine.execute.ir.values import Function, Value, joined

_ADDRESSES = Type("i64", GROUP_LANES)


class Group(NamedTuple):
    """The first arguments of a routine. A lane's address is its two words, plus `extra`."""

    context: Value
    low: Value
    high: Value
    extra: Value
    active: Value  # a word for each lane, with all bits set or none
    site: Value  # as `Context.fault_site`, of the group's first lane


GROUP_TYPES = POINTER, WORDS, WORDS, I64, WORDS, I32


def words_of(access: MemoryOp) -> int:
    return -(-access.width // 4)


def device_address(access: MemoryOp, low: Value, high: Value, extra: Value) -> Value:
    """Addresses in shared, local and constant memory have 32 bits, and wrap."""
    if access.space in (Space.GLOBAL, Space.GENERIC):
        return paired(low, high) + extra
    return paired(low + extra.to("i32"), high)


def data_type(access: MemoryOp) -> Type:
    """A group's data in registers: the lanes' first words, then their second words, and so on."""
    return Type("i32", GROUP_LANES * words_of(access))


def split_words(data: Value) -> list[Value]:
    return [data.shuffled(range(first, first + GROUP_LANES)) for first in range(0, data.lanes, GROUP_LANES)]


def from_memory_order(data: Value, access: MemoryOp) -> Value:
    """From the lanes' elements side by side, to `data_type`."""
    if access.width < 4:
        return data.to("i32", signed=access.element == Element.SIGNED)
    words = words_of(access)
    return data.shuffled([lane * words + word for word in range(words) for lane in range(GROUP_LANES)])


def to_memory_order(data: Value, access: MemoryOp) -> Value:
    if access.width < 4:
        return data.to(element_type(access).element)
    return data.shuffled([word * GROUP_LANES + lane for lane in range(GROUP_LANES) for word in range(words_of(access))])


def element_type(access: MemoryOp, lanes: int = 1) -> Type:
    """Of what this many lanes have in memory."""
    return Type(f"i{8 * min(access.width, 4)}", lanes * words_of(access))


@functools.cache
def locate(width: int, *, aligned: bool = True, faults: bool = True) -> Function:
    """Takes the context, one lane's device address and its site. Gives the host's address, or `nowhere`."""
    function = Function(POINTER, POINTER, I64, I32)
    pointer, address, site = function.arguments
    context = Fields(Context, pointer)
    region = region_of(context, (address >> 32).to("i32"))
    offset = address - region["start"]
    size = region["size_bytes"]
    is_inside = (offset < size) & (offset + width <= size)
    with function.when(is_inside & (offset & width - 1).equals(0) if aligned else is_inside, likely=True):
        function.give((region["host"] + offset + (site & 31).to("i64") * region["lane_stride"]).to("ptr"))
    if faults:
        margin = region["forgiven_bytes"]
        is_forgiven = ~is_inside & margin.differs(0) & (offset + margin - 1 < size + 2 * margin - 1)
        with function.when(~is_forgiven & context["fault"].equals(0)):
            context["fault"] = is_inside.select(Status.MISALIGNED, Status.OUT_OF_BOUNDS).to("i64")
            context["fault_site"] = site.to("i64")
            context["fault_address"] = address
    context.place("nowhere").store(function.constant(0, Type("i8", WIDEST_ACCESS_BYTES)))
    function.give(context.place("nowhere"))
    return function


def locator_for(access: MemoryOp) -> Function:
    """The compiler reads constant tables ahead of the branch that makes the index valid, so those never fault."""
    return locate(1 if access.ragged else access.width, faults=access.space != Space.CONSTANT)


def host_addresses(access: MemoryOp, group: Group) -> Value:
    """An i64 for each lane. Lanes that are not active have `nowhere`."""
    function = group.context.function
    context = Fields(Context, group.context)
    is_active = group.active.compare("slt", 0)
    first = (is_active.lane_bits() | 1 << GROUP_LANES - 1).count_zeros("trailing")
    addresses = device_address(access, group.low, group.high, group.extra)
    addresses = addresses & -access.width if access.ragged else addresses
    region = region_of(context, (addresses[first] >> 32).to("i32"))
    offsets = addresses - region["start"]
    flaws = (offsets | region["size_bytes"] - access.width - offsets) & 1 << 63
    flaws = flaws | offsets & access.width - 1
    nowhere = context.place("nowhere").to("i64")

    def in_one_buffer() -> Value:
        hosts = offsets + region["host"]
        if access.space in (Space.LOCAL, Space.GENERIC):
            lanes = function.vector(range(GROUP_LANES), "i32") + (group.site & 31)
            hosts = hosts + (lanes * region["lane_stride"].to("i32")).to("i64")
        return is_active.select(hosts, nowhere)

    def lane_by_lane() -> Value:
        found = function.variable(_ADDRESSES)
        found.store(nowhere.broadcast(GROUP_LANES))
        with function.loop(GROUP_LANES) as lane, function.when(group.active[lane].differs(0)):
            host = function.call(locator_for(access), group.context, addresses[lane], group.site + lane)
            found.plus(8 * lane).store(host)
        return found.load(_ADDRESSES)

    return function.choose(~(flaws.differs(0) & is_active).any(), in_one_buffer, lane_by_lane)


def pointer_choices(access: MemoryOp, group: Group, *, only_reads: bool) -> Iterator[Sequence[Value]]:
    """Yields each lane's pointer for the usual case and then for any. What is written after each must return.

    Usually the lanes share the high word and lie in one buffer, which takes only 32 bits a lane to see.
    """
    function = group.context.function
    if access.space != Space.LOCAL and not access.ragged:
        is_active = group.active.compare("slt", 0)
        leader = (is_active.lane_bits() | 1 << GROUP_LANES - 1).count_zeros("trailing").broadcast(GROUP_LANES)
        low, high = (is_active.select(x, permuted(x, leader)) if only_reads else x for x in (group.low, group.high))
        is_wide = access.space in (Space.GLOBAL, Space.GENERIC)
        low = low if is_wide else low + group.extra.to("i32")
        origin = high[0].to("i64") << 32  # the address of a lane whose low word is 0
        origin = origin + group.extra if is_wide else origin
        region = region_of(Fields(Context, group.context), (origin + low[0].to("i64") >> 32).to("i32"))
        offset = origin - region["start"]
        least = (-offset).intrinsic("smax", 0)
        greatest = (region["common_bytes"] - access.width - offset).intrinsic("smin", (1 << 32) - 1)
        flaws = low.intrinsic("umax", least.to("i32")).intrinsic("umin", greatest.to("i32")) ^ low
        flaws = flaws | high ^ high[0] | low + offset.to("i32") & access.width - 1
        flaws = flaws if only_reads else flaws | ~group.active
        with function.when(least.compare("sle", greatest) & are_zero(flaws, flaws), likely=True):
            base = (region["host"] + offset).to("ptr")
            yield [base.plus(low[lane].to("i64")) for lane in range(GROUP_LANES)]
    hosts = host_addresses(access, group)
    yield [hosts[lane].to("ptr") for lane in range(GROUP_LANES)]


def permuted(words: Value, lanes: Value) -> Value:
    """For each lane of a group, the word of the lane that the low three bits of `lanes` name."""
    return words.function.intrinsic("x86.avx2.permd", WORDS, words, lanes)


def are_zero(words: Value, among: Value) -> Value:
    """Whether a group's words have none of the bits that `among` has."""
    return words.function.intrinsic("x86.avx.ptestz.256", I32, words.view("i64"), among.view("i64")).differs(0)


@functools.cache
def gather(access: MemoryOp) -> Function:
    """Gives the group's data. That of lanes which are not active means nothing."""
    function = Function(data_type(access), *GROUP_TYPES)
    group = Group(*function.arguments)
    for pointers in pointer_choices(access, group, only_reads=True):
        data = from_memory_order(joined([pointer.load(element_type(access)) for pointer in pointers]), access)
        function.give(data & _valid_bits(access, group) if access.ragged else data)
    return function


def _valid_bits(access: MemoryOp, group: Group) -> Value:
    """Of a ragged load, whose address's low bits count the bytes at the end that read as zero."""
    valid_bytes = access.width - (group.low + group.extra.to("i32") & access.width - 1)
    lost_bits = [8 * (4 * word + 4 - valid_bytes).intrinsic("smax", 0) for word in range(words_of(access))]
    ones = group.low.function.constant(-1, I32)
    return joined([(bits < 32).select(ones >> (bits & 31), 0) for bits in lost_bits])


@functools.cache
def scatter(access: MemoryOp) -> Function:
    """Takes the group's data too. Of lanes with one address, the last one's stays."""
    function = Function(VOID, *GROUP_TYPES, data_type(access))
    *group, data = function.arguments
    ordered = to_memory_order(data, access)
    words = words_of(access)
    for pointers in pointer_choices(access, Group(*group), only_reads=False):
        for lane, pointer in enumerate(pointers):
            pointer.store(ordered.shuffled(range(lane * words, (lane + 1) * words)) if words > 1 else ordered[lane])
        function.give()
    return function
