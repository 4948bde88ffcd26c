"""Makes a library call through PyTorch, so that the library chooses the kernels that PyTorch's users get."""

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from warpgauge.engine.libraries.records import Attention, BatchNorm, Convolution, Element, Product, Streaming, Work
from warpgauge.engine.libraries.sizes import output_size

Call = Callable[[], Any]

_TYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "tf32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8": torch.float8_e4m3fn,
}
_ALIGNMENT = 512  # elements between the starts of operands
_FILL_ELEMENTS = 1 << 26
_DROPOUT = 0.1
_EPSILON = 1e-5
_CURAND_DEFAULT_GENERATOR = 100


class Operands:
    """Hands out one stretch of random data after another, so that no call finds its operands in L2."""

    def __init__(self, size_bytes: int, device: str = "cuda") -> None:
        self._data = torch.empty(size_bytes, dtype=torch.uint8, device=device)
        self._next = 0

    def use(self, element: Element) -> None:
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = element == "tf32"
        if self._data.dtype != _TYPES[element]:
            self._data = self._data.view(_TYPES[element])
            for piece in self._data.split(_FILL_ELEMENTS):
                if element == "f8":
                    piece.copy_(torch.randn_like(piece, dtype=torch.float16))
                else:
                    piece.normal_()

    def take(self, *shape: int) -> torch.Tensor:
        count = math.prod(shape)
        start = self._next if self._next + count <= len(self._data) else 0
        self._next = start + -(-count // _ALIGNMENT) * _ALIGNMENT
        return self._data[start : start + count].view(shape)

    def image(self, batch: int, channels: int, size: tuple[int, ...], channels_last: bool) -> torch.Tensor:
        return self.take(batch, *size, channels).movedim(-1, 1) if channels_last else self.take(batch, channels, *size)


def call_maker(work: Work, operands: Operands) -> Callable[[], Call]:
    """Each call that it makes has operands of its own."""
    operands.use(getattr(work, "element", "f32"))
    match work:
        case Product():
            return functools.partial(_product, work, operands)
        case Convolution():
            return functools.partial(_convolution, work, operands)
        case Attention():
            return _attention(work, operands)
        case BatchNorm():
            return _batch_norm(work, operands)
        case Streaming():
            return _streaming(work, operands)


def _product(work: Product, operands: Operands) -> Call:
    """PyTorch stores rows, so it sees the transpose of cuBLAS's product: B's transpose times A's."""
    batch = (work.batch,) if work.batch > 1 else ()
    a = operands.take(*batch, work.m, work.k).mT if work.transposes_a else operands.take(*batch, work.k, work.m)
    b = operands.take(*batch, work.k, work.n).mT if work.transposes_b else operands.take(*batch, work.n, work.k)
    if work.element == "f8":
        scale = torch.ones((), device=a.device)
        return lambda: torch._scaled_mm(b, a, scale, scale, out_dtype=torch.bfloat16)
    if batch:
        return lambda: torch.bmm(b, a)
    if work.has_bias:
        bias = operands.take(work.m)
        return lambda: torch.addmm(bias, b, a)
    return lambda: torch.mm(b, a)


def _convolution(work: Convolution, operands: Operands) -> Call:
    x = operands.image(work.batch, work.in_channels, work.size, work.channels_last)
    weight = operands.image(work.out_channels, work.in_channels // work.groups, work.filter_size, work.channels_last)
    geometry = work.stride, work.padding, work.dilation, False, (0,) * len(work.size), work.groups
    if work.direction == "forward":
        return lambda: torch.convolution(x, weight, None, *geometry)
    gradient = operands.image(work.batch, work.out_channels, output_size(work), work.channels_last)
    wanted = work.direction == "data", work.direction == "filter", False
    return lambda: torch.ops.aten.convolution_backward.default(gradient, x, weight, None, *geometry, wanted)


def _attention(work: Attention, operands: Operands) -> Callable[[], Call]:
    dropout = _DROPOUT if work.has_dropout else 0.0

    def heads(count: int, length: int) -> torch.Tensor:
        return operands.take(work.batch, length, count, work.head_size).transpose(1, 2)

    def make() -> Call:
        inputs = heads(work.heads, work.queries), heads(work.key_heads, work.keys), heads(work.key_heads, work.keys)
        bias = None
        if work.has_bias:  # PyTorch pads a mask's rows to a multiple of 8
            bias = operands.take(work.batch, 1, work.queries, -(-work.keys // 8) * 8)[..., : work.keys]
        is_training = work.queries > 1
        forward = functools.partial(
            torch._scaled_dot_product_cudnn_attention, *inputs, bias, is_training, dropout, work.is_causal
        )
        if not work.is_backward:
            return forward
        output, sums, _, _, _, _, seed, offset, _ = forward()
        saved = output, sums, seed, offset, bias, None, None, work.queries, work.keys, dropout, work.is_causal
        backward = torch.ops.aten._scaled_dot_product_cudnn_attention_backward.default
        return functools.partial(backward, heads(work.heads, work.queries), *inputs, *saved)

    return make


def _batch_norm(work: BatchNorm, operands: Operands) -> Callable[[], Call]:
    side = math.isqrt(work.pixels)
    image = functools.partial(operands.image, work.batch, work.channels, (side, side), work.channels_last)
    scale, shift, mean, variance = (torch.ones(work.channels, device=image().device) for _ in range(4))

    def forward() -> Call:
        is_training = work.direction != "inference"
        return functools.partial(
            torch.cudnn_batch_norm, image(), scale, shift, mean, variance, is_training, 0.1, _EPSILON
        )

    if work.direction != "backward":
        return forward
    _, *statistics, reserve = forward()()
    backward = torch.ops.aten.cudnn_batch_norm_backward.default
    return lambda: functools.partial(backward, image(), image(), scale, mean, variance, *statistics, _EPSILON, reserve)


def _streaming(work: Streaming, operands: Operands) -> Callable[[], Call]:
    if work.read_bytes:
        count = work.read_bytes // 8
        return lambda: functools.partial(torch.dot, operands.take(count), operands.take(count))
    return lambda: functools.partial(_uniform, work.written_bytes // 4)


def _uniform(count: int) -> torch.Tensor:
    """PyTorch loads cuRAND, but never calls it."""
    curand, generator = _curand()
    numbers = torch.empty(count, device="cuda")
    if status := curand.curandGenerateUniform(generator, ctypes.c_void_p(numbers.data_ptr()), ctypes.c_size_t(count)):
        raise RuntimeError(f"cuRAND returned the status {status}")
    return numbers


@functools.cache
def _curand() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    curand, generator = ctypes.CDLL("libcurand.so.10"), ctypes.c_void_p()
    curand.curandCreateGenerator(ctypes.byref(generator), _CURAND_DEFAULT_GENERATOR)
    curand.curandSetStream(generator, ctypes.c_void_p(torch.cuda.current_stream().cuda_stream))
    return curand, generator
