import numpy as np
from launch import Buffer, Launch

CHANNELS = 3072


def launches():
    for label, batch, steps, kind in (("decode", 4, 1, "small"), ("prefill", 16, 600, "compute")):
        x, mix = Buffer("f16", batch * steps * CHANNELS), Buffer("f32", batch * steps * 16)
        a, state = Buffer("f32", CHANNELS * 16), Buffer("f32", batch * CHANNELS * 16)
        args = np.int32(steps), np.int32(CHANNELS), x, x, a, mix, mix, state, x
        yield Launch(f"selective_scan/{label}", "selective_scan", (CHANNELS // 128, batch), (128,), args, kind)
