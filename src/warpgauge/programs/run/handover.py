"""Decides what happens when the program needs a value that was not computed.

By default it is stopped first. Under --timing-only it goes on with a placeholder.
"""

import math
from collections import defaultdict
from collections.abc import Mapping

from warpgauge.engine.execute.grid import UNSHARED_PRICE
from warpgauge.programs.run.contents import OVER_BUDGET, Executor
from warpgauge.programs.run.memory import Halt
from warpgauge.programs.run.placeholders import Placeholders
from warpgauge.programs.run.prices import UNITS_PER_SECOND
from warpgauge.programs.run.records import HOST, Stale, some_names

_ESTIMATE_MARGIN = 1.2  # a launch's cost is estimated from a sample of its blocks
# A program that keeps reading results may be in a loop, whose length nothing tells.
_READS_OF_A_LOOP = 3
_LOOP_MARGIN = 10
# Under --timing-only, a program that gets more placeholders than this may be waiting for a value that never comes.
_MOST_STALE_READS = 100_000
_MOST_STALE_BYTES = 64 << 30  # since the latest prediction
_STALE_READS_SHARE = 0.1  # of a limit of launches, which replaces both
TIMING_ONLY = "--timing-only goes on regardless: it predicts the times, and the program's output means nothing."


class Handover:
    def __init__(self, executor: Executor, timing_only: bool, most_launches: int | None = None) -> None:
        self.timing_only = timing_only
        self.placeholders = Placeholders()
        self.stale_reads = 0
        self.needed_budget: int | None = None  # that would have done, if the program was stopped for the budget
        self._executor = executor
        self._computed_reads = 0
        self._stale_bytes = 0
        self._most_stale_reads = most_launches * _STALE_READS_SHARE if most_launches else _MOST_STALE_READS
        self._most_stale_bytes = math.inf if most_launches else _MOST_STALE_BYTES
        self._needed_by: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)  # by source and reason

    @property
    def stale(self) -> tuple[Stale, ...]:
        over_budget = f"Computing them needs more than the budget of {self._executor.budget:,} warp instructions."
        return tuple(
            Stale(source, over_budget if reason == OVER_BUDGET else reason, tuple(needed_by))
            for (source, reason), needed_by in self._needed_by.items()
        )

    def note(self, stale: Mapping[str, str], needed_by: str) -> None:
        """`stale` has the sources of missing results, each with the reason."""
        for cause in stale.items():
            self._needed_by[cause][needed_by] = None

    def note_prediction(self) -> None:
        """A program that launches something new is getting on, however much it has read."""
        self._stale_bytes = 0

    def to_host(self, stale: Mapping[str, str], what: str = "read results", size_bytes: int = 0) -> None:
        """Comes before the host is given anything. It raises Halt if that lacks results and must not."""
        if not stale:
            self._computed_reads += 1
            return
        self.note(stale, HOST)
        self.stale_reads += 1
        if not self.timing_only:
            raise Halt(self._why_stopped(stale, what))
        self._stale_bytes += size_bytes
        if self.stale_reads > self._most_stale_reads or self._stale_bytes > self._most_stale_bytes:
            raise Halt(
                f"It read stale results {self.stale_reads:,} times, and may be waiting for one that never "
                "comes. Raise --budget, or let it go on with --max-launches, which allows a tenth as many such reads."
            )

    def _why_stopped(self, stale: Mapping[str, str], what: str) -> str:
        sentences = [f"It was about to {what} that were not computed: those of {some_names(list(stale))}."]
        sentences += dict.fromkeys(reason for reason in stale.values() if reason != OVER_BUDGET)
        if set(stale.values()) == {OVER_BUDGET}:  # else no budget would do
            sentences += self._budget_that_would_do()
        return " ".join([*sentences, TIMING_ONLY])

    def _budget_that_would_do(self) -> list[str]:
        demand = self._executor.demand
        in_loop = self._computed_reads >= _READS_OF_A_LOOP
        likely = demand * (_LOOP_MARGIN if in_loop else _ESTIMATE_MARGIN)
        # Only running them shows whether their blocks can be shared among cores.
        self.needed_budget = _rounded_up(likely if in_loop else likely * UNSHARED_PRICE)
        option = f"--budget {self.needed_budget:.1e}".replace(".0e", "e").replace("e+0", "e").replace("e+", "e")
        time = _rough_time(likely / UNITS_PER_SECOND)
        return [
            f"Its launches so far take about {demand:,} warp instructions. The budget is {self._executor.budget:,}.",
            f"It keeps reading results, as a loop does, so it will need more: try {option}, which takes up to {time}."
            if in_loop
            else f"{option} would do for them, and takes {time} on two cores.",
        ]


def _rounded_up(number: float) -> int:
    """To two digits."""
    unit = 10 ** max(math.floor(math.log10(number)) - 1, 0)
    return math.ceil(number / unit) * unit


def _rough_time(seconds: float) -> str:
    if seconds < 100:
        return f"about {math.ceil(seconds)} s"
    if seconds < 6000:
        return f"about {round(seconds / 60)} min"
    return f"about {round(seconds / 3600):,} h"
