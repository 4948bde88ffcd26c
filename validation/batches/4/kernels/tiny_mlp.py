import numpy as np
from launch import Buffer, Launch

SAMPLES, LAYERS = 1280 * 720, 6


def launches():
    weights = Buffer("f16", LAYERS * 4096, lambda rng: rng.normal(0, 0.18, LAYERS * 4096))
    args = np.int32(LAYERS), Buffer("f16", SAMPLES * 64), weights, Buffer("f16", SAMPLES * 64)
    yield Launch("tiny_mlp/layers6", "tiny_mlp", (SAMPLES // 128,), (128,), args, "tensor")
