"""How a Python script is started, and which of NVIDIA's libraries in its environment get a stand-in."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from warpgauge.base.errors import InputError
from warpgauge.programs.run.standin.library import library_like, management_library

_FRAMEWORKS = ("torch", "triton", "cupy")
_INTERPRETER = re.compile(r"python[\d.]*t?")
_SHEBANG = re.compile(rb"#!\s*(?:\S*/env\s+)?(\S*python[\d.]*t?)\s")
# Those that do work on the GPU. The compilers, such as NVRTC, need none and stay as they are.
_STOOD_IN_FOR = re.compile(r"lib(cublas|cublasLt|cudnn|cufft|curand|cusparse|cusolver|nccl)\.so\.\d+")
_PRINT_PATH = "import json, sys; print(json.dumps(sys.path))"


def is_script(path: Path) -> bool:
    return path.suffix == ".py"


def check_script(paths: Sequence[Path]) -> None:
    if len(paths) > 1:
        raise InputError(f"{next(filter(is_script, paths))} is a script, so pass it alone. Its arguments go after --.")
    if not paths[0].is_file():
        raise InputError(f"There is no file {paths[0]}. Check the path.")


def interpreter() -> Path:
    """This one, unless warpgauge was installed apart from any framework. Then it is the shell's `python`."""
    has_framework = any(map(importlib.util.find_spec, _FRAMEWORKS))
    return Path(sys.executable if has_framework else shutil.which("python") or sys.executable)


def interpreter_of(command: Path) -> Path | None:
    """The Python that the command is, or that runs it, as with pytest."""
    if _INTERPRETER.fullmatch(command.name):
        return command
    with command.open("rb") as stream:
        named = _SHEBANG.match(stream.read(4096))
    found = named and shutil.which(named[1].decode(errors="surrogateescape"))
    return Path(found) if found else None


def libraries_of(python: Path) -> list[Path]:
    """Stand-ins for NVML, and for the libraries that pip has installed for this interpreter."""
    with ThreadPoolExecutor() as pool:
        return [management_library(), *pool.map(library_like, {x.name: x for x in _installed(python)}.values())]


def _installed(python: Path) -> Iterator[Path]:
    """Those that the interpreter would find first come last."""
    done = subprocess.run([python, "-c", _PRINT_PATH], capture_output=True, text=True, check=False, input="")
    if done.returncode:
        raise InputError(f"{python} does not start: {done.stderr.strip()[-200:]}")
    for folder in reversed(json.loads(done.stdout.splitlines()[-1])):
        yield from (x for x in sorted(Path(folder).glob("nvidia/*/lib/lib*")) if _STOOD_IN_FOR.fullmatch(x.name))
