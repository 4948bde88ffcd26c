"""Runs a program against the stand-in runtime, and answers its calls until it ends."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from warpgauge.base.cache import CacheFolder
from warpgauge.base.errors import InputError
from warpgauge.programs.run.build_inputs import is_elf
from warpgauge.programs.run.device import Device
from warpgauge.programs.run.memory import Halt
from warpgauge.programs.run.script import libraries_of
from warpgauge.programs.run.server import Server
from warpgauge.programs.run.standin.imports import links_to_nvidia, thread_local_bytes
from warpgauge.programs.run.standin.library import DRIVER, libraries_for, redirector

_GRACE_S = 0.25  # for a stopped program to flush its output
_PRELOAD_SEPARATORS = re.compile(r"[\s:$]")
_SPARE_THREAD_LOCAL_BYTES = 8192  # for the libraries of programs that the command starts, such as jemalloc


class Ending(NamedTuple):
    status: int  # as subprocess gives it: negative for a signal
    ignored_settings: dict[str, int]  # how often each was made
    stopped: str  # the message of a Halt, or ""


def run_program(
    executable: Path, arguments: Sequence[str], device: Device, *, stdout: int | None = None, python: Path | None = None
) -> Ending:
    """`stdout` is a file descriptor for the program's standard output. It inherits everything else.

    `python` is the interpreter, if the program is a script.
    """
    programs = executable, *_programs_among(arguments)
    needed = [redirector(), *libraries_for(*programs), *(libraries_of(python) if python else ())]
    with contextlib.closing(Server(device)) as server, _preloadable(needed, bool(python)) as (auditor, *standins):
        environment = _environment(programs, auditor, standins, server.socket_name)
        environment |= _for_script(Path(auditor).parent) if python else {}
        program = _start(executable, arguments, environment, stdout)
        stopped = ""
        try:
            server.serve_until_end_of(program.pid)
        except Halt as halt:
            stopped = str(halt)
        finally:
            _stop(program, server)
    return Ending(program.returncode, server.ignored_settings, stopped)


def _programs_among(arguments: Sequence[str]) -> list[Path]:
    """Those that a command such as env, timeout or mpirun may start, and that need NVIDIA's libraries."""
    paths = (Path(word) for word in arguments if "\0" not in word and os.path.isfile(word) and os.access(word, os.X_OK))
    return [path for path in paths if is_elf(path) and links_to_nvidia(path)]


def _environment(programs: Sequence[Path], auditor: str, standins: list[str], socket_name: str) -> dict[str, str]:
    """A preloaded library stands for any other of its name, wherever the program would look for that."""

    def joined(*parts: str | None) -> str:
        return ":".join(filter(None, parts))

    # With LD_AUDIT, glibc sizes the static thread-local storage before it has seen the libraries.
    room_bytes = _SPARE_THREAD_LOCAL_BYTES + max(map(thread_local_bytes, programs))
    return os.environ | {
        "WARPGAUGE_SOCKET": socket_name,
        "LD_PRELOAD": joined(os.environ.get("LD_PRELOAD"), *standins),
        "LD_AUDIT": joined(os.environ.get("LD_AUDIT"), auditor),
        "GLIBC_TUNABLES": joined(f"glibc.rtld.optional_static_tls={room_bytes}", os.environ.get("GLIBC_TUNABLES")),
        # AddressSanitizer refuses to start behind a preloaded library.
        "ASAN_OPTIONS": joined("verify_asan_link_order=0", os.environ.get("ASAN_OPTIONS")),
    }


def _for_script(folder: Path) -> dict[str, str]:
    """`folder` has every stand-in under its library's name, for code that looks for the file, as Triton does."""
    (folder / "libcuda.so").symlink_to(DRIVER)
    return {
        "WARPGAUGE_SCRIPT": str(folder),
        "LD_LIBRARY_PATH": ":".join(filter(None, (str(folder), os.environ.get("LD_LIBRARY_PATH")))),
        # What an autotuner chooses by predicted times must not be taken for measured on a GPU.
        "TORCHINDUCTOR_CACHE_DIR": str(CacheFolder("torchinductor").writable_path()),
        "TRITON_CACHE_DIR": str(CacheFolder("triton").writable_path()),
    }


def _start(
    executable: Path, arguments: Sequence[str], environment: dict[str, str], stdout: int | None
) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen([str(executable.absolute()), *arguments], env=environment, stdout=stdout)
    except OSError as error:
        raise InputError(
            f"Could not run {executable}: {error.strerror}. Pass its sources, or an executable for this machine."
        ) from None


@contextlib.contextmanager
def _preloadable(libraries: list[Path], in_one_folder: bool) -> Iterator[list[str]]:
    """LD_PRELOAD cannot quote, so libraries in an awkward folder are reached through links."""
    if not in_one_folder and not any(_PRELOAD_SEPARATORS.search(str(library)) for library in libraries):
        yield [str(library) for library in libraries]
        return
    with tempfile.TemporaryDirectory(
        dir="/tmp" if _PRELOAD_SEPARATORS.search(tempfile.gettempdir()) else None
    ) as links:
        for library in libraries:
            Path(links, library.name).symlink_to(library)
        yield [str(Path(links, library.name)) for library in libraries]


def _stop(program: subprocess.Popen[bytes], server: Server) -> None:
    """It shares our process group, to keep the terminal, so its descendants are found one by one."""
    if program.poll() is not None:
        server.stop_processes()
        return
    descendants = _descendants(program.pid)
    try:
        # A script must not go on to its next step when the process that it waits for is stopped.
        for process in {program.pid, *descendants} - server.process_ids:
            with contextlib.suppress(OSError):
                os.kill(process, signal.SIGKILL)
        server.stop_processes()
        with contextlib.suppress(subprocess.TimeoutExpired):
            program.wait(_GRACE_S)
    finally:
        program.kill()
        for process in descendants:
            with contextlib.suppress(OSError):
                os.kill(process, signal.SIGKILL)
        program.wait()


def _descendants(ancestor: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for process in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            parent = Path("/proc", process, "stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(process))
    found = [ancestor]
    for member in found:
        found += children.pop(member, [])
    return found[1:]
