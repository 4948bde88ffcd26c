import numpy as np
from launch import Buffer, Launch

TOKENS, K = 3072, 5120


def launches():
    args = np.int32(K), Buffer("f16", TOKENS * K), Buffer("f16", 16 * K), Buffer("f32", TOKENS * 16)
    for split in (1, 16):
        grid = TOKENS // 64, split
        yield Launch(f"lora_shrink/split{split}", "lora_shrink", grid, (128,), args, "tensor", sweep="lora_shrink")
