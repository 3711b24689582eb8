"""Values that a choice attribute has never had, or that no occurrence has in a text property.

Such a value matches nobody, so its negation would match everyone. So does a part of a value, as in
`contains(…)`, that none has had. That is refused in a query that someone has just written. Stored
queries are not checked again: they must go on working.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from django.utils.translation import gettext as _
from rapidfuzz import fuzz, process

from core import stored_data
from core.errors import listing, quoted
from tags.attribute_types import TEXT, TYPES
from tags.models import Choice, Property, Segment
from tags.models.catalogue import OWN_EVENTS
from tags.query import tree
from tags.query.functions import HasText
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.program import TextSource
from tags.query.tree import Query, TextTest, signed
from tags.store import names
from tags.store.catalogue import BadQuery, parse, private_keys

_NEAREST = 3
_MOST_COMPARED = 10_000  # Of a property's texts, to find the nearest.


class Value(NamedTuple):
    """The keys of an attribute and of one of its values, or of a part that `test` looks for."""

    attribute: str
    key: str
    test: TextTest = TextTest.IS
    event: str = ""  # With an event's key, `attribute` is one of its properties.


class _Mention(NamedTuple):
    """A value as it is written, in the query itself or in a `segment` that it uses."""

    attribute: str
    value: str
    position: int
    segment: str = ""


_Mentions = dict[tuple[Value, bool], _Mention]  # By value, and by whether it is negated.


def check(query: Query, saved: Query | None = None) -> None:
    """Refuse an unknown value that would widen the audience, unless it does so in `saved` too."""
    segments: dict[str, _Mentions] = {}
    negated: dict[Value, _Mention] = {}
    for condition, is_negated in signed(query):
        for (value, sign), mention in _in_filters(condition, is_negated).items():
            if sign:
                negated.setdefault(value, mention)
        inside = _inside(condition, segments) if is_negated else {}
        for (value, sign), mention in inside.items():
            # What a segment negates by itself was settled when it was saved.
            if not sign and (value, True) not in inside:
                negated.setdefault(value, mention)
    if not negated:
        return
    before = _mentions(saved, segments) if saved else {}
    missing = unknown(value for value in negated if (value, True) not in before)
    for value, mention in negated.items():
        if value in missing:
            raise BadQuery(_refusal(value, mention), mention.position)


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
    users = segment.dependants()
    keys = {each.key for each in (segment, *users)}
    for user in users:
        for condition, negated in signed(parse(user.query)):
            if negated and keys.intersection(map(name_key, condition.segments())):
                return user
    return None


def unknown(values: Iterable[Value]) -> set[Value]:
    """Those that a choice attribute has never had, or that a text property lacks."""
    values = list(values)
    found = {value for value, choice in _choices(values).items() if choice is None}
    by_property = defaultdict(set)
    for value in values:
        if value.event and not (value.event in OWN_EVENTS and value.key in _declared(value)):
            by_property[value.event, value.attribute].add(value)
    return found.union(*(_lacking(*about, asked) for about, asked in by_property.items()))


def _declared(value: Value) -> Iterable[str]:
    """A saved delivery is known before it has sent anything."""
    return (key for kind in stored_data.kinds() for key in kind.values_to_send(value.attribute))


def may_refuse(query: Query) -> bool:
    """Whether `check` has anything to look up."""
    return any(
        any(sign for _value, sign in _in_filters(condition, negated))
        or (negated and (written(condition) or condition.segments()))
        for condition, negated in signed(query)
    )


def named_by_segments() -> set[int]:
    """The choices that segments name, also deleted segments that an undo could bring back."""
    queries = map(parse, Segment.with_deleted.values_list("query", flat=True))
    found = _choices(v for query in queries for v in values_in(query) if v.test is TextTest.IS)
    return {choice for choice in found.values() if choice is not None}


def written(condition: tree.Condition) -> dict[Value, str]:
    """What it compares an attribute with, and how it spells each."""
    match condition:
        case tree.HasValue(name, texts):
            return {Value(name_key(name), name_key(text)): text for text in texts}
        case HasText(name, needle):
            return {Value(name_key(name), condition.key, condition.test): needle}
    return {}


def values_in(query: Query) -> list[Value]:
    return [value for condition in tree.conditions(query) for value in written(condition)]


def _choices(values: Iterable[Value]) -> dict[Value, int | None]:
    """A choice that each matches. Leaves out those of anything but a choice attribute."""
    wanted = defaultdict(set)
    for value in values:
        if not value.event:
            wanted[value.attribute].add(value)
    keys = [key for key, holds in names.find_holds(wanted).items() if TYPES[holds].lists_values]
    found: dict[Value, int | None] = {}
    for key, target in names.find_targets("attribute", keys).items():
        known = names.find_choices(target, {value.key for value in wanted[key]})
        for value in wanted[key]:
            if value.test is TextTest.IS:
                found[value] = known.get(value.key)
            else:
                passing = names.choices_passing(TextSource(target, value.test, (value.key,)))
                found[value] = min(passing, default=None)
    return found


def _checked(event: str, key: str) -> Property | None:
    """Contact fields are not, since a list of addresses to exclude may well name strangers."""
    texts = Property.objects.filter(holds=TEXT.name, personal=False, deleted=False)
    return texts.filter(event__key=event, key=key).first()


def _lacking(event: str, key: str, values: set[Value]) -> set[Value]:
    if not (checked := _checked(event, key)):
        return set()
    from tags.store import property_texts  # Late, since it loads pyarrow.

    missing = property_texts.missing(checked.event_id, key, {(v.test, v.key) for v in values})
    return {value for value in values if (value.test, value.key) in missing}


def _in_filters(condition: tree.Condition, negated: bool) -> _Mentions:
    return {
        (value._replace(event=name_key(event.name)), sign): _Mention(
            f"{event.name}.{each.name}", text, each.position
        )
        for event, each, sign in tree.signed_filters(condition, negated)
        if isinstance(each, tree.Named)
        for value, text in written(each).items()
        if value.key
    }


def _mentions(query: Query, segments: dict[str, _Mentions]) -> _Mentions:
    """The values in a query and in its segments. `segments` has those that were read already."""
    found: _Mentions = {}
    for condition, negated in signed(query):
        inside = _inside(condition, segments)
        found |= {(value, sign != negated): mention for (value, sign), mention in inside.items()}
        found |= _in_filters(condition, negated)
    return found


def _inside(condition: tree.Condition, segments: dict[str, _Mentions]) -> _Mentions:
    if isinstance(condition, tree.HasValue | HasText):
        name, at = condition.name, condition.position
        return {(v, False): _Mention(name, text, at) for v, text in written(condition).items()}
    found: _Mentions = {}
    for name in condition.segments():
        if (key := name_key(name)) not in segments:
            segments[key] = {}  # The compiler refuses a cycle, or a segment that is missing.
            if segment := Segment.objects.filter(key=key).first():
                segments[key] = _mentions(parse(segment.query), segments)
        for value, each in segments[key].items():
            found[value] = each._replace(position=condition.position, segment=each.segment or name)
    return found


def _known(value: Value) -> dict[str, str]:
    """What its attribute or property does have, by key."""
    if not value.event:
        choices = Choice.objects.filter(attribute__key=value.attribute)
        return dict(choices.values_list("key", "name"))
    from tags.store import property_texts  # Late, since it loads pyarrow.

    checked = _checked(value.event, value.attribute)
    return property_texts.latest(checked.event_id, checked.key, _MOST_COMPARED) if checked else {}


def _refusal(value: Value, mention: _Mention) -> str:
    """It names no private value from inside a segment, since anyone may use one."""
    hidden = bool(mention.segment) and value.attribute in private_keys()
    words = (
        _("%(name)s has never had the value %(value)s, so excluding it would exclude nobody.")
        if value.test is TextTest.IS
        else _("No value of %(name)s matches %(value)s, so excluding it would exclude nobody.")
    )
    shown = "…" if hidden else mention.value
    if value.event:
        words = _("No occurrence has %(value)s in %(name)s, so this could let in the wrong users.")
    said = [words % {"name": quoted(mention.attribute), "value": quoted(shown)}]
    if mention.segment:
        said.append(_("It is in the segment %s.") % quoted(mention.segment))
    if hidden:
        return " ".join(said)
    known = _known(value)
    if nearest := process.extract(value.key, sorted(known), scorer=fuzz.ratio, limit=_NEAREST):
        spellings = listing(quoted(known[key]) for key, _score, _index in nearest)
        said.append(_("The nearest values: %s.") % spellings)
    return " ".join(said)
