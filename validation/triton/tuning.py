"""How much is lost by timing only the three configurations that `warpgauge.prune` leaves to Triton's autotuner.

python tuning.py [--gpu h200]    # needs no GPU
python tuning.py --record        # times every configuration on this machine's card, into tuning-CARD.json
"""

import argparse
import itertools
import json
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import triton
import triton.language as tl
from kernels import matmul

import warpgauge
from warpgauge.gpu.description import matching_gpu

HERE = Path(__file__).parent
TOP, ROUNDS = 3, 3


@triton.jit
def softmax(x, out, cols, BLOCK: tl.constexpr):
    """Of one row, in two passes of BLOCK columns at a time."""
    first, at = tl.program_id(0) * cols, tl.arange(0, BLOCK)
    top = tl.full((BLOCK,), -1.0e30, tl.float32)
    mass = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, cols, BLOCK):
        values = tl.load(x + first + start + at, start + at < cols, -1.0e30).to(tl.float32)
        new_top = tl.maximum(top, values)
        mass = mass * tl.exp(top - new_top) + tl.exp(values - new_top)
        top = new_top
    largest = tl.max(top, 0)
    scale = 1 / tl.sum(mass * tl.exp(top - largest), 0)
    for start in range(0, cols, BLOCK):
        values = tl.load(x + first + start + at, start + at < cols).to(tl.float32)
        tl.store(out + first + start + at, tl.exp(values - largest) * scale, start + at < cols)


TILES = [(64, 64, 4), (64, 128, 4), (128, 64, 4), (128, 128, 4), (128, 128, 8), (128, 256, 8), (256, 128, 8)]
PRODUCTS = [
    triton.Config({"BM": rows, "BN": columns, "BK": depth, "GROUP": 4}, num_warps=warps, num_stages=stages)
    for (rows, columns, warps), (depth, stages) in itertools.product(TILES, [(32, 4), (64, 3), (64, 4)])
]
ROWS = [
    triton.Config({"BLOCK": block}, num_warps=warps)
    for block, warps in itertools.product((256, 1024, 2048, 4096, 8192), (1, 2, 4, 8, 16))
    if 1 <= block // (32 * warps) <= 64
]


class Case(NamedTuple):
    name: str
    kernel: Any
    configs: list[triton.Config]
    grid: Callable[[dict[str, int]], tuple[int]]
    buffers: list[int]  # their elements, which are halves
    numbers: list[int]


def cases() -> Iterator[Case]:
    def tiles(meta: dict[str, int]) -> tuple[int]:
        return (meta["M"] // meta["BM"] * meta["N"] // meta["BN"],)

    for m, n, k in ((4096, 4096, 4096), (1024, 1024, 4096), (8192, 2048, 512)):
        yield Case(f"matmul {m}x{n}x{k}", matmul, PRODUCTS, tiles, [m * k, k * n, m * n], [m, n, k])
    for rows, cols in ((4096, 8192), (32768, 1024), (256, 65536)):
        yield Case(f"softmax {rows}x{cols}", softmax, ROWS, lambda _, rows=rows: (rows,), [rows * cols] * 2, [cols])


def times_us(case: Case) -> dict[str, float]:
    """As the autotuner takes them, and the median of some rounds."""
    import torch

    args = [*(torch.rand(x, device="cuda", dtype=torch.float16) for x in case.buffers), *case.numbers]

    def once(config: triton.Config) -> float:
        def launch() -> None:
            case.kernel[case.grid](*args, **config.all_kwargs())

        return 1e3 * triton.testing.do_bench(launch, warmup=2, rep=12, return_mode="median")

    rounds = [[once(x) for x in case.configs] for _ in range(ROUNDS)]
    return {str(x): round(statistics.median(own), 2) for x, *own in zip(case.configs, *rounds, strict=True)}


def record() -> None:
    import torch

    gpu = matching_gpu(torch.cuda.get_device_name())
    found = {case.name: times_us(case) for case in cases()}
    (HERE / f"tuning-{gpu.name if gpu else 'other'}.json").write_text(json.dumps(found, indent=1) + "\n")


def score(gpu: str) -> None:
    measured = json.loads((HERE / f"tuning-{gpu}.json").read_text())
    print(f"{'':24} configurations   best, us   loss of the top {TOP}   of the first   of the median one")
    for case in cases():
        tuner = warpgauge.prune(TOP, gpu=gpu)(triton.autotune(case.configs, [])(case.kernel))
        args = dict(zip(case.kernel.arg_names, [*(f"f16:{x}" for x in case.buffers), *case.numbers], strict=False))
        times = measured[case.name]
        kept = [times[str(x)] for x in tuner.early_config_prune(case.configs, args, grid=case.grid)]
        best = min(times.values())
        losses = "".join(f"{x / best - 1:17.1%}" for x in (min(kept), kept[0], statistics.median(times.values())))
        print(f"{case.name:24} {len(kept):8} of {len(times):2} {best:10.1f}{losses}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--gpu", default="h100")
    options = parser.parse_args()
    record() if options.record else score(options.gpu)
