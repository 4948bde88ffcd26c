"""Which of a kernel's parameters and constants each of its global accesses takes its pointer from."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from warpgauge.engine.emulate.builder import constant_word
from warpgauge.engine.emulate.flow import Flow, control_flow
from warpgauge.engine.emulate.lowering import MEMORY_OPS, PRINTF_FUNCTION, Lowered, calls_outside, lower
from warpgauge.engine.emulate.microop import MicroOp, Op, Row
from warpgauge.engine.emulate.opcodes.asynchronous import Copied
from warpgauge.engine.emulate.slicing import Evaluation, reads_tensor_map, take_slice
from warpgauge.engine.emulate.spaces import MemoryOp, Source, Space
from warpgauge.kernel.records import Kernel

_LITERAL_PREFIX = "$str"
_STRING_CONVERSION = re.compile(rb"%[-\d.*]*s")
_MOST_PATHS = 4
_ON_FLOATS = frozenset({
    Op.SINGLE_FMA, Op.SINGLE_COMPARE, Op.SINGLE_EXTREME, Op.DOUBLE_FMA, Op.DOUBLE_COMPARE, Op.FMA, Op.CONVERT, Op.ROUND,
    Op.SPECIAL, Op.CHECK_DIVISION, Op.PRODUCT,
})  # fmt: skip
_NONE: frozenset[tuple[int, int]] = frozenset()

# The bank and the offset of each constant word that an address is computed from. Where none of them is a pointer,
# the pointer was loaded from memory.
Roots = frozenset[tuple[int, int]]


class Uses(NamedTuple):
    """The roots of a kernel's accesses. One whose pointer may be a constant or be loaded is listed once for each."""

    reads: frozenset[Roots]
    writes: frozenset[Roots]
    steering: frozenset[Roots]  # the reads on which a branch or an address depends
    steering_words: Roots | None  # the constant words on which one does; None where they are read by index


class _Origin(NamedTuple):
    """What a register's value may have been computed from."""

    roots: Roots = _NONE  # on any path
    # For each path on which it comes from a load: the constant words that went into it there. If none of those is a
    # pointer, the load may have brought one.
    beside_loads: frozenset[Roots] = frozenset()


# In place of a root, for a word that is read from constant memory by index, as from a list of tensors' addresses.
ANY_CONSTANT = (0, -8)
_LOADED = _Origin(_NONE, frozenset({_NONE}))
_State = dict[Row, _Origin]


def uses_of(kernel: Kernel) -> Uses:
    lowered = lower(kernel)
    flow = control_flow(kernel, lowered)
    found = _origins_of_accesses(lowered, flow)
    if _calls_through_abi(kernel):
        found = {key: _either(origin, _LOADED) for key, origin in found.items()}

    steps = [(index, x) for index, xs in enumerate(take_slice(lowered, flow, Evaluation.STEERING).steps) for x in xs]
    loaded = {(index, x.micro_op.op): x.micro_op for index, x in steps if x.moves_data and x.micro_op.op != Op.STORE}
    by_index = any(MemoryOp.unpack(x.mode).space in (Space.CONSTANT, Space.GENERIC) for x in loaded.values())
    by_index |= any(reads_tensor_map(x.micro_op) for _, x in steps)
    # Where shared memory steers, so may what a bulk copy brings there.
    if any(MemoryOp.unpack(x.mode).space in (Space.SHARED, Space.GENERIC) for x in loaded.values()):
        loaded |= {(index, Op.LOAD): x.micro_op for index, x in steps if x.micro_op.op == Op.COPY}
    for index, step in steps:  # a tensor map steers, unless it is a parameter, whose address the driver gives
        if reads_tensor_map(step.micro_op) and (index, Op.COPY) in found:
            origin = found.pop((index, Op.COPY))
            if not origin.roots or any(bank or offset >= kernel.parameter_offset for bank, offset in origin.roots):
                found[index, Op.COPY] = origin
                loaded[index, Op.COPY] = step.micro_op
    return Uses(
        reads=_listed(origin for (_, op), origin in found.items() if op != Op.STORE) | _read_by_printf(kernel),
        writes=_listed(origin for (_, op), origin in found.items() if op in (Op.STORE, Op.ATOMIC)),
        steering=_listed(origin for key, origin in found.items() if key in loaded),
        steering_words=None if by_index else _NONE.union(*(_own(row) for _, x in steps for row in x.micro_op.sources)),
    )


def integer_steering(kernel: Kernel) -> frozenset[Roots]:
    """Those of `Uses.steering` that steer as indices, masks and offsets do: through no floating-point operation."""
    lowered = lower(kernel)
    flow = control_flow(kernel, lowered)
    found = _origins_of_accesses(lowered, flow)
    cut = [tuple(x._replace(sources=()) if x.op in _ON_FLOATS else x for x in xs) for xs in lowered]
    steps = enumerate(take_slice(cut, flow, Evaluation.STEERING).steps)
    loaded = {(index, x.micro_op.op) for index, xs in steps for x in xs if x.moves_data and x.micro_op.op != Op.STORE}
    return _listed(origin for key, origin in found.items() if key in loaded)


def _read_by_printf(kernel: Kernel) -> frozenset[Roots]:
    """The module's string literals, and with a %s among them, anything."""
    if not calls_outside(kernel, PRINTF_FUNCTION):
        return frozenset()
    literals = {x.name: x.initial for x in kernel.symbols if x.name.startswith(_LITERAL_PREFIX)}
    if not literals or any(map(_STRING_CONVERSION.search, literals.values())):
        return frozenset({_NONE})
    places = ((x.holder, x.offset) for x in kernel.relocations if x.symbol in literals)
    return frozenset(frozenset({(bank, offset)}) for bank, offset in places if isinstance(bank, int))


