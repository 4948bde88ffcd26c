"""Makes a `Kernel` of one entry point of a cubin."""

import contextlib
import hashlib
import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from warpgauge.base.coded import Coded
from warpgauge.base.errors import InputError
from warpgauge.kernel.build import Build
from warpgauge.kernel.choose import Entry
from warpgauge.kernel.cubin import Attribute, Cubin, ElfSymbol, read_cubin
from warpgauge.kernel.generations import number_of, runs_on
from warpgauge.kernel.layout import Layout
from warpgauge.kernel.link import link
from warpgauge.kernel.names import demangle, signature_of
from warpgauge.kernel.parameters import with_declared, with_types
from warpgauge.kernel.records import Kernel
from warpgauge.kernel.sass import Listing, disassemble

_RESERVED_SHARED_BYTES = 1024
_FIRST_WITH_RESERVED_ADDRESSES = 90  # from here on, a cubin's shared addresses and size count the reserved part
_UNBOUNDED_STACK = 0xFFFFFFFF
_DAMAGE = (struct.error, ValueError, LookupError, StopIteration, OverflowError, AssertionError, TypeError)


def open_cubin(path: Path, build: Build, arch: str | None) -> Cubin:
    """Checks that the code runs on `arch`, if one is given."""
    with blaming(path):
        cubin = read_cubin(build.cubin)
        if arch:
            _check_arch(path, cubin.arch, arch)
        return read_cubin(link(path, cubin.image, cubin.arch)) if cubin.relocatable else cubin


def entries_of(path: Path, cubin: Cubin, build: Build) -> list[Entry]:
    with blaming(path):
        return [entry_of(cubin, kernel, build) for kernel in cubin.kernels]


def entry_of(cubin: Cubin, kernel: ElfSymbol, build: Build) -> Entry:
    signature = signature_of(demangle(kernel.name))
    parameters = with_types(cubin.parameters(kernel), signature.types)
    declared = build.declared.get(kernel.name, ())
    return Entry(kernel.name, signature, with_declared(parameters, declared), build.enumerators)


def decode(path: Path, cubin: Cubin, build: Build, entry: Entry, listings: dict[str, Listing] | None = None) -> Kernel:
    with blaming(path):
        kernel = cubin.kernel(entry.symbol)
        layout = Layout(cubin, kernel, listings)
        return replace(
            outline(cubin, entry),
            instructions=tuple(layout.instructions),
            stack_bytes=_stack_bytes(cubin, kernel, layout.functions),
            constant_banks=layout.constant_banks,
            symbols=tuple(replace(x, element=build.float_variables.get(x.linked_name, "")) for x in layout.symbols),
            relocations=tuple(layout.relocations),
            externals=layout.externals,
            function_pointers=layout.function_pointers,
            compile_command=build.command,
            warnings=(*build.warnings, *_about_parameters(build, entry), *layout.warnings),
        )


def decode_together(path: Path, cubin: Cubin, build: Build, symbols: Sequence[str]) -> list[Kernel]:
    """With one run of nvdisasm, which takes far longer to start than to disassemble a kernel."""
    with blaming(path):
        kernels = [cubin.kernel(x) for x in symbols]
        listings = disassemble(cubin.image, [x.number for x in kernels])
        return [decode(path, cubin, build, entry_of(cubin, x, build), listings) for x in kernels]


def outline(cubin: Cubin, entry: Entry) -> Kernel:
    """A kernel without its code and data: what occupancy needs, at no cost of disassembly."""
    kernel = cubin.kernel(entry.symbol)
    bounds = cubin.shape(kernel, Attribute.MAX_THREADS)
    reserved = _RESERVED_SHARED_BYTES if number_of(cubin.arch) >= _FIRST_WITH_RESERVED_ADDRESSES else 0
    return Kernel(
        name=entry.signature.name,
        symbol=entry.symbol,
        arch=cubin.arch,
        digest=hashlib.sha256(cubin.image + entry.symbol.encode()).hexdigest(),
        instructions=(),
        parameters=entry.parameters,
        parameter_offset=cubin.parameter_offset(kernel),
        # Older cubins keep the count in the top byte of the code section's sh_info.
        registers=cubin.resource(kernel, Attribute.REGCOUNT) or cubin.sections[kernel.section].info >> 24,
        static_shared_bytes=max(cubin.section(f".nv.shared.{kernel.name}").size - reserved, 0),
        stack_bytes=0,
        max_threads=math.prod(bounds) if bounds else None,
        required_block=cubin.shape(kernel, Attribute.REQNTID),
        cluster=cubin.shape(kernel, Attribute.CTA_PER_CLUSTER),
        cubin=cubin.image,
        shared_offset=reserved,
        barriers=_barriers(cubin, kernel),
    )


def _about_parameters(build: Build, entry: Entry) -> Iterator[Coded]:
    """Says what the source declares and the kernel has lost. A cubin or PTX has nothing to lose."""
    if not build.ptx or not entry.parameters:
        return
    if entry.symbol not in build.named or len(build.declared[entry.symbol]) != len(entry.parameters):
        yield Coded(
            "parameter_names_lost",
            f"The names of the parameters of {entry.signature.name} could not be read from nvcc's output. "
            "Give the arguments in order.",
        )
    elif not build.has_layouts and any(x.kind in ("unknown", "struct") and not x.members for x in entry.parameters):
        yield Coded(
            "parameter_types_lost",
            f"g++ could not read the source's types, so some parameters of {entry.signature.name} are known only by "
            "name and size. Give such a scalar with its type, as in i64(n), and a struct's members in order.",
        )


def _stack_bytes(cubin: Cubin, kernel: ElfSymbol, functions: list[ElfSymbol]) -> int:
    bound = cubin.resource(kernel, Attribute.MIN_STACK_SIZE)
    if bound is None or bound == _UNBOUNDED_STACK:  # recursion: count one frame of each function
        return sum(cubin.resource(function, Attribute.FRAME_SIZE) or 0 for function in functions)
    return bound


def _barriers(cubin: Cubin, kernel: ElfSymbol) -> int:
    for value in cubin.attributes(kernel, Attribute.NUM_BARRIERS):
        return value[0]
    return cubin.sections[kernel.section].flags >> 20 & 0x1F  # where older cubins keep it


def _check_arch(path: Path, built: str, wanted: str) -> None:
    if not runs_on(built, wanted):
        raise InputError(
            f"{path} was compiled for {built}, which an {wanted} GPU cannot run. "
            f"Compile it with -arch={wanted}, pass its source or PTX, or choose another --gpu."
        )


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Any offset or index in a damaged file can be wrong, so the errors come in many types."""
    try:
        yield
    except _DAMAGE as error:
        cause = f" ({error})" if type(error) is ValueError else ""
        raise InputError(f"{path} is truncated or damaged{cause}. Copy or build it again (nvcc -cubin).") from error
