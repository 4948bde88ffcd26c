"""The kernels of cuDNN's convolutions, as its heuristics choose them."""

import math
from dataclasses import replace

from warpgauge.engine.libraries.kernels import Demands, Kernel, dram_us, padded, pieces, stream
from warpgauge.engine.libraries.products import FULL_ALIGNMENT_BYTES, product_kernel
from warpgauge.engine.libraries.rates import flops_per_us, lane_operations_per_us, transposes_tf32, unit_of
from warpgauge.engine.libraries.records import ELEMENT_BYTES, Convolution, Element, Product
from warpgauge.engine.libraries.sizes import flops_of, output_size, tensors_of
from warpgauge.engine.libraries.tiles import SUM_BYTES, Handicap, Matrices, menu_of, tiled
from warpgauge.gpu.records import Gpu

_TILES = (64, 64), (128, 64), (128, 128), (256, 64), (256, 128)
_MENU = menu_of((*_TILES, (64, 32), (256, 32)), (1, 2), 128)
_FILTER_MENU = menu_of(_TILES, (1, 2, 3, 7, 14, 28, 64), 128)
_TAP_BYTES = 64  # to a multiple of which each tap's channels are padded
_GROUPED_BYTES = 256  # of the channels of the groups that share a tile, each padded with zeros for the others
_VOLUME_LOADS = 1.3  # times as long, with three dimensions to gather from
_SIDE = 32  # of the blocks of kernels without tensor cores, in channels and in pixels
_THIN_CHANNELS = 4  # as of an image
_MOST_DIRECT_TAPS = 16
_LEAST_PRODUCT_PIXELS = 64
_MOST_PARTIAL_SHARE = 0.6  # of the images' bytes, that the filter's gradients for each image may take
_LEAST_WINOGRAD_PIXELS = 6000
_WINOGRAD_SAVINGS = 64, 4  # the channels up to which its transforms cancel what it saves, and the most that it saves
_MOST_BLOCKED_TAPS = 25  # of a depthwise filter's gradient in 32 bits
_WIDE_SLOWDOWNS = 3, 45  # of that gradient against one in 16 bits, up to those taps and beyond


def convolution_kernels(gpu: Gpu, work: Convolution) -> list[Kernel]:
    if work.groups > 1 and work.in_channels == work.groups:
        return [_depthwise(gpu, work)]
    if _is_product(work):
        return _product_kernels(gpu, work)
    if _is_direct(work):
        # Of these kernels, those for full precision need channels first.
        is_copied = work.channels_last and work.element in ("f32", "f64") and work.in_channels > _THIN_CHANNELS
        return [*(_copies(gpu, replace(work, channels_last=False)) if is_copied else ()), _direct(gpu, work)]
    return [*_copies(gpu, work), _implicit_product(gpu, work)]


def _dram_us(gpu: Gpu, work: Convolution) -> float:
    """A stride can skip some of the input."""
    tensors = tensors_of(work)
    used_share = math.prod(min(taps / stride, 1) for taps, stride in zip(work.filter_size, work.stride, strict=True))
    read, written = {
        "forward": (tensors.input * used_share + tensors.filter, tensors.output),
        "data": (tensors.output + tensors.filter, tensors.input),
        "filter": (tensors.input * used_share + tensors.output, tensors.filter),
    }[work.direction]
    return dram_us(gpu, read * ELEMENT_BYTES[work.element], written * ELEMENT_BYTES[work.element])


def _is_product(work: Convolution) -> bool:
    """A filter of one tap needs no convolution. With channels first there is a product for each image."""
    if work.groups > 1 or any(work.padding) or math.prod(work.filter_size) * math.prod(work.stride) > 1:
        return False
    if work.channels_last or work.element in ("f32", "f64"):
        return True
    pixels, tensors = math.prod(work.size), tensors_of(work)
    if pixels % 4 or pixels < _LEAST_PRODUCT_PIXELS:
        return False
    images_bytes = (tensors.input + tensors.output) * ELEMENT_BYTES[work.element]
    return work.direction != "filter" or work.batch * tensors.filter * SUM_BYTES < _MOST_PARTIAL_SHARE * images_bytes


