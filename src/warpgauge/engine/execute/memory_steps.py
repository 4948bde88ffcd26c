"""Translates the micro-ops that touch memory, by choosing among the forms in accesses.py and matrices.py."""

from __future__ import annotations

from warpgauge.engine.emulate.builder import ONE, literal_value
from warpgauge.engine.emulate.context import GROUP_LANES
from warpgauge.engine.emulate.microop import DISCARD, LANES, MicroOp, Op
from warpgauge.engine.emulate.ranks import OFFSET_MASK
from warpgauge.engine.emulate.spaces import MemoryOp, Source, Space
from warpgauge.engine.execute import integers, matrices
from warpgauge.engine.execute.accesses import GroupAccess, Site, load_uniform
from warpgauge.engine.execute.atomics import can_defer
from warpgauge.engine.execute.fields import WORDS
from warpgauge.engine.execute.frame import GUARD_ROW, HELD_ROW, Frame, Step
from warpgauge.engine.execute.ir.kinds import I32, I64
from warpgauge.engine.execute.routines import Group, split_words


class MemorySteps:
    """The loads, stores and atomics of one stretch."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._reaches: dict[int, tuple[int, int]] = {}  # `Site.reach` by position in the frame's steps

    def translate(self, position: int, step: Step) -> None:
        frame = self._frame
        op, _, sources, mode = step.micro_op
        access = MemoryOp.unpack(mode)
        registers = frame.registers
        if access.matrices:
            _move_tiles(frame, step, access)
            return
        frame.keep_order(step, access)
        site = _site(frame, step, access, self._reach(position))
        conditions = [row for row in [GUARD_ROW] * frame.is_guarded + [sources[Source.ENABLE]] if row != ONE]
        is_uniform = all(map(registers.is_scalar, [*sources[: Source.DATA], *conditions]))
        if (
            op == Op.LOAD
            and is_uniform
            and access.space in (Space.GLOBAL, Space.SHARED, Space.CONSTANT)
            and not access.ragged
        ):
            lanes = frame.guarded_lanes(step, sources[Source.ENABLE])
            with frame.function.before_loop():
                words = load_uniform(site, lanes)
        else:
            active = registers.group_active
            for row in conditions:
                active = registers.read(row).differs(0) & active if active else registers.read(row).differs(0)
            group = GroupAccess(site, registers.first_lane, active)
            if op == Op.STORE:
                group.store(frame.read(sources[Source.DATA :]))
                return
            if op == Op.LOAD:
                words = group.load()
            else:
                is_read = not set(step.micro_op.results) <= {DISCARD}
                operands = frame.read(sources[Source.DATA :])
                words = group.update(operands, is_read=is_read, may_defer=can_defer(step.micro_op))
        if sources[Source.ENABLE] != ONE:
            words = [registers.read(sources[Source.ENABLE]).differs(0).select(word, 0) for word in words]
        frame.set(step, words)

    def _reach(self, first: int) -> tuple[int, int] | None:
        """The range of the offsets of a load, and of the unguarded loads after it that have the same base."""
        frame = self._frame
        own = frame.steps[first].micro_op
        if first in self._reaches or own.op != Op.LOAD or frame.is_guarded:
            return self._reaches.get(first)
        base = own.sources[: Source.OFFSET]
        width = MemoryOp.unpack(own.mode).width
        fellows = []
        for position in range(first, len(frame.steps)):
            step = frame.steps[position]
            is_alike = (
                step.micro_op.op == Op.LOAD and step.micro_op.mode == own.mode and GUARD_ROW not in step.live_before
            )
            if is_alike and step.micro_op.sources[: Source.OFFSET] == base:
                fellows += [position] * ((_offset(step.micro_op) - _offset(own)) % width == 0)
            if not set(base).isdisjoint(step.micro_op.results):
                break
        offsets = [_offset(frame.steps[position].micro_op) for position in fellows]
        self._reaches |= dict.fromkeys(fellows, (min(offsets), max(offsets)))
        return self._reaches[first]


def _site(frame: Frame, step: Step, access: MemoryOp, reach: tuple[int, int] | None = None) -> Site:
    low, high, extra_low, extra_high = frame.read(step.micro_op.sources[: Source.OFFSET])
    offset = _offset(step.micro_op)
    extra = integers.paired(extra_low, extra_high)
    if frame.outline.in_clusters and access.space == Space.SHARED:  # the high bits hold the block's own rank
        low = low + extra.to("i32") + offset & OFFSET_MASK
        extra = frame.function.constant(0, I64)
        offset = 0
        reach = None
    return Site(access, frame.context, step.instruction, low, high, extra, offset, reach or (offset, offset))


def _move_tiles(frame: Frame, step: Step, access: MemoryOp) -> None:
    """ldmatrix and stmatrix, which all 32 lanes run. Each group of lanes addresses one matrix."""
    function = frame.function
    registers = frame.registers
    op, results, sources, _ = step.micro_op
    lanes = frame.guarded_lanes(step)
    site = _site(frame, step, access)
    registers.write(HELD_ROW, site.low)
    step = step._replace(live_before=step.live_before | {HELD_ROW})
    lows = split_words(frame.whole(HELD_ROW, step).broadcast(LANES))
    tiles = [frame.whole(row, step).broadcast(LANES) for row in sources[Source.DATA :]]
    registers.save(results)
    with function.when(lanes.differs(0)):
        for number in range(abs(access.matrices)):
            first_lane = function.constant(step.instruction * LANES + number * GROUP_LANES, I32)
            high = site.high.broadcast(GROUP_LANES)
            everyone = function.constant(-1, WORDS)
            group = Group(frame.context.pointer, lows[number], high, site.extra + site.offset, everyone, first_lane)
            if op == Op.STORE:
                function.call(matrices.store_tile(transposed=access.matrices < 0), *group, tiles[number])
            else:
                tile = function.call(matrices.load_tile(transposed=access.matrices < 0), *group)
                registers.pointer(results[number]).store(tile)
    registers.forget(results)


def _offset(micro_op: MicroOp) -> int:
    word = literal_value(micro_op.sources[Source.OFFSET]) or 0
    return word - (word >> 31 << 32)
