import numpy as np
from launch import Buffer, Launch

EXPERTS, N, K = 16, 1408, 2048


def routing(tokens, tiles):
    """Every token goes to two experts, and the tiles are in the experts' order."""
    token = Buffer("i32", tiles * 64, lambda rng: rng.permutation(tiles * 64) % tokens)
    return token, Buffer("i32", tiles, lambda rng: np.arange(tiles) * EXPERTS // tiles)


def launches():
    for tokens in (512, 6144):
        tiles = 2 * tokens // 64
        data = Buffer("f16", tokens * K), Buffer("f16", EXPERTS * N * K), Buffer("f16", tiles * 64 * N)
        args = np.int32(N), np.int32(K), *routing(tokens, tiles), *data
        yield Launch(f"moe_gemm/tokens{tokens}", "moe_gemm", (N // 128, tiles), (128,), args, "tensor")
