"""From a library call's work to its time."""

from collections import defaultdict

import numpy as np

from warpgauge.engine.libraries.attention import attention_kernels
from warpgauge.engine.libraries.convolutions import convolution_kernels
from warpgauge.engine.libraries.kernels import Amount, Kernel, spans_of, stream
from warpgauge.engine.libraries.norms import batch_norm_kernels
from warpgauge.engine.libraries.products import product_kernels
from warpgauge.engine.libraries.records import Attention, BatchNorm, Convolution, LibraryTime, Product, Streaming, Work
from warpgauge.engine.libraries.sizes import bytes_of, flops_of
from warpgauge.gpu.records import Gpu

# The field of `HostCosts` for each kind of work.
HOST_FIELDS = {
    Product: "product_us",
    Convolution: "convolution_us",
    Attention: "attention_us",
    BatchNorm: "norm_us",
    Streaming: "product_us",
}


def library_time(gpu: Gpu, work: Work) -> LibraryTime:
    """The limiter is that of the kernels which take most of the time."""
    by_limiter: dict[str, float] = defaultdict(float)
    launches = workspace_bytes = 0
    for kernel in kernels_of(gpu, work):
        spans = spans_of(gpu, kernel.demands, vars(getattr(gpu.libraries, kernel.family)))
        times_us = np.atleast_1d(spans.time_us)
        way = int(times_us.argmin())
        limits = {name: _of_way(span, way) for name, span in zip(("launch", kernel.unit, "dram"), spans, strict=True)}
        by_limiter[max(limits, key=limits.__getitem__)] += float(times_us[way])
        launches += 1 + int(_of_way(kernel.demands.merges, way))
        workspace_bytes += int(_of_way(kernel.workspace_bytes, way))
    host_us = getattr(gpu.libraries.host, HOST_FIELDS[type(work)]) + launches * gpu.bus.launch_us
    limiter = max(by_limiter, key=by_limiter.__getitem__)
    return LibraryTime(sum(by_limiter.values()), launches, limiter, host_us, workspace_bytes)


def kernels_of(gpu: Gpu, work: Work) -> list[Kernel]:
    """They run one after another. They depend on the GPU's ceilings, and not on `gpu.libraries`."""
    match work:
        case Streaming():
            return _streaming_kernels(gpu, work)
        case Product() | Convolution() | Attention() if not flops_of(work):
            return [stream(gpu, 0, bytes_of(work))]
        case BatchNorm() if not bytes_of(work):
            return [stream(gpu, 0, 0)]
        case Product():
            return product_kernels(gpu, work)
        case Convolution():
            return convolution_kernels(gpu, work)
        case Attention():
            return attention_kernels(gpu, work)
        case BatchNorm():
            return batch_norm_kernels(gpu, work)


def _streaming_kernels(gpu: Gpu, work: Streaming) -> list[Kernel]:
    """What writes without reading is a generator of random numbers."""
    first = stream(gpu, work.read_bytes, work.written_bytes)
    return [first if work.read_bytes else first._replace(family="random"), *[stream(gpu, 0, 0)] * (work.kernels - 1)]


def _of_way(amount: Amount, way: int) -> float:
    return float(amount[way] if isinstance(amount, np.ndarray) else amount)
