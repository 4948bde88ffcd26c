"""Runs blocks for the sampler, and keeps the doubts about what the runs had to assume."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from warpgauge.base.coded import Coded
from warpgauge.engine.emulate.environment import Environment
from warpgauge.engine.emulate.faults import assumptions, loop_place
from warpgauge.engine.emulate.machine import Machine, SkipAfter, work_so_far
from warpgauge.engine.emulate.program import Program, program_of
from warpgauge.engine.emulate.records import Execution
from warpgauge.engine.emulate.slicing import Evaluation
from warpgauge.engine.emulate.slow_paths import chooses_slow_path
from warpgauge.engine.emulate.state import BUFFER_ORIGINS
from warpgauge.engine.sample.records import Doubt
from warpgauge.engine.sample.tally import skipping_error
from warpgauge.gpu.placement import usable_sms
from warpgauge.gpu.records import Gpu
from warpgauge.launch.records import Launch

# How much faster and slower a kernel may be for each kind of `assumptions`.
_ASSUMED = {"contents": (0.25, 0.4), "origin": (0.1, 0.1), "loop": (0.0, 0.5), "printf": (0.0, 4.0)}


@dataclass
class Runner:
    """One attempt at sampling a launch."""

    launch: Launch
    gpu: Gpu
    resident: int  # the blocks that one SM holds at once
    budget: int  # the instructions that one block may execute
    evaluation: Evaluation = Evaluation.STEERING
    may_lose_values: bool = True  # loops may be skipped although later code needs what they compute
    forgiving: bool = False  # an access outside its buffer does not stop the run
    notes: dict[str, Doubt] = field(default_factory=dict)  # by their subject
    follows_flags: bool = False  # blocks steer later ones through memory
    samples_along: bool = False  # as in `SkipAfter`
    work_before: int = field(default_factory=work_so_far.get)
    _latest: Machine | None = None

    @cached_property
    def program(self) -> Program:
        return program_of(self.launch.kernel, self.evaluation)

    @cached_property
    def stack_bytes(self) -> int:
        """The local memory of one thread."""
        return Environment(self.launch, self.gpu.sms).stack_bytes

    @cached_property
    def sms(self) -> int:
        return usable_sms(self.gpu, self.launch.cluster, self.resident)

    @property
    def wave(self) -> int:
        """How many blocks run at once."""
        return min(self.launch.blocks, self.resident * self.sms)

    @property
    def busiest_sm_blocks(self) -> int:
        """How many blocks the busiest SM runs in the whole launch."""
        return -(-self.launch.blocks // self.sms)

    def whole_clusters(self, blocks: int) -> int:
        """Rounds a number of blocks down to whole clusters, and at least one."""
        size = math.prod(self.launch.cluster or ())
        return max(blocks // size, 1) * size

    def machine(self) -> Machine:
        """A machine with memory as the launch finds it: a block that ran twice would see its own stores."""
        self._note_assumptions()
        self._latest = Machine(
            self.launch,
            self.evaluation,
            sms=self.gpu.sms,
            block_budget=self.budget,
            drops_stray_accesses=self.forgiving,
            wave_blocks=self.wave if self.follows_flags else 0,
        )
        return self._latest

    def skip_after(self, even: int, sampled: int, scattered: int) -> SkipAfter:
        return SkipAfter(even, sampled, scattered, self.samples_along) if self.may_lose_values else SkipAfter(even)

    def run(self, machine: Machine, blocks: np.ndarray, skip_after: SkipAfter) -> Execution:
        execution = machine.run(blocks, skip_after)
        self.note_skips(machine, execution)
        return execution

    def note_skips(self, machine: Machine, execution: Execution) -> None:
        for number in np.flatnonzero(np.bincount(execution.skips["loop"])).tolist():
            loop = machine.program.loops[number]
            subject = f"sampled {number}"
            if (not loop.regular or self.samples_along) and subject not in self.notes:
                error = 2 * skipping_error(execution, number)
                text = Coded(
                    "loop_sampled",
                    f"The loop at {loop_place(machine, loop)} was sampled, and its iterations differ: "
                    "those that were run stand in for the rest.",
                )
                self.notes[subject] = Doubt.of_sampling(text, error)

    def _note_assumptions(self) -> None:
        if self._latest and self._latest.state.settings.logs:  # a count leaves taints in the rows for the next block
            tainted = self._latest.log.tainted
            if tainted.any():  # whatever the contents are, few numbers take a slow path
                tainted[chooses_slow_path(self.launch.kernel, self.program)] &= -1 << BUFFER_ORIGINS
            found = assumptions(self._latest)
            self.notes = {
                subject: Doubt(text, *_ASSUMED[subject.split()[0]]) for subject, text in found.items()
            } | self.notes

    def doubts(self) -> dict[str, Doubt]:
        self._note_assumptions()
        return self.notes
