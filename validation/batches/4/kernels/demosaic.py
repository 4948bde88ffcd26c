from math import ceil

import numpy as np
from launch import Buffer, Launch


def launches():
    for label, width, height, kind in (("vga", 640, 480, "small"), ("24mp", 6000, 4000, "stream")):
        args = np.int32(width), np.int32(height), Buffer("u16", width * height), Buffer("u8", 4 * width * height)
        yield Launch(f"demosaic/{label}", "demosaic", (ceil(width / 32), height // 8), (32, 8), args, kind)
