"""Keeps compiled and decoded code on disk, by a hash of what it was made from. A failing cache only costs time."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import pickle
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from warpgauge.kernel.origin import is_library
from warpgauge.kernel.toolchain import identity

T = TypeVar("T")

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def key_of(*ingredients: object) -> str:
    return hashlib.sha256(_own_source() + ascii(ingredients).encode()).hexdigest()


def read(key: str) -> Any:
    """The value that was stored, or None if it is absent or damaged."""
    try:
        stored = (_folder() / key).read_bytes()
    except OSError:
        return None
    checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return pickle.loads(payload) if hashlib.sha256(payload).digest() == checksum else None


def write(key: str, value: object) -> None:
    payload = pickle.dumps(value)
    with contextlib.suppress(OSError):
        _folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        # A rename is atomic, so other processes see the whole entry or none of it.
        with tempfile.TemporaryDirectory(dir=_folder()) as staging:
            (staged := Path(staging, key)).write_bytes(hashlib.sha256(payload).digest() + payload)
            os.replace(staged, _folder() / key)


def file_of(name: str, content: bytes, *, executable: bool = False) -> Path:
    """A file with this name and content, for what must be opened by its path."""
    place = Path("files", hashlib.sha256(content).hexdigest()[:32], name)
    try:
        return _place(_folder() / place, content, executable)
    except OSError:
        return _place(Path(_spare_folder().name) / place, content, executable)


def tracked(key: str, make: Callable[[], tuple[T, Iterable[str]]]) -> T:
    """What `make` gives, along with the names of the files that it read. It runs again once one of them changes."""
    if (known := read(key)) and all(_fingerprint(name) == state for name, state in known[1].items()):
        return known[0]
    began_ns = time.time_ns()
    value, names = make()
    inputs = {name: _fingerprint(name) for name in names if os.path.isfile(name)}
    # A header that was saved while nvcc ran may have been read in its earlier state.
    if not any(began_ns <= identity(name)[2] <= time.time_ns() for name in inputs):
        write(key, (value, inputs))
    return value


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _fingerprint(name: str) -> object:
    """The user's files go by content. The hundreds of system headers go by size and date, which is quicker."""
    try:
        return identity(name) if is_library(name) else digest(Path(name).read_bytes())
    except OSError:
        return None


def _place(path: Path, content: bytes, executable: bool) -> Path:
    with contextlib.suppress(OSError):
        if path.read_bytes() == content and (not executable or os.access(path, os.X_OK)):
            return path
    path.parents[2].mkdir(parents=True, exist_ok=True, mode=0o700)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as staging:
        (staged := Path(staging, path.name)).write_bytes(content)
        staged.chmod(0o700 if executable else 0o600)
        os.replace(staged, path)
    return path


@functools.cache
def _spare_folder() -> tempfile.TemporaryDirectory[str]:
    """Lasts until the process ends."""
    return tempfile.TemporaryDirectory(prefix="warpgauge-")


def _folder() -> Path:
    return platformdirs.user_cache_path("warpgauge") / "kernels"


@functools.cache
def _own_source() -> bytes:
    """Entries hold this package's records, so they last only as long as its code stays the same."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))).digest()
