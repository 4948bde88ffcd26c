"""Runs blocks that depend on each other, as through a grid barrier, a look-back scan or a work queue."""

from dataclasses import replace

import numpy as np

from warpgauge.base.coded import Coded
from warpgauge.engine.emulate.faults import loop_place
from warpgauge.engine.emulate.machine import Machine, SkipAfter, Stopped
from warpgauge.engine.emulate.records import Execution
from warpgauge.engine.emulate.state import Status
from warpgauge.engine.sample.choose import one_sms_blocks
from warpgauge.engine.sample.records import Doubt, SmBlocks
from warpgauge.engine.sample.runner import Runner
from warpgauge.engine.sample.sm_blocks import as_sm_blocks, skip_after_for
from warpgauge.engine.sample.tally import block_sizes

_TOGETHER_INSTRUCTIONS = 25_000_000
_QUEUE_WORK = 25_000_000
_PROBE_MARGIN = 2  # times its share of the budget that one SM must exceed, since its tiles may be longer than most
_FEWEST_PROBED_BLOCKS = 64  # so that running one SM's share costs little beside running all
_WAVES = 3
_QUEUE_ERROR = 0.1


def run_together(runner: Runner) -> tuple[Machine, Execution, SmBlocks]:
    """Runs the first blocks as the GPU would, a whole wave at a time. Past a budget, a few stand for them."""
    blocks = min(runner.launch.blocks, _WAVES * runner.wave)
    timed_blocks = runner.busiest_sm_blocks
    if blocks < runner.launch.blocks:
        timed_blocks = min(timed_blocks, blocks // runner.sms or 1)
    skip_after = skip_after_for(runner, _WAVES * runner.resident)
    if not _has_too_long_queue(runner, timed_blocks, skip_after) and (whole := _run_all(runner, blocks, skip_after)):
        machine, execution = whole
        order = one_sms_blocks(blocks, runner.sms, runner.resident, timed_blocks)
    else:
        machine, execution = _run_few(runner, timed_blocks, skip_after)
        order = np.arange(timed_blocks)
    runner.note_skips(machine, execution)
    if runner.program.queues and blocks <= runner.sms:  # the launch lasts as long as the block that took most
        order = np.array([block_sizes(execution).work.argmax()])
    return machine, execution, as_sm_blocks(execution, order)


def _run_all(runner: Runner, blocks: int, skip_after: SkipAfter) -> tuple[Machine, Execution] | None:
    """Runs the grid's first `blocks` blocks a wave at a time. Returns None if they exceed the budget."""
    machine = runner.machine()
    # Blocks that meet in a loop must all run every iteration of it, so only lossless skips are made.
    lossless = SkipAfter(skip_after.even)
    first = machine.in_order(0, blocks)
    try:
        return machine, machine.run(first, lossless, together=runner.wave, total_budget=_TOGETHER_INSTRUCTIONS)
    except Stopped as stopped:
        if not _has_spent(stopped, _TOGETHER_INSTRUCTIONS):
            raise
        return None


def _has_too_long_queue(runner: Runner, count: int, skip_after: SkipAfter) -> bool:
    """Whether one SM's share of a pipeline's tiles shows that it is no use to try all blocks.

    Other queues' items can differ too much for that.
    """
    has_tiles = runner.program.queues and runner.program.has_pipeline
    if not has_tiles or not _FEWEST_PROBED_BLOCKS <= runner.launch.blocks <= runner.sms:
        return False
    machine = replace(runner, notes={}).machine()  # what the probe assumes says nothing of the launch
    step = round(runner.launch.blocks / machine.slots(count))
    most = _PROBE_MARGIN * _TOGETHER_INSTRUCTIONS // step
    try:
        machine.run(machine.in_order(0, count), skip_after, total_budget=most, cuts_waits_short=True, ticket_scale=step)
    except Stopped as stopped:
        return _has_spent(stopped, most)
    return False


def _has_spent(stopped: Stopped, total_budget: int) -> bool:
    """Whether the run stopped for its total budget, and not for a fault or for one block's budget."""
    return stopped.status == Status.OVER_BUDGET and stopped.machine.budget_used >= total_budget


def _run_few(runner: Runner, count: int, skip_after: SkipAfter) -> tuple[Machine, Execution]:
    """Runs only one SM's `count` blocks, with their waits cut short. Of a queue they take one item in `step`."""
    blocks = runner.launch.blocks
    queues = runner.program.queues
    machine = runner.machine()
    step = max(round(blocks / machine.slots(count)), 1) if queues else 1
    first = machine.in_order(0, count)
    together = min(runner.resident, count)
    execution = machine.run(first, skip_after, together=together, cuts_waits_short=True, ticket_scale=step)

    # A queue's items can differ, so they are dealt to as many more clusters as there is time for.
    cluster_blocks = runner.whole_clusters(1)
    clusters = blocks // cluster_blocks
    affordable = min(_QUEUE_WORK // max(execution.work, 1), clusters // 2)
    if queues and blocks <= runner.sms and affordable > 1:
        # An odd step, since the lengths often repeat with an even period.
        least = clusters // affordable | 1
        step = min(range(least, 2 * least, 2), key=lambda x: -clusters % x)
        machine = runner.machine()
        starts = range(0, blocks, step * cluster_blocks)
        spread = np.concatenate([machine.in_order(x, x + cluster_blocks) for x in starts])
        execution = machine.run(spread, skip_after, together=spread.size, cuts_waits_short=True, ticket_scale=step)
    for queue in queues:
        runner.notes[f"queue {queue.loop.header}"] = Doubt(
            Coded(
                "queue_sampled",
                f"The loop at {loop_place(machine, queue)} takes its work from a queue that is too long to run. "
                f"One item in {step} was run, and stands for the others.",
            ),
            faster=_QUEUE_ERROR,
            slower=_QUEUE_ERROR,
        )
    return machine, execution
