"""Values, whose operators write LLVM's instructions, and the function that those go into."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from warpgauge.engine.execute.ir.body import Body
from warpgauge.engine.execute.ir.kinds import I32, I64, POINTER, VOID, Type

Operand: TypeAlias = "Value | float"


def _operator(integer: str, floating: str = "", *, reflected: bool = False) -> Callable[[Value, Operand], Value]:
    def apply(value: Value, other: Operand) -> Value:
        a, b = value.function.alike(*((other, value) if reflected else (value, other)))
        opcode = floating if a.type.is_float else integer
        result = Type("i1", a.lanes) if "cmp" in opcode else a.type
        return value.function.pure(result, f"{opcode} {a} , {b.text}", a, b)

    return apply


class Value:
    def __init__(self, function: Function, kind: Type, text: str, *, invariant: bool) -> None:
        self.function = function
        self.type = kind
        self.lanes = kind.lanes
        self.text = text
        self.invariant = invariant  # it is the same in every trip of the loop that is being written
        self.constant: float | None = None
        self.origin: Value | None = None  # for callers, to note what it was made from

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__ = _operator("sub", "fsub")
    __rsub__ = _operator("sub", "fsub", reflected=True)
    __truediv__ = _operator("", "fdiv")
    __rtruediv__ = _operator("", "fdiv", reflected=True)
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rlshift__ = _operator("shl", reflected=True)
    __rshift__ = _operator("lshr")
    __lt__ = _operator("icmp ult", "fcmp olt")
    __le__ = _operator("icmp ule", "fcmp ole")
    __gt__ = _operator("icmp ugt", "fcmp ogt")
    __ge__ = _operator("icmp uge", "fcmp oge")
    equals = _operator("icmp eq", "fcmp oeq")
    differs = _operator("icmp ne", "fcmp one")
    signed_shift = _operator("ashr")

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return self.function.pure(self.type, f"fneg {self}", self) if self.type.is_float else 0 - self

    def __abs__(self) -> Value:
        return self.intrinsic("fabs")

    def compare(self, predicate: str, other: Operand) -> Value:
        """By one of LLVM's predicates, such as "slt" or "uno"."""
        return _operator(f"icmp {predicate}", f"fcmp {predicate}")(self, other)

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        a, b = self.function.alike(if_true, if_false, lanes=self.lanes)
        return self.function.pure(a.type, f"select {self}, {a}, {b}", self, a, b)

    def intrinsic(self, name: str, *others: Operand) -> Value:
        """One of LLVM's, such as "fma", whose operands and result have one type."""
        operands = self.function.alike(self, *others)
        return self.function.intrinsic(f"{name}.{operands[0].type.suffix}", operands[0].type, *operands)

    def count_zeros(self, end: str) -> Value:
        """The "leading" or the "trailing" ones."""
        name = f"{'ctlz' if end == 'leading' else 'cttz'}.{self.type.suffix}"
        return self.function.intrinsic(name, self.type, self, self.function.constant(0, Type("i1")))

    def to(self, element: str, *, signed: bool = False) -> Value:
        """The same number in another type, as a cast in C gives it."""
        source = self.type
        target = Type(element, self.lanes)
        if source == target:
            return self
        if "ptr" in (source.element, element):
            opcode = "inttoptr" if element == "ptr" else "ptrtoint"
        elif source.is_float != target.is_float:
            opcode = ("fpto{}i" if source.is_float else "{}itofp").format("s" if signed else "u")
        elif source.is_float:
            opcode = "fpext" if target.bits > source.bits else "fptrunc"
        else:
            opcode = "trunc" if target.bits < source.bits else "sext" if signed else "zext"
        return self.function.pure(target, f"{opcode} {self} to {target}", self)

    def view(self, element: str) -> Value:
        """The same bits, as elements of another type."""
        target = Type(element, self.lanes * self.type.bits // Type(element).bits)
        return self if target == self.type else self.function.pure(target, f"bitcast {self} to {target}", self)

    def __getitem__(self, lane: Value | int) -> Value:
        if self.lanes == 1:
            return self
        index = lane if isinstance(lane, Value) else self.function.constant(lane, I32)
        return self.function.pure(Type(self.type.element), f"extractelement {self}, {index}", self, index)

    def shuffled(self, lanes: Sequence[int], following: Value | None = None) -> Value:
        """These of its lanes, in this order. The lanes of `following` are numbered after its own."""
        other = following or self
        order = self.function.vector(lanes, "i32")
        result = Type(self.type.element, len(lanes))
        return self.function.pure(result, f"shufflevector {self}, {other}, {order}", self, other)

    def broadcast(self, lanes: int) -> Value:
        if self.lanes == lanes:
            return self
        assert self.lanes == 1
        result = Type(self.type.element, lanes)
        if self.constant is not None:
            return self.function.constant(self.constant, result)
        first = self.function.pure(result, f"insertelement {result} poison, {self}, i32 0", self)
        return first.shuffled([0] * lanes)

    def reduced(self, operation: str) -> Value:
        """Its lanes, combined by "add", "and", "umin" or the like."""
        return self.function.intrinsic(f"vector.reduce.{operation}.{self.type.suffix}", Type(self.type.element), self)

    def lane_bits(self) -> Value:
        """Of a vector of truth values: an i32 with a bit for each lane."""
        return self.view(f"i{self.lanes}").to("i32")

    def all(self) -> Value:
        return self if self.lanes == 1 else self.view(f"i{self.lanes}").equals(-1)

    def any(self) -> Value:
        return self if self.lanes == 1 else self.view(f"i{self.lanes}").differs(0)

    def plus(self, offset_bytes: Value | int) -> Value:
        """Of a pointer."""
        offset = offset_bytes if isinstance(offset_bytes, Value) else self.function.constant(offset_bytes, I64)
        return self.function.pure(POINTER, f"getelementptr i8, {self}, {offset}", self, offset)

    def load(self, kind: Type, *, constant: bool = False) -> Value:
        """Memory is `constant` if nothing changes it while the function runs."""
        text = f"load {kind}, {self}, align 1"
        return self.function.pure(kind, text, self) if constant else self.function.effect(kind, text)

    def store(self, value: Value) -> None:
        self.function.effect(VOID, f"store {value}, {self}, align 1")


def joined(parts: Sequence[Value]) -> Value:
    """One vector of the lanes of a power of two of equal scalars or vectors."""
    if len(parts) == 1:
        return parts[0]
    if parts[0].lanes == 1:
        result = parts[0].broadcast(len(parts))
        for lane, part in enumerate(parts[1:], 1):
            result = part.function.pure(result.type, f"insertelement {result}, {part}, i32 {lane}", result, part)
        return result
    low = joined(parts[: len(parts) // 2])
    high = joined(parts[len(parts) // 2 :])
    return low.shuffled(range(2 * low.lanes), high)


class Function(Body[Value]):
    """Pure instructions are written once however often they are asked for, and before a loop if they can be."""

    def __init__(self, result: Type, *parameters: Type) -> None:
        super().__init__(result, [Value(self, kind, f"%a{x}", invariant=True) for x, kind in enumerate(parameters)])
        self.callees: dict[Function, None] = {}

    def constant(self, number: float, kind: Type) -> Value:
        text = _spelled(number, Type(kind.element))
        value = Value(self, kind, text if kind.lanes == 1 else f"splat ({kind.element} {text})", invariant=True)
        value.constant = number
        return value

    def vector(self, numbers: Sequence[float], element: str) -> Value:
        text = ", ".join(f"{element} {_spelled(number, Type(element))}" for number in numbers)
        return Value(self, Type(element, len(numbers)), f"<{text}>", invariant=True)

    def table(self, numbers: Sequence[int]) -> Value:
        """A pointer to constant words."""
        name = f"@table{next(self._numbers)}"
        self._declarations[f"{name} = private constant {self.vector(numbers, 'i32')}, align 4"] = None
        return Value(self, POINTER, name, invariant=True)

    def alike(self, *operands: Operand, lanes: int = 1) -> list[Value]:
        """The operands in one type. Plain numbers take that of the others, and are words if there are none."""
        values = [x for x in operands if isinstance(x, Value)]
        kind = Type(values[0].type.element if values else "i32", max(lanes, 1, *(x.lanes for x in values)))
        return [x.broadcast(kind.lanes) if isinstance(x, Value) else self.constant(x, kind) for x in operands]

    def pure(self, kind: Type, text: str, *operands: Value) -> Value:
        for scope in self._known:
            if text in scope:
                return scope[text]
        invariant = all(x.invariant for x in operands)
        lines, known = self._before_loop if invariant and self._before_loop else (self._lines, self._known[-1])
        known[text] = value = self._named(kind, invariant=invariant or self._is_outermost)
        lines.append(f"{value.text} = {text}")
        return value

    def effect(self, kind: Type, text: str) -> Value:
        """An instruction that must stay in its place."""
        value = self._named(kind, invariant=self._is_outermost)
        self._lines.append(text if kind == VOID else f"{value.text} = {text}")
        return value

    def intrinsic(self, name: str, result: Type, *arguments: Value) -> Value:
        self._declare(f"@llvm.{name}", result, arguments)
        text = f"call {result} @llvm.{name}({', '.join(map(str, arguments))})"
        return self.effect(result, text) if result == VOID else self.pure(result, text, *arguments)

    def call(self, callee: Function, *arguments: Value) -> Value:
        self.callees[callee] = None
        self._declare(f"@{callee.name}", callee.result, arguments)
        return self.effect(callee.result, f"call {callee.result} @{callee.name}({', '.join(map(str, arguments))})")

    def address_of(self, callee: Function) -> Value:
        self.callees[callee] = None
        self._declare(f"@{callee.name}", callee.result, callee.arguments)
        return Value(self, POINTER, f"@{callee.name}", invariant=True)

    def variable(self, kind: Type) -> Value:
        """A pointer to room on the stack."""
        value = self._named(POINTER, invariant=True)
        self._variables.append(f"{value.text} = alloca {kind}, align 32")
        return value

    def give(self, value: Value | None = None) -> None:
        """Returns from the function."""
        self._end_block(f"ret {value or VOID}")

    def jump(self, function: Value, *arguments: Value) -> None:
        """Goes on in another function of the same type, which returns in this one's place."""
        self.give(
            self.effect(self.result, f"musttail call {self.result} {function.text}({', '.join(map(str, arguments))})")
        )

    def choose(self, condition: Value, usual: Callable[[], Value], otherwise: Callable[[], Value]) -> Value:
        """The result of one of two pieces of code, of which only that one runs."""
        first = self._label()
        second = self._label()
        after = self._label()
        self._branch(condition, first, second, likely=True)
        arms = []
        for write, following in ((usual, second), (otherwise, after)):
            with self._scope():
                value = write()
            arms.append(f"[{value.text}, %{self._block}]")
            self._end_block(f"br label %{after}", following)
        return self.effect(value.type, f"phi {value.type} {', '.join(arms)}")

    @contextlib.contextmanager
    def loop(self, end: int, step: int = 1) -> Iterator[Value]:
        """Yields an i32 that counts from 0 to below `end`. Loops do not nest."""
        assert not self._before_loop
        counter = self.variable(I32)
        head = self._label()
        after = self._label()
        counter.store(self.constant(0, I32))
        self._before_loop = self.place(), self._known[-1]
        self._end_block(f"br label %{head}", head)
        with self._scope():
            index = counter.load(I32)
            yield index
            counter.store(index + step)
            self._end_block(f"br {index + step < end}, label %{head}, label %{after}", after)
        self._before_loop = None

    def _named(self, kind: Type, *, invariant: bool) -> Value:
        return Value(self, kind, f"%v{next(self._numbers)}", invariant=invariant)

    def _declare(self, name: str, result: Type, arguments: Sequence[Value]) -> None:
        self._declarations[f"declare {result} {name}({', '.join(str(x.type) for x in arguments)}) nounwind"] = None


def _spelled(number: float, kind: Type) -> str:
    if kind.is_float:
        exact = struct.unpack("f", struct.pack("f", number))[0] if kind.element == "float" else number
        return f"0x{struct.pack('>d', exact).hex()}"
    return str(int(number) % (1 << kind.bits))
