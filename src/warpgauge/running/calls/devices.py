"""The one device: its properties, its settings, and waits for all of it."""

from __future__ import annotations

import functools

from cuda.bindings.runtime import cudaDeviceAttr, cudaLimit

from warpgauge.gpu.records import Gpu
from warpgauge.kernel.generations import number_of
from warpgauge.running.calls.functions import WARP_THREADS
from warpgauge.running.calls.memory import PITCH_UNIT_BYTES
from warpgauge.running.calls.runtime import DEFAULT_SHARED_BYTES, Runtime
from warpgauge.running.calls.table import Int, call, require

_VERSION = 13000
_MB = 1 << 20
_DEVICE_FLAGS, _MAP_HOST = 0xFF, 0x08
_FEATURES = (
    "GpuOverlap", "CanMapHostMemory", "ConcurrentKernels", "UnifiedAddressing", "StreamPrioritiesSupported",
    "GlobalL1CacheSupported", "LocalL1CacheSupported", "ManagedMemory", "ConcurrentManagedAccess",
    "ComputePreemptionSupported", "CooperativeLaunch", "HostRegisterSupported", "MemoryPoolsSupported",
)  # fmt: skip
_LIMITS = {
    cudaLimit.cudaLimitStackSize: 1024,
    cudaLimit.cudaLimitPrintfFifoSize: _MB,
    cudaLimit.cudaLimitMallocHeapSize: 8 * _MB,
    cudaLimit.cudaLimitDevRuntimeSyncDepth: 2,
    cudaLimit.cudaLimitDevRuntimePendingLaunchCount: 2048,
    cudaLimit.cudaLimitMaxL2FetchGranularity: 64,
    cudaLimit.cudaLimitPersistingL2CacheSize: 0,
}


@functools.cache
def _attributes(gpu: Gpu) -> dict[int, int]:
    """Any other is zero: a feature that the stand-in lacks, or a fact that the description does."""
    limits, (major, minor) = gpu.limits, divmod(number_of(gpu.arch), 10)
    registers = limits.registers_per_scheduler * limits.schedulers_per_sm
    bus_bits = int(gpu.card.get("bus_bits", 4096))
    named = dict.fromkeys(_FEATURES, 1) | {
        "ComputeCapabilityMajor": major,
        "ComputeCapabilityMinor": minor,
        "MultiProcessorCount": gpu.sms,
        "ClockRate": round(gpu.clock_mhz * 1000),
        "GlobalMemoryBusWidth": bus_bits,
        # Programs take the peak bandwidth to be two transfers a cycle over the bus.
        "MemoryClockRate": round(gpu.dram.peak_gbs * 1e6 / (2 * bus_bits / 8)),
        "L2CacheSize": round(gpu.l2.size_mb * _MB),
        "WarpSize": WARP_THREADS,
        "MaxThreadsPerBlock": limits.max_threads_per_block,
        "MaxBlockDimX": limits.max_threads_per_block,
        "MaxBlockDimY": limits.max_threads_per_block,
        "MaxBlockDimZ": limits.max_block_z,
        "MaxGridDimX": limits.max_grid_x,
        "MaxGridDimY": limits.max_grid_yz,
        "MaxGridDimZ": limits.max_grid_yz,
        "MaxThreadsPerMultiProcessor": limits.max_warps_per_sm * WARP_THREADS,
        "MaxBlocksPerMultiprocessor": limits.max_blocks_per_sm,
        "MaxRegistersPerBlock": registers,
        "MaxRegistersPerMultiprocessor": registers,
        "MaxSharedMemoryPerBlock": DEFAULT_SHARED_BYTES,
        "MaxSharedMemoryPerBlockOptin": limits.shared_bytes_per_sm - limits.reserved_shared_bytes,
        "MaxSharedMemoryPerMultiprocessor": limits.shared_bytes_per_sm,
        "ReservedSharedMemoryPerBlock": limits.reserved_shared_bytes,
        "TotalConstantMemory": 65536,
        "MaxPitch": 2**31 - 1,
        "TextureAlignment": PITCH_UNIT_BYTES,
        "SurfaceAlignment": PITCH_UNIT_BYTES,
        "TexturePitchAlignment": 32,
        "AsyncEngineCount": 2,
        "SingleToDoublePrecisionPerfRatio": round(gpu.intervals.fp64 / gpu.intervals.fp32),
        "ClusterLaunch": int(limits.max_blocks_per_cluster > 1),
    }
    return {int(getattr(cudaDeviceAttr, f"cudaDevAttr{name}")): value for name, value in named.items()}


