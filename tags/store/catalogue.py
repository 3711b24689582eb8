"""Tells the compiler what the names in a query mean."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from core.database import Row, execute
from core.errors import Forbidden, Refusal, quoted
from tags.attribute_types import TYPES
from tags.bitmaps import periods
from tags.models import BEING_ERASED, Attribute, Property, Tag
from tags.models.catalogue import OWN_EVENTS, private
from tags.query import parser, tree
from tags.query.compiler import AttributeType, compile_queries
from tags.query.errors import QueryError
from tags.query.functions.measures import Measure
from tags.query.functions.sequences import settled
from tags.query.names import name_key
from tags.query.program import Program, Source, TextSource
from tags.query.tree import Query
from tags.store import chunks, days, names, twins

Answers = dict[tuple[Any, ...], Any]  # By the function that read it, and its arguments.
_SEGMENT = "SELECT query FROM tags_segment WHERE key = %s"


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
        details = error.details
        if isinstance(details, tuple):
            details = tuple(quoted(each) if isinstance(each, str) else each for each in details)
        raise BadQuery(_(error.message) % details, error.position) from None


def parse(text: str) -> Query:
    with refusing():
        return parser.parse(text)


def parse_measure(text: str) -> Measure:
    with refusing():
        return parser.parse_measure(text)


def program_for(queries: Sequence[Query], catalogue: "SqlCatalogue | None" = None) -> Program:
    """Call in the transaction that will read the chunks."""
    with refusing():
        return compile_queries(queries, catalogue or SqlCatalogue())


class SqlCatalogue:
    """For one state of the catalogue, since it remembers what it has read, in `answers` if given.

    `relied_on` gathers those of its answers that can change while all names mean the same.
    """

    def __init__(self, today: date | None = None, answers: Answers | None = None) -> None:
        self._today = today
        self._answers = {} if answers is None else answers
        self.relied_on: Answers = {}

    def knows(self, named: tree.Named) -> bool:
        return bool(self._rows(named))

    def target(self, named: tree.Named) -> int:
        return self._row(named)[0]

    def type(self, attribute: tree.Named) -> AttributeType:
        return TYPES[self._row(attribute)[1]]

    def choices(self, condition: tree.HasValue) -> list[Source]:
        target, keys = self.target(condition), frozenset(map(name_key, condition.values))
        parts = self._rely_on(names.find_choices, target, keys)
        return [Source(target, part) for part in parts.values()]

    def choices_passing(self, source: TextSource) -> list[Source]:
        parts = self._rely_on(names.choices_passing, source)
        return [Source(source.target, part) for part in parts]

    def is_number(self, event: tree.Named, property: tree.Named) -> bool:
        known = self.properties(event)
        if found := known.get(name_key(property.name)):
            return found.holds == "number"
        raise BadQuery(names.unknown_property(event.name, property.name, known), property.position)

    def properties(self, event: tree.Named) -> dict[str, Property]:
        """By their keys."""
        return self._answer(_properties_of, self.target(event))

    def require_detail(self, event: tree.Named, first: int) -> None:
        sql = "SELECT expired_day FROM tags_target WHERE id = %s"
        [(expired,)] = self._answer(execute, sql, (self.target(event),))
        if expired and first <= expired:
            said = _(
                "The occurrences of %(name)s before %(day)s have expired, and this needs them."
                " Ask only about days from then on."
            )
            about = {"name": quoted(event.name), "day": date.fromordinal(expired + 1)}
            raise BadQuery(said % about, event.position)

    def event_names(self) -> list[str]:
        sql = "SELECT key, name FROM tags_target WHERE kind = 'event' AND key IS NOT NULL"
        return [name for key, name in sorted(self._answer(execute, sql)) if key not in OWN_EVENTS]

    def group(self, tag: tree.Named) -> str:
        return self._row(tag)[2]

    def tags_in(self, group: str) -> set[int]:
        return self._answer(_tags_in, group)

    def segment(self, named: tree.Named) -> Query:
        if rows := self._answer(execute, _SEGMENT, (name_key(named.name),)):
            return parser.parse(rows[0][0])
        raise _unknown(named)

    def segment_names(self) -> list[str]:
        """All of them, sorted. Their queries are read at the same time."""
        rows = execute("SELECT key, name, query FROM tags_segment WHERE key IS NOT NULL")
        self._answers.update(
            {(execute, _SEGMENT, (key,)): [(query,)] for key, _name, query in rows}
        )
        return sorted(name for _key, name, _query in rows)

    def parts(self, target: int) -> frozenset[int]:
        return self._rely_on(_parts_of, target, self.today())

    def require_public(self, query: Query) -> None:
        """Only its own conditions count: a segment may be used whatever it names."""
        for named in tree.named(settled(query, self)):
            key = name_key(named.name)
            if named.refers_to == "attribute" and key in self._answer(private_keys):
                raise private_refusal(named.name)
            if isinstance(named, tree.Event) and self.knows(named):
                for each in named.properties():
                    found = self.properties(named).get(name_key(each.name))
                    if found and found.is_private:
                        raise private_refusal(f"{named.name}.{each.name}")

    def suppressing(self, channel: str = "") -> list[Source]:
        """No stamp covers a tag's channels, so a program for one must not be remembered."""
        rows = self._answer(execute, "SELECT id, key FROM tags_target WHERE suppress")
        tags = [pk for pk, key in rows if key is not None]
        if channel:
            tags = list(binding(channel).values_list("pk", flat=True))
        return [*map(Source, [BEING_ERASED, *tags]), *(Source(twins.SUPPRESSED, pk) for pk in tags)]

    def today(self) -> int:
        self._today = self._today or days.today()
        return self._today.toordinal()

    def agrees_with(self, earlier: Answers) -> bool:
        return all(self._answer(*question) == answer for question, answer in earlier.items())

    def _row(self, named: tree.Named) -> Row:
        if rows := self._rows(named):
            return rows[0]
        raise _unknown(named)

    def _rows(self, named: tree.Named) -> list[Row]:
        sql = 'SELECT id, holds, "group" FROM tags_target WHERE kind = %s AND key = %s'
        return self._answer(execute, sql, (named.refers_to, name_key(named.name)))

    def _rely_on(self, *question: Any) -> Any:
        answer = self.relied_on[question] = self._answer(*question)
        return answer

    def _answer(self, read: Callable[..., Any], *arguments: Any) -> Any:
        if (answer := self._answers.get(question := (read, *arguments))) is None:
            answer = self._answers[question] = read(*arguments)
        return answer


