"""Computes the results of one launch, by running its whole grid."""

import functools
from collections.abc import Mapping

import numpy as np

from warpgauge.engine.emulate.faults import KernelFault, explain
from warpgauge.engine.emulate.machine import Stopped
from warpgauge.engine.emulate.state import Status
from warpgauge.engine.execute.grid import Effort, run_in_place
from warpgauge.gpu.occupancy import residency
from warpgauge.gpu.records import Gpu
from warpgauge.launch.records import Launch
from warpgauge.programs.run.contents import OVER_BUDGET, Abandoned
from warpgauge.programs.run.meter import Meter
from warpgauge.programs.run.prices import START_COST, Cost


class Faulted(Abandoned):
    """The kernel did what ends it on a GPU too."""

    def __init__(self, error: KernelFault, spent: int, address: int) -> None:
        super().__init__(str(error).splitlines()[0], spent)
        self.fault = error.fault
        self.address = address  # of the access, if one is the cause


def execute(launch: Launch, cost: Cost, gpu: Gpu, data: Mapping[int, np.ndarray], budget: int, meter: Meter) -> int:
    """Changes `data`, the bytes of the launch's buffers by slot, and returns how much of the budget it spent."""
    effort = Effort(int(cost.instructions), progress=lambda done: meter.tell(int(done * cost.price)))
    resident = functools.partial(_resident_blocks, launch, gpu)
    outcome = run_in_place(launch, data, sms=gpu.sms, budget=int(budget / cost.price), effort=effort, resident=resident)
    spent = int(outcome.spent * cost.price)
    meter.executed += outcome.instructions
    meter.printed = outcome.printed
    if outcome.misled:  # if it stopped too, it may have gone astray only for that
        raise Abandoned(outcome.misled, spent)
    if outcome.is_refused:
        raise Abandoned(OVER_BUDGET, 0)
    if outcome.stopped:
        raise _abandoned(outcome.stopped, spent)
    return START_COST + spent


def _resident_blocks(launch: Launch, gpu: Gpu) -> int:
    resident = residency(gpu.limits, launch.kernel, launch.threads_per_block, launch.dynamic_shared_bytes)
    return resident.blocks_per_sm * gpu.sms


def _abandoned(stopped: Stopped, spent: int) -> Abandoned:
    if stopped.status == Status.OVER_BUDGET:
        return Abandoned(OVER_BUDGET, spent)
    if isinstance(error := explain(stopped), KernelFault):
        return Faulted(error, spent, stopped.machine.fault_address)
    return Abandoned(str(error).splitlines()[0], spent)
