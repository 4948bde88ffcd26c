"""Reads and writes the TOML files that users keep: launches and GPU descriptions."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from warpgauge.errors import InputError
from warpgauge.launch.messages import quoted


def read_toml(path: Path, cure: str) -> tuple[str, dict[str, Any]]:
    """The text and its table. `cure` says how to mend a line that is not TOML."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return text, tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        position = re.search(r"at line (\d+)", str(error))
        line = ": " + quoted(text.split("\n")[int(position[1]) - 1]) if position else ""
        raise InputError(f"{path} is not valid TOML. {error}{line}. {cure}") from None


def check_format(version: object, known: int) -> None:
    if type(version) is not int or version != known:
        newer = type(version) is int and version > known
        cure = "Upgrade warpgauge." if newer else f"Write format = {known}, without quotes."
        raise InputError(f"The format is {version!r:.40}, and this version reads format {known}. {cure}")


def replace_file(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write. A reader sees the old file or the new one, and an interruption leaves the old one."""
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        yield partial
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Save to another folder.") from None
    finally:
        if os.path.exists(partial):
            partial.unlink()
