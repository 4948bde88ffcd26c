"""Starts blocks, and gives their warps turns."""

from __future__ import annotations

from warpgauge.base.jit import device, entry, inline, spliced
from warpgauge.base.structs import Array
from warpgauge.engine.emulate.assembled import DISCARD_ROW, Code
from warpgauge.engine.emulate.barriers import count_stop
from warpgauge.engine.emulate.compiled import is_ready_for_compiled, run_compiled
from warpgauge.engine.emulate.counting import count_exit
from warpgauge.engine.emulate.divergence import release, resume_split
from warpgauge.engine.emulate.mbarriers import update_cluster_barrier, update_warpgroup
from warpgauge.engine.emulate.microop import ALL_LANES, LANES, Rows
from warpgauge.engine.emulate.records import Skip
from warpgauge.engine.emulate.skipping import end_window, enter_loop
from warpgauge.engine.emulate.state import Log, MachineState, Page, Progress, Status
from warpgauge.engine.emulate.warp import run_warp
from warpgauge.engine.emulate.warp_state import BARRIERS, Start, Threads, Wait, Warp, WarpStatus

# Warps that share work through memory advance by about this many instructions a round, as if they ran at one speed.
_TIME_SLICE_INSTRUCTIONS = 128
# Rounds in which every warp that could run only repeated itself, before the machine calls it stuck.
_MOST_STALLED_ROUNDS = 16
_START_WORK = 6  # of a warp whose rows are not reset
_MOST_ROUNDS_ALONE = 1024  # for waits that do not stall, since they count their polls


@entry
def run_blocks(state: MachineState, code: Code, start: Start, threads: Threads, log: Log, pages: Array[Page]) -> None:
    """Runs until `state.status` is set. After a lack of room, budget or a turn, another call goes on from there."""
    progress = state.progress
    size = state.launch.warps_per_block
    first_slot, first_index = divmod(progress.resumes_at, size)
    if not progress.open_slots:
        few = state.launch.coscheduled_blocks
        progress.open_slots = few if state.settings.computes_results else threads.blocks.size
    while progress.stalled_rounds < _MOST_STALLED_ROUNDS:
        busy = progress.has_advanced = first_slot + first_index > 0
        for slot in range(first_slot, progress.open_slots):
            if state.launch.coscheduled_blocks == 1 or slot % state.launch.coscheduled_blocks == 0:
                _schedule(state, start, threads, slot)
            if threads.blocks[slot].live_warps:
                busy = True
                _give_turns(state, code, threads, log, pages, slot, first_index)
                first_index = 0
                if state.status:
                    return
        first_slot = 0
        if not busy:
            state.status = Status.FINISHED.value
            return
        progress.time_slice_end += _TIME_SLICE_INSTRUCTIONS
        progress.stalled_rounds = 0 if progress.has_advanced else progress.stalled_rounds + 1
        if state.settings.computes_results and threads.blocks.size > 1:
            progress.work += progress.open_slots * size // 4  # most of the warps may only be waiting
            _open_more_slots(progress, threads.blocks.size)
    state.status = Status.STUCK.value


@spliced
def _open_more_slots(progress: Progress, slots: int) -> None:
    """Blocks run fastest one at a time, so more are started only when those that run seem to wait for them."""
    progress.rounds_since_start += 1
    if progress.open_slots < slots and (progress.stalled_rounds or progress.rounds_since_start > _MOST_ROUNDS_ALONE):
        progress.open_slots = min(2 * progress.open_slots, slots)
        progress.stalled_rounds = progress.rounds_since_start = 0


@spliced
def _schedule(state: MachineState, start: Start, threads: Threads, first_slot: int) -> None:
    """Tends the coscheduled blocks from `first_slot` on, and starts the next ones there once all have ended."""
    end_slot = first_slot + state.launch.coscheduled_blocks
    warps = threads.warps[first_slot * state.launch.warps_per_block : end_slot * state.launch.warps_per_block]
    if threads.blocks[first_slot].budget_used > state.settings.cut_after:
        for slot in range(first_slot, end_slot):
            threads.blocks[slot].live_warps = 0
        for warp in warps:
            warp.status = WarpStatus.EXITED.value
    if state.launch.has_cluster_barrier:
        update_cluster_barrier(warps)
    live_warps = 0
    for slot in range(first_slot, end_slot):
        live_warps += threads.blocks[slot].live_warps
    if not live_warps and state.progress.next_block != start.blocks.size:
        for slot in range(first_slot, end_slot):
            _start_block(state, start, threads, slot)


