"""How much arithmetic and data a library call has, whatever way it is carried out."""

import math
from typing import NamedTuple

from warpgauge.engine.libraries.records import (
    ELEMENT_BYTES,
    Attention,
    BatchNorm,
    Convolution,
    Product,
    Streaming,
    Work,
)


class Tensors(NamedTuple):
    """The elements of a convolution's three tensors, named as in the forward pass."""

    input: int
    filter: int
    output: int


def output_size(work: Convolution) -> tuple[int, ...]:
    dimensions = zip(work.size, work.filter_size, work.stride, work.padding, work.dilation, strict=True)
    return tuple(
        max((size + 2 * padding - dilation * (taps - 1) - 1) // stride + 1, 1)
        for size, taps, stride, padding, dilation in dimensions
    )


def tensors_of(work: Convolution) -> Tensors:
    return Tensors(
        work.batch * work.in_channels * math.prod(work.size),
        work.out_channels * (work.in_channels // work.groups) * math.prod(work.filter_size),
        work.batch * work.out_channels * math.prod(output_size(work)),
    )


def flops_of(work: Work) -> int:
    """Of the multiply-adds, each of which counts as two. Masked scores are included."""
    match work:
        case Product():
            return 2 * work.m * work.n * work.k * work.batch
        case Convolution():
            return 2 * work.batch * math.prod(output_size(work)) * tensors_of(work).filter
        case Attention():
            products = 5 if work.is_backward else 2
            return 2 * products * work.batch * work.heads * work.queries * work.keys * work.head_size
    return 0


def bytes_of(work: Work) -> int:
    """Of the operands and the results, each counted once."""
    match work:
        case Streaming():
            return work.read_bytes + work.written_bytes
        case Product():
            elements = work.batch * (work.m * work.k + work.k * work.n + work.m * work.n)
        case Convolution():
            elements = sum(tensors_of(work))
        case Attention():
            rows = work.heads * work.queries + work.key_heads * work.keys
            elements = (4 if work.is_backward else 2) * work.batch * rows * work.head_size
        case BatchNorm():
            elements = (3 if work.direction == "backward" else 2) * work.batch * work.channels * work.pixels
    return elements * ELEMENT_BYTES[work.element]
