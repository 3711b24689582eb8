"""Saved queries, and keeping them whole when what they use is renamed or deleted."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.database import reading
from core.errors import Conflict, NotFound, Refusal, listing, quoted
from core.stored_data import StoredData, kinds
from tags import changes
from tags.models import (
    Change,
    Definition,
    Property,
    Segment,
    SegmentColumn,
    SegmentSize,
    Target,
    UserTotal,
)
from tags.query import functions, tree
from tags.query.functions import sequences
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.segments import audiences, locks, past_queries, trends
from tags.store import names, unknown_values
from tags.store.catalogue import BadQuery, SqlCatalogue, parse, program_for
from tags.store.foresight import Foreseeing
from tags.store.lock import assert_writing, writing
from tags.store.upkeep import oldest_undoable


def named(name: str) -> Segment:
    if segment := Segment.objects.filter(key=name_key(names.clean_name(name))).first():
        return segment
    raise NotFound(names.unknown("segment", name))


def put(actor: Actor, name: str, text: str, revision: int | None = None) -> Segment:
    """Create the segment of this name, or give it a new query."""
    with writing():
        if old := Segment.objects.filter(key=name_key(names.clean_name(name))).first():
            return save(actor, old.name, text, pk=old.pk, revision=revision)
        return save(actor, name, text)


def save(
    actor: Actor,
    name: str,
    text: str,
    description: str | None = None,
    pk: int | None = None,
    revision: int | None = None,
) -> Segment:
    """Create a segment or, given its `pk`, change one, unless it is past that `revision`."""
    name, query = names.clean_name(name), parse(text)
    with writing():
        segment = current(pk) if pk else Segment(owner=actor.name)
        if pk:
            locks.guard(actor, segment)
        was = _definition(segment) if pk else None
        if pk and revision not in (None, segment.revision):
            raise Conflict(
                _("%(who)s saved this segment meanwhile, as: %(query)s")
                % {"who": segment.updated_by, "query": segment.query}
            )
        if Segment.objects.filter(key=name_key(name)).exclude(pk=pk or 0).exists():
            raise Conflict(
                _("There is a segment %s already. Choose another name.") % quoted(name),
                field="name",
            )
        query = sequences.settled(query, SqlCatalogue())
        unknown_values.check_segment(segment, query)
        if pk and name != segment.name:
            follow_rename(segment, name)
            query = past_queries.renamed(query, "segment", segment.name, name)
        segment.name, segment.key = name, name_key(name)
        if description is not None:
            segment.description = description
        define(actor, segment, query)
        # Compiling finds unknown names and cycles, here and in what this change makes too large.
        program_for([query])
        for affected in (segment, *segment.dependants()):
            program_for([functions.InSegment(affected.name)])
        _check_lasting(query)
        used = list(tree.named(query))
        catalogue = SqlCatalogue()
        segment.targets.set({catalogue.target(c) for c in used if c.refers_to != "segment"})
        keys = [name_key(c.name) for c in used if c.refers_to == "segment"]
        segment.uses.set(Segment.objects.filter(key__in=keys))
        changes.record(actor, "segment_saved", was=was, **_definition(segment))
    return segment


def define(actor: Actor, segment: Segment, query: tree.Query) -> None:
    """Store a segment with this query as its next revision."""
    assert_writing()
    segment.query = to_text(query)
    parse(segment.query)  # Spelling it out can take a query past the length limit.
    segment.updated_by, segment.updated_at = actor.name, timezone.now()
    segment.revision += 1
    segment.save()
    said = {"query": segment.query, "subjects": past_queries.subjects_of(query)}
    if segment.definitions.values(*said).first() != said:
        segment.definitions.create(**said, saved_by=actor.name)


def movement(segment: Segment, query: tree.Query) -> dict[str, int]:
    """What saving this query would do to the segment's users."""
    old = parse(segment.query)
    found = audiences.count_each([old, query, tree.without(query, old), tree.without(old, query)])
    return dict(zip(("before", "after", "entering", "leaving"), found.counts, strict=True))


def pin(segment: Segment, pinned: bool) -> None:
    Segment.objects.filter(pk=segment.pk).update(pinned=pinned)


def columns_of(segment: Segment) -> list[str]:
    return list(segment.columns.values_list("field", flat=True))


def choose_columns(segment: Segment, fields: Sequence[str]) -> None:
    with writing():
        current(segment.pk).columns.all().delete()
        for field in fields:
            segment.columns.create(field=field)


