"""The SM's main loop. It goes from one issue to the next, not cycle by cycle."""

import numpy as np

from warpgauge.base.jit import device, entry, inline, int64
from warpgauge.engine.emulate.records import Access
from warpgauge.engine.model.costs import SCOREBOARDS, Cost
from warpgauge.engine.model.sm import barriers
from warpgauge.engine.model.sm.clock import real_cycles, set_dilation, set_weight
from warpgauge.engine.model.sm.dispatch import allot_block_slot, can_start_block, retire_warp, start_warps
from warpgauge.engine.model.sm.execute import execute
from warpgauge.engine.model.sm.mbarriers import await_poll, wake_if_ended, wake_waiters
from warpgauge.engine.model.sm.memory_system import stores_drained_at
from warpgauge.engine.model.sm.read_only import INDEXED_CACHE, read_code, read_constant
from warpgauge.engine.model.sm.scheduler import (
    WarpScheduler,
    advance,
    await_operands,
    charge_stalls,
    issue_selected,
    last_issue_at,
    select_warp,
    stall_after_issue,
    suspend,
)
from warpgauge.engine.model.sm.scoreboard import hold
from warpgauge.engine.model.sm.state import Sm, Work
from warpgauge.engine.model.sm.warp import Warp, delay, has_exited
from warpgauge.engine.model.units import Action, Pipe, Reason
from warpgauge.gpu.occupancy import SCHEDULERS_PER_SM

# Past this many issues, the rest of the blocks are taken to go at the speed of those before.
_MOST_ISSUES = 20_000_000
# A scheduler may run this far ahead of the others, which saves looking at them after every issue.
_LEAD_CYCLES = 4.0
_NEVER = 1e300  # but before infinity, which is when a scheduler without a ready warp issues


@entry
def run_sm(sm: Sm, work: Work) -> float:
    """Runs the blocks of the queue. Returns the real cycles that they take."""
    while can_start_block(sm.dispatcher):
        _start_block(sm, work, 0.0)
    woken = True  # whether warps of any scheduler may have become ready
    while sm.issues < _MOST_ISSUES:
        if woken:
            for scheduler in sm.schedulers:
                select_warp(scheduler)
        first, others_at = _first_to_issue(sm)
        scheduler = sm.schedulers[first]
        woken = scheduler.next_issue_at == np.inf
        if woken and not barriers.break_deadlock(sm.schedulers):
            break
        while (
            not woken
            and scheduler.next_issue_at <= others_at + _LEAD_CYCLES * sm.clock.delay_scale
            and sm.issues < _MOST_ISSUES
        ):
            woken = _issue(sm, work, scheduler)
            select_warp(scheduler)
    return real_cycles(sm.clock, max(last_issue_at(sm.schedulers), stores_drained_at(sm.memory)))


@inline
def _first_to_issue(sm: Sm) -> tuple[int, float]:
    """The number of the scheduler that issues next, and when the first of the others does."""
    first = 0
    others_at = _NEVER
    for index in range(1, SCHEDULERS_PER_SM):
        at = sm.schedulers[index].next_issue_at
        others_at = min(others_at, max(at, sm.schedulers[first].next_issue_at))
        first = index if at < sm.schedulers[first].next_issue_at else first
    return first, others_at


@inline
def _issue(sm: Sm, work: Work, scheduler: WarpScheduler) -> bool:
    """Issues the selected warp's next instruction. Returns whether that woke or started other warps."""
    clock = sm.clock
    warp = scheduler.warps[scheduler.next_slot]
    cost = work.costs[warp.pc]
    set_weight(clock, warp.weight)
    sm.issues += 1
    sm.instructions += warp.weight
    charge_stalls(scheduler, clock, warp, cost.pipe, work.stalls)

    done = issue_selected(scheduler, clock, warp, cost)
    start = warp.issued_at
    barrier_access = -1
    if cost.action != Action.NONE:
        start, done, barrier_access = execute(sm, work, scheduler, warp, cost, done)
    operands_read_at = start + scheduler.settings.operand_read_cycles * clock.delay_scale
    hold(warp.scoreboards, cost.read_scoreboard, warp.pc, operands_read_at)
    hold(warp.scoreboards, cost.write_scoreboard, warp.pc, done)

    stall_after_issue(clock, warp, work.costs)
    advance(scheduler, clock, warp, work.traces)
    exited = has_exited(warp)
    if not exited:
        _await_first_fetch(sm, work, warp)
        _await_lines(sm, scheduler, warp, work.costs[warp.pc])
        await_poll(warp, work.costs[warp.pc].wait_mask)
        await_operands(scheduler, warp, work.costs)
    # The greatest weight may have changed if this warp's has risen above it, or was it.
    if warp.weight > clock.dilation or (warp.weight != clock.weight == clock.dilation > 1):
        _update_dilation(sm, warp.issued_at)

    woken = _settle_mbarriers(sm, work, scheduler, warp)
    if cost.action == Action.MEET_GROUP:
        woken |= barriers.meet_warpgroup(sm.barriers, sm.schedulers, scheduler, warp)
    if exited:
        woken |= _exit(sm, work, scheduler, warp)
    elif barrier_access >= 0:
        woken |= _reach_barrier(sm, scheduler, warp, work.traces.accesses[barrier_access])
    if (exited or barrier_access >= 0) and can_start_block(sm.dispatcher):
        _start_successor(sm, work, warp)
        woken = True
    return woken


