"""An event's properties: what each holds, and the limits on them."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from itertools import filterfalse
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from core.database import execute
from core.errors import Conflict, Refusal, quoted
from tags.attribute_types import TEXT, TYPES, contacts
from tags.attribute_types.number import NUMBER
from tags.bitmaps import periods, rows
from tags.models import Chunk, Property, Trace
from tags.query.names import name_key
from tags.store import blobs
from tags.store.drafts import Declared
from tags.store.lock import assert_writing
from tags.store.names import clean_name

MOST = 100  # Of one event.
MOST_NESTED = 5
_BEING_CREATED = -1


class Known(NamedTuple):
    holds: str
    personal: bool
    deleted: bool


class Misfit(Refusal):
    """A value that its property cannot hold."""

    holds: str
    exists: bool  # The property does, or is being made by the same write.


class TooMany(Refusal):
    pass


def known(event: int | None) -> dict[str, Known]:
    """By key."""
    sql = "SELECT key, holds, personal, deleted FROM tags_property WHERE event_id = %s"
    return {key: Known(*rest) for key, *rest in execute(sql, [event])}


class Reader:
    """Reads what applications send. A new property holds what its first value is."""

    def __init__(self, name: str, event: int | None) -> None:
        self._name, self._known = name, known(event)
        self._keys: dict[str, str] = {}
        self.declared: dict[str, Declared] = {}

    def read(self, given: Mapping[str, Any]) -> dict[str, str | int]:
        """As `tail.Sent` has them. A refusal leaves it as it was."""
        found: dict[str, str | int] = {}
        declared: dict[str, Declared] = {}
        for name, value in flat(given):
            key = self._keys.get(name) or self._keys.setdefault(name, name_key(clean_name(name)))
            if (stored := self._known.get(key)) and stored.deleted:
                continue
            if key in found:
                raise Refusal(_("The property %s is given twice. Leave one out.") % quoted(name))
            declared[key] = self.declared.get(key) or _declared(name, value, stored)
            found[key] = self._value(name, key, declared[key].holds, value)
            if not declared[key].personal and _is_handle(value):
                declared[key] = declared[key]._replace(personal=True)
        if declared.keys() - self.declared.keys():
            refuse_too_many(self._name, self._known, {*self.declared, *declared})
        self.declared |= declared
        return found

    def _value(self, name: str, key: str, holds: str, value: Any) -> str | int:
        try:
            return TYPES[holds].read(str(value))
        except Refusal as refusal:
            said = _("The property %(name)s of %(event)s holds a %(kind)s. %(why)s")
            about = {"name": quoted(name), "event": quoted(self._name), "kind": TYPES[holds].label}
            misfit = Misfit(said % (about | {"why": refusal}))
            misfit.holds, misfit.exists = holds, key in self._known or key in self.declared
            raise misfit from None


def _is_handle(value: Any) -> bool:
    """One address or phone number makes a property private, whatever it held before."""
    likely = isinstance(value, str) and ("@" in value or value.startswith("+"))
    return likely and contacts.kind_of("", [value]) is not None


def _declared(name: str, value: Any, stored: Known | None) -> Declared:
    if stored:
        return Declared(clean_name(name), stored.holds, stored.personal)
    holds = TEXT.name if isinstance(value, str) else NUMBER.name
    return Declared(clean_name(name), holds, contacts.is_contact_field(name, [str(value)]))


def flat(given: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Texts and numbers. Null or a blank is no value."""
    for name, value in leaves(given):
        if isinstance(value, bool):
            yield name, json.dumps(value)
        elif value is not None and (not isinstance(value, str) or name_key(value)):
            yield name, value


def leaves(given: Mapping[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    """Nested ones are named `a.b`, and a list is its JSON.

    A list of objects gives a list for each field, so that a large order's `products` still fit.
    """
    for name, value in given.items():
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            value = _by_field(value) if depth < MOST_NESTED else value
        if isinstance(value, dict) and depth < MOST_NESTED:
            yield from leaves(value, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, _as_json(value) if isinstance(value, list | dict) else value


def _by_field(items: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Each field's different values."""
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, value in (pair for item in items for pair in item.items() if pair[1] is not None):
        found[name].setdefault(_as_json(value), value)
    return {name: list(values.values()) for name, values in found.items()}


def _as_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=_number_in_json)
    except RecursionError:
        raise Refusal(too_deep()) from None


def too_deep() -> str:
    return _("The body has too many objects or lists within one another. Flatten it.")


def _number_in_json(value: Decimal) -> float:
    return float(value)


def refuse_too_many(event: str, stored: Mapping[str, Known], keys: set[str]) -> None:
    if len(keys | {key for key, each in stored.items() if not each.deleted}) > MOST:
        said = _(
            "The event %(name)s may have %(limit)s properties. Leave some out, or delete some."
        )
        raise TooMany(said % {"name": quoted(event), "limit": MOST})


def check(name: str, stored: Mapping[str, Known], declared: Mapping[str, Declared]) -> None:
    """That they are still as the write took them to be."""
    refuse_too_many(name, stored, set(declared))
    for key, each in declared.items():
        if key in stored and (stored[key].deleted or stored[key].holds != each.holds):
            said = _("The property %(name)s of %(event)s has just been changed. Try again.")
            raise Conflict(said % {"name": quoted(each.name), "event": quoted(name)})


def declare(name: str, event: int, declared: Mapping[str, Declared], *, for_good: bool) -> None:
    """Make those that are new. Unless `for_good`, call `note_creation` afterwards."""
    assert_writing()
    check(name, stored := known(event), declared)
    made_in = None if for_good else _BEING_CREATED
    for key, each in declared.items():
        if key not in stored:
            Property.objects.create(event_id=event, key=key, created_in=made_in, **each._asdict())
        elif each.personal and not stored[key].personal:
            Property.objects.filter(event=event, key=key).update(personal=True)


def note_creation(change: int) -> None:
    Property.objects.filter(created_in=_BEING_CREATED).update(created_in=change)


def forget_created_in(change: int, is_named: Callable[[Property], object]) -> None:
    """After its undo, with no tail: remove those that no other change and no segment has used."""
    for each in filterfalse(is_named, Property.objects.filter(created_in=change, deleted=False)):
        place = {"target": each.event_id, "part__gt": periods.ROWS, "part__lt": periods.TAIL}
        written = Trace.objects.filter(target=each.event_id, part__lt=-periods.ROWS)
        recorded = written.order_by("change").values_list("change", "digest")
        stored = Chunk.objects.filter(**place).values_list("digest", flat=True)
        column = rows.column_of(each.key)
        if heir := next((pk for pk, digest in recorded if _has_column(digest, column)), None):
            Property.objects.filter(pk=each.pk).update(created_in=heir)
        elif not any(_has_column(digest, column) for digest in stored):
            each.delete()


def _has_column(digest: bytes | memoryview, column: str) -> bool:
    [block] = blobs.by_digest([bytes(digest)])
    return isinstance(block, rows.RowBlock) and column in block.columns()
