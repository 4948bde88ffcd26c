"""What an ELF file needs from NVIDIA's libraries."""

import contextlib
import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_DT_FLAGS
from elftools.elf.gnuversions import GNUVerDefSection, GNUVerNeedSection, GNUVerSymSection
from elftools.elf.sections import SymbolTableSection

from warpgauge.base.errors import InputError
from warpgauge.kernel import toolchain
from warpgauge.programs.run.static_runtime import NVIDIA_FAMILIES, NVIDIA_LIBRARY, refuse_unreachable_runtimes

_SYMBOL = re.compile(
    rf"(?!__cudaRegisterLinkedBinary)(__cuda|cuda|cu|nvml|nvtx|npp[is]?|{NVIDIA_FAMILIES})[A-Z]\w*", re.ASCII
)
_PUBLIC = re.compile(rf"({NVIDIA_FAMILIES})\w+", re.ASCII)
_VERSION_INDEX = 0x7FFF


class Import(NamedTuple):
    name: str
    library: str = ""  # with the version, where the file asks for one
    version: str = ""


class Needs(NamedTuple):
    libraries: set[str]
    imports: set[Import]


def cuda_imports(elf: Path) -> set[str]:
    """The undefined symbols of an object or executable that belong to the runtime, the driver or a library."""
    return {needed.name for needed in _needs(elf).imports}


def links_to_nvidia(elf: Path) -> bool:
    with contextlib.suppress(OSError, ELFError), elf.open("rb") as stream:
        return bool(_libraries(ELFFile(stream)))
    return False


def needs_of(executable: Path) -> Needs:
    """Its own, and those of the shared libraries that it loads."""
    libraries, imports = _needs(executable)
    for name, path in _loaded_by(executable):
        if not NVIDIA_LIBRARY.fullmatch(name):
            refuse_unreachable_runtimes([path])
            further = _needs(path, only_if_linked=True)
            libraries |= further.libraries
            imports |= further.imports
    return Needs(libraries, imports)


def exports_of(library: Path) -> dict[str, set[str]]:
    """The public functions of one of NVIDIA's libraries, by their version."""
    found: dict[str, set[str]] = {}
    with library.open("rb") as stream:
        elf = ELFFile(stream)
        table, defined, chosen = map(elf.get_section_by_name, (".dynsym", ".gnu.version_d", ".gnu.version"))
        assert isinstance(table, SymbolTableSection)
        # The first version only names the file.
        versions = [next(x).name for _, x in defined.iter_versions()] if isinstance(defined, GNUVerDefSection) else []
        for index, symbol in enumerate(table.iter_symbols()):
            if symbol["st_shndx"] != "SHN_UNDEF" and _PUBLIC.fullmatch(symbol.name):
                number = chosen.get_symbol(index)["ndx"] if isinstance(chosen, GNUVerSymSection) else ""
                version = versions[(number & _VERSION_INDEX) - 1] if isinstance(number, int) else ""
                found.setdefault(version, set()).add(symbol.name)
    return {max(found): set().union(*found.values())} if "" in found else found


def thread_local_bytes(executable: Path) -> int:
    """What the shared libraries that it loads keep for each thread, at a place that is fixed when they are loaded."""
    total = 0
    for _, path in _loaded_by(executable):
        with contextlib.suppress(OSError, ELFError), path.open("rb") as stream:
            elf = ELFFile(stream)
            section = elf.get_section_by_name(".dynamic")
            flags = section.iter_tags("DT_FLAGS") if isinstance(section, DynamicSection) else ()
            if any(tag["d_val"] & ENUM_DT_FLAGS["DF_STATIC_TLS"] for tag in flags):
                total += sum(segment["p_memsz"] for segment in elf.iter_segments("PT_TLS"))
    return total


def _loaded_by(executable: Path) -> list[tuple[str, Path]]:
    """The name and the file of each shared library."""
    listing = toolchain.run(["ldd", executable.absolute()]).stdout if shutil.which("ldd") else ""
    found = re.findall(r"^\s*(?:(\S+) => )?(.*/.+) \(0x\w+\)$", listing, re.MULTILINE)
    return [(name or os.path.basename(path), Path(path)) for name, path in found]


def _needs(path: Path, *, only_if_linked: bool = False) -> Needs:
    try:
        with open(path, "rb") as stream:
            elf = ELFFile(stream)
            libraries = _libraries(elf)
            return Needs(libraries, _imports(elf) if libraries or not only_if_linked else set())
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}. Check the path.") from None
    except ELFError:
        raise InputError(f"{path} is not a Linux executable or object file. Pass the program's sources.") from None


def _libraries(elf: ELFFile) -> set[str]:
    section = elf.get_section_by_name(".dynamic")
    tags = section.iter_tags("DT_NEEDED") if isinstance(section, DynamicSection) else ()
    return {name for tag in tags if NVIDIA_LIBRARY.fullmatch(name := vars(tag)["needed"])}


def _imports(elf: ELFFile) -> set[Import]:
    table = elf.get_section_by_name(".dynsym") or elf.get_section_by_name(".symtab")
    if not isinstance(table, SymbolTableSection):
        return set()
    origins = _origins(elf)
    return {
        Import(symbol.name, *origins.get(index, ()))
        for index, symbol in enumerate(table.iter_symbols())
        if symbol["st_shndx"] == "SHN_UNDEF"
        and (NVIDIA_LIBRARY.fullmatch(origins[index][0]) if index in origins else _SYMBOL.fullmatch(symbol.name))
    }


def _origins(elf: ELFFile) -> dict[int, tuple[str, str]]:
    """The library and version of each dynamic symbol that asks for one, by the symbol's index."""
    needed, chosen = elf.get_section_by_name(".gnu.version_r"), elf.get_section_by_name(".gnu.version")
    if not isinstance(needed, GNUVerNeedSection) or not isinstance(chosen, GNUVerSymSection):
        return {}
    known = {
        version["vna_other"] & _VERSION_INDEX: (str(library.name), version.name)
        for library, versions in needed.iter_versions()
        for version in versions
    }
    return {index: known[entry["ndx"]] for index, entry in enumerate(chosen.iter_symbols()) if entry["ndx"] in known}
