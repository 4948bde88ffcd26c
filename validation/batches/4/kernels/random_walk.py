from math import ceil

import numpy as np
from launch import Buffer, Launch

N, WALKERS, STEPS = 1_200_000, 50_000, 40


def launches():
    degrees = 1 + np.arange(N) % 19
    edges = int(degrees.sum())
    start = Buffer("i32", N + 1, lambda rng: np.concatenate(([0], np.cumsum(rng.permutation(degrees)))))
    target = Buffer("i32", edges, lambda rng: rng.integers(0, N, edges, dtype=np.int32))
    args = np.int32(WALKERS), np.int32(STEPS), start, target, Buffer("i32", WALKERS * STEPS)
    yield Launch("random_walk/steps40", "random_walk", (ceil(WALKERS / 128),), (128,), args, "irregular")
