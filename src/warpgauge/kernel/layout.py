"""Does the driver's part of loading a kernel: lays its code out from address 0, and resolves what refers to it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from warpgauge.base.coded import Coded
from warpgauge.kernel.cubin import Cubin, ElfSymbol
from warpgauge.kernel.origin import is_library
from warpgauge.kernel.records import INSTRUCTION_BYTES, Instruction, Relocation, SourceLine, Symbol
from warpgauge.kernel.sass import Listing, disassemble
from warpgauge.kernel.variables import data_sections, is_literal, variable_names

_ADDRESS_BANK = 4  # where the compiler keeps the addresses of variables in global memory
_ADDRESS_BYTES = 8
_MANY_VARIABLES = 100
_ADDRESS_OPERAND = re.compile(rf"c\[{_ADDRESS_BANK:#x}\]\[(?:(0x[0-9a-f]+)\])?")
# `(label), 32@lo(variable), 32@hi((function + label@srel)), 32@lo(fun@fdesc(kernel))
_REFERENCE = re.compile(r"(?:`|32@(?P<half>lo|hi))(?P<sum>\((?:[^()]|\([^()]*\))*\))")
_TERM = re.compile(r"(?:\w+@\w*(?=\())|([^\s()+]+)")
# Each separately compiled file has its own copy of a routine such as division's, and nvdisasm numbers the later ones.
_COPY_NUMBER = re.compile(r"__\d+\Z")
_FIRST_FUNCTION_POINTER = 0x40000000  # beyond any kernel's code
COPY_PREFIX = "copy of "  # of the name of a variable in global memory that stands for a `__constant__` one


def pointer_to(function: ElfSymbol) -> int:
    """Each kernel has the function at another address, and one kernel may hand the pointer to the next."""
    return _FIRST_FUNCTION_POINTER + function.number * INSTRUCTION_BYTES


class Layout:
    """The code and the data of one kernel, with the functions that it may reach."""

    def __init__(self, cubin: Cubin, kernel: ElfSymbol, listings: dict[str, Listing] | None = None) -> None:
        """`listings` has the kernel's own section, if that has been disassembled already."""
        self._cubin = cubin
        self._kernel = kernel
        self._by_name = {symbol.name: symbol for symbol in cubin.symbols}
        self._holders = data_sections(cubin, kernel)
        self._variables = variable_names(cubin, self._holders)
        self._starts: dict[int, int] = {}  # the address of each code section
        self._code_bytes = 0
        for section in self._reachable_code():
            self._starts[section] = self._code_bytes
            self._code_bytes += cubin.sections[section].size
        self._data = {section: bytearray(cubin.sections[section].data) for section in self._holders}
        self._banks = {bank: self._data[section] for section, bank in self._holders.items() if bank is not None}
        self._address_slots: dict[tuple[str, int], int] = {}
        self._copies: dict[ElfSymbol, str] = {}

        self.warnings: list[Coded] = []
        self.externals: dict[int, str] = {}
        self.function_pointers: dict[int, int] = {}
        self.relocations: list[Relocation] = []
        self.functions = [symbol for symbol in cubin.symbols if symbol.is_function and symbol.section in self._starts]
        self._relocate_data()
        self.instructions = self._lend_lines(list(self._code(listings)))
        if len(self._variables) > _MANY_VARIABLES:
            self._drop_others_literals()
        self.constant_banks = {bank: bytes(data) for bank, data in self._banks.items()}
        self.symbols = [self._symbol(variable) for variable in self._variables]
        self.symbols += [self._in_global_memory(variable, name) for variable, name in self._copies.items()]

    def _drop_others_literals(self) -> None:
        """A library's module can have more than a launch has room for, and each kernel reads few."""
        slots = (_ADDRESS_OPERAND.search(x) for instruction in self.instructions for x in instruction.operands)
        read = {int(x[1] or "0", 16) // _ADDRESS_BYTES for x in slots if x}
        used = {x.symbol for x in self.relocations if x.holder != _ADDRESS_BANK or x.offset // _ADDRESS_BYTES in read}
        self._variables = {x: name for x, name in self._variables.items() if name in used or not is_literal(name)}
        self.relocations = [x for x in self.relocations if x.symbol in used or not is_literal(x.symbol)]

    def _reachable_code(self) -> list[int]:
        """Usually the kernel's own section holds all. Debug and separately compiled code has one a function."""
        found = [self._kernel.section]
        pending = [self._kernel.section, *self._holders]
        while pending:
            for relocation in self._cubin.relocations.get(pending.pop(), ()):
                target = relocation.symbol
                if target.is_function and target.section and target.section not in found:
                    found.append(target.section)
                    pending.append(target.section)
        return found

    def _code_address(self, symbol: ElfSymbol) -> int:
        if symbol.section:
            return self._starts[symbol.section] + symbol.value
        known = {name: address for address, name in self.externals.items()}
        address = known.get(symbol.name, self._code_bytes + (len(known) + 1) * INSTRUCTION_BYTES)
        self.externals[address] = symbol.name
        return address

    def _pointer(self, function: ElfSymbol) -> int:
        if function.section in (0, self._kernel.section):  # the driver's, or this kernel's own copy
            return self._code_address(function)
        self.function_pointers[pointer_to(function)] = self._code_address(function)
        return pointer_to(function)

    def _relocate_data(self) -> None:
        for section, data in self._data.items():
            for offset, target, addend in self._cubin.relocations.get(section, ()):
                slot = slice(offset, offset + _ADDRESS_BYTES)
                if addend is None:
                    addend = int.from_bytes(data[slot], "little", signed=True)
                if target.is_function:
                    pointer = self._code_address(target) + addend if addend else self._pointer(target)
                    data[slot] = pointer.to_bytes(_ADDRESS_BYTES, "little")
                elif target in self._variables:
                    self.relocations.append(Relocation(*self._place(section, offset), self._pointee(target), addend))

    def _pointee(self, variable: ElfSymbol) -> str:
        """Constant banks have no addresses here, so a stored pointer to a `__constant__` points to a copy of it."""
        name = self._variables[variable]
        if self._holders[variable.section] is None:
            return name
        if variable not in self._copies:
            self._copies[variable] = COPY_PREFIX + name
            self.warnings.append(
                Coded(
                    "pointer_to_constant",
                    f"A variable is set to point to {name}. Reads through it see only initial values.",
                )
            )
        return self._copies[variable]

    def _place(self, section: int, offset: int) -> tuple[int | str, int]:
        """The bank or the variable that holds a byte of a section, and the byte's offset in it."""
        if (bank := self._holders[section]) is not None:
            return bank, offset
        holder = next(x for x in self._variables if x.section == section and 0 <= offset - x.value < x.size)
        return self._variables[holder], offset - holder.value

    def _symbol(self, variable: ElfSymbol) -> Symbol:
        name, bank = self._variables[variable], self._holders[variable.section]
        if bank is not None:
            return Symbol(name, variable.size, bank, variable.value, linked_name=variable.name)
        return replace(self._in_global_memory(variable, name), linked_name=variable.name)

    def _in_global_memory(self, variable: ElfSymbol, name: str) -> Symbol:
        initial = self._data[variable.section][variable.value : variable.value + variable.size]
        return Symbol(name, variable.size, None, initial=bytes(initial))

    def _code(self, listings: dict[str, Listing] | None) -> Iterator[Instruction]:
        owners = {x.section: x for x in self.functions if x.value == 0}
        if not listings or len(self._starts) > 1:
            listings = disassemble(self._cubin.image, [owner.number for owner in owners.values()])
        callees = tuple(sorted(self._code_address(x) for x in self.functions if not x.is_kernel))
        for section, start in self._starts.items():
            listing = self._listing_of(section, listings)
            targets_at = defaultdict(list)
            for relocation in self._cubin.relocations.get(section, ()):
                targets_at[relocation.offset // INSTRUCTION_BYTES].append(relocation.symbol)
            if len(listing.instructions) * INSTRUCTION_BYTES != self._cubin.sections[section].size:
                raise ValueError("nvdisasm could not decode all of its code")
            branches = self._cubin.branch_targets(owners[section])
            for index, instruction in enumerate(listing.instructions):
                if targets := branches.get(index * INSTRUCTION_BYTES):
                    instruction = instruction._replace(targets=tuple(start + target for target in targets))
                elif instruction.opcode == "CALL" and instruction.operands[0].startswith(("R", "UR")):
                    instruction = instruction._replace(targets=callees)
                if any("(" in operand for operand in instruction.operands):
                    operands = [
                        self._operand(x, listing.labels, start, targets_at[index]) for x in instruction.operands
                    ]
                    instruction = instruction._replace(operands=tuple(operands))
                yield instruction

    def _listing_of(self, section: int, listings: dict[str, Listing]) -> Listing:
        sections = self._cubin.sections
        name = sections[section].name
        if sum(x.name == name for x in sections) == 1:
            return listings[name]
        earlier = sum(sections[x].name == name for x in self._starts if x < section)
        return [x for title, x in listings.items() if name in (title, _COPY_NUMBER.sub("", title))][earlier]

    def _operand(self, operand: str, labels: dict[str, int], start: int, relocated: list[ElfSymbol]) -> str:
        return _REFERENCE.sub(lambda reference: self._resolve(reference, labels, start, relocated), operand)

    def _resolve(self, reference: re.Match[str], labels: dict[str, int], start: int, relocated: list[ElfSymbol]) -> str:
        """`relocated` are the symbols that the instruction's relocations name."""
        total, variable = 0, None
        terms = list(filter(None, _TERM.findall(reference["sum"])))
        for term in terms:
            spellings = term, _COPY_NUMBER.sub("", term)
            symbol = next((x for x in relocated if x.name in spellings), self._by_name.get(term))
            if symbol and symbol.is_function and reference["half"] and len(terms) == 1:
                total += self._pointer(symbol)
            elif term.endswith("@srel"):
                total += labels[term.removesuffix("@srel")]
            elif term in labels:
                total += start + labels[term]
            elif symbol is None:
                total += int(term, 0)
            elif symbol.is_function:
                total += self._code_address(symbol)
            elif symbol in self._variables and self._holders[symbol.section] is None:
                variable = self._variables[symbol]
            else:
                total += symbol.value  # an offset in shared or constant memory
        high = reference["half"] == "hi"
        if variable is not None:
            return f"c[{_ADDRESS_BANK:#x}][{self._address_slot(variable, total) + 4 * high:#x}]"
        return hex(total >> 32 if high else total)

    def _address_slot(self, variable: str, addend: int) -> int:
        """A variable has no address before the launch, so code that would hold one reads it from a bank instead."""
        if (variable, addend) not in self._address_slots:
            bank = self._banks.setdefault(_ADDRESS_BANK, bytearray())
            self._address_slots[variable, addend] = len(bank)
            self.relocations.append(Relocation(_ADDRESS_BANK, len(bank), variable, addend))
            bank += bytes(_ADDRESS_BYTES)
        return self._address_slots[variable, addend]

    def _lend_lines(self, code: list[Instruction]) -> list[Instruction]:
        """Library routines that are not inlined, such as division's slow path, take the line of their first call."""
        sizes = {self._code_address(function): function.size for function in self.functions if not function.is_kernel}
        for call in code:
            if call.opcode == "CALL" and not call.targets and _is_own(call.line) and call.operands[-1].startswith("0x"):
                first = int(call.operands[-1], 16) // INSTRUCTION_BYTES
                for index in range(first, first + sizes.pop(first * INSTRUCTION_BYTES, 0) // INSTRUCTION_BYTES):
                    if not _is_own(code[index].line):
                        code[index] = code[index]._replace(line=call.line)
        return code


def _is_own(line: SourceLine | None) -> bool:
    return line is not None and not is_library(line.file)