def duplicate(actor: Actor, segment: Segment) -> Segment:
    with writing():
        stem = segment.name[: names.MAX_LENGTH - 20]
        name, copies = _("%s (copy)") % stem, 1
        while Segment.objects.filter(key=name_key(name)).exists():
            copies += 1
            name = _("%(name)s (copy %(number)s)") % {"name": stem, "number": copies}
        copy = save(actor, name, segment.query, segment.description)
        choose_columns(copy, columns_of(segment))
        return copy


def delete(actor: Actor, segment: Segment) -> int:
    """Returns the change's number."""
    with writing():
        segment = current(segment.pk)
        locks.guard(actor, segment)
        refuse_if_used(segment)
        # The row stays while this can be undone, with its definitions, sizes and last export.
        Segment.objects.filter(pk=segment.pk).update(key=None, deleted_at=timezone.now())
        segment.targets.clear()
        segment.uses.clear()
        return changes.record(actor, "segment_deleted", **_definition(segment)).pk


def refuse_if_used(thing: Target | Segment) -> None:
    if users := list(thing.segments.values_list("name", flat=True)):
        raise Conflict(
            _("%(name)s is used by these segments: %(segments)s. Change or delete them first.")
            % {"name": quoted(thing.name), "segments": listing(map(quoted, users))}
        )
    for kind in kinds():
        kind.refuse_deletion(thing)


def using(property: Property) -> list[Segment]:
    def names_it(event: tree.Event) -> bool:
        keys = {name_key(each.name) for each in event.properties()}
        return name_key(event.name) == property.event.key and property.key in keys

    every = property.event.segments.all()
    return [each for each in every if any(map(names_it, tree.events(parse(each.query))))]


def _check_lasting(query: tree.Query) -> None:
    """No expiry may ever break a segment."""
    if (foreseeing := Foreseeing()).keeping:
        program_for([query], foreseeing)


def check_users_of(target: Target) -> None:
    """Call after changing the kind, group or expiry of something that segments use."""
    assert_writing()
    for segment in target.segments.all():
        try:
            program_for([query := parse(segment.query)])
            _check_lasting(query)
        except BadQuery as error:
            raise Conflict(
                _("The segment %(name)s would stop working, so change it first. %(why)s")
                % {"name": quoted(segment.name), "why": error.reason}
            ) from None


def follow_rename(thing: Target | Segment, new_name: str) -> None:
    """Rewrite every stored query that uses `thing`, before it is renamed."""
    assert_writing()
    kind = thing.kind if isinstance(thing, Target) else "segment"

    def renamed(text: str) -> str:
        with suppress(BadQuery):  # An erasure may have cut an ID out of a change's record.
            return to_text(past_queries.renamed(parse(text), kind, thing.name, new_name))
        return text

    for segment in thing.segments.all():
        segment.query = renamed(segment.query)
        parse(segment.query)  # A longer name must not take it past the length limit.
        segment.save(update_fields=["query"])
    past_queries.follow_rename(thing, new_name)
    for change in Change.objects.filter(action="converted"):  # What undoing it will restore.
        details = change.details
        details["segments"] = [[pk, *map(renamed, texts)] for pk, *texts in details["segments"]]
        details["conditions"] = [[*map(renamed, pair)] for pair in details.get("conditions", [])]
        change.save(update_fields=["details"])


def _definition(segment: Segment) -> dict[str, Any]:
    """For the change record. `definition` follows renames, as the text of `query` does not."""
    kept = {"segment": segment.pk, "definition": segment.definitions.latest("pk").pk}
    return kept | {field: getattr(segment, field) for field in ("name", "query", "description")}


def current(pk: int) -> Segment:
    if segment := Segment.objects.filter(pk=pk).first():
        return segment
    raise NotFound(_("This segment has been deleted. Save the query as a new one."))


class Segments(StoredData):
    backed_up = (Segment, Definition, SegmentColumn, SegmentSize, UserTotal)

    def in_use(self) -> bool:
        return Segment.objects.exists()

    def faults(self) -> Iterator[str]:
        for pk in list(Segment.objects.values_list("pk", flat=True)):
            try:
                with reading():
                    for segment in Segment.objects.filter(pk=pk):
                        program_for([parse(segment.query)])
            except Refusal as refusal:
                yield f"{quoted(segment.name)}: {refusal}"

    def expire(self) -> None:
        trends.record_today()
        Segment.with_deleted.filter(deleted_at__lt=oldest_undoable()).delete()

    def empty(self) -> None:
        UserTotal.objects.all().delete()
        Segment.with_deleted.all().delete()
