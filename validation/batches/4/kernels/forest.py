import numpy as np
from launch import Buffer, Launch

ROWS, FEATURES, TREES, DEPTH = 200_704, 54, 100, 8
NODES = TREES * 2 << DEPTH


def nodes(rng):
    feature = rng.integers(0, FEATURES, NODES, dtype=np.int32)
    return np.stack((feature, rng.uniform(0.1, 0.9, NODES).astype(np.float32).view(np.int32)), axis=1)


def launches():
    x = Buffer("f32", ROWS * FEATURES, lambda rng: rng.random(ROWS * FEATURES, np.float32))
    args = *map(np.int32, (FEATURES, TREES, DEPTH)), Buffer("i32", 2 * NODES, nodes), x, Buffer("f32", ROWS)
    for label, shared in (("direct", 0), ("staged", 128 * FEATURES * 4)):
        grid = (ROWS // 128,)
        yield Launch(f"forest/{label}", f"forest_{label}", grid, (128,), args, "irregular", shared, sweep="forest")
