"""A block that synchronises with its cluster is run with the whole cluster, and the others' logs are then left out."""

from __future__ import annotations

import numpy as np

Shape = tuple[int, int, int]


def with_peers(blocks: np.ndarray, grid: Shape, cluster: Shape) -> np.ndarray:
    """The clusters of `blocks`, in the order in which they first appear, and each in the order of its ranks."""
    places = np.stack(np.unravel_index(blocks, grid, order="F"), -1)
    corners = np.ravel_multi_index(tuple((places - places % cluster).T), grid, order="F")
    members = np.unravel_index(np.arange(np.prod(cluster)), cluster, order="F")
    first = np.sort(np.unique(corners, return_index=True)[1])
    return (corners[first, None] + np.ravel_multi_index(members, grid, order="F")).ravel()


def dispatched(places: np.ndarray, grid: Shape, cluster: Shape) -> np.ndarray:
    """The blocks at these places in the order of dispatch, which goes cluster by cluster."""
    numbers, ranks = np.divmod(places, np.prod(cluster))
    corners = np.unravel_index(numbers, np.floor_divide(grid, cluster), order="F")
    members = np.unravel_index(ranks, cluster, order="F")
    return np.ravel_multi_index([x * n + y for x, n, y in zip(corners, cluster, members, strict=True)], grid, order="F")


def of_blocks(records: np.ndarray, ran: np.ndarray, wanted: np.ndarray, warps_per_block: int) -> np.ndarray:
    """The records of the `wanted` among the blocks that `ran`, with their warps numbered as if only those had."""
    if np.array_equal(ran, wanted):
        return records
    order = np.argsort(ran)
    positions = np.full(ran.size, -1)
    positions[order[np.searchsorted(ran, wanted, sorter=order)]] = np.arange(wanted.size)
    block, warp = np.divmod(records["warp"], warps_per_block)
    kept = positions[block] >= 0
    records = records[kept]
    records["warp"] = (positions[block] * warps_per_block + warp)[kept]
    return records
