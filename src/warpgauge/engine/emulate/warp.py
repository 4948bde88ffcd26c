"""The interpreter: runs one warp's micro-ops until the warp has to wait."""

from __future__ import annotations

from enum import IntEnum, auto

from warpgauge.base.jit import device, int64, spliced
from warpgauge.base.structs import Array
from warpgauge.engine.emulate import access, counting, mbarriers, skipping
from warpgauge.engine.emulate.alu import evaluate
from warpgauge.engine.emulate.assembled import DISCARD_ROW, ONE_ROW, AccessKind, AssembledOp, Code
from warpgauge.engine.emulate.bits import first_lane
from warpgauge.engine.emulate.branches import diverge, lanes_that_branch
from warpgauge.engine.emulate.bulk import bulk_copy, check_skipped_copies
from warpgauge.engine.emulate.compiled import runs_compiled
from warpgauge.engine.emulate.divergence import end_run, push_split, resume_split
from warpgauge.engine.emulate.lanes import blend, blend_taint, lanes_where
from warpgauge.engine.emulate.microop import ALL_LANES, LANES, Op, Rows
from warpgauge.engine.emulate.opcodes.control import CYCLES_PER_INSTRUCTION
from warpgauge.engine.emulate.ranks import strip_ranks
from warpgauge.engine.emulate.spaces import Source, Space
from warpgauge.engine.emulate.state import BUFFER_ORIGINS, ORIGIN_SHIFT, Log, MachineState, Page, Status
from warpgauge.engine.emulate.transfer import is_load_of_unwritten, load_initial_contents, move_data, move_words
from warpgauge.engine.emulate.warp_state import LoopState, Wait, Warp, WarpStatus
from warpgauge.kernel.records import INSTRUCTION_BYTES

# What an unknown result holds: 1.0 as a float, so that checks for zero, infinity and overflow take their usual path.
_PLAUSIBLE_WORD = 0x3F800000
# Where waits are cut short, a warp gives up after so many polls that change nothing, or so many of any kind.
_MOST_IDLE_POLLS = 8
_MOST_POLLS = 2048
# What takes a pass over the lanes one by one, in the time of a common micro-op.
_DATA_WORK = 20
_RARE_WORK = 8
_LAST_COMMON = Op.DOUBLE_COMPARE.value


class _Then(IntEnum):
    """What the interpreter does after a micro-op."""

    WRITE_BACK = 0  # and then as NEXT
    NEXT = auto()
    JUMP = auto()  # to `warp.pc`
    YIELD = auto()  # the active lanes try this instruction again after the other lanes and warps have had their turn
    RETURN = auto()


