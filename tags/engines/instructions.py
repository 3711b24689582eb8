"""Spells out a folded program as the instructions that kernel.ll interprets."""

from array import array
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from tags.query.program import Op, Program

_OPCODES = {Op.AND: 0, Op.OR: 1, Op.XOR: 2, Op.AND_NOT: 3}
_COUNTED, _ADD = 4, 8
_FULL_ADDER = [Op.XOR, Op.XOR, Op.AND, Op.AND, Op.OR]  # As `Circuit.plus` makes it.


class Instruction(NamedTuple):
    """Sources count up from 0, and registers down from -1."""

    opcode: int
    a: int
    b: int
    result: int
    c: int = 0  # Only an adder has a third operand.
    also: int = 0  # An adder's carry, or the output whose size the result adds to.


class Code(NamedTuple):
    numbers: "array[int]"  # The instructions' fields, end to end.
    columns: int  # How many chunks it takes at a time.
    registers: int
    outputs: int

    @property
    def length(self) -> int:
        return len(self.numbers) // len(Instruction._fields)

    def keeping_result(self) -> "Code":
        """The same, but its last instruction writes to one more column."""
        numbers = self.numbers[:]
        numbers[Instruction._fields.index("result") - len(Instruction._fields)] = self.columns
        return self._replace(numbers=numbers, columns=self.columns + 1)


def code_of(program: Program) -> Code:
    """It is kept with the program, like a cached property."""
    if "code" not in vars(program):
        numbers = array("i", chain.from_iterable(_instructions(program)))
        sizes = len(program.sources), program.register_count, len(program.outputs)
        vars(program)["code"] = Code(numbers, *sizes)
    return vars(program)["code"]


def _instructions(program: Program) -> Iterator[Instruction]:
    places = [*range(len(program.sources)), *(~register for register in program.registers)]
    outputs = {value: output for output, value in enumerate(program.outputs)}
    value = len(program.sources)
    while value < len(places):
        if added := _added_at(program, value, outputs):
            a, b, c = (places[operand] for operand in added)
            yield Instruction(_ADD, a, b, places[value + 1], c, places[value + 4])
            value += len(_FULL_ADDER)
            continue
        op, (a, *between, b) = program.steps[value - len(program.sources)]
        for operand in between:
            yield Instruction(_OPCODES[op], places[a], places[operand], places[value])
            a = value
        opcode = _OPCODES[op] + _COUNTED * (value in outputs)
        yield Instruction(opcode, places[a], places[b], places[value], also=outputs.get(value, 0))
        value += 1


def _added_at(program: Program, odd: int, outputs: dict[int, int]) -> tuple[int, int, int] | None:
    """The three inputs, if a full adder starts at this value and only its two results are used."""
    start, carry = odd - len(program.sources), odd + 4
    steps = program.steps[start : start + len(_FULL_ADDER)]
    if [step.op for step in steps] != _FULL_ADDER:
        return None
    (a, b), (c, _odd) = steps[0].operands, steps[1].operands
    wired = [(a, b), (c, odd), (a, b), (c, odd), (odd + 2, odd + 3)]
    # A digit that nothing needed later could share its register with the carry.
    needed_later = [value for value in range(odd, carry) if program.last_uses[value] > carry]
    if [step.operands for step in steps] != wired or needed_later != [odd + 1]:
        return None
    return None if any(value in outputs for value in range(odd, carry + 1)) else (a, b, c)
