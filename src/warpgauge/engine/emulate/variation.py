"""Works out, before anything runs, how a kernel's branches and addresses can differ from block to block.

Where they rest only on comparisons of values that are linear in `blockIdx`, each comparison cuts the grid along a
plane. Blocks at the corners of a box that agree in every outcome then prove that all blocks in the box do.
"""

from __future__ import annotations

import functools
import operator
import weakref
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from warpgauge.engine.emulate.builder import ZERO, constant_word, literal_value
from warpgauge.engine.emulate.induction import Induction
from warpgauge.engine.emulate.lowering import MEMORY_OPS
from warpgauge.engine.emulate.microop import SHAPES, MicroOp, Op, Row, Shape
from warpgauge.engine.emulate.program import Program
from warpgauge.engine.emulate.slicing import Step, is_variable
from warpgauge.engine.emulate.spaces import MemoryOp, Source, Space

# What a value is, as bits of an integer.
BY_BLOCK = 1  # it may differ between blocks. With none of the next four, only as the outcomes of comparisons do
LINEAR = 2  # it is linear in `blockIdx`
MONOTONE = 4  # it rises or falls with one linear value, as a quotient does
IRREGULAR = 8  # it follows from `blockIdx` in some other way, as a remainder does
FROM_DATA = 16  # it is loaded from an address that differs between blocks, or is an atomic's result
BY_THREAD = 32
MAY_BE_LARGE = 64  # it follows from more than small literals
_TRAITS = 127
# Each further bit stands for a word of constant memory that the value follows from, or for a load of a possible flag.

_MOVES = LINEAR | MONOTONE
_UNFORESEEN = IRREGULAR | FROM_DATA
_SMALL_LITERAL = 256
_HASHING_FACTOR = 1 << 24  # a product with more than this wraps round between the corners of a grid
_MONOTONE_OPS = (Op.SHIFT_RIGHT, Op.FUNNEL_RIGHT, Op.MULTIPLY_HIGH)
_TRANSFERS = (Op.BRANCH, Op.JUMP, Op.EXIT, Op.BREAK, Op.TRAP)


@dataclass(frozen=True, eq=False)
class Variation:
    control: int  # of all that decides which instructions run, and in which lanes they access memory
    addresses: int  # of all that the kernel accesses
    branches: dict[int, int]  # by instruction
    watched: np.ndarray  # by instruction: whether it compares linear or monotone values
    # Words of constant memory, which may be pointers. A *flag* is a word that steers many threads at once.
    flag_pointers: frozenset[Row]
    written_pointers: frozenset[Row]

    def of_exits(self, loop: Induction) -> int:
        return _union(self.branches.get(branch, 0) for branch, _ in loop.exits)


_variations: weakref.WeakKeyDictionary[Program, Variation] = weakref.WeakKeyDictionary()


def variation_of(program: Program) -> Variation:
    if program not in _variations:
        _variations[program] = _Walk(program).run()
    return _variations[program]


def _union(facts: Iterable[int]) -> int:
    return functools.reduce(operator.or_, facts, 0)


def _irregular(facts: int) -> int:
    return facts & ~_MOVES | IRREGULAR if facts & _MOVES else facts


