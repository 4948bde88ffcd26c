"""The text of an LLVM function: its blocks, and which of its instructions are available where."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
from collections.abc import Iterator
from typing import Generic, TypeAlias, TypeVar

from warpgauge.engine.execute.ir.kinds import Type

_OWN_NAME = "@self"

Lines: TypeAlias = "list[str | Lines]"
Result = TypeVar("Result")  # of an instruction. As a string it is LLVM's type and name


class Body(Generic[Result]):
    def __init__(self, result: Type, arguments: list[Result]) -> None:
        self.result = result
        self.arguments = arguments
        self._declarations: dict[str, None] = {}
        self._variables: Lines = []
        self._lines: Lines = []
        self._body: Lines = ["entry:", self._variables, self._lines]
        self._block = "entry"
        self._numbers = itertools.count()
        self._known: list[dict[str, Result]] = [{}]  # the pure instructions that are available, by nesting
        self._before_loop: tuple[Lines, dict[str, Result]] | None = None

    @contextlib.contextmanager
    def when(self, condition: Result, *, likely: bool | None = None) -> Iterator[None]:
        """What is written within runs only if the condition holds."""
        inside = self._label()
        after = self._label()
        self._branch(condition, inside, after, likely)
        with self._scope():
            yield
        self._end_block(f"br label %{after}", after)

    def place(self) -> Lines:
        """Marks where the next instruction would go, for `at`."""
        place: Lines = []
        self._lines.append(place)
        return place

    @contextlib.contextmanager
    def at(self, place: Lines) -> Iterator[None]:
        """Writes code without branches in an earlier place of this loop. It must use only values from before there."""
        saved = self._lines, self._known
        self._lines = place
        self._known = [self._known[0], {}]
        yield
        self._lines, self._known = saved

    @contextlib.contextmanager
    def before_loop(self) -> Iterator[None]:
        """Writes code that runs once, before the loop that is being written. It must use only invariant values."""
        if not self._before_loop:
            yield
            return
        saved = self._lines, self._known, self._before_loop, self._block
        self._lines, known = self._before_loop
        self._known = [known]
        self._before_loop = None
        yield
        self._lines, self._known, self._before_loop, self._block = saved

    @functools.cached_property
    def name(self) -> str:
        """It follows from the code, which must be complete."""
        return f"warpgauge_{hashlib.sha256(self._text.encode()).hexdigest()[:32]}"

    def __str__(self) -> str:
        return self._text.replace(_OWN_NAME, f"@{self.name}")

    @functools.cached_property
    def _text(self) -> str:
        head = f"define {self.result} {_OWN_NAME}({', '.join(map(str, self.arguments))}) nounwind {{"
        weights = (f'!{x} = !{{!"branch_weights", i32 {100**x}, i32 {100 ** (1 - x)}}}' for x in (0, 1))
        return "\n".join([*self._declarations, head, *_flattened(self._body), "unreachable\n}", *weights])

    @property
    def _is_outermost(self) -> bool:
        return len(self._known) == 1

    def _label(self) -> str:
        return f"b{next(self._numbers)}"

    def _branch(self, condition: Result, if_true: str, if_false: str, likely: bool | None) -> None:
        weights = "" if likely is None else f", !prof !{int(likely)}"
        self._end_block(f"br {condition}, label %{if_true}, label %{if_false}{weights}", if_true)

    def _end_block(self, terminator: str, following: str = "") -> None:
        self._block = following or self._label()
        self._lines += [terminator, f"{self._block}:"]

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        self._known.append({})
        yield
        self._known.pop()


def _flattened(lines: Lines) -> Iterator[str]:
    for line in lines:
        if isinstance(line, str):
            yield line
        else:
            yield from _flattened(line)
