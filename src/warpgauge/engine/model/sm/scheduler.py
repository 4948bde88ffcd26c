"""A warp scheduler: which of its warps issues next and when, and what each warp's cycles were spent on."""

from typing import Annotated

import numpy as np

from warpgauge.base.jit import float64, inline
from warpgauge.base.structs import Array, Struct, Table
from warpgauge.engine.model.costs import Cost
from warpgauge.engine.model.sm.clock import Clock
from warpgauge.engine.model.sm.pipes import Pipes, is_memory_queue, occupy_pipe, read_registers
from warpgauge.engine.model.sm.scoreboard import await_all_but, await_mask
from warpgauge.engine.model.sm.warp import Warp, WarpTraces, delay, has_exited
from warpgauge.engine.model.units import Action, Reason
from warpgauge.gpu.records import Gpu

WARP_SLOTS = 16


class SchedulerSettings(Struct):
    branch_cycles: float  # what taking a branch adds to its stall count
    operand_read_cycles: float  # from an instruction's start until it clears its read scoreboard


class WarpScheduler(Struct):
    settings: SchedulerSettings
    number: int
    issued_at: float
    last_slot: int  # of the warp that issued then
    free_at: float  # when it could issue again
    next_issue_at: float  # when it will: infinity while no warp is ready
    next_slot: int
    slots_used: int  # no later slot has ever had a warp
    live_warps: int
    # What `select_warp` compares, by warp slot. It is kept apart from the warps so as to lie in few cache lines.
    ready_at: Annotated[Array[float], WARP_SLOTS]  # infinity for a free slot, and for a warp at a barrier
    next_pipe: Annotated[Array[int], WARP_SLOTS]
    age_rank: Annotated[Array[int], WARP_SLOTS]  # how many of the SM's warps started before it
    pipes: Pipes
    warps: Annotated[Array[Warp], WARP_SLOTS]


def scheduler_settings(gpu: Gpu) -> SchedulerSettings:
    return SchedulerSettings.new(branch_cycles=gpu.latencies.branch, operand_read_cycles=gpu.latencies.operands)


@inline
def select_warp(scheduler: WarpScheduler) -> None:
    """Greedy, then youngest: stays with the last warp while that can issue, else takes the youngest that can first."""
    chosen = scheduler.last_slot
    earliest = _can_issue_at(scheduler, chosen)
    if earliest > scheduler.free_at:
        chosen = 0
        earliest = np.inf
        for slot in range(scheduler.slots_used):
            at = _can_issue_at(scheduler, slot)
            if at < earliest or (at == earliest and scheduler.age_rank[slot] > scheduler.age_rank[chosen]):
                chosen = slot
                earliest = at
    scheduler.next_slot = chosen
    scheduler.next_issue_at = earliest


@inline
def _can_issue_at(scheduler: WarpScheduler, slot: int) -> float:
    return max(scheduler.ready_at[slot], scheduler.pipes.free_at[scheduler.next_pipe[slot]], scheduler.free_at)


@inline
def charge_stalls(scheduler: WarpScheduler, clock: Clock, warp: Warp, pipe: int, stalls: Table[float]) -> None:
    """Adds each real cycle since the selected warp's last issue to `stalls`, by instruction and `Reason`."""
    now = scheduler.next_issue_at
    dilation = clock.dilation
    own = stalls[warp.pc]
    own[Reason.ISSUING.value] += warp.weight
    own[Reason.DEPENDENCY.value] += max(dilation * (warp.stalled_until - warp.issued_at) - warp.weight, 0.0)
    stalls[warp.blamed_pc, warp.stall_reason] += dilation * (warp.ready_at - warp.stalled_until)
    if now > warp.ready_at:
        blocked = max(min(scheduler.pipes.free_at[pipe], now) - warp.ready_at, 0.0)
        own[Reason.MEMORY_QUEUE.value if is_memory_queue(pipe) else Reason.PIPE_BUSY.value] += dilation * blocked
        own[Reason.NOT_SELECTED.value] += dilation * (now - warp.ready_at - blocked)


