"""The calls that are timed: layers drawn at random from the sizes that common networks have."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from warpgauge.engine.libraries.records import (
    ELEMENT_BYTES,
    Attention,
    BatchNorm,
    Convolution,
    Element,
    Product,
    Streaming,
    Work,
)
from warpgauge.engine.libraries.sizes import bytes_of, flops_of

Layer = list[Work]  # its forward call, and those of its gradients

MOST_BYTES = 2 << 30  # of one call
# These keep a call to a few milliseconds on a large card.
_MOST_FLOPS = {"f64": 1e11, "f32": 1.5e11, "tf32": 8e11, "f16": 2e12, "bf16": 2e12, "f8": 2e12}
_WIDTHS = (128, 192, 256, 320, 384, 512, 512, 640, 768, 768, 1024, 1024, 1280, 1536, 2048, 2048, 2560, 3072, 4096, 5120)
_CLASSES = (10, 100, 1000, 30522, 32000, 32128, 50257, 50304, 128256, 151936)


def layers(seed: int = 1) -> Iterator[Layer]:
    """No layer comes twice."""
    draw = random.Random(seed)
    seen: set[Work] = set()
    for family, count in _FAMILIES.items():
        wanted = len(seen) + count
        while len(seen) < wanted:
            layer = family(draw)
            if layer[0] not in seen and all(map(_is_small_enough, layer)):
                seen.add(layer[0])
                yield layer


def _is_small_enough(work: Work) -> bool:
    return bytes_of(work) <= MOST_BYTES and flops_of(work) <= _MOST_FLOPS[getattr(work, "element", "f32")]


def _weighted(draw: random.Random, **weights: int) -> Any:
    return draw.choices(list(weights), list(weights.values()))[0]


def _product(m: int, n: int, k: int, element: Element, form: str, batch: int = 1) -> Product:
    transposes_a, transposes_b = (letter == "T" for letter in form)
    leading = math.gcd(k if transposes_a else m, n if transposes_b else k, m)
    alignment_bytes = math.gcd(leading * ELEMENT_BYTES[element], 16)
    return Product(m, n, k, element, batch, transposes_a, transposes_b, alignment_bytes=alignment_bytes)


def _features(draw: random.Random, width: int) -> tuple[int, int]:
    """Of a linear layer's input and output."""
    if draw.random() < 0.14:
        return width, draw.choice(_CLASSES)
    gated = -(-width * 8 // 3 // 256) * 256
    other = draw.choice((width, width, 2 * width, 3 * width, 4 * width, 4 * width, gated, gated, width // 4, 16))
    return (width, other) if draw.random() < 0.55 else (other, width)


def _linear(draw: random.Random) -> Layer:
    element = _weighted(draw, bf16=46, f16=10, f32=22, tf32=18, f64=4)
    inputs, outputs = _features(draw, draw.choice(_WIDTHS))
    tokens = draw.choice((1, 2, 4, 8, 8, 12, 16, 16, 32, 64)) * draw.choice((77, 128, 197, 256, 384, 512, 1024, 2048))
    return _linear_layer(inputs, outputs, tokens, element, draw.random() < 0.5)


def _odd_vocabulary(draw: random.Random) -> Layer:
    width, words = draw.choice((512, 768, 768, 1024, 1280)), draw.choice((50257, 50257, 50265, 32001, 30522, 28996))
    return _linear_layer(width, words, 2 ** draw.randint(8, 13), _weighted(draw, bf16=5, f16=2, tf32=2), False)


def _linear_layer(inputs: int, outputs: int, tokens: int, element: Element, has_bias: bool) -> Layer:
    return [
        replace(_product(outputs, tokens, inputs, element, "TN"), has_bias=has_bias),
        _product(inputs, tokens, outputs, element, "NN"),
        _product(inputs, outputs, tokens, element, "NT"),
    ]


def _decoding(draw: random.Random) -> Layer:
    element = _weighted(draw, bf16=55, f16=15, f32=22, tf32=8)
    inputs, outputs = _features(draw, draw.choice((*_WIDTHS[5:], 896, 3584, 4096, 8192)))
    tokens = draw.choice((1, 1, 1, 2, 4, 8, 16, 24, 32, 64, 128))
    product = _product(outputs, tokens, inputs, element, _weighted(draw, TN=4, NN=1))
    return [replace(product, has_bias=draw.random() < 0.5)]


def _eight_bit(draw: random.Random) -> Layer:
    width = draw.choice((1024, 2048, 4096, 8192))
    return [_product(width * draw.choice((1, 3, 4)), 4 ** draw.randint(2, 7), width, "f8", "TN")]


def _batched(draw: random.Random) -> Layer:
    """The products of attention that is written out."""
    element = _weighted(draw, bf16=50, f16=10, f32=25, tf32=15)
    batch = draw.choice((1, 2, 4, 8, 16, 32, 64)) * draw.choice((4, 8, 12, 16, 32))
    keys, head_size = draw.choice((49, 64, 128, 197, 256, 512, 1024, 2048)), draw.choice((32, 64, 64, 128))
    queries = 1 if draw.random() < 0.12 else keys
    forward: Layer = [
        _product(keys, queries, head_size, element, "TN", batch),
        _product(head_size, queries, keys, element, "NN", batch),
    ]
    return forward if queries == 1 else [*forward, _product(head_size, keys, queries, element, "NT", batch)]


def _convolution(
    draw: random.Random, batch: int, channels: tuple[int, int], size: tuple[int, ...], taps: int, stride: int = 1
) -> Convolution:
    """A dimension of size 1 is the one that PyTorch adds to a one-dimensional convolution."""

    def each(value: int, otherwise: int) -> tuple[int, ...]:
        return tuple(value if x > 1 else otherwise for x in size)

    padding = 0 if taps == stride else (taps - 1) // 2
    element = _weighted(draw, bf16=50, f16=17, tf32=33)
    channels_last = size[0] > 1 and draw.random() < 0.45
    geometry = each(taps, 1), each(stride, 1), each(padding, 0), each(1, 1)
    return Convolution("forward", batch, *channels, size, *geometry, 1, element, channels_last)


def _with_gradients(forward: Convolution) -> Layer:
    """Nobody needs the gradient of the image itself."""
    data: Layer = [replace(forward, direction="data")] if forward.in_channels > 3 else []
    return [forward, *data, replace(forward, direction="filter")]


def _stage(draw: random.Random) -> tuple[int, int, int]:
    """The batch, channels and side of a stage of an image network. Each stage halves the side of the one before."""
    side, batches = draw.choice(
        [(56, (8, 16, 32, 64, 128, 256))] * 4
        + [(32, (64, 128, 256, 512)), (64, (1, 4, 16, 32, 64)), (112, (16, 32, 64)), (128, (2, 8, 16, 32))]
        + [(224, (8, 16, 32, 64)), (256, (1, 4, 8, 16))]
    )
    depth = draw.randrange(4)
    return draw.choice(batches), draw.choice((32, 64, 64, 64, 64, 96, 128)) << depth, side >> depth


def _spatial(draw: random.Random) -> Layer:
    """As in ResNet, VGG and U-Net."""
    batch, channels, side = _stage(draw)
    taps, stride = draw.choices(((3, 1), (3, 2), (4, 2), (2, 2), (5, 1)), (68, 20, 4, 5, 3))[0]
    outputs = draw.choice((channels, channels, 2 * channels, channels // 2 if stride == 1 else 2 * channels))
    forward = _convolution(draw, batch, (channels, outputs), (side, side), taps, stride)
    return _with_gradients(replace(forward, element="f32") if draw.random() < 0.04 else forward)


def _pointwise(draw: random.Random) -> Layer:
    batch, channels, side = _stage(draw)
    if draw.random() < 0.2:
        return _with_gradients(_convolution(draw, batch, (channels, 2 * channels), (side, side), 1, 2))
    narrow = draw.choice((channels, channels, channels * 3 // 8))
    pair = narrow, narrow * draw.choice((1, 2, 4, 4, 6))
    return _with_gradients(_convolution(draw, batch, pair if draw.random() < 0.5 else pair[::-1], (side, side), 1))


def _stem(draw: random.Random) -> Layer:
    """A network's first layer, or a vision transformer's patches."""
    taps, stride, outputs = draw.choice(
        ((7, 2, 64), (7, 2, 64), (3, 1, 64), (3, 1, 32), (3, 1, 128), (3, 2, 32), (4, 4, 96), (16, 16, 768))
    )
    side = draw.choice((32, 64, 128, 224, 224, 224, 256))
    return _with_gradients(_convolution(draw, 2 ** draw.randint(3, 8), (3, outputs), (side, side), taps, stride))


def _grouped(draw: random.Random) -> Layer:
    """As in MobileNet and ConvNeXt, or in ResNeXt. PyTorch has its own depthwise kernels for channels first."""
    batch, channels, side = _stage(draw)
    if draw.random() < 0.25:
        channels = max(channels // 64 * 128, 128)
        return _with_gradients(replace(_convolution(draw, batch, (channels, channels), (side, side), 3), groups=32))
    taps, stride = draw.choice(((3, 1), (3, 1), (3, 2), (5, 1), (7, 1), (7, 1)))
    forward = _convolution(draw, batch, (channels, channels), (side, side), taps, stride)
    return _with_gradients(replace(forward, groups=channels, channels_last=True))


def _audio_or_volume(draw: random.Random) -> Layer:
    if draw.random() < 0.3:
        depth = draw.randrange(3)
        channels = 32 << depth, draw.choice((32, 64)) << depth
        return _with_gradients(_convolution(draw, draw.choice((1, 2, 4, 8)), channels, (64 >> depth,) * 3, 3))
    channels = draw.choice((80, 128, 256, 512, 768)), draw.choice((128, 256, 512, 768))
    size = 1, draw.choice((256, 1024, 3000, 4096))
    taps, stride = draw.choice(((3, 1), (3, 2), (5, 1), (7, 1), (1, 1)))
    return _with_gradients(_convolution(draw, draw.choice((4, 8, 16, 32, 64)), channels, size, taps, stride))


def _batch_norm(draw: random.Random) -> Layer:
    batch, channels, side = _stage(draw)
    shape = batch, channels * draw.choice((1, 1, 4)), side * side, _weighted(draw, f32=1, f16=1), draw.random() < 0.5
    return [BatchNorm("training", *shape), BatchNorm("backward", *shape), BatchNorm("inference", *shape)]


def _attention(draw: random.Random) -> Layer:
    heads, head_size = draw.choice((6, 8, 12, 16, 32)), draw.choice((32, 64, 64, 64, 64, 80, 96, 128, 128, 128))
    key_heads = heads // 4 if heads % 8 == 0 and draw.random() < 0.35 else heads
    keys = draw.choice((128, 197, 256, 384, 512, 512, 1024, 1024, 2048, 2048, 4096, 8192))
    batch = max(draw.choice((2048, 4096, 8192, 16384, 32768)) // keys, 1)
    mask = _weighted(draw, causal=45, none=35, bias=20)
    element = _weighted(draw, bf16=4, f16=1)
    forward = Attention(False, batch, heads, key_heads, keys, keys, head_size, element, has_bias=mask == "bias")
    if draw.random() < 0.25:
        return [replace(forward, batch=draw.choice((1, 1, 4, 8, 32)), queries=1)]
    queries = draw.choice((256, 1024, 4096)) if mask == "none" and draw.random() < 0.2 else keys
    forward = replace(forward, queries=queries, is_causal=mask == "causal", has_dropout=draw.random() < 0.2)
    return [forward, replace(forward, is_backward=True)]


def _streaming(draw: random.Random) -> Layer:
    """A dot product, or uniform random numbers."""
    size_bytes = int(2 ** draw.uniform(6, 23)) * 64
    return [Streaming(size_bytes, 0, kernels=2) if draw.random() < 0.5 else Streaming(0, size_bytes)]


# With the number of layers that are drawn from each.
_FAMILIES: dict[Callable[[random.Random], Layer], int] = {
    _linear: 280,
    _odd_vocabulary: 16,
    _decoding: 200,
    _eight_bit: 20,
    _batched: 70,
    _spatial: 200,
    _pointwise: 100,
    _stem: 45,
    _grouped: 60,
    _audio_or_volume: 35,
    _batch_norm: 90,
    _attention: 60,
    _streaming: 40,
}