class _Walk:
    """Carries the facts about each row forward through the kernel until nothing changes."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.bits: dict[Row | int, int] = {}  # of constant words, and of loads by their instruction
        self.fixed = {row: self._of_fixed(row) for row in program.rows if not is_variable(row)}
        self.branches: dict[int, int] = {}
        self.guards = 0  # of accesses
        self.addresses = 0
        self.on_chip = 0  # of all that is stored in shared and local memory
        self.written = 0  # of the addresses of global stores and atomics
        self.flag_addresses: dict[int, int] = {}
        self.watched = np.zeros(len(program.steps), np.bool_)

    def run(self) -> Variation:
        before: dict[int, dict[Row, int]] = {0: {}}
        stored = None
        while stored != self.on_chip:
            stored = self.on_chip
            self._settle(before)
        control = _union(self.branches.values()) | self.guards
        flags = _union(facts for load, facts in self.flag_addresses.items() if control & self.bits[load])
        return Variation(
            control & _TRAITS,
            self.addresses & _TRAITS,
            {index: facts & _TRAITS for index, facts in self.branches.items()},
            self.watched,
            self._words_in(flags),
            self._words_in(self.written),
        )

    def _settle(self, before: dict[int, dict[Row, int]]) -> None:
        flow = self.program.flow
        return_sites = [x for call in flow.callees for x in flow.successors[call]]
        todo = set(before)
        while todo:
            todo.remove(start := min(todo))
            facts = dict(before[start])
            for index in range(start, flow.ends[start]):
                self._instruction(index, facts)
            live = self.program.live_at_ends[flow.ends[start]]
            passed_on = [(row, value) for row, value in facts.items() if row in live]
            returning = return_sites if start in flow.returns else ()
            for successor in (*flow.successors[start], *flow.callees.get(start, ()), *returning):
                if successor not in before:
                    todo.add(successor)
                known = before.setdefault(successor, {})
                for row, value in passed_on:
                    if value & ~known.get(row, 0):
                        known[row] = known.get(row, 0) | value
                        todo.add(successor)

    def _words_in(self, facts: int) -> frozenset[Row]:
        return frozenset(row for row, bit in self.bits.items() if isinstance(row, str) and facts & bit)

    def _bit(self, name: Row | int) -> int:
        return self.bits.setdefault(name, (_TRAITS + 1) << len(self.bits))

    def _of_fixed(self, row: Row) -> int:
        if (value := literal_value(row)) is not None:
            return MAY_BE_LARGE if _SMALL_LITERAL < value < 2**32 - _SMALL_LITERAL else 0
        if constant_word(row):
            return MAY_BE_LARGE | self._bit(row)
        if row.startswith("SR_CTAID"):
            return MAY_BE_LARGE | BY_BLOCK | LINEAR
        if row in ("SR_VIRTUALSMID", "SR_CgaCtaId"):
            return MAY_BE_LARGE | BY_BLOCK | IRREGULAR
        return BY_THREAD if row.startswith(("SR_TID", "SR_LANEID", "SR_VIRTID")) or row.endswith("MASK") else 0

    def _instruction(self, index: int, facts: dict[Row, int]) -> None:
        guard: int | None = None
        for step in self.program.steps[index]:
            micro_op = step.micro_op
            op = micro_op.op
            sources = [self.fixed.get(row) or facts.get(row, 0) for row in micro_op.sources]
            if op == Op.GUARD:
                guard = _irregular(sources[0])
                continue
            if op in _TRANSFERS:
                deciding = sources[:2] if op == Op.BRANCH else sources  # its third is the target
                self.branches[index] = self.branches.get(index, 0) | _irregular(_union(deciding)) | (guard or 0)
                continue
            if op in MEMORY_OPS:
                result = self._access(index, step, sources, guard or 0)
            else:
                result = self._computed(index, micro_op, sources)
            for row in micro_op.results:
                facts[row] = result if guard is None or row[0] == "T" else result | guard | facts.get(row, 0)

    def _computed(self, index: int, micro_op: MicroOp, sources: list[int]) -> int:
        op = micro_op.op
        result = _union(sources)
        if op == Op.BARRIER:
            self.on_chip |= _irregular(result) if result & BY_BLOCK else 0
        elif op == Op.BARRIER_RESULT:
            return self.on_chip
        elif op == Op.CLOCK:
            return MAY_BE_LARGE
        if not result & _MOVES:
            return result
        if result & _UNFORESEEN:
            return result & ~_MOVES
        moving = [position for position, facts in enumerate(sources) if facts & _MOVES]
        if result & MONOTONE and len(moving) > 1 and op != Op.SELECT:
            return _irregular(result)
        if op in (Op.COMPARE, Op.SIGN, Op.EXTREME):
            self.watched[index] = True
            return result if op == Op.EXTREME else result & ~_MOVES
        shape = SHAPES.get(op, Shape.OTHER)
        is_product = shape is Shape.PRODUCT and moving[:2] != [0, 1] and not _hashes(micro_op)
        if shape is Shape.SUM or is_product or ((shape is Shape.SHIFT or op == Op.SELECT) and 2 not in moving):
            return result
        if op == Op.SHUFFLE and moving == [0]:
            return result | BY_THREAD
        is_monotone = op in _MONOTONE_OPS and 2 not in moving and (op == Op.FUNNEL_RIGHT or len(moving) == 1)
        return result & ~LINEAR | MONOTONE if is_monotone else _irregular(result)

    def _access(self, index: int, step: Step, sources: list[int], guard: int) -> int:
        op = step.micro_op.op
        access = MemoryOp.unpack(step.micro_op.mode)
        address = _union(sources[: Source.ENABLE])
        self.guards |= guard | _irregular(sources[Source.ENABLE])
        self.addresses |= address
        result = _irregular(address) & _TRAITS | MAY_BE_LARGE
        if access.space in (Space.SHARED, Space.LOCAL, Space.GENERIC):
            if step.moves_data and op != Op.LOAD:
                self.on_chip |= _union(sources[Source.DATA :]) | _irregular(address) & _TRAITS
            if access.space != Space.GENERIC:
                return result | (_irregular(self.on_chip) if op == Op.ATOMIC else self.on_chip)
        if access.space == Space.CONSTANT:
            return result
        only_looks = op == Op.LOAD or (op == Op.ATOMIC and set(step.micro_op.sources[Source.DATA :]) == {ZERO})
        self.written |= 0 if only_looks else address
        if address & BY_BLOCK or op == Op.ATOMIC:
            result = result & ~IRREGULAR | BY_BLOCK | FROM_DATA
        if only_looks and step.moves_data and (access.coherent or not address & BY_THREAD):
            self.flag_addresses[index] = self.flag_addresses.get(index, 0) | address
            result |= self._bit(index)
        return result | (self.on_chip if access.space == Space.GENERIC else 0)


def _hashes(product: MicroOp) -> bool:
    factors = (literal_value(row) or 0 for row in product.sources[:2])
    return any(_HASHING_FACTOR < factor < 2**32 - _HASHING_FACTOR for factor in factors)
