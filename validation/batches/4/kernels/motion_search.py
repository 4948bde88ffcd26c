import numpy as np
from launch import Buffer, Launch


def pixels(n):
    return Buffer("u8", n, lambda rng: rng.integers(16, 236, n, dtype=np.uint8))


def launches():
    args = np.int32(1920 // 4), pixels(1920 * 1088), pixels(1952 * 1120), Buffer("u32", 120 * 68)
    yield Launch("motion_search/1080p", "motion_search", (120, 68), (256,), args, "shared")