@device
def run_warp(
    state: MachineState, warp: Warp, code: Code, log: Log, rows: Rows, taints: Array[int],
    loop_states: Array[LoopState], pages: Array[Page], budget: int,
) -> None:  # fmt: skip
    """Also returns where native code can take over, and when `state.status` is set, as it is once the machine has used
    more than `budget`."""
    pc = warp.pc
    instruction = -1
    mask = 0  # the lanes that execute the instruction: the active ones that pass its guard
    guard_taint = 0
    work = 0
    while True:
        uop = code.micro_ops[pc]
        op = uop.op
        if uop.instruction != instruction:
            instruction = int64(uop.instruction)
            if runs_compiled(state, warp, instruction):
                end_run(state, warp, log.runs, instruction)
                break
            if state.needs_room or state.progress.budget_used > budget:
                state.status = Status.NEEDS_ROOM.value if state.needs_room else Status.OVER_BUDGET.value
                break
            mask = warp.active
            guard_taint = 0
        pc += 1
        work += 1
        taint = guard_taint | _taint_of_sources(uop, taints, uop.source_count)

        then = _Then.WRITE_BACK
        if op >= Op.MOVE.value:
            if not mask and not taint:
                continue
            taint = _compute(state, warp, uop, log, rows, mask, taint)
        elif op == Op.GUARD:
            holds = lanes_where(rows[uop.sources[0]])
            mask &= ~holds if uop.mode else holds
            guard_taint = taint
            continue
        elif op == Op.ATOMIC and state.context.deferred_end and code.memory_ops[pc - 1].space == Space.GLOBAL:
            state.status = Status.NEEDS_TURN.value
            pc = code.entries[instruction]
            break
        elif op == Op.LOAD or op == Op.STORE or op == Op.ATOMIC:
            address_taint = _taint_of_sources(uop, taints, Source.DATA.value) if taint else 0
            if address_taint & mask or guard_taint & warp.active:
                log.tainted[instruction] |= (address_taint | guard_taint) >> ORIGIN_SHIFT
            taint = _access_memory(state, warp, uop, code.memory_ops[pc - 1], log, rows, pages, mask, taint)
            then = _Then.RETURN if state.status else _Then.WRITE_BACK if uop.moves_data else _Then.NEXT
        elif op == Op.LOOP_ENTER or op == Op.LOOP_REPEAT:
            then = _mark_loop(state, warp, uop, code, log, rows, loop_states[uop.mode])
        elif op >= Op.ARRIVE.value:
            if taint & mask or guard_taint & warp.active:
                log.tainted[instruction] |= taint >> ORIGIN_SHIFT
            then = _run_asynchronous(state, warp, uop, code.memory_ops[pc - 1], log, rows, pages, mask)
        elif op < Op.LOAD.value or op == Op.READ_CONVERGENCE or op == Op.BARRIER_RESULT:
            taint |= _read_state(state, warp, uop)
        elif op == Op.SET_CONVERGENCE:
            if mask:
                participants = rows[uop.sources[0], first_lane(mask)] if uop.source_count else mask
                warp.divergence.participants[uop.mode] = participants
            continue
        else:
            if taint & warp.active:
                log.tainted[instruction] |= taint >> ORIGIN_SHIFT
            then = _control_flow(state, warp, uop, code, log, rows, mask)

        if then == _Then.WRITE_BACK:
            _write_back(state, uop, rows, taints, mask, taint)
        elif then == _Then.RETURN or (then == _Then.YIELD and not _yield(state, warp, instruction, code, log)):
            break
        elif then != _Then.NEXT:
            pc = warp.pc
            instruction = -1
    warp.pc = pc
    state.progress.work += work
    state.fault.warp_slot = warp.slot
    state.fault.instruction = instruction


@spliced
def _taint_of_sources(uop: AssembledOp, taints: Array[int], count: int) -> int:
    taint = 0
    for source in range(count):
        taint |= taints[uop.sources[source]]
    return taint


@spliced
def _write_back(state: MachineState, uop: AssembledOp, rows: Rows, taints: Array[int], mask: int, taint: int) -> None:
    """Copies the micro-op's results from the scratch space to their rows."""
    lanes = ALL_LANES if uop.uniform and mask else mask
    for result in range(uop.result_count):
        row = uop.results[result]
        if row != DISCARD_ROW:
            blend(rows[row], state.scratch.results[result], lanes)
            if taint | taints[row]:
                taints[row] = blend_taint(taints[row], taint, lanes)


@spliced
def _compute(state: MachineState, warp: Warp, uop: AssembledOp, log: Log, rows: Rows, mask: int, taint: int) -> int:
    """An arithmetic micro-op. Returns the taint of its results."""
    evaluate(uop, rows, mask, state.scratch.results)
    if state.settings.counts_blocks and log.watched[uop.instruction]:
        counting.note_outcome(warp, uop, rows, mask)
    if uop.op <= _LAST_COMMON:
        return taint
    state.progress.work += _RARE_WORK
    if uop.op == Op.MATCH and state.settings.logs and mask:
        access.log_match(state, warp, uop, log.accesses, mask)
    return taint | ALL_LANES if uop.cross_lane and taint & mask else taint


