import numpy as np
from launch import Buffer, Launch

ACROSS, DOWN, N = 80, 45, 250_000


def centres(rng):
    return rng.beta(1.6, 1.6, (N, 2)) * [16 * (ACROSS - 1), 16 * (DOWN - 1)] + 8


def tiles(rng):
    """The four tiles nearest to each Gaussian."""
    x, y = ((centres(rng) - 8) // 16).astype(np.int64).T
    return ((y * ACROSS + x)[:, None] + [0, 1, ACROSS, ACROSS + 1]).ravel()


def starts(rng):
    return np.concatenate(([0], np.cumsum(np.bincount(tiles(rng), minlength=ACROSS * DOWN))))


def conics(rng):
    a, c = rng.uniform(1, 4, (2, N)) ** -2
    return np.stack((a, rng.uniform(-0.5, 0.5, N) * np.sqrt(a * c), c, rng.uniform(0.05, 0.95, N)), axis=1)


def launches():
    ids = Buffer("i32", 4 * N, lambda rng: np.argsort(tiles(rng), kind="stable") // 4)
    scene = Buffer("f32", 2 * N, centres), Buffer("f32", 4 * N, conics), Buffer("f32", 3 * N)
    args = Buffer("i32", ACROSS * DOWN + 1, starts), ids, *scene, Buffer("f32", 3 * 256 * ACROSS * DOWN)
    yield Launch("splat/720p", "splat", (ACROSS, DOWN), (16, 16), args, "shared")
