import numpy as np
from launch import Buffer, Launch


def launches():
    planes, side = 32 * 64, 56
    tiles = planes * (side // 2) ** 2
    args = np.int32(tiles), np.int32(side), Buffer("f32", planes * side**2), Buffer("f32", 16 * tiles)
    yield Launch("winograd_input/side56", "winograd_input", (tiles // 256,), (256,), args, "stream")