@inline
def issue_selected(scheduler: WarpScheduler, clock: Clock, warp: Warp, cost: Cost) -> float:
    """Takes the issue slot, the register banks and the pipe. Returns when the pipe has written the result."""
    now = warp.issued_at = scheduler.issued_at = scheduler.next_issue_at
    may_reuse = scheduler.last_slot == scheduler.next_slot  # a switch of warps empties the reuse cache
    banks_ready_at = read_registers(scheduler.pipes, cost, may_reuse, now, clock.delay_scale)
    scheduler.free_at = max(now + cost.issue_cycles * clock.delay_scale, banks_ready_at)
    scheduler.last_slot = scheduler.next_slot
    return occupy_pipe(scheduler.pipes, cost, now, clock.delay_scale)


@inline
def stall_after_issue(clock: Clock, warp: Warp, costs: Array[Cost]) -> None:
    """Holds the warp for what the instruction at its `pc` asks: the stall count, and the wait of a DEPBAR."""
    cost = costs[warp.pc]
    held_until = warp.stalled_until  # which only a fence or a sleep has put ahead
    warp.stalled_until = warp.issued_at + max(float64(cost.stall_cycles), cost.fetch_cycles) * clock.delay_scale
    warp.ready_at = max(held_until, warp.stalled_until)
    warp.stall_reason = cost.reason
    warp.blamed_pc = warp.pc
    if cost.action == Action.WAIT_FOR_GROUPS:
        warp.ready_at, producer_pc = await_all_but(
            warp.scoreboards, cost.awaited_scoreboard, cost.groups_left, warp.ready_at
        )
        if producer_pc >= 0:
            warp.stall_reason = costs[producer_pc].reason


@inline
def advance(scheduler: WarpScheduler, clock: Clock, warp: Warp, traces: WarpTraces) -> None:
    """Moves the warp to its next instruction, or out of its slot if it has none."""
    warp.pc += 1
    if warp.pc != warp.run_end_pc:
        return
    warp.run += 1
    if has_exited(warp):
        suspend(scheduler, warp)
        warp.weight = 1.0
        return
    run = traces.runs[warp.run]
    if run.start != warp.pc:
        warp.ready_at += scheduler.settings.branch_cycles * clock.delay_scale
        warp.stall_reason = Reason.BRANCH.value
    warp.pc = run.start
    warp.run_end_pc = run.end
    warp.weight = traces.weights[warp.run]


@inline
def await_operands(scheduler: WarpScheduler, warp: Warp, costs: Array[Cost]) -> None:
    """Makes the warp eligible from the moment when the scoreboards in its next instruction's wait mask are clear."""
    cost = costs[warp.pc]
    clear_at, producer_pc = await_mask(warp.scoreboards, cost.wait_mask, warp.ready_at)
    if producer_pc >= 0:
        delay(warp, clear_at, costs[producer_pc].reason, producer_pc)
    scheduler.ready_at[warp.slot] = warp.ready_at
    scheduler.next_pipe[warp.slot] = cost.pipe


@inline
def suspend(scheduler: WarpScheduler, warp: Warp) -> None:
    scheduler.ready_at[warp.slot] = np.inf


@inline
def wake(scheduler: WarpScheduler, warp: Warp, at: float, reason: int) -> None:
    """Ends a wait at a barrier or an mbarrier. A warp can be in one of each, and goes on when both have ended."""
    delay(warp, at, reason, warp.wait_pc)
    if warp.barrier < 0 and warp.phase < 0:
        scheduler.ready_at[warp.slot] = warp.ready_at


@inline
def last_issue_at(schedulers: Array[WarpScheduler]) -> float:
    latest = 0.0
    for scheduler in schedulers:
        latest = max(latest, scheduler.issued_at)
    return latest
