"""The matrix product that cuBLAS's and cuBLASLt's calls come down to."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from warpgauge.engine.libraries.records import Product
from warpgauge.programs.run.calls.libraries.operands import Factor, Operand, element_of, submit, value_of
from warpgauge.programs.run.calls.runtime import Runtime
from warpgauge.programs.run.library_calls import BytesOf

_WIDEST_LOAD_BYTES = 16


class Matrices(NamedTuple):
    """D = alpha A B + beta C. Each has the dimensions batch, rows and columns."""

    a: Operand
    b: Operand
    c: Operand
    d: Operand


class Epilogue(NamedTuple):
    bias: Operand | None = None  # a column
    activation: Callable[[np.ndarray], np.ndarray] | None = None
    scales: Sequence[Operand] = ()  # of A and B, where they have eight bits


def multiply(
    runtime: Runtime,
    stream: int,
    parts: Sequence[Matrices],
    alpha: Factor,
    beta: Factor,
    allows_tf32: bool,
    epilogue: Epilogue = Epilogue(),  # noqa: B008
) -> None:
    """There are several `parts`, all of one shape, where a batch is given as arrays of pointers."""
    bias, activation, scales = epilogue
    reads_c = beta != 0

    def compute(bytes_of: BytesOf) -> None:
        scale = math.prod(value_of(x, bytes_of) for x in (alpha, *scales))
        old_share = value_of(beta, bytes_of)
        for a, b, c, d in parts:
            result = scale * (a.read(bytes_of) @ b.read(bytes_of)) if scale and a.size_bytes else np.zeros(d.shape)
            if old_share:
                result += old_share * c.read(bytes_of)
            if bias:
                result += bias.read(bytes_of)
            d.write(bytes_of, activation(result) if activation else result)

    work = _work(parts, allows_tf32, reads_c, bool(bias))
    reads = [alpha, beta, bias, *scales, *(x for each in parts for x in each[: 2 + reads_c])]
    flops = 2 * work.m * work.n * work.k * work.batch
    submit(runtime, stream, f"cuBLAS product, {work.element}", work, reads, [x.d for x in parts], compute, flops)


def _work(parts: Sequence[Matrices], allows_tf32: bool, reads_c: bool, has_bias: bool) -> Product:
    a, b, _, d = parts[0]
    if d.strides[1] != 1:  # stored row by row, it is the transposed product stored column by column
        a, b, d = b.transposed, a.transposed, d.transposed
    batch, m, n = d.shape
    steps_bytes = (step * x.dtype.itemsize for x in (a, b, d) for step in x.strides[1:] if step != 1)
    return Product(
        m,
        n,
        max(a.shape[2], 1),
        element_of(a.dtype, allows_tf32),
        batch * len(parts),
        transposes_a=a.strides[1] != 1,
        transposes_b=b.strides[1] != 1,
        reads_c=reads_c,
        alignment_bytes=math.gcd(_WIDEST_LOAD_BYTES, a.address, b.address, d.address, *steps_bytes),
        has_bias=has_bias,
    )
