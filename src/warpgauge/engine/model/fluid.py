"""A coarse model of all SMs, for grids whose blocks differ much. Blocks share an SM, and SMs the memory, like fluids.

A block that takes `a` cycles alone for `w` units of work has a *rate* of w / a. An SM's utilisation u is the greater of
`sm_cost` * the sum of its own blocks' rates, and `memory_cost` * the sum over all SMs. Its blocks then all go
(1 + u^3)^(1/3) times slower than alone, which is a smooth max(1, u).

The first wave is dealt to the SMs in turn, though in a grid that fills the GPU the few SMs outside its groups get more
turns. Each later block goes to any SM with room, however busy that is. So heavy blocks pile up by chance.
"""

from typing import NamedTuple

import numpy as np

from warpgauge.base.jit import entry, inline
from warpgauge.base.structs import Array, Struct
from warpgauge.engine.emulate.bits import scramble

_KNEE = 3.0
_LOOKS = 64  # at the other SMs' load, in the life of the longest block
_ROUNDING = 1e-12  # of the time so far
_UNGROUPED_TURNS = 1.5  # for each of another SM's
_DRAWS = 5
_MOST_DRAWN_BLOCKS = 100_000  # in all draws together


class Fluid(NamedTuple):
    sms: int
    resident: int
    sm_cost: float
    memory_cost: float
    dispatch_cycles: float  # between the starts of two blocks
    start_cycles: float  # that a block takes to replace another
    ungrouped_sms: int = 0


class _Block(Struct):
    cycles_left: float  # if it were alone; 0 in a free slot
    rate: float
    dispatch_cycles: float


class _Sm(Struct):
    updated_at: float
    next_at: float  # when it is next looked at: infinity while it has no block
    slowdown: float
    rate: float
    blocks: int


def fluid_cycles(fluid: Fluid, alone_cycles: np.ndarray, work: np.ndarray, weights: np.ndarray) -> float:
    """For entries in dispatch order, each of `weights` blocks that follow each other in one slot."""
    queue = _Block.zeros(work.size)
    successors = weights - (np.arange(work.size) < fluid.sms * fluid.resident)
    queue["cycles_left"] = alone_cycles * weights + fluid.start_cycles * successors
    queue["rate"] = work * weights / queue["cycles_left"]
    queue["dispatch_cycles"] = fluid.dispatch_cycles * weights
    longest_step = queue["cycles_left"].max() / _LOOKS

    turns = np.ones(fluid.sms)
    turns[: fluid.ungrouped_sms if weights.sum() >= fluid.sms * fluid.resident else 0] = _UNGROUPED_TURNS
    first_wave = np.argsort((np.arange(0.5, fluid.resident)[:, None] / turns).ravel(), kind="stable") % fluid.sms

    def cycles(seed: int) -> float:
        sms = _Sm.zeros(fluid.sms)
        sms["next_at"] = np.inf
        slots = _Block.zeros(fluid.sms * fluid.resident)
        return _run(sms, slots, queue, first_wave, float(fluid.sm_cost), float(fluid.memory_cost), longest_step, seed)

    has_choice = fluid.sms > 1 and work.size > fluid.sms * fluid.resident
    draws = int(np.clip(_MOST_DRAWN_BLOCKS // work.size, 1, _DRAWS)) if has_choice else 1
    return float(np.mean([cycles(seed) for seed in range(draws)]))


@entry
def _run(
    sms: Array[_Sm], slots: Array[_Block], queue: Array[_Block], first_wave: Array[int], sm_cost: float,
    memory_cost: float, longest_step: float, seed: int,
) -> float:  # fmt: skip
    """Goes from one block's start or end to the next. Once the queue is empty, the load falls, so steps are short."""
    resident = slots.size // sms.size
    taken = running = 0
    now = dispatch_at = all_rates = 0.0
    while taken < queue.size or running:
        chosen = 0
        for index in range(sms.size):
            chosen = index if sms[index].next_at < sms[chosen].next_at else chosen
        starts = taken < queue.size and running < slots.size and dispatch_at <= sms[chosen].next_at
        if starts:
            now = max(now, dispatch_at)
            chosen = first_wave[taken] if taken < slots.size else scramble(taken + (seed << 40)) % sms.size
            while sms[chosen].blocks == resident:
                chosen = (chosen + 1) % sms.size
        else:
            now = sms[chosen].next_at
        sm = sms[chosen]
        own = slots[chosen * resident : (chosen + 1) * resident]
        running -= sm.blocks
        all_rates -= sm.rate
        _advance(sm, own, now)
        if starts:
            _place(sm, own, queue[taken])
            dispatch_at = now + queue[taken].dispatch_cycles
            taken += 1
        running += sm.blocks
        all_rates += sm.rate
        step = np.inf
        for block in own:
            step = min(step, block.cycles_left) if block.cycles_left else step
        sm.slowdown = (1 + max(sm.rate * sm_cost, all_rates * memory_cost, 0.0) ** _KNEE) ** (1 / _KNEE)
        sm.next_at = now + sm.slowdown * (min(step, longest_step) if sm.blocks else step)
    return now


@inline
def _advance(sm: _Sm, slots: Array[_Block], now: float) -> None:
    """Brings an SM's blocks up to now, and frees the slots of those that have ended."""
    gained = (now - sm.updated_at) / sm.slowdown if sm.blocks else 0.0
    sm.updated_at = now
    sm.blocks = 0
    sm.rate = 0.0
    for block in slots:
        block.cycles_left -= gained
        if block.cycles_left <= _ROUNDING * (1 + now):
            block.cycles_left = 0.0
        else:
            sm.blocks += 1
            sm.rate += block.rate


@inline
def _place(sm: _Sm, slots: Array[_Block], new: _Block) -> None:
    slot = 0
    while slots[slot].cycles_left:
        slot += 1
    slots[slot].cycles_left = new.cycles_left
    slots[slot].rate = new.rate
    sm.blocks += 1
    sm.rate += new.rate
