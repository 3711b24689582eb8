"""What goes beside the ID in an export, a page of the API or an audience's table.

It is a tag, an attribute or its hash, a group as a mask, or a measure. `named` reads one as people
write it, `field_of` and `from_field` store it, and `Column` says what `cells` must read for it.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.db.models import Count
from django.utils.translation import gettext as _

from core.errors import NotFound, Refusal, quoted
from tags.attribute_types import NUMBER, TYPES
from tags.bitmaps import valued
from tags.catalogue import targets
from tags.exports import measure_columns
from tags.exports.measure_columns import MeasureColumn
from tags.models import Attribute, Export, Kind, Tag, Target
from tags.query import tree
from tags.query.names import name_key
from tags.query.occurrence_sources import Measure, MeasureSource
from tags.query.program import AnySource, Source, from_plain, to_plain
from tags.query.tree import Query
from tags.store import chunks
from tags.store.names import clean_name, unknown

MASK, SHA256 = "mask", "sha256"
COUNT, AMOUNT = "count", "amount"  # What a measure gives: whole numbers, or decimals.
MOST_BITS = 63
_GROUP, _BITS, _HASH = "mask:", "bits:", Export.HASHED


class Mask(NamedTuple):
    name: str
    tags: list[Target]  # For bits 1, 2, 4 and so on.


class Hashed(NamedTuple):
    attribute: Target

    @property
    def name(self) -> str:
        return f"{SHA256}({self.attribute.name})"


Wanted = Target | Mask | Hashed | MeasureColumn


class Column(NamedTuple):
    """Plain data, which a job can store."""

    name: str
    kind: str  # Tag, mask, sha256, count, amount or the name of an attribute's type.
    places: list[tuple[int, int]]  # The target and part of each bitmap that it reads.
    labels: list[str | None]  # Of a tag or listed values: for a user in none, then in each.
    hashes: str = ""  # For sha256, the name of the attribute's type.
    measure: Measure | None = None

    @classmethod
    def of(cls, wanted: Wanted) -> "Column":
        """`wanted` must be `current`."""
        if isinstance(wanted, MeasureColumn):
            kind = COUNT if wanted.source.kind.counts else AMOUNT
            return cls(wanted.name, kind, [], [], measure=wanted.source)
        if isinstance(wanted, Mask):
            return cls(wanted.name, MASK, [(tag.pk, 0) for tag in wanted.tags], [])
        if isinstance(wanted, Hashed):
            plain = cls.of(wanted.attribute)
            return plain._replace(name=wanted.name, kind=SHA256, hashes=plain.kind)
        if wanted.kind == Kind.TAG:
            return cls(wanted.name, Kind.TAG, [(wanted.pk, 0)], ["no", "yes"])
        if wanted.type.lists_values:
            names = wanted.value_names()
            places = [(wanted.pk, part) for part in names]
            return cls(wanted.name, wanted.holds, places, [None, *names.values()])
        parts = sorted(chunks.parts_of(wanted.pk).difference(valued.BUCKETS) | {0})
        return cls(wanted.name, wanted.holds, [(wanted.pk, part) for part in parts], [])

    def to_json(self) -> list[Any]:
        return [*self[:-1], to_plain(self.measure)]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Column":
        column = cls(*stored)
        return column._replace(measure=from_plain(column.measure))

    @property
    def stored(self) -> list[Source]:
        return [Source(*place) for place in self.places]

    @property
    def sources(self) -> Sequence[AnySource]:
        return [MeasureSource(self.measure, None, None)] if self.measure else self.stored

    @property
    def holds(self) -> str:
        """The kind of what it reads."""
        return self.hashes or self.kind

    @property
    def is_text(self) -> bool:
        return self.holds in TYPES and TYPES[self.holds].keeps_text

    @property
    def target(self) -> int:
        """Of a column of text."""
        return self.places[0][0]


def current(wanted: Wanted) -> Wanted:
    """As it is now: a write may have turned a choice into text, or given an event a new day."""
    if isinstance(wanted, MeasureColumn):
        if found := measure_columns.from_field(wanted.field):
            return found
        raise NotFound(_("%s has been deleted.") % quoted(wanted.name))
    if isinstance(wanted, Hashed):
        return Hashed(targets.current(wanted.attribute))
    return wanted if isinstance(wanted, Mask) else targets.current(wanted)


def contact_field(wanted: Wanted) -> Target | None:
    """The attribute of a column that identifies people: text, a personal one, or any hashed."""
    if isinstance(wanted, Hashed):
        return wanted.attribute
    if isinstance(wanted, Target) and wanted.may_be_private:
        return wanted
    return None


def contact_name(wanted: Wanted) -> str:
    """What the audit log calls such a column, or else nothing. It has no filter's values."""
    if isinstance(wanted, MeasureColumn):
        return wanted.contact
    return wanted.name if contact_field(wanted) else ""


def is_number(wanted: Wanted) -> bool:
    if isinstance(wanted, Target):
        return wanted.holds == NUMBER.name
    return isinstance(wanted, Mask | MeasureColumn)


def without_value(query: Query, wanted: Sequence[Wanted], channel: str = "") -> dict[str, Query]:
    """By the name of each contact column, the exportable users whose cell in it is blank."""
    return {
        column.name: tree.without(tree.exportable(query, channel), tree.Stored(attribute.pk, 0))
        for column in wanted
        if (attribute := contact_field(column))
    }


