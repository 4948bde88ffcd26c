"""How long a launch keeps DRAM busy: for its bytes, or for its accesses where those are scattered.

L2 fetches what a request asks for, and no more. The warps of a block make an instruction's requests at about the same
time, so those join into one access. What another instruction or a later iteration wants of the line is another access.
"""

import numpy as np

from warpgauge.base.arrays import distinct, ranges_of
from warpgauge.engine.emulate.records import LINE_BYTES, SECTOR_BYTES, Event, Execution
from warpgauge.engine.model.l2 import Traffic
from warpgauge.engine.sample.records import Trace
from warpgauge.engine.sample.tally import segments_of
from warpgauge.gpu.records import Dram

_DENSE_SHARE = 0.5


def dram_busy_ns(trace: Trace, traffic: Traffic, dram: Dram) -> tuple[float, float]:
    """For the reads, and for the writes with their fills. Each is max(bytes / bandwidth, accesses / their rate).

    With r bytes read and w written, the writes also pay for turning the bus: 4 r w / (r + w)^2 times what an even mix
    takes longer than its two halves apart.
    """
    reads = traffic.read_bytes + traffic.fill_bytes
    writes = traffic.write_bytes
    mix = 4 * reads * writes / max(reads + writes, 1) ** 2
    mixed_gbs = np.interp(_orderliness(trace, traffic, dram), (0, 1), (dram.drifting_gbs, dram.mixed_gbs))
    turning_ns = mix * (reads + writes) * max(1 / mixed_gbs - 0.5 / dram.read_gbs - 0.5 / dram.write_gbs, 0)
    speedup = 1 + _row_locality(trace, traffic, dram) * (dram.row_speedup - 1)
    read_accesses, write_accesses = dram_accesses(trace, traffic, dram)
    fills = min(traffic.fill_bytes / SECTOR_BYTES, traffic.write_accesses)
    return max(traffic.read_bytes / dram.read_gbs, read_accesses / dram.accesses_per_ns / speedup), max(
        writes / dram.write_gbs + traffic.fill_bytes / dram.read_gbs + float(turning_ns),
        (write_accesses / dram.write_accesses_per_ns + fills / dram.accesses_per_ns) / speedup,
    )


def _orderliness(trace: Trace, traffic: Traffic, dram: Dram) -> float:
    """From 1 to 0: the more often a warp comes back to a load, the farther the grid drifts out of address order."""
    misses = traffic.by_instruction["from_dram"]
    visits = trace.counts["requests"] / (trace.launch.blocks * trace.launch.warps_per_block)
    return float(np.average(np.maximum(visits, 1) ** -dram.drift_exponent, weights=misses)) if misses.any() else 1.0


def _row_locality(trace: Trace, traffic: Traffic, dram: Dram) -> float:
    """The share of DRAM's accesses that go to a row most of whose lines a block asks for with one instruction."""
    execution = trace.sm_blocks.execution
    requests = _first_requests(execution, trace.counts.size)
    indices, owner = segments_of(requests)
    segments = execution.segments[indices]
    first = segments["address"] // LINE_BYTES
    lines, segment = ranges_of(first, (segments["address"] + segments["bytes"] - 1) // LINE_BYTES - first + 1)
    count = trace.counts.size
    lines, instruction = np.divmod(distinct(lines * count + requests["instruction"][owner[segment]]), count)
    row_lines = max(dram.row_bytes // LINE_BYTES, 1)
    _, row, in_row = np.unique(lines // row_lines * count + instruction, return_inverse=True, return_counts=True)
    # An instruction's sectors that reach DRAM are divided among its lines.
    sectors = np.bincount(requests["instruction"], requests["sectors"], count).clip(1)
    weights = ((traffic.by_instruction["from_dram"] + trace.counts["written_sectors"]) / sectors)[instruction]
    # Lanes that are more than a line apart come to a row one by one.
    last = execution.segments[requests["first_segment"] + requests["segments"] - 1]
    span = last["address"] - execution.segments["address"][requests["first_segment"]]
    is_compact = (
        np.bincount(requests["instruction"], span > LINE_BYTES * requests["sectors"].astype(np.int64), count) == 0
    )
    is_dense = (in_row[row] > _DENSE_SHARE * row_lines) & is_compact[instruction]
    return float(np.average(is_dense, weights=weights)) if weights.any() else 0.0


def dram_accesses(trace: Trace, traffic: Traffic, dram: Dram) -> tuple[float, float]:
    """Reads and writes. The footprint joins all that a block wants of a line, so its counts are only the least."""
    execution = trace.sm_blocks.execution
    requests = _first_requests(execution, trace.counts.size)
    # Whole sectors wait in L2 for the rest of their line. Those that are written in parts leave by themselves.
    in_part = requests["lanes"] / SECTOR_BYTES * requests["width"] < requests["sectors"]
    partial_writes = requests[in_part & (requests["event"] != Event.LOAD)]
    reads = _mean_accesses_per_line(execution, requests, dram.access_bytes, traffic.by_instruction["from_dram"])
    writes = _mean_accesses_per_line(execution, partial_writes, SECTOR_BYTES, trace.counts["written_sectors"])
    return (
        max(traffic.read_accesses, traffic.read_bytes / LINE_BYTES * reads - traffic.joined_accesses),
        max(traffic.write_accesses, traffic.write_bytes / LINE_BYTES * writes),
    )


def _first_requests(execution: Execution, instructions: int) -> np.ndarray:
    """The first request that each instruction makes, in each warp of the first block."""
    accesses = execution.accesses[: execution.access_starts[execution.warps_per_block]]
    accesses = accesses[accesses["segments"] > 0]
    _, first = np.unique(accesses["warp"].astype(np.int64) * instructions + accesses["instruction"], return_index=True)
    return accesses[first]


def _mean_accesses_per_line(execution: Execution, requests: np.ndarray, unit_bytes: int, weights: np.ndarray) -> float:
    """How many accesses like an instruction's own, in whole units, move a line. `weights` are the instructions'."""
    if not weights.any():
        return 0.0
    indices, owner = segments_of(requests)
    segments = execution.segments[indices]
    first = segments["address"] // unit_bytes
    lengths = (segments["address"] + segments["bytes"] - 1) // unit_bytes - first + 1
    units, segment = ranges_of(first, lengths)
    instruction = requests["instruction"][owner[segment]]
    units_per_line = LINE_BYTES // unit_bytes

    def count_by_instruction(places: np.ndarray) -> np.ndarray:
        return np.bincount(distinct(places * weights.size + instruction) % weights.size, minlength=weights.size)

    lines = count_by_instruction(units // units_per_line)
    accesses = np.divide(
        units_per_line * lines, count_by_instruction(units), out=np.ones(weights.size), where=lines > 0
    )
    return float(np.average(accesses, weights=weights))
