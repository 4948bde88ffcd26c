"""The integer micro-ops as native code. A test compares them with emulate/alu_integer.py."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from warpgauge.engine.emulate.microop import Op
from warpgauge.engine.emulate.modes import Flag, Relation
from warpgauge.engine.execute.ir.values import Value

# Gives a micro-op's results from its mode and its sources, of which missing ones are zero. All are words.
Meaning = Callable[[int, Sequence[Value]], Sequence[Value]]

_LESS = Relation.LESS
_EQUAL = Relation.EQUAL
_GREATER = Relation.GREATER
PREDICATES = {
    _LESS: "lt", _EQUAL: "eq", _GREATER: "gt", _LESS | _EQUAL: "le", _GREATER | _EQUAL: "ge", _LESS | _GREATER: "ne",
}  # fmt: skip
ORDERED = _LESS | _EQUAL | _GREATER


def paired(low: Value, high: Value) -> Value:
    """Two words as one i64. The halves that `halves` made give back their origin, which saves shuffles."""
    if low.origin and low.origin.type.bits == 64 and halves(low.origin) == (low, high):
        return low.origin
    low, high = low.function.alike(low, high)
    if low.lanes == 1 or high.constant == 0:
        return high.to("i64") << 32 | low.to("i64")
    return low.shuffled([lane + low.lanes * half for lane in range(low.lanes) for half in (0, 1)], high).view("i64")


def halves(wide: Value) -> tuple[Value, Value]:
    """The low and the high word of an i64."""
    if wide.lanes == 1:
        low = wide.to("i32")
        high = (wide >> 32).to("i32")
    else:
        low, high = (wide.view("i32").shuffled(range(half, 2 * wide.lanes, 2)) for half in (0, 1))
    low.origin = high.origin = wide
    return low, high


def _add(_mode: int, x: Sequence[Value]) -> Sequence[Value]:
    total = x[0]
    carry = x[0].function.constant(0, x[0].type)
    for term in (term for term in x[1:3] if term.constant != 0):
        total = total + term
        carry = carry + (total < term).to("i32")
    return total, carry


def _multiply_wide(signed: int, x: Sequence[Value]) -> Sequence[Value]:
    a, b, low_addend, high_addend = x[:4]
    factor = int(b.constant or 0)
    if a.lanes > 1 and factor.bit_count() == 1 and 1 < factor < 1 << 31:  # an index into an array
        bits = factor.bit_length() - 1
        low = (a << bits) + low_addend
        high = a.signed_shift(32 - bits) if signed else a >> 32 - bits
        return low, high + high_addend + (low < low_addend).to("i32")
    return halves(a.to("i64", signed=bool(signed)) * b.to("i64", signed=bool(signed)) + paired(low_addend, high_addend))


def _shift_left(_mode: int, x: Sequence[Value]) -> Sequence[Value]:
    low, high, amount = x[:3]
    far = (amount < 64).select(low << (amount & 31), 0)
    return [(amount < 32).select(high.intrinsic("fshl", low, amount), far)]


def _shifted_right(word: Value, amount: Value, mode: int) -> Value:
    if mode & Flag.SIGNED:
        return word.signed_shift(amount.intrinsic("umin", 31))
    return (amount < 32).select(word >> (amount & 31), 0)


def _funnel_right(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    low, high, amount = x[:3]
    return [(amount < 32).select(high.intrinsic("fshr", low, amount), _shifted_right(high, amount - 32, mode))]


def _compare(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    if mode & ORDERED not in PREDICATES:
        return [x[0].function.constant(bool(mode & ORDERED), x[0].type)]
    predicate = PREDICATES[mode & ORDERED]
    prefix = "" if predicate in ("eq", "ne") else "s" if mode & Flag.SIGNED else "u"
    return [x[0].compare(prefix + predicate, x[1]).to("i32")]


def _by_table(table: int, inputs: Sequence[Value]) -> Value:
    """Applies a truth table, whose upper half is for where the first input is set."""
    first, *rest = inputs
    rows = 1 << len(rest)
    ones = (1 << rows) - 1
    where_set = table >> rows & ones
    where_clear = table & ones
    if where_set == where_clear:
        return _by_table(where_set, rest) if rest else first.function.constant(-where_set, first.type)
    if not rest:
        return first if where_set else ~first
    if where_set == where_clear ^ ones:
        return first ^ _by_table(where_clear, rest)
    if where_clear in (0, ones):
        return ~first | _by_table(where_set, rest) if where_clear else first & _by_table(where_set, rest)
    if where_set in (0, ones):
        return first | _by_table(where_clear, rest) if where_set else ~first & _by_table(where_clear, rest)
    return _by_table(where_clear, rest) ^ first & _by_table(where_set ^ where_clear, rest)


def _extreme(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    return [x[0].intrinsic(("s" if mode & Flag.SIGNED else "u") + ("max" if mode & Flag.GREATER else "min"), x[1])]


def _permute(_mode: int, x: Sequence[Value]) -> Sequence[Value]:
    low, high, selector = x[:3]
    if selector.constant is not None and not int(selector.constant) & 0x8888:  # one shuffle of bytes
        low, high = low.function.alike(low, high)
        picks = [int(selector.constant) >> 4 * position & 7 for position in range(4)]
        order = [4 * (lane + low.lanes * (pick // 4)) + pick % 4 for lane in range(low.lanes) for pick in picks]
        return [low.view("i8").shuffled(order, high.view("i8")).view("i32")]
    word = selector.function.constant(0, selector.type)
    for position in range(4):
        nibble = selector >> 4 * position
        on_top = (nibble & 4).differs(0).select(high, low) << 24 - 8 * (nibble & 3)
        word = word | (nibble & 8).differs(0).select(on_top.signed_shift(31), on_top) >> 24 << 8 * position
    return [word]


MEANINGS: dict[Op, Meaning] = {
    Op.MOVE: lambda _, x: [x[0]],
    Op.NOT: lambda _, x: [~x[0]],
    Op.ADD: _add,
    Op.MULTIPLY_ADD: lambda _, x: [x[0] * x[1] + x[2]],
    Op.MULTIPLY_WIDE: _multiply_wide,
    Op.MULTIPLY_HIGH: lambda mode, x: _multiply_wide(mode, x)[1:],
    Op.SHIFT_LEFT: _shift_left,
    Op.SIGN: lambda _, x: [x[0].signed_shift(31)],
    Op.COMPARE: _compare,
    Op.LOGIC: lambda table, x: [_by_table(table, x[:3])],
    Op.BOOLEAN: lambda table, x: [_by_table(table, [(word & 1).differs(0) for word in x[:3]]).to("i32")],
    Op.SELECT: lambda _, x: [x[2].differs(0).select(x[0], x[1])],
    Op.SHIFT_RIGHT: lambda mode, x: [_shifted_right(x[0], x[2], mode)],
    Op.FUNNEL_RIGHT: _funnel_right,
    Op.EXTREME: _extreme,
    Op.PERMUTE: _permute,
    Op.COUNT_ONES: lambda _, x: [x[0].intrinsic("ctpop")],
    Op.BIT_LENGTH: lambda _, x: [32 - x[0].count_zeros("leading")],
    Op.REVERSE_BITS: lambda _, x: [x[0].intrinsic("bitreverse")],
}
