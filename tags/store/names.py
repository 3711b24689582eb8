"""The catalogue: checking, finding and creating named things."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from rapidfuzz import fuzz, process

from core.database import execute, execute_in
from core.errors import Refusal, quoted
from tags.attribute_types import contacts
from tags.models import Choice, Kind, Property, Segment, Target
from tags.models.catalogue import OWN_EVENTS
from tags.query.names import GIFT, name_key
from tags.query.printer import spelled
from tags.query.program import TextSource
from tags.store.ids import NOT_TEXT

MAX_LENGTH = 255
_MAX_KEY_BYTES = 2000  # Normalising can lengthen a name, and PostgreSQL indexes 2,700 bytes.


def clean_name(raw: str) -> str:
    name, key = raw.strip(), name_key(raw)
    if not key:
        raise Refusal(_("A name is empty. Fill it in."))
    if NOT_TEXT.search(name):
        raise Refusal(_("The name %s holds a control character. Remove it.") % quoted(name))
    if len(name) > MAX_LENGTH or len(key.encode()) > _MAX_KEY_BYTES:
        raise Refusal(
            _("The name %(name)s is longer than %(limit)s characters. Shorten it.")
            % {"name": quoted(name), "limit": MAX_LENGTH}
        )
    return name


def refuse_own_event(name: str) -> None:
    if name_key(name) in OWN_EVENTS:
        said = _("The event %s is Bitsift's own. Only deliveries change it.")
        if name_key(name) == GIFT:
            said = _("The event %s is Bitsift's own. It follows the gifts in rooms.")
        raise Refusal(said % quoted(name))


def clean_event(raw: str) -> str:
    """The name of one that is to be written."""
    refuse_own_event(raw)
    return clean_name(raw)


def find_targets(kind: str, keys: Iterable[str]) -> dict[str, int]:
    sql = "SELECT key, id FROM tags_target WHERE kind = %s AND key IN ({})"
    return dict(execute_in(sql, keys, str(kind)))


def find_holds(keys: Iterable[str]) -> dict[str, str]:
    """The kind of each of these attributes that exists."""
    sql = "SELECT key, holds FROM tags_target WHERE kind = 'attribute' AND key IN ({})"
    return dict(execute_in(sql, keys))


def find_choices(attribute: int, keys: Iterable[str]) -> dict[str, int]:
    sql = "SELECT key, id FROM tags_choice WHERE attribute_id = %s AND key IN ({})"
    return dict(execute_in(sql, keys, attribute))


def choices_passing(source: TextSource) -> list[int]:
    """The choices of its target whose names pass its test."""
    rows = execute("SELECT key, id FROM tags_choice WHERE attribute_id = %s", (source.target,))
    return sorted(pk for key, pk in rows if source.passes(key))


def create_targets(
    kind: str, names: Mapping[str, str], holds: Mapping[str, str] | None = None
) -> dict[str, int]:
    """`names` has the spelling of each key."""
    made = Target.objects.bulk_create(
        Target(kind=kind, key=key, name=name, holds=holds[key] if holds else "")
        for key, name in names.items()
    )
    return {key: target.pk for key, target in zip(names, made, strict=True)}


def create_choices(attribute: int, names: Mapping[str, str]) -> dict[str, int]:
    made = Choice.objects.bulk_create(
        Choice(attribute_id=attribute, key=key, name=name) for key, name in names.items()
    )
    _protect_contacts(attribute, names.values())
    return {choice.key: choice.pk for choice in made}


def _protect_contacts(attribute: int, new: Iterable[str]) -> None:
    """Choices that come to hold contact details are private, as text would be."""
    sql = "SELECT name FROM tags_target WHERE id = %s AND NOT personal"
    for (name,) in execute(sql, [attribute]):
        # One odd value says little, so the others must bear it out.
        latest = Choice.objects.filter(attribute=attribute).order_by("-pk")[: contacts.SAMPLE]
        if contacts.is_contact_field(name, new) and contacts.is_contact_field(
            name, latest.values_list("name", flat=True)
        ):
            Target.objects.filter(pk=attribute).update(personal=True)


def require_known(kind: str, names: Iterable[str]) -> None:
    """For a token that may create none."""
    spelled_as = {name_key(name): name for name in names}
    if new := sorted(spelled_as.keys() - find_targets(kind, spelled_as).keys()):
        said = _("There is no %(kind)s %(name)s, and this token may create none.")
        said %= {"kind": Kind(kind).label, "name": quoted(name := spelled_as[new[0]])}
        if near := nearest(kind, name):
            said += " " + _("The nearest name is %s.") % quoted(near)
        raise Refusal(said)


def nearest(kind: str, name: str) -> str:
    """Empty if there is none of that kind."""
    known = dict(_of_kind(kind).values_list("key", "name"))
    found = process.extractOne(name_key(name), list(known), scorer=fuzz.ratio)
    return known[found[0]] if found else ""


def unknown(kind: str, name: str) -> str:
    """Says that there is no such tag, attribute, event or segment, and what may have been meant."""
    key = name_key(name)
    label = _("segment") if kind == "segment" else Kind(kind).label
    said = [_("There is no %(kind)s %(name)s.") % {"kind": label, "name": quoted(name)}]
    usages = {
        "tag": _("For the tag of that name, write %(name)s alone."),
        "attribute": _(
            "For the attribute of that name, write %(name)s = a value, or %(name)s IS SET."
        ),
        "event": _("For the event of that name, write did(%(name)s)."),
        "snapshot": _("For the snapshot of that name, write snapshot(%(name)s)."),
        "segment": _("For the segment of that name, write segment(%(name)s)."),
    }
    for other, usage in usages.items():
        if other != kind and _of_kind(other).filter(key=key).exists():
            said.append(usage % {"name": spelled(name)})
    if not said[1:] and (near := nearest(kind, name)):
        said.append(_("The nearest name is %s.") % quoted(near))
    return " ".join(said)


def unknown_property(event: str, name: str, known: Mapping[str, Property]) -> str:
    """`known` has the event's properties by their keys."""
    words = _("The event %(event)s has no property %(name)s.")
    said = [words % {"event": quoted(event), "name": quoted(name)}]
    if near := process.extractOne(name_key(name), sorted(known), scorer=fuzz.ratio):
        said.append(_("The nearest name is %s.") % quoted(known[near[0]].name))
    if _of_kind("attribute").filter(key=name_key(name)).exists():
        said.append(_("For the attribute of that name, put its condition outside the brackets."))
    return " ".join(said)


def _of_kind(kind: str) -> QuerySet[Any]:
    if kind == "segment":
        return Segment.objects.all()
    return Target.objects.filter(kind=kind, key__isnull=False)