@spliced
def _access_memory(
    state: MachineState, warp: Warp, uop: AssembledOp, kind: AccessKind, log: Log, rows: Rows, pages: Array[Page],
    mask: int, taint: int,
) -> int:  # fmt: skip
    """A load, a store or an atomic. Returns the taint of its results."""
    settings = state.settings
    lanes = access.form_addresses(state.scratch, uop, kind, rows, mask)
    if state.launch.cluster_blocks > 1:
        strip_ranks(state, warp, kind, lanes)
    if settings.tracks_skipped_copies and lanes and uop.moves_data and uop.op != Op.STORE:
        check_skipped_copies(state, warp)
    simple = lanes != 0 and access.in_one_buffer(state, kind)
    if lanes and not simple:
        lanes = access.check_each_lane(state, kind, lanes)
        if state.status:
            return taint
    result_taint = taint
    changes = state.memory.changes
    if simple and settings.computes_results and not taint and move_words(state, warp, uop, kind, rows, lanes):
        state.progress.work += 2
    elif uop.moves_data:
        if simple and is_load_of_unwritten(state, uop, kind, pages):
            result_taint = load_initial_contents(state, kind, taint, lanes)
        else:
            result_taint = move_data(state, warp, uop, kind, rows, taint, lanes, pages)
        state.progress.work += _DATA_WORK
    if settings.logs:
        record = access.log_access(state, warp, uop, kind, lanes, log.accesses, log.segments)
        record.phase = state.memory.changes - changes
        state.progress.work += 2 + record.segments
        state.progress.budget_used += 2 * record.segments + (8 if uop.moves_data else 0)  # they cost time and memory
        if settings.tracks_skipped_stores and record.space == Space.GLOBAL:
            access.track_skipped_stores(state, uop, record, log.segments)
    elif settings.counts_blocks:
        counting.count_access(warp, state.scratch, kind, lanes)
        state.progress.work += 2
        state.progress.budget_used += 8 if uop.moves_data else 0
    return result_taint


@spliced
def _mark_loop(
    state: MachineState, warp: Warp, uop: AssembledOp, code: Code, log: Log, rows: Rows, loop_state: LoopState
) -> _Then:
    """The way into a loop, or the head of an iteration: a countable loop may be skipped, and a polling one yields."""
    if uop.op == Op.LOOP_ENTER:
        skipping.enter_loop(warp, loop_state)
        warp.polling.gives_up = False
        warp.polling.spins = False
        return _Then.NEXT
    loop = code.loops[uop.mode]
    loop_state.iteration += 1
    if loop.countable:
        if loop_state.iteration >= loop_state.next_check - 2:
            end_run(state, warp, log.runs, int64(uop.instruction))
            if skipping.observe(state.settings, warp, loop, loop_state, code.loop_rows, rows):
                warp.status = WarpStatus.AT_SKIP.value
                warp.skip.loop = uop.mode
                return _Then.RETURN
    # Lanes that have yielded come back through this micro-op, and then pass it.
    elif loop.polls and loop_state.iteration > 1 and loop_state.iteration != loop_state.next_check + 1:
        polling = warp.polling
        polling.spins = skipping.left_rows_alone(loop, loop_state, code.loop_rows, rows)
        is_idle = polling.spins and loop_state.memory_changes == state.memory.changes
        loop_state.memory_changes = state.memory.changes
        polling.spins &= not loop.has_barrier  # else other warps may be at work in it
        polling.idle_polls = polling.idle_polls + 1 if is_idle else 0
        if state.settings.cuts_waits_short and (is_idle or loop_state.iteration > _MOST_POLLS):
            polling.gives_up = polling.idle_polls > _MOST_IDLE_POLLS or not is_idle
            log.waits[uop.mode] += polling.gives_up
        loop_state.next_check = loop_state.iteration
        return _Then.YIELD
    return _Then.NEXT


