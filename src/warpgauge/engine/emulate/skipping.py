"""Skips the iterations of a loop whose counters step evenly.

A warp checks a loop after 4, 8, 16... iterations. The last half of those is the *window*: the rows are compared over
it, and its instructions and accesses stand in for the skipped ones.
"""

from __future__ import annotations

from warpgauge.base.hashing import MIXING_MULTIPLIER
from warpgauge.base.jit import device, inline, int32, int64, spliced
from warpgauge.base.structs import Array
from warpgauge.engine.emulate.assembled import AssembledLoop
from warpgauge.engine.emulate.counting import instructions_so_far
from warpgauge.engine.emulate.microop import LANES, Rows
from warpgauge.engine.emulate.records import Skip
from warpgauge.engine.emulate.state import MachineState, Settings
from warpgauge.engine.emulate.warp_state import LoopState, Warp

_FOREVER = 1 << 40
_HALF_RANGE = 1 << 31
_SKIP_HEADROOM = 64
_SAME_LENGTH = 0.01
# Iterations that differ are sampled at this many places, so that a trend over the loop is followed.
_STRATA = 16
# The two earlier values that are kept of a row: from the start of the window, and of its last iteration.
_WINDOW_START = 0
_LAST_ITERATION = 1


@inline
def enter_loop(warp: Warp, loop_state: LoopState) -> None:
    loop_state.next_check = 2
    loop_state.executed_before = warp.executed
    loop_state.iteration = loop_state.window_lanes = loop_state.skips = loop_state.fingerprint = 0


@inline
def _skip_after(settings: Settings, loop: AssembledLoop, loop_state: LoopState) -> int:
    """The instructions that a warp executes in a loop before it skips."""
    if not loop.even_addresses:
        skip_after = settings.skip_scattered_after
    else:
        skip_after = settings.skip_even_after if loop.regular and loop.lossless else settings.skip_sampled_after
    return skip_after // _STRATA if loop_state.skips else skip_after


@device
def _remember(loop: AssembledLoop, loop_rows: Array[int], rows: Rows, moment: int) -> None:
    for index in range(loop.stepping):
        for lane in range(LANES):
            rows[loop.history_row + 2 * index + moment, lane] = rows[loop_rows[loop.first_row + index], lane]


@device
def observe(
    settings: Settings, warp: Warp, loop: AssembledLoop, loop_state: LoopState, loop_rows: Array[int], rows: Rows
) -> bool:
    """Runs at the head of the last iterations before a check. At the check it fills `warp.skip` and returns True."""
    remaining = loop_state.next_check - loop_state.iteration
    if remaining == 2:
        loop_state.previous_access = warp.accesses
    elif remaining == 1:
        loop_state.last_access = warp.accesses
        if loop_state.window_lanes:
            _remember(loop, loop_rows, rows, _LAST_ITERATION)
    else:
        warp.skip.wanted = warp.executed - loop_state.executed_before >= _skip_after(settings, loop, loop_state)
        warp.skip.iterations = 0
        if loop_state.window_lanes == warp.active and (warp.skip.wanted or loop.has_barrier):
            warp.skip.iterations = _safe_iterations(loop, loop_state, loop_rows, rows)
        return True
    return False


