"""What each thread of a team was doing at every moment.

A recorded call is exact. The time between calls is known only from samples, and a loop may switch between feeding the
GPU and waiting for it many times between two of them. So the time in which the GPU is idle goes only to samples that
were taken while it was idle, and the time in which it is busy to the others.
"""

import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.programs.profile.calls import Call
from warpgauge.programs.profile.columns import groups, last_at, running_at
from warpgauge.programs.profile.cores import Windows, windows_of
from warpgauge.programs.profile.grid import Cells, Grid
from warpgauge.programs.profile.layout import AWAKE, State
from warpgauge.programs.profile.process import MAIN_THREAD, Process, Samples, Spans, Usage
from warpgauge.programs.profile.teams import Team
from warpgauge.programs.profile.traits import Traits


class Role(enum.IntEnum):
    """In the order in which threads are blamed for an idle GPU: a role counts only where no earlier one is present."""

    WORKING = 0  # in a process that uses the GPU
    HOLDING_STREAM = 1  # blocked in a host function
    HELPING = 2  # at work in a helper process
    QUEUED = 3  # a thread that does not drive the GPU, and would be at work if it had a core
    BLOCKED = 4  # a thread that drives the GPU, in a system call or in MPI
    WAITING = 5  # the same, in a call that waits for the GPU; it shares the blame with BLOCKED
    RESTING = 6  # any other thread that is not at work


NO_WINDOW = -1  # for the time of a thread whose CPU time was not recorded


class Pieces(NamedTuple):
    cells: Cells
    path: np.ndarray
    role: np.ndarray
    process: np.ndarray  # its place in the team
    window: np.ndarray  # its place in `Timeline.windows`
    awake_share: np.ndarray  # in which the thread did not sleep in a system call


class _Thread(NamedTuple):
    process: int
    is_helper: bool
    drives: bool  # it is the main thread, or it calls CUDA
    life: np.ndarray  # its first cell, and the one after its last
    samples: Samples
    sample_cells: np.ndarray
    calls: Spans
    call_cells: Cells
    call_kinds: np.ndarray
    call_blocks: np.ndarray
    call_awake_shares: np.ndarray
    usage: Usage


def moments_of(process: Process) -> Iterator[np.ndarray]:
    yield np.array([process.start, process.end, process.traced_until, *process.thread_starts.values()], np.int64)
    yield from (process.ticks, process.samples.time, process.usage.time, *process.calls[:2], *process.work[:2])


