"""A warp's registers while one stretch of its code is translated.

In memory every register is a row of 32 words. The translation works in loops over groups of 8 lanes, and keeps values
in the host's registers within a loop. A value that all lanes share is a scalar, which is computed once for the warp.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from warpgauge.engine.emulate.builder import literal_value
from warpgauge.engine.emulate.context import GROUP_LANES
from warpgauge.engine.emulate.microop import DISCARD, LANES, Row
from warpgauge.engine.execute.fields import ROW_BYTES, WHOLE_ROW, WORDS
from warpgauge.engine.execute.ir.body import Lines
from warpgauge.engine.execute.ir.kinds import I32
from warpgauge.engine.execute.ir.values import Function, Value

_UNIFORM_ROWS = ("U", "c[", "SR_CTAID", "SR_VIRTUALSMID", "SR_CgaCtaId", "SR_SWIN")


class _Loop(NamedTuple):
    first_lane: Value
    active: Value | None  # a truth value for each lane of the group, unless all are
    ending: contextlib.ExitStack


class Registers:
    def __init__(
        self, function: Function, memory: Value, rows: Mapping[Row, int], active: Value | None, uniform: Collection[Row]
    ) -> None:
        """`active` has a bit for each lane that runs, unless all do. The `uniform` rows are alike in all of those."""
        self._function = function
        self._memory = memory
        self._rows = rows
        self._active = active
        self._uniform = set(uniform)
        self._scratch: dict[Row, Value] = {}  # room for the rows that only the translation has
        self._values: dict[Row, Value] = {}
        self._unsaved: dict[Row, Lines | None] = {}  # with the place where a vector can be stored at the earliest
        self._loop: _Loop | None = None

    @property
    def first_lane(self) -> Value:
        """Of the group in hand. This starts a loop over the groups if none is under way."""
        return self._in_loop().first_lane

    @property
    def group_active(self) -> Value | None:
        return self._in_loop().active

    def read(self, row: Row) -> Value:
        if (number := literal_value(row)) is not None:
            return self._function.constant(number, I32)
        if row not in self._values:
            if self.is_scalar(row):
                with self._function.before_loop():
                    self._values[row] = self._first_active_word(row)
            else:
                self._values[row] = self._group_pointer(row).load(WORDS)
        return self._values[row]

    def write(self, row: Row, value: Value) -> None:
        if row != DISCARD:
            self._values[row] = value
            self._uniform.discard(row)
            self._unsaved[row] = self._function.place() if value.lanes > 1 else None

    def end_loop(self, live: Collection[Row]) -> None:
        """Afterwards all lanes have done all that was written so far. Of the vectors, the `live` ones are kept."""
        if not self._loop:
            return
        for row, value in list(self._values.items()):
            if value.lanes > 1:
                if (place := self._unsaved.pop(row, None)) is not None and row in live:
                    with self._function.at(place):
                        self._store(row, self._group_pointer(row), value, self._loop.active)
                del self._values[row]
        self._loop.ending.close()
        self._loop = None

    def save(self, rows: Collection[Row]) -> None:
        """Brings these rows in memory up to date. No loop may be under way."""
        assert not self._loop
        for row in [row for row in self._unsaved if row in rows]:
            del self._unsaved[row]
            self._store(row, self.pointer(row), self._values[row].broadcast(LANES), self._whole_active())

    def forget(self, rows: Collection[Row]) -> None:
        """For rows that a routine has written in memory."""
        for row in rows:
            self._values.pop(row, None)
            self._unsaved.pop(row, None)
            self._uniform.discard(row)

    def whole(self, row: Row, live: Collection[Row]) -> Value:
        """The words of all 32 lanes, or a scalar. It ends the loop."""
        if self.is_scalar(row):
            value = self.read(row)
            self.end_loop(live)
            return value
        self.end_loop({row, *live})
        return self.pointer(row).load(WHOLE_ROW)

    def lanes_where(self, truth: Value, live: Collection[Row]) -> Value:
        """A bit for each active lane in which it holds. It ends the loop."""
        everyone = self._active or self._function.constant(-1, I32)
        if truth.lanes == 1:
            self.end_loop(live)
            return truth.select(everyone, 0)
        found = self._function.variable(I32)
        with self._function.before_loop():
            found.store(self._function.constant(0, I32))
        found.store(found.load(I32) | truth.lane_bits() << self.first_lane)
        self.end_loop(live)
        return found.load(I32) & everyone

    def is_scalar(self, row: Row) -> bool:
        if row in self._values:
            return self._values[row].lanes == 1
        return row.startswith(("#", *_UNIFORM_ROWS)) or row in self._uniform

    def pointer(self, row: Row) -> Value:
        if row in self._rows:
            return self._memory.plus(self._rows[row] * ROW_BYTES)
        if row not in self._scratch:
            self._scratch[row] = self._function.variable(WHOLE_ROW)
        return self._scratch[row]

    def _group_pointer(self, row: Row) -> Value:
        offset = (self.first_lane * 4).to("i64")
        if row in self._rows:
            return self._memory.plus(offset).plus(self._rows[row] * ROW_BYTES)
        return self.pointer(row).plus(offset)

    def _first_active_word(self, row: Row) -> Value:
        lane = self._active.count_zeros("trailing") if self._active and row in self._uniform else 0
        return self.pointer(row).plus(4 * lane).load(I32)

    def _store(self, row: Row, pointer: Value, value: Value, active: Value | None) -> None:
        """Lanes that are elsewhere keep their words, except in a uniform register or a temporary."""
        keeps_others = active is not None and row in self._rows and row[0] not in "UT"
        pointer.store(active.select(value, pointer.load(value.type)) if active and keeps_others else value)

    def _whole_active(self) -> Value | None:
        return self._active and (self._active & self._function.vector([1 << x for x in range(LANES)], "i32")).differs(0)

    def _in_loop(self) -> _Loop:
        if not self._loop:
            function = self._function
            ending = contextlib.ExitStack()
            active = None
            first_lane = ending.enter_context(function.loop(LANES, GROUP_LANES))
            if self._active:
                bits = self._active >> first_lane & (1 << GROUP_LANES) - 1
                ending.enter_context(function.when(bits.differs(0)))
                active = (bits & function.vector([1 << lane for lane in range(GROUP_LANES)], "i32")).differs(0)
            self._loop = _Loop(first_lane, active, ending)
        return self._loop