def _product_kernels(gpu: Gpu, work: Convolution) -> list[Kernel]:
    pixels, inputs, outputs = math.prod(work.size), work.in_channels, work.out_channels
    if work.channels_last:
        product = {
            "forward": Product(outputs, pixels * work.batch, inputs, work.element, transposes_a=True),
            "data": Product(inputs, pixels * work.batch, outputs, work.element),
            "filter": Product(inputs, outputs, pixels * work.batch, work.element, transposes_b=True),
        }[work.direction]
    else:
        product = {
            "forward": Product(pixels, outputs, inputs, work.element, work.batch),
            "data": Product(pixels, inputs, outputs, work.element, work.batch, transposes_b=True),
            "filter": Product(inputs, outputs, pixels, work.element, work.batch, transposes_a=True),
        }[work.direction]
    leading_bytes = math.gcd(inputs, outputs if work.channels_last else pixels) * ELEMENT_BYTES[work.element]
    product = replace(product, alignment_bytes=math.gcd(leading_bytes, FULL_ALIGNMENT_BYTES))
    kernels = [product_kernel(gpu, product, _dram_us(gpu, work))]
    if work.direction == "filter" and not work.channels_last:
        partial_bytes = work.batch * inputs * outputs * SUM_BYTES
        kernels.append(stream(gpu, partial_bytes, inputs * outputs * ELEMENT_BYTES[work.element], partial_bytes))
    return kernels


def _is_direct(work: Convolution) -> bool:
    """A small filter over a few channels is not worth padding for the tensor cores."""
    if work.element in ("f32", "f64"):
        return True
    is_small = work.in_channels <= _THIN_CHANNELS and math.prod(work.filter_size) <= _MOST_DIRECT_TAPS
    return is_small and (work.direction != "filter" or work.element == "tf32")


def _direct(gpu: Gpu, work: Convolution) -> Kernel:
    """Without tensor cores, in the tensors' own layout."""
    element: Element = "f64" if work.element == "f64" else "f32"
    flops = flops_of(work) * padded(work.out_channels, _SIDE) / work.out_channels / _winograd_saving(work)
    math_us = flops / (gpu.sms * flops_per_us(gpu, element))
    waves = tensors_of(work).output / _SIDE**2 / gpu.sms
    return Kernel("convolution_direct", Demands(_dram_us(gpu, work), math_us=math_us, waves=waves), unit_of(element))


def _winograd_saving(work: Convolution) -> float:
    """How many times fewer multiplications Winograd's algorithm leaves, net of its transforms."""
    is_large = work.batch * math.prod(work.size) >= _LEAST_WINOGRAD_PIXELS
    if not is_large or (work.filter_size, work.stride, work.dilation) != ((3, 3), (1, 1), (1, 1)):
        return 1
    even_channels, most = _WINOGRAD_SAVINGS
    return min(max(min(work.in_channels, work.out_channels) / work.groups / even_channels, 1), most)


