"""Source, PTX or a cubin to a `Kernel`: compile, choose, decode."""

import contextlib
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from warpgauge.base.coded import Coded
from warpgauge.base.errors import InputError
from warpgauge.kernel import cache
from warpgauge.kernel.build import Build
from warpgauge.kernel.choose import choose, uninstantiated
from warpgauge.kernel.files import read_input
from warpgauge.kernel.instantiate import marked
from warpgauge.kernel.nvcc import compile_file
from warpgauge.kernel.options import CompileOptions, recipe_for
from warpgauge.kernel.records import Kernel
from warpgauge.kernel.source import build_source
from warpgauge.kernel.toolchain import find_tool, identity

__all__ = ["CompileOptions", "build_of", "cache_kernels", "list_kernels", "load_kernel"]

_NO_OPTIONS = CompileOptions()
_MOST_REMEMBERED = 256
_remembered: dict[str, Kernel] = {}
_remembering = threading.Lock()


def load_kernel(
    path: Path, name: str | None = None, *, arch: str = "sm_90", options: CompileOptions = _NO_OPTIONS
) -> Kernel:
    """While the files stay the same, further calls return the same object."""
    path, name = Path(path), (name or "").strip() or None
    build, instantiated = build_of(path, name, arch, options)
    key = _key(build, name, arch)
    if not (kernel := _remembered.get(key) or _from_cache(key, build)):
        kernel = _decode(path, build, name, arch, instantiated)
        _to_cache(key, build, kernel)
    with _remembering:
        if key not in _remembered and len(_remembered) >= _MOST_REMEMBERED:
            del _remembered[next(iter(_remembered))]
        return _remembered.setdefault(key, kernel)


def cache_kernels(image: bytes, symbols: Iterable[str], arch: str) -> None:
    """Decodes several kernels of a cubin at once. What is wrong with one is left for `load_kernel` to say."""
    from warpgauge.kernel.decode import decode_together, open_cubin

    build, path = Build(image), Path()
    keys = {symbol: key for symbol in symbols if not cache.read(key := _key(build, symbol, arch))}
    with contextlib.suppress(InputError):
        for kernel in decode_together(path, open_cubin(path, build, arch), build, list(keys)) if keys else ():
            _to_cache(keys[kernel.symbol], build, kernel)


def list_kernels(path: Path, *, arch: str = "sm_90", options: CompileOptions = _NO_OPTIONS) -> list[str]:
    """The kernels' signatures, and then the templates that the file does not instantiate."""
    from warpgauge.kernel.decode import entries_of, open_cubin

    build, _ = build_of(path := Path(path), None, arch, options)
    entries = entries_of(path, open_cubin(path, build, None), build)
    return [str(choice) for choice in (*entries, *uninstantiated(entries, build.templates))]


def build_of(path: Path, name: str | None, arch: str, options: CompileOptions) -> tuple[Build, bool]:
    """The cubin, and whether `name` was instantiated for it."""
    form, content = read_input(path)
    if form == "cubin":
        ignored = Coded(
            "flags_ignored", f"{path} is already compiled, so -D, -I and --nvcc-flags have no effect on it."
        )
        return Build(content, warnings=() if options == _NO_OPTIONS else (ignored,)), False
    recipe = recipe_for(arch, options)
    if form == "ptx":
        return compile_file(path, content, recipe, is_ptx=True), False
    return build_source(path, content, recipe, name)


def _key(build: Build, name: str | None, arch: str) -> str:
    told = build.command, build.declared, build.float_variables, build.warnings, build.has_layouts
    return cache.key_of(cache.digest(build.cubin), told, name, arch, identity(find_tool("nvdisasm")))


def _to_cache(key: str, build: Build, kernel: Kernel) -> None:
    """An entry has a cubin only if linking changed it. A library's has megabytes, and many kernels."""
    cache.write(key, replace(kernel, cubin=b"") if kernel.cubin == build.cubin else kernel)


def _from_cache(key: str, build: Build) -> Kernel | None:
    kernel = cache.read(key)
    return kernel and replace(kernel, cubin=kernel.cubin or build.cubin)


def _decode(path: Path, build: Build, name: str | None, arch: str, instantiated: bool) -> Kernel:
    from warpgauge.kernel.decode import decode, entries_of, open_cubin  # not needed for a kernel in the cache

    cubin = open_cubin(path, build, arch)
    entries = entries_of(path, cubin, build)
    if instantiated and (symbols := marked([entry.symbol for entry in entries])):
        name = symbols[0]
    return decode(path, cubin, build, choose(path, entries, build.templates, name))
