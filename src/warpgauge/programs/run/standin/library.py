"""Compiles the stand-in libraries on first use, and keeps them by a hash of what they were made from."""

import ctypes
import functools
import importlib.util
import json
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from warpgauge.base.errors import InputError, WarpgaugeError
from warpgauge.kernel import cache, toolchain
from warpgauge.programs.run.standin.cuda12 import exports as cuda12
from warpgauge.programs.run.standin.imports import Needs, exports_of, needs_of
from warpgauge.programs.run.static_runtime import OTHER_RELEASE

RUNTIME = "libcudart.so.13"
RUNTIME_12 = "libcudart.so.12"
DRIVER = "libcuda.so.1"
MANAGEMENT = "libnvidia-ml.so.1"
_REDIRECTOR = "libwarpgauge-redirect.so"

_HERE = Path(__file__).resolve().parent
_OF_PYTORCH = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"  # which script.cpp stands in front of
_ERROR_CODES = range(1000)
# With -z now, no symbol is looked up in the middle of what the program times.
_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-pthread", "-fno-exceptions", "-w", "-Wl,--as-needed,-Bsymbolic,-z,now")


def library_for(names: Iterable[str]) -> Path:
    """A libcudart.so.13 that exports the whole runtime, and these functions, unless they are CUDA 12's."""
    return _library(RUNTIME, {RUNTIME: (set(names) - cuda12.GONE) | _runtime_exports()})


def library_for_cuda_12() -> Path:
    """A libcudart.so.12, which needs a libcudart.so.13 from `library_for` beside it in the process."""
    return _library(RUNTIME_12, {RUNTIME_12: cuda12.names(_runtime_exports())})


def redirector() -> Path:
    """The library for LD_AUDIT that makes a statically linked runtime call the stand-in."""
    return _library(_REDIRECTOR, {})


def libraries_for(*executables: Path) -> list[Path]:
    """Stand-ins for the runtimes, the driver and each NVIDIA library that they load, with the versions asked for."""
    libraries, imports = Needs(set(), set())
    for executable in executables:
        needs = needs_of(executable)
        if others := sorted(x for x in needs.libraries - {RUNTIME, RUNTIME_12} if x.startswith("libcudart.")):
            raise InputError(f"{executable} is linked to {others[0]}. {OTHER_RELEASE}")
        libraries |= needs.libraries
        imports |= needs.imports
    found = [library_for(name for name, library, _ in imports if library in ("", RUNTIME)), library_for_cuda_12()]
    # Any runtime but the stand-in opens the driver, which is how one that was not redirected is noticed.
    found.append(_library(DRIVER, {"": _driver_exports()}))
    for soname in sorted(libraries - {RUNTIME, RUNTIME_12, DRIVER}):
        versions: dict[str, set[str]] = {}
        for name, library, version in imports:
            if library == soname:
                versions.setdefault(version, set()).add(name)
        found.append(_library(soname, versions))
    return found


def library_like(real: Path) -> Path:
    """A stand-in that has all the public functions of one of NVIDIA's libraries, under that file's name."""
    key = cache.key_of("exports", toolchain.identity(real))
    if (versions := cache.read(key)) is None:
        cache.write(key, versions := exports_of(real))
    return _library(real.name, versions)


def management_library() -> Path:
    """It has the functions that NVML's own Python bindings name, in each version that a framework may ask for."""
    bindings = importlib.util.find_spec("pynvml")
    assert bindings and bindings.origin
    names = re.findall(r'(?:Pointer\("|def )(nvml[A-Z][A-Za-z0-9]+)', Path(bindings.origin).read_text())
    return _library(MANAGEMENT, {"": {name + version for name in names for version in ("", "_v2", "_v3")}})


@functools.cache
def toolkit_file(*places: str) -> Path:
    root = toolchain.find_tool("nvcc").resolve().parent.parent
    if found := next((root / place for place in places if (root / place).exists()), None):
        return found
    raise WarpgaugeError(f"{root / places[0]} is missing. It comes with: {toolchain.REINSTALL}")


def _real_runtime() -> Path:
    return toolkit_file(f"lib/{RUNTIME}", f"lib64/{RUNTIME}")


@functools.cache
def _runtime_exports() -> frozenset[str]:
    with _real_runtime().open("rb") as stream:
        table = ELFFile(stream).get_section_by_name(".dynsym")
        assert isinstance(table, SymbolTableSection)
        defined = (symbol for symbol in table.iter_symbols() if symbol["st_shndx"] != "SHN_UNDEF")
        return frozenset(symbol.name for symbol in defined if symbol["st_info"]["type"] == "STT_FUNC")


