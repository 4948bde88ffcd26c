"""The driver API's virtual memory, by which PyTorch's expandable segments grow.

A reserved range is one allocation that takes no memory. What is mapped into it counts instead. A kernel that strays
into a part that is not mapped is not caught.
"""

from __future__ import annotations

from dataclasses import dataclass

from warpgauge.programs.run.calls.runtime import Runtime
from warpgauge.programs.run.calls.table import call, require
from warpgauge.programs.run.memory import Refused

_GRANULARITY_BYTES = 2 << 20


@dataclass
class Physical:
    size_bytes: int
    address: int = 0  # where it was mapped
    is_mapped: bool = False
    is_released: bool = False


@call("cuMemGetAllocationGranularity", needs_context=False)
def granularity(runtime: Runtime, out: int) -> None:
    runtime.store(out, "N", _GRANULARITY_BYTES)


@call("cuMemAddressReserve", needs_context=False)
def reserve(runtime: Runtime, out: int, size: int) -> None:
    require(size and not size % _GRANULARITY_BYTES)
    runtime.store(out, "P", runtime.device.reserve(size))


@call("cuMemAddressFree", needs_context=False)
def free_range(runtime: Runtime, address: int) -> None:
    runtime.device.free(address)


@call("cuMemCreate", needs_context=False)
def create(runtime: Runtime, out: int, size: int) -> None:
    require(size and not size % _GRANULARITY_BYTES)
    require(size <= runtime.device.free_bytes, "MemoryAllocation")
    runtime.device.memory.count("device", size)
    runtime.store(out, "Q", runtime.keep(Physical(size)))


@call("cuMemMap", needs_context=False)
def map_memory(runtime: Runtime, address: int, size: int, offset: int, handle: int) -> None:
    physical = runtime.find(handle, Physical, "InvalidValue")
    require(not offset and size <= physical.size_bytes and runtime.kind_of(address) and address not in runtime.mapped)
    if physical.address not in (0, address):  # its contents would have to follow it
        runtime.device.cannot_answer("cuMemMap (of memory that has had another address)")
    physical.address, physical.is_mapped = address, True
    runtime.mapped[address] = handle


@call("cuMemSetAccess", needs_context=False)
def set_access(runtime: Runtime, address: int) -> None:
    require(address in runtime.mapped)


@call("cuMemUnmap", needs_context=False)
def unmap(runtime: Runtime, address: int, size: int) -> None:
    if not (starts := [x for x in runtime.mapped if address <= x < address + size]):
        raise Refused("InvalidValue")
    for handle in map(runtime.mapped.pop, starts):
        runtime.find(handle, Physical).is_mapped = False
        _free_if_unused(runtime, handle)


@call("cuMemRelease", needs_context=False)
def release(runtime: Runtime, handle: int) -> None:
    runtime.find(handle, Physical, "InvalidValue").is_released = True
    _free_if_unused(runtime, handle)


def _free_if_unused(runtime: Runtime, handle: int) -> None:
    physical = runtime.find(handle, Physical)
    if physical.is_released and not physical.is_mapped:
        runtime.device.memory.count("device", -physical.size_bytes)
        del runtime.objects[handle]
