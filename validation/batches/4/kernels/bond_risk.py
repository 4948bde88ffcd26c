from math import ceil

import numpy as np
from launch import Buffer, Launch

N = 750_000


def launches():
    curve = Buffer("f64", 122, lambda rng: 0.02 + 0.005 * np.log1p(np.arange(122) / 4))
    accrued, book = Buffer("f64", N, lambda rng: rng.spawn(1)[0].random(N)), Buffer("f64", N)
    for label, order in (("booked", np.asarray), ("by_maturity", np.sort)):
        coupons = Buffer("i32", N, lambda rng, order=order: order(1 + 60 * rng.random(N) ** 2))
        args = np.int32(N), coupons, book, accrued, curve, book, book
        yield Launch(f"bond_risk/{label}", "bond_risk", (ceil(N / 128),), (128,), args, "compute", sweep="bond_risk")
