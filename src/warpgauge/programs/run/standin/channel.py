"""Python's end of the channel: the program's calls, and its memory while it waits. channel.cpp is the other end."""

import contextlib
import enum
import mmap
import os
import socket
import struct
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from warpgauge.programs.run.memory import Refused

CALL_WORDS = 32
_MOST_TENSORS = 32
MOST_SENT_BYTES = 1024  # of the parameters that come along with a launch
_CALL = struct.Struct(f"=128s{CALL_WORDS}QQQQ{MOST_SENT_BYTES}sqQQQ{16 * _MOST_TENSORS}s")
TENSOR = struct.Struct("=Qq")
_WORD_MASK = 2**64 - 1
_REQUEST = struct.Struct("=6Q")
_RESULT = struct.Struct("=Q")
_PAGE_BYTES = 4096
_PART_BYTES = 1 << 24  # a copy from a bad address ends after one part
_REQUESTS_AHEAD = 64  # few enough that they and their results fit in the socket's buffer


class _Verb(enum.IntEnum):
    ANSWER = 0
    READ = 1
    WRITE = 2
    MAP = 3
    UNMAP = 4
    ALLOCATE = 5
    CALL_BACK = 6
    STOP = 7
    MAP_SHARED = 8
    REMEMBER_LAYOUT = 9
    PRINT = 10
    OPEN_MAILBOX = 11
    FIND_REGISTRATION = 12
    FIND_SYMBOL = 13
    ALLOW_IN_BATCH = 14


class Call(NamedTuple):
    name: str
    words: list[int]  # its arguments
    thread: int  # a number for the thread that makes it


class Script(NamedTuple):
    """What a Python script's call brings along."""

    computed_us: float = 0  # by the host, since the last call
    file: int = 0  # the address of its name, or 0
    line: int = 0
    tensors: Sequence[tuple[int, int]] = ()  # each an address and its bytes, which are negative if it was freed


class Gone(Exception):
    """The process has ended."""