def _listed(origins: Iterable[_Origin]) -> frozenset[Roots]:
    return frozenset(
        roots for origin in origins for roots in (origin.roots, *(x - {ANY_CONSTANT} for x in origin.beside_loads))
    )


def _calls_through_abi(kernel: Kernel) -> bool:
    """Whether it calls separately compiled functions, as under -G, or calls through a pointer. Their many callers
    share registers, so that which pointer goes where cannot be told. The driver's printf and assert do not count."""
    calls = (x for x in kernel.instructions if x.opcode == "CALL")
    by_register = ("R", "UR")
    return bool(kernel.function_pointers) or any(
        ("ABS" in x.modifiers) != x.operands[0].startswith(by_register) for x in calls
    )


def _origins_of_accesses(lowered: Lowered, flow: Flow) -> dict[tuple[int, Op], _Origin]:
    """The origin of the high word of each global address, by the instruction's index and the kind of access."""
    after_calls = [x for call in flow.callees for x in flow.successors[call]]
    states: dict[int, _State] = {0: {}}
    found: dict[tuple[int, Op], _Origin] = {}
    pending = {0}
    while pending:
        pending.remove(start := min(pending))
        walk = _BlockWalk(states[start])
        for index in range(start, flow.ends[start]):
            for op, origin in walk.step(lowered[index]):
                found[index, op] = origin
        following = after_calls if start in flow.returns else (*flow.successors[start], *flow.callees.get(start, ()))
        for block in following:
            known = states.get(block, {})
            merged = known | {row: _either(origin, known.get(row, origin)) for row, origin in walk.state.items()}
            if block not in states or merged != known:
                states[block] = merged
                pending.add(block)
    return found


class _BlockWalk:
    """Follows the origins of registers through one basic block."""

    def __init__(self, state: _State) -> None:
        self.state = dict(state)
        # An instruction sees what one under the same guard wrote, and not what the register held before that.
        self._under_guard: dict[MicroOp, _State] = {}

    def step(self, micro_ops: tuple[MicroOp, ...]) -> Iterator[tuple[Op, _Origin]]:
        """Moves past one instruction, and yields its global accesses."""
        guard = micro_ops[0] if micro_ops and micro_ops[0].op == Op.GUARD else None
        for x in micro_ops:
            sources = [self._read(row, guard) for row in x.sources]
            if x.op in MEMORY_OPS and MemoryOp.unpack(x.mode).space in (Space.GLOBAL, Space.GENERIC):
                yield x.op, _combined([sources[Source.BASE_HIGH], sources[Source.EXTRA_HIGH]])
            elif x.op == Op.COPY and (access := MemoryOp.unpack(x.mode)).space != Space.GENERIC:
                op = Op.LOAD if access.space == Space.SHARED else Op.ATOMIC if access.function else Op.STORE
                far = sources[Copied.FAR_HIGH]
                yield from ((Op.COPY, far), (op, _LOADED)) if reads_tensor_map(x) else ((op, far),)
            for row in x.results:
                self._write(row, _result_of(x, sources), guard)

    def _read(self, row: Row, guard: MicroOp | None) -> _Origin:
        guarded = self._under_guard.get(guard, {}) if guard else {}
        return guarded.get(row) or self.state.get(row) or _Origin(_own(row))

    def _write(self, row: Row, origin: _Origin, guard: MicroOp | None) -> None:
        for other, written in list(self._under_guard.items()):
            written.pop(row, None)
            if row in other.sources:
                del self._under_guard[other]
        is_kept_elsewhere = guard and row[0] != "T"
        self.state[row] = _either(origin, self.state.get(row, origin)) if is_kept_elsewhere else origin
        if guard and row not in guard.sources:
            self._under_guard.setdefault(guard, {})[row] = origin


def _own(row: Row) -> Roots:
    word = constant_word(row) if row[0] == "c" else None
    return frozenset({word}) if word else _NONE


def _result_of(x: MicroOp, sources: list[_Origin]) -> _Origin:
    if x.op in MEMORY_OPS:
        return _Origin(frozenset({ANY_CONSTANT})) if MemoryOp.unpack(x.mode).space == Space.CONSTANT else _LOADED
    if x.op == Op.SELECT:
        return _either(sources[0], sources[1])
    return _combined(sources) if x.op >= Op.MOVE else _Origin()


def _either(first: _Origin, second: _Origin) -> _Origin:
    if first == second:
        return first
    return _Origin(first.roots | second.roots, _smallest(first.beside_loads | second.beside_loads))


def _combined(terms: list[_Origin]) -> _Origin:
    """The origin of a value that is computed from all the terms, as a sum is."""
    roots = _NONE.union(*(x.roots for x in terms))
    if not any(x.beside_loads for x in terms):
        return _Origin(roots)
    choices = itertools.product(*(x.beside_loads or (x.roots,) for x in terms))
    return _Origin(roots, _smallest({_NONE.union(*choice) for choice in choices}))


def _smallest(paths: Collection[Roots]) -> frozenset[Roots]:
    """Keeps the paths with the fewest roots. They are the likelier to lack a pointer, so they stand for the others."""
    kept = frozenset(x for x in paths if not any(other < x for other in paths))
    return kept if len(kept) <= _MOST_PATHS else frozenset({frozenset.intersection(*kept)})
