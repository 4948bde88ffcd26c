from math import ceil

import numpy as np
from launch import Buffer, Launch


def launches():
    for label, images, side, kind in (("one", 1, 224, "small"), ("batch48", 48, 336, "strided")):
        n = images * 3 * side**2
        args = np.int64(n), np.int32(side), np.int32(14), Buffer("f32", n), Buffer("bf16", n)
        yield Launch(f"patchify/{label}", "patchify", (ceil(n / 256),), (256,), args, kind)