@functools.cache
def _driver_exports() -> frozenset[str]:
    """The functions that cuda.h declares, in each of their versions."""
    header = toolkit_file("include/cuda.h").read_text("latin-1")
    return frozenset(re.findall(r"(?<=CUDAAPI )cu[A-Z]\w+|\bcu[A-Z]\w+_v\d\b", header))


@functools.cache
def current_symbols() -> dict[str, str]:
    """The symbol that cuda.h means by each of its functions' names."""
    header = toolkit_file("include/cuda.h").read_text("latin-1")
    renamed = re.findall(r"#define +(cu[A-Z]\w+) +(?:__CUDA_API_PT\w+\()?(cu[A-Z]\w+)", header)
    return {name: name for name in _driver_exports()} | dict(renamed)


def _library(soname: str, versions: Mapping[str, Collection[str]]) -> Path:
    exports = {version: sorted(names) for version, names in sorted(versions.items())}
    ingredients = soname, exports, toolchain.identity(toolchain.host_compiler()), toolchain.identity(_real_runtime())

    def build(folder: Path) -> tuple[bytes, list[str]]:
        _compile(library := folder / soname, exports)
        return library.read_bytes(), []

    key = cache.key_of("stand-in", cache.digest(_own_source()), ingredients)
    return cache.file_of(soname, cache.tracked(key, build), executable=True)


def _compile(library: Path, exports: Mapping[str, list[str]]) -> None:
    folder, names = library.parent, sorted({name for names in exports.values() for name in names})
    if odd := [name for name in names if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
        raise InputError(f"The program needs {odd[0]!r} from {library.name}, which is no function's name. Rebuild it.")
    forwarded = '#include "channel.h"\n' + "".join(f"FORWARD({name})\n" for name in names)
    (stubs := folder / "stubs.cpp").write_text(
        cuda12.stubs(_runtime_exports()) if library.name == RUNTIME_12 else forwarded
    )
    command: list[str | Path] = [toolchain.host_compiler(), *_FLAGS, stubs, f"-Wl,-soname,{library.name}"]
    command += ["-I", _HERE, "-I", toolkit_file("include"), *_parts(library)]
    if exports:
        kept = f" {_OF_PYTORCH};" if library.name == RUNTIME else ""
        nodes = (
            f"{version} {{ global: {'; '.join(listed)};{kept} local: _Z*; }};\n" for version, listed in exports.items()
        )
        (folder / "versions").write_text("".join(nodes))
        command += ["-Xlinker", f"--version-script={folder / 'versions'}"]
    if (compiled := toolchain.run([*command, "-o", library])).returncode:
        raise WarpgaugeError(f"g++ could not build the stand-in for {library.name}:\n{compiled.stderr}")


def _parts(library: Path) -> list[str | Path]:
    """What g++ needs for this library beside its stubs."""
    older_driver_calls = _HERE / "cuda12" / "driver.cpp"  # the runtime's stand-in takes a program's driver calls too
    if library.name == RUNTIME:
        (library.parent / "errors.inc").write_text(_error_texts())
        return ["-O1", "-I", library.parent, *sorted(_HERE.glob("*.cpp")), older_driver_calls, "-ldl"]
    if library.name == RUNTIME_12:
        return [_HERE / "cuda12" / "runtime.cpp", library_for(())]
    if library.name == DRIVER:
        return [older_driver_calls]
    if library.name == _REDIRECTOR:
        return ["-O2", _HERE / "redirect" / "redirect.cpp"]
    return []


def _error_texts() -> str:
    """The real runtime tells them without a GPU."""
    real = ctypes.CDLL(str(_real_runtime()))
    real.cudaGetErrorName.restype = real.cudaGetErrorString.restype = ctypes.c_char_p
    rows = ((n, real.cudaGetErrorName(n).decode(), real.cudaGetErrorString(n).decode()) for n in _ERROR_CODES)
    return "".join(f'{{{n}, "{name}", {json.dumps(text)}}},\n' for n, name, text in rows if name.startswith("cuda"))


@functools.cache
def _own_source() -> bytes:
    sources = [Path(__file__), Path(cuda12.__file__)]
    sources += sorted(path for path in _HERE.rglob("*") if path.suffix in (".cpp", ".h", ".inc"))
    return b"".join(path.read_bytes() for path in sources)
