"""Assembles a kernel's slice into the arrays that the machine runs."""

from __future__ import annotations

import itertools
import weakref
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from warpgauge.engine.emulate.assembled import (
    DISCARD_ROW,
    ONE_ROW,
    ZERO_ROW,
    AccessKind,
    AssembledLoop,
    AssembledOp,
    Code,
    LoopExit,
)
from warpgauge.engine.emulate.builder import ONE, ZERO, constant_word
from warpgauge.engine.emulate.flow import Flow, control_flow
from warpgauge.engine.emulate.induction import Induction, analyse, watches_global
from warpgauge.engine.emulate.lowering import MEMORY_OPS, lower, unknown_results
from warpgauge.engine.emulate.microop import CROSS_LANE, DISCARD, MAX_RESULTS, MAX_SOURCES, MicroOp, Op, Row
from warpgauge.engine.emulate.opcodes.asynchronous import Arrival
from warpgauge.engine.emulate.slicing import Evaluation, Slice, Step, reads_tensor_map, take_slice
from warpgauge.engine.emulate.spaces import Function, MemoryOp, Space
from warpgauge.kernel.records import Instruction, Kernel

UNKNOWN_ORIGINS = 8
_TESTED_WITHIN = 32  # instructions


@dataclass(frozen=True, eq=False)
class Program:
    """A kernel as the machine runs it, and what the sampler needs to know about it."""

    code: Code
    rows: dict[Row, int]  # the index of each among a warp's rows
    constant_rows: dict[int, np.ndarray]  # by bank: the rows that hold its words, and their offsets
    steps: list[list[Step]]  # by instruction, before they were assembled
    flow: Flow
    live_at_ends: dict[int, frozenset[Row]]  # as in `Slice`
    loops: tuple[Induction, ...]
    unknowns: tuple[str, ...]  # the opcodes in the slice that have no semantics
    reads_global: bool  # a value from global memory is evaluated
    reads_tensor_maps: bool
    has_products: bool  # on the tensor cores, which only native code computes
    may_read_copies: bool  # it has bulk copies, and a value from shared memory is evaluated
    meets_cluster: bool  # it has the cluster's barrier, without which no block may touch another's memory
    has_pipeline: bool  # warps hand work on through mbarriers, in loops that cannot be skipped
    queues: tuple[Induction, ...]  # the loops that end on a ticket from a global counter
    watchers: tuple[int, ...]  # the loads that fetch what other blocks may be writing, to test it
    counts_blocks: bool  # it has a fence, and a global counter steers it: so a block can tell that it is the last


_programs: weakref.WeakKeyDictionary[Kernel, dict[Evaluation, Program]] = weakref.WeakKeyDictionary()


def program_of(kernel: Kernel, evaluation: Evaluation) -> Program:
    programs = _programs.setdefault(kernel, {})
    if evaluation not in programs:
        programs[evaluation] = _assemble(kernel, evaluation)
    return programs[evaluation]


