"""Compiles the benchmarks' kernels."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from warpgauge.device.sources import compile_source
from warpgauge.errors import WarpgaugeError
from warpgauge.kernel import cache


def cubin_path(source: Path, arch: str) -> Path:
    return cache.file_of(f"{source.stem}.cubin", compile_source(source, arch))


def compile_all(sources: Iterable[Path], arch: str) -> None:
    """Fills the cache, on all cores. A source that does not compile fails its own benchmark later."""

    def attempt(source: Path) -> None:
        with contextlib.suppress(WarpgaugeError):
            compile_source(source, arch)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(attempt, set(sources)))
