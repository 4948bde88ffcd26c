"""The micro-ops that read other lanes, as native code. emulate/alu_warp.py is their interpreted form."""

from __future__ import annotations

from collections.abc import Sequence

from warpgauge.engine.emulate.context import GROUP_LANES
from warpgauge.engine.emulate.microop import LANES
from warpgauge.engine.emulate.modes import Flag, Reduction, Shuffle
from warpgauge.engine.execute.ir.values import Value
from warpgauge.engine.execute.routines import permuted, split_words

_LAST = LANES - 1
# LLVM's name for each, and the word that changes nothing. The top bit of a signed one is flipped.
_REDUCTIONS: dict[int, tuple[str, int]] = {
    Reduction.SUM: ("add", 0), Reduction.MIN: ("umin", -1), Reduction.MAX: ("umax", 0),
    Reduction.AND: ("and", -1), Reduction.OR: ("or", 0), Reduction.XOR: ("xor", 0),
}  # fmt: skip


def shuffle(mode: int, words: Value, first_lane: Value, operand: Value, bounds: Value) -> Sequence[Value]:
    """For one group: each lane's choice of the warp's `words`, and whether it is within the bounds."""
    lane = first_lane + first_lane.function.vector(range(GROUP_LANES), "i32")
    operand = operand & _LAST
    fixed = bounds >> 8 & _LAST
    bound = lane & fixed | bounds & _LAST & ~fixed
    match mode:
        case Shuffle.UP:
            source = lane - operand
        case Shuffle.DOWN:
            source = lane + operand
        case Shuffle.BUTTERFLY:
            source = lane ^ operand
        case _:
            source = lane & fixed | operand & ~fixed
    is_within = source.compare("sge" if mode == Shuffle.UP else "sle", bound)
    if words.lanes == 1:
        return words, is_within.to("i32")
    source = is_within.select(source, lane)
    picks = [permuted(group, source) for group in split_words(words)]
    is_odd_group, is_upper_half = ((source & bit).differs(0) for bit in (GROUP_LANES, 2 * GROUP_LANES))
    chosen = is_upper_half.select(is_odd_group.select(picks[3], picks[2]), is_odd_group.select(picks[1], picks[0]))
    return chosen, is_within.to("i32")


def reduce(mode: int, words: Value, lanes: Value) -> Value:
    """The words of these lanes, combined into a scalar."""
    if mode & 0xFF == Reduction.FIRST:
        return words[(lanes | 1 << _LAST).count_zeros("trailing")]
    operation, neutral = _REDUCTIONS[mode & 0xFF]
    flip = 1 << 31 if mode & Flag.SIGNED and operation[0] == "u" else 0
    takes_part = (lanes & lanes.function.vector([1 << lane for lane in range(LANES)], "i32")).differs(0)
    return takes_part.select(words ^ flip, neutral).reduced(operation) ^ flip


def match(low: Value, high: Value, own_low: Value, own_high: Value, lanes: Value) -> Value:
    """For one group: a bit for each of `lanes` whose two words are a lane's own."""
    peers = lanes.function.constant(0, lanes.type)
    for other in range(LANES):
        peers = peers | (own_low.equals(low[other]) & own_high.equals(high[other])).select(1 << other, 0)
    return peers & lanes
