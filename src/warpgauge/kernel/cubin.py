"""Reads a cubin: its sections, symbols and relocations, and what `.nv.info` says of each kernel."""

import functools
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from warpgauge.kernel.records import Parameter

_ENTRY_POINT = 0x10  # STO_CUDA_ENTRY, in a symbol's st_other
_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_FILE_HEADER = struct.Struct("<16xH14xQQI2xHHHHH")
_SECTION_HEADER = struct.Struct("<IIQ8xQQII16x")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATIONS = {4: struct.Struct("<Q4xIq"), 9: struct.Struct("<Q4xI")}  # by section type: SHT_RELA and SHT_REL
_SYMBOL_TABLE, _NO_BITS, _UNLINKED_GLOBAL, _UNLINKED_SHARED = 2, 8, 0x70000007, 0x7000000A  # section types
_RELOCATABLE = 1  # a file type
_IN_FIRST_SECTION = 0xFFFF  # SHN_XINDEX: the number is too large for the file's header
_FUNCTION, _OBJECT, _CUDA_OBJECT = 2, 1, 13
_OLD_ABI, _OLD_ABI_SPECIFIC = 7, 0x800  # EF_CUDA_ACCELERATORS: the "a" of sm_90a
_NEW_ABI_SPECIFIC = 0x08
_COMPAT_SPECIFIC = 0x09  # the same, as an attribute of `.nv.compat`
_ABI_VERSION_AT = 8  # in the ELF header
_OLD_ABI_VIRTUAL_ARCH_AT = 50  # the third byte of e_flags
_NOTE_VIRTUAL_ARCH = slice(26, 28)  # after the note's header, its owner and its version
_SIZED_ATTRIBUTE = 4
_GLOBAL_SPACE = 4


class Attribute(IntEnum):
    """The EIATTR codes that are read here."""

    MAX_THREADS = 0x05
    PARAM_CBANK = 0x0A
    REQNTID = 0x10
    FRAME_SIZE = 0x11
    MIN_STACK_SIZE = 0x12
    KPARAM_INFO = 0x17
    REGCOUNT = 0x2F
    INDIRECT_BRANCH_TARGETS = 0x34
    CTA_PER_CLUSTER = 0x3D
    EXPLICIT_CLUSTER = 0x3E
    KPARAM_INFO_V2 = 0x45
    NUM_BARRIERS = 0x4C


class _FileHeader(NamedTuple):
    type: int
    programs_at: int
    sections_at: int
    flags: int
    program_bytes: int
    programs: int
    section_bytes: int
    sections: int
    names_section: int


class _SectionHeader(NamedTuple):
    name_at: int
    type: int
    flags: int
    offset: int
    size: int
    link: int
    info: int


class Section(NamedTuple):
    name: str
    size: int
    data: bytes  # empty where the section takes no room in the file
    info: int  # for most, the index of the section that this one is about
    flags: int


class ElfSymbol(NamedTuple):
    number: int
    name: str
    section: int  # 0 if it is not defined here
    value: int
    size: int
    is_function: bool
    is_variable: bool
    is_kernel: bool


class ElfRelocation(NamedTuple):
    offset: int
    symbol: ElfSymbol
    addend: int | None  # None where it is stored at `offset`


@dataclass(frozen=True)
class Cubin:
    image: bytes
    arch: str
    relocatable: bool
    sections: list[Section]
    symbols: list[ElfSymbol]
    relocations: dict[int, list[ElfRelocation]]  # by the section that they apply to

    @property
    def kernels(self) -> list[ElfSymbol]:
        """In the order of their names, so that every list of them is the same."""
        return sorted((symbol for symbol in self.symbols if symbol.is_kernel), key=lambda symbol: symbol.name)

    @property
    def virtual_arch(self) -> int:
        """80 if its source was compiled for compute_80, and 0 if it does not say."""
        if self.image[_ABI_VERSION_AT] <= _OLD_ABI:
            return self.image[_OLD_ABI_VIRTUAL_ARCH_AT]
        return int.from_bytes(self.section(".note.nv.cuinfo").data[_NOTE_VIRTUAL_ARCH], "little")

    def kernel(self, name: str) -> ElfSymbol:
        return next(symbol for symbol in self.kernels if symbol.name == name)

    def section(self, name: str) -> Section:
        """An absent section reads as an empty one."""
        return self._sections_by_name.get(name) or Section(name, 0, b"", 0, 0)

    @functools.cached_property
    def _sections_by_name(self) -> dict[str, Section]:
        return {section.name: section for section in reversed(self.sections)}  # the first of a name wins

    def attributes(self, function: ElfSymbol, code: Attribute) -> list[bytes]:
        return [value for found, value in _attributes(self.section(f".nv.info.{function.name}").data) if found == code]

    def resource(self, function: ElfSymbol, code: Attribute) -> int | None:
        """From the module's own `.nv.info`, which holds pairs of a function and a number."""
        for found, value in _attributes(self.section(".nv.info").data):
            if found == code and (pair := struct.unpack("<II", value))[0] == function.number:
                return pair[1]
        return None

    def shape(self, kernel: ElfSymbol, code: Attribute) -> tuple[int, int, int] | None:
        return next((struct.unpack("<III", value) for value in self.attributes(kernel, code)), None)

    def parameters(self, kernel: ElfSymbol) -> tuple[Parameter, ...]:
        found = {}
        for value in self.attributes(kernel, Attribute.KPARAM_INFO):
            _, ordinal, offset, packed = struct.unpack("<IHHI", value)
            kind = "pointer" if packed >> 8 & 0xF == _GLOBAL_SPACE else "unknown"
            found[ordinal] = Parameter("", offset, packed >> 18, kind=kind)
        for value in self.attributes(kernel, Attribute.KPARAM_INFO_V2):  # when they take over 4 KB
            _, ordinal, offset, size, _ = struct.unpack("<IHHHH", value)
            found[ordinal] = Parameter("", offset, size)
        return tuple(found[ordinal] for ordinal in sorted(found))

    def parameter_offset(self, kernel: ElfSymbol) -> int:
        for value in self.attributes(kernel, Attribute.PARAM_CBANK):
            return struct.unpack("<IHH", value)[1]
        # Without parameters, the bank ends where they would start.
        return self.section(f".nv.constant0.{kernel.name}").size

    def branch_targets(self, function: ElfSymbol) -> dict[int, tuple[int, ...]]:
        """Where each indirect branch may go, all as offsets in the function's section."""
        targets = {}
        for value in self.attributes(function, Attribute.INDIRECT_BRANCH_TARGETS):
            at = 0
            while at < len(value):
                branch, _, count = struct.unpack_from("<III", value, at)
                targets[branch] = tuple(sorted(set(struct.unpack_from(f"<{count}I", value, at + 12))))
                at += 12 + 4 * count
        return targets


