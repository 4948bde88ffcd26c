"""Tensor-core products, and the loads and stores of their operands, as native routines.

One register of a warp holds a tile of 8 rows and 16 bytes: lane 4r + t has word t of row r. B's rows are its columns.
Sums are rounded to nearest after each term, where the GPU adds several at once and cuts off, so the last bits differ.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from warpgauge.engine.emulate.context import GROUP_LANES, Context
from warpgauge.engine.emulate.floats import Format
from warpgauge.engine.emulate.microop import LANES
from warpgauge.engine.emulate.opcodes.matrices import NUMBER_BYTES, TILE, Number, Option, Product
from warpgauge.engine.emulate.spaces import SHARED_BUFFER, MemoryOp, Space, window
from warpgauge.engine.execute.fields import ROW_BYTES, WHOLE_ROW, WORDS, Fields
from warpgauge.engine.execute.formats import decoded, encoded
from warpgauge.engine.execute.ir.kinds import I32, I64, POINTER, VOID, Type
from warpgauge.engine.execute.ir.values import Function, Value, joined
from warpgauge.engine.execute.routines import GROUP_TYPES, Group, host_addresses

FLOPS_PER_INSTRUCTION = 128  # of products, that take the time of an ordinary warp instruction
_ROW_OF_TILE = MemoryOp(Space.SHARED, 16)
_ROW_WORDS = 4
_TRANSPOSITION = [TILE * (element % TILE) + element // TILE for element in range(TILE * TILE)]
_WARPS_PER_GROUP = 4


@functools.cache
def load_tile(*, transposed: bool) -> Function:
    """ldmatrix, for one matrix. Takes the `Group` whose lanes address its rows, and gives the register."""
    function = Function(WHOLE_ROW, *GROUP_TYPES)
    hosts = host_addresses(_ROW_OF_TILE, Group(*function.arguments))
    tile = joined([hosts[row].to("ptr").load(Type("i32", _ROW_WORDS)) for row in range(TILE)])
    function.give(_transposed(tile) if transposed else tile)
    return function


@functools.cache
def store_tile(*, transposed: bool) -> Function:
    """stmatrix, for one matrix."""
    function = Function(VOID, *GROUP_TYPES, WHOLE_ROW)
    *group, tile = function.arguments
    hosts = host_addresses(_ROW_OF_TILE, Group(*group))
    tile = _transposed(tile) if transposed else tile
    for row in range(TILE):
        hosts[row].to("ptr").store(tile.shuffled(range(_ROW_WORDS * row, _ROW_WORDS * (row + 1))))
    function.give()
    return function


def _transposed(tile: Value) -> Value:
    return tile.view("i16").shuffled(_TRANSPOSITION).view("i32")


@functools.cache
def multiply(product: Product) -> Function:
    """Takes the context, the warp's rows, a table of the rows of the results and then of the sources, and the site."""
    function = Function(VOID, POINTER, POINTER, POINTER, I32)
    context, rows, table, site = function.arguments

    def row(index: Value | int) -> Value:
        return rows.plus((table.plus(4 * index).load(I32, constant=True) * ROW_BYTES).to("i64"))

    a_first = product.sum_registers
    a_count = product.row_tiles * product.b_registers
    b_first = a_first + (2 if product.options & Option.A_IN_SHARED else a_count)
    c_first = b_first + (2 if product.options & Option.B_IN_SHARED else product.b_registers) + 1
    if product.options & Option.A_IN_SHARED:
        descriptor = _Descriptor(context, site, row(a_first), row(a_first + 1), product.options & Option.A_TRANSPOSED)
        first_tile = 2 * (Fields(Context, context)["warp_in_block"].to("i32") & _WARPS_PER_GROUP - 1)
        a = [descriptor.tile(first_tile + number % 2, number // 2) for number in range(a_count)]
    else:
        a = [row(a_first + number).load(WHOLE_ROW) for number in range(a_count)]
    adds = row(c_first - 1).load(I32).differs(0)
    if product.options & Option.B_IN_SHARED:
        descriptor = _Descriptor(context, site, row(b_first), row(b_first + 1), product.options & Option.B_TRANSPOSED)
    step = product.sum_registers // product.column_tiles

    def column_tile(number: Value) -> None:
        if product.options & Option.B_IN_SHARED:
            b = [descriptor.tile(number, depth) for depth in range(product.b_registers)]
        else:
            b = [row(b_first + depth).load(WHOLE_ROW) for depth in range(product.b_registers)]
        c = [adds.select(row(number * step + c_first + x).load(WHOLE_ROW), 0) for x in range(step)]
        for position, result in enumerate(_product_of(product, a, b, c)):
            row(number * step + position).store(result)

    if product.column_tiles == 1:
        column_tile(function.constant(0, I32))
    else:
        with function.loop(product.column_tiles) as number:
            column_tile(number)
    flops = 2 * product.row_tiles * product.column_tiles * TILE * TILE * product.depth
    Fields(Context, context)["surcharge"] += flops // FLOPS_PER_INSTRUCTION
    function.give()
    return function


class _Descriptor:
    """Says where a matrix lies in shared memory, as the PTX manual's "matrix descriptor format" has it."""

    def __init__(self, context: Value, site: Value, low_row: Value, high_row: Value, transposed: int) -> None:
        low = low_row.load(I32)
        high = high_row.load(I32)
        self._context = context
        self._site = site
        self._transposed = bool(transposed)
        self._start = (low & 0x3FFF) << 4
        self._leading_bytes = (low >> 16 & 0x3FFF) << 4
        self._stride_bytes = (high & 0x3FFF) << 4
        self._base_offset = high >> 17 & 7
        self._swizzle_bits = -(high >> 30) & 3  # a row of the pattern has 16 bytes, doubled this many times

    def tile(self, number: Value, depth: int) -> Value:
        """That of the rows from 8 * `number` on, and of the bytes from 16 * `depth` on along K."""
        function = self._context.function
        bits = self._swizzle_bits
        is_plain = bits.equals(0)
        if self._transposed:
            swizzled = 16 * (number & (1 << bits) - 1) + (number >> bits) * self._leading_bytes
            swizzled = swizzled + depth * self._stride_bytes
            corner = is_plain.select(number * self._stride_bytes + depth * self._leading_bytes, swizzled)
        else:
            corner = number * self._stride_bytes + depth * is_plain.select(self._leading_bytes, 16)
        addresses = self._start + corner + (function.vector(range(TILE), "i32") << 4 + bits)
        addresses = addresses ^ ((addresses >> 7) - self._base_offset & (1 << bits) - 1) << 4
        high = function.constant(window(SHARED_BUFFER), WORDS)
        group = Group(
            self._context, addresses, high, function.constant(0, I64), function.constant(-1, WORDS), self._site
        )
        return function.call(load_tile(transposed=self._transposed), *group)


def _product_of(product: Product, a: Sequence[Value], b: Sequence[Value], c: Sequence[Value]) -> list[Value]:
    """The registers of D for one tile of columns, in which lane 4r + t has columns 2t and 2t + 1 of row r."""
    a_tiles = _elements(a, Number(product.a))
    b_tiles = _elements(b, Number(product.b))
    addends = [element for tile in _elements(c, Number(product.sums)) for element in tile]
    is_integer = product.sums == Number.S32
    sums = []
    for position, addend in enumerate(addends):
        row_tile, column = divmod(position, 2)
        groups = []
        for first in range(0, LANES, GROUP_LANES):
            lanes = range(first, first + GROUP_LANES)
            total = addend.function.constant(0, WORDS) if is_integer else addend.shuffled(lanes)
            for depth, b_tile in enumerate(b_tiles):
                for x, y in zip(a_tiles[depth * product.row_tiles + row_tile], b_tile, strict=True):
                    x = -x if product.options & Option.NEGATES else x
                    for word in range(_ROW_WORDS):
                        left = x.shuffled([lane - lane % 4 + word for lane in lanes])
                        right = y.shuffled([4 * (2 * (lane % 4) + column) + word for lane in lanes])
                        total = left * right + total if is_integer else left.intrinsic("fma", right, total)
            groups.append(total)
        total = joined(groups)
        if is_integer:
            total = total.intrinsic("sadd.sat", addend) if product.options & Option.SATURATES else total + addend
        sums.append(total)
    return _registers(sums, Number(product.sums))


def _elements(registers: Sequence[Value], number: Number) -> list[list[Value]]:
    """For each tile, the numbers that a lane has in it."""
    if number == Number.F64:
        return [[decoded(registers[first : first + 2], Format.F64)] for first in range(0, len(registers), 2)]
    bits = 8 * NUMBER_BYTES[number]
    return [[_element(register >> shift, number) for shift in range(0, 32, bits)] for register in registers]


def _element(word: Value, number: Number) -> Value:
    """From the word's low bits."""
    match number:
        case Number.S8 | Number.U8:
            return (word << 24).signed_shift(24) if number == Number.S8 else word & 0xFF
        case Number.S32:
            return word
        case Number.E5M2:
            return decoded([word << 8], Format.F16)
        case Number.E4M3:  # as an FP16 whose exponent is 8 too low
            value = decoded([(word & 0x7F) << 7 | (word & 0x80) << 8], Format.F16) * 256
            return (word & 0x7F).equals(0x7F).select(math.nan, value)
        case Number.TF32:
            return decoded([word >> 13], Format.TF32)
    return decoded([word], Format[number.name])


def _registers(sums: Sequence[Value], number: Number) -> list[Value]:
    if number == Number.S32:
        return list(sums)
    words = [word for value in sums for word in encoded(value, Format[number.name])]
    return (
        [low | high << 16 for low, high in zip(words[::2], words[1::2], strict=True)] if number == Number.F16 else words
    )
