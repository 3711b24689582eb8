"""Tells the compiler what the names in a query mean."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.utils.translation import gettext as _

from config.database import Row, execute
from config.errors import Refusal, quoted
from tags.models import Tag
from tags.models.erasures import BEING_ERASED
from tags.query import parser, tree
from tags.query.compiler import compile_queries
from tags.query.errors import QueryError
from tags.query.names import name_key
from tags.query.program import Program, Source
from tags.query.tree import Query
from tags.store import chunks, days, names, twins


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
    """For one transaction, since it remembers what it has read."""

    def __init__(self) -> None:
        self._targets: dict[tuple[str, str], Row] = {}
        self._parts: dict[int, set[int]] = {}
        self._today = 0

    def target(self, condition: tree.Named) -> int:
        return self._row(condition)[0]

    def holds(self, condition: tree.Named) -> str:
        return self._row(condition)[1]

    def parts(self, target: int) -> set[int]:
        if target not in self._parts:
            self._parts[target] = chunks.parts_of(target)
        return self._parts[target]

    def tag_group(self, condition: tree.Only) -> set[int]:
        group = self._row(condition.tags[0])[2]
        for tag in condition.tags:
            if not group or self._row(tag)[2] != group:
                reason = _("only(…) takes tags of one group. Set the group of %s on its page.")
                raise BadQuery(reason % quoted(tag.name), tag.position)
        return set(Tag.objects.filter(group=group).values_list("pk", flat=True))

    def suppressing(self) -> list[Source]:
        rows = execute("SELECT id, key FROM tags_target WHERE suppress")
        tags = [pk for pk, key in rows if key is not None]
        return [*map(Source, [BEING_ERASED, *tags]), *(Source(twins.SUPPRESSED, pk) for pk in tags)]

    def today(self) -> int:
        self._today = self._today or days.today().toordinal()
        return self._today

    def _row(self, condition: tree.Named) -> Row:
        key = condition.refers_to, name_key(condition.name)
        if key not in self._targets:
            sql = 'SELECT id, holds, "group" FROM tags_target WHERE kind = %s AND key = %s'
            if not (rows := execute(sql, key)):
                raise _unknown(condition)
            self._targets[key] = rows[0]
        return self._targets[key]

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
