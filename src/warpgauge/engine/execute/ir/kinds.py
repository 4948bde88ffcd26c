"""LLVM's types."""

from typing import NamedTuple

_FLOAT_BITS = {"half": 16, "float": 32, "double": 64}


class Type(NamedTuple):
    element: str  # as LLVM spells it: "i32", "float", "ptr"
    lanes: int = 1

    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"

    @property
    def is_float(self) -> bool:
        return self.element in _FLOAT_BITS

    @property
    def bits(self) -> int:
        """Of one element."""
        return 64 if self.element == "ptr" else _FLOAT_BITS.get(self.element) or int(self.element[1:])

    @property
    def suffix(self) -> str:
        """As the names of LLVM's intrinsics spell it."""
        return f"{f'v{self.lanes}' * (self.lanes > 1)}{'f' if self.is_float else 'i'}{self.bits}"


I32 = Type("i32")
I64 = Type("i64")
POINTER = Type("ptr")
VOID = Type("void")