class Timeline:
    def __init__(self, team: Team, grid: Grid, traits: Traits, unsampled_path: int) -> None:
        self._grid, self._traits, self._unsampled_path = grid, traits, unsampled_path
        self._ticks = [x.ticks for x in team.processes]
        self._tick_cells = [grid.cell_at(x) for x in self._ticks]
        self._threads = [
            thread
            for index, x in enumerate(team.processes)
            for thread in self._threads_of(index, x, x not in team.users)
        ]
        windows = [windows_of(number, x.usage) for number, x in enumerate(self._threads)]
        self._first_windows = np.cumsum([0, *(len(x.thread) for x in windows[:-1])]).tolist()
        self.windows = Windows(*map(np.concatenate, zip(*windows, strict=True)))
        self.thread_processes = np.array([x.process for x in self._threads])  # by the windows' numbers for threads

    def pieces(self, when: np.ndarray, gpu_is_busy: bool) -> Pieces:
        """They cover each thread's life, but hold only for the cells that `when` marks."""
        threads = zip(self._threads, self._first_windows, strict=True)
        parts = [self._pieces_of(thread, first_window, when, gpu_is_busy) for thread, first_window in threads]
        first, after, *others = (np.concatenate(x) for x in zip(*parts, strict=True))
        return Pieces(Cells(first, after), *others)

    def _threads_of(self, index: int, process: Process, is_helper: bool) -> Iterator[_Thread]:
        sampled, called = dict(groups(process.samples.thread)), dict(groups(process.calls.thread))
        counted = dict(groups(process.usage.thread))
        none = np.zeros(0, int)
        for thread in sorted({MAIN_THREAD, *sampled, *called, *counted}):
            samples = Samples(*(x[sampled.get(thread, none)] for x in process.samples))
            own = called.get(thread, none) if len(called) > 1 or thread not in called else slice(None)
            calls, kinds = Spans(*(x[own] for x in process.calls)), process.call_kinds[own]
            has_ended = samples.state == State.ENDED
            end = samples.time[has_ended].min(initial=process.end)
            samples = Samples(*(x[~has_ended] for x in samples))
            start = min(process.thread_starts.get(thread, process.start), end)
            yield _Thread(
                process=index,
                is_helper=is_helper,
                drives=thread == MAIN_THREAD or bool(np.isin(kinds, (Call.LAUNCH, Call.WAIT)).any()),
                life=self._grid.cell_at(np.array([start, end])),
                samples=samples,
                sample_cells=self._grid.cell_at(samples.time),
                calls=calls,
                call_cells=self._grid.cells(calls.start, calls.end),
                call_kinds=kinds,
                call_blocks=process.call_blocks[own],
                call_awake_shares=_awake_shares(calls, samples, end),
                usage=Usage(*(x[counted.get(thread, none)] for x in process.usage)),
            )

    def _pieces_of(
        self, thread: _Thread, first_window: int, when: np.ndarray, gpu_is_busy: bool
    ) -> tuple[np.ndarray, ...]:
        hold_cells, hold_paths, hold_roles, hold_is_awake = self._holds(thread, when)
        waits = thread.call_blocks if gpu_is_busy else thread.call_kinds == Call.WAIT
        call_roles = np.where(waits, Role.WAITING, Role.WORKING).astype(np.uint8)
        if thread.is_helper:
            call_roles = np.where(waits, Role.RESTING, Role.HELPING).astype(np.uint8)

        window_cells = self._grid.cell_at(thread.usage.time)
        edges = distinct(np.concatenate([thread.life, hold_cells, window_cells, *thread.call_cells]).clip(*thread.life))
        first = edges[:-1]
        hold = last_at(hold_cells, first).clip(min=0)
        path, role = hold_paths[hold], hold_roles[hold]
        call = running_at(*thread.call_cells, first)
        in_call = call >= 0
        path[in_call], role[in_call] = thread.calls.path[call[in_call]], call_roles[call[in_call]]
        awake_share = hold_is_awake[hold].astype(np.float32)
        awake_share[in_call] = thread.call_awake_shares[call[in_call]]
        window = np.full(len(first), NO_WINDOW, np.int32)
        if len(window_cells):
            window[:] = first_window + last_at(window_cells, first).clip(min=0)
        return first, edges[1:], path, role, np.full(len(first), thread.process, np.int32), window, awake_share

    def _holds(self, thread: _Thread, when: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each sample that counts: the cell from which it holds, its path, its role and whether it is awake."""
        samples, cells = thread.samples, thread.sample_cells
        if not len(cells):
            role = Role.RESTING if not thread.drives else Role.HELPING if thread.is_helper else Role.WORKING
            path = np.array([self._unsampled_path], np.int32)
            return thread.life[:1], path, np.array([role], np.uint8), np.array([True])
        outside = running_at(thread.calls.start, thread.calls.end, samples.time) < 0
        counts = outside & when[cells]

        # A thread that sleeps, or stays in the kernel, is not sampled again. Each tick repeats its sample.
        ticks, tick_cells = self._ticks[thread.process], self._tick_cells[thread.process]
        ticks, tick_cells = ticks[when[tick_cells]], tick_cells[when[tick_cells]]
        if len(ticks):
            repeat = np.searchsorted(ticks, samples.time, "right").clip(max=len(ticks) - 1)
            next_tick = np.append(samples.tick[1:], np.iinfo(np.int64).max)
            repeats = outside & ~counts & (samples.time < ticks[repeat]) & (ticks[repeat] < next_tick)
            cells, counts = np.where(repeats, tick_cells[repeat], cells), counts | repeats

        if not counts.any():
            counts = outside if outside.any() else np.ones_like(outside)
        is_awake = np.isin(samples.state[counts], AWAKE)
        return np.maximum.accumulate(cells[counts]), samples.path[counts], self._roles(thread)[counts], is_awake

    def _roles(self, thread: _Thread) -> np.ndarray:
        traits, path = self._traits, thread.samples.path
        works = np.isin(thread.samples.state, AWAKE) & ~traits.in_mpi[path]
        if not thread.drives:
            works &= ~traits.is_idling[path]
        cases = {Role.QUEUED: works & (thread.samples.state == State.WAITING_FOR_CORE) & (not thread.drives)}
        if thread.is_helper:
            cases[Role.HELPING] = works
        else:
            cases[Role.WORKING] = works
            cases[Role.HOLDING_STREAM] = traits.is_host_function[path]
            # That thread sleeps between backward passes. Within one, the thread that waits for it takes the blame.
            cases[Role.BLOCKED] = ~traits.in_backward[path] & thread.drives
        return np.select(list(cases.values()), list(cases), Role.RESTING).astype(np.uint8)


def _awake_shares(calls: Spans, samples: Samples, end: int) -> np.ndarray:
    """For each call, the share of its time in which the thread did not sleep, by the samples in all of its path's."""
    call = running_at(calls.start, calls.end, samples.time)
    sleeps = (call >= 0) & (samples.state == State.BLOCKED)
    if not sleeps.any():
        return np.ones(len(calls.path), np.float32)
    calls_ns = np.bincount(calls.path, calls.end - calls.start)
    asleep_ns = np.bincount(calls.path[call[sleeps]], np.diff(samples.time, append=end)[sleeps], len(calls_ns))
    return (1 - asleep_ns / np.maximum(calls_ns, 1)).clip(0, 1).astype(np.float32)[calls.path]