@spliced
def _yield(state: MachineState, warp: Warp, instruction: int, code: Code, log: Log) -> bool:
    """Puts the active lanes on the stack, and returns whether others of the warp can run."""
    end_run(state, warp, log.runs, instruction)
    push_split(warp.divergence, warp.active, instruction, Wait.MEMORY.value, 0)
    return resume_split(warp, code.entries)


@spliced
def _run_asynchronous(
    state: MachineState, warp: Warp, uop: AssembledOp, kind: AccessKind, log: Log, rows: Rows, pages: Array[Page],
    mask: int,
) -> _Then:  # fmt: skip
    """A bulk copy, an arrival or a wait."""
    state.progress.work += _RARE_WORK
    if not mask:
        return _Then.NEXT
    if uop.op == Op.COPY:
        bulk_copy(state, warp, uop, kind, rows, first_lane(mask), log, pages)
    elif uop.op == Op.ARRIVE:
        mbarriers.arrive(state, warp, uop, rows, mask, log.accesses, pages)
    elif not mbarriers.may_pass(state, warp, uop, rows, mask, log.accesses, pages):
        mbarriers.note_blocked(state, warp, uop)
        return _Then.YIELD
    warp.polling.idle_polls = 0
    return _Then.RETURN if state.status else _Then.WRITE_BACK


@device
def _read_state(state: MachineState, warp: Warp, uop: AssembledOp) -> int:
    """Computes the results that come from the machine and not from rows. Returns their taint."""
    low = high = _PLAUSIBLE_WORD
    if uop.op == Op.CLOCK:
        low = (warp.executed + uop.instruction - warp.run_start) * CYCLES_PER_INSTRUCTION >> 32 * (uop.mode & 1)
        high = low >> 32
    elif uop.op != Op.UNKNOWN:
        low = warp.divergence.participants[uop.mode] if uop.op == Op.READ_CONVERGENCE else warp.barrier.result
    for result in range(uop.result_count):
        for lane in range(LANES):
            state.scratch.results[result, lane] = high if result else low
    # A GPU's clock may show any time too, so a result that rests on this one is as good as any.
    is_assumed = uop.op == Op.UNKNOWN or (uop.op == Op.CLOCK and not state.settings.computes_results)
    warp.is_tainted |= is_assumed
    return 1 << (ORIGIN_SHIFT + BUFFER_ORIGINS + (uop.mode >> 1)) | ALL_LANES if is_assumed else 0


@spliced
def _control_flow(
    state: MachineState, warp: Warp, uop: AssembledOp, code: Code, log: Log, rows: Rows, mask: int
) -> _Then:
    """A branch, a call, an exit, a trap or a barrier of any kind. While the lanes stay together it needs no stack."""
    op = uop.op
    lanes = mask
    if op != Op.SYNC_WARP and op != Op.BARRIER and uop.source_count and uop.sources[0] != ONE_ROW:
        lanes &= lanes_where(rows[uop.sources[0]])
    if op == Op.BRANCH and (uop.mode or warp.polling.gives_up or warp.polling.idle_polls or warp.polling.spins):
        lanes = lanes_that_branch(warp, uop, rows, lanes, code.leaves_wait[uop.instruction])
    together = lanes == warp.active
    only_gathers = op == Op.CONVERGE or (op == Op.SYNC_WARP and not uop.mode)
    if not lanes or (together and lanes == warp.alive and only_gathers):
        return _Then.NEXT
    end_run(state, warp, log.runs, int64(uop.instruction) + 1)
    if op == Op.BRANCH and together and rows[uop.sources[2], 0] < code.entries.size * INSTRUCTION_BYTES:
        warp.run_start = rows[uop.sources[2], 0] // INSTRUCTION_BYTES
        warp.pc = code.entries[warp.run_start]
        return _Then.JUMP
    diverge(state, warp, uop, rows, lanes, code.entries.size, log.accesses)
    return _Then.JUMP if not state.status and resume_split(warp, code.entries) else _Then.RETURN
