"""Everyday work on CuPy's arrays."""

import cupy as cp
import cupyx.scipy.ndimage
import numpy as np

rng = np.random.default_rng(0)
x, y = (cp.asarray(rng.random(1 << 23, np.float32)) for _ in range(2))
indices = cp.asarray(rng.integers(0, x.size, 1 << 21, np.int32))
image = x.reshape(2048, 4096)
for step in (
    lambda: cp.exp(x) * y + 1,
    lambda: cp.where(x > y, x, y),
    lambda: cp.sqrt(x.astype(np.float64)),
    lambda: (x.sum(), x.argmax(), image.mean(axis=0), image.var(axis=1)),
    lambda: cp.ascontiguousarray(image.T),
    lambda: x[indices],
    lambda: x[x > 0.5],
    lambda: cp.cumsum(x),
    lambda: cp.histogram(x, 256),
    lambda: cp.searchsorted(cp.linspace(0, 1, 4096, dtype=np.float32), x),
    lambda: cupyx.scipy.ndimage.uniform_filter(image, 5),
):
    step()
cp.cuda.Device().synchronize()
