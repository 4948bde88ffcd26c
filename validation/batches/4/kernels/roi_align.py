from math import ceil

import numpy as np
from launch import Buffer, Launch

REGIONS, CHANNELS, HEIGHT, WIDTH = 1000, 256, 100, 152


def boxes(rng):
    size = rng.uniform(7, 30, (REGIONS, 2))
    return np.hstack((rng.random((REGIONS, 2)) * ([WIDTH, HEIGHT] - size), size))


def launches():
    n = REGIONS * CHANNELS * 49
    data = Buffer("f32", 4 * REGIONS, boxes), Buffer("f32", CHANNELS * HEIGHT * WIDTH), Buffer("f32", n)
    args = *map(np.int32, (n, CHANNELS, HEIGHT, WIDTH)), *data
    yield Launch("roi_align/regions1000", "roi_align", (ceil(n / 512),), (512,), args, "irregular")
