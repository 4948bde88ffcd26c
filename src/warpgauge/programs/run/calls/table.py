"""The table of calls. A function takes the Runtime and the call's arguments, and raises Refused for an error."""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, TypeVar

from warpgauge.programs.run.memory import Refused
from warpgauge.programs.run.standin.batch import Rule
from warpgauge.programs.run.standin.channel import CALL_WORDS

# A parameter annotated `Int` is a 32-bit int or enum, whose word's upper half is garbage. An `int` is a whole word.
Int = Annotated[int, "32 bits"]

_Answer = TypeVar("_Answer", bound=Callable[..., "int | None"])


class Entry(NamedTuple):
    function: Callable[..., int | None]  # a result is for the few calls that return something other than an error
    narrow: tuple[bool, ...]  # for each argument, whether it is an `Int`
    needs_context: bool  # if so, it fails once a kernel has faulted

    def arguments(self, words: Sequence[int]) -> list[int]:
        return [
            ctypes.c_int32(word).value if narrow else word for narrow, word in zip(self.narrow, words, strict=False)
        ]


class Status(Exception):
    """A library would return this code of its own."""

    def __init__(self, code: int) -> None:
        self.code = code


class NotCovered(Exception):
    """The call is covered, but not with these arguments. `pointers` are those that it was given in descriptors."""

    def __init__(self, *pointers: int) -> None:
        self.pointers = pointers


TABLE: dict[str, Entry] = {}
# The calls that a script need not wait for, apart from launches. Their names are as in `TABLE`.
BATCH_RULES: dict[str, Rule] = {}


def call(*names: str, needs_context: bool = True) -> Callable[[_Answer], _Answer]:
    """Parameters with a default are only for callers in Python. A last one such as `*words` takes all that remain."""

    def add(function: _Answer) -> _Answer:
        _, *parameters = inspect.signature(function).parameters.values()
        narrow = tuple(each.annotation in (Int, "Int") for each in parameters if each.default is each.empty)
        if any(each.kind is each.VAR_POSITIONAL for each in parameters):
            narrow += (False,) * CALL_WORDS
        TABLE.update(dict.fromkeys(names, Entry(function, narrow, needs_context)))
        return function

    return add


def call_with_async(*names: str) -> Callable[[_Answer], _Answer]:
    """Adds their Async forms too, which fill the function's next parameter with a stream."""

    def add(function: _Answer) -> _Answer:
        call(*names)(function)
        for name in names:
            TABLE[f"{name}Async"] = TABLE[name]._replace(narrow=(*TABLE[name].narrow, False))
        return function

    return add


def float_words(words: Sequence[int]) -> list[bytes]:
    """The registers of a call's first two floating-point arguments, from its `*words`. See channel.h."""
    return [x.to_bytes(8, "little") for x in words[-2:]]


def require(condition: object, error: str = "InvalidValue") -> None:
    if not condition:
        raise Refused(error)


@call("invalidValue", needs_context=False)
def _invalid_value(_: object) -> None:
    """For typed.cpp, whose errors must become the thread's last error as well."""
    raise Refused("InvalidValue")


@call("invalidConfiguration", needs_context=False)
def _invalid_configuration(_: object) -> None:
    """For cuda12/runtime.cpp, whose errors must become the thread's last error as well."""
    raise Refused("InvalidConfiguration")
