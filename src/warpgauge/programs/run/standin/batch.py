"""A script's calls that it has made without waiting for an answer. batch.cpp is the other end."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpgauge.programs.run.standin.channel import CALL_WORDS, TENSOR, Call, Channel, Script

_NONE = 2**32 - 1
_HEAD = struct.Struct(f"=QQ128s{CALL_WORDS}QQqQQQ")  # its length, its handle, and then parts of channel.h's Call
_COPY = struct.Struct("=QQ")  # an address, and how many bytes from there follow


class Input(NamedTuple):
    """Memory that a call reads through a pointer. It is copied, as far as it can be read, when the call is made."""

    argument: int
    size_bytes: int
    count_argument: int = _NONE  # which tells how many of that size there are


class Rule(NamedTuple):
    """Lets a script make a call without an answer, once it has had one. The call must then succeed."""

    inputs: Sequence[Input] = ()
    handle_argument: int = _NONE  # through which it gives out the one handle that it makes
    same_outputs: Sequence[tuple[int, int]] = ()  # arguments through which it always writes the same, and the bytes

    @property
    def makes_handle(self) -> bool:
        return self.handle_argument != _NONE

    @property
    def output_arguments(self) -> list[int]:
        return [self.handle_argument] * self.makes_handle + [argument for argument, _ in self.same_outputs]


class Batched(NamedTuple):
    call: Call
    script: Script
    parameters: bytes  # of a launch
    copies: dict[int, bytes]  # by their addresses
    handle: int  # that the script has, if the call makes one


def allow_call(host: Channel, call: Call, rule: Rule) -> None:
    """`call` has just succeeded."""
    numbers = [
        rule.handle_argument,
        len(rule.inputs),
        *(x for each in rule.inputs for x in each),
        len(rule.same_outputs),
    ]
    for argument, size_bytes in rule.same_outputs:
        numbers += [argument, size_bytes // 4, *host.read(call.words[argument], size_bytes).view("u4").tolist()]
    host.allow_in_batch(0, _kept(host, call.name.encode() + b"\0"), _kept(host, _packed(numbers)))


def allow_launches(host: Channel, function: int, size_bytes: int, parameters: Sequence[tuple[int, int]]) -> None:
    """Each parameter is an offset and a size."""
    layout = [size_bytes, len(parameters), *(x for each in parameters for x in each)]
    host.allow_in_batch(function, 0, _kept(host, _packed(layout)))


def calls_in(batch: bytes) -> Iterator[Batched]:
    start = 0
    while start < len(batch):
        length, handle, name, *words, thread, computed_ns, file, line, count = _HEAD.unpack_from(batch, start)
        at = start + _HEAD.size + count * TENSOR.size
        script = Script(computed_ns / 1000, file, line, list(TENSOR.iter_unpack(batch[start + _HEAD.size : at])))
        end = at + 8 + int.from_bytes(batch[at : at + 8], "little")
        parameters = batch[at + 8 : end]
        copies: dict[int, bytes] = {}
        start += length
        while end < start:
            address, size_bytes = _COPY.unpack_from(batch, end)
            end += _COPY.size + size_bytes
            copies[address] = max(batch[end - size_bytes : end], copies.get(address, b""), key=len)
        yield Batched(Call(name.partition(b"\0")[0].decode(), words, thread), script, parameters, copies, handle)


def _packed(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"{len(numbers)}I", *numbers)


def _kept(host: Channel, data: bytes) -> int:
    host.write(address := host.allocate(len(data)), data)
    return address