def _copies(gpu: Gpu, work: Convolution) -> list[Kernel]:
    """Tensor cores need channels last, in multiples of 16 bytes. Other tensors are copied to or from a workspace."""
    element_bytes = ELEMENT_BYTES[work.element]
    # Older kernels compute these gradients, from copies that are rounded to TF32.
    is_rounded = (work.element, work.direction) == (
        "tf32",
        "filter",
    ) and work.in_channels <= _THIN_CHANNELS * work.groups
    copies = []
    for count, channels, pixels in (
        (work.batch, work.in_channels, math.prod(work.size)),
        (work.out_channels, work.in_channels // work.groups, math.prod(work.filter_size)),
        (work.batch, work.out_channels, math.prod(output_size(work))),
    ):
        stored_channels = padded(channels, FULL_ALIGNMENT_BYTES // element_bytes) if work.groups == 1 else channels
        if stored_channels == channels and (work.channels_last or pixels == 1) and not is_rounded:
            continue
        elements = count * stored_channels * pixels
        blocks = elements / _SIDE**2 if work.channels_last else count * pieces(channels, _SIDE) * pieces(pixels, _SIDE)
        demands = Demands(
            dram_us(gpu, count * channels * pixels * element_bytes, elements * element_bytes),
            math_us=elements / (gpu.sms * lane_operations_per_us(gpu)),
            waves=blocks / gpu.sms,
        )
        copies.append(Kernel("layout", demands, workspace_bytes=elements * element_bytes))
    return copies


def _implicit_product(gpu: Gpu, work: Convolution) -> Kernel:
    """The pixels that each output needs are gathered as the tiles are loaded."""
    element_bytes = ELEMENT_BYTES[work.element]
    sharing = min(max(_GROUPED_BYTES // element_bytes * work.groups // work.in_channels, 1), work.groups)
    batch = pieces(work.groups, sharing)
    inputs, outputs = work.in_channels // work.groups * sharing, work.out_channels // work.groups * sharing
    taps, pixels = math.prod(work.filter_size), work.batch * math.prod(output_size(work))
    multiple, is_thin = _TAP_BYTES // element_bytes, inputs <= _THIN_CHANNELS
    family, menu = "convolution", _MENU
    if work.direction == "forward":
        sizes = outputs, pixels, taps * padded(inputs, multiple // 2 if is_thin and element_bytes > 2 else multiple)
    elif work.direction == "data":
        # Each phase of the stride is a product of its own, with its share of the taps.
        phases = math.prod(work.stride)
        sizes = inputs, pixels, pieces(taps * padded(outputs, multiple), phases)
        family, batch = "convolution_strided" if phases > 1 else family, batch * phases
    else:
        sizes = outputs, taps * padded(inputs, FULL_ALIGNMENT_BYTES // element_bytes if is_thin else multiple), pixels
        family = "convolution_transposing" if transposes_tf32(gpu, work.element) else "convolution_filter"
        menu = _FILTER_MENU
    matrices = Matrices(*sizes, batch, work.element, _dram_us(gpu, work))
    handicap = Handicap(loads=_VOLUME_LOADS if len(work.size) > 2 else 1, by_warps=is_thin)
    kernel = tiled(gpu, "convolution_padded" if is_thin else family, menu, matrices, handicap)
    # Only the filter's gradient is regularly split through a workspace.
    return kernel if work.direction == "filter" else kernel._replace(workspace_bytes=0)


def _depthwise(gpu: Gpu, work: Convolution) -> Kernel:
    """Blocked kernels keep a patch of pixels in registers. The others compute each result by itself."""
    element: Element = "f64" if work.element == "f64" else "f32"
    is_wide, taps, tensors = ELEMENT_BYTES[work.element] >= 4, math.prod(work.filter_size), tensors_of(work)
    flops = flops_of(work)
    if work.direction == "filter":
        family, waves = "depthwise_filter", float(taps)
        flops *= _WIDE_SLOWDOWNS[taps > _MOST_BLOCKED_TAPS] if is_wide else 1
    elif work.direction == "data":  # which also tries the taps that the stride skips
        family, waves = "depthwise", tensors.input / _SIDE**2 / gpu.sms
        flops *= math.prod(work.stride)
    elif is_wide:
        family, waves = "depthwise", tensors.output / _SIDE**2 / gpu.sms
    else:
        family, waves = "depthwise_blocked", float(taps)
    math_us = flops / (gpu.sms * flops_per_us(gpu, element))
    return Kernel(family, Demands(_dram_us(gpu, work), math_us=math_us, waves=waves), unit_of(element))
