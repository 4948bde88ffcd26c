"""Blocks that depend on each other: a grid barrier, a look-back scan, a work queue."""

from __future__ import annotations

import numpy as np

from warpgauge.emulate.faults import loop_place
from warpgauge.emulate.machine import Machine, Patience, Stopped
from warpgauge.emulate.records import Execution
from warpgauge.emulate.state import Status
from warpgauge.sample import shift
from warpgauge.sample.choose import one_sms_blocks
from warpgauge.sample.records import Shift
from warpgauge.sample.runner import Runner
from warpgauge.sample.tally import block_sizes

_TOGETHER_INSTRUCTIONS = 25_000_000
_WAVES = 3


def run_together(runner: Runner) -> tuple[Machine, Execution, Shift]:
    """Runs the first blocks as the GPU would, a whole wave at a time. Past a budget, one SM's blocks stand for them."""
    launch, sms = runner.launch, runner.gpu.sms
    turns = -(-launch.blocks // sms)
    count = min(launch.blocks, _WAVES * runner.wave)
    length = min(turns, count // sms or 1) if count < launch.blocks else turns
    machine, patience = runner.machine(), shift.shift_patience(runner, _WAVES * runner.resident)
    queues = machine.program.queues
    try:
        # Blocks that meet in a loop must all run every iteration of it, so only lossless skips are made.
        even, first = Patience(patience.even), machine.in_order(0, count)
        execution = machine.run(first, even, together=runner.wave, total_budget=_TOGETHER_INSTRUCTIONS)
        order = one_sms_blocks(count, sms, runner.resident, length)
        if queues and count <= sms:  # the launch lasts as long as the block that took an item more than the others
            order = block_sizes(execution)[0].argmax(keepdims=True)
    except Stopped as stopped:
        if stopped.status != Status.OVER_BUDGET or machine.control["spent"] < _TOGETHER_INSTRUCTIONS:
            raise
        machine, order = runner.machine(), np.arange(length)
        scale = max(round(launch.blocks / machine.slots(length)), 1) if queues else 1
        together, first = min(runner.resident, length), machine.in_order(0, length)
        execution = machine.run(first, patience, together=together, impatient=True, ticket_scale=scale)
        for queue in queues:
            runner.notes[f"queue {queue.loop.header}"] = (
                f"The loop at {loop_place(machine, queue)} takes its work from a queue that is too long to run. "
                f"One item in {scale} was run, and stands for the others."
            )
    runner.note_skips(machine, execution)
    return machine, execution, shift.as_shift(execution, order)
