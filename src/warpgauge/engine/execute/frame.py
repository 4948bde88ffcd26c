"""What the instructions of a stretch share while it is translated: the registers, the active lanes and the guard."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from warpgauge.engine.emulate.builder import ONE
from warpgauge.engine.emulate.context import Context
from warpgauge.engine.emulate.microop import DISCARD, MicroOp, Op, Row
from warpgauge.engine.emulate.modes import Reduction
from warpgauge.engine.emulate.spaces import MemoryOp, Space
from warpgauge.engine.execute import exchanges
from warpgauge.engine.execute.fields import Fields
from warpgauge.engine.execute.ir.kinds import I32, I64, POINTER
from warpgauge.engine.execute.ir.values import Function, Value
from warpgauge.engine.execute.outline import Outline, is_guarded, live_before
from warpgauge.engine.execute.registers import Registers

GUARD_ROW: Row = "T guard"  # 1 in the lanes that run the instruction in hand
HELD_ROW: Row = "T held"


class Step(NamedTuple):
    instruction: int
    micro_op: MicroOp
    live_before: frozenset[Row]
    live_after: frozenset[Row]


class Frame:
    def __init__(self, outline: Outline, start: int, whole_warp: bool) -> None:
        """Begins the function, which first takes the stretch's instructions off those that are left."""
        self.function = function = Function(I64, POINTER, POINTER, I64, I64)
        pointer, rows, lanes, _ = function.arguments
        self.outline = outline
        self.start = start
        self.end = outline.end_of_stretch(start, whole_warp=whole_warp)
        self.whole_warp = whole_warp
        self.context = Fields(Context, pointer)
        self.lanes = function.constant(-1, I32) if whole_warp else lanes.to("i32")
        self.registers = Registers(function, rows, outline.rows, None if whole_warp else self.lanes, outline.uniform)
        self.steps = self._with_liveness()
        self.is_guarded = False  # the instruction in hand
        self._read_spaces: set[Space] = set()  # in the loop that is under way
        self._written_spaces: set[Space] = set()
        self.left = self.context["instructions_left"] - (self.end - start)
        self.context["instructions_left"] = self.left

    def read(self, rows: Sequence[Row], count: int = 0) -> list[Value]:
        """Padded with zeros to `count`."""
        return [*map(self.registers.read, rows), *[self.function.constant(0, I32)] * (count - len(rows))]

    def guard(self) -> Value | None:
        return self.registers.read(GUARD_ROW).differs(0) if self.is_guarded else None

    def guarded_lanes(self, step: Step, condition: Row = ONE) -> Value:
        """The active lanes in which the guard and the condition hold. If that differs by lane, it ends the loop."""
        truths = [
            self.registers.read(row).differs(0) for row in [GUARD_ROW] * self.is_guarded + [condition] if row != ONE
        ]
        if not truths:
            return self.lanes
        truth = truths[0] & truths[-1]
        if truth.lanes == 1:
            return truth.select(self.lanes, 0)
        self._forget_accesses()
        return self.registers.lanes_where(truth, step.live_before)

    def set(self, step: Step, values: Sequence[Value]) -> None:
        registers = self.registers
        results = [(row, value) for row, value in zip(step.micro_op.results, values, strict=False) if row != DISCARD]
        if any(row[0] == "U" for row, _ in results):
            self._set_uniform(step, results)
            return
        guard = self.guard()
        results = [(row, guard.select(x, registers.read(row)) if guard and row[0] != "T" else x) for row, x in results]
        for row, value in results:
            registers.write(row, value)

    def whole(self, row: Row, step: Step) -> Value:
        self._forget_accesses()
        return self.registers.whole(row, step.live_before)

    def end_loop(self, live: frozenset[Row]) -> None:
        self._forget_accesses()
        self.registers.end_loop(live)

    def leave_rows(self, live: frozenset[Row]) -> None:
        self.end_loop(live)
        self.registers.save(live)

    def keep_order(self, step: Step, access: MemoryOp) -> None:
        """All lanes finish an access before any begins the next, wherever one of the two writes what others see."""
        spaces = {Space.GLOBAL, Space.SHARED} & ({access.space} if access.space != Space.GENERIC else set(Space))
        writes = step.micro_op.op != Op.LOAD
        if spaces & (self._written_spaces | self._read_spaces if writes else self._written_spaces):
            self.end_loop(step.live_before)
        (self._written_spaces if writes else self._read_spaces).update(spaces)
        if writes:
            with self.function.before_loop():
                self.context["has_stored"] = 1

    def _with_liveness(self) -> list[Step]:
        steps = []
        live = self.outline.live_after(self.end - 1)
        for instruction in reversed(range(self.start, self.end)):
            micro_ops = self.outline.micro_ops[instruction]
            guarded = is_guarded(micro_ops)
            for micro_op in reversed(micro_ops):
                before = live_before(micro_op, live, guarded=guarded)
                before = before | {GUARD_ROW} if guarded and micro_op.op != Op.GUARD else before - {GUARD_ROW}
                steps.append(Step(instruction, micro_op, before, live))
                live = before
        return steps[::-1]

    def _set_uniform(self, step: Step, results: Sequence[tuple[Row, Value]]) -> None:
        """A uniform register takes the first lane's value, if any lane runs the instruction."""
        held = [f"{HELD_ROW} {number}" for number in range(len(results))]
        for name, (_, value) in zip(held, results, strict=True):
            self.registers.write(name, value)
        step = step._replace(live_before=step.live_before | step.live_after | set(held))
        lanes = self.guarded_lanes(step)
        for name, (row, _) in zip(held, results, strict=True):
            is_scalar = self.registers.is_scalar(name)
            value = self.registers.read(name) if is_scalar else self.whole(name, step)
            value = exchanges.reduce(Reduction.FIRST, value, lanes)
            self.registers.write(
                row, lanes.differs(0).select(value, self.registers.read(row)) if self.is_guarded else value
            )

    def _forget_accesses(self) -> None:
        self._read_spaces.clear()
        self._written_spaces.clear()
