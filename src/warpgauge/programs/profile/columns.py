"""Operations on long columns of numbers."""

from collections.abc import Callable, Iterator

import numpy as np

from warpgauge.base.arrays import distinct


def mapped(values: np.ndarray, function: Callable[[int], int]) -> np.ndarray:
    """Calls the function once for each distinct value."""
    keys = distinct(values)
    return np.array([function(x) for x in keys.tolist()], np.int32)[np.searchsorted(keys, values)]


def in_order(records: np.ndarray, by: str) -> np.ndarray:
    keys = records[by]
    return records if np.all(keys[1:] >= keys[:-1]) else records.take(np.argsort(keys, kind="stable"))


def groups(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each distinct value, with the places that hold it in rising order."""
    order = np.argsort(values, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(values[order])) + 1) if len(values) else ():
        yield int(values[places[0]]), places


def last_at(times: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """For each moment, the place of the last time that is not after it; -1 where there is none."""
    return np.searchsorted(times, moments, "right") - 1


def running_at(starts: np.ndarray, ends: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """For each moment, the place of the interval around it that ends last; -1 where there is none."""
    if not len(starts):
        return np.full(len(moments), -1)
    latest_ends = np.maximum.accumulate(ends)
    started = last_at(starts, moments)
    return np.where(
        (started >= 0) & (latest_ends[started] > moments), np.searchsorted(latest_ends, latest_ends[started]), -1
    )
