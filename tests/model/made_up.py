"""A GPU of round numbers, and scenarios written by hand for it. Nothing here is compiled by nvcc or emulated."""

from dataclasses import replace
from math import inf

import numpy as np
from launches import H100

from warpgauge.engine.emulate.records import Access, Event, Execution, Run, Segment
from warpgauge.engine.emulate.spaces import Space
from warpgauge.engine.model.costs import costs_of
from warpgauge.engine.model.demand import Demand
from warpgauge.engine.model.l2 import SectorCounts, Traffic
from warpgauge.engine.model.scenario import Scenario
from warpgauge.engine.model.sm.simulate import simulate
from warpgauge.engine.sample.records import Blocks, Count, Footprint, SmBlocks, Touch, Trace, Update
from warpgauge.gpu.occupancy import Residency
from warpgauge.kernel.records import NO_BARRIER, Instruction, Kernel
from warpgauge.launch.records import Launch

BUFFER = 1 << 39


def changed(gpu, **parts):
    return replace(gpu, **{name: replace(getattr(gpu, name), **fields) for name, fields in parts.items()})


# Whatever a test does not look at costs nothing: blocks start at once, and L2 has no limits and no queue.
GPU = changed(
    replace(H100, sms=10, clock_mhz=1000),
    dispatch={"block_interval_ns": 0, "block_start_cycles": 0, "warp_start_cycles": 0},
    intervals={"fp32": 1, "multiply": 2, "fp64": 4, "memory": 1, "barrier_arrival": 0, "read_window": 100},
    latencies={"fp64": 20, "special": 40, "operands": 5, "branch": 6, "barrier": 10, "shared": 25},
    l1={
        "hit_cycles": 30, "replay_cycles": 2, "tags_per_cycle": 4, "tag_banks": 4, "carveout_factor": 2,
        "fill_bytes_per_cycle": inf, "waiting_stores": 8,
    },
    l2={
        "hit_cycles": 200, "far_cycles": 150, "queue_cycles": 0, "read_gbs": inf, "merged_read_gbs": inf,
        "reads_per_ns": inf, "write_gbs": inf, "writes_per_ns": inf, "partial_writes_per_ns": inf,
    },
)  # fmt: skip


def sass(text, stall=1, writes=NO_BARRIER, reads=NO_BARRIER, waits=(), reused=()):
    """An instruction, with the scoreboards that it holds and those that it waits for."""
    name, *operands = text.replace(",", "").split()
    opcode, *modifiers = name.split(".")
    wait_mask = sum(1 << x for x in waits)
    return Instruction("", opcode, tuple(modifiers), tuple(operands), reused, stall, False, writes, reads, wait_mask)


def access(pc, *spans, warp=0, event=Event.LOAD, space=Space.GLOBAL, **fields):
    """One in a warp's first run. A span is an offset in a buffer and a length, in bytes."""
    sectors = {x // 32 for first, length in spans for x in range(first, first + length)}
    usual = {"cached": True, "width": 4, "lanes": sum(length for _, length in spans) // 4, "wavefronts": 1}
    place = {"warp": warp, "instruction": pc, "event": event, "space": space}
    return spans, usual | place | {"segments": len(spans), "sectors": len(sectors)} | fields


def scenario(code, accesses=(), *, warps=None, gpu=GPU, simulated=1, blocks=1, resident=1, shared_bytes=1024):
    """`warps` has each warp's runs as (start, end, weight). By default, one warp goes through the code once."""
    warps = warps or [[(0, len(code), 1)]]
    kernel = Kernel("made_up", "made_up", gpu.arch, "", tuple(code), (), 0, 32, 0, 0)
    launch = Launch(kernel, (blocks, 1, 1), (32 * len(warps), 1, 1), 0, b"", (), {})
    ones = np.ones(simulated)
    trace = Trace(
        launch=launch,
        stack_bytes=0,
        counts=Count.zeros(len(code)),
        blocks=Blocks(np.arange(simulated), ones, ones, ones),
        sm_blocks=SmBlocks(_execution(warps, accesses), np.zeros(simulated, np.int64), ones, ones),
        deepest=None,
        footprint=Footprint(Touch.zeros(0), 1, 1, False),
        updates=Update.zeros(0),
    )
    all_hits = Traffic(SectorCounts.zeros(len(code)), 0, 0, 0, 0, 0)
    residency = Residency(resident, 1, (), shared_bytes)
    return Scenario(trace, gpu, residency, costs_of(kernel, gpu).copy(), all_hits, Demand(0, 0, 0, 0, 0, 0, 1), 1.0)


def timed(made_up):
    """Its `cycles` are those until the last issue, counted from 0."""
    return simulate(made_up, made_up.trace.sm_blocks, 1)


def _execution(warps, accesses):
    runs = np.array([(warp, start, end, 32) for warp, own in enumerate(warps) for start, end, _ in own], Run.dtype)
    records = Access.zeros(len(accesses))
    segments = []
    for record, (spans, fields) in zip(records, accesses, strict=True):
        for name, value in (fields | {"first_segment": len(segments)}).items():
            record[name] = value
        segments += [(BUFFER + first, length, 1) for first, length in spans]
    return Execution(
        blocks=np.zeros(1, np.int64),
        warps_per_block=len(warps),
        runs=runs,
        accesses=records,
        segments=np.array(segments, Segment.dtype),
        skips=np.zeros(0),
        run_starts=np.searchsorted(runs["warp"], np.arange(len(warps) + 1)),
        access_starts=np.searchsorted(records["warp"], np.arange(len(warps) + 1)),
        weights=np.array([weight for own in warps for *_, weight in own], np.float64),
        work=0,
    )