@inline
def _await_first_fetch(sm: Sm, work: Work, warp: Warp) -> None:
    """The first warp to come to an instruction fetches its code and constants, and all wait for that one fetch."""
    cycles = work.costs[warp.pc].first_use_cycles
    if cycles:
        if not work.first_fetched_at[warp.pc]:
            work.first_fetched_at[warp.pc] = warp.ready_at + cycles / sm.clock.dilation
        delay(warp, work.first_fetched_at[warp.pc], Reason.CONSTANT.value, warp.pc)


@inline
def _await_lines(sm: Sm, scheduler: WarpScheduler, warp: Warp, cost: Cost) -> None:
    """Holds the warp for the line of its next instruction, and for that of an operand in constant memory."""
    if cost.code_line:
        there_at = read_code(sm.code, sm.clock, int64(cost.code_line), warp.ready_at)
        delay(warp, there_at, Reason.BRANCH.value, warp.pc)
    if cost.constant_line:
        cache = INDEXED_CACHE if cost.write_scoreboard < SCOREBOARDS and cost.pipe == Pipe.NONE else scheduler.number
        there_at = read_constant(sm.constants, sm.clock, cache, int64(cost.constant_line), warp.ready_at)
        delay(warp, there_at, Reason.CONSTANT.value, warp.pc)


@device
def _update_dilation(sm: Sm, now: float) -> None:
    greatest = 1.0
    for scheduler in sm.schedulers:
        for warp in scheduler.warps:
            greatest = max(greatest, warp.weight)
    set_dilation(sm.clock, greatest, now)


@inline
def _settle_mbarriers(sm: Sm, work: Work, scheduler: WarpScheduler, warp: Warp) -> bool:
    """Holds the warp if it has begun to wait for a phase. Returns whether it ended one that others wait for."""
    if warp.phase >= 0:
        phase = work.phases.states[warp.phase]
        phase.awaited = True
        suspend(scheduler, warp)
        wake_if_ended(sm.mbarriers, sm.clock, scheduler, warp, phase)
    if not sm.mbarriers.has_waiters_to_wake:
        return False
    wake_waiters(sm.mbarriers, sm.clock, sm.schedulers, work.phases.states)
    return True


@inline
def _reach_barrier(sm: Sm, scheduler: WarpScheduler, warp: Warp, access: Access) -> bool:
    """Returns whether the warp was the last that the barrier waited for."""
    counted_at = barriers.arrive(sm.barriers, sm.clock, scheduler, warp, access)
    warps = int(access.lanes) or sm.dispatcher.live_warps_of_block[warp.block_slot]
    return barriers.release_if_full(
        sm.barriers, sm.clock, sm.schedulers, warp.block_slot, access.width, warps, counted_at
    )


@inline
def _exit(sm: Sm, work: Work, scheduler: WarpScheduler, warp: Warp) -> bool:
    """Retires a warp. Returns whether the rest of its block was waiting for it alone, at `__syncthreads`."""
    unanswered_cycles = max(warp.loads_done_at - warp.issued_at, 0.0)  # it keeps its slot until its atomics return
    work.stalls[warp.pc - 1, Reason.GLOBAL_MEMORY.value] += sm.clock.dilation * unanswered_cycles
    retire_warp(sm.dispatcher, scheduler, warp)
    warps = sm.dispatcher.live_warps_of_block[warp.block_slot]
    return barriers.release_if_full(sm.barriers, sm.clock, sm.schedulers, warp.block_slot, 0, warps, warp.issued_at)


@inline
def _start_successor(sm: Sm, work: Work, warp: Warp) -> None:
    """Starts the next block in the room that this warp has left."""
    block = sm.dispatcher.started_blocks
    work.queue.cycles_before[block] = real_cycles(sm.clock, warp.issued_at)
    work.queue.instructions_before[block] = sm.instructions
    start_cycles = sm.dispatcher.settings.block_start_cycles / sm.clock.dilation
    _start_block(sm, work, max(warp.issued_at, warp.loads_done_at) + start_cycles)


@device
def _start_block(sm: Sm, work: Work, at: float) -> None:
    phase_base = work.phases.bases[sm.dispatcher.started_blocks]
    slot = allot_block_slot(sm.dispatcher, sm.clock, at)
    barriers.reset(sm.barriers, slot)
    start_warps(sm.dispatcher, sm.clock, sm.schedulers, work.traces, work.queue, slot, work.costs[0].pipe, phase_base)
