"""What frameworks ask of NVML. Its functions return codes of their own, and any other says that it is not supported."""

from __future__ import annotations

from warpgauge.kernel.generations import number_of
from warpgauge.programs.run.calls.runtime import Runtime
from warpgauge.programs.run.calls.table import Int, call

NOT_SUPPORTED = 3
_INVALID_ARGUMENT = 2
_HANDLE = 1
_DRIVER_VERSION, _CUDA_VERSION = "580.00", 13000
_UUID = "GPU-00000000-0000-0000-0000-000000000000"
_MEMORY_V2 = 2 << 24 | 40  # the version and the size with which an nvmlMemory_v2_t begins


@call("nvmlInit", "nvmlInitWithFlags", "nvmlShutdown", needs_context=False)
def start_or_end(runtime: Runtime) -> None:
    pass


@call("nvmlDeviceGetCount", needs_context=False)
def count(runtime: Runtime, out: int) -> None:
    runtime.store(out, "I", 1)


@call("nvmlDeviceGetHandleByIndex", needs_context=False)
def by_index(runtime: Runtime, index: Int, out: int) -> int | None:
    return _INVALID_ARGUMENT if index else by_name(runtime, 0, out)


@call("nvmlDeviceGetHandleByPciBusId", "nvmlDeviceGetHandleByUUID", needs_context=False)
def by_name(runtime: Runtime, _name: int, out: int) -> int:
    runtime.store(out, "P", _HANDLE)
    return 0


@call("nvmlDeviceGetName", needs_context=False)
def name(runtime: Runtime, _device: int, out: int, room: Int) -> None:
    _store_text(runtime, out, room, runtime.device.gpu.title)


@call("nvmlDeviceGetUUID", needs_context=False)
def uuid(runtime: Runtime, _device: int, out: int, room: Int) -> None:
    _store_text(runtime, out, room, _UUID)


@call("nvmlSystemGetDriverVersion", needs_context=False)
def driver_version(runtime: Runtime, out: int, room: Int) -> None:
    _store_text(runtime, out, room, _DRIVER_VERSION)


@call("nvmlSystemGetCudaDriverVersion", needs_context=False)
def cuda_version(runtime: Runtime, out: int) -> None:
    runtime.store(out, "i", _CUDA_VERSION)


@call("nvmlDeviceGetCudaComputeCapability", needs_context=False)
def capability(runtime: Runtime, _device: int, out_major: int, out_minor: int) -> None:
    for out, number in zip((out_major, out_minor), divmod(number_of(runtime.device.gpu.arch), 10), strict=True):
        runtime.store(out, "i", number)


@call("nvmlDeviceGetMemoryInfo", needs_context=False)
def memory(runtime: Runtime, _device: int, out: int) -> None:
    total, free = runtime.device.total_bytes, runtime.device.free_bytes
    if runtime.fetch(out, "I") == (_MEMORY_V2,):
        runtime.store(out, "IQQQQ", _MEMORY_V2, total, 0, free, total - free)
    else:
        runtime.store(out, "QQQ", total, free, total - free)


@call("nvmlDeviceGetComputeRunningProcesses", needs_context=False)
def processes(runtime: Runtime, _device: int, out_count: int) -> None:
    runtime.store(out_count, "I", 0)


def _store_text(runtime: Runtime, out: int, room: int, text: str) -> None:
    runtime.host.write(out, text.encode()[: max(room - 1, 0)] + b"\0")
