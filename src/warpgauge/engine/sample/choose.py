"""Which blocks to run. A block's index counts along x first, then y, then z."""

import itertools
import math

import numpy as np

Shape = tuple[int, int, int]

_GOLDEN = (math.sqrt(5) - 1) / 2
# An edge or a corner with a smaller share of the grid than this is taken to be like the interior.
_NEGLIGIBLE_SHARE = 0.002


def linear(coordinates: np.ndarray, grid: Shape) -> np.ndarray:
    return coordinates[..., 0] + grid[0] * (coordinates[..., 1] + grid[1] * coordinates[..., 2])


def coordinates(blocks: np.ndarray, grid: Shape) -> np.ndarray:
    return np.stack([blocks % grid[0], blocks // grid[0] % grid[1], blocks // (grid[0] * grid[1])], axis=-1)


def _inner(size: int) -> range:
    """An axis without its two ends. One of three blocks or fewer is all interior."""
    return range(1, size - 1) if size > 3 else range(size)


def interior_size(grid: Shape) -> int:
    return math.prod(len(_inner(size)) for size in grid)


def spread(count: int, start: int, stop: int) -> np.ndarray:
    """Places `start` to `stop` of an order of the numbers below `count`.

    The order steps by the golden ratio, so however early it is cut, its numbers are spread evenly.
    """
    step = next(x for x in itertools.count(round(count * _GOLDEN)) if math.gcd(x, count) == 1)
    places = np.arange(start, min(stop, count), dtype=np.int64 if count * stop < 1 << 62 else object)
    return ((count // 2 + places * step) % count).astype(np.int64)


def interior(grid: Shape, start: int, stop: int) -> np.ndarray:
    """Places `start` to `stop` of an order of the blocks off the grid's edges."""
    axes = [_inner(size) for size in grid]
    places = spread(interior_size(grid), start, stop)
    x, y, z = map(len, axes)
    return linear(coordinates(places, (x, y, z)) + [axis.start for axis in axes], grid)


def edges(grid: Shape) -> dict[int, int]:
    """One block of each face, edge and corner that matters, with the number of blocks that it stands for."""
    blocks = math.prod(grid)
    parts = [[range(1), _inner(size), range(size - 1, size)] if size > 3 else [range(size)] for size in grid]
    chosen = {0: 0, blocks - 1: 0}  # where a wrong size shows
    for axes in itertools.product(*parts):
        count = math.prod(map(len, axes))
        middle = int(linear(np.array([x[len(x) // 2] for x in axes]), grid))
        if list(axes) != [_inner(size) for size in grid] and (count >= _NEGLIGIBLE_SHARE * blocks or middle in chosen):
            chosen[middle] = count
    return chosen


def one_sms_blocks(blocks: int, sms: int, resident: int, count: int) -> np.ndarray:
    """`count` blocks like those that the busiest SM is given.

    The first wave is dealt to the SMs in turn, and after it each SM takes the next block when it has room. So the SM
    gets one of each round of `sms` blocks, from anywhere in it. If it has more waves than asked for, they are spread.
    """
    rounds = -(-blocks // sms)
    waves = -(-count // resident)
    position = np.arange(count)
    round_of = position + ((rounds - count) * (2 * (position // resident) + 1)) // (2 * waves)
    drift = np.where(round_of < resident, 0, (round_of * round_of * 7919 + round_of * 104729) % sms)
    in_last_round = blocks - (rounds - 1) * sms
    return round_of * sms + (in_last_round // 2 + drift) % np.where(round_of == rounds - 1, in_last_round, sms)
