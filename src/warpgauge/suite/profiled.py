"""The process that Nsight Compute watches. It runs each case once, and has a few launches of each kernel profiled."""

from __future__ import annotations

import contextlib
import pickle
import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from warpgauge.device.card import Card, open_card
from warpgauge.suite.catalog import Case
from warpgauge.suite.on_card import CardTarget, target_for

_SAMPLES = 3


def _sample_launches(gpu: CardTarget, launches: Mapping[str, int]) -> None:
    """The middles of equal parts of each kernel's launches."""
    launch, seen = gpu.launch, Counter[str]()

    def sampled(kernel: str, *args: Any, **options: Any) -> None:
        chosen = {(2 * part + 1) * launches.get(kernel, 1) // (2 * _SAMPLES) for part in range(_SAMPLES)}
        with gpu.card.profiled() if seen[kernel] in chosen else contextlib.nullcontext():
            launch(kernel, *args, **options)
        seen[kernel] += 1

    gpu.launch = sampled  # type: ignore[method-assign, assignment]


def _run(card: Card, index: int, case: Case, launches: Mapping[str, int]) -> None:
    benchmark = case.instance()
    with target_for(card, case.kind) as gpu:
        benchmark.make_input(np.random.default_rng(case.seed))
        benchmark.prepare(gpu)
        benchmark.reset(gpu)
        benchmark.run(gpu)  # a library chooses its kernels
        benchmark.reset(gpu)
        with card.profiled():
            card.hold(1, blocks=index + 1)
        if gpu.module:
            _sample_launches(gpu, launches)
        with contextlib.nullcontext() if gpu.module else card.profiled():
            benchmark.run(gpu)
        card.synchronize()


if __name__ == "__main__":
    device, work = pickle.load(sys.stdin.buffer)
    opened = open_card(device)
    for number, (each, counts) in enumerate(work):
        _run(opened, number, each, counts)
