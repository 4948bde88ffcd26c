"""Decodes a folder's kernels module by module, which is quicker than each when its capture is loaded."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from warpgauge.kernel.load import cache_kernels
from warpgauge.launch.captures.reading import peek_manifest, read_module
from warpgauge.launch.captures.shared import shared_path


class Module(NamedTuple):
    capture: Path  # one of those that share it
    name: str
    arch: str
    symbols: set[str]


def shared_modules(captures: Iterable[Path]) -> list[Module]:
    found: dict[tuple[str, str], Module] = {}
    for path in captures:
        if (described := peek_manifest(path)) and described.module:
            key = described.module, described.arch
            found.setdefault(key, Module(path, *key, set())).symbols.add(described.symbol)
    return list(found.values())


def cache_module(module: Module) -> None:
    cache_kernels(read_module(shared_path(module.capture, module.name)), sorted(module.symbols), module.arch)
