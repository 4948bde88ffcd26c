"""What the warps of a block cost each other when they update shared memory by compare-and-swap, as to add floats.

The emulator runs one warp at a time, so its attempts fail only for the warp's own lanes. How often those meet on a word
is taken for how often different warps do.
"""

import numpy as np

from warpgauge.engine.emulate.microop import LANES
from warpgauge.engine.sample.records import Trace
from warpgauge.gpu.records import Gpu

# Fitted to histograms of 8 to 1,024 bins, of floats and of doubles.
_MOST_RIVALS = 12  # warps, that are between their load and their swap at one time
_COLLISION_POWER = 0.35
_ATTEMPT_LATENCIES = 3  # of shared memory: the load, the swap, and as long for the sum and the branch


def add_rivals(costs: np.ndarray, trace: Trace, gpu: Gpu) -> None:
    """Makes each swap take the time of the failed attempts too. Each is a load of one cycle and a swap."""
    accesses = trace.sm_blocks.execution.accesses
    rivals = min(trace.launch.warps_per_block, _MOST_RIVALS) - 1
    for index in np.flatnonzero(costs["wavefronts"] * trace.counts["executions"]).tolist():
        instruction = trace.launch.kernel.instructions[index]
        if instruction.opcode != "ATOMS" or "CAST" not in instruction.modifiers:
            continue
        own = accesses[accesses["instruction"] == index]
        if updates := np.minimum(own["phase"], own["lanes"]).sum():
            collision = np.clip(2 * (own["lanes"].sum() / updates - 1) / (LANES - 1), 0, 1)
            attempts = 1 + rivals / 2 * collision**_COLLISION_POWER
            costs["wavefronts"][index] = (costs["wavefronts"][index] + 1) * attempts - 1
            costs["latency_cycles"][index] += (attempts - 1) * _ATTEMPT_LATENCIES * gpu.latencies.shared