def _assemble(kernel: Kernel, evaluation: Evaluation) -> Program:
    for_results = evaluation is Evaluation.EVERYTHING
    lowered = lower(kernel, for_results=for_results)
    flow = control_flow(kernel, lowered)
    sliced = take_slice(lowered, flow, evaluation)
    loops = tuple(analyse(loop, flow, sliced) for loop in flow.loops)
    # Where no iterations are skipped, only those of polling loops need counting.
    steps = _with_loop_steps(sliced, flow, {n: x for n, x in enumerate(loops) if x.polls or not for_results})
    steps.append([Step(MicroOp(Op.TRAP, (), ()))])

    rows: defaultdict[Row, int] = defaultdict(lambda: len(rows), {ZERO: ZERO_ROW, ONE: ONE_ROW, DISCARD: DISCARD_ROW})
    micro_ops, unknowns = _micro_op_table(kernel, steps, rows)
    for product in (x for xs in steps for x, _ in xs if x.op == Op.PRODUCT):
        for row in product.sources:
            rows.setdefault(row, len(rows))
    loop_table, loop_rows = _loop_tables(loops, rows)
    exits = np.zeros(len(steps), np.int8)
    for branch, by_being_taken in (x for loop in loops if loop.polls for x in loop.exits):
        exits[branch] = LoopExit.IF_TAKEN if by_being_taken else LoopExit.IF_NOT_TAKEN
    code = Code(
        micro_ops=micro_ops,
        memory_ops=micro_ops["mode"].copy().view(AccessKind.dtype),
        entries=np.searchsorted(micro_ops["instruction"], np.arange(len(steps))).astype(np.int32),
        leaves_wait=exits,
        loops=loop_table,
        loop_rows=loop_rows,
    )
    every = [x for xs in steps for x, _ in xs]
    used = [x for xs in steps for x, moves_data in xs if moves_data]
    read = {MemoryOp.unpack(x.mode).space for x in used if x.op in MEMORY_OPS and _reads(x)}
    reads_global = bool(read & {Space.GLOBAL, Space.GENERIC}) or any(x.op == Op.COPY for x in used)
    cycles = (*loops, *(analyse(x, flow, sliced) for x in flow.tangles))
    return Program(
        code,
        dict(rows),
        _constant_rows(rows),
        steps,
        flow,
        sliced.live_at_ends,
        loops,
        unknowns,
        reads_global,
        reads_tensor_maps=any(map(reads_tensor_map, every)),
        has_products=any(x.op == Op.PRODUCT for x in every),
        may_read_copies=any(x.op == Op.COPY for x in every) and bool(read & {Space.SHARED, Space.GENERIC}),
        meets_cluster=any(x.op == Op.ARRIVE and x.mode == Arrival.CLUSTER for x in every),
        has_pipeline=any(x.is_pipeline for x in cycles),
        queues=tuple(x for x in cycles if x.takes_from_queue),
        watchers=tuple(x for x in range(len(steps)) if any(map(watches_global, steps[x])) and _is_tested(steps, x)),
        counts_blocks=any(map(_takes_ticket, used)) and any(map(_is_global_fence, kernel.instructions)),
    )


