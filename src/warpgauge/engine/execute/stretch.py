"""Translates a stretch of a kernel into an LLVM function.

A stretch runs from any instruction to the end of its basic block, or to an instruction that is left to the interpreter.
It has one function for a whole warp and one for part of a warp. Each takes the `Context`, the warp's rows, its active
lanes and its first instruction. While those lanes stay together it goes on in the next stretch. Else it returns the
instruction at which it stopped: alone if that is yet to run, or with the lanes that it diverts in the high word.
"""

from __future__ import annotations

from warpgauge.engine.emulate.microop import CROSS_LANE, LANES, MAX_SOURCES, Op
from warpgauge.engine.emulate.opcodes.control import CYCLES_PER_INSTRUCTION
from warpgauge.engine.emulate.opcodes.matrices import Product
from warpgauge.engine.execute import exchanges, floating, integers, matrices
from warpgauge.engine.execute.frame import GUARD_ROW, Frame, Step
from warpgauge.engine.execute.ir.kinds import I32
from warpgauge.engine.execute.ir.values import Function
from warpgauge.engine.execute.memory_steps import MemorySteps
from warpgauge.engine.execute.outline import Outline
from warpgauge.engine.execute.transfers import go_to, transfer

MEANINGS = integers.MEANINGS | floating.MEANINGS


def translate(outline: Outline, start: int, *, whole_warp: bool) -> Function:
    frame = Frame(outline, start, whole_warp)
    memory = MemorySteps(frame)
    for position, step in enumerate(frame.steps):
        frame.is_guarded &= step.instruction == frame.steps[position - 1].instruction
        _translate_step(frame, memory, position, step)
    frame.leave_rows(outline.live_after(frame.end - 1))
    go_to(frame, frame.end)
    return frame.function


def _translate_step(frame: Frame, memory: MemorySteps, position: int, step: Step) -> None:
    op, _, sources, mode = step.micro_op
    if op in MEANINGS:
        frame.set(step, MEANINGS[op](mode, frame.read(sources, MAX_SOURCES)))
    elif op == Op.GUARD:
        word = frame.registers.read(sources[0])
        frame.registers.write(GUARD_ROW, (word.equals(0) if mode else word.differs(0)).to("i32"))
        frame.is_guarded = True
    elif op in CROSS_LANE:
        _exchange(frame, step)
    elif op in (Op.LOAD, Op.STORE, Op.ATOMIC):
        memory.translate(position, step)
    elif op == Op.PRODUCT:
        _multiply(frame, step)
    elif op == Op.CLOCK:
        executed = frame.context.constant("clock_base") - frame.left - (frame.end - step.instruction)
        frame.set(step, integers.halves(executed * CYCLES_PER_INSTRUCTION >> 32 * (mode & 1)))
    elif op == Op.SET_CONVERGENCE:
        lanes = frame.guarded_lanes(step)
        with frame.function.before_loop(), frame.function.when(lanes.differs(0)):
            frame.context.address("convergence").plus(8 * mode).store(lanes.to("i64"))
    elif frame.outline.ends_stretch(step.micro_op, whole_warp=frame.whole_warp and not frame.is_guarded):
        transfer(frame, step)


def _exchange(frame: Frame, step: Step) -> None:
    op, _, sources, mode = step.micro_op
    registers = frame.registers
    if op == Op.BALLOT:
        frame.set(step, [frame.guarded_lanes(step, sources[0])])
    elif op == Op.REDUCE:
        lanes = frame.guarded_lanes(step)
        frame.set(step, [exchanges.reduce(mode, frame.whole(sources[0], step), lanes)])
    elif op == Op.SHUFFLE:
        words = frame.whole(sources[0], step)
        frame.set(step, exchanges.shuffle(mode, words, registers.first_lane, *frame.read(sources[1:], 2)))
    else:
        lanes = frame.guarded_lanes(step)
        low, high = (frame.whole(row, step) for row in (*sources, "#0")[:2])
        own_low, own_high = frame.read(sources, 2)
        frame.set(step, [exchanges.match(low, high, own_low, own_high, lanes)])


def _multiply(frame: Frame, step: Step) -> None:
    function = frame.function
    _, results, sources, mode = step.micro_op
    lanes = frame.guarded_lanes(step)
    frame.end_loop(step.live_before)
    frame.registers.save({*sources, *results})
    table = function.table([frame.outline.rows[row] for row in (*results, *sources)])
    site = function.constant(step.instruction * LANES, I32)
    with function.when(lanes.differs(0)):
        function.call(matrices.multiply(Product.unpack(mode)), *function.arguments[:2], table, site)
    frame.registers.forget(results)
