"""Reads a capture into memory, and checks all that can be checked without decoding its code."""

import contextlib
import functools
import itertools
import math
import struct
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from warpgauge.base.errors import InputError
from warpgauge.base.phrases import quoted
from warpgauge.launch.captures import manifest
from warpgauge.launch.captures.manifest import POINTER, Declared, Manifest, StoredBuffer
from warpgauge.launch.captures.pointers import words_at
from warpgauge.launch.captures.shared import read_shared, shared_path
from warpgauge.launch.memory import POINTER_BYTES
from warpgauge.launch.records import ELEMENT_BYTES, MAX_BUFFER_BYTES, MAX_BUFFERS

_MAX_MEMBERS = 2 + 2 * MAX_BUFFERS
_MAX_FILE_BYTES = 2 * manifest.MAX_CONTENTS_BYTES + manifest.MAX_CUBIN_BYTES + 2 * manifest.MAX_MANIFEST_BYTES
_MAX_NESTING = 32
_ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, OverflowError, RuntimeError, OSError)


class Damaged(Exception):
    """What is wrong with a capture, as a clause."""

    def blaming(self, path: Path) -> InputError:
        return InputError(f"{path} is damaged: {self}. Copy it again, or capture the launch anew.")


@dataclass(frozen=True, eq=False)
class Capture:
    path: Path
    manifest: Manifest
    cubin: bytes
    contents: Mapping[int, np.ndarray]  # by the buffer's number, with the pointers as they were stored
    pointers: Mapping[int, np.ndarray]


class _Version(msgspec.Struct):
    format: int


def read_capture(path: Path) -> Capture:
    """While the file stays the same, the next call returns the same object."""
    try:
        state = path.stat()
        if not path.is_file():
            raise InputError(f"{path} is not a file. Name one capture, such as those that `warpgauge capture` saves.")
        if state.st_size > _MAX_FILE_BYTES:
            raise InputError(f"{path} is over {_MAX_FILE_BYTES >> 20:,} MiB, which no capture is. Check the path.")
        return _read(path, (state.st_dev, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except Damaged as damage:
        raise damage.blaming(path) from None


def peek_manifest(path: Path) -> Manifest | None:
    """Reads nothing else, and checks little. None where `read_capture` would raise."""
    with contextlib.suppress(Damaged, InputError, KeyError, *_ZIP_DAMAGE):
        if path.is_file() and path.stat().st_size <= _MAX_FILE_BYTES:
            with zipfile.ZipFile(path) as archive:
                return _manifest(path, _member(archive, manifest.MANIFEST, 0, manifest.MAX_MANIFEST_BYTES))
    return None


def check_is_full(path: Path, user: str) -> None:
    """For what executes the launch, and would compute with made-up numbers."""
    if read_capture(path).manifest.lacks_contents:
        raise InputError(
            f"{path} has only the contents that steer its kernel, and {user} needs all of them. "
            "Capture the launch again with `warpgauge capture --full-contents`."
        )


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Damaged(complaint)


@functools.lru_cache(maxsize=1)
def _read(path: Path, _identity: object) -> Capture:
    with path.open("rb") as file:
        if (start := file.read(2)) != b"PK":
            what = "is not a capture, which is a zip file" if start else "is empty"
            raise InputError(f"{path} {what}. `warpgauge capture` and `run -o` save captures.")
        try:
            archive = zipfile.ZipFile(file)
        except _ZIP_DAMAGE:
            raise Damaged("it is cut short, or its table of members is broken") from None
        names = archive.namelist()
        if manifest.MANIFEST not in names:
            raise Damaged(f"it has no {manifest.MANIFEST}, so it may not be a capture at all")
        described = _manifest(path, _member(archive, manifest.MANIFEST, 0, manifest.MAX_MANIFEST_BYTES))
        require(len(set(names)) == len(names), "it has two members of one name")
        require(sum(not name.endswith("/") for name in names) <= _MAX_MEMBERS, "it has too many members")
        _check(described)
        if described.module:
            cubin = read_module(shared_path(path, described.module))
        else:
            cubin = _member(archive, manifest.CUBIN, 1, manifest.MAX_CUBIN_BYTES)
        contents, tables = {}, {}
        for number, buffer in enumerate(described.buffers):
            if buffer.contents == "stored":
                contents[number] = _array(archive, manifest.contents_member(number), size_of(buffer), np.dtype("u1"))
            elif buffer.contents == "chunks":
                contents[number] = _joined(path, buffer)
            if buffer.pointers:
                tables[number] = _array(archive, manifest.pointers_member(number), buffer.pointers, POINTER)
                _check_pointers(described, tables[number], contents[number], quoted(buffer.name))
    return Capture(path, described, cubin, contents, tables)


def size_of(buffer: StoredBuffer) -> int:
    return buffer.count * ELEMENT_BYTES[buffer.element]


@functools.lru_cache(maxsize=64)
def read_module(file: Path) -> bytes:
    """Its name is its hash, so it is the same for as long as it is there."""
    return read_shared(file, manifest.MAX_CUBIN_BYTES)


def _joined(path: Path, buffer: StoredBuffer) -> np.ndarray:
    data = np.full(size_of(buffer), manifest.FILLER, np.uint8)
    for index, name in enumerate(buffer.chunks):
        if name:
            place = data[index * manifest.CHUNK_BYTES :][: manifest.CHUNK_BYTES]
            chunk = read_shared(shared_path(path, name), manifest.CHUNK_BYTES)
            require(len(chunk) == place.size, f"a chunk of {quoted(buffer.name)} has the wrong size")
            place[:] = np.frombuffer(chunk, np.uint8)
    return data


def _array(archive: zipfile.ZipFile, name: str, count: int, dtype: np.dtype) -> np.ndarray:
    return np.frombuffer(_member(archive, name, count * dtype.itemsize, count * dtype.itemsize), dtype)


def _member(archive: zipfile.ZipFile, name: str, least_bytes: int, most_bytes: int) -> bytes:
    try:
        member = archive.getinfo(name)
    except KeyError:
        raise Damaged(f"{name} is missing") from None
    wanted = f"{most_bytes:,}" if least_bytes == most_bytes else f"{least_bytes} to {most_bytes:,}"
    require(least_bytes <= member.file_size <= most_bytes, f"{name} has {member.file_size:,} bytes, not {wanted}")
    require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), f"{name} is neither plain nor deflated")
    try:
        with archive.open(member) as stream:
            data = stream.read(member.file_size + 1)  # a bare read would inflate all that is there
    except _ZIP_DAMAGE:
        raise Damaged(f"{name} cannot be read, or fails its checksum") from None
    require(len(data) == member.file_size, f"{name} is cut short")
    return data


