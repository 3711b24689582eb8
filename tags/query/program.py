"""What every query compiles to: steps of AND, OR, XOR and AND-NOT over stored bitmaps."""

import itertools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any, NamedTuple

from tags.bitmaps.bits import NONE, Bits
from tags.query.occurrence_sources import STORED, Measure, MeasureSource, Planes, SequenceSource
from tags.query.tree import TextTest


class Source(NamedTuple):
    """A stored bitmap. Part 0 of a target is the users who have it at all."""

    target: int
    part: int = 0


ALL_USERS = Source(-1)  # Built-in targets are negative, clear of the catalogue's.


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


@dataclass(frozen=True)
class TopSource:
    """Of the users in `among` who are measured, or have the attribute, those with the highest.

    With n such users, they are those whose number is at least the `places(n)`-th highest, so all
    who tie at the cut are in. It depends on every chunk, even when one user is asked about.
    """

    by: Measure | Planes
    size: int | Fraction  # A number of users from 1 up or, as a `Fraction`, a share up to 1.
    share: bool
    among: "Program"  # One output, within all users. It may load any kind of source.

    @property
    def target(self) -> int:
        return self.by.target if isinstance(self.by, Planes) else self.by.selection.target

    def places(self, ranked: int) -> int:
        return -(-ranked * self.size // 1) if self.share else min(int(self.size), ranked)


OccurrenceSource = MeasureSource | SequenceSource | TopSource
AnySource = Source | TextSource | OccurrenceSource


class Op(StrEnum):
    AND = "AND"
    OR = "OR"
    XOR = "XOR"
    AND_NOT = "AND_NOT"


_ON_BITS = {
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.AND_NOT: operator.sub,
}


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

    def run(self, chunks: Sequence[Bits]) -> Iterator[Bits]:
        """Given each source's chunk of one number, each different output, in ascending order."""
        values, wanted = dict(enumerate(chunks)), set(self.outputs)
        yield from (bits for value, bits in enumerate(chunks) if value in wanted)
        for value, (op, operands) in enumerate(self.steps, len(values)):
            given = map(values.__getitem__, operands)
            values[value] = reduce(_ON_BITS[op], given) if operands else NONE
            if value in wanted:
                yield values[value]
            for spent in {each for each in (*operands, value) if self.last_uses[each] == value}:
                del values[spent]

    def to_json(self) -> list[Any]:
        return [list(map(_source_to_json, self.sources)), self.steps, self.outputs]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Program":
        sources, steps, outputs = stored
        return cls(
            tuple(map(_source_from_json, sources)),
            tuple(Step(Op(op), tuple(operands)) for op, operands in steps),
            tuple(outputs),
        )


_TYPES: dict[str, Any] = {each.__name__: each for each in (*STORED, TopSource, Fraction, TextTest)}


def _source_to_json(source: AnySource) -> Any:
    return source if isinstance(source, tuple) else to_plain(source)


def to_plain(value: Any) -> Any:
    """What JSON lacks becomes `{its type: what makes it}`."""
    if isinstance(value, Program):
        return {"Program": value.to_json()}
    if isinstance(value, StrEnum | Fraction):
        return {type(value).__name__: [str(value)]}
    if is_dataclass(value):
        return {type(value).__name__: [to_plain(getattr(value, f.name)) for f in fields(value)]}
    return list(map(to_plain, value)) if isinstance(value, tuple) else value


def from_plain(stored: Any) -> Any:
    if isinstance(stored, dict):
        [(kind, made_of)] = stored.items()
        if kind == "Program":
            return Program.from_json(made_of)
        return _TYPES[kind](*map(from_plain, made_of))
    return tuple(map(from_plain, stored)) if isinstance(stored, list) else stored


def _source_from_json(stored: Any) -> AnySource:
    if isinstance(stored, dict):
        return from_plain(stored)
    if len(stored) == len(Source._fields):
        return Source(*stored)
    target, test, keys = stored
    return TextSource(target, TextTest(test), tuple(keys))
