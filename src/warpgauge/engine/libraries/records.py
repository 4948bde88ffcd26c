"""The work of a library call, as far as its time depends on it, and that time."""

from dataclasses import dataclass
from typing import Literal

# "tf32" is data in f32 that the tensor cores may round.
Element = Literal["f64", "f32", "tf32", "f16", "bf16", "f8", "i8"]
ELEMENT_BYTES: dict[Element, int] = {"f64": 8, "f32": 4, "tf32": 4, "f16": 2, "bf16": 2, "f8": 1, "i8": 1}


@dataclass(frozen=True)
class Product:
    """C (m x n) = A (m x k) times B (k x n), `batch` times. As in cuBLAS, matrices are stored column by column."""

    m: int
    n: int
    k: int
    element: Element
    batch: int = 1
    transposes_a: bool = False
    transposes_b: bool = False
    reads_c: bool = False
    alignment_bytes: int = 16  # that all pointers and leading dimensions are multiples of, up to 16
    has_bias: bool = False  # which cuBLASLt's epilogue adds


@dataclass(frozen=True)
class Convolution:
    """Each tuple has an entry for each spatial dimension. They are those of the forward pass, in every direction."""

    direction: Literal["forward", "data", "filter"]  # the last two are gradients
    batch: int
    in_channels: int
    out_channels: int
    size: tuple[int, ...]  # of the input
    filter_size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    element: Element
    channels_last: bool


@dataclass(frozen=True)
class Attention:
    is_backward: bool
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    head_size: int
    element: Element
    is_causal: bool = False
    has_bias: bool = False
    has_dropout: bool = False


@dataclass(frozen=True)
class BatchNorm:
    direction: Literal["inference", "training", "backward"]
    batch: int
    channels: int
    pixels: int  # of each channel of one image
    element: Element
    channels_last: bool


@dataclass(frozen=True)
class Streaming:
    """Work that only memory limits, such as an axpy, a dot product or random numbers."""

    read_bytes: int
    written_bytes: int
    kernels: int = 1


Work = Product | Convolution | Attention | BatchNorm | Streaming


@dataclass(frozen=True)
class LibraryTime:
    time_us: float  # on the GPU, of all the call's kernels, where they are queued back to back as in a graph
    kernels: int
    limiter: str  # as in `Prediction`
    host_us: float  # that the library's own code takes, with its launches
    workspace_bytes: int = 0  # that the library asks for
