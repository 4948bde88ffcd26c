"""Binary floating-point formats and their rounding. Every value of every format is exact as a float64."""

from __future__ import annotations

import math
from enum import IntEnum, auto

from warpgauge.base.jit import device, float32, float64, inline
from warpgauge.engine.emulate.bits import as_double, as_single, bit_length, double_bits, fma, single_bits


class Format(IntEnum):
    """The width of the exponent, then that of the fraction, a byte each."""

    E4M3 = 4 << 8 | 3  # it has no infinity: only the last code of the last binade is NaN
    E5M2 = 5 << 8 | 2
    F16 = 5 << 8 | 10
    BF16 = 8 << 8 | 7
    TF32 = 8 << 8 | 10
    F32 = 8 << 8 | 23
    F64 = 11 << 8 | 52


class Rounding(IntEnum):
    NEAREST = 0
    DOWN = auto()
    UP = auto()
    ZERO = auto()


_DOUBLE_FRACTION = 52
_DOUBLE_BIAS = 1023
_GUARD_BITS = 3
_NEGLIGIBLE = 200  # a term this many binades below the other only tips the rounding


@inline
def encode(value: float, format: int, rounding: int) -> int:
    """The bits of the value, rounded to the format."""
    return narrow(value, 0.0, 0, format, rounding)


@inline
def rounded_down(value: float, format: int) -> int:
    """As `encode`, and quicker: a positive, normal number only loses its last bits."""
    fraction_bits = format & 0xFF
    bias = (1 << (format >> 8) - 1) - 1
    bits = (double_bits(value) >> _DOUBLE_FRACTION - fraction_bits) - (_DOUBLE_BIAS - bias << fraction_bits)
    return bits if smallest_normal(format) <= bits <= largest(format) else encode(value, format, Rounding.DOWN.value)


@inline
def flush(bits: int, format: int) -> int:
    """Turns a subnormal into the zero of its sign."""
    fraction_bits = format & 0xFF
    subnormal = bits >> fraction_bits & (1 << (format >> 8)) - 1 == 0
    return bits & (-1 << fraction_bits if subnormal else -1)


@inline
def sign_bit(format: int) -> int:
    return 1 << (format >> 8) + (format & 0xFF)


@inline
def smallest_normal(format: int) -> int:
    return 1 << (format & 0xFF)


@inline
def largest(format: int) -> int:
    """The bits of the largest finite number."""
    return sign_bit(format) - 1 - (1 if format == Format.E4M3 else smallest_normal(format))


@device
def widen(bits: int, format: int) -> float:
    """The value of a number in the format. Bits above the format's width are ignored."""
    if format == Format.F64:
        return as_double(bits)
    if format == Format.F32:
        return float64(as_single(bits))
    exponent_bits = format >> 8
    fraction_bits = format & 0xFF
    sign = sign_bit(format)
    magnitude = bits & sign - 1
    if magnitude > largest(format):
        value = math.nan if magnitude & (1 << fraction_bits) - 1 else math.inf
    else:
        binade = max(magnitude >> fraction_bits, 1)
        exponent = binade - (1 << exponent_bits - 1) + 1 - fraction_bits
        value = (magnitude - (binade - 1 << fraction_bits)) * as_double(exponent + _DOUBLE_BIAS << _DOUBLE_FRACTION)
    return -value if bits & sign else value


@device
def narrow(value: float, error: float, scale: int, format: int, rounding: int) -> int:
    """Rounds (value + error) * 2**scale, where the error is at most half a unit in the value's last place."""
    exponent_bits = format >> 8
    fraction_bits = format & 0xFF
    if math.isnan(value):
        return double_bits(value) if format == Format.F64 else sign_bit(format) - 1  # only FP64 keeps a payload
    if format == Format.F32 and rounding == Rounding.NEAREST and error == 0 and scale == 0:
        return single_bits(float32(value))
    bits = double_bits(value)
    sign = 1 << exponent_bits + fraction_bits if bits < 0 else 0
    if value == 0 or math.isinf(value):
        return sign | (largest(format) + 1 if value else 0)

    binade = max(bits >> _DOUBLE_FRACTION & 0x7FF, 1)
    significand = double_bits(abs(value)) - (binade - 1 << _DOUBLE_FRACTION) << _GUARD_BITS
    if error != 0:
        significand += 1 if (error < 0) == (bits < 0) else -1
    unit = binade - _DOUBLE_BIAS - _DOUBLE_FRACTION - _GUARD_BITS + scale
    bias = (1 << exponent_bits - 1) - 1
    binade = max(unit + bit_length(significand) - 1 + bias, 1)
    dropped = min(binade - bias - fraction_bits - unit, 62)

    outward = rounding == (Rounding.DOWN if bits < 0 else Rounding.UP)
    if rounding == Rounding.NEAREST:
        significand += (1 << dropped - 1) - 1 + (significand >> dropped & 1)
    elif outward:
        significand += (1 << dropped) - 1
    # The significand's leading bit, and a carry out of it, add to the exponent field.
    magnitude = (binade - 1 << fraction_bits) + (significand >> dropped)
    limit = largest(format) + (outward or rounding == Rounding.NEAREST)
    return sign | (limit if binade >> exponent_bits or not 0 <= magnitude <= limit else magnitude)


@inline
def _two_sum(a: float, b: float) -> tuple[float, float]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@device
def exact_fma(a: float, b: float, c: float, format: int, rounding: int) -> tuple[float, float, int]:
    """a * b + c as the value, error and scale that `narrow` takes (Boldo and Muller's error of an FMA)."""
    scale = 0
    if format == Format.F64 and a != 0 and b != 0 and math.isfinite(a) and math.isfinite(b) and math.isfinite(c):
        # The error terms are exact only far from overflow and underflow.
        a, a_scale = math.frexp(a)
        b, b_scale = math.frexp(b)
        c, c_scale = math.frexp(c)
        scale = max(a_scale + b_scale, c_scale) if c else a_scale + b_scale
        a = math.ldexp(a, max(a_scale + b_scale - scale, -_NEGLIGIBLE))
        c = math.ldexp(c, max(c_scale - scale, -_NEGLIGIBLE))
    value = -fma(-a, b, -c) if rounding == Rounding.DOWN else fma(a, b, c)  # rounded down, x - x is -0
    product = a * b
    low, lowest = _two_sum(c, fma(a, b, -product))
    high, middle = _two_sum(product, low)
    return value, ((high - value) + middle) + lowest, scale
