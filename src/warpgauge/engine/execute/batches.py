"""Shares a grid's blocks among cores, in batches. Atomics, printed text and faults count in the order of the blocks."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

from warpgauge.engine.emulate.machine import Stopped
from warpgauge.engine.emulate.state import Status
from warpgauge.engine.execute.core import Core


class Outcome(NamedTuple):
    instructions: int = 0
    spent: int = 0  # of the budget: as `Core.spent`
    printed: bytes = b""
    stopped: Stopped | None = None  # if it did not finish
    misled: str | None = None  # says which branch or address took a value that is not computed
    is_refused: bool = False  # nothing ran, since on one core it would exceed the budget


class Batches:
    def __init__(self, cores: Sequence[Core], batch_blocks: int, budget: int, progress: Callable[[int], None]) -> None:
        """The first core is the calling thread's, which now and then tells `progress` what was spent so far."""
        self._cores = cores
        self._blocks = cores[0].machine.launch.blocks
        self._batch_blocks = batch_blocks
        self._budget = budget
        self._progress = progress
        self._changed = threading.Condition() if len(cores) > 1 else _ALONE
        self._next_block = 0
        self._end_block = self._blocks  # batches from here on no longer count, since an earlier one has stopped
        self._done_blocks = 0  # with no gap before them
        self._spent = 0
        self._outcomes: dict[int, Outcome] = {}  # by a batch's first block

    def run(self) -> Outcome:
        futures = [_threads().submit(self._work, core) for core in self._cores[1:]]
        try:
            self._work(self._cores[0])
            for future in futures:
                future.result()
        except BaseException:
            self._stop_from(0)
            wait(futures)
            raise
        return self._in_order()

    def _work(self, core: Core) -> None:
        try:
            while batch := self._take():
                self._finish(batch, self._run_batch(core, batch))
        except BaseException:
            self._stop_from(0)
            raise

    def _take(self) -> range:
        with self._changed:
            batch = range(self._next_block, min(self._next_block + self._batch_blocks, self._end_block))
            self._next_block += len(batch)
            return batch

    def _run_batch(self, core: Core, batch: range) -> Outcome:
        core.begin(batch)
        defers = batch.start != self._done_blocks
        if defers:
            core.defer_atomics()
        while True:
            before = core.spent
            status = core.advance(self._budget - self._spent)
            with self._changed:
                self._spent += core.spent - before
            if core is self._cores[0]:
                self._progress(self._spent)
            if status == Status.NEEDS_TURN:
                if not self._wait_for_turn(batch):
                    break
                core.apply_atomics()
            elif status != Status.OVER_BUDGET or self._spent > self._budget or batch.start >= self._end_block:
                break
        if defers and (not core.has_deferred_atomics or self._wait_for_turn(batch)):
            core.apply_atomics()
        printed = b"".join(core.printed)
        core.printed = []
        stopped = None if status == Status.FINISHED else Stopped(core.machine)
        return Outcome(core.instructions, core.spent, printed, stopped, core.misled())

    def _wait_for_turn(self, batch: range) -> bool:
        """Waits until all earlier blocks are done. Returns False if some never will be."""
        with self._changed:
            self._changed.wait_for(lambda: self._done_blocks == batch.start or batch.start >= self._end_block)
            return batch.start < self._end_block

    def _finish(self, batch: range, outcome: Outcome) -> None:
        with self._changed:
            if outcome.stopped:
                self._stop_from(batch.stop)
            self._outcomes[batch.start] = outcome
            while self._done_blocks in self._outcomes:
                self._done_blocks += self._batch_blocks
            self._changed.notify_all()

    def _stop_from(self, block: int) -> None:
        with self._changed:
            self._end_block = min(self._end_block, block)
            self._changed.notify_all()

    def _in_order(self) -> Outcome:
        """What one core would have found: nothing after the first batch that stopped."""
        outcomes = [self._outcomes[first] for first in sorted(self._outcomes) if first < self._end_block]
        instructions = sum(x.instructions for x in outcomes)
        spent = sum(x.spent for x in outcomes)
        stopped = outcomes[-1].stopped
        if spent > self._budget and not stopped:
            self._cores[0].machine.state.status = Status.OVER_BUDGET
            stopped = Stopped(self._cores[0].machine)
        misled = next(filter(None, (x.misled for x in outcomes)), None)
        return Outcome(instructions, spent, b"".join(x.printed for x in outcomes), stopped, misled)


_ALONE = threading.Condition()  # saves making one where no thread will wait
_threads = functools.cache(ThreadPoolExecutor)
