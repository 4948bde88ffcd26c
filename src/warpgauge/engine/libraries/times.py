"""From a library call's work to its time."""

import math

from warpgauge.engine.libraries.records import (
    ELEMENT_BYTES,
    Attention,
    BatchNorm,
    Convolution,
    Element,
    LibraryTime,
    Product,
    Streaming,
    Work,
)
from warpgauge.gpu.records import Gpu

_REACHED_SHARE = 0.75  # of a ceiling
_TENSOR_RATES = {"tf32": 0.5, "f16": 1, "bf16": 1, "f8": 2, "i8": 2}


def library_time(gpu: Gpu, work: Work) -> LibraryTime:
    if isinstance(work, Streaming):
        return _roofline(gpu, "f32", 0, work.read_bytes + work.written_bytes, work.kernels)
    flops, elements = _flops_and_elements(work)
    return _roofline(gpu, work.element, flops, elements * ELEMENT_BYTES[work.element], 1)


def _flops_and_elements(work: Product | Convolution | Attention | BatchNorm) -> tuple[float, float]:
    match work:
        case Product(m, n, k, batch=batch):
            return 2 * m * n * k * batch, (m * k + k * n + m * n * (1 + work.reads_c)) * batch
        case Convolution():
            dimensions = zip(work.size, work.filter_size, work.stride, work.padding, work.dilation, strict=True)
            pixels = work.batch * math.prod(
                max((x + 2 * p - d * (f - 1) - 1) // s + 1, 1) for x, f, s, p, d in dimensions
            )
            weights = work.out_channels * work.in_channels // work.groups * math.prod(work.filter_size)
            inputs = work.batch * work.in_channels * math.prod(work.size)
            return 2 * pixels * weights, inputs + weights + pixels * work.out_channels
        case Attention():
            scores = work.batch * work.heads * work.queries * work.keys / (2 if work.is_causal else 1)
            elements = 2 * work.batch * work.head_size * (work.heads * work.queries + work.key_heads * work.keys)
            return (14 if work.is_backward else 5) * scores * work.head_size, elements * (1 + work.is_backward)
        case BatchNorm():
            passes = {"inference": 2, "training": 3, "backward": 5}[work.direction]
            return 0, passes * work.batch * work.channels * work.pixels


def _roofline(gpu: Gpu, element: Element, flops: float, moved_bytes: float, kernels: int) -> LibraryTime:
    if element == "f32":
        unit, flops_per_us = "fp32", 256 / gpu.intervals.fp32 * gpu.clock_mhz
    elif element == "f64":
        unit, flops_per_us = "fp64", gpu.tensor.fp64_flops_per_cycle * gpu.clock_mhz
    else:
        unit, flops_per_us = "tensor", gpu.tensor.flops_per_cycle * _TENSOR_RATES[element] * gpu.tensor.clock_mhz
    times_us = {
        unit: flops / (flops_per_us * gpu.sms * _REACHED_SHARE),
        "dram": moved_bytes / (gpu.dram.mixed_gbs * 1e3),
        "launch": kernels * gpu.dispatch.floor_us,
    }
    time_us = times_us["launch"] + max(times_us[unit], times_us["dram"])
    return LibraryTime(time_us, kernels, max(times_us, key=times_us.__getitem__), kernels * gpu.bus.launch_us)