@inline
def _step(
    loop: AssembledLoop, loop_state: LoopState, loop_rows: Array[int], rows: Rows, index: int, lane: int
) -> tuple[int, bool]:
    """A row's step in the last iteration, and whether it kept to that over the window."""
    now = int64(rows[loop_rows[loop.first_row + index], lane])
    history = loop.history_row + 2 * index
    step = int64(int32(now - rows[history + _LAST_ITERATION, lane]))
    return step, int32(now - rows[history + _WINDOW_START, lane] - step * (loop_state.next_check // 2)) == 0


@device
def _safe_iterations(loop: AssembledLoop, loop_state: LoopState, loop_rows: Array[int], rows: Rows) -> int:
    """How many iterations pass before a comparison can change its outcome, or a row its sign or carry."""
    safe = _FOREVER
    bounded = False
    for lane in range(LANES):
        left = left_step = int64(0)
        for index in range(loop.stepping):
            step, even = _step(loop, loop_state, loop_rows, rows, index, lane)
            if not even and (index < loop.operands or (loop.regular and loop.even_addresses)):
                return 0
            value = int64(rows[loop_rows[loop.first_row + index], lane])
            # A row that wraps round within the window is no half of a wider number: it is plain modular arithmetic.
            if even and step and (index < loop.operands or abs(step) * loop_state.next_check < _HALF_RANGE):
                room = _HALF_RANGE - 1 - value % _HALF_RANGE if step > 0 else value % _HALF_RANGE
                safe = min(safe, room // abs(step))
            if index < loop.operands and index % 2 and step != left_step:  # a comparison's right operand
                bounded = True
                gap = left - value
                closing = step - left_step
                if gap == 0 or (gap > 0) == (closing > 0):
                    safe = min(safe, (abs(gap) - 1) // abs(closing))
            left = value
            left_step = step
    return max(safe - 1, 0) if bounded else 0


@device
def end_window(
    state: MachineState, warp: Warp, loop: AssembledLoop, loop_state: LoopState, loop_rows: Array[int], rows: Rows,
    skips: Array[Skip], iterations: int,
) -> None:  # fmt: skip
    """Skips up to `iterations` where that is worth while, and else opens a window twice as long."""
    worth_while = iterations >= max(loop_state.next_check // 4, 2)
    is_regular = loop.regular and not state.settings.samples_along
    if not is_regular:
        if not loop_state.skips:
            loop_state.longest_skip = max(iterations // _STRATA, 8) | 1  # odd, so as not to fall in with a period
        iterations = min(iterations, loop_state.longest_skip)
    if not worth_while:
        _open_window(state.settings, warp, loop, loop_state, loop_rows, rows)
        return
    for index in range(loop.stepping):
        for lane in range(LANES):
            step, even = _step(loop, loop_state, loop_rows, rows, index, lane)
            row = loop_rows[loop.first_row + index]
            rows[row, lane] = int64(rows[row, lane]) + (step * iterations if even else 0)
    windows = iterations / (loop_state.next_check // 2)
    warp.counted.skipped_instructions += windows * (instructions_so_far(warp) - loop_state.window_instructions)
    warp.counted.sectors += windows * (warp.counted.sectors - loop_state.window_sectors)
    _describe_skip(skips[state.logged.skips], warp, loop, loop_state, iterations, is_regular)
    state.logged.skips += state.settings.logs
    state.needs_room |= state.logged.skips + _SKIP_HEADROOM > skips.size
    earlier = loop_state.skips
    enter_loop(warp, loop_state)
    loop_state.skips = earlier + 1


@spliced
def _open_window(
    settings: Settings, warp: Warp, loop: AssembledLoop, loop_state: LoopState, loop_rows: Array[int], rows: Rows
) -> None:
    loop_state.next_check *= 2
    loop_state.earlier_runs[1] = loop_state.earlier_runs[0]
    loop_state.earlier_runs[0] = loop_state.window_run
    loop_state.earlier_instructions[1] = loop_state.earlier_instructions[0]
    loop_state.earlier_instructions[0] = loop_state.window_instructions
    loop_state.window_run = warp.runs
    loop_state.window_instructions = instructions_so_far(warp)
    loop_state.window_sectors = warp.counted.sectors
    loop_state.window_lanes = 0
    loop_state.previous_access = warp.accesses
    may_end_in_skip = 3 * (warp.executed - loop_state.executed_before) >= _skip_after(settings, loop, loop_state)
    if loop.has_barrier or may_end_in_skip:
        loop_state.window_lanes = warp.active
        _remember(loop, loop_rows, rows, _WINDOW_START)


@spliced
def _describe_skip(
    skip: Skip, warp: Warp, loop: AssembledLoop, loop_state: LoopState, iterations: int, is_regular: bool
) -> None:
    window = loop_state.next_check // 2
    skip.warp = warp.number
    skip.loop = warp.skip.loop
    skip.first_run = loop_state.window_run
    skip.end_run = warp.runs
    skip.iterations = window
    skip.skipped = iterations
    skip.previous_access = loop_state.previous_access
    skip.last_access = loop_state.last_access
    skip.end_access = warp.accesses
    skip.even_addresses = loop.even_addresses
    skip.continues = loop_state.skips > 0 and not is_regular
    # Warps reach their windows at different times, which skews the timing less the more of the loop has one weight.
    # But an earlier iteration may have taken another path, as when a counter wrapped round.
    each = (instructions_so_far(warp) - loop_state.window_instructions) / window
    for earlier in range(2):
        count = 2 * window - (window >> earlier + 1)
        difference = instructions_so_far(warp) - loop_state.earlier_instructions[earlier] - count * each
        if is_regular and window >> earlier > 2 and abs(difference) <= _SAME_LENGTH * count * each:
            skip.first_run = loop_state.earlier_runs[earlier]
            skip.iterations = count


@device
def left_rows_alone(loop: AssembledLoop, loop_state: LoopState, loop_rows: Array[int], rows: Rows) -> bool:
    """Whether a polling loop's last iteration left the warp's rows as they were."""
    before = loop_state.fingerprint
    fingerprint = 1
    for index in range(loop.operands, loop.carried):
        for lane in range(LANES):
            fingerprint = fingerprint * MIXING_MULTIPLIER + rows[loop_rows[loop.first_row + index], lane]
    loop_state.fingerprint = fingerprint
    return fingerprint == before
