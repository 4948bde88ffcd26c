from math import ceil

import numpy as np
from launch import Buffer, Launch

N, ANGLES, BINS = 110_000, 180, 4416


def points(rng):
    y, x = np.divmod(np.sort(rng.choice(1920 * 1080, N, replace=False)), 1920)
    return np.stack((x, y), axis=1)


def launches():
    args = *map(np.int32, (N, ANGLES, BINS)), Buffer("i16", 2 * N, points), Buffer("i32", ANGLES * BINS)
    yield Launch("hough/points", "hough_points", (ceil(N / 256),), (256,), args, "atomic", sweep="hough")
    yield Launch("hough/angles", "hough_angles", (ANGLES,), (1024,), args, "atomic", 4 * BINS, sweep="hough")
