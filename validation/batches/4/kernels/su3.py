import numpy as np
from launch import Buffer, Launch

SITES = 24**3 * 64


def launches():
    for label, strides, kind in (("by_site", (9, 1), "strided"), ("by_element", (1, SITES), "stream")):
        args = *map(np.int32, (SITES, *strides)), *[Buffer("f64", 18 * SITES)] * 3
        yield Launch(f"su3/{label}", "su3", (SITES // 128,), (128,), args, kind, sweep="su3")
