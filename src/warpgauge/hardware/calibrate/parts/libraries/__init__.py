"""The times of cuBLAS's, cuDNN's and cuRAND's calls, as PyTorch makes them."""

import contextlib
import functools
import importlib.util
import random
import time

from warpgauge.base.errors import WarpgaugeError
from warpgauge.base.worker import Worker
from warpgauge.hardware.calibrate.part import Known, Part, Result, Samples
from warpgauge.hardware.calibrate.parts.libraries.readings import as_tables
from warpgauge.hardware.calibrate.parts.libraries.results import result_of
from warpgauge.hardware.calibrate.parts.libraries.shapes import layers
from warpgauge.hardware.device.card import Card
from warpgauge.hardware.device.facts import Facts

_MOST_SECONDS = 240  # after which a slow card's remaining layers are left out
_MOST_FAILED_SHARE = 0.25


def collect(card: Card) -> Samples:
    """In a process of its own, whose launches CUPTI does not slow, and which gives PyTorch's memory back."""
    from warpgauge.hardware.device import driver

    with contextlib.closing(Worker()) as worker:
        return worker.call(functools.partial(time_calls, int(driver.call("cuCtxGetDevice"))))


def time_calls(device: int) -> Samples:
    if not importlib.util.find_spec("torch"):
        return {"skipped": "PyTorch is not installed"}
    import torch

    if not torch.cuda.is_available():
        return {"skipped": f"PyTorch {torch.__version__} cannot use the GPU"}
    from warpgauge.hardware.calibrate.parts.libraries.stopwatch import Stopwatch

    stopwatch, deadline = Stopwatch(device), time.monotonic() + _MOST_SECONDS
    chosen = list(layers())
    random.Random(0).shuffle(chosen)
    readings, failures = [], []
    for work in (work for layer in chosen if time.monotonic() < deadline for work in layer):
        try:
            readings.append(stopwatch.read(work))
        except (RuntimeError, OSError) as error:  # the card has no room for it, or no kernel, as for FP8 on Ampere
            failures.append(f"{work}: {error}".splitlines()[0])
    if len(failures) > _MOST_FAILED_SHARE * (len(readings) + len(failures)):
        raise WarpgaugeError(f"{len(failures)} of PyTorch's calls failed. The first was {failures[0]}")
    return {
        "versions": {"torch": str(torch.__version__), "cudnn": torch.backends.cudnn.version()},
        "addition_host_us": round(stopwatch.addition_host_us, 1),
        "failures": failures,
        "calls": as_tables(readings),
    }


def fit(samples: Samples, facts: Facts, known: Known) -> Result:
    if cause := samples.get("skipped"):
        cure = "Install its CUDA build beside warpgauge, and run `warpgauge calibrate libraries` with the same -o."
        return Result(skipped=f"{cause}, so the library calls keep their inherited costs. {cure}")
    return result_of(samples, facts, known)


# After the parts that measure the ceilings, of which its results are shares.
PART = Part("libraries", "cuBLAS, cuDNN and cuRAND", collect, fit, order=91, most_error=0.15, reaches_power_limit=True)
