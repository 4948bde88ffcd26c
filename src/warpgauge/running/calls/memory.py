"""Allocations of every kind, and questions about pointers."""

from __future__ import annotations

from cuda.bindings.runtime import cudaMemoryType

from warpgauge.running.calls.runtime import Runtime
from warpgauge.running.calls.table import Int, call, require

PITCH_UNIT_BYTES = 512
_ATTACH_GLOBAL, _ATTACH_HOST = 1, 2
_HOST_ALLOC_FLAGS = 0b111
_NO_DEVICE = -2
_TYPES = {
    None: cudaMemoryType.cudaMemoryTypeUnregistered,
    "pinned": cudaMemoryType.cudaMemoryTypeHost,
    "registered": cudaMemoryType.cudaMemoryTypeHost,
    "device": cudaMemoryType.cudaMemoryTypeDevice,
    "managed": cudaMemoryType.cudaMemoryTypeManaged,
}


@call("cudaMalloc")
def malloc(runtime: Runtime, out: int, size: int, kind: str = "device") -> None:
    runtime.store(out, "P", 0)
    if size:
        runtime.store(out, "P", runtime.device.allocate(size, kind))


@call("cudaMallocPitch")
def malloc_pitch(runtime: Runtime, out: int, out_pitch: int, width: int, height: int) -> None:
    pitch = -(-width // PITCH_UNIT_BYTES) * PITCH_UNIT_BYTES
    require(pitch < 2**64, "MemoryAllocation")
    runtime.store(out_pitch, "N", pitch)
    malloc(runtime, out, pitch * height)


@call("cudaMallocManaged")
def malloc_managed(runtime: Runtime, out: int, size: int, flags: Int) -> None:
    require(flags in (_ATTACH_GLOBAL, _ATTACH_HOST))
    malloc(runtime, out, size, "managed")


@call("cudaMallocHost")
def malloc_host(runtime: Runtime, out: int, size: int) -> None:
    malloc(runtime, out, size, "pinned")


@call("cudaHostAlloc")
def host_alloc(runtime: Runtime, out: int, size: int, flags: Int) -> None:
    require(not flags & ~_HOST_ALLOC_FLAGS)
    malloc(runtime, out, size, "pinned")


@call("cudaMallocAsync")
def malloc_async(runtime: Runtime, out: int, size: int, stream: int) -> None:
    runtime.stream(stream)
    malloc(runtime, out, size)


@call("cudaMallocFromPoolAsync")
def malloc_from_pool(runtime: Runtime, out: int, size: int, pool: int, stream: int) -> None:
    malloc_async(runtime, out, size, stream)


@call("cudaDeviceGetDefaultMemPool", "cudaDeviceGetMemPool")
def default_pool(runtime: Runtime, out: int, device: Int) -> None:
    require(device == 0, "InvalidDevice")
    runtime.store(out, "P", runtime.settings.setdefault("pool", runtime.new_handle()))


@call("cudaFree")
def free(runtime: Runtime, address: int, waits: bool = True) -> None:
    if address:
        require(runtime.kind_of(address) in ("device", "managed"))
        runtime.device.free(address)
        if waits:
            runtime.device.synchronize()


@call("cudaFreeHost")
def free_host(runtime: Runtime, address: int) -> None:
    if address:
        require(runtime.kind_of(address) == "pinned")
        runtime.device.free(address)


@call("cudaFreeAsync")
def free_async(runtime: Runtime, address: int, stream: int) -> None:
    if not runtime.stream(stream).recording:  # a graph's memory stays, for each of its launches
        free(runtime, address, waits=False)


@call("cudaMemGetInfo")
def memory_info(runtime: Runtime, out_free: int, out_total: int) -> None:
    for out, size in ((out_free, runtime.device.free_bytes), (out_total, runtime.device.total_bytes)):
        if out:
            runtime.store(out, "N", size)


@call("cudaPointerGetAttributes")
def pointer_attributes(
    runtime: Runtime, address: int, out_type: int, out_device: int, out_on_device: int, out_on_host: int
) -> None:
    kind = runtime.kind_of(address)
    runtime.store(out_type, "i", _TYPES[kind])
    runtime.store(out_device, "i", 0 if kind else _NO_DEVICE)
    runtime.store(out_on_device, "P", address if kind else 0)
    runtime.store(out_on_host, "P", 0 if kind == "device" else address)


@call("cudaHostRegister")
def host_register(runtime: Runtime, address: int, size: int) -> None:
    require(address and size and not runtime.device.kind_of(address))
    overlaps = (start < address + size and address < start + length for start, length in runtime.registered.items())
    require(not any(overlaps), "HostMemoryAlreadyRegistered")
    runtime.registered[address] = size


@call("cudaHostUnregister")
def host_unregister(runtime: Runtime, address: int) -> None:
    require(runtime.registered.pop(address, None), "HostMemoryNotRegistered")


@call("cudaHostGetDevicePointer")
def host_device_pointer(runtime: Runtime, out: int, address: int, flags: Int) -> None:
    require((kind := runtime.kind_of(address)) in ("pinned", "registered", "managed") and not flags)
    if kind == "registered":  # kernels cannot reach the program's own heap
        runtime.not_covered("cudaHostGetDevicePointer (of registered memory)")
    runtime.store(out, "P", address)


@call("cudaMemPrefetchAsync", "cudaMemAdvise")
def advise(runtime: Runtime, address: int, size: int) -> None:
    require(size and runtime.kind_of(address) == "managed")


@call("cudaStreamAttachMemAsync", "cudaMemPoolSetAttribute", "cudaMemPoolTrimTo")
def placement_hint(runtime: Runtime) -> None:
    pass
