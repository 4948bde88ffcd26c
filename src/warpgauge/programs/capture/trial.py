"""Runs every block of a launch in the emulator, without skipping a loop, to learn which contents steer it.

A prediction runs some of the blocks, and which ones depends on the GPU. What holds for all blocks holds for any GPU.
"""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from warpgauge.engine.emulate.machine import Machine, Stopped
from warpgauge.engine.emulate.microop import Op
from warpgauge.engine.emulate.program import Program, program_of
from warpgauge.engine.emulate.records import Event, Execution
from warpgauge.engine.emulate.slicing import Evaluation
from warpgauge.engine.emulate.spaces import MemoryOp, Space
from warpgauge.engine.emulate.state import BUFFER_ORIGINS
from warpgauge.engine.sample.flags import has_flags
from warpgauge.engine.sample.tally import segments_of
from warpgauge.launch.captures.manifest import CHUNK_BYTES, FILLER, chunks_in
from warpgauge.launch.records import Launch, buffer_address

_SMS = 132  # it only numbers them
_BUDGET = 200_000_000  # of one pass over the grid, in the emulator's units
_BATCH_BUDGET = 250_000
_MOST_WAITING_BLOCKS = 1024  # that run together, where blocks wait for each other


class Inconclusive(Exception):
    """The grid is too long to run, faults, or steers by what it has stored."""


class _Batch(NamedTuple):
    """Consecutive blocks, and what they did with their real contents."""

    blocks: np.ndarray
    budget_used: int
    behaviour: bytes
    chunks: frozenset[int]  # from which they loaded a value that was evaluated, as addresses over CHUNK_BYTES


def steering_chunks(launch: Launch, slots: set[int]) -> dict[int, np.ndarray]:
    """For those of these buffers whose contents reach a branch or an address, whether each chunk is needed.

    A chunk is not if every block does the very same with FILLER in its place. That is usual for floats which steer only
    by being fit for the fast path of a division or a square root.
    """
    if has_flags(launch, _SMS):
        raise Inconclusive
    program = program_of(launch.kernel, Evaluation.STEERING)
    withheld = set(slots)
    while True:
        machine = _machine(_without(launch, withheld))
        batches = _whole_grid(machine, withheld, _are_independent(program) and withheld != slots)
        if not (steering := _steering(machine, withheld)):
            break
        withheld -= steering
    chunks = {slot: _chunks_of(launch, slot) for slot in slots - withheld}
    unneeded = _replaceable(machine.launch, chunks, batches) if batches else set()
    return {slot: np.array([x not in unneeded for x in own]) for slot, own in chunks.items()}


def _machine(launch: Launch) -> Machine:
    return Machine(launch, Evaluation.STEERING, sms=_SMS, block_budget=_BUDGET, drops_stray_accesses=launch.forgiving)


def _without(launch: Launch, slots: set[int]) -> Launch:
    """The emulator taints all that is read from a buffer without contents."""
    return replace(
        launch, buffers=tuple(replace(x, data=None) if slot in slots else x for slot, x in enumerate(launch.buffers))
    )


def _steering(machine: Machine, withheld: set[int]) -> set[int]:
    origins = int(np.bitwise_or.reduce(machine.log.tainted))
    return {slot for slot in withheld if origins >> slot % BUFFER_ORIGINS & 1}


def _are_independent(program: Program) -> bool:
    """Whether each block does the same whichever ran before it, and the log shows all that it reads."""
    atomics = (x for steps in program.steps for x, moves_data in steps if moves_data and x.op == Op.ATOMIC)
    has_global_atomics = any(MemoryOp.unpack(x.mode).space != Space.SHARED for x in atomics)
    return not (has_global_atomics or _waits(program) or program.reads_tensor_maps)


def _waits(program: Program) -> bool:
    return any(loop.polls_other_blocks for loop in program.loops)


def _whole_grid(machine: Machine, withheld: set[int], keeps_batches: bool) -> list[_Batch]:
    """It ends early once a withheld buffer has steered."""
    launch = machine.launch
    cluster_blocks = math.prod(machine.cluster)
    together = launch.blocks if _waits(machine.program) and launch.blocks <= _MOST_WAITING_BLOCKS else 1
    batches: list[_Batch] = []
    done = spent = 0
    while done < launch.blocks and not _steering(machine, withheld):
        affordable = min(_BATCH_BUDGET * done // max(spent, 1), done)
        size = max(affordable - affordable % cluster_blocks, cluster_blocks, together)
        blocks = machine.in_order(done, min(done + size, launch.blocks))
        try:
            execution = machine.run(blocks, together=together, total_budget=_BUDGET - spent)
        except Stopped:
            if _steering(machine, withheld):
                break
            raise Inconclusive from None
        done += blocks.size
        spent += machine.budget_used
        if keeps_batches:
            batches.append(_Batch(blocks, machine.budget_used, _behaviour(execution), _loaded(machine, execution)))
    return batches


def _replaceable(launch: Launch, chunks: Mapping[int, range], batches: list[_Batch]) -> set[int]:
    """A batch that behaves otherwise gets back all that it read. Those that share some of it are then tried again."""
    replaced = {x for own in chunks.values() for x in own}
    changed = set(replaced)
    while trying := [x for x in batches if x.chunks & changed and x.chunks & replaced]:
        differing = _differing(_filled(launch, chunks, replaced), trying)
        changed = replaced & {chunk for batch in differing for chunk in batch.chunks}
        replaced -= changed
    return replaced


def _differing(launch: Launch, batches: list[_Batch]) -> Iterator[_Batch]:
    machine = _machine(launch)
    for batch in batches:
        try:
            if _behaviour(machine.run(batch.blocks, total_budget=2 * batch.budget_used)) != batch.behaviour:
                yield batch
        except Stopped:
            machine = _machine(launch)
            yield batch


def _chunks_of(launch: Launch, slot: int) -> range:
    first = buffer_address(slot) // CHUNK_BYTES
    return range(first, first + chunks_in(launch.buffers[slot].size_bytes))


def _filled(launch: Launch, chunks: Mapping[int, range], replaced: set[int]) -> Launch:
    buffers = list(launch.buffers)
    for slot, own in chunks.items():
        data = np.array(buffers[slot].data)
        for index in (index for index, chunk in enumerate(own) if chunk in replaced):
            data[index * CHUNK_BYTES :][:CHUNK_BYTES] = FILLER
        buffers[slot] = replace(buffers[slot], data=data)
    return replace(launch, buffers=tuple(buffers))


def _behaviour(execution: Execution) -> bytes:
    """A hash of the paths and the addresses. How many words an access changed counts only for an atomic."""
    accesses = execution.accesses
    counted = np.where(np.isin(accesses["event"], (Event.ATOMIC, Event.PHASE_ARRIVE, Event.PHASE_WAIT)), 1, 0)
    columns = [accesses[name] for name in accesses.dtype.names or () if name != "phase"]
    digest = hashlib.sha256()
    for array in (execution.runs, execution.segments, accesses["phase"] * counted, *columns):
        digest.update(array.tobytes())
    return digest.digest()


def _loaded(machine: Machine, execution: Execution) -> frozenset[int]:
    is_evaluated = np.array([any(x.moves_data for x in steps) for steps in machine.program.steps])
    accesses = execution.accesses
    loads = accesses[is_evaluated[accesses["instruction"]] & (accesses["space"] == Space.GLOBAL)]
    segments = execution.segments[segments_of(loads)[0]]
    ends = np.concatenate([segments["address"], segments["address"] + segments["bytes"] - 1])
    return frozenset(np.unique(ends // CHUNK_BYTES).tolist())
