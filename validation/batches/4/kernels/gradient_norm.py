import numpy as np
from launch import Buffer, Launch


def launches():
    n = 4096 * 14_336
    args = np.int32(n // 8), Buffer("bf16", n), Buffer("f32", 1)
    yield Launch("gradient_norm/59m", "gradient_norm", (640,), (512,), args, "stream")
