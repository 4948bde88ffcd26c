"""Atomics as native code. Blocks on other cores never apply theirs at the same time: see `DeferredAtomic`."""

from __future__ import annotations

import functools

from warpgauge.engine.emulate.context import GROUP_LANES, Context, DeferredAtomic
from warpgauge.engine.emulate.floats import Format
from warpgauge.engine.emulate.microop import DISCARD, MicroOp
from warpgauge.engine.emulate.spaces import Element, MemoryOp, Space
from warpgauge.engine.emulate.spaces import Function as Atomic
from warpgauge.engine.execute.fields import Fields
from warpgauge.engine.execute.formats import decoded, single_word, zero_like
from warpgauge.engine.execute.ir.kinds import POINTER, VOID, Type
from warpgauge.engine.execute.ir.values import Function, Value, joined
from warpgauge.engine.execute.routines import (
    GROUP_TYPES,
    Group,
    data_type,
    from_memory_order,
    host_addresses,
    pointer_choices,
    to_memory_order,
)

_SMALLEST_SINGLE = 2.0**-126


def covers(access: MemoryOp) -> bool:
    """The interpreter has the others: vectors, 16-bit floats, and FP32 where the space decides how it rounds."""
    if access.element == Element.F32:
        return access.width == 4 and access.function == Atomic.ADD and access.space != Space.GENERIC
    if access.element == Element.F64:
        return access.function == Atomic.ADD
    return access.element in (Element.SIGNED, Element.UNSIGNED) and access.width in (4, 8)


def can_defer(micro_op: MicroOp) -> bool:
    """Whether it is an atomic on global memory that has one operand, and whose result nothing reads."""
    access = MemoryOp.unpack(micro_op.mode)
    has_one_operand = access.function not in (Atomic.CAS, Atomic.CAST)
    return access.space == Space.GLOBAL and has_one_operand and covers(access) and set(micro_op.results) <= {DISCARD}


def _float_sum(access: MemoryOp, old: Value, operand: Value) -> Value:
    if access.element == Element.F64:
        return (old.view("double") + operand.view("double")).view("i64")
    flush = access.space == Space.GLOBAL  # only the adder in L2 flushes subnormals
    total = decoded([old], Format.F32, flush=flush) + decoded([operand], Format.F32, flush=flush)
    return single_word((abs(total) < _SMALLEST_SINGLE).select(zero_like(total), total) if flush else total)


def _updated(access: MemoryOp, old: Value, operand: Value, replacement: Value) -> Value:
    """What the atomic leaves in memory. Only a compare-and-swap has a `replacement`."""
    sign = "s" if access.element == Element.SIGNED else "u"
    match access.function:
        case Atomic.ADD:
            return _float_sum(access, old, operand) if access.element >= Element.F32 else old + operand
        case Atomic.COUNT:
            return old + 1
        case Atomic.MIN | Atomic.MAX:
            return old.intrinsic(sign + Atomic(access.function).name.lower(), operand)
        case Atomic.INC:
            return (old >= operand).select(0, old + 1)
        case Atomic.DEC:
            return (old.equals(0) | (old > operand)).select(operand, old - 1)
        case Atomic.AND:
            return old & operand
        case Atomic.OR:
            return old | operand
        case Atomic.XOR:
            return old ^ operand
        case Atomic.EXCH:
            return operand
    return old.equals(operand).select(replacement, old)


@functools.cache
def _deferred_update(access: MemoryOp) -> Function:
    """Takes a `DeferredAtomic`."""
    function = Function(VOID, POINTER)
    record = Fields(DeferredAtomic, function.arguments[0])
    kind = Type(f"i{8 * access.width}")
    for lane in range(GROUP_LANES):
        pointer = record.place("hosts").plus(8 * lane).load(POINTER)
        operand = record.place("operands").plus(access.width * lane).load(kind)
        pointer.store(_updated(access, pointer.load(kind), operand, operand))
    function.give()
    return function


@functools.cache
def update(access: MemoryOp, *, is_read: bool, may_defer: bool) -> Function:
    """Takes a `Group` and two operands, and gives the old values if they are read. The lanes go in order."""
    function = Function(data_type(access), *GROUP_TYPES, data_type(access), data_type(access))
    group = Group(*function.arguments[:-2])
    context = Fields(Context, group.context)
    kind = Type(f"i{8 * access.width}")
    operands, replacements = (to_memory_order(x, access).view(kind.element) for x in function.arguments[-2:])
    if may_defer:
        with function.when(context["deferred_end"].differs(0)):
            end = context["deferred_end"]
            record = Fields(DeferredAtomic, end.to("ptr"))
            record["function"] = function.address_of(_deferred_update(access)).to("i64")
            record["hosts"] = host_addresses(access, group)
            record["operands"] = operands
            context["deferred_end"] = end + DeferredAtomic.dtype.itemsize
            function.give(function.constant(0, data_type(access)))
    for pointers in pointer_choices(access, group, only_reads=False):
        results = []
        for lane, pointer in enumerate(pointers):
            old = pointer.load(kind)
            pointer.store(_updated(access, old, operands[lane], replacements[lane]))
            results.append(old.equals(operands[lane]).to(kind.element) if access.function == Atomic.CAST else old)
        unread = function.constant(0, data_type(access))
        function.give(from_memory_order(joined(results).view("i32"), access) if is_read else unread)
    return function
