"""The kernels of cuDNN's batch normalisation."""

from warpgauge.engine.libraries.kernels import Demands, Kernel, dram_us, pieces
from warpgauge.engine.libraries.rates import lane_operations_per_us
from warpgauge.engine.libraries.records import ELEMENT_BYTES, BatchNorm
from warpgauge.gpu.records import Gpu

_RESIDENT_SHARE = 0.6  # of an SM's L1 and shared memory, in which data can wait between the two passes
_L2_SHARE = 0.5  # of the other data, which the second pass finds in L2 where all blocks go through it together
_BLOCKS_PER_SM = 4
_LEAST_BLOCKS_PER_IMAGE = 10
_MOST_BLOCK_ELEMENTS = 1 << 17


def batch_norm_kernels(gpu: Gpu, work: BatchNorm) -> list[Kernel]:
    if work.direction == "inference":
        return [_inference(gpu, work)]
    return [_channels_last(gpu, work) if work.channels_last else _channels_first(gpu, work)]


def _tensor_bytes(work: BatchNorm) -> int:
    return work.batch * work.channels * work.pixels * ELEMENT_BYTES[work.element]


def _operands(work: BatchNorm) -> int:
    return 2 if work.direction == "backward" else 1


def _channels_first(gpu: Gpu, work: BatchNorm) -> Kernel:
    """A block takes a whole channel, so few channels leave SMs idle. Its first pass is for the statistics."""
    read_bytes = _operands(work) * _tensor_bytes(work)
    block_us = _operands(work) * work.batch * work.pixels / lane_operations_per_us(gpu)
    waves = pieces(work.channels, gpu.sms)
    if read_bytes / work.channels > _RESIDENT_SHARE * gpu.limits.l1_and_shared_bytes:
        moved_us = dram_us(gpu, 2 * read_bytes, _tensor_bytes(work))
        return Kernel(
            "norm_rereading", Demands(moved_us, math_us=pieces(waves, _BLOCKS_PER_SM) * block_us, waves=waves)
        )
    # 16-bit numbers are taken in pairs where the planes allow it, by smaller blocks.
    is_paired = ELEMENT_BYTES[work.element] == 2 and work.pixels % 2 == 0
    loads, size = (0.5, 2 / 3) if is_paired else (1, 1)
    moved_us = dram_us(gpu, read_bytes, _tensor_bytes(work))
    return Kernel("norm_resident", Demands(moved_us, math_us=waves * loads * block_us, waves=waves * size))


def _channels_last(gpu: Gpu, work: BatchNorm) -> Kernel:
    """All blocks stay resident, and keep what they can of the data on the chip between the two passes."""
    read_bytes = _operands(work) * _tensor_bytes(work)
    reread_bytes = max(read_bytes - _RESIDENT_SHARE * gpu.sms * gpu.limits.l1_and_shared_bytes, 0)
    moved_us = dram_us(gpu, read_bytes + (1 - _L2_SHARE) * reread_bytes, _tensor_bytes(work))
    math_us = work.batch * work.channels * work.pixels / (gpu.sms * lane_operations_per_us(gpu))
    return Kernel("norm_channels_last", Demands(moved_us, math_us=math_us, waves=float(reread_bytes > 0)))


def _inference(gpu: Gpu, work: BatchNorm) -> Kernel:
    """A block takes one channel of one image, or with channels last a slice of one image."""
    image = work.channels * work.pixels
    slices = max(pieces(image, _MOST_BLOCK_ELEMENTS), _LEAST_BLOCKS_PER_IMAGE) if work.channels_last else work.channels
    blocks = work.batch * slices
    waves = max(blocks / (_BLOCKS_PER_SM * gpu.sms), 1)
    demands = Demands(
        dram_us(gpu, _tensor_bytes(work), _tensor_bytes(work)),
        math_us=waves * image / slices / lane_operations_per_us(gpu),
        dispatch_us=blocks * gpu.dispatch.block_interval_ns / 1e3,
        waves=waves,
    )
    return Kernel("norm_inference_channels_last" if work.channels_last else "norm_inference", demands)
