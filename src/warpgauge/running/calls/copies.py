"""Copies and fills. Each call checks its arguments and describes its work, which is done now or by a graph."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from warpgauge.running.calls.runtime import Runtime, Work
from warpgauge.running.calls.table import Int, call, call_with_async, require
from warpgauge.running.device import Region

_HOST_TO_HOST, _TO_DEVICE, _TO_HOST, _ON_DEVICE, _DEFAULT = range(5)  # cudaMemcpyKind
_DEVICE_KINDS = ("device", "managed")
# Many short rows cost less as one span, gaps included, than with a round trip each.
_MANY_ROWS, _SHORT_PITCH_BYTES = 256, 16384


def copying(runtime: Runtime, target: Region, source: Region, direction: int, *, waits: bool) -> Work:
    """Addresses are unified, so they decide the direction. The stated one need only be possible."""
    require(_HOST_TO_HOST <= direction <= _DEFAULT, "InvalidMemcpyDirection")
    if not _size(source):
        return lambda _: None
    target_kind, source_kind = runtime.kind_of(target.address), runtime.kind_of(source.address)
    require(target_kind or direction not in (_TO_DEVICE, _ON_DEVICE))
    require(source_kind or direction not in (_TO_HOST, _ON_DEVICE))
    device = runtime.device

    def work(_: bool) -> None:
        if target_kind in _DEVICE_KINDS and source_kind in _DEVICE_KINDS:
            device.copy(target, source)
        elif target_kind in _DEVICE_KINDS:
            device.publish(source.address)
            device.upload(target, _read(runtime, source), pinned=bool(source_kind), waits=waits)
        elif source_kind in _DEVICE_KINDS:
            _write(runtime, target, device.download(source, pinned=bool(target_kind), waits=waits))
        else:
            device.synchronize()
            _write(runtime, target, _read(runtime, source))

    return work


def filling(runtime: Runtime, region: Region, value: int) -> Work:
    if not _size(region):
        return lambda _: None
    require(kind := runtime.kind_of(region.address))
    if kind in _DEVICE_KINDS:
        return lambda _: runtime.device.fill(region, value & 0xFF)
    return lambda _: _write(runtime, region, np.full(_size(region), value & 0xFF, np.uint8))


def box(address: int, pitch: int, rows: int, width: int, height: int, depth: int = 1) -> Region:
    """`rows` is the height of a whole slice of the allocation."""
    require(width <= pitch or height * depth <= 1, "InvalidPitchValue")
    require(height <= rows or depth <= 1)
    if height * depth == 1 or (width == pitch and (height == rows or depth == 1)):
        return Region(address, width * height * depth)
    return Region(address, width, height, pitch, depth, pitch * rows)


def _transfer(runtime: Runtime, target: Region, source: Region, direction: int, stream: int | None) -> None:
    _submit(runtime, copying(runtime, target, source, direction, waits=stream is None), target.address, stream)


def _submit(runtime: Runtime, work: Work, target: int, stream: int | None) -> None:
    if stream is not None:
        return runtime.enqueue(stream, work)
    work(False)
    if runtime.kind_of(target) == "managed":  # the host may read the result at once
        runtime.device.synchronize()


@call_with_async("cudaMemcpy")
def memcpy(runtime: Runtime, target: int, source: int, size: int, direction: Int, stream: int | None = None) -> None:
    _transfer(runtime, Region(target, size), Region(source, size), direction, stream)


@call_with_async("cudaMemcpy2D")
def memcpy_2d(
    runtime: Runtime, target: int, target_pitch: int, source: int, source_pitch: int, width: int, height: int,
    direction: Int, stream: int | None = None,
) -> None:  # fmt: skip
    memcpy_3d(runtime, target, target_pitch, height, source, source_pitch, height, width, height, 1, direction, stream)


@call_with_async("cudaMemcpy3D")
def memcpy_3d(
    runtime: Runtime, target: int, target_pitch: int, target_rows: int, source: int, source_pitch: int,
    source_rows: int, width: int, height: int, depth: int, direction: Int, stream: int | None = None,
) -> None:  # fmt: skip
    to = box(target, target_pitch, target_rows, width, height, depth)
    _transfer(runtime, to, box(source, source_pitch, source_rows, width, height, depth), direction, stream)


@call_with_async("cudaMemcpyPeer")
def memcpy_peer(
    runtime: Runtime, target: int, target_device: Int, source: int, source_device: Int, size: int,
    stream: int | None = None,
) -> None:  # fmt: skip
    require(target_device == source_device == 0, "InvalidDevice")
    memcpy(runtime, target, source, size, _ON_DEVICE, stream)


@call_with_async("cudaMemcpyToSymbol")
def memcpy_to_symbol(
    runtime: Runtime, symbol: int, source: int, size: int, offset: int, direction: Int, stream: int | None = None
) -> None:
    require(direction in (_TO_DEVICE, _ON_DEVICE, _DEFAULT), "InvalidMemcpyDirection")
    memcpy(runtime, _within(runtime, symbol, offset, size), source, size, direction, stream)


@call_with_async("cudaMemcpyFromSymbol")
def memcpy_from_symbol(
    runtime: Runtime, target: int, symbol: int, size: int, offset: int, direction: Int, stream: int | None = None
) -> None:
    require(direction in (_TO_HOST, _ON_DEVICE, _DEFAULT), "InvalidMemcpyDirection")
    memcpy(runtime, target, _within(runtime, symbol, offset, size), size, direction, stream)


@call("cudaGetSymbolAddress")
def symbol_address(runtime: Runtime, out: int, symbol: int) -> None:
    runtime.store(out, "P", _variable(runtime, symbol)[0])


@call("cudaGetSymbolSize")
def symbol_size(runtime: Runtime, out: int, symbol: int) -> None:
    runtime.store(out, "N", _variable(runtime, symbol)[1])


@call_with_async("cudaMemset")
def memset(runtime: Runtime, address: int, value: Int, size: int, stream: int | None = None) -> None:
    memset_3d(runtime, address, size, 1, value, size, 1, 1, stream)


@call_with_async("cudaMemset2D")
def memset_2d(
    runtime: Runtime, address: int, pitch: int, value: Int, width: int, height: int, stream: int | None = None
) -> None:
    memset_3d(runtime, address, pitch, height, value, width, height, 1, stream)


@call_with_async("cudaMemset3D")
def memset_3d(
    runtime: Runtime, address: int, pitch: int, rows: int, value: Int, width: int, height: int, depth: int,
    stream: int | None = None,
) -> None:  # fmt: skip
    require(width <= pitch or height * depth <= 1)
    _submit(runtime, filling(runtime, box(address, pitch, rows, width, height, depth), value), address, stream)


def _variable(runtime: Runtime, symbol: int) -> tuple[int, int]:
    require(symbol in runtime.variables, "InvalidSymbol")
    return runtime.device.variable(*runtime.variables[symbol])


def _within(runtime: Runtime, symbol: int, offset: int, size: int) -> int:
    address, whole = _variable(runtime, symbol)
    require(offset + size <= whole)
    return address + offset


def _size(region: Region) -> int:
    return region.width * region.height * region.depth


def _rows(region: Region) -> Iterator[int]:
    for z in range(region.depth):
        for y in range(region.height):
            yield region.address + z * region.slice_pitch + y * region.pitch


def _is_dense(region: Region) -> bool:
    return region.height * region.depth > _MANY_ROWS and region.pitch <= _SHORT_PITCH_BYTES


def _span(runtime: Runtime, region: Region) -> tuple[np.ndarray, np.ndarray]:
    """Everything from the region's first byte to its last, and the region as a view of that."""
    _, width, height, pitch, depth, slice_pitch = region
    span = runtime.host.read(region.address, (depth - 1) * slice_pitch + (height - 1) * pitch + width)
    return span, np.lib.stride_tricks.as_strided(span, (depth, height, width), (slice_pitch, pitch, 1))


def _read(runtime: Runtime, region: Region) -> np.ndarray:
    if _size(region) == region.width:
        return runtime.host.read(region.address, region.width)
    if _is_dense(region):
        return _span(runtime, region)[1].flatten()
    return np.concatenate([runtime.host.read(row, region.width) for row in _rows(region)])


def _write(runtime: Runtime, region: Region, data: np.ndarray) -> None:
    if _is_dense(region):
        span, view = _span(runtime, region)
        view[...] = data.reshape(view.shape)
        runtime.host.write(region.address, span)
    else:
        for row, part in zip(_rows(region), data.reshape(-1, region.width), strict=True):
            runtime.host.write(row, part)
