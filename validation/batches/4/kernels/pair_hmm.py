import numpy as np
from launch import Buffer, Launch


def bases(n):
    return Buffer("u8", n, lambda rng: rng.integers(0, 4, n, dtype=np.uint8))


def launches():
    for label, pairs, kind in (("region", 320, "latency"), ("batch", 24_000, "compute")):
        length = 310
        data = bases(pairs * 128), Buffer("f32", pairs * 128), bases(pairs // 16 * length), Buffer("f32", pairs)
        args = np.int32(pairs), np.int32(length), *data
        yield Launch(f"pair_hmm/{label}", "pair_hmm", (pairs // 4,), (128,), args, kind)
