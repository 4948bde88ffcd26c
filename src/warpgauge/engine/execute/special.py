"""The functions of the special-function unit, as series that are good to a double's last digits or nearly.

Rounded to FP32 they give what the interpreter gets from the C library, so a result does not depend on which ran it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from warpgauge.engine.emulate.modes import Special
from warpgauge.engine.execute.ir.values import Value

_FRACTION_BITS = 52
_BIAS = 1023
_WHOLE_NUMBERS = 1.5 * 2**52  # a sum with this is rounded to a whole number, which its low bits then hold
_FAR_EXPONENT = 200  # beyond FP32's range

_EXP2 = [math.log(2) ** n / math.factorial(n) for n in range(1, 14)]  # (2**x - 1) / x, for |x| <= 1/2
_LOG2 = [2 / math.log(2) / n for n in range(1, 21, 2)]  # log2((1 + s) / (1 - s)) / s in s**2, for |s| <= 0.172
_SINE = [(-1) ** (n // 2) * math.tau**n / math.factorial(n) for n in range(1, 21, 2)]  # for up to a quarter turn


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The even and the odd powers are summed apart, which halves the chain of dependent steps."""
    return _horner(x * x, coefficients[1::2]).intrinsic("fma", x, _horner(x * x, coefficients[::2]))


def _horner(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.function.constant(coefficients[-1], x.type)
    for coefficient in reversed(coefficients[:-1]):
        total = total.intrinsic("fma", x, coefficient)
    return total


def _exp2_parts(x: Value) -> tuple[Value, Value]:
    """p and q, where 2**x = p * (1 + q) and p is a power of two."""
    x = (x > _FAR_EXPONENT).select(_FAR_EXPONENT, (x < -_FAR_EXPONENT).select(-_FAR_EXPONENT, x))
    shifted = x + _WHOLE_NUMBERS
    rest = x - (shifted - _WHOLE_NUMBERS)
    return (shifted.view("i64") + _BIAS << _FRACTION_BITS).view("double"), rest * _polynomial(rest, _EXP2)


def _exp2(x: Value) -> Value:
    power, rest = _exp2_parts(x)
    return power.intrinsic("fma", rest, power)


def _tanh(x: Value) -> Value:
    power, rest = _exp2_parts(abs(x) * (2 / math.log(2)))
    less_one = power.intrinsic("fma", rest, power - 1)
    return (less_one / (less_one + 2)).intrinsic("copysign", x)


def _log2(x: Value) -> Value:
    exponent = ((x * math.sqrt(2)).view("i64") >> _FRACTION_BITS) - _BIAS
    fraction = (x.view("i64") - (exponent << _FRACTION_BITS)).view("double")  # within a factor of √2 of 1
    s = (fraction - 1) / (fraction + 1)
    value = s.intrinsic("fma", _polynomial(s * s, _LOG2), exponent.to("i32").to("double", signed=True))
    otherwise = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(value, otherwise)


def _sine_of_small(turns: Value) -> Value:
    return turns * _polynomial(turns * turns, _SINE)


def _sine(turns: Value) -> Value:
    part = turns.equals(0).select(turns, turns - turns.intrinsic("roundeven"))
    return _sine_of_small(abs(part).intrinsic("minnum", 0.5 - abs(part)).intrinsic("copysign", part))


def _cosine(turns: Value) -> Value:
    return _sine_of_small(0.25 - abs(turns - turns.intrinsic("roundeven")))


# Each takes and gives doubles. The reciprocal and the root are as good in floats.
FUNCTIONS: dict[int, Callable[[Value], Value]] = {
    Special.RECIPROCAL: lambda x: 1 / x,
    Special.ROOT: lambda x: x.intrinsic("sqrt"),
    Special.RECIPROCAL_ROOT: lambda x: 1 / x.intrinsic("sqrt"),
    Special.EXP2: _exp2,
    Special.LOG2: _log2,
    Special.SINE: _sine,
    Special.COSINE: _cosine,
    Special.TANH: _tanh,
}
