"""The one way to change what is known about users: all or nothing, numbered, and recorded."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from functools import partial, reduce
from itertools import chain
from operator import or_
from typing import Any, NamedTuple

from django.db import connection
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor, Right, Role, Via
from core.database import execute, execute_in, reading, write_if_possible
from core.errors import Forbidden, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.models import Change, Installation, Kind, Tag
from tags.query.names import name_key
from tags.query.program import Source
from tags.store import change_record, chunks, days, folding, names, properties, tombstones
from tags.store.drafts import NOBODY, Draft
from tags.store.effects import Effect, Outcome, resolve, tally
from tags.store.growth import Growth
from tags.store.lock import assert_writing, writing
from tags.store.merging import Merger, Write
from tags.store.occurrence_keys import Keys
from tags.store.tombstones import FOR_GOOD, Digests
from tags.store.writer import Writer, staging

STAGE_FROM_CHUNKS = 400
SIFT_FROM_USERS = 10_000


class Entry(NamedTuple):
    """A line of the history."""

    actor: Actor
    action: str
    users: int | None
    details: dict[str, Any]


def record(actor: Actor, action: str, users: int | None = None, **details: Any) -> Change:
    """Enter a change in the history."""
    assert_writing()
    return Change.objects.create(
        actor=actor.name, via=actor.via, action=action, details=details, users=users
    )


def record_each(entries: Sequence[Entry]) -> list[int]:
    """Their numbers. It is plain SQL, since the ORM would take as long as a small merge."""
    assert_writing()
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    rows = [
        (now, e.actor.name, str(e.actor.via), e.action, json.dumps(e.details), e.users)
        for e in entries
    ]
    sql = "INSERT INTO tags_change (at, actor, via, action, details, users) VALUES {} RETURNING id"
    values = ",".join(["(%s,%s,%s,%s,%s,%s)"] * len(rows))
    return sorted(pk for (pk,) in execute(sql.format(values), list(chain(*rows))))


def preview(draft: Draft) -> Outcome:
    """What `apply` would do now."""
    if not connection.in_atomic_block:
        with write_if_possible():
            _fold(draft)
    with reading():
        for step in draft.last_steps:
            step()
        digests = tombstones.among(draft.touched if draft.keeps_erased else draft.named)
        erased = Bitmap.of(list(digests)) if draft.keeps_erased else NOBODY
        for each in (keys := Keys(draft, erased)):
            each.look_up()
        growth, remaining = Growth(), keys.completing(draft).without(erased)
        growth.fit(remaining)
        asked, effects = resolve(growth.rest_of(remaining), create=False)
        effects |= growth.effects(remaining)
        writes, kept = _keeping_suppression(draft, asked)
        outcome = replace(tally(Merger().run(writes), effects), outgrown=growth.names)
        # Whoever returns would be put back into their suppressing tags first.
        back = {w.target: w.users for w in tombstones.suppression_of({} if erased else digests)}
    for write in (write for write in asked if write.target in back):
        lifted = _leaving(back[write.target], write)
        effects[write.target].added -= len(back[write.target] & write.parts.get(0, NOBODY))
        if draft.keeps_suppression:
            kept |= lifted
        else:
            effects[write.target].removed += len(lifted)
    return replace(outcome, kept_suppressed=len(kept), erased=len(erased))


def apply(
    draft: Draft, actor: Actor, action: str, staged: Writer | None = None, /, **details: Any
) -> Outcome:
    with applying(draft, actor, action, staged, **details) as outcome:
        return outcome


@contextmanager
def applying(
    draft: Draft, actor: Actor, action: str, staged: Writer | None = None, /, **details: Any
) -> Iterator[Outcome]:
    """Make the change. The block runs inside its transaction, and cancels it by raising.

    A caller that holds the lock already may give the writer with which it has `staged` the work.
    """
    touched, growth = draft.touched, Growth()
    with _merging(draft, touched, growth, staged) as (writer, remaining, staying, returning):
        erased = Bitmap.of(list(staying)) if staying else NOBODY
        for kind in (Kind.TAG, Kind.ATTRIBUTE, Kind.EVENT) if actor.known_names else ():
            written_to = remaining.assignments.items()
            names.require_known(kind, (each.name for (of, _key), each in written_to if of == kind))
        writes, effects = resolve(remaining, create=True)
        details |= growth.settle_privacy()
        _remember_tags(draft, erased, staying)
        writes, kept = _keeping_suppression(draft, writes)
        merged = writer.merge(writes)
        outcome = replace(tally(merged, effects), kept_suppressed=len(kept), erased=len(erased))
        if actor.role != Role.APP:  # The customer's own back end is where users opt in again.
            details |= guard_suppression(actor, [t for t, e in effects.items() if e.removed])
        # An undo goes by this and by the totals.
        written = (len(touched) - len(erased)) * any(chunk.written for chunk in merged)
        [change] = record_each([Entry(actor, action, written, outcome.totals | details)])
        outcome.change, outcome.outgrown = change, growth.names
        audit_suppression(actor, outcome)
        writer.commit(merged, change)
        tombstones.note_return(returning.values(), change)
        created = [target for target, effect in effects.items() if effect.created]
        execute_in("UPDATE tags_target SET created_in = %s WHERE id IN ({})", created, change)
        if any(each.properties for each in draft.assignments.values()):
            properties.note_creation(change)
        _note_events(effects)
        if outcome.retired:
            Installation.objects.update(has_retired=True)
        for sequel in draft.afterwards:
            sequel(change)
        yield outcome
    if len(touched) >= change_record.PACK_FROM_USERS:
        change_record.pack(change)


def apply_for_good(
    draft: Draft, enter: Callable[[Collection[int]], int] | None = None
) -> Collection[int]:
    """As `apply`, for a permanent draft. Returns the erased users whom it left out.

    `enter` is given those, makes its entry in the history, and returns the number. Keys are
    recorded under that, so that no undo of an earlier change takes a correction back.
    """
    with applying_for_good(draft, enter) as erased:
        return erased


@contextmanager
def applying_for_good(
    draft: Draft, enter: Callable[[Collection[int]], int] | None = None
) -> Iterator[Collection[int]]:
    with _merging(draft, draft.named, Growth()) as (writer, remaining, staying, returning):
        writes, effects = resolve(remaining, create=True)
        writer.commit(writer.merge(writes), enter(staying.keys()) if enter else None)
        tombstones.note_return(returning.values(), FOR_GOOD)
        _note_events(effects)
        yield staying.keys()


def keep_users(users: Bitmap, began: datetime | None = None) -> Collection[int]:
    """Make these users exist, for good and with no entry. Returns those who stay erased."""
    draft = Draft(permanent=True, began=began)
    draft.name_users(users)
    return apply_for_good(draft)


@contextmanager
def _merging(
    draft: Draft, touched: Bitmap, growth: Growth, staged: Writer | None = None
) -> Iterator[tuple[Writer, Draft, Digests, Digests]]:
    """Does what it can ahead, and takes the lock.

    Gives a writer, the draft without those who stay erased, those users, and those who return.
    """
    doubtful, expected = touched if draft.keeps_erased else draft.named, NOBODY
    # Most of the search for erased IDs needs no lock, and their keys must get no place.
    if len(doubtful) > SIFT_FROM_USERS or any(a.has_keys for a in draft.assignments.values()):
        with reading():
            doubtful = Bitmap.of(list(tombstones.among(doubtful)))
        expected = doubtful if draft.keeps_erased else NOBODY
    keys, fold, locked = Keys(draft, expected), partial(_fold, draft), connection.in_atomic_block
    keys.find_places(fold)
    remaining = keys.completing(draft).without(expected)
    ahead = [] if locked else _worth_staging(remaining, growth)
    with nullcontext(staged) if staged else staging(bool(ahead), draft.began) as writer:
        if writer.hold is not None and not staged:
            stage = writer.stage_patches if draft.permanent else writer.stage
            stage(ahead)
            growth.stage(writer)
        # A savepoint makes SQLite copy each page that changes, and nothing refuses an event here.
        with writing(savepoint=not draft.permanent):
            fold()
            for each in keys:
                each.catch_up()
            for step in draft.last_steps:
                step()
            staying, returning = _meet_erased(draft, touched, doubtful)
            erased = Bitmap.of(list(staying)) if staying else NOBODY
            if erased != expected or draft.last_steps or any(each.absent for each in keys):
                remaining = keys.completing(draft).without(erased)
            growth.fit(remaining)
            growth.turn(writer)
            yield writer, remaining, staying, returning
            for each in keys:
                each.claim()


def _fold(draft: Draft) -> None:
    """The tails that it must see. Retiring overrules those whom any of them keeps."""
    if draft.retires_others:
        folding.fold()
    elif events := [key for kind, key in draft.assignments if kind == Kind.EVENT]:
        folding.fold(names.find_targets(Kind.EVENT, events).values())


def _worth_staging(draft: Draft, growth: Growth) -> list[Write]:
    """The writes of a large change, as things stand."""
    with reading():
        growth.fit(draft)
        large = draft.pieces + growth.pieces >= STAGE_FROM_CHUNKS
        return resolve(growth.rest_of(draft), create=False)[0] if large else []


def _note_events(effects: Mapping[int, Effect]) -> None:
    if events := [target for target, effect in effects.items() if effect.kind == Kind.EVENT]:
        days.note_arrival(events)


def guard_suppression(actor: Actor, losing: Iterable[int]) -> dict[str, list[str]]:
    """Only an admin may take users out of a suppressing tag. Returns details for the record."""
    assert_writing()
    sql = "SELECT name FROM tags_target WHERE suppress AND id IN ({})"
    lifted = [name for (name,) in execute_in(sql, losing)]
    if lifted and not actor.can(Right.ADMIN):
        raise Forbidden(
            _("The tag %s keeps its users out of exports. Only an admin may take users out of it.")
            % quoted(lifted[0])
        )
    return {"unsuppressed": lifted} if lifted else {}


def audit_suppression(actor: Actor, outcome: Outcome) -> None:
    """Enter in the audit log each suppressing tag that a change has taken users out of."""
    tags = [effect for effect in outcome.effects if effect.kind == Kind.TAG]
    lost = {name_key(tag.name): tag.removed for tag in tags if tag.removed}
    sql = "SELECT key, name FROM tags_target WHERE suppress AND key IN ({})"
    for key, name in execute_in(sql, lost):
        audit.record(actor, "users_unsuppressed", name=name, users=lost[key], change=outcome.change)


def _meet_erased(draft: Draft, touched: Bitmap, doubtful: Bitmap) -> tuple[Digests, Digests]:
    """Who stays erased, and who returns. Those who return get their suppression back."""
    named = touched if draft.keeps_erased else draft.named
    if len(named) > len(doubtful):
        doubtful |= named & chunks.bitmap(tombstones.ERASED, named.chunks)  # Erased meanwhile.
    if not (digests := tombstones.among(doubtful)):
        return {}, {}
    erased = Bitmap.of(list(digests))
    if not draft.keeps_erased:
        erased &= tombstones.divide(named, erased.chunks, draft.began)[0]
    staying = {at: digests.pop(at) for at in erased.positions().tolist()}
    _suppress_again(digests)
    return staying, digests


def _remember_tags(draft: Draft, erased: Bitmap, digests: Digests) -> None:
    """Note in their tombstones the tags that erased users would have got, if those may suppress."""
    if not erased:
        return
    new = Q(created_at__gt=timezone.now() - tombstones.NEW_TAG_LIFE)
    for tag in Tag.objects.filter(Q(suppress=True) | new):
        if assignment := draft.assignments.get((Kind.TAG, tag.key or "")):
            given = erased & assignment.parts.get(0, NOBODY)
            if tag.suppress:
                tombstones.suppress(tag.pk, given, digests)
            else:
                tombstones.note_new_tag(tag.pk, (digests[at] for at in given.positions().tolist()))


def _suppress_again(returning: Digests) -> None:
    """As a change of its own, so that undoing no other one lifts it."""
    if writes := tombstones.suppression_of(returning):
        users = len(reduce(or_, (write.users for write in writes)))
        change = Change.objects.create(
            actor="Bitsift", via=Via.API, action="suppressed_again", users=users
        )
        Writer().write(writes, change.pk)


def _keeping_suppression(draft: Draft, writes: list[Write]) -> tuple[list[Write], Bitmap]:
    """Writes that take nobody out of a suppressing tag, and the users whom that keeps in one."""
    if not draft.keeps_suppression:
        return writes, NOBODY
    tags, kept = set(Tag.objects.filter(suppress=True).values_list("pk", flat=True)), NOBODY
    safe = [write for write in writes if write.target not in tags]
    for write in (write for write in writes if write.target in tags):
        kept |= _leaving(chunks.bitmap(Source(write.target)), write)
        # It says nothing of the others, or undoing an earlier opt-in would not suppress them again.
        safe.append(write._replace(users=write.parts.get(0, NOBODY), everyone=False))
    return safe, kept


def _leaving(members: Bitmap, write: Write) -> Bitmap:
    return (members if write.everyone else members & write.users) - write.parts.get(0, NOBODY)
