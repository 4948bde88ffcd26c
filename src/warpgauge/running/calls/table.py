"""The table of calls. A function takes the Runtime and the call's arguments, and raises Refused for an error."""

from __future__ import annotations

import ctypes
import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from warpgauge.running.device import Refused

# A parameter annotated `Int` is a 32-bit int or enum, whose word's upper half is garbage. An `int` is a whole word.
Int = int

_Answer = TypeVar("_Answer", bound=Callable[..., "int | None"])


class Entry(NamedTuple):
    function: Callable[..., int | None]  # a result is for the few calls that return something other than an error
    narrow: tuple[bool, ...]  # for each argument, whether it is an `Int`

    def arguments(self, words: Sequence[int]) -> list[int]:
        return [
            ctypes.c_int32(word).value if narrow else word for narrow, word in zip(self.narrow, words, strict=False)
        ]


TABLE: dict[str, Entry] = {}


def call(*names: str) -> Callable[[_Answer], _Answer]:
    """Parameters with a default are for callers in Python, and do not come from the program."""

    def add(function: _Answer) -> _Answer:
        _, *parameters = inspect.signature(function).parameters.values()
        narrow = tuple(each.annotation == "Int" for each in parameters if each.default is each.empty)
        TABLE.update(dict.fromkeys(names, Entry(function, narrow)))
        return function

    return add


def call_with_async(name: str) -> Callable[[_Answer], _Answer]:
    """Adds its Async form too, which fills the function's next parameter with a stream."""

    def add(function: _Answer) -> _Answer:
        call(name)(function)
        TABLE[f"{name}Async"] = Entry(function, (*TABLE[name].narrow, False))
        return function

    return add


def require(condition: object, error: str = "InvalidValue") -> None:
    if not condition:
        raise Refused(error)


@call("invalidValue")
def _invalid_value(_: object) -> None:
    """For typed.cpp, whose errors must become the thread's last error as well."""
    raise Refused("InvalidValue")
