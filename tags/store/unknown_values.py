"""Values that a choice attribute has never had.

Such a value matches nobody, so its negation would match everyone. That is refused in a query that
someone has just written. Stored queries are not checked again: they must go on working.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from django.utils.translation import gettext as _
from rapidfuzz import fuzz, process

from config.errors import listing, quoted
from tags.models import Choice, Holds, Segment
from tags.query import tree
from tags.query.names import name_key
from tags.query.polarity import signed
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.store import names
from tags.store.catalogue import BadQuery, parse

_NEAREST = 3


class Value(NamedTuple):
    """The keys of an attribute and of one of its values."""

    attribute: str
    value: str

    @classmethod
    def of(cls, attribute: str, value: str) -> "Value":
        return cls(name_key(attribute), name_key(value))


class _Mention(NamedTuple):
    """A value as it is written, in the query itself or in a `segment` that it uses."""

    attribute: str
    value: str
    position: int
    segment: str = ""


_Mentions = dict[tuple[Value, bool], _Mention]  # By value, and by whether it is negated.


def parse_checked(text: str) -> Query:
    """For text from a user or a program. Text that Bitsift stored takes `parse`."""
    query = parse(text)
    check(query)
    return query


def check(query: Query, saved: Query | None = None) -> None:
    """Refuse an unknown value that would widen the audience, unless it does so in `saved` too."""
    reader = _Reader()
    if not (negated := reader.newly_negated(query)):
        return
    before = reader.mentions(saved) if saved else {}
    missing = unknown(value for value in negated if (value, True) not in before)
    for value, mention in negated.items():
        if value in missing:
            raise BadQuery(_refusal(mention), mention.position)


def check_segment(segment: Segment, query: Query) -> None:
    """Check a segment's next query, also as the segments that negate this one will use it."""
    saved = parse(segment.query) if segment.pk else None
    check(query, saved or as_saved(query))
    if saved and (user := _negating(segment)):
        try:
            check(tree.Not(query), tree.Not(saved))
        except BadQuery as error:
            said = _("The segment %s leaves out the users of this one.") % quoted(user.name)
            raise BadQuery(f"{said} {error.reason}", error.position) from None


def as_saved(query: Query) -> Query | None:
    """The query itself, if it is some segment's."""
    return query if Segment.objects.filter(query=to_text(query)).exists() else None


def _negating(segment: Segment) -> Segment | None:
    """A segment that negates this one, directly or through others."""
    waiting, seen = [segment], {segment.pk}
    while waiting:
        used = waiting.pop()
        for user in used.segments.all():
            for condition, negated in signed(parse(user.query)):
                name = condition.name if isinstance(condition, tree.InSegment) else ""
                if negated and name_key(name) == used.key:
                    return user
            if user.pk not in seen:
                seen.add(user.pk)
                waiting.append(user)
    return None


def unknown(values: Iterable[Value]) -> set[Value]:
    """Those of a choice attribute that it has never had."""
    return {value for value, choice in _choices(values).items() if choice is None}


def named_by_segments() -> set[int]:
    """The choices that segments name, also deleted segments that an undo could bring back."""
    queries = map(parse, Segment.with_deleted.values_list("query", flat=True))
    found = _choices(value for query in queries for value in values_in(query))
    return {choice for choice in found.values() if choice is not None}


def values_in(query: Query) -> list[Value]:
    compared = (c for c in tree.conditions(query) if isinstance(c, tree.HasValue))
    return [Value.of(condition.name, text) for condition in compared for text in condition.values]


def _choices(values: Iterable[Value]) -> dict[Value, int | None]:
    """Leaves out the values of numbers, dates and attributes that do not exist."""
    wanted = defaultdict(set)
    for attribute, value in values:
        wanted[attribute].add(value)
    keys = [key for key, holds in names.find_holds(wanted).items() if holds == Holds.CHOICE]
    found: dict[Value, int | None] = {}
    for key, target in names.find_targets("attribute", keys).items():
        known = names.find_choices(target, wanted[key])
        found |= {Value(key, value): known.get(value) for value in wanted[key]}
    return found


class _Reader:
    """Finds the values in queries and in their segments, reading each segment once."""

    def __init__(self) -> None:
        self._segments: dict[str, _Mentions] = {}

    def newly_negated(self, query: Query) -> dict[Value, _Mention]:
        """What a segment negates by itself was settled when it was saved."""
        found: dict[Value, _Mention] = {}
        for condition, negated in signed(query):
            inside = self._inside(condition) if negated else {}
            for (value, sign), mention in inside.items():
                if not sign and (value, True) not in inside:
                    found.setdefault(value, mention)
        return found

    def mentions(self, query: Query) -> _Mentions:
        return {
            (value, sign != negated): mention
            for condition, negated in signed(query)
            for (value, sign), mention in self._inside(condition).items()
        }

    def _inside(self, condition: tree.Condition) -> _Mentions:
        match condition:
            case tree.HasValue(name, texts):
                mentions = (_Mention(name, text, condition.position) for text in texts)
                return {(Value.of(name, each.value), False): each for each in mentions}
            case tree.InSegment(name):
                return {
                    key: each._replace(position=condition.position, segment=each.segment or name)
                    for key, each in self._segment(name_key(name)).items()
                }
        return {}

    def _segment(self, key: str) -> _Mentions:
        if key not in self._segments:
            self._segments[key] = {}  # The compiler refuses a cycle, or a segment that is missing.
            if segment := Segment.objects.filter(key=key).first():
                self._segments[key] = self.mentions(parse(segment.query))
        return self._segments[key]


def _refusal(mention: _Mention) -> str:
    said = [
        _("%(name)s has never had the value %(value)s, so excluding it would exclude nobody.")
        % {"name": quoted(mention.attribute), "value": quoted(mention.value)}
    ]
    if mention.segment:
        said.append(_("It is in the segment %s.") % quoted(mention.segment))
    attribute, value = Value.of(mention.attribute, mention.value)
    known = dict(Choice.objects.filter(attribute__key=attribute).values_list("key", "name"))
    if nearest := process.extract(value, sorted(known), scorer=fuzz.ratio, limit=_NEAREST):
        spellings = listing(quoted(known[key]) for key, _score, _index in nearest)
        said.append(_("The nearest values: %s.") % spellings)
    return " ".join(said)
