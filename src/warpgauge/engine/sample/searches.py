"""Tells the loops whose length follows from the paths that they take, which no flow of data shows."""

import numpy as np

from warpgauge.engine.emulate.flow import Flow, Loop
from warpgauge.engine.emulate.induction import Induction
from warpgauge.engine.emulate.microop import Op, Row
from warpgauge.engine.emulate.program import Program


def is_search(program: Program, loop: Induction) -> bool:
    """Whether the loop ends on what it has computed, or on a counter that only some paths move, as a stack's top."""
    if loop.is_pipeline or loop.polls_other_blocks:
        return False
    if not loop.countable:
        return True
    if loop.regular:
        return False
    compared = {row for index, step in loop.comparisons for row in program.steps[index][step].micro_op.sources}
    moving = (start for start in loop.loop.body if compared & _passed_on(program, start))
    return any(_can_go_round(program.flow, loop.loop, without=start) for start in moving)


def _passed_on(program: Program, start: int) -> frozenset[Row]:
    """The rows that a basic block writes for later ones."""
    end = program.flow.ends[start]
    written = {row for steps in program.steps[start:end] for step in steps for row in step.micro_op.results}
    return program.live_at_ends[end] & written


def _can_go_round(flow: Flow, loop: Loop, without: int) -> bool:
    """Whether an iteration can miss this basic block."""
    todo, seen = [loop.header], {without}
    while todo:
        if (start := todo.pop()) not in seen and start in loop.body:
            if loop.header in flow.successors[start]:
                return True
            seen.add(start)
            todo += flow.successors[start]
    return False


def has_unseen_write(program: Program, loop: Induction, executions: np.ndarray) -> bool:
    """Whether the loop has a store or an atomic that never ran, such as where a search reports what it has found."""
    unseen = (x for start in loop.loop.body if not executions[start] for x in range(start, program.flow.ends[start]))
    return any(step.micro_op.op in (Op.STORE, Op.ATOMIC) for x in unseen for step in program.steps[x])
