"""Tries other contents in the buffers that steer a kernel and were not given, to learn whether that matters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from warpgauge.engine.emulate.machine import Machine, SkipAfter, Stopped
from warpgauge.engine.emulate.microop import Op
from warpgauge.engine.emulate.slicing import Evaluation
from warpgauge.engine.emulate.spaces import MemoryOp, Space
from warpgauge.engine.emulate.variation import MAY_BE_LARGE, variation_of
from warpgauge.engine.sample.records import Trace
from warpgauge.engine.sample.tally import tally
from warpgauge.launch.records import ELEMENT_BYTES, Buffer, Launch, Pattern

_BLOCKS = 3
_SKIP_AFTER = SkipAfter(0, 1024, 2048)
_MOST_INSTRUCTIONS = 1_000_000
_SAME = 0.03
_MEASURES = ("executions", "sectors", "shared_wavefronts")
_LARGE_FLOAT = 1000.0


class Unknowable(Exception):
    """No trial can tell what other contents would do."""


def other_contents(trace: Trace, sms: int) -> Launch | None:
    """The launch with the contents that change a few blocks' work most, or None if none changes it."""
    launch = trace.launch
    blocks = trace.sm_blocks.execution.blocks[:_BLOCKS]
    machine, counts = _counted(launch, blocks, sms)
    usual = np.array([counts[name].sum() + 1 for name in _MEASURES])
    executions = counts["executions"] + trace.counts["executions"]
    changes = {}
    for other in _alternatives(launch, trace.assumed_buffers):
        counts = _counted(other, blocks, sms)[1]
        executions += counts["executions"]
        changes[other] = np.abs(np.log([counts[name].sum() + 1 for name in _MEASURES] / usual)).max()
    if _hides_work(machine, executions):
        raise Unknowable
    other = max(changes, key=changes.__getitem__)
    return other if changes[other] > _SAME else None


def _counted(launch: Launch, blocks: np.ndarray, sms: int) -> tuple[Machine, np.ndarray]:
    machine = Machine(launch, Evaluation.STEERING, sms=sms, block_budget=_MOST_INSTRUCTIONS)
    try:
        execution = machine.run(blocks, _SKIP_AFTER)
    except Stopped:
        raise Unknowable from None
    return machine, tally(execution, np.ones(blocks.size), len(launch.kernel.instructions))


def _alternatives(launch: Launch, assumed: tuple[int, ...]) -> Iterator[Launch]:
    """Small numbers of either sign, and large ones. An integer is taken for a flag, and for an index."""
    shortest = min(x.count for x in launch.buffers if x.count)

    def filled(buffer: Buffer, is_large: bool) -> Buffer:
        if "f" in buffer.element:
            first, end = (0.0, _LARGE_FLOAT) if is_large else (-1.0, 1.0)
        else:
            first, end = 0, max(min(shortest, 1 << 8 * ELEMENT_BYTES[buffer.element] - 1), 3) if is_large else 2
        return replace(buffer, pattern=Pattern.RANDOM, first=first, second=end)

    for is_large in (False, True):
        buffers = (filled(x, is_large) if index in assumed else x for index, x in enumerate(launch.buffers))
        yield replace(launch, buffers=tuple(buffers))


def _hides_work(machine: Machine, executions: np.ndarray) -> bool:
    """Whether no trial reached a long loop or a global atomic that the contents could lead to."""
    program = machine.program
    unseen = program.flow.unseen_behind(executions, lambda branch: bool(machine.log.tainted[branch]))
    varies = variation_of(program)
    if any(loop.loop.header in unseen and varies.of_exits(loop) & MAY_BE_LARGE for loop in program.loops):
        return True
    micro_ops = (x for start in unseen for steps in program.steps[start : program.flow.ends[start]] for x, _ in steps)
    return any(x.op == Op.ATOMIC and MemoryOp.unpack(x.mode).space != Space.SHARED for x in micro_ops)
