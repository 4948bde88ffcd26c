"""Finds and runs NVIDIA's tools and the host compiler."""

from __future__ import annotations

import functools
import importlib.util
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from warpgauge.errors import WarpgaugeError


@functools.cache
def find_tool(name: str) -> Path:
    """The wheels' copy wins over an installed toolkit's, because theirs is the release that was validated."""
    wheels = importlib.util.find_spec("nvidia")
    for folder in (wheels and wheels.submodule_search_locations) or ():
        if (path := Path(folder, "cu13", "bin", name)).is_file():
            return path
    from cuda.pathfinder import find_nvidia_binary_utility  # slow to import, and not needed with the wheels

    if installed := find_nvidia_binary_utility(name) or shutil.which(name):
        return Path(installed)
    raise WarpgaugeError(
        f"{name} was not found. It comes from NVIDIA's wheels:\n"
        "  pip install 'cuda-toolkit[nvcc,nvvm,crt,cccl,cudart]==13.0.2' 'nvidia-cuda-nvdisasm<14' "
        "'nvidia-cuda-cuobjdump<14'"
    )


def host_compiler() -> Path:
    if found := shutil.which("g++"):
        return Path(found)
    raise WarpgaugeError(
        "g++ was not found, and nvcc needs it to compile source. "
        "Install it (apt install g++, or dnf install gcc-c++), or pass a .cubin."
    )


def identity(path: Path | str) -> tuple[str, int, int]:
    """Changes when a file is replaced, and costs less than reading it."""
    status = Path(path).stat()
    return str(path), status.st_size, status.st_mtime_ns


def run(
    command: Sequence[str | Path], environment: Mapping[str, str] | None = None, *, folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            capture_output=True,
            stdin=subprocess.DEVNULL,
            encoding="utf-8",
            errors="replace",
            env=environment,
            cwd=folder,
        )
    except OSError as error:
        raise WarpgaugeError(f"Could not run {command[0]}: {error.strerror}. Reinstall it.") from error
