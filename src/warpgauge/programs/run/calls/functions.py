"""Questions about a kernel, and its settings."""

from __future__ import annotations

import functools

from cuda.bindings.runtime import cudaFuncAttribute

from warpgauge.gpu.occupancy import WARP_THREADS
from warpgauge.kernel.cubin import read_cubin
from warpgauge.kernel.generations import number_of
from warpgauge.kernel.records import Kernel
from warpgauge.programs.run.calls.occupancy import resident_blocks
from warpgauge.programs.run.calls.runtime import Function, Runtime
from warpgauge.programs.run.calls.table import Int, call, require

_USER_CONSTANT_BANK = 3
_CLUSTER_AXES = (
    cudaFuncAttribute.cudaFuncAttributeRequiredClusterWidth,
    cudaFuncAttribute.cudaFuncAttributeRequiredClusterHeight,
    cudaFuncAttribute.cudaFuncAttributeRequiredClusterDepth,
)
_CLUSTER_POLICIES = range(3)  # cudaClusterSchedulingPolicy


@call("__cudaGetKernel", "cudaGetKernel", "cudaGetFuncBySymbol", needs_context=False)
def kernel_handle(runtime: Runtime, out: int, address: int) -> None:
    runtime.function(address)
    runtime.store(out, "P", address)


@call("cudaFuncGetAttributes")
def attributes(
    runtime: Runtime, address: int, shared: int, constant: int, local: int, threads: int, registers: int, ptx: int,
    binary: int, dynamic_shared: int, carveout: int, needs_cluster: int, cluster_x: int, cluster_y: int,
    cluster_z: int, cluster_policy: int, large_clusters: int,
) -> None:  # fmt: skip
    sizes = shared, constant, local
    outs = (
        threads, *sizes, registers, ptx, binary, 0, dynamic_shared, carveout, needs_cluster, cluster_x, cluster_y,
        cluster_z, large_clusters, cluster_policy,
    )  # fmt: skip
    for out, value in zip(outs, attribute_values(runtime, runtime.function(address)), strict=True):
        runtime.store_if_wanted(out, "N" if out in sizes else "i", value)


def attribute_values(runtime: Runtime, function: Function) -> tuple[int, ...]:
    """In the order of CUfunction_attribute."""
    kernel = function.kernel
    constant_bytes = len(kernel.constant_banks.get(_USER_CONSTANT_BANK, b""))
    return (
        _max_threads(runtime, function), kernel.static_shared_bytes, constant_bytes, kernel.stack_bytes,
        kernel.registers, _ptx_version(kernel), number_of(kernel.arch), 0, function.max_dynamic_shared_bytes,
        function.carveout_percent, function.needs_cluster, *function.required_cluster, function.allows_large_clusters,
        function.cluster_policy,
    )  # fmt: skip


@call("cudaFuncSetAttribute", "cudaKernelSetAttributeForDevice")
def set_attribute(runtime: Runtime, address: int, attribute: Int, value: Int) -> None:
    function, limits = runtime.function(address), runtime.device.gpu.limits
    function.accepted.clear()
    if attribute == cudaFuncAttribute.cudaFuncAttributeMaxDynamicSharedMemorySize:
        most = limits.shared_bytes_per_sm - limits.reserved_shared_bytes - function.kernel.static_shared_bytes
        require(0 <= value <= most)
        function.opted_shared_bytes = value
    elif attribute == cudaFuncAttribute.cudaFuncAttributePreferredSharedMemoryCarveout:
        require(-1 <= value <= 100)
        function.carveout_percent = value
    elif attribute in _CLUSTER_AXES:
        axis = _CLUSTER_AXES.index(attribute)
        compiled = function.kernel.cluster
        require(value == compiled[axis] if compiled else value >= 0)
        function.opted_cluster[axis] = value
    elif attribute == cudaFuncAttribute.cudaFuncAttributeNonPortableClusterSizeAllowed:
        function.allows_large_clusters = int(bool(value))
    else:
        require(attribute == cudaFuncAttribute.cudaFuncAttributeClusterSchedulingPolicyPreference)
        require(value in _CLUSTER_POLICIES)
        function.cluster_policy = value
        if value:
            runtime.not_covered("cudaFuncAttributeClusterSchedulingPolicyPreference")


@call("cudaFuncSetCacheConfig", "cudaFuncSetSharedMemConfig")
def set_preference(runtime: Runtime, address: int, preference: Int) -> None:
    runtime.function(address)
    require(0 <= preference <= 3)


@call("cudaFuncGetName")
def name(runtime: Runtime, out: int, address: int) -> None:
    runtime.store(out, "P", runtime.text(runtime.function(address).symbol))


@call("cudaFuncGetParamInfo")
def parameter_info(runtime: Runtime, address: int, index: int, out_offset: int, out_size: int) -> None:
    parameters = runtime.function(address).kernel.parameters
    require(index < len(parameters))
    runtime.store(out_offset, "N", parameters[index].offset)
    if out_size:
        runtime.store(out_size, "N", parameters[index].size)


@functools.cache
def _ptx_version(kernel: Kernel) -> int:
    """The architecture that the source was compiled for, by which CUB's host code chooses its kernels' shapes."""
    return read_cubin(kernel.cubin).virtual_arch or number_of(kernel.arch)


def _max_threads(runtime: Runtime, function: Function) -> int:
    most = function.kernel.max_threads or runtime.device.gpu.limits.max_threads_per_block
    fitting = (threads for threads in range(most, 0, -WARP_THREADS) if resident_blocks(runtime, function, threads, 0))
    return next(fitting, 0)
