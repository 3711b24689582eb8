"""What every query compiles to: steps of AND, OR, XOR and AND-NOT over stored bitmaps."""

import itertools
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple


class Source(NamedTuple):
    """A stored bitmap. Part 0 of a target is the users who have it at all."""

    target: int
    part: int = 0


ALL_USERS = Source(-1)  # Built-in targets are negative, clear of the catalogue's.


class TextTest(StrEnum):
    IS = "is"
    CONTAINS = "contains"
    STARTS = "starts"
    ENDS = "ends"


class TextSource(NamedTuple):
    """A bitmap that is worked out: the users whose text passes the test with one of `keys`."""

    target: int
    test: TextTest
    keys: tuple[str, ...]  # Folded as names are. None is empty.

    def passes(self, key: str) -> bool:
        match self.test:
            case TextTest.IS:
                return key in self.keys
            case TextTest.CONTAINS:
                return any(each in key for each in self.keys)
            case TextTest.STARTS:
                return key.startswith(self.keys)
            case TextTest.ENDS:
                return key.endswith(self.keys)


AnySource = Source | TextSource


class Op(StrEnum):
    AND = "AND"
    OR = "OR"
    XOR = "XOR"
    AND_NOT = "AND_NOT"


class Step(NamedTuple):
    """`op` folded over earlier values. Only OR takes other than two; of none it is empty."""

    op: Op
    operands: tuple[int, ...]


@dataclass(frozen=True)
class Program:
    """Values are numbered: first the sources, then the steps. A query's first is all users."""

    sources: tuple[AnySource, ...]
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    @cached_property
    def last_uses(self) -> dict[int, int]:
        """For each step's value, the last value that needs it, or else itself."""
        first = len(self.sources)
        last_use = {value: value for value in range(first, first + len(self.steps))}
        for value, step in enumerate(self.steps, first):
            last_use.update(dict.fromkeys(step.operands, value))
        return last_use

    @cached_property
    def registers(self) -> list[int]:
        """For each step, where to keep its value: a place that no value still needed has."""
        first, last_use = len(self.sources), self.last_uses
        registers: list[int] = []
        free: list[int] = []
        fresh = itertools.count()
        for value, step in enumerate(self.steps, first):
            registers.append(free.pop() if free else next(fresh))
            spent = {v for v in (*step.operands, value) if v >= first and last_use[v] == value}
            free += [registers[v - first] for v in spent]
        return registers

    @cached_property
    def register_count(self) -> int:
        return max(self.registers, default=-1) + 1

    @cached_property
    def operations(self) -> int:
        """How many times it joins two values."""
        return sum(len(step.operands) - 1 for step in self.steps)

    def to_json(self) -> list[Any]:
        return [self.sources, self.steps, self.outputs]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Program":
        sources, steps, outputs = stored
        return cls(
            tuple(map(_source_from_json, sources)),
            tuple(Step(Op(op), tuple(operands)) for op, operands in steps),
            tuple(outputs),
        )


def _source_from_json(stored: list[Any]) -> AnySource:
    if len(stored) == len(Source._fields):
        return Source(*stored)
    target, test, keys = stored
    return TextSource(target, TextTest(test), tuple(keys))