def binding(channel: str) -> QuerySet[Tag]:
    """The tags that suppress on the channel of this key. Without one, all suppressing tags."""
    tags = Tag.objects.filter(suppress=True).order_by("key")
    return tags.filter(Q(channels=None) | Q(channels__key=channel)) if channel else tags


def private_keys() -> frozenset[str]:
    return frozenset(map(str, Attribute.objects.filter(private()).values_list("key", flat=True)))


def private_refusal(name: str) -> Forbidden:
    said = _("%s is private. Use a saved segment, or ask an admin to make it public.")
    return Forbidden(said % quoted(name))


def _tags_in(group: str) -> set[int]:
    return set(Tag.objects.filter(group=group).values_list("pk", flat=True))


def _properties_of(event: int) -> dict[str, Property]:
    return {each.key: each for each in Property.objects.filter(event=event, deleted=False)}


def _parts_of(target: int, today: int) -> frozenset[int]:
    parts = frozenset(chunks.parts_of(target))
    if not execute("SELECT 1 FROM tags_target WHERE id = %s AND kind = 'event'", [target]):
        return parts
    # Today's tail comes and goes every few seconds, and no program should change with it.
    return frozenset(p for p in parts if not periods.KEPT < p < periods.TAIL) | {
        periods.TAIL + today
    }


def _unknown(named: tree.Named) -> BadQuery:
    return BadQuery(names.unknown(named.refers_to, named.name), named.position)
