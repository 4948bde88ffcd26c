"""A grouped cross-correlation in any number of dimensions, and its gradients, as a product for each tap of the filter.

Images have the dimensions batch, channels and space. A filter has output channels, a group's input channels and space.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]
_Index = tuple[Any, ...]


class Geometry(NamedTuple):
    strides: Shape
    dilations: Shape
    padding_before: Shape
    padding_after: Shape

    def padded(self, images: np.ndarray) -> np.ndarray:
        return np.pad(images, [(0, 0), (0, 0), *zip(self.padding_before, self.padding_after, strict=True)])

    def taps(self, filter_shape: Shape, output_shape: Shape) -> Iterator[tuple[_Index, _Index]]:
        """Each tap's index in the filter, and that of the padded pixels which it meets."""
        for tap in np.ndindex(filter_shape[2:]):
            axes = zip(tap, self.dilations, self.strides, output_shape[2:], strict=True)
            yield (..., *tap), (..., *(slice(at * gap, at * gap + size * step, step) for at, gap, step, size in axes))


def convolve(x: np.ndarray, w: np.ndarray, y_shape: Shape, geometry: Geometry) -> np.ndarray:
    groups, padded = x.shape[1] // w.shape[1], geometry.padded(x)
    y = np.zeros(y_shape, x.dtype)
    for tap, window in geometry.taps(w.shape, y_shape):
        y += (_weights(w[tap], groups) @ _pixels(padded[window], groups)).reshape(y_shape)
    return y


def data_gradient(dy: np.ndarray, w: np.ndarray, x_shape: Shape, geometry: Geometry) -> np.ndarray:
    groups, padded = x_shape[1] // w.shape[1], geometry.padded(np.zeros(x_shape, dy.dtype))
    for tap, window in geometry.taps(w.shape, dy.shape):
        padded[window] += (_weights(w[tap], groups).mT @ _pixels(dy, groups)).reshape(*x_shape[:2], *dy.shape[2:])
    inside = (slice(start, start + size) for start, size in zip(geometry.padding_before, x_shape[2:], strict=True))
    index: _Index = (..., *inside)
    return padded[index]


def filter_gradient(x: np.ndarray, dy: np.ndarray, w_shape: Shape, geometry: Geometry) -> np.ndarray:
    groups, padded = x.shape[1] // w_shape[1], geometry.padded(x)
    dw = np.zeros(w_shape, x.dtype)
    for tap, window in geometry.taps(w_shape, dy.shape):
        dw[tap] = (_pixels(dy, groups) @ _pixels(padded[window], groups).mT).sum(0).reshape(w_shape[:2])
    return dw


def _weights(of_tap: np.ndarray, groups: int) -> np.ndarray:
    return np.ascontiguousarray(of_tap).reshape(groups, -1, of_tap.shape[1])


def _pixels(images: np.ndarray, groups: int) -> np.ndarray:
    return np.ascontiguousarray(images).reshape(len(images), groups, images.shape[1] // groups, -1)