def _micro_op_table(
    kernel: Kernel, steps: list[list[Step]], rows: defaultdict[Row, int]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """The steps as `AssembledOp` records, and the opcodes without semantics, in the order of their taint origins."""
    unknowns: defaultdict[str, int] = defaultdict(lambda: len(unknowns))
    records = []
    for index, (micro_op, moves_data) in ((i, step) for i, xs in enumerate(steps) for step in _interpreted(xs)):
        op, results, sources, mode = micro_op
        if op in (Op.UNKNOWN, Op.CLOCK):
            name = "the clock" if op == Op.CLOCK else kernel.instructions[index].opcode
            mode |= unknowns[name] % UNKNOWN_ORIGINS << 1
        records.append((
            op, len(sources), len(results), op in CROSS_LANE, index, mode,
            _fills_every_lane(results), moves_data,
            [rows[row] for row in sources] + [ZERO_ROW] * (MAX_SOURCES - len(sources)),
            [rows[row] for row in results] + [DISCARD_ROW] * (MAX_RESULTS - len(results)),
        ))  # fmt: skip
    return np.array(records, AssembledOp.dtype), tuple(unknowns)


def _constant_rows(rows: Mapping[Row, int]) -> dict[int, np.ndarray]:
    by_bank = defaultdict(list)
    for row, index in rows.items():
        if word := constant_word(row):
            by_bank[word[0]].append((index, word[1]))
    return {bank: np.array(pairs).T.copy() for bank, pairs in by_bank.items()}


def _interpreted(steps: list[Step]) -> Iterator[Step]:
    """An instruction's steps as the interpreter has them."""
    for step in steps:
        yield from map(Step, unknown_results(step.micro_op.results)) if step.micro_op.op == Op.PRODUCT else [step]


def _is_tested(steps: list[list[Step]], load: int) -> bool:
    """Whether a load's value goes into a predicate in the code just after it."""
    derived = {row for x, _ in steps[load] if x.op == Op.LOAD for row in x.results} - {DISCARD}
    for x, _ in itertools.chain.from_iterable(steps[load + 1 : load + _TESTED_WITHIN]):
        if not derived.isdisjoint(x.sources):
            derived |= set(x.results) - {DISCARD}
    return any(row.startswith(("P", "UP")) for row in derived)


def _takes_ticket(x: MicroOp) -> bool:
    access = MemoryOp.unpack(x.mode) if x.op == Op.ATOMIC and not set(x.results) <= {DISCARD} else None
    return bool(access and access.function in (Function.ADD, Function.INC) and access.space != Space.SHARED)


def _is_global_fence(instruction: Instruction) -> bool:
    return instruction.opcode == "MEMBAR" and "CTA" not in instruction.modifiers


def _reads(x: MicroOp) -> bool:
    only_writes = MemoryOp.unpack(x.mode).function == Function.EXCH and set(x.results) <= {DISCARD}
    return x.op != Op.STORE and not only_writes


def _fills_every_lane(results: tuple[Row, ...]) -> bool:
    """Uniform registers do. So do temporaries, which may be on their way to one and have no earlier value to keep."""
    return all(row[0] in "UT" or row == DISCARD for row in results)


def _operand_rows(loop: int, comparison: int) -> tuple[Row, Row]:
    return f"left {loop}.{comparison}", f"right {loop}.{comparison}"


def _with_loop_steps(sliced: Slice, flow: Flow, loops: dict[int, Induction]) -> list[list[Step]]:
    """Adds the steps that count iterations, and those that keep the operands of the comparisons that end a loop."""
    before: defaultdict[tuple[int, int], list[Step]] = defaultdict(list)
    noted = loops.items()
    for number, induction in noted:
        before[induction.loop.header, 0].append(Step(MicroOp(Op.LOOP_REPEAT, (), (), number)))
    for number, induction in noted:
        for start, successors in flow.successors.items():
            if induction.loop.header in successors and start not in induction.loop.body:
                before[flow.ends[start] - 1, 0].append(Step(MicroOp(Op.LOOP_ENTER, (), (), number)))
    for number, induction in noted:
        for ordinal, (index, position) in enumerate(induction.comparisons if induction.countable else ()):
            operands = sliced.steps[index][position].micro_op.sources
            for kept, operand in zip(_operand_rows(number, ordinal), operands, strict=False):
                before[index, position].append(Step(MicroOp(Op.MOVE, (kept,), (operand,))))
    steps = [list(xs) for xs in sliced.steps]
    for (index, position), added in sorted(before.items(), reverse=True):
        steps[index][position:position] = added
    return steps


def _loop_tables(loops: tuple[Induction, ...], rows: defaultdict[Row, int]) -> tuple[np.ndarray, np.ndarray]:
    """Each loop's rows are its comparisons' operands in pairs, then the stepping rows, then the uneven ones."""
    table = AssembledLoop.zeros(len(loops))
    loop_rows = list[int]()
    for number, (record, x) in enumerate(zip(table, loops, strict=True)):
        operands = [row for ordinal in range(len(x.comparisons)) for row in _operand_rows(number, ordinal)]
        record["first_row"] = len(loop_rows)
        record["operands"] = len(operands)
        record["stepping"] = len(operands) + len(x.stepping)
        record["carried"] = record["stepping"] + len(x.uneven)
        loop_rows += [rows[row] for row in (*operands, *x.stepping, *x.uneven)]
        record["history_row"] = len(rows)
        for age in range(2 * record["stepping"] if x.countable else 0):
            rows[f"history {number}.{age}"] = len(rows)
        for flag in ("countable", "regular", "even_addresses", "lossless", "has_barrier", "polls"):
            record[flag] = getattr(x, flag)
    return table, np.array(loop_rows, np.int32)