@spliced
def _give_turns(
    state: MachineState, code: Code, threads: Threads, log: Log, pages: Array[Page], slot: int, first: int
) -> None:
    """To each warp of the block in this slot, from `first` on."""
    size = state.launch.warps_per_block
    warps = threads.warps[slot * size : (slot + 1) * size]
    index = first
    while index < size:
        if state.context.stretches:
            index = run_compiled(state, code, threads.blocks[slot], warps, threads.rows, log.accesses, index)
        if index < size and not state.status:
            advanced = _take_turn(state, code, threads, log, pages, warps, index)
            state.progress.has_advanced |= advanced
            index += not state.status and not is_ready_for_compiled(state, warps[index], code.entries)
        if state.status:
            state.progress.resumes_at = slot * size + index
            return
    if not state.settings.computes_results:
        skipped = _skip_together(state, warps, code, threads, log.skips)
        state.progress.has_advanced |= skipped


@spliced
def _take_turn(
    state: MachineState, code: Code, threads: Threads, log: Log, pages: Array[Page], warps: Array[Warp], index: int
) -> bool:
    """Interprets one of a block's warps for as long as it can and must. Returns whether it did more than poll."""
    warp = warps[index]
    advanced = False
    while warp.status == WarpStatus.READY:
        block = threads.blocks[warp.block_slot]
        if not warp.active:  # its lanes have yielded
            if block.started_at + warp.executed > state.progress.time_slice_end and threads.blocks.size > 1:
                return advanced or not warp.polling.idle_polls
            release(warp.divergence, Wait.MEMORY.value, ALL_LANES)
            resume_split(warp, code.entries)
        if warp.warpgroup.reached > warp.warpgroup.completed:
            update_warpgroup(warps, index)
        before = state.progress.budget_used
        budget = min(before + state.settings.block_budget - block.budget_used, state.settings.total_budget)
        slot = warp.slot
        state.memory.running_block = warp.block_serial
        run_warp(
            state, warp, code, log, threads.rows[slot], threads.taints[slot], threads.loop_states[slot], pages, budget
        )
        block.budget_used += state.progress.budget_used - before
        if state.status or (warp.status == WarpStatus.READY and warp.active):  # native code takes over
            break
        advanced |= not warp.polling.idle_polls or warp.status == WarpStatus.EXITED
        if warp.status == WarpStatus.AT_SKIP:
            if not code.loops[warp.skip.loop].has_barrier:
                _skip_together(state, warps[index : index + 1], code, threads, log.skips)
        elif warp.status != WarpStatus.READY:
            if warp.status == WarpStatus.EXITED and state.settings.counts_blocks:
                count_exit(warp, warps.size, log.block_counts)
            count_stop(block, warps, warp, code.entries)
        elif warp.polling.idle_polls or threads.blocks.size == 1:
            break
    return advanced


