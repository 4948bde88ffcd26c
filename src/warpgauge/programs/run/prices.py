"""What work costs of the budget, so that the budget bounds warpgauge's time and yet never depends on a clock.

The unit is a plain warp instruction in native code, on one of two cores that are both at work.
"""

from typing import NamedTuple

import numpy as np

from warpgauge.engine.emulate.microop import LANES
from warpgauge.engine.execute.matrices import FLOPS_PER_INSTRUCTION
from warpgauge.engine.model.records import Prediction

UNITS_PER_SECOND = 600_000_000  # roughly
START_COST = 10_000  # of a launch

# These were chosen from the times of public programs' kernels. See docs/execution.md.
_SECTOR = 0.7
_SHARED_WAVEFRONT = 2
_BANK_CONFLICT = 4  # beside its wavefront
_BARRIER = 8
_IDLE_LANE = 2 / LANES  # since part of a warp runs slower than a whole one
_LOCAL_REQUEST = 5  # beside its sectors, since it goes lane by lane

_COPIED_BYTES_PER_UNIT = 4
_FREE_COPY_BYTES = 1 << 20
_NUMPY_FLOPS_PER_UNIT = 60

# A prediction's work is in the emulator's units, of which one core does about 25 million a second.
_PREDICTION_WORK = 25
_FREE_PREDICTION_WORK = 400_000_000


class Cost(NamedTuple):
    """Of executing one block of a launch, or all of them."""

    instructions: float = 0  # as the executor counts them, with its surcharge for tensor-core products
    price: float = 1  # of each, with its share of the surcharges above

    def times(self, blocks: int) -> "Cost":
        return Cost(self.instructions * blocks, self.price)

    @property
    def total(self) -> int:
        return START_COST + int(self.instructions * self.price)


def cost_of_block(prediction: Prediction, counts: np.ndarray, blocks: int) -> Cost:
    """The mean of a predicted launch, whose instructions have these `Count`s."""
    counters = prediction.counters
    tensor = prediction.gflops.get("tensor")
    flops = tensor.achieved * prediction.time_us * 1000 if tensor else 0
    instructions = max(counters.warp_instructions + flops / FLOPS_PER_INSTRUCTION, 1)
    # Atomics count as local requests here. They go lane by lane too.
    local_requests = counts["requests"] - counts["load_requests"] - counts["store_requests"]
    in_shared = _SHARED_WAVEFRONT * counts["shared_wavefronts"] + _BANK_CONFLICT * counts["shared_conflicts"]
    accesses = _SECTOR * counts["sectors"] + _LOCAL_REQUEST * local_requests + in_shared
    idle_lanes = max(LANES * counters.warp_instructions - counters.thread_instructions, 0)
    surcharge = float(accesses.sum()) + _BARRIER * counters.barrier_instructions + _IDLE_LANE * idle_lanes
    return Cost(instructions / blocks, 1 + surcharge / instructions)


def cost_of_copy(size_bytes: int) -> int:
    """Of one that keeps a buffer's old contents."""
    return max(size_bytes - _FREE_COPY_BYTES, 0) // _COPIED_BYTES_PER_UNIT


def cost_of_arrays(size_bytes: int, flops: float) -> int:
    """Of a library call's results, which NumPy computes."""
    return int(size_bytes / _COPIED_BYTES_PER_UNIT + flops / _NUMPY_FLOPS_PER_UNIT)


def cost_of_predictions(work: int) -> int:
    """Of all that a program has had."""
    return max(work - _FREE_PREDICTION_WORK, 0) * _PREDICTION_WORK
