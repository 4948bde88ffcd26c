from math import ceil

import numpy as np
from launch import Buffer, Launch


def launches():
    paths, steps = 1_000_000, 252
    args = np.int32(paths), np.int32(steps), np.float32(1 / steps), np.float32(-0.7), Buffer("f32", paths)
    yield Launch("heston/daily", "heston", (ceil(paths / 256),), (256,), args, "compute")
