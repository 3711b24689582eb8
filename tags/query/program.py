"""What every query compiles to: steps of AND, OR, XOR and AND-NOT over stored bitmaps."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple


class Source(NamedTuple):
    """A stored bitmap. Part 0 of a target is the users who have it at all."""

    target: int
    part: int = 0


ALL_USERS = Source(-1)  # Built-in targets are negative, clear of the catalogue's.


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
    """Values are numbered: first the sources, of which all users is the first, then the steps."""

    sources: tuple[Source, ...]
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    @cached_property
    def spent(self) -> list[list[int]]:
        """For each step, the values that no later step needs."""
        last_use = {len(self.sources) + index: index for index in range(len(self.steps))}
        for index, step in enumerate(self.steps):
            last_use.update(dict.fromkeys(step.operands, index))
        spent: list[list[int]] = [[] for _ in self.steps]
        for value, index in last_use.items():
            spent[index].append(value)
        return spent

    def to_json(self) -> list[Any]:
        return [self.sources, self.steps, self.outputs]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Program":
        sources, steps, outputs = stored
        return cls(
            tuple(Source(*source) for source in sources),
            tuple(Step(Op(op), tuple(operands)) for op, operands in steps),
            tuple(outputs),
        )
