"""Counts what blocks do without logging it, which is all that a census of the grid needs."""

from __future__ import annotations

from warpgauge.base.hashing import MIXING_MULTIPLIER
from warpgauge.base.jit import device, inline, int32, int64
from warpgauge.base.structs import Array
from warpgauge.engine.emulate.assembled import AccessKind, AssembledOp
from warpgauge.engine.emulate.bits import count_ones
from warpgauge.engine.emulate.microop import LANES, Op, Rows
from warpgauge.engine.emulate.modes import Flag
from warpgauge.engine.emulate.records import SECTOR_BYTES, BlockCount
from warpgauge.engine.emulate.spaces import Space
from warpgauge.engine.emulate.state import Scratch
from warpgauge.engine.emulate.warp_state import Warp


@inline
def count_access(warp: Warp, scratch: Scratch, kind: AccessKind, mask: int) -> None:
    """Counts a sector wherever a lane leaves that of the lane before it, which is never too few."""
    if not mask or kind.space == Space.SHARED or kind.space == Space.CONSTANT:
        return
    sectors = 1
    if kind.space == Space.LOCAL:
        sectors += (count_ones(mask) * max(int64(kind.width), 4) - 1) // SECTOR_BYTES
    else:
        for lane in range(1, LANES):
            sectors += scratch.addresses[lane] ^ scratch.addresses[lane - 1] >= SECTOR_BYTES
    warp.counted.sectors += sectors


@device
def note_outcome(warp: Warp, uop: AssembledOp, rows: Rows, mask: int) -> None:
    """Adds to the warp's fingerprint in which lanes a comparison's first operand is less, and in which it is equal."""
    is_sign = uop.op == Op.SIGN
    if not is_sign and uop.op != Op.COMPARE and uop.op != Op.EXTREME:
        return
    less = equal = 0
    for lane in range(LANES):
        left = int64(rows[uop.sources[0], lane])
        right = 0 if is_sign else int64(rows[uop.sources[1], lane])
        if is_sign or uop.mode & Flag.SIGNED.value:
            left = int64(int32(left))
            right = int64(int32(right))
        less |= int64(left < right) << lane
        equal |= int64(left == right and not is_sign) << lane
    fingerprint = (warp.counted.fingerprint + ((less & mask) << LANES | equal & mask) + 1) * MIXING_MULTIPLIER
    warp.counted.fingerprint = fingerprint ^ fingerprint >> 29


@inline
def instructions_so_far(warp: Warp) -> float:
    return warp.executed + warp.counted.skipped_instructions


@inline
def count_exit(warp: Warp, warps_per_block: int, counts: Array[BlockCount]) -> None:
    """Adds a warp that has exited to its block's count."""
    count = counts[warp.number // warps_per_block]
    instructions = instructions_so_far(warp)
    count.instructions += instructions
    count.depth = max(count.depth, instructions)
    count.sectors += warp.counted.sectors
    count.executed += warp.executed
    count.fingerprint += (warp.counted.fingerprint + int64(instructions)) * (2 * (warp.number % warps_per_block) + 1)
