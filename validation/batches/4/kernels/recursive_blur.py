from math import ceil

import numpy as np
from launch import Buffer, Launch

WIDTH, HEIGHT = 2560, 1440


def launches():
    image = Buffer("f32", WIDTH * HEIGHT)
    for label, shape in (("rows", (HEIGHT, WIDTH, WIDTH, 1)), ("columns", (WIDTH, HEIGHT, 1, WIDTH))):
        args = *map(np.int32, shape), np.float32(0.2), image, image
        yield Launch(f"recursive_blur/{label}", "recursive_blur", (ceil(shape[0] / 64),), (64,), args, "latency")
