from math import ceil

import numpy as np
from launch import Buffer, Launch

ROWS = 600_000
WORDS = np.frombuffer(b"special pending request package deposit regular express account slowly, careful ", np.uint64)


def launches():
    lengths = 19 + np.arange(ROWS) % 60
    size = int(lengths.sum())
    offset = Buffer("i32", ROWS + 1, lambda rng: np.concatenate(([0], np.cumsum(rng.permutation(lengths)))))
    text = Buffer("u8", size, lambda rng: rng.choice(WORDS, size // 8 + 1).view(np.uint8)[:size])
    pattern = Buffer("u8", 11, lambda rng: list(b"special req"))
    args = np.int32(ROWS), offset, text, pattern, np.int32(11), Buffer("u8", ROWS)
    yield Launch("string_like/comments", "string_like", (ceil(ROWS / 256),), (256,), args, "irregular")
