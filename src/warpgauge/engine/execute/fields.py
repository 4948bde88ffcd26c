"""How generated code reads the rows and the structs that it is given."""

from __future__ import annotations

from warpgauge.base.structs import Struct
from warpgauge.engine.emulate.context import GROUP_LANES, REGIONS, Region
from warpgauge.engine.emulate.microop import LANES
from warpgauge.engine.execute.ir.kinds import I64, POINTER, Type
from warpgauge.engine.execute.ir.values import Value
from warpgauge.launch.records import REGION_BITS

ROW_BYTES = 4 * LANES
WORDS = Type("i32", GROUP_LANES)  # of one group of lanes
WHOLE_ROW = Type("i32", LANES)


class Fields:
    """The fields of a struct that generated code has a pointer to. All of them are i64."""

    def __init__(self, struct: type[Struct], pointer: Value) -> None:
        self.pointer = pointer
        self._offsets = {name: field[1] for name, field in (struct.dtype.fields or {}).items()}

    def place(self, name: str) -> Value:
        return self.pointer.plus(self._offsets[name])

    def __getitem__(self, name: str) -> Value:
        return self.place(name).load(I64)

    def __setitem__(self, name: str, value: Value | int) -> None:
        self.place(name).store(value if isinstance(value, Value) else self.pointer.function.constant(value, I64))

    def constant(self, name: str) -> Value:
        """A field that compiled code never changes."""
        return self.place(name).load(I64, constant=True)

    def address(self, name: str) -> Value:
        """A constant field that holds an address."""
        return self.place(name).load(POINTER, constant=True)


def region_of(context: Fields, high_word: Value) -> Fields:
    """That of a device address. Far beyond the last region it is another one, whose bounds the address then misses."""
    index = high_word >> REGION_BITS - 32 & REGIONS - 1
    return Fields(Region, context.place("regions").plus(index.to("i64") * Region.dtype.itemsize))
