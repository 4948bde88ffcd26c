import numpy as np
from launch import Buffer, Launch


def launches():
    for label, n, bits, blocks, kind in (("page", 20_000, 11, 79, "small"), ("column", 30_000_000, 7, 2112, "stream")):
        words = n * bits // 32 + 2
        packed = Buffer("u32", words, lambda rng, words=words: rng.integers(0, 2**32, words, dtype=np.uint32))
        args = np.int32(n), np.int32(bits), packed, Buffer("i64", 2**bits), Buffer("i64", n)
        yield Launch(f"dictionary_decode/{label}", "dictionary_decode", (blocks,), (256,), args, kind)
