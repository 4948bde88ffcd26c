"""Converts between the words that hold a floating-point format and LLVM's float and double, with the GPU's rounding."""

from __future__ import annotations

from collections.abc import Sequence

from warpgauge.engine.emulate.floats import Format, Rounding
from warpgauge.engine.emulate.modes import Flag
from warpgauge.engine.execute.integers import halves, paired
from warpgauge.engine.execute.ir.values import Value

SMALLEST_NORMAL = {Format.F16: 2.0**-14, Format.F64: 2.0**-1022} | dict.fromkeys(
    (Format.BF16, Format.TF32, Format.F32), 2.0**-126
)
_SINGLE_NAN = 0x7FFFFFFF
_SINGLE_FRACTION_BITS = 23


def fraction_bits(format: int) -> int:
    return format & 0xFF


def is_nan(value: Value) -> Value:
    return value.compare("uno", value)


def zero_like(value: Value) -> Value:
    """The zero that has its sign."""
    return value.function.constant(0, value.type).intrinsic("copysign", value)


def decoded(words: Sequence[Value], format: int, flags: int = 0, *, flush: bool = False) -> Value:
    """A double for FP64, and else a float. `flags` are the operand's bars and minus sign."""
    low = words[0]
    if format == Format.F64:
        value = paired(low, words[1]).view("double")
    elif format == Format.F16:
        value = low.to("i16").view("half").to("float")
    elif format == Format.F32 and low.origin and low.origin.type.element == "float":
        value = low.origin
    else:
        value = (low << _SINGLE_FRACTION_BITS - fraction_bits(format)).view("float")
    if flush:
        value = (abs(value) < SMALLEST_NORMAL[Format(format)]).select(zero_like(value), value)
    value = abs(value) if flags & Flag.ABSOLUTE else value
    return -value if flags & Flag.NEGATE else value


def single_word(value: Value) -> Value:
    """A float's bits, with the one NaN that the GPU makes. Arithmetic that reads the word takes the float instead."""
    word = is_nan(value).select(_SINGLE_NAN, value.view("i32"))
    word.origin = value
    return word


def encoded(value: Value, format: int, rounding: int = Rounding.NEAREST) -> Sequence[Value]:
    """The words of a float or a double that is exact or rounded to odd. Only FP32 has directed rounding here."""
    if format == Format.F64:
        return halves(value.to("double").view("i64"))
    if format == Format.F32:
        return [single_word(_as_single(value, rounding))]
    single = _as_single(value, None)
    if format == Format.F16:
        return [is_nan(single).select(0x7FFF, single.to("half").view("i16").to("i32"))]
    bits = single.view("i32")
    dropped = _SINGLE_FRACTION_BITS - fraction_bits(format)
    rounded = bits + ((1 << dropped - 1) - 1) + (bits >> dropped & 1)
    return [is_nan(single).select(_SINGLE_NAN, rounded) >> dropped]


def sum_to_odd(a: Value, b: Value) -> Value:
    """a + b, with the last bit set where that is inexact. A narrower format then gets a single rounding."""
    total = a + b
    part = total - a
    error = (a - (total - part)) + (b - part)
    element = f"i{total.type.bits}"
    bits = total.view(element)
    is_inexact = error.differs(0)
    is_too_far = (error.view(element) ^ bits).compare("slt", 0) & is_inexact
    return (bits - is_too_far.to(element) | is_inexact.to(element)).view(total.type.element)


def _as_single(value: Value, rounding: int | None) -> Value:
    """Without a rounding mode it rounds to odd."""
    nearest = value.to("float")
    if value.type.element == "float" or rounding == Rounding.NEAREST:
        return nearest
    back = nearest.to("double")
    towards_zero = nearest.view("i32") - (abs(back) > abs(value)).to("i32")
    is_inexact = back.differs(value)
    if rounding is None:
        return (towards_zero | is_inexact.to("i32")).view("float")
    if rounding == Rounding.ZERO:
        return towards_zero.view("float")
    is_outward = value > 0 if rounding == Rounding.UP else value < 0
    return (towards_zero + (is_inexact & is_outward).to("i32")).view("float")
