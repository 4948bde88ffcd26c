from math import ceil

import numpy as np
from launch import Buffer, Launch

N, ACTIVE = 600_000, 180_000


def launches():
    degrees = np.minimum(6 * ((np.arange(N) + 0.5) / N) ** -0.5, 300).astype(np.int64)
    edges = int(degrees.sum())
    distance = Buffer("i32", N, lambda rng: rng.spawn(1)[0].integers(0, 500, N))
    graph = (
        Buffer("i32", ACTIVE, lambda rng: rng.choice(N, ACTIVE, replace=False)),
        Buffer("i32", N + 1, lambda rng: np.concatenate(([0], np.cumsum(rng.permutation(degrees))))),
        Buffer("i32", edges, lambda rng: rng.integers(0, N, edges, dtype=np.int32)),
        Buffer("u8", edges, lambda rng: rng.integers(1, 200, edges, dtype=np.uint8)),
    )
    for lanes in (1, 8):
        args = np.int32(ACTIVE), np.int32(lanes), *graph, distance, distance, Buffer("u8", N)
        grid = (ceil(ACTIVE * lanes / 256),)
        yield Launch(f"sssp/lanes{lanes}", "sssp", grid, (256,), args, "irregular", sweep="sssp")
