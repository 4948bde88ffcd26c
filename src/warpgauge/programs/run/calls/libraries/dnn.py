"""cuDNN's handle, its version, and the descriptors of tensors that its older calls take."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from warpgauge.programs.run.calls.libraries.handles import forget, object_of
from warpgauge.programs.run.calls.libraries.operands import BF16, E4M3, E5M2, F16, F32, F64, I8, I32, Operand
from warpgauge.programs.run.calls.runtime import Runtime
from warpgauge.programs.run.calls.table import BATCH_RULES, Int, NotCovered, Status, call
from warpgauge.programs.run.standin.batch import Input, Rule
from warpgauge.programs.run.static_runtime import files_of

BAD_PARAM = 2000
_DEFAULT_VERSION, _CUDA_VERSION = 91900, 13000
_VERSION_HEADER = "nvidia/cudnn/include/cudnn_version.h"
_DATA_TYPES = {
    0: F32,
    1: F64,
    2: F16,
    3: I8,
    4: I32,
    9: BF16,
    10: np.dtype("i8"),
    11: np.dtype("?"),
    12: E4M3,
    13: E5M2,
}
_CHANNELS_LAST = 1
_Object = TypeVar("_Object")


@dataclass
class Handle:
    stream: int = 0


@dataclass
class TensorDescriptor:
    data_type: int = 0
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()

    def at(self, address: int) -> Operand:
        if not self.shape:  # a call that is not covered has set it
            raise NotCovered
        return Operand(address, data_type(self.data_type), self.shape, self.strides)


def find(runtime: Runtime, handle: int, kind: type[_Object]) -> _Object:
    return object_of(runtime, handle, kind, BAD_PARAM)


def data_type(number: int) -> np.dtype:
    if number not in _DATA_TYPES:
        raise NotCovered
    return _DATA_TYPES[number]


def is_channels_last(tensor: Operand) -> bool:
    return tensor.strides[1] == 1 and tensor.strides[-1] != 1


@call("cudnnGetVersion", needs_context=False)
def version(runtime: Runtime) -> int:
    return _installed_version(runtime.host.process_id) if runtime.script else _DEFAULT_VERSION


@functools.cache
def _installed_version(process_id: int) -> int:
    """PyTorch refuses an older cuDNN than it was built with, which is the one that pip has put beside it."""
    for folder in sorted({parent for path in files_of(process_id) for parent in path.parents}):
        if (header := folder / _VERSION_HEADER).is_file():
            major, minor, patch = map(
                int, re.findall(r"#define CUDNN_(?:MAJOR|MINOR|PATCHLEVEL) (\d+)", header.read_text())
            )
            return major * 10000 + minor * 100 + patch
    return _DEFAULT_VERSION


@call("cudnnGetCudartVersion", needs_context=False)
def cuda_version(_: Runtime) -> int:
    return _CUDA_VERSION


@call("cudnnGetLastErrorString", needs_context=False)
def last_error(runtime: Runtime, out: int, room: int) -> None:
    runtime.host.write(out, bytes(min(room, 1)))


@call("cudnnCreate")
def create(runtime: Runtime, out: int) -> None:
    runtime.store(out, "P", runtime.keep(Handle()))


@call("cudnnSetStream", needs_context=False)
def set_stream(runtime: Runtime, handle: int, stream: int) -> None:
    find(runtime, handle, Handle).stream = stream


@call("cudnnGetStream", needs_context=False)
def get_stream(runtime: Runtime, handle: int, out: int) -> None:
    runtime.store(out, "P", find(runtime, handle, Handle).stream)


@call("cudnnCreateTensorDescriptor", needs_context=False)
def create_tensor(runtime: Runtime, out: int) -> None:
    runtime.store(out, "P", runtime.keep(TensorDescriptor()))


@call("cudnnDestroyTensorDescriptor", needs_context=False)
def destroy_tensor(runtime: Runtime, handle: int) -> None:
    forget(runtime, handle, TensorDescriptor)


@call("cudnnSetTensorNdDescriptor", needs_context=False)
def set_tensor(runtime: Runtime, handle: int, dtype: Int, count: Int, shape: int, strides: int) -> None:
    tensor = find(runtime, handle, TensorDescriptor)
    if not 0 < count <= 8:
        raise Status(BAD_PARAM)
    tensor.data_type = dtype
    tensor.shape, tensor.strides = (runtime.fetch(x, f"{count}I") for x in (shape, strides))


@call("cudnnSetTensor4dDescriptor", needs_context=False)
def set_images(runtime: Runtime, handle: int, order: Int, dtype: Int, n: Int, c: Int, h: Int, w: Int) -> None:
    tensor = find(runtime, handle, TensorDescriptor)
    if min(n, c, h, w) <= 0:
        raise Status(BAD_PARAM)
    tensor.data_type, tensor.shape = dtype, (n, c, h, w)
    tensor.strides = (c * h * w, 1, w * c, c) if order == _CHANNELS_LAST else (c * h * w, h * w, w, 1)


BATCH_RULES["cudnnSetStream"] = BATCH_RULES["cudnnDestroyTensorDescriptor"] = Rule()
BATCH_RULES["cudnnCreateTensorDescriptor"] = Rule(handle_argument=0)
BATCH_RULES["cudnnSetTensorNdDescriptor"] = Rule([Input(3, 4, count_argument=2), Input(4, 4, count_argument=2)])