class Channel:
    """A bad address in the program is refused as an invalid value."""

    process_id = 0
    parameters = b""  # of the call in hand, if it is a launch that brought them along
    permit = 0  # the number under which the mailbox knows that launch
    script = Script()
    # Of a call from a batch: what it pointed to when it was made, and where the script has set its results already.
    copies: Mapping[int, bytes] = MappingProxyType({})
    already_set: Collection[int] = ()

    def __init__(self, end: socket.socket) -> None:
        self._socket = end

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def next_call(self) -> Call:
        *fields, computed_ns, file, line, count, tensors = _CALL.unpack(self._receive(_CALL.size))
        name, *words, thread, self.permit, parameter_bytes, parameters = fields
        self.script = Script(computed_ns / 1000, file, line, list(TENSOR.iter_unpack(tensors[: count * TENSOR.size])))
        self.parameters = parameters[:parameter_bytes]
        return Call(name.partition(b"\0")[0].decode(errors="replace"), words, thread)

    def answer(self, result: int, last_error: int, call_us: float = 0, queued_us: float = 0, state: int = 0) -> None:
        """The program's clocks move on by `call_us`. `queued_us` is how long the GPU stays busy after the call.

        script.h explains `state`.
        """
        self._send(_request(_Verb.ANSWER, result, last_error, round(call_us * 1000), round(queued_us * 1000), state))

    def stop(self) -> None:
        """Asks a program that waits for an answer to flush its output and exit."""
        with contextlib.suppress(OSError):
            self._socket.send(_request(_Verb.STOP), socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)

    def read(self, address: int, size: int) -> np.ndarray:
        if address in self.copies:
            return np.frombuffer(self.gather([(address, size)]), np.uint8).copy()
        try:
            data = np.empty(size, np.uint8)
        except (MemoryError, ValueError):
            raise Refused("InvalidValue") from None
        for start in range(0, size, _PART_BYTES):
            part = data[start : start + _PART_BYTES]
            self._send(_request(_Verb.READ, address + start, part.size))
            self._receive_into(part.data)
            _check(self._result())
        return data

    def gather(self, spans: Sequence[tuple[int, int]]) -> bytes:
        """The bytes of many (address, size) spans, joined, without a round trip for each."""
        if len(spans) == 1 and (copy := self.copies.get(spans[0][0])) is not None:
            _check(len(copy) >= spans[0][1])
            return copy[: spans[0][1]]
        parts, good = [], True
        for start in range(0, len(spans), _REQUESTS_AHEAD):
            batch = spans[start : start + _REQUESTS_AHEAD]
            self._send(b"".join(_request(_Verb.READ, *span) for span in batch))
            received, at = self._receive(sum(size + _RESULT.size for _, size in batch)), 0
            for _, size in batch:
                parts.append(received[at : at + size])
                good &= _RESULT.unpack_from(received, at + size)[0]
                at += size + _RESULT.size
            _check(good)
        return b"".join(parts)

    def write(self, address: int, data: np.ndarray | bytes) -> None:
        if address in self.already_set:
            return
        view = memoryview(data) if isinstance(data, bytes) else np.ascontiguousarray(data).ravel().view(np.uint8).data
        for start in range(0, len(view), _PART_BYTES):
            part = view[start : start + _PART_BYTES]
            request = _request(_Verb.WRITE, address + start, len(part))
            if len(part) <= _PAGE_BYTES:
                self._send(request + part)
            else:
                self._send(request)
                self._send(part)
            _check(self._result())

    def read_text(self, address: int) -> str:
        text = b""
        while b"\0" not in text:  # page by page, because the next may not be mapped
            text += self.read(address + len(text), _PAGE_BYTES - (address + len(text)) % _PAGE_BYTES).tobytes()
        return text.partition(b"\0")[0].decode(errors="replace")

    def print(self, text: bytes) -> None:
        """Writes to the program's C stream `stdout`, as the driver does with the output of a kernel's printf."""
        self._send(_request(_Verb.PRINT, len(text)) + text)
        self._result()

    def map(self, address: int, size: int) -> bool:
        return bool(self._ask(_Verb.MAP, address, size))

    def map_shared(self, address: int, size: int) -> np.ndarray | None:
        """Zeroed bytes that the program has at `address`, and whose every change both sides see at once."""
        return self._share(_Verb.MAP_SHARED, address, size)

    def open_mailbox(self, size: int) -> np.ndarray | None:
        return self._share(_Verb.OPEN_MAILBOX, 0, size)

    def remember_layout(self, function: int, address: int) -> None:
        """Later launches of the function bring their parameters along. mailbox.h describes the table at `address`."""
        self._ask(_Verb.REMEMBER_LAYOUT, function, address)

    def find_registration(self, host_address: int) -> int:
        """As `registration_of` in script.h."""
        return self._ask(_Verb.FIND_REGISTRATION, host_address)

    def find_symbol(self, name_address: int) -> int:
        """As dlsym."""
        return self._ask(_Verb.FIND_SYMBOL, name_address)

    def allow_in_batch(self, function: int, name_address: int, rule_address: int) -> None:
        """As `allow` in batch.h."""
        self._ask(_Verb.ALLOW_IN_BATCH, function, name_address, rule_address)

    def unmap(self, address: int, size: int) -> None:
        self._ask(_Verb.UNMAP, address, size)

    def allocate(self, size: int) -> int:
        """Zeroed memory on the program's heap, which is never freed."""
        return self._ask(_Verb.ALLOCATE, size)

    def call_back(self, function: int, *arguments: int) -> None:
        self._ask(_Verb.CALL_BACK, function, *arguments)

    def _share(self, verb: _Verb, address: int, size: int) -> np.ndarray | None:
        with open(os.memfd_create("warpgauge"), "r+b") as file:
            file.truncate(size)
            pages = mmap.mmap(file.fileno(), size)
            self._send(_request(verb, address, size))
            try:
                socket.send_fds(self._socket, [b"\0"], [file.fileno()])
            except ConnectionError:
                raise Gone from None
        return np.frombuffer(pages, np.uint8) if self._result() else None

    def _ask(self, verb: _Verb, *words: int) -> int:
        self._send(_request(verb, *words))
        return self._result()

    def _result(self) -> int:
        return _RESULT.unpack(self._receive(_RESULT.size))[0]

    def _send(self, data: bytes | memoryview) -> None:
        try:
            self._socket.sendall(data, socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise Gone from None

    def _receive(self, size: int) -> bytearray:
        self._receive_into(memoryview(data := bytearray(size)))
        return data

    def _receive_into(self, view: memoryview) -> None:
        while view:
            try:
                received = self._socket.recv_into(view, 0, socket.MSG_WAITALL)
            except ConnectionError:
                received = 0
            if not received:
                raise Gone
            view = view[received:]


def _request(verb: _Verb, *words: int) -> bytes:
    return _REQUEST.pack(verb, *[int(word) & _WORD_MASK for word in words], *(0,) * (5 - len(words)))


def _check(good: int) -> None:
    if not good:
        raise Refused("InvalidValue")
