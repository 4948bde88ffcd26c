"""Translates the end of a stretch: it goes on in the next, or returns as stretch.py describes."""

from __future__ import annotations

from warpgauge.engine.emulate.builder import ONE, ZERO, literal_value
from warpgauge.engine.emulate.context import Stop
from warpgauge.engine.emulate.microop import MicroOp, Op
from warpgauge.engine.emulate.modes import Reduction
from warpgauge.engine.emulate.opcodes.control import BarrierMode, Taken
from warpgauge.engine.execute import exchanges
from warpgauge.engine.execute.frame import Frame, Step
from warpgauge.engine.execute.ir.kinds import I64, POINTER
from warpgauge.engine.execute.ir.values import Value
from warpgauge.kernel.records import INSTRUCTION_BYTES


def transfer(frame: Frame, step: Step) -> None:
    """The last micro-op. Where all active lanes go the same way, they go there at once."""
    function = frame.function
    op, _, sources, mode = step.micro_op
    has_condition = op not in (Op.SYNC_WARP, Op.BARRIER) and sources
    lanes = frame.guarded_lanes(step, sources[0] if has_condition else ONE)
    if op == Op.BRANCH and mode != Taken.EACH:
        lanes = _lanes_of_collective_branch(frame, step, lanes)
    frame.leave_rows(step.live_after | set(sources[bool(has_condition) :]))
    stays = lanes.equals(0)
    if op == Op.CONVERGE or (op == Op.SYNC_WARP and not mode):
        stays = stays | lanes.equals(frame.context.constant("alive").to("i32"))
    flag = _stop_flag(step.micro_op)
    target = (literal_value(sources[2]) or 0) // INSTRUCTION_BYTES if op == Op.BRANCH else None
    if target is not None and literal_value(sources[2]) is not None and frame.outline.holds(target):
        with function.when(lanes.equals(frame.lanes)):
            go_to(frame, target)
        frame.context["branch_target"] = target
        flag = Stop.BRANCH
    with function.when(~stays):
        function.give(lanes.to("i64") << 32 | step.instruction | flag)


def go_to(frame: Frame, instruction: int) -> None:
    function = frame.function
    context = frame.context
    number = function.constant(instruction, I64)
    if frame.outline.is_interpreted[instruction]:
        function.give(number)
        return
    if instruction < frame.end:  # a loop
        with function.when(frame.left.compare("slt", 0) | context["fault"].differs(0), likely=False):
            function.give(number)
    entry = context.address("stretches").plus(8 * (2 * instruction + (not frame.whole_warp)))
    function.jump(entry.load(POINTER), *function.arguments[:3], number)


def _lanes_of_collective_branch(frame: Frame, step: Step, lanes: Value) -> Value:
    mode = step.micro_op.mode
    if mode == Taken.ALL_IF_ANY:
        return lanes.differs(0).select(frame.lanes, 0)
    named = exchanges.reduce(Reduction.OR, frame.whole(step.micro_op.sources[1], step), lanes)
    is_diverged = ((named | frame.lanes) & frame.context.constant("alive").to("i32") & ~lanes).differs(0)
    return (is_diverged if mode == Taken.IF_DIVERGED else ~is_diverged).select(frame.lanes, 0)


def _stop_flag(micro_op: MicroOp) -> int:
    if micro_op.op == Op.BARRIER and micro_op.mode == BarrierMode.WAIT and micro_op.sources[:2] == (ZERO, ZERO):
        return Stop.SYNC_THREADS
    return Stop.EXIT if micro_op.op == Op.EXIT else 0
