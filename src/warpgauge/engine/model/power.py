"""The board's power while a launch repeats: what is drawn anyway, and the launch's events over its time."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from warpgauge.engine.emulate.records import SECTOR_BYTES
from warpgauge.engine.model.estimate import Estimate
from warpgauge.engine.model.events import awake_share, lane_events, warp_events
from warpgauge.engine.model.records import Counters, Throttled
from warpgauge.engine.model.units import Pipe
from warpgauge.gpu.clocks import LEAST_SHARE, energy_factor, power_at

_CLOCK_STEP_MHZ = 15  # as the driver's
_PARTS = {
    "instructions": ("issue", "control", "register"),
    "arithmetic": ("fp32", "fp64", "half", "integer", "multiply", "special"),
    "tensor": ("mma", "group_mma", "fp64_mma"),
    "l1_and_shared": ("word", "wavefront", "request", "l1_sector"),
    "l2": ("packet", "l2_read", "l2_write"),
    "dram": ("dram_read", "dram_write"),
}


class Consumption(NamedTuple):
    parts_w: dict[str, float]
    time_us: float
    throttled: Throttled | None = None

    @property
    def power_w(self) -> float:
        return sum(self.parts_w.values())


def consumption(found: Estimate, counters: Counters) -> Consumption:
    """Past its limit, a card lowers the SMs' clock, and with it their voltage."""
    gpu = found.scenario.gpu
    events = _events(found, counters)
    parts_uj = {
        part: sum(events[x] * getattr(gpu.energy, f"{x}_pj") for x in names) / 1e6 for part, names in _PARTS.items()
    }
    held_mhz = found.scenario.clock_ghz * 1000

    def at(core_mhz: float) -> Consumption:
        power = power_at(gpu, core_mhz)
        factor = energy_factor(gpu, core_mhz)
        time_us = _slowed_us(found, max(held_mhz / core_mhz, 1))
        active = {part: x * (1 if part == "dram" else factor) / time_us for part, x in parts_uj.items()}
        for level, awake_w, memory in ("l2", power.l2_awake_w, gpu.l2), ("dram", power.dram_awake_w, gpu.dram):
            active[level] += awake_w * awake_share(events, level, time_us, memory.read_gbs, power.waking_share)
        return Consumption({"base": power.base_w, **active}, time_us)

    core_mhz = gpu.clock_mhz
    wanted = settled = at(core_mhz)
    while settled.power_w > gpu.power.limit_w and core_mhz - _CLOCK_STEP_MHZ > LEAST_SHARE * gpu.clock_mhz:
        settled = at(core_mhz := core_mhz - _CLOCK_STEP_MHZ)
    if settled is wanted:
        return wanted
    return settled._replace(throttled=Throttled(wanted.power_w, core_mhz, settled.time_us))


def _slowed_us(found: Estimate, slowdown: float) -> float:
    """The time at a lower clock of the SMs. DRAM's busy time stays, unless another unit comes to need more."""
    floor_us = found.scenario.floor_us
    in_dram = found.busy["dram"] / found.cycles
    in_core = max(x for name, x in found.busy.items() if name != "dram") / found.cycles
    return float(floor_us + (found.time_us - floor_us) * max(in_dram + (1 - in_dram) * slowdown, in_core * slowdown))


def _events(found: Estimate, counters: Counters) -> Counter[str]:
    """The whole grid's events that take energy, by the stem of a field of `Energy`."""
    scenario = found.scenario
    counts = scenario.trace.counts
    instructions = scenario.trace.launch.kernel.instructions
    events: Counter = Counter()
    for index in np.flatnonzero(counts["executions"]):
        for of, field in ((warp_events, "executions"), (lane_events, "lanes")):
            events.update({name: x * float(counts[field][index]) for name, x in of(instructions[index]).items()})
    # L2 reads the sector of an atomic as well as writing it.
    updates = float(counts["written_sectors"][[x.opcode.startswith(("ATOM", "RED")) for x in instructions]].sum())
    counted = {
        "register": counts["lanes"] @ scenario.costs["reads_with_reuse"].sum(axis=1),
        "wavefront": counters.shared_wavefronts,
        "l1_sector": counts["sectors"][scenario.costs["pipe"] == Pipe.GLOBAL_QUEUE].sum(),
        "packet": found.timing.request_port_busy_cycles * found.scales.sectors,
        "l2_read": counters.l2_read_sectors + updates,
        "l2_write": counters.l2_write_sectors + updates,
        "dram_read": counters.dram_read_bytes / SECTOR_BYTES,
        "dram_write": counters.dram_write_bytes / SECTOR_BYTES,
    }
    events.update({name: float(x) for name, x in counted.items()})
    return events
