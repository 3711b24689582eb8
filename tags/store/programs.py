"""Compiled programs, remembered for as long as the stamps say that they would come out the same."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from django.db import connection

from core.database import is_reading, reading
from tags.query.program import Program
from tags.query.tree import Query
from tags.store import stamps
from tags.store.blobs import DamagedChunk
from tags.store.catalogue import Answers, SqlCatalogue, program_for
from tags.store.stamps import State

T = TypeVar("T")
Made = TypeVar("Made")
MOST_BYTES = 32 << 20  # Roughly. Then all is forgotten but what is `lasting`.
_MOST_QUERIES = 8  # More are a page's, and slow to compare: the builder's lines hold one another.


class _Entry(NamedTuple):
    made: Any
    state: State
    relied_on: Answers
    lasting: bool


@dataclass
class _Memory:
    """For one day and one stamp of the names. Threads share it, and at worst compile twice."""

    entries: dict[Hashable, _Entry] = field(default_factory=dict)
    state: State | None = None  # The one that `answers` are true of.
    answers: Answers = field(default_factory=dict)
    nbytes: int = 0

    def at(self, state: State) -> "_Memory":
        if not self.state or self.state._replace(parts=state.parts) != state:
            return _Memory({}, state)
        if self.nbytes > MOST_BYTES:
            return _Memory({k: e for k, e in self.entries.copy().items() if e.lasting}, state)
        return self if self.state == state else _Memory(self.entries, state, {}, self.nbytes)


_memory = _Memory()


def run(queries: Sequence[Query], read: Callable[[Program, State | None], T]) -> T:
    """`using` for the program of these queries."""
    if len(queries) > _MOST_QUERIES:
        with reading():
            return read(program_for(queries), None)
    return using(tuple(queries), lambda catalogue: program_for(queries, catalogue), read)


def using(
    key: Hashable,
    make: Callable[[SqlCatalogue], Made],
    read: Callable[[Made, State | None], T],
    *,
    lasting: bool = False,
) -> T:
    """Call `read` with what `make` makes of the catalogue, at one moment.

    If that is remembered under `key`, `read` is first tried with no transaction and given a state.
    It must then learn all that can change from one statement of `stamps`, which checks the state.
    """
    if not connection.in_atomic_block and (entry := _memory.entries.get(key)):
        # With no transaction, a write may sweep a chunk's bytes before they are read.
        with suppress(stamps.Outdated, DamagedChunk):
            return read(entry.made, entry.state)
    with reading():
        return read(_remembered(key, make, lasting) if is_reading() else make(SqlCatalogue()), None)


def _remembered(key: Hashable, make: Callable[[SqlCatalogue], Made], lasting: bool) -> Made:
    global _memory
    state = stamps.current()
    memory = _memory = _memory.at(state)
    catalogue, entry = SqlCatalogue(state.today, memory.answers), memory.entries.get(key)
    # Writes add choices and days all the time, and most programs come out as they were.
    if entry and (entry.state == state or catalogue.agrees_with(entry.relied_on)):
        memory.entries[key] = entry._replace(state=state)
        return entry.made
    memory.nbytes += 2000 + 10 * len(repr(key))  # Even a refused query leaves answers behind.
    made = make(catalogue)
    if isinstance(made, Program):
        memory.nbytes += 200 * (len(made.sources) + len(made.steps))
    memory.entries[key] = _Entry(made, state, catalogue.relied_on, lasting)
    return made
