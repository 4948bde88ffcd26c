"""Works out, for each loop, what steps evenly from one iteration to the next and what ends the loop."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass

from warpgauge.engine.emulate.flow import Flow, Loop
from warpgauge.engine.emulate.lowering import MEMORY_OPS
from warpgauge.engine.emulate.microop import ASYNCHRONOUS, DISCARD, SHAPES, Op, Row, Shape
from warpgauge.engine.emulate.slicing import Slice, Step
from warpgauge.engine.emulate.spaces import Function, MemoryOp, Source, Space

# What a value is, as bits of an integer. The bits from _FIRST_COMPARISON up say which comparisons of moving values
# it rests on: until one of those changes its outcome, its result is as good as constant.
_MOVING = 1  # it changes from one iteration to the next
_UNEVEN = 2  # by steps that differ
_POLLED = 4  # it comes from what other warps write
_QUEUED = 8  # it comes from an atomic on a global counter
_FIRST_COMPARISON = 16
_MEMORY: Row = "memory"

Position = tuple[int, int]  # an instruction, and a step of it


@dataclass(frozen=True)
class Induction:
    """What is known of one loop before it runs."""

    loop: Loop
    spans: tuple[tuple[int, int], ...]  # of the instructions that it can reach
    stepping: tuple[Row, ...]  # rows that cross iterations and may step evenly
    uneven: tuple[Row, ...]  # the other rows that cross iterations or leave the loop
    comparisons: tuple[Position, ...]  # those whose next change of outcome ends a skip
    countable: bool  # only even steps decide when it ends
    regular: bool  # and they decide every branch in it
    even_addresses: bool  # and every address outside shared memory
    linear_lanes: bool  # and those in it too. So lanes keep their pattern, unless their steps differ
    lossless: bool  # nothing that is needed later is lost when iterations are skipped
    has_barrier: bool
    is_pipeline: bool  # it uses mbarriers or bulk copies
    polls: bool  # it ends on what other warps write
    polls_other_blocks: bool
    takes_from_queue: bool  # it ends on a ticket from a global counter
    exits: tuple[tuple[int, bool], ...]  # each branch out of the loop, and whether it leaves by being taken


def analyse(loop: Loop, flow: Flow, sliced: Slice) -> Induction:
    steps = [step for start in loop.reach for xs in sliced.steps[start : flow.ends[start]] for step in xs]
    written = {row for step in steps for row in step.micro_op.results} - {DISCARD}
    carried = written & sliced.live[loop.header]
    stores = any(step.moves_data and step.micro_op.op != Op.LOAD for step in steps)
    walk = _Walk(loop, flow, sliced, stores)
    at_header = walk.run(dict.fromkeys(carried, _MOVING))

    leaving = {start for start in loop.body if _leaves(start, loop, flow, sliced)}
    exit_facts = _union(walk.branches.get(flow.ends[start] - 1, 0) for start in leaving)
    inner = {start for other in flow.loops if other.body < loop.reach for start in other.body}
    # An inner loop whose trip count follows the outer counter makes the outer iterations differ.
    triangular = any(walk.branches.get(flow.ends[start] - 1, 0) for start in inner - leaving)
    branch_facts = _union(walk.branches.values())
    regular = not triangular and not branch_facts & _UNEVEN
    even_addresses = not triangular and not walk.addresses & _UNEVEN
    watched = exit_facts | (branch_facts if regular else 0) | (walk.addresses if regular and even_addresses else 0)
    watched &= -_FIRST_COMPARISON

    stepping = {row for row in carried if not at_header[row] & (_UNEVEN | (-_FIRST_COMPARISON & ~watched))}
    after = {row for start in leaving for x in flow.successors[start] if x not in loop.body for row in sliced.live[x]}
    lost = {row for row in written & after if any(walk.after.get(start, {}).get(row, 0) & _UNEVEN for start in leaving)}
    # Other warps count on each of a pipeline's iterations, from loops of their own.
    is_pipeline = any(step.micro_op.op in ASYNCHRONOUS for step in steps)
    return Induction(
        loop=loop,
        spans=tuple((start, flow.ends[start]) for start in loop.reach),
        stepping=tuple(sorted(stepping)),
        uneven=tuple(sorted(carried - stepping)),
        comparisons=tuple(position for position, bit in walk.comparisons.items() if bit & watched),
        countable=bool(exit_facts) and not exit_facts & _UNEVEN and not is_pipeline,
        regular=regular,
        even_addresses=even_addresses,
        linear_lanes=even_addresses and not walk.on_chip_addresses & ~_MOVING & ~watched,
        lossless=not stores and not lost,
        has_barrier=any(step.micro_op.op == Op.BARRIER for step in steps),
        is_pipeline=is_pipeline,
        polls=bool(exit_facts & _POLLED),
        polls_other_blocks=bool(exit_facts & _POLLED) and any(watches_global(step) for step in steps),
        takes_from_queue=bool(exit_facts & _QUEUED),
        exits=tuple((flow.ends[x] - 1, flow.ends[x] in loop.body) for x in sorted(leaving)),
    )


def _union(facts: Iterable[int]) -> int:
    return functools.reduce(operator.or_, facts, 0)


def watches_global(step: Step) -> bool:
    """Whether it is an evaluated load that is meant to see what other blocks write."""
    if step.micro_op.op != Op.LOAD or not step.moves_data:
        return False
    access = MemoryOp.unpack(step.micro_op.mode)
    return bool(access.coherent) and access.space in (Space.GLOBAL, Space.GENERIC)


def _leaves(start: int, loop: Loop, flow: Flow, sliced: Slice) -> bool:
    last = sliced.steps[flow.ends[start] - 1]
    ends_thread = bool(last) and (last[-1].micro_op.op == Op.EXIT or start in flow.returns)
    return ends_thread or not loop.body.issuperset(flow.successors[start])


class _Walk:
    """Carries the facts about each row forward through a loop until nothing changes."""

    def __init__(self, loop: Loop, flow: Flow, sliced: Slice, stores: bool) -> None:
        self.loop = loop
        self.flow = flow
        self.sliced = sliced
        self.stores = stores
        self.comparisons: dict[Position, int] = {}
        self.branches: dict[int, int] = {}
        self.addresses = 0
        self.on_chip_addresses = 0
        self.after: dict[int, dict[Row, int]] = {}

    def run(self, first: dict[Row, int]) -> dict[Row, int]:
        flow = self.flow
        loop = self.loop
        return_sites = [x for call in flow.callees if call in loop.reach for x in flow.successors[call]]
        before = {loop.header: first}
        todo = {loop.header}
        while todo:
            todo.remove(start := min(todo))
            self.after[start] = facts = dict(before[start])
            for index in range(start, flow.ends[start]):
                self._instruction(index, facts)
            returning = return_sites if start in flow.returns and start not in loop.body else ()
            for successor in loop.reach.intersection(
                (*flow.successors[start], *flow.callees.get(start, ()), *returning)
            ):
                if successor not in before:
                    todo.add(successor)
                known = before.setdefault(successor, {})
                for row, value in facts.items():
                    if value & ~known.get(row, 0) and (row in self.sliced.live[successor] or row == _MEMORY):
                        known[row] = known.get(row, 0) | value
                        todo.add(successor)
        return before[loop.header]

    def _instruction(self, index: int, facts: dict[Row, int]) -> None:
        guard: int | None = None
        for number, step in enumerate(self.sliced.steps[index]):
            micro_op = step.micro_op
            sources = [facts.get(row, 0) for row in micro_op.sources]
            if micro_op.op == Op.GUARD:
                guard = _as_predicate(sources[0])
                continue
            if micro_op.op in (Op.BRANCH, Op.JUMP, Op.EXIT):
                self.branches[index] = _as_predicate(_union(sources)) | (guard or 0)
                continue
            if micro_op.op in MEMORY_OPS:
                result = self._access(step, sources, guard or 0, facts)
            else:
                result = self._computed((index, number), step, sources, facts)
            for row in micro_op.results:
                facts[row] = result if guard is None or row[0] == "T" else result | guard | facts.get(row, 0)

    def _computed(self, position: Position, step: Step, sources: list[int], facts: dict[Row, int]) -> int:
        op = step.micro_op.op
        result = _union(sources)
        if op in (Op.UNKNOWN, Op.CLOCK, Op.PRODUCT, Op.ARRIVE, Op.AWAIT):
            return _MOVING | _UNEVEN
        if op == Op.BARRIER:
            facts[_MEMORY] = facts.get(_MEMORY, 0) | result
        if op == Op.BARRIER_RESULT:
            return _MOVING | _UNEVEN | facts.get(_MEMORY, 0)
        if not result & _MOVING or result & _UNEVEN:
            return result
        if op == Op.COMPARE:
            return result & ~_MOVING | self.comparisons.setdefault(position, _FIRST_COMPARISON << len(self.comparisons))
        shape = SHAPES.get(op, Shape.OTHER)
        even = (
            shape is Shape.SUM
            or (shape is Shape.PRODUCT and not sources[0] & sources[1] & _MOVING)
            or ((shape is Shape.SHIFT or op == Op.SELECT) and not sources[2] & _MOVING)
        )
        return result if even else result | _UNEVEN

    def _access(self, step: Step, sources: list[int], guard: int, facts: dict[Row, int]) -> int:
        op = step.micro_op.op
        access = MemoryOp.unpack(step.micro_op.mode)
        address = _union(sources[: Source.DATA]) | guard
        on_chip = access.space in (Space.SHARED, Space.CONSTANT)
        if on_chip:
            self.on_chip_addresses |= address
        else:
            self.addresses |= address
        if step.moves_data and op != Op.LOAD:
            facts[_MEMORY] = facts.get(_MEMORY, 0) | _union(sources[Source.DATA :]) & (_POLLED | _QUEUED)
        result = address | (facts.get(_MEMORY, 0) if access.space in (Space.SHARED, Space.GENERIC) else 0)
        if access.function in (Function.ADD, Function.INC) and not on_chip:
            result |= _QUEUED
        # SASS does not mark a volatile load from shared memory, but the compiler leaves no other in a loop unmoved.
        if access.coherent or access.function == Function.WATCH or (access.space == Space.SHARED and not address):
            result |= _POLLED
        if address & _MOVING or result & _POLLED or (self.stores and access.space != Space.CONSTANT):
            result |= _MOVING | _UNEVEN
        return result


def _as_predicate(facts: int) -> int:
    """Marks as uneven a predicate that moves by itself, such as a carry: no comparison foretells when it changes."""
    return facts | _UNEVEN if facts & _MOVING else facts
