"""The floating-point micro-ops as native code. A test compares them with emulate/alu_float.py and alu_rare.py."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from warpgauge.engine.emulate.floats import Format, Rounding
from warpgauge.engine.emulate.microop import MicroOp, Op
from warpgauge.engine.emulate.modes import SIGN_FLAG_BITS, Flag, Relation, Special, fields_of
from warpgauge.engine.execute.formats import (
    SMALLEST_NORMAL,
    decoded,
    encoded,
    fraction_bits,
    is_nan,
    single_word,
    sum_to_odd,
    zero_like,
)
from warpgauge.engine.execute.integers import ORDERED, PREDICATES, Meaning, halves
from warpgauge.engine.execute.ir.values import Value
from warpgauge.engine.execute.special import FUNCTIONS

_TO_WHOLE: dict[int, str] = {
    Rounding.NEAREST: "roundeven", Rounding.DOWN: "floor", Rounding.UP: "ceil", Rounding.ZERO: "trunc",
}  # fmt: skip
_WITH_FORMATS = (Op.FMA, Op.CONVERT, Op.ROUND, Op.TO_INTEGER, Op.FROM_INTEGER, Op.SPECIAL)


def covers(micro_op: MicroOp) -> bool:
    """False for the rare forms that are left to the interpreter: FP8, and directed rounding to anything but FP32."""
    if micro_op.op not in _WITH_FORMATS:
        return True
    detail, source, target, rounding = fields_of(micro_op.mode)
    if source not in SMALLEST_NORMAL or target not in SMALLEST_NORMAL:
        return False
    if micro_op.op == Op.SPECIAL:
        return source != Format.F64 or detail in (Special.RECIPROCAL, Special.RECIPROCAL_ROOT)
    if micro_op.op == Op.FMA and source == Format.F64:
        return False
    return micro_op.op in (Op.ROUND, Op.TO_INTEGER) or rounding == Rounding.NEAREST or target == Format.F32


def _operands(mode: int, x: Sequence[Value], count: int, format: int, words: int) -> list[Value]:
    """The first `count`, of `words` sources each."""
    flush = bool(mode & Flag.FLUSH)
    return [decoded(x[words * n :], format, mode >> SIGN_FLAG_BITS * n, flush=flush) for n in range(count)]


def _saturated(value: Value) -> Value:
    return (value > 0).select((value < 1).select(value, 1), 0)


def _single_fma(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    a, b, c = _operands(mode, x, 3, Format.F32, 1)
    value = a.intrinsic("fma", b, c)
    if mode & Flag.FLUSH:  # unless it would round to a normal number if the exponent had no lower limit
        is_tiny = abs((a + a).intrinsic("fma", b, c + c)) < 2 * SMALLEST_NORMAL[Format.F32]
        value = is_tiny.select(zero_like(value), value)
    return [single_word(_saturated(value) if mode & Flag.SATURATE else value)]


def _double_fma(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    a, b, c = _operands(mode, x, 3, Format.F64, 2)
    return encoded(a.intrinsic("fma", b, c), Format.F64)


def _compare(format: int, mode: int, x: Sequence[Value]) -> Sequence[Value]:
    a, b = _operands(mode, x, 2, format, 2 if format == Format.F64 else 1)
    relation = mode & ORDERED
    unordered = mode & Relation.UNORDERED
    if relation in PREDICATES:
        predicate = ("u" if unordered else "o") + PREDICATES[relation]
    else:
        predicate = ("true" if unordered else "ord") if relation else ("uno" if unordered else "false")
    return [a.compare(predicate, b).to("i32")]


def _single_extreme(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    a, b = _operands(mode, x, 2, Format.F32, 1)
    # Of equal numbers the bits are merged, which puts -0 below +0.
    merged = a.view("i32") & b.view("i32") if mode & Flag.GREATER else a.view("i32") | b.view("i32")
    value = a.equals(b).select(merged.view("float"), (a > b if mode & Flag.GREATER else a < b).select(a, b))
    return [single_word((is_nan(a) if mode & Flag.KEEP_NAN else is_nan(b)).select(a, value))]


def _finished(value: Value, mode: int) -> Sequence[Value]:
    """Clamps, rounds and flushes a value that is exact or rounded to odd."""
    _, _, target, rounding = fields_of(mode)
    smallest = SMALLEST_NORMAL[Format(target)]
    if mode & Flag.SATURATE:
        value = _saturated(value)
    if mode & Flag.RECTIFY:
        value = (value <= 0).select(0, value)
    if mode & Flag.FINITE:
        largest = (2 - 2.0 ** -fraction_bits(target)) * 2 / smallest
        value = (abs(value) > largest).select(
            value.function.constant(largest, value.type).intrinsic("copysign", value), value
        )
    if mode & Flag.FLUSH:  # unless it would round to a normal number if the exponent had no lower limit
        doubled = decoded(encoded(value + value, target, rounding), target)
        value = (abs(doubled) < 2 * smallest).select(zero_like(value), value)
    return encoded(value, target, rounding)


def _fma(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    _, source, target, rounding = fields_of(mode)
    exact = "float" if source == target == Format.F16 else "double"  # which holds the product
    a, b, c = (operand.to(exact) for operand in _operands(mode, x, 3, source, 2))
    # Rounded down, x - x is -0.
    return _finished(-sum_to_odd(-(a * b), -c) if rounding == Rounding.DOWN else sum_to_odd(a * b, c), mode)


def _operand(mode: int, x: Sequence[Value]) -> Value:
    return _operands(mode, x, 1, fields_of(mode)[1], 2)[0]


def _whole(mode: int, x: Sequence[Value]) -> Value:
    return _operand(mode, x).intrinsic(_TO_WHOLE[fields_of(mode)[3]])


def _round(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    return encoded(_whole(mode, x), fields_of(mode)[2])


def _to_integer(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    value = _whole(mode, x)
    width = fields_of(mode)[0]
    signed = bool(mode & Flag.SIGNED)
    least, beyond = (-(1 << width - 1), 1 << width - 1) if signed else (0, 1 << width)
    inside = (value < beyond).select((value > least).select(value, least), 0)
    integer = (value >= beyond).select(beyond - 1, inside.to("i64" if width == 64 else "i32", signed=signed))
    integer = is_nan(value).select(0 if mode & Flag.NAN_TO_ZERO else 1 << width - 1, integer)
    return halves(integer) if width == 64 else [integer]


def _from_integer(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    low, high = x[:2]
    _, _, target, rounding = fields_of(mode)
    signed = bool(mode & Flag.SIGNED)
    is_extended = signed and high is low.signed_shift(31)
    if is_extended or high.constant == 0:
        is_plain = target == Format.F32 and rounding == Rounding.NEAREST
        return _finished(low.to("float" if is_plain else "double", signed=is_extended), mode)
    upper = high.to("double", signed=signed) * 2.0**32
    lower = low.to("double")
    return _finished(upper + lower if target == Format.F64 else sum_to_odd(upper, lower), mode)


def _special(mode: int, x: Sequence[Value]) -> Sequence[Value]:
    function, source, _, _ = fields_of(mode)
    value = _operand(mode, x)
    in_floats = source == Format.F32 and function in (Special.RECIPROCAL, Special.ROOT)
    return _finished(FUNCTIONS[function](value if in_floats else value.to("double")), mode)


def _check_division(_mode: int, x: Sequence[Value]) -> Sequence[Value]:
    dividend, divisor = ((word >> 23 & 0xFF) - 127 for word in (x[0], x[2]))

    def between(low: int, exponent: Value, high: int) -> Value:
        return exponent - (low + 1) < high - low - 1

    is_quick = between(-103, dividend, 128) & between(-126, divisor, 125) & between(-125, dividend - divisor, 127)
    return [(~is_quick).to("i32")]


MEANINGS: dict[Op, Meaning] = {
    Op.SINGLE_FMA: _single_fma,
    Op.SINGLE_COMPARE: partial(_compare, Format.F32),
    Op.SINGLE_EXTREME: _single_extreme,
    Op.DOUBLE_FMA: _double_fma,
    Op.DOUBLE_COMPARE: partial(_compare, Format.F64),
    Op.FMA: _fma,
    Op.CONVERT: lambda mode, x: _finished(_operand(mode, x), mode),
    Op.ROUND: _round,
    Op.TO_INTEGER: _to_integer,
    Op.FROM_INTEGER: _from_integer,
    Op.SPECIAL: _special,
    Op.CHECK_DIVISION: _check_division,
}
