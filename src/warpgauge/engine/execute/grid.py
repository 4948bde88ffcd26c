"""Runs a whole grid with every instruction evaluated.

A kernel is interpreted until it has run long enough to be worth compiling. Independent blocks are shared among the
cores in batches. The batches do not depend on the number of cores, and what they do in an order that matters, atomics
and printf, takes effect in the order of the blocks. So the results are the same on any number of cores.
"""

from __future__ import annotations

import os
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from warpgauge.base.errors import InputError
from warpgauge.engine.emulate.faults import explain
from warpgauge.engine.emulate.machine import NEVER, Machine
from warpgauge.engine.emulate.program import program_of
from warpgauge.engine.emulate.slicing import Evaluation
from warpgauge.engine.emulate.storage import read_buffer
from warpgauge.engine.execute.batches import Batches, Outcome
from warpgauge.engine.execute.buffers import zeroed
from warpgauge.engine.execute.core import Core
from warpgauge.engine.execute.independence import blocks_are_independent, blocks_may_wait
from warpgauge.kernel.records import Kernel
from warpgauge.launch.memory import POINTER_BYTES
from warpgauge.launch.records import REGION_BITS, Launch

# In warp instructions. The interpreter takes about as long for these as LLVM does for a small kernel, and for each
# instruction of a large one.
_WORTH_COMPILING = 1_000_000
_WORTH_COMPILING_EACH = 5_000
_WORTH_SAMPLING = 8_000_000  # of a kernel's launches so far, to see whether their blocks are independent
_SMALLEST_BATCH = 300_000
_LARGEST_BATCH = 4_000_000
_USUAL_BATCHES = 16
UNSHARED_PRICE = 2  # in the budget, of a long kernel's instruction that cannot be shared among cores
_RESIDENT_WARPS = 2048
_KEPT_CORES = 64  # of so many kernels and shapes


@dataclass(frozen=True)
class Effort:
    """How a grid is run."""

    expected_instructions: int = 0  # if they are known
    cores: int = len(os.sched_getaffinity(0))
    compiles: bool | None = None  # always or never, in place of where it pays
    progress: Callable[[int], None] = lambda instructions: None


@dataclass
class _History:
    """Of a kernel's launches in this process."""

    may_wait: bool
    instructions: int = 0
    independent: dict[Hashable, bool] = field(default_factory=dict)  # by the shape, and the buffers that were passed


_histories: weakref.WeakKeyDictionary[Kernel, _History] = weakref.WeakKeyDictionary()
_idle_cores: OrderedDict[Hashable, list[Core]] = OrderedDict()  # the latest last


def execute(launch: Launch, *, sms: int = 132, budget: int = 1 << 32, effort: Effort = Effort()) -> list[np.ndarray]:
    """Runs the grid, and returns the final bytes of each of the launch's buffers."""
    contents = first_contents(launch)
    outcome = run_in_place(launch, contents, sms=sms, budget=budget, effort=effort)
    if outcome.stopped:
        raise explain(outcome.stopped)
    if outcome.is_refused:
        raise InputError(f"The launch would exceed the budget of {budget:,} warp instructions. Raise it.")
    return list(contents.values())


def first_contents(launch: Launch) -> dict[int, np.ndarray]:
    """The bytes that each of the launch's buffers starts with, as `run_in_place` takes them."""
    machine = Machine(launch, Evaluation.EVERYTHING, sms=1, block_budget=NEVER)
    contents = {}
    for index, buffer in enumerate(launch.buffers):
        whole_words = zeroed(buffer.size_bytes + -buffer.size_bytes % 4)
        read_buffer(machine.state, machine.pages, index, whole_words.view(np.uint32))
        contents[index] = whole_words[: buffer.size_bytes]
    return contents


def run_in_place(
    launch: Launch,
    contents: Mapping[int, np.ndarray],
    *,
    sms: int,
    budget: int,
    effort: Effort,
    resident: Callable[[], int] | None = None,
) -> Outcome:
    """Changes `contents`, the bytes of the buffers that it may touch. Each needs room after it for the rest of a word.

    Blocks run one at a time, unless they may wait for each other: then up to the `resident` ones do, or 2,048 warps.
    """
    program = program_of(launch.kernel, Evaluation.EVERYTHING)
    if not (history := _histories.get(launch.kernel)):
        history = _histories[launch.kernel] = _History(blocks_may_wait(program))
    together = 1
    if history.may_wait:
        together = min(launch.blocks, resident() if resident else _RESIDENT_WARPS // launch.warps_per_block)
    batch_blocks = launch.blocks if history.may_wait or program.meets_cluster else _batch_blocks(launch, effort)
    is_long = history.instructions + effort.expected_instructions >= _WORTH_SAMPLING
    is_shared = is_long and batch_blocks < launch.blocks and _is_independent(launch, contents, sms, history)
    count = min(effort.cores, -(-launch.blocks // batch_blocks)) if is_shared else 1
    price = UNSHARED_PRICE if is_long and not is_shared else 1
    if effort.expected_instructions <= budget < price * effort.expected_instructions:
        return Outcome(is_refused=True)

    shape = launch.kernel, launch.block, launch.cluster, launch.dynamic_shared_bytes, launch.forgiving, sms, together
    key = shape, effort.compiles
    idle = _idle_cores.pop(key, [])
    idle += [Core(launch, sms=sms, together=together) for _ in range(count - len(idle))]
    cores = idle[:count]

    def compile_if_it_pays(instructions: int) -> None:
        worth = max(_WORTH_COMPILING, _WORTH_COMPILING_EACH * len(program.steps))
        pays = program.has_products or history.instructions + instructions >= worth
        for core in cores if (pays if effort.compiles is None else effort.compiles) else ():
            core.compile()

    def progress(instructions: int) -> None:
        compile_if_it_pays(instructions)
        effort.progress(instructions)

    for core in cores:
        core.load(launch, contents)
    compile_if_it_pays(effort.expected_instructions)
    outcome = Batches(cores, batch_blocks, budget // price, progress).run()
    history.instructions += outcome.instructions
    if not outcome.stopped:  # else a machine is needed to explain why
        for core in cores:
            core.unload(contents)
        _idle_cores[key] = idle
        if len(_idle_cores) > _KEPT_CORES:
            _idle_cores.popitem(last=False)
    return outcome._replace(spent=price * outcome.spent) if price > 1 else outcome


def _batch_blocks(launch: Launch, effort: Effort) -> int:
    batch = min(max(effort.expected_instructions // _USUAL_BATCHES, _SMALLEST_BATCH), _LARGEST_BATCH)
    return -(-launch.blocks // max(effort.expected_instructions // batch, 1))


def _is_independent(launch: Launch, contents: Mapping[int, np.ndarray], sms: int, history: _History) -> bool:
    """`blocks_are_independent`, remembered for launches of about the same shape with the same buffers."""
    words = np.frombuffer(launch.parameters, np.uint64, len(launch.parameters) // POINTER_BYTES) >> REGION_BITS
    buffers_passed = np.where(words <= len(launch.buffers), words, 0).tobytes()
    key = launch.block, tuple(size.bit_length() for size in launch.grid), buffers_passed
    if key not in history.independent:
        history.independent[key] = blocks_are_independent(launch, contents, sms)
    return history.independent[key]
