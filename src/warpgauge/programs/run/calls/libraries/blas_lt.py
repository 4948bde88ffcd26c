"""cuBLASLt: a product that descriptors describe, with a bias and an activation."""

from __future__ import annotations

import math
from enum import IntEnum

import numpy as np

from warpgauge.programs.run.calls.libraries.blas import (
    INVALID_VALUE,
    ROUNDING_COMPUTE_TYPES,
    VERSION,
    Handle,
    Stored,
    data_type,
)
from warpgauge.programs.run.calls.libraries.handles import forget, object_of
from warpgauge.programs.run.calls.libraries.operands import BF16, F32, Operand
from warpgauge.programs.run.calls.libraries.products import Epilogue, Matrices, multiply
from warpgauge.programs.run.calls.runtime import Runtime
from warpgauge.programs.run.calls.table import BATCH_RULES, Int, NotCovered, Status, call
from warpgauge.programs.run.standin.batch import Input, Rule

_PLAIN, _RELU, _BIAS, _GELU = 1, 2, 4, 32  # the bits of cublasLtEpilogue_t that are covered
_HEURISTIC_RESULT = "72xif16x"  # an algorithm without a workspace, its status and its waves
_HEURISTIC_RESULT_BYTES = 96


class _Matmul(IntEnum):
    """The attributes that are covered. Any other that is set changes the result in a way that is not."""

    COMPUTE_TYPE = 0
    SCALE_TYPE = 1
    POINTER_MODE = 2
    TRANSA = 3
    TRANSB = 4
    EPILOGUE = 7
    BIAS_POINTER = 8
    BIAS_BATCH_STRIDE = 10
    SM_COUNT_TARGET = 15
    A_SCALE_POINTER = 17
    B_SCALE_POINTER = 18
    FAST_ACCUM = 25
    BIAS_DATA_TYPE = 26


class _Layout(IntEnum):
    TYPE = 0
    ORDER = 1
    ROWS = 2
    COLS = 3
    LD = 4
    BATCH_COUNT = 5
    STRIDED_BATCH_OFFSET = 6


class _Descriptor(dict[int, int]):
    def __missing__(self, _attribute: int) -> int:
        return 0

    def is_within(self, covered: type[IntEnum]) -> bool:
        return {attribute for attribute, value in self.items() if value} <= set(covered)


def _descriptor(runtime: Runtime, handle: int) -> _Descriptor:
    return object_of(runtime, handle, _Descriptor, INVALID_VALUE)


@call("cublasLtGetVersion", needs_context=False)
def version(_: Runtime) -> int:
    return VERSION


@call("cublasLtMatmulDescCreate", needs_context=False)
def create_matmul(runtime: Runtime, out: int, compute_type: Int, scale_type: Int) -> None:
    made = _Descriptor({_Matmul.COMPUTE_TYPE: compute_type, _Matmul.SCALE_TYPE: scale_type})
    runtime.store(out, "P", runtime.keep(made))


@call("cublasLtMatrixLayoutCreate", needs_context=False)
def create_layout(runtime: Runtime, out: int, dtype: Int, rows: int, columns: int, leading: int) -> None:
    made = _Descriptor({_Layout.TYPE: dtype, _Layout.ROWS: rows, _Layout.COLS: columns, _Layout.LD: leading})
    runtime.store(out, "P", runtime.keep(made))


@call("cublasLtMatmulDescSetAttribute", "cublasLtMatrixLayoutSetAttribute", needs_context=False)
def set_attribute(runtime: Runtime, handle: int, attribute: Int, value: int, size_bytes: int) -> None:
    _descriptor(runtime, handle)[attribute] = int.from_bytes(runtime.host.read(value, size_bytes).tobytes(), "little")


@call("cublasLtMatmulDescDestroy", "cublasLtMatrixLayoutDestroy", needs_context=False)
def destroy(runtime: Runtime, handle: int) -> None:
    forget(runtime, handle, _Descriptor)