def _manifest(path: Path, text: bytes) -> Manifest:
    try:
        version = msgspec.json.decode(text := text.removeprefix(b"\xef\xbb\xbf"), type=_Version).format
        if version > manifest.SLIM:
            raise InputError(
                f"{path} has format {version!s:.40}, and this version reads up to {manifest.SLIM}. Upgrade warpgauge."
            )
        require(version >= 1, f"its format is {version!s:.40}")
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Damaged(f"in {manifest.MANIFEST}, {str(error).replace('$.', ''):.200}") from None


def _check(described: Manifest) -> None:
    for buffer in described.buffers:
        _check_buffer(buffer, quoted(buffer.name))
    ordered = sorted(described.buffers, key=lambda buffer: buffer.address)
    for low, high in itertools.pairwise(ordered):
        require(low.address + size_of(low) <= high.address, f"{quoted(low.name)} and {quoted(high.name)} overlap")
    stored_bytes = sum(size_of(buffer) for buffer in described.buffers if buffer.has_bytes)
    require(stored_bytes <= manifest.MAX_CONTENTS_BYTES, f"it claims over {manifest.MAX_CONTENTS_BYTES >> 20:,} MiB")
    variables = [buffer.variable for buffer in described.buffers if buffer.variable is not None]
    require(len(set(variables)) == len(variables), "two buffers are the same variable")
    _check_declared(described.declared, len(described.parameters.data), 0)
    for name, held in (("parameters", described.parameters), *described.constants.items()):
        _check_pointers(described, np.array(held.pointers, POINTER), np.frombuffer(held.data, np.uint8), quoted(name))


def _check_buffer(buffer: StoredBuffer, name: str) -> None:
    require(buffer.element in ELEMENT_BYTES, f"{name} has the unknown element type {quoted(buffer.element)}")
    require(0 < size_of(buffer) <= MAX_BUFFER_BYTES, f"{name} is empty or over {MAX_BUFFER_BYTES >> 30} GiB")
    room = size_of(buffer) // POINTER_BYTES if buffer.has_bytes else 0
    chunks = manifest.chunks_in(size_of(buffer)) if buffer.contents == "chunks" else 0
    require(len(buffer.chunks) == chunks, f"{name} has {len(buffer.chunks):,} chunks, not {chunks:,}")
    require(buffer.pointers <= room, f"{name} has more pointers than its contents can hold")
    for offset, data in buffer.pieces:
        is_inside = not buffer.has_bytes and offset + len(data) <= size_of(buffer)
        is_in_words = not offset % 4 and not len(data) % 4 and len(data) <= manifest.MAX_PIECE_BYTES
        require(is_inside and is_in_words, f"a piece of {name} is not whole words within it")
    for number in (buffer.first, buffer.second):
        fits = -(2**63) <= number <= 2**64 if isinstance(number, int) else "f" in buffer.element
        require(fits, f"the fill of {name} does not fit its type")
    if buffer.contents == "random":
        first, second = (x if isinstance(x, int) else float(x) for x in (buffer.first, buffer.second))
        require(0 < second - first < math.inf, f"the fill of {name} has no range")


def _check_declared(members: Iterable[Declared], size_bytes: int, depth: int) -> None:
    for member in members:
        require(member.offset + member.size <= size_bytes, f"the parameters have no room for {quoted(member.name)}")
        require(member.element in ("", *ELEMENT_BYTES), f"{quoted(member.name)} has an unknown element type")
        require(depth < _MAX_NESTING, "its parameters are nested too deep")
        _check_declared(member.members, member.size, depth + 1)


def _check_pointers(described: Manifest, rows: np.ndarray, data: np.ndarray, name: str) -> None:
    offsets = rows["offset"].astype(np.int64)
    gaps = np.diff(np.sort(offsets), append=data.size)
    require((gaps >= POINTER_BYTES).all(), f"the pointers in {name} overlap or lie outside it")
    require((rows["buffer"] < len(described.buffers)).all(), f"a pointer in {name} leads to no buffer")
    starts = np.array([buffer.address for buffer in described.buffers], np.uint64)[rows["buffer"]]
    distances = (words_at(data)[offsets] - starts).view(np.int64)
    near = (distances > -MAX_BUFFER_BYTES) & (distances < MAX_BUFFER_BYTES)
    require(near.all(), f"a pointer in {name} is nowhere near its buffer")
