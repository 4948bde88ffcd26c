"""The idleness that tracing itself causes, by making each launch slower. The figures leave it out."""

from collections.abc import Iterator

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.programs.profile.calls import Call
from warpgauge.programs.profile.columns import last_at
from warpgauge.programs.profile.grid import Cells, Grid
from warpgauge.programs.profile.process import Gpu, Process

# What a launch costs the host more when it is traced, as a share of the traced call. docs/profile.md has the method.
# A framework calls the driver many times for each launch, and meanwhile the tracer's code leaves the CPU's caches.
TRACING_SHARE, TRACING_SHARE_IN_PYTHON = 0.3, 0.8
_LONGEST_PLAIN_LAUNCH_NS = 25_000  # a longer call does more, such as loading its kernel
_BEYOND_ANY_LEAD_NS = 10**9  # the driver's queue holds only about a thousand launches


def real_shares(grid: Grid, idle: np.ndarray, stretches: Cells, users: list[Process], gpu: Gpu) -> np.ndarray:
    """For each cell, the share of it in which the GPU would be idle without tracing too.

    A stretch of idleness is longer by the cost of the launches before its end. Those before a wait for the GPU have
    only shortened the wait. Threads launch side by side, so the one that was delayed most counts.
    """
    starts, ends = grid.edges[stretches.first], grid.edges[stretches.after]
    previous_ends = np.append(0, ends)[:-1]
    cost_ns, follows_wait = np.zeros(len(ends)), np.zeros(len(ends), bool)
    for process in users:
        waits = np.append(0, process.calls.start[process.call_blocks])
        last_waits = waits[np.searchsorted(waits, starts) - 1]
        follows_wait |= last_waits >= np.append(0, starts)[:-1]
        for own in _feeding_threads(process, gpu):
            cost_ns = np.maximum(cost_ns, _cost_ns(process, own, np.maximum(previous_ends, last_waits), ends))
    cost_ns += _leads_ns(cost_ns - (ends - starts), follows_wait)
    real = 1 - (cost_ns / np.maximum(ends - starts, 1)).clip(max=1)
    shares = np.zeros(len(idle))
    shares[idle] = np.repeat(real, stretches.after - stretches.first)
    return shares


def _leads_ns(surplus_ns: np.ndarray, follows_wait: np.ndarray) -> np.ndarray:
    """How far the host would be ahead of the GPU before each stretch, where costs have exceeded earlier stretches.

    The lead is a running sum that never falls below zero, which is the plain sum less its running minimum.
    """
    sums = np.cumsum(np.column_stack((follows_wait * -_BEYOND_ANY_LEAD_NS, surplus_ns)))
    return (sums - np.minimum.accumulate(sums.clip(max=0)))[::2]


def _feeding_threads(process: Process, gpu: Gpu) -> Iterator[np.ndarray]:
    """For each thread that gives this GPU work, which calls are its own."""
    calls, work = process.calls, process.work
    issued = work.issued[np.isin(work.device, [number for number, x in process.gpus.items() if x == gpu])]
    issuers = last_at(calls.start, issued)
    for thread in distinct(calls.thread[issuers[issuers >= 0]]):
        yield calls.thread == thread


def _cost_ns(process: Process, is_own: np.ndarray, since: np.ndarray, until: np.ndarray) -> np.ndarray:
    calls = process.calls
    is_launch = is_own & (process.call_kinds == Call.LAUNCH) & ~process.call_blocks
    if not is_launch.any():
        return np.zeros(len(until))
    launches = np.searchsorted(calls.start[is_launch], until) - np.searchsorted(calls.start[is_launch], since)
    call_ns = min(np.median((calls.end - calls.start)[is_launch]), _LONGEST_PLAIN_LAUNCH_NS)
    return launches * call_ns * (TRACING_SHARE_IN_PYTHON if process.runs_python else TRACING_SHARE)
