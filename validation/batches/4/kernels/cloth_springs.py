from math import ceil

import numpy as np
from launch import Buffer, Launch

SIDE = 700
SPRINGS = 3 * (SIDE - 1) ** 2


def ends(_rng):
    first = np.arange(SIDE**2).reshape(SIDE, SIDE)[:-1, :-1].reshape(-1, 1)
    return first + np.array([0, 1, 0, SIDE, 0, SIDE + 1])


def launches():
    vectors = Buffer("f32", 3 * SIDE**2)
    args = np.int32(SPRINGS), np.float32(40), Buffer("i32", 2 * SPRINGS, ends), Buffer("f32", SPRINGS), vectors, vectors
    yield Launch("cloth_springs/side700", "cloth_springs", (ceil(SPRINGS / 256),), (256,), args, "atomic")
