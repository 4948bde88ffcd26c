"""The control-flow graph of a lowered kernel, and its loops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from warpgauge.engine.emulate.lowering import Lowered
from warpgauge.engine.emulate.microop import Op
from warpgauge.kernel.records import INSTRUCTION_BYTES, Kernel

_TRANSFERS = (Op.BRANCH, Op.JUMP, Op.EXIT)


@dataclass(frozen=True)
class Loop:
    header: int
    body: frozenset[int]  # without the functions that it calls
    reach: frozenset[int]  # with them


@dataclass(frozen=True)
class Flow:
    """A kernel's basic blocks, each named by the index of its first instruction."""

    ends: dict[int, int]  # in address order
    successors: dict[int, list[int]]  # a call's successor is the instruction after it
    callees: dict[int, list[int]]
    returns: frozenset[int]  # the blocks that end in a return
    functions: frozenset[int]  # the blocks of all functions but the kernel
    loops: tuple[Loop, ...]
    tangles: tuple[Loop, ...]  # loops with a way in that misses the header, whose iterations cannot be counted

    def unseen_behind(self, executions: np.ndarray, may_differ: Callable[[int], bool]) -> set[int]:
        """The basic blocks that never ran, behind branches that ran and `may_differ`. Calls are not followed."""
        todo = [start for start, end in self.ends.items() if executions[start] and may_differ(end - 1)]
        unseen = set[int]()
        while todo:
            todo += (new := [x for x in self.successors[todo.pop()] if not executions[x] and x not in unseen])
            unseen.update(new)
        return unseen


def control_flow(kernel: Kernel, lowered: Lowered) -> Flow:
    count = len(lowered)
    following: dict[int, list[int]] = {}
    calls: dict[int, list[int]] = {}
    for index, micro_ops in enumerate(lowered):
        if not micro_ops or (last := micro_ops[-1]).op not in _TRANSFERS:
            continue
        instruction = kernel.instructions[index]
        addresses = [int(last.sources[2][1:])] if last.op == Op.BRANCH else instruction.targets
        targets = [x // INSTRUCTION_BYTES for x in addresses if x < count * INSTRUCTION_BYTES]
        certain = micro_ops[0].op != Op.GUARD and last.sources[0] == "#1" and not last.mode
        following[index] = [] if certain else [index + 1]
        if instruction.opcode == "CALL" and (not targets or _returns_to(index, lowered)):
            calls[index] = targets
            following[index] = [index + 1]
        else:
            following[index] += targets
    leaders = {0, *(i + 1 for i in following), *(x for xs in (*following.values(), *calls.values()) for x in xs)}
    starts = sorted(x for x in leaders if x < count)
    ends = dict(zip(starts, [*starts[1:], count], strict=True))
    successors = {start: [x for x in following.get(end - 1, [end]) if x < count] for start, end in ends.items()}

    # An indirect call may go to any block that nothing else leads to.
    entries = sorted(set(starts) - {0, *(x for xs in successors.values() for x in xs)})
    callees = {start: calls[end - 1] or entries for start, end in ends.items() if end - 1 in calls}
    returns = frozenset(start for start, end in ends.items() if kernel.instructions[end - 1].opcode == "RET")

    def reach(roots: list[int]) -> frozenset[int]:
        seen = set(roots)
        todo = list(roots)
        while todo:
            block = todo.pop()
            todo += (new := [x for x in (*successors[block], *callees.get(block, ())) if x not in seen])
            seen.update(new)
        return frozenset(seen)

    called = sorted({x for xs in callees.values() for x in xs})
    loops: list[Loop] = []
    tangles: list[Loop] = []
    for header, body in _loop_bodies(successors, [0, *called]).items():
        is_tangle = not (body - {header}).isdisjoint([0, *called])
        body &= reach([header]) if is_tangle else body
        loop = Loop(header, body, body | reach([x for block in body for x in callees.get(block, ())]))
        (tangles if is_tangle else loops).append(loop)
    return Flow(ends, successors, callees, returns, reach(called), tuple(loops), tuple(tangles))


def _returns_to(call: int, lowered: Lowered) -> bool:
    """Whether the code before a CALL sets a return address. The compiler also uses CALL to leave long loops."""
    address = f"#{(call + 1) * INSTRUCTION_BYTES}"
    return any(x.op == Op.MOVE and x.sources == (address,) for ops in reversed(lowered[:call]) for x in ops)


def _loop_bodies(successors: dict[int, list[int]], roots: list[int]) -> dict[int, frozenset[int]]:
    """By header: the blocks that lead to a branch back to it, without passing it."""
    latches: dict[int, list[int]] = {}
    predecessors: dict[int, list[int]] = {block: [] for block in successors}
    seen: set[int] = set()
    for root in (x for x in roots if x not in seen):
        path = {root: iter(successors[root])}
        seen.add(root)
        while path:
            block = next(reversed(path))
            if (successor := next(path[block], None)) is None:
                del path[block]
                continue
            predecessors[successor].append(block)
            if successor in path:
                latches.setdefault(successor, []).append(block)
            elif successor not in seen:
                seen.add(successor)
                path[successor] = iter(successors[successor])
    loops = {}
    for header, todo in latches.items():
        body = {header}
        while todo:
            if (block := todo.pop()) not in body:
                body.add(block)
                todo += predecessors[block]
        loops[header] = frozenset(body)
    return loops