def mask(group: str, order: list[str] | None = None) -> Mask:
    """The bits follow the tags' creation, unless `order` names them."""
    name = targets.find_group(group)
    tags: list[Target] = list(Tag.objects.filter(group=name).order_by("pk")) if name else []
    if not name or not tags:
        raise NotFound(_("There is no tag group %s.") % quoted(group))
    if order is not None:
        tags = [targets.named(Kind.TAG, each) for each in order]
    for index, tag in enumerate(tags):
        if tag.group != name or tag in tags[:index]:
            cause = _(
                "List tags of the group %(group)s, each once. %(name)s does not belong there."
            )
            raise Refusal(cause % {"group": quoted(name), "name": quoted(tag.name)})
    if len(tags) > MOST_BITS:
        cause = _("A mask holds %(limit)s tags, and %(group)s has more. Export them as columns.")
        raise Refusal(cause % {"limit": MOST_BITS, "group": quoted(name)})
    return Mask(name, tags)


def masks(term: str, most: int) -> list[Mask]:
    """Of the groups whose name holds `term`, those that fit a mask."""
    sizes = Tag.objects.exclude(group="").values("group").annotate(tags=Count("pk"))
    names = sizes.filter(tags__lte=MOST_BITS).order_by("group").values_list("group", flat=True)
    return list(map(mask, [name for name in names if name_key(term) in name_key(name)][:most]))


def field_of(wanted: Wanted) -> str:
    """As forms, URLs, segments and exports keep it: by keys, which outlast renames. No spaces."""
    if isinstance(wanted, MeasureColumn):
        return wanted.field
    if isinstance(wanted, Mask):
        return _BITS + ",".join(str(tag.pk) for tag in wanted.tags)
    return f"{_HASH}{wanted.attribute.pk}" if isinstance(wanted, Hashed) else str(wanted.pk)


def spec_of(wanted: Wanted) -> str:
    """As `named` reads it."""
    if isinstance(wanted, Mask):
        return f"{wanted.name}={MASK}:{','.join(tag.name for tag in wanted.tags)}"
    return wanted.name


def from_field(field: str) -> Wanted | None:
    """None if it is gone. `mask:GROUP` is that group as it is now."""
    if field.startswith(measure_columns.PREFIX):
        return measure_columns.from_field(field)
    if field.startswith(_GROUP):
        return mask(field.removeprefix(_GROUP))
    if re.fullmatch(f"{_HASH}[0-9]{{1,18}}", field):
        attribute = Attribute.objects.filter(pk=field.removeprefix(_HASH)).first()
        return attribute and Hashed(attribute)
    if re.fullmatch("[0-9]{1,18}", field):
        return targets.tags_and_attributes().filter(pk=field).first()
    if not re.fullmatch(f"{_BITS}[0-9]{{1,18}}(,[0-9]{{1,18}}){{,{MOST_BITS - 1}}}", field):
        return None
    keys = [int(pk) for pk in field.removeprefix(_BITS).split(",")]
    tags = Tag.objects.in_bulk(keys)
    groups = {tag.group for tag in tags.values()}
    if len(tags) < len(keys) or len(groups) > 1 or not all(groups):
        return None
    return Mask(groups.pop(), [tags[pk] for pk in keys])


def from_fields(fields: Iterable[str]) -> list[Wanted]:
    """Each once, as it is now. One that is gone is left out, and returns if that is undone."""
    return [*filter(None, map(from_field, dict.fromkeys(fields)))]


def of_export(export: Export) -> tuple[list[Wanted], list[str]]:
    """Its columns as they are today, and the names of those that are gone."""
    found = [*map(from_field, export.form.get("column", []))]
    gone = [name for name, wanted in zip(export.columns, found, strict=False) if not wanted]
    return [*filter(None, found)], gone


def named(spec: str) -> Wanted:
    """A tag, an attribute, a measure, `sha256(ATTRIBUTE)`, `GROUP=mask` or `GROUP=mask:a,b,c`."""
    # An attribute that an imported export made must not stand in for today's measures or hashes.
    if measure_columns.is_call(spec):
        try:
            return measure_columns.named(spec)
        except Refusal:
            if not targets.tags_and_attributes().filter(key=name_key(spec)).exists():
                raise
    group, found, rest = spec.partition(f"={MASK}")
    masked = found and rest[:1] in ("", ":")
    hashed = re.fullmatch(rf"{SHA256} *\((.+)\)", spec.strip(), re.IGNORECASE)
    if hashed and (attribute := _hashable(hashed[1])):
        return Hashed(attribute)
    if not (masked or hashed) or Target.objects.filter(key=name_key(spec)).exists():
        return targets.named_of_any_kind(spec)
    if hashed:
        raise NotFound(unknown(Kind.ATTRIBUTE, hashed[1].strip()))
    return mask(group, rest[1:].split(",") if rest else None)


def _hashable(name: str) -> Target | None:
    """The name may be in quotes, as in a query."""
    spellings = (name_key(clean_name(name)), name_key(name.strip().strip('"')))
    return next((a for key in spellings for a in Attribute.objects.filter(key=key)), None)
