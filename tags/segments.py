"""Saved queries, and keeping them whole when what they use is renamed or deleted."""

from contextlib import suppress
from typing import Any, NamedTuple

from django.utils import timezone
from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.errors import Conflict, NotFound, listing, quoted
from tags import audiences, recorded
from tags.models import Change, Segment, Target
from tags.query import tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.store import changes, names, unknown_values
from tags.store.catalogue import BadQuery, SqlCatalogue, parse, program_for
from tags.store.lock import writing


def named(name: str) -> Segment:
    if segment := Segment.objects.filter(key=name_key(names.clean_name(name))).first():
        return segment
    raise NotFound(names.unknown("segment", name))


def put(actor: Actor, name: str, text: str, revision: int | None = None) -> Segment:
    """Create the segment of this name, or give it a new query."""
    with writing():
        old = Segment.objects.filter(key=name_key(names.clean_name(name))).first()
        return save(
            actor, old.name if old else name, text, pk=old.pk if old else None, revision=revision
        )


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
        segment = _current(pk) if pk else Segment()
        was = _definition(segment) if pk else None
        if pk and revision not in (None, segment.revision):
            raise Conflict(
                _("%(who)s saved this segment meanwhile, as: %(query)s")
                % {"who": segment.updated_by, "query": segment.query}
            )
        if Segment.objects.filter(key=name_key(name)).exclude(pk=pk or 0).exists():
            raise Conflict(_("There is a segment %s already. Choose another name.") % quoted(name))
        unknown_values.check_segment(segment, query)
        if pk and name != segment.name:
            follow_rename(segment, name)
            query = recorded.renamed(query, "segment", segment.name, name)
        segment.name, segment.key = name, name_key(name)
        if description is not None:
            segment.description = description
        define(actor, segment, query)
        # Compiling finds unknown names and cycles, here and in what this change makes too large.
        program_for([query])
        for affected in (segment, *dependants(segment)):
            program_for([tree.InSegment(affected.name)])
        used = list(tree.named(query))
        catalogue = SqlCatalogue()
        segment.targets.set({catalogue.target(c) for c in used if c.refers_to != "segment"})
        keys = [name_key(c.name) for c in used if c.refers_to == "segment"]
        segment.uses.set(Segment.objects.filter(key__in=keys))
        changes.record(actor, "segment_saved", was=was, **_definition(segment))
    return segment


def define(actor: Actor, segment: Segment, query: tree.Query) -> None:
    """Store a segment with this query as its next revision. Call while `writing`."""
    segment.query = to_text(query)
    parse(segment.query)  # Spelling it out can take a query past the length limit.
    segment.updated_by, segment.updated_at = actor.name, timezone.now()
    segment.revision += 1
    segment.save()
    said = {"query": segment.query, "subjects": recorded.subjects_of(query)}
    if segment.definitions.values(*said).first() != said:
        segment.definitions.create(**said, saved_by=actor.name)


class Movement(NamedTuple):
    """What saving another query would do to a segment."""

    before: int
    after: int
    entering: int
    leaving: int


def movement(segment: Segment, query: tree.Query) -> Movement:
    old = parse(segment.query)
    asked = [old, query, tree.without(query, old), tree.without(old, query)]
    return Movement(*audiences.count_each(asked).counts)


def pin(segment: Segment, pinned: bool) -> None:
    Segment.objects.filter(pk=segment.pk).update(pinned=pinned)


def duplicate(actor: Actor, segment: Segment) -> Segment:
    with writing():
        stem = segment.name[: names.MAX_LENGTH - 20]
        name, copies = _("%s (copy)") % stem, 1
        while Segment.objects.filter(key=name_key(name)).exists():
            copies += 1
            name = _("%(name)s (copy %(number)s)") % {"name": stem, "number": copies}
        return save(actor, name, segment.query, segment.description)


def delete(actor: Actor, segment: Segment) -> int:
    """Returns the change's number."""
    with writing():
        segment = _current(segment.pk)
        refuse_if_used(segment)
        # The row stays while this can be undone, with its definitions, sizes and last export.
        Segment.objects.filter(pk=segment.pk).update(key=None, deleted_at=timezone.now())
        segment.targets.clear()
        segment.uses.clear()
        return changes.record(actor, "segment_deleted", **_definition(segment)).pk


def dependants(segment: Segment) -> list[Segment]:
    """The segments that use this one, directly or through others."""
    found: list[Segment] = []
    level = [segment]
    while level := list(Segment.objects.filter(uses__in=level).distinct()):
        level = [other for other in level if other not in found]
        found += level
    return found


def refuse_if_used(thing: Target | Segment) -> None:
    if users := list(thing.segments.values_list("name", flat=True)):
        raise Conflict(
            _("%(name)s is used by these segments: %(segments)s. Change or delete them first.")
            % {"name": quoted(thing.name), "segments": listing(map(quoted, users))}
        )


def check_users_of(target: Target) -> None:
    """Call while `writing`, after changing the kind or group of something that segments use."""
    for segment in target.segments.all():
        try:
            program_for([parse(segment.query)])
        except BadQuery as error:
            raise Conflict(
                _("The segment %(name)s would stop working, so change it first. %(why)s")
                % {"name": quoted(segment.name), "why": error.reason}
            ) from None


def follow_rename(thing: Target | Segment, new_name: str) -> None:
    """Rewrite every stored query that uses `thing`. Call while `writing`, before it is renamed."""
    kind = thing.kind if isinstance(thing, Target) else "segment"

    def renamed(text: str) -> str:
        with suppress(BadQuery):  # An erasure may have cut an ID out of a change's record.
            return to_text(recorded.renamed(parse(text), kind, thing.name, new_name))
        return text

    for segment in thing.segments.all():
        segment.query = renamed(segment.query)
        parse(segment.query)  # A longer name must not take it past the length limit.
        segment.save(update_fields=["query"])
    recorded.follow_rename(thing, new_name)
    for change in Change.objects.filter(action="converted"):  # What undoing it will restore.
        details = change.details
        details["segments"] = [[pk, *map(renamed, texts)] for pk, *texts in details["segments"]]
        details["conditions"] = [[*map(renamed, pair)] for pair in details.get("conditions", [])]
        change.save(update_fields=["details"])


def _definition(segment: Segment) -> dict[str, Any]:
    """For the change record. `definition` follows renames, as the text of `query` does not."""
    kept = {"segment": segment.pk, "definition": segment.definitions.latest("pk").pk}
    return kept | {field: getattr(segment, field) for field in ("name", "query", "description")}


def _current(pk: int) -> Segment:
    if segment := Segment.objects.filter(pk=pk).first():
        return segment
    raise NotFound(_("This segment has been deleted. Save the query as a new one."))
