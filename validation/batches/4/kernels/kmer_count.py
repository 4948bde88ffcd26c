from math import ceil

import numpy as np
from launch import Buffer, Launch

READS, LENGTH = 90_000, 151


def launches():
    letters = np.frombuffer(b"ACGT", np.uint8)
    bases = Buffer("u8", READS * LENGTH, lambda rng: letters[rng.integers(0, 4, READS * LENGTH, dtype=np.uint8)])
    for k in (9, 13):
        args = np.int32(READS), np.int32(LENGTH), np.int32(k), bases, Buffer("u32", 4**k)
        yield Launch(f"kmer_count/k{k}", "kmer_count", (ceil(READS / 128),), (128,), args, "atomic")
