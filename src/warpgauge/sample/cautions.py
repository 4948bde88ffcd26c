"""Warnings about time that a sample cannot show."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from warpgauge.emulate.faults import loop_place, place
from warpgauge.emulate.machine import Machine
from warpgauge.gpu.records import Gpu
from warpgauge.sample.records import Blocks, Walk

_UNCHECKED = {
    "bulk copies (TMA)": ("UBLKCP", "UBLKRED", "UTMALDG", "UTMASTG", "UTMAREDG"),
    "mbarriers": ("SYNCS",),
    "cluster barriers": ("UCGABAR_WAIT",),
}


def cautions(
    machine: Machine, gpu: Gpu, executions: np.ndarray, blocks: Blocks, updates: np.ndarray, walks: tuple[Walk, ...]
) -> Iterator[str]:
    launch, instructions = machine.launch, machine.launch.kernel.instructions
    contended = _contended_swaps(machine, updates)
    unseen = launch.blocks - blocks.indices.size
    for loop in machine.program.loops:
        if executions[loop.loop.header] < 0.5:
            continue
        where = loop_place(machine, loop)
        if walk := next((x for x in walks for a, b in loop.spans if loop.polls and a <= x.instruction < b), None):
            yield (
                f"Blocks wait for each other in the look-back at {place(launch.kernel, walk.instruction)}. "
                "Its trips are modelled, but not the wait for a block that is late, so the kernel may be slower."
            )
        elif loop.polls_other_blocks or (loop.polls and any(a <= x < b for x in contended for a, b in loop.spans)):
            yield (
                f"Blocks wait for each other in the loop at {where}. "
                "The time that they spend waiting is not modelled, so the kernel may be much slower."
            )
    given = any(x.data is not None for x in launch.buffers)
    for number in machine.program.bounded_by_data[:1] if unseen > 0 and given else ():
        where = loop_place(machine, machine.program.loops[number])
        yield (
            f"The loop at {where} takes its length from the data, and {blocks.indices.size:,} "
            f"of the {launch.blocks:,} blocks were run. A few far longer ones among the rest would make it slower."
        )
    for index in np.flatnonzero(executions >= 0.5).tolist():
        if instructions[index].opcode == "NANOSLEEP" and "SYNCS" not in instructions[index].modifiers:
            yield f"The kernel sleeps at {place(launch.kernel, index)}, and that time is left out."
            break
    run = {instructions[index].opcode for index in np.flatnonzero(executions >= 0.5).tolist()}
    if unchecked := [name for name, opcodes in _UNCHECKED.items() if run.intersection(opcodes)]:
        names = ", ".join([*unchecked[:-2], " and ".join(unchecked[-2:])])
        yield f"The model of {names} has not been compared with a GPU, so the time may be further off than usual."
    if machine.group > 1:
        yield (
            "A cluster's blocks are taken to keep in step, and clusters to fill every SM. If one block waits for "
            "another's work, or a cluster has more than two, the kernel may be slower."
        )
    needed, memory = sum(x.size_bytes for x in launch.buffers), gpu.card.get("memory_bytes")
    if isinstance(memory, int) and needed > memory:
        yield f"The buffers take {needed / 1e9:,.0f} GB, and this GPU has {memory / 1e9:,.0f} GB."


def _contended_swaps(machine: Machine, updates: np.ndarray) -> list[int]:
    """The compare-and-swaps and exchanges that most blocks aim at one word, as they do at a lock."""
    _, word = np.unique(updates["address"], return_inverse=True)
    hot = np.bincount(word, updates["times"])[word] > max(machine.launch.blocks / 2, 1)
    instructions = machine.launch.kernel.instructions
    return [
        x for x in np.unique(updates["instruction"][hot]).tolist() if {"CAS", "EXCH"} & set(instructions[x].modifiers)
    ]