@call("cudaDeviceGetAttribute")
def attribute(runtime: Runtime, out: int, which: Int, device: Int) -> None:
    set_device(runtime, device)
    require(0 < which < cudaDeviceAttr.cudaDevAttrMax)
    runtime.store(out, "i", _attributes(runtime.device.gpu).get(which, 0))


@call("cudaGetDeviceProperties")
def properties(
    runtime: Runtime, device: Int, out_name: int, name_bytes: int, out_memory: int, out_attributes: int, count: int
) -> None:
    set_device(runtime, device)
    runtime.host.write(out_name, runtime.device.gpu.title.encode()[: name_bytes - 1])
    runtime.store(out_memory, "N", runtime.device.total_bytes)
    values = _attributes(runtime.device.gpu)
    runtime.store(out_attributes, f"{count}i", *(values.get(which, 0) for which in range(count)))


@call("cudaSetDevice", "cudaInitDevice")
def set_device(runtime: Runtime, device: Int) -> None:
    require(device == 0, "InvalidDevice")


@call("cudaGetDevice", "cudaChooseDevice")
def get_device(runtime: Runtime, out: int) -> None:
    runtime.store(out, "i", 0)


@call("cudaGetDeviceCount")
def device_count(runtime: Runtime, out: int) -> None:
    runtime.store(out, "i", 1)


@call("cudaDeviceGetPCIBusId")
def bus_id(runtime: Runtime, out: int, room: Int, device: Int) -> None:
    set_device(runtime, device)
    require(room > 0)
    runtime.host.write(out, b"0000:00:00.0"[: room - 1] + b"\0")


@call("cudaDeviceCanAccessPeer")
def can_access_peer(runtime: Runtime, out: int, device: Int, peer: Int) -> None:
    require(device == peer == 0, "InvalidDevice")
    runtime.store(out, "i", 0)


@call("cudaDeviceEnablePeerAccess", "cudaDeviceDisablePeerAccess")
def peer_access(runtime: Runtime) -> None:
    require(False, "InvalidDevice")


@call("cudaRuntimeGetVersion", "cudaDriverGetVersion")
def version(runtime: Runtime, out: int) -> None:
    runtime.store(out, "i", _VERSION)


@call("cudaDeviceSynchronize")
def synchronize(runtime: Runtime) -> None:
    runtime.device.synchronize()


@call("cudaDeviceReset")
def reset(runtime: Runtime) -> None:
    runtime.device.reset()
    runtime.objects.clear()
    runtime.registered.clear()
    runtime.settings.clear()
    for function in runtime.functions.values():
        function.opted_shared_bytes, function.carveout_percent = None, -1


@call("cudaSetDeviceFlags")
def set_flags(runtime: Runtime, flags: Int) -> None:
    require(not flags & ~_DEVICE_FLAGS)
    runtime.settings["flags"] = flags


@call("cudaGetDeviceFlags")
def get_flags(runtime: Runtime, out: int) -> None:
    runtime.store(out, "I", runtime.settings.get("flags", 0) | _MAP_HOST)


@call("cudaDeviceSetLimit")
def set_limit(runtime: Runtime, limit: Int, value: int) -> None:
    require(limit in _LIMITS, "UnsupportedLimit")
    runtime.settings[f"limit {limit}"] = value
    if limit in (cudaLimit.cudaLimitMaxL2FetchGranularity, cudaLimit.cudaLimitPersistingL2CacheSize):
        runtime.not_covered(cudaLimit(limit).name)  # these two change kernels' times


@call("cudaDeviceGetLimit")
def get_limit(runtime: Runtime, out: int, limit: Int) -> None:
    require(limit in _LIMITS, "UnsupportedLimit")
    runtime.store(out, "N", runtime.settings.get(f"limit {limit}", _LIMITS[limit]))


@call("cudaDeviceSetCacheConfig")
def set_cache_preference(runtime: Runtime, preference: Int) -> None:
    require(0 <= preference <= 3)
    runtime.settings["cache"] = preference


@call("cudaDeviceGetCacheConfig")
def get_cache_preference(runtime: Runtime, out: int) -> None:
    runtime.store(out, "i", runtime.settings.get("cache", 0))


@call("cudaDeviceGetSharedMemConfig")
def bank_size(runtime: Runtime, out: int) -> None:
    runtime.store(out, "i", 1)  # cudaSharedMemBankSizeFourByte


@call("cudaDeviceSetSharedMemConfig", "cudaProfilerStart", "cudaProfilerStop", "cudaSetValidDevices")
def without_effect(runtime: Runtime) -> None:
    pass
