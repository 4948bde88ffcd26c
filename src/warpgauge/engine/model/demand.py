"""What a launch asks of the memory that all SMs share, as time: of DRAM, and of L2's busiest slices."""

from dataclasses import dataclass

import numpy as np

from warpgauge.base.arrays import distinct
from warpgauge.engine.emulate.records import LINE_BYTES, SECTOR_BYTES, Event
from warpgauge.engine.model.dram import dram_busy_ns
from warpgauge.engine.model.l2 import Traffic
from warpgauge.engine.model.sectors import SECTORS_PER_LINE
from warpgauge.engine.sample.records import Footprint, Trace
from warpgauge.gpu.records import L2, Gpu

_PLACEMENTS = 16
_ONE_ROUND = 2  # touches of a line by a block
_FLOAT_TYPES = ("F16", "BF16", "F32", "F64")


@dataclass(frozen=True)
class Demand:
    """Each time is for the whole grid, as if nothing else held it back."""

    dram_reads_ns: float
    dram_writes_ns: float  # with the fills that partly written sectors need
    slice_updates_ns: float  # of the L2 slice that takes the most stores and atomics
    slice_reads_ns: float  # and of the one that takes the most reads
    coherence_ns: float  # of the link between L2's partitions, for stores to lines that other blocks use
    write_intensity: float  # 2 * DRAM's writes / all its traffic, which is 1 for a copy
    atomic_slowdown: float  # how many times slower atomics go, because those in flight at one time leave slices idle


def demand(trace: Trace, traffic: Traffic, gpu: Gpu) -> Demand:
    dram_bytes = traffic.read_bytes + traffic.fill_bytes + traffic.write_bytes
    return Demand(
        *dram_busy_ns(trace, traffic, gpu.dram),
        slice_updates_ns=_slice_updates_ns(trace, gpu.l2) if trace.updates.size else 0.0,
        slice_reads_ns=_busiest_slice(*trace.hot_reads, gpu.l2) * gpu.l2.slice_update_ns if trace.hot_reads else 0.0,
        coherence_ns=_coherence_ns(traffic, gpu.l2),
        write_intensity=2 * traffic.write_bytes / max(dram_bytes, 1),
        atomic_slowdown=_atomic_slowdown(trace.footprint, traffic.fetch_waves, gpu.l2),
    )


def _coherence_ns(traffic: Traffic, l2: L2) -> float:
    totals = traffic.by_instruction
    return float(
        max(totals["invalidations"].sum() * l2.invalidation_ns, totals["split_lines"].sum() * l2.split_line_ns)
    )


def _slices(l2: L2) -> float:
    return l2.atomics_per_ns * l2.slice_update_ns


def _atomic_slowdown(footprint: Footprint, fetch_waves: float, l2: L2) -> float:
    """Sorted keys make a window of hot addresses that moves. One that stands still is left to `_busiest_slice`.

    Streams that each wait for a slice of their own choice are a closed queueing network: n of them keep
    n / (n + slices) of the slices busy.
    """
    touches = footprint.touches
    touches = touches[(touches["event"] == Event.ATOMIC) & (touches["instruction"] >= 0)]
    if not touches.size:
        return 1.0
    lines, line = np.unique(touches["line"], return_inverse=True)
    visits = distinct(touches["block"].astype(np.int64) * lines.size + line).size
    # Blocks that all go once through the same counters wait for nothing on the way, so that is one burst.
    if visits > lines.size * distinct(touches["block"]).size / 2 and touches.size < _ONE_ROUND * visits:
        return 1.0
    moments, moment = np.unique(touches["time"] // np.clip(2 * fetch_waves, 1e-6, 1), return_inverse=True)
    lines_at_once = distinct(moment * lines.size + line).size / moments.size
    streams_per_line = LINE_BYTES / l2.slice_bytes * footprint.wave_factor / footprint.line_share
    return 1 + _slices(l2) / streams_per_line * (1 / lines_at_once - 1 / lines.size)


def _slice_updates_ns(trace: Trace, l2: L2) -> float:
    """How long the stores and atomics that blocks contend with keep the busiest slice at work."""
    updates = trace.updates
    indices, owner = np.unique(updates["instruction"], return_inverse=True)
    instructions = [trace.launch.kernel.instructions[x] for x in indices]
    stores = np.array([x.opcode.startswith("ST") for x in instructions])[owner]
    floats = np.array([any(m.startswith(_FLOAT_TYPES) for m in x.modifiers) for x in instructions])[owner]
    times = updates["times"]
    sectors = updates["address"] // SECTOR_BYTES
    _, sector = np.unique(sectors, return_inverse=True)
    # Where lanes update neighbouring words, a line's further sectors cost less than its first. Doubles go at half rate.
    doubles = np.array(["F64" in x.modifiers for x in instructions])[owner]
    further_ns = ((1 + doubles) * l2.line_update_ns - l2.slice_update_ns) / (SECTORS_PER_LINE - 1)
    cost_ns = np.where(updates["follows"], further_ns, l2.slice_update_ns)
    atomics_ns = _busiest_slice(sectors, times * ~stores * cost_ns, l2)
    # That slice has its share of the uncontended ones to serve as well.
    issued = trace.counts["written_sectors"][np.unique(updates["instruction"][~stores])].sum()
    atomics_ns += max(issued - (times * ~stores).sum(), 0) / l2.atomics_per_ns
    stores_ns = _busiest_slice(sectors, times * stores, l2) * _slices(l2) / l2.partial_writes_per_ns
    # Stores to a few sectors merge on their way, while a sum of floats waits for the one before it.
    stores_ns = min(stores_ns, (times * stores).sum() * l2.merged_store_ns)
    return max(atomics_ns + stores_ns, np.bincount(sector, times * floats).max() * l2.float_update_ns)


def _busiest_slice(sectors: np.ndarray, requests: np.ndarray, l2: L2) -> float:
    """How many of the requests for these sectors the busiest slice gets, on average over where the buffers may lie.

    The slices come in groups. A page is spread evenly over one group, which a hash of its address chooses. A few pages
    meet by chance, but the hash deals each aligned span of `dealt_pages` out evenly.
    """
    if not requests.any():
        return 0.0
    granules, owner = np.unique(sectors * SECTOR_BYTES // l2.slice_bytes, return_inverse=True)
    loads = np.bincount(owner, requests)
    group_size = max(l2.page_bytes // l2.slice_bytes, 1)
    groups = max(round(_slices(l2) / group_size), 1)
    pages, page = np.unique(granules // group_size, return_inverse=True)
    _, span = np.unique(pages // l2.dealt_pages, return_inverse=True)
    deck = np.arange((span[-1] + 1) * l2.dealt_pages).reshape(-1, l2.dealt_pages) % groups
    rng = np.random.default_rng(0)
    placements = (rng.permuted(deck, axis=1)[span, pages % l2.dealt_pages] for _ in range(_PLACEMENTS))
    return float(np.mean([np.bincount(x[page] * group_size + granules % group_size, loads).max() for x in placements]))
