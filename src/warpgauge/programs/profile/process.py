"""One recorded process, in columns. Times are nanoseconds since 1970, and each table is in order of time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpgauge.base.coded import Coded
from warpgauge.programs.profile.launchers import Rank

MAIN_THREAD = 0


class Gpu(NamedTuple):
    host: str
    uuid: str
    name: str


class Samples(NamedTuple):
    tick: np.ndarray  # the tick that asked for it
    time: np.ndarray
    path: np.ndarray
    thread: np.ndarray
    state: np.ndarray


class Usage(NamedTuple):
    """Readings of the kernel's running totals for the program's threads."""

    time: np.ndarray
    thread: np.ndarray
    cpu_ns: np.ndarray
    core_wait_ns: np.ndarray


class Spans(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    path: np.ndarray
    thread: np.ndarray


class Work(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    path: np.ndarray  # that of its call, and then its own name
    issued: np.ndarray  # when its call began
    device: np.ndarray
    stream: np.ndarray
    kind: np.ndarray
    amount: np.ndarray  # threads or bytes


@dataclass(eq=False)
class Process:
    host: str
    pid: int
    parent: int
    command: str
    rank: Rank | None
    start: int
    end: int
    period_ns: int
    finished: bool
    started_cuda: bool
    runs_python: bool
    thread_names: dict[int, str]
    thread_starts: dict[int, int]
    ticks: np.ndarray
    samples: Samples
    usage: Usage  # empty in a file of format 1
    cpu_ns: int | None  # the kernel's count for the whole process at its end
    collector_cpu_ns: int  # the part of that which the collector's own threads took
    counts_core_waits: bool
    calls: Spans
    call_kinds: np.ndarray
    call_blocks: np.ndarray  # whether it returns only once earlier GPU work has ended
    ranges: Spans
    work: Work
    gpus: dict[int, Gpu]  # by `work.device`
    traced_until: int  # after this, what the GPU did is not known
    warnings: list[Coded]

    def stops_early(self, run_end: int) -> bool:
        """Its record stops without an end, and over a second before the run's."""
        return not self.finished and run_end - self.end > 10**9

    @property
    def name(self) -> str:
        return f"rank {self.rank.number}" if self.rank else f"process {self.pid}"