def read_cubin(image: bytes) -> Cubin:
    """Raises ValueError, LookupError or struct.error if the image is damaged.

    The tables are unpacked here, because importing pyelftools takes longer than reading most cubins.
    """
    if not image.startswith(_ELF64_LITTLE_ENDIAN):
        raise ValueError("it does not start as a 64-bit ELF file does")
    header = _FileHeader(*_FILE_HEADER.unpack_from(image))
    if header.programs_at + header.programs * header.program_bytes > len(image):
        raise ValueError("its program headers lie past the end of the file")
    raw = _section_headers(image, header)
    names = raw[raw[0].link if header.names_section == _IN_FIRST_SECTION else header.names_section]
    strings = image[names.offset : names.offset + names.size]
    sections = [_section(_string(strings, x.name_at), x, image) for x in raw]
    table = [x.type for x in raw].index(_SYMBOL_TABLE)
    symbols = list(_symbols(sections[table].data, sections[raw[table].link].data))
    relocations = defaultdict(list)
    for section_header, section in zip(raw, sections, strict=True):
        if (layout := _RELOCATIONS.get(section_header.type)) and "debug" not in section.name:
            for offset, symbol, *addend in layout.iter_unpack(section.data):
                relocations[section.info].append(ElfRelocation(offset, symbols[symbol], addend[0] if addend else None))
    arch = _arch(image[_ABI_VERSION_AT], header.flags, sections)
    return Cubin(image, arch, header.type == _RELOCATABLE, sections, symbols, dict(relocations))


def _section_headers(image: bytes, header: _FileHeader) -> list[_SectionHeader]:
    count = header.sections or _SectionHeader(*_SECTION_HEADER.unpack_from(image, header.sections_at)).size
    end = header.sections_at + count * _SECTION_HEADER.size
    if end > len(image):
        raise ValueError("its section headers lie past the end of the file")
    return [_SectionHeader(*fields) for fields in _SECTION_HEADER.iter_unpack(image[header.sections_at : end])]


def _section(name: str, header: _SectionHeader, image: bytes) -> Section:
    # Before linking, sections without contents have types of NVIDIA's own in place of SHT_NOBITS.
    empty = header.type in (_NO_BITS, _UNLINKED_GLOBAL, _UNLINKED_SHARED) or ".nv.shared" in name
    if not empty and header.offset + header.size > len(image):
        raise ValueError(f"{name} lies past the end of the file")
    data = b"" if empty else image[header.offset : header.offset + header.size]
    return Section(name, header.size, data, header.info, header.flags)


def _symbols(table: bytes, strings: bytes) -> Iterator[ElfSymbol]:
    for number, (name_at, info, other, section, value, size) in enumerate(_SYMBOL.iter_unpack(table)):
        name = _string(strings, name_at)
        is_function, is_variable = info & 0xF == _FUNCTION, info & 0xF in (_OBJECT, _CUDA_OBJECT)
        is_kernel = is_function and bool(section and other & _ENTRY_POINT)
        yield ElfSymbol(number, name, section, value, size, is_function, is_variable, is_kernel)


def _string(table: bytes, at: int) -> str:
    return table[at : table.index(0, at)].decode()


def _arch(abi_version: int, flags: int, sections: list[Section]) -> str:
    if abi_version <= _OLD_ABI:
        number, specific = flags & 0xFF, bool(flags & _OLD_ABI_SPECIFIC)
    else:
        compat = dict(_attributes(b"".join(section.data for section in sections if section.name == ".nv.compat")))
        number, specific = flags >> 8 & 0xFF, bool(flags & _NEW_ABI_SPECIFIC) or any(compat.get(_COMPAT_SPECIFIC, b""))
    return f"sm_{number}{'a' if specific else ''}"


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each record is a format, a code, and either a 16-bit value or a length and that many bytes."""
    at = 0
    while at < len(data):
        form, code, length = struct.unpack_from("<BBH", data, at)
        start, at = (at + 4, at + 4 + length) if form == _SIZED_ATTRIBUTE else (at + 2, at + 4)
        yield code, data[start:at]
