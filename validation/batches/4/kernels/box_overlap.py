from math import ceil

import numpy as np
from launch import Buffer, Launch

N = 6000


def boxes(rng):
    corner = rng.uniform(0, 1000, (N, 2))
    return np.hstack((corner, corner + rng.uniform(20, 300, (N, 2))))


def launches():
    tiles = ceil(N / 64)
    args = np.int32(N), np.float32(0.7), Buffer("f32", 4 * N, boxes), Buffer("u64", N * tiles)
    yield Launch("box_overlap/boxes6000", "box_overlap", (tiles, tiles), (64,), args, "compute")
