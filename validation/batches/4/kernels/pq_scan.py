import numpy as np
from launch import Buffer, Launch

N, QUERIES = 500_000, 12


def launches():
    codes = Buffer("u8", N * 32, lambda rng: rng.integers(0, 256, N * 32, dtype=np.uint8))
    args = np.int32(N), codes, Buffer("f32", QUERIES * 8192), Buffer("f32", QUERIES * N)
    for label, kind in (("global", "irregular"), ("shared", "shared")):
        yield Launch(f"pq_scan/{label}", f"pq_{label}", (64, QUERIES), (512,), args, kind, sweep="pq_scan")
