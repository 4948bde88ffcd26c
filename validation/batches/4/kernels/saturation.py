from math import ceil

import numpy as np
from launch import Buffer, Launch

COLUMNS, LEVELS = 81_920, 60
N = COLUMNS * LEVELS


def profile(top, bottom):
    return Buffer("f32", N, lambda rng: np.repeat(np.linspace(top, bottom, LEVELS, dtype=np.float32), COLUMNS))


def water(rng):
    """Humidity comes in patches of 20 columns."""
    typical = np.geomspace(1e-4, 1.3e-2, LEVELS)[:, None]
    return np.repeat(typical * rng.uniform(0.2, 1.2, (LEVELS, COLUMNS // 20)), 20)


def launches():
    args = np.int32(N), profile(2e4, 1e5), profile(220, 292), Buffer("f32", N, water), *[Buffer("f32", N)] * 2
    yield Launch("saturation/levels60", "saturation", (ceil(N / 128),), (128,), args, "stream")
