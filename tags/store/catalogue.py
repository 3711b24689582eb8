"""Tells the compiler what the names in a query mean."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.utils.translation import gettext as _

from config.database import execute
from config.errors import Refusal
from tags.query import parser, tree
from tags.query.compiler import compile_queries
from tags.query.errors import QueryError
from tags.query.names import name_key
from tags.query.program import Program, Source
from tags.query.tree import Query
from tags.store import names


class BadQuery(Refusal):
    """`position` counts characters from 1, and is 0 where the fault has no one place."""

    def __init__(self, reason: str, position: int) -> None:
        placed = _("Position %(position)s: %(reason)s") % {"position": position, "reason": reason}
        super().__init__(placed if position else reason)
        self.reason, self.position = reason, position


@contextmanager
def refusing() -> Iterator[None]:
    """Turns the query package's errors into translated refusals."""
    try:
        yield
    except QueryError as error:
        raise BadQuery(_(error.message) % error.details, error.position) from None


def parse(text: str) -> Query:
    with refusing():
        return parser.parse(text)


def program_for(queries: Sequence[Query]) -> Program:
    """Call in the transaction that will read the chunks."""
    with refusing():
        return compile_queries(queries, SqlCatalogue())


class SqlCatalogue:
    def target(self, condition: tree.Named) -> int:
        key = name_key(condition.name)
        if found := names.find_targets(condition.refers_to, [key]):
            return found[key]
        raise _unknown(condition)

    def choices(self, condition: tree.HasValue) -> list[Source]:
        target = self.target(condition)
        parts = names.find_choices(target, map(name_key, condition.values))
        return [Source(target, part) for part in parts.values()]

    def segment(self, condition: tree.InSegment) -> Query:
        rows = execute("SELECT query FROM tags_segment WHERE key = %s", [name_key(condition.name)])
        if rows:
            return parser.parse(rows[0][0])
        raise _unknown(condition)


def _unknown(condition: tree.Named) -> BadQuery:
    return BadQuery(names.unknown(condition.refers_to, condition.name), condition.position)