@device
def _start_block(state: MachineState, start: Start, threads: Threads, slot: int) -> None:
    launch = state.launch
    block = threads.blocks[slot]
    block.live_warps = launch.warps_per_block
    block.budget_used = 0
    block.waiting_warps = 0
    block.started_at = state.progress.time_slice_end
    for barrier in range(BARRIERS):
        block.arrived[barrier] = 0
    linear = start.blocks[state.progress.next_block]
    # Divisions take as long as a short block does, so only those that are needed are made.
    above, x = divmod(linear, launch.grid_x) if linear >= launch.grid_x else (0, linear)
    z, y = divmod(above, launch.grid_y) if above >= launch.grid_y else (0, above)
    sm = linear % launch.sms if state.block_rows.sm != DISCARD_ROW else 0
    rank = 0
    if launch.cluster_blocks > 1:
        row = y % launch.cluster_y + launch.cluster_y * (z % launch.cluster_z)
        rank = x % launch.cluster_x + launch.cluster_x * row
    for index in range(launch.warps_per_block):
        warp = threads.warps[slot * launch.warps_per_block + index]
        warp.slot = slot * launch.warps_per_block + index
        warp.block_slot = slot
        warp.number = state.progress.next_block * launch.warps_per_block + index
        warp.cluster_rank = rank
        warp.block_serial = state.started_blocks
        _start_warp(warp, start, threads, index)
        # Registers start with any values on a GPU too, and no instruction changes the other rows.
        if slot >= state.progress.used_slots or warp.is_tainted or state.settings.logs:
            _reset_rows(warp, start, threads, index)
            state.progress.work += 4 + len(start.taints) // 4
        state.progress.work += _START_WORK if state.settings.counts_blocks else 0
        rows = threads.rows[warp.slot]
        _fill_row(rows, state.block_rows.x, x)
        _fill_row(rows, state.block_rows.y, y)
        _fill_row(rows, state.block_rows.z, z)
        _fill_row(rows, state.block_rows.rank, rank)
        _fill_row(rows, state.block_rows.sm, sm)
    state.progress.used_slots = max(state.progress.used_slots, slot + 1)
    state.progress.rounds_since_start = 0
    state.progress.next_block += 1
    state.started_blocks += 1


@spliced
def _start_warp(warp: Warp, start: Start, threads: Threads, index: int) -> None:
    warp.status = WarpStatus.READY.value
    warp.active = warp.alive = start.lanes[index]
    warp.pc = warp.run_start = warp.executed = warp.runs = warp.accesses = 0
    warp.divergence.depth = warp.barrier.votes = warp.counted.fingerprint = 0
    warp.counted.skipped_instructions = warp.counted.sectors = 0
    warp.cluster.arrived_lanes = warp.cluster.arrivals = warp.cluster.completed = 0
    warp.warpgroup.reached = warp.warpgroup.completed = warp.warpgroup.passed = 0
    warp.polling.idle_polls = warp.polling.time_outs = warp.polling.blocked_at = 0
    warp.polling.gives_up = warp.polling.spins = False
    for loop_state in threads.loop_states[warp.slot]:
        enter_loop(warp, loop_state)


@inline
def _fill_row(rows: Rows, row: int, word: int) -> None:
    if row != DISCARD_ROW:
        for lane in range(LANES):
            rows[row, lane] = word


@spliced
def _reset_rows(warp: Warp, start: Start, threads: Threads, index: int) -> None:
    warp.is_tainted = False
    rows = threads.rows[warp.slot]
    first_rows = start.rows[index]
    for row in range(len(rows)):
        threads.taints[warp.slot, row] = start.taints[row]
        warp.is_tainted |= start.taints[row] != 0
        for lane in range(LANES):
            rows[row, lane] = first_rows[row, lane]


@device
def _skip_together(state: MachineState, warps: Array[Warp], code: Code, threads: Threads, skips: Array[Skip]) -> bool:
    """Answers the warps that offer to skip iterations, and returns whether there were any.

    Warps that meet at barriers must skip the same iterations, so this waits until none of them can run.
    """
    iterations = 1 << 62
    wanted = False
    loop = -1
    for warp in warps:
        if warp.status == WarpStatus.READY and not warp.polling.idle_polls:
            return False
        if warp.status == WarpStatus.AT_SKIP:
            iterations = min(iterations, warp.skip.iterations) if loop in (-1, warp.skip.loop) else 0
            wanted |= warp.skip.wanted
            loop = warp.skip.loop
        elif warp.status != WarpStatus.EXITED:
            iterations = 0
    for warp in warps:
        if warp.status == WarpStatus.AT_SKIP:
            loop_state = threads.loop_states[warp.slot, warp.skip.loop]
            rows = threads.rows[warp.slot]
            agreed = iterations if wanted else 0
            end_window(state, warp, code.loops[warp.skip.loop], loop_state, code.loop_rows, rows, skips, agreed)
            warp.status = WarpStatus.READY.value
    return loop >= 0
