from math import ceil

import numpy as np
from launch import Buffer, Launch


def launches():
    n = 16 * 21 * 90 * 160
    args = np.int32(n // 2), *map(np.float32, (7.5, 0.98, 0.05)), *[Buffer("f16", n)] * 3
    yield Launch("guided_step/video", "guided_step", (ceil(n / 512),), (256,), args, "stream")
