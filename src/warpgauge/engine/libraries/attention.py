"""The kernels of cuDNN's fused attention, which goes through the scores a tile at a time and never stores them."""

from warpgauge.engine.libraries.kernels import Demands, Kernel, dram_us, padded, pieces, stream
from warpgauge.engine.libraries.rates import flops_per_us, unit_of
from warpgauge.engine.libraries.records import ELEMENT_BYTES, Attention
from warpgauge.engine.libraries.tiles import SUM_BYTES
from warpgauge.gpu.records import Gpu

_TILE = 128  # queries, and keys
_HEAD_MULTIPLE = 64
_SCORES = 1024  # for which the costs are given
_COUNTER_BYTES = 256  # by which blocks take their next tile
_DECODING_ROWS = 16
_LEAST_SPLIT_KEYS = 1024
_MOST_SPLITS = 32


def attention_kernels(gpu: Gpu, work: Attention) -> list[Kernel]:
    if work.is_backward:
        return _backward(gpu, work)
    return _decoding(gpu, work) if work.queries == 1 else [_fused(gpu, work)]


def _tensor_bytes(work: Attention) -> tuple[int, int]:
    """Of the queries, and of the keys. The output and the values have the same sizes."""
    row_bytes = work.batch * work.head_size * ELEMENT_BYTES[work.element]
    return work.heads * work.queries * row_bytes, work.key_heads * work.keys * row_bytes


def _fused(gpu: Gpu, work: Attention) -> Kernel:
    """A block keeps a tile of queries and goes through the keys, or the reverse in the backward pass."""
    rows, columns = pieces(work.queries, _TILE), pieces(work.keys, _TILE)
    diagonal = min(rows, columns)
    # A causal mask saves the tiles above the diagonal.
    tiles = diagonal * (diagonal + 1) // 2 + (rows - diagonal) * columns if work.is_causal else rows * columns
    blocks_per_head = columns if work.is_backward else rows
    waves = pieces(work.batch * work.heads * blocks_per_head, gpu.sms)
    scores = max(waves * tiles / blocks_per_head, diagonal) * _TILE * _TILE
    flops = 2 * (5 if work.is_backward else 2) * scores * padded(work.head_size, _HEAD_MULTIPLE)

    query_bytes, key_bytes = _tensor_bytes(work)
    bias_bytes = work.has_bias * work.batch * work.queries * work.keys * ELEMENT_BYTES[work.element]
    read_bytes = (2 if work.is_backward else 1) * query_bytes + 2 * key_bytes + bias_bytes
    demands = Demands(
        dram_us(gpu, read_bytes, query_bytes + 2 * key_bytes * work.is_backward),
        math_us=flops / flops_per_us(gpu, work.element),
        waves=waves,
        softmax=scores / _SCORES,
        bias=work.has_bias * scores / _SCORES,
        dropout=work.has_dropout * scores / _SCORES,
    )
    family = "attention_backward" if work.is_backward else "attention"
    return Kernel(family, demands, unit_of(work.element), _COUNTER_BYTES)


def _backward(gpu: Gpu, work: Attention) -> list[Kernel]:
    """The queries' gradient is summed in FP32. Heads that share keys have gradients of their own until the end."""
    query_bytes, key_bytes = _tensor_bytes(work)
    rows = work.batch * work.heads * work.queries
    sums_bytes = rows * work.head_size * SUM_BYTES
    kernels = [
        stream(gpu, 2 * query_bytes, sums_bytes, sums_bytes + rows * SUM_BYTES),
        _fused(gpu, work),
        stream(gpu, sums_bytes, query_bytes),
    ]
    if work.key_heads < work.heads:
        unshared_bytes = key_bytes // work.key_heads * work.heads
        kernels += [stream(gpu, unshared_bytes, key_bytes, unshared_bytes)] * 2
    return kernels


def _decoding(gpu: Gpu, work: Attention) -> list[Kernel]:
    """Heads that share keys share a block. Too few blocks to fill the GPU split the keys, and are merged after."""
    tiles, blocks = pieces(work.keys, _TILE), work.batch * work.key_heads
    splits = max(min(2 * gpu.sms // blocks, tiles, _MOST_SPLITS), 1) if work.keys >= _LEAST_SPLIT_KEYS else 1
    head_pieces = pieces(work.head_size, _HEAD_MULTIPLE)
    waves = pieces(tiles, splits) * head_pieces  # of loads, one after another
    rows = padded(pieces(work.heads, work.key_heads), _DECODING_ROWS)
    flops = 4 * pieces(blocks * splits, gpu.sms) * waves * rows * _TILE * _HEAD_MULTIPLE
    query_bytes, key_bytes = _tensor_bytes(work)
    moved_us = dram_us(gpu, query_bytes + 2 * key_bytes, query_bytes)
    demands = Demands(moved_us, math_us=flops / flops_per_us(gpu, work.element, by_warps=True), waves=waves)
    kernels = [Kernel("attention_decoding", demands, unit_of(work.element))]
    if splits > 1:
        partial_bytes = splits * work.batch * work.heads * (work.head_size + 2) * SUM_BYTES
        kernels.append(stream(gpu, partial_bytes, query_bytes, partial_bytes))
    return kernels
