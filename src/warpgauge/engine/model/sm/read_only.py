"""The SM's caches of constants and of code. Both are filled a line at a time, from a cache that a GPC's SMs share.

A set replaces the line that it has held longest, and each cache of code is taken for one set. Warps that keep in step
share a fetch, and those that drift apart each pay for their own.
"""

from typing import Annotated

import numpy as np

from warpgauge.base.jit import device, inline
from warpgauge.base.structs import Array, Struct
from warpgauge.engine.emulate.records import CONSTANT_LINE_BYTES
from warpgauge.engine.model.costs import CODE_LINE_BYTES
from warpgauge.engine.model.sm.clock import Clock, Resource, reserve
from warpgauge.gpu.occupancy import SCHEDULERS_PER_SM
from warpgauge.gpu.records import Gpu
from warpgauge.kernel.records import INSTRUCTION_BYTES
from warpgauge.launch.records import REGION_BITS

INDEXED_CACHE = SCHEDULERS_PER_SM  # of LDC. Those before it are the schedulers' own, for uniform loads and operands

_SLOTS = 2048
_BANK_LINES = (1 << 16) // CONSTANT_LINE_BYTES
_CONSTANT_WAYS = 4
_SAME_PASS_LINES = 2
_MERGED_LOADS = 4
_MERGING_LINES = 4 * _CONSTANT_WAYS  # of a set: how far ahead in the queue a miss can be, for a load to join it
_MOST_SETS = _BANK_LINES // _CONSTANT_WAYS


class _Entry(Struct):
    line: int  # 0 for none
    fills_before: int
    real_fills_before: float
    arrives_at: float
    stands_for: float  # lines
    waiting: int  # further loads, while it is on its way


class _Set(Struct):
    lines: int  # different ones that it has had
    fills: int
    real_fills: float  # with those of skipped iterations, which push lines out just the same


class _Cache(Struct):
    sets: Annotated[Array[_Set], _MOST_SETS]
    entries: Annotated[Array[_Entry], _SLOTS]  # by line


class ConstantSettings(Struct):
    sets: int  # of each cache
    miss_cycles: float
    line_cycles: float


class ConstantCaches(Struct):
    settings: ConstantSettings
    port: Resource
    caches: Annotated[Array[_Cache], INDEXED_CACHE + 1]


class CodeSettings(Struct):
    near_lines: float  # that the SM holds
    far_lines: float  # and the cache behind it
    near_line_cycles: float  # from that one
    far_line_cycles: float  # from L2


class CodeCaches(Struct):
    settings: CodeSettings
    port: Resource
    near: _Cache
    far: _Cache


def constant_settings(gpu: Gpu, busy_sms: float) -> ConstantSettings:
    constants = gpu.constants
    crowding = np.sqrt(np.clip((busy_sms - 1) / max(gpu.sms - 1, 1), 0, 1))
    return ConstantSettings.new(
        sets=constants.cache_bytes // CONSTANT_LINE_BYTES // _CONSTANT_WAYS,
        miss_cycles=constants.miss_cycles,
        line_cycles=constants.lone_line_cycles + crowding * (constants.line_cycles - constants.lone_line_cycles),
    )


def code_settings(gpu: Gpu) -> CodeSettings:
    fetch = gpu.fetch
    line_instructions = CODE_LINE_BYTES // INSTRUCTION_BYTES
    return CodeSettings.new(
        near_lines=fetch.near_kb * 1024 / CODE_LINE_BYTES,
        far_lines=fetch.far_kb * 1024 / CODE_LINE_BYTES,
        near_line_cycles=fetch.near_cycles * line_instructions,
        far_line_cycles=fetch.far_cycles * line_instructions,
    )


@inline
def constant_line(address: int) -> int:
    """A number for the line of a traced address, which is never 0."""
    return (address >> REGION_BITS) * _BANK_LINES + address // CONSTANT_LINE_BYTES % _BANK_LINES


@device
def read_constant(unit: ConstantCaches, clock: Clock, number: int, line: int, at: float) -> float:
    """When a line is in the cache with this `number`."""
    cache = unit.caches[number]
    entry = cache.entries[line % _SLOTS]
    own_set = cache.sets[line % unit.settings.sets]
    if entry.line == line and entry.arrives_at > at:
        entry.waiting += 1
        # A miss has room for a few loads. A further one tries again at the queue's end, when the line may have gone.
        queued_lines = (unit.port.free_at - at) / (unit.settings.line_cycles * clock.delay_scale)
        is_crowded = 2 * queued_lines > unit.settings.sets * _CONSTANT_WAYS and own_set.lines > _MERGING_LINES
        is_late = entry.waiting >= _MERGED_LOADS and is_crowded
        is_there = not is_late and own_set.fills - entry.fills_before <= _MERGING_LINES
    else:
        is_there = _holds(entry, own_set, line, _CONSTANT_WAYS)
    if not is_there:
        # If a line is new in an iteration that stands for others, those would have brought lines of their own.
        entry.stands_for = entry.stands_for if entry.line == line else clock.weight
        sent = reserve(unit.port, clock, at, unit.settings.line_cycles)
        _fill(entry, own_set, line, entry.stands_for, sent + unit.settings.miss_cycles * clock.delay_scale)
    return max(entry.arrives_at, at)


@device
def read_code(unit: CodeCaches, clock: Clock, line: int, at: float) -> float:
    """When a line of code is in the SM."""
    settings = unit.settings
    near = unit.near.entries[line % _SLOTS]
    far = unit.far.entries[line % _SLOTS]
    if not _holds(near, unit.near.sets[0], line, settings.near_lines):
        cycles = settings.near_line_cycles
        if not _holds(far, unit.far.sets[0], line, settings.far_lines):
            # A launch fetches the start of its code ahead, as far as half of that cache.
            is_fetched_ahead = not far.line and line < settings.far_lines / 2
            cycles = cycles if is_fetched_ahead else settings.far_line_cycles
            _fill(far, unit.far.sets[0], line, 1.0, at)
        # It is asked for while the line before it runs.
        sent = reserve(unit.port, clock, at - settings.near_line_cycles * clock.delay_scale, cycles)
        _fill(near, unit.near.sets[0], line, 1.0, sent + cycles * clock.delay_scale)
    return max(near.arrives_at, at)


@inline
def _holds(entry: _Entry, own_set: _Set, line: int, ways: float) -> bool:
    """A warp that asks for one of the set's latest lines is in the same pass over a table as the warp that fetched it.
    So no skipped iterations lie between the two."""
    is_same_pass = own_set.fills - entry.fills_before <= _SAME_PASS_LINES
    return entry.line == line and (is_same_pass or own_set.real_fills - entry.real_fills_before <= ways)


@inline
def _fill(entry: _Entry, own_set: _Set, line: int, weight: float, arrives_at: float) -> None:
    own_set.lines += entry.line != line
    entry.line = line
    entry.fills_before = own_set.fills
    entry.real_fills_before = own_set.real_fills
    entry.arrives_at = arrives_at
    entry.waiting = 0
    own_set.fills += 1
    own_set.real_fills += weight