@call("cublasLtMatmulAlgoGetHeuristic", needs_context=False)
def heuristic(runtime: Runtime, *words: int) -> None:
    out_results, out_count = words[8:10]
    runtime.store(out_results, _HEURISTIC_RESULT, 0, 1.0)
    runtime.store(out_count, "i", 1)


@call("cublasLtMatmul")
def matmul(runtime: Runtime, _handle: int, descriptor: int, *words: int) -> None:
    alpha, at_a, of_a, at_b, of_b, beta, at_c, of_c, at_d, of_d, _algorithm, _workspace, _size, stream = words[:14]
    how = _descriptor(runtime, descriptor)
    layouts = [_descriptor(runtime, x) for x in (of_a, of_b, of_c or of_d, of_d)]
    if (
        not how.is_within(_Matmul)
        or how[_Matmul.POINTER_MODE] > 1
        or how[_Matmul.EPILOGUE] & ~(_PLAIN | _RELU | _BIAS | _GELU)
        or any(not x.is_within(_Layout) or x[_Layout.ORDER] > 1 for x in layouts)
    ):
        raise NotCovered(at_d, *how.values())
    a, b, c, d = map(_operand, (at_a, at_b, at_c, at_d), layouts)
    a, b = a.transposed if how[_Matmul.TRANSA] else a, b.transposed if how[_Matmul.TRANSB] else b
    if (a.shape[1], b.shape[2]) != d.shape[1:] or a.shape[2] != b.shape[1] or c.shape[1:] != d.shape[1:]:
        raise Status(INVALID_VALUE)
    state = Handle(pointer_mode=how[_Matmul.POINTER_MODE])
    scale, old_share = (state.factor(runtime, x, data_type(how[_Matmul.SCALE_TYPE])) for x in (alpha, beta))
    allows_tf32 = how[_Matmul.COMPUTE_TYPE] in ROUNDING_COMPUTE_TYPES
    multiply(runtime, stream, [Matrices(a, b, c, d)], scale, old_share, allows_tf32, _epilogue(how, a, d))


def _operand(address: int, layout: _Descriptor) -> Operand:
    stored = Stored(address, data_type(layout[_Layout.TYPE]), layout[_Layout.LD], layout[_Layout.STRIDED_BATCH_OFFSET])
    is_by_rows = layout[_Layout.ORDER]
    return stored.operand(layout[_Layout.ROWS], layout[_Layout.COLS], is_by_rows, layout.get(_Layout.BATCH_COUNT, 1))


def _epilogue(how: _Descriptor, a: Operand, d: Operand) -> Epilogue:
    kind, bias = how[_Matmul.EPILOGUE], None
    if kind & _BIAS:
        dtype = BF16 if a.dtype.itemsize == 1 and d.dtype.itemsize != 2 else d.dtype
        dtype = data_type(how[_Matmul.BIAS_DATA_TYPE]) if _Matmul.BIAS_DATA_TYPE in how else dtype
        bias = Operand(how[_Matmul.BIAS_POINTER], dtype, (*d.shape[:2], 1), (how[_Matmul.BIAS_BATCH_STRIDE], 1, 0))
    scales = [Operand(how[x], F32) for x in (_Matmul.A_SCALE_POINTER, _Matmul.B_SCALE_POINTER) if how[x]]
    return Epilogue(bias, _relu if kind & _RELU else _gelu if kind & _GELU else None, scales)


def _relu(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0)


def _gelu(x: np.ndarray) -> np.ndarray:
    """cuBLASLt's is the approximation by tanh."""
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


for _kind in ("MatmulDesc", "MatrixLayout", "MatmulPreference"):
    BATCH_RULES[f"cublasLt{_kind}Create"] = Rule(handle_argument=0)
    BATCH_RULES[f"cublasLt{_kind}SetAttribute"] = Rule([Input(2, 1, count_argument=3)])
    BATCH_RULES[f"cublasLt{_kind}Destroy"] = Rule()
BATCH_RULES["cublasLtMatmulAlgoGetHeuristic"] = Rule(same_outputs=[(8, _HEURISTIC_RESULT_BYTES), (9, 4)])
BATCH_RULES["cublasLtMatmul"] = Rule([Input(2, 8), Input(7, 8)])
