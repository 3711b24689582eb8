"""Converting a tag or attribute to another kind, under the same name."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _

from config.accounts.roles import Actor, Right
from config.database import reading
from config.errors import Conflict, Refusal, listing, quoted
from tags import audiences, recorded, segments, targets
from tags.bitmaps.bitmap import Bitmap
from tags.models import Change, Holds, Kind, Segment, Tag, Target, Trace
from tags.query import tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.recoding import Recoding, kind_of, recode
from tags.rewording import Rewording
from tags.store import changes
from tags.store.catalogue import BadQuery, parse
from tags.store.lock import writing

KINDS = {Kind.TAG.value: Kind.TAG.label, **{holds.value: holds.label for holds in Holds}}
MISFITS_NAMED = 8


@dataclass(frozen=True)
class Wish:
    to: str  # One of `KINDS`.
    fill: bool = False  # Users without the tag get no or 0, rather than no value.
    drop: bool = False  # Values that do not fit are lost, rather than refused.


def preview(target: Target, wish: Wish) -> Recoding:
    with reading():
        return _plan(targets.current(target), wish)


def convert(actor: Actor, target: Target, wish: Wish) -> tuple[Target, int]:
    """Returns what took its place, and the change's number."""
    actor.require(Right.EDIT)
    with writing():
        old = targets.current(target)
        plan = _plan(old, wish)
        if plan.misfits and not wish.drop:
            raise Refusal(_("%s Correct them, or choose to drop them.") % misfits(plan, wish))
        rewording = Rewording(old, wish.to)
        using = {segment: parse(segment.query) for segment in concerned(old)}
        past = _past(old)
        before = _members(_asked(rewording, [*using.values(), *(query for _record, query in past)]))

        Target.objects.filter(pk=old.pk).update(key=None, deleted_at=timezone.now(), converted=True)
        changes.apply(plan.draft, actor, "converted", name=old.name, to=wish.to)
        new = targets.named(_kind(wish), old.name)
        new.description = old.description
        new.save(update_fields=["description"])

        same = _equivalents(rewording, before)
        _refuse_broken(using, _asked(rewording, using.values()) - same.keys())
        for record, query in past:
            if _asked(rewording, [query]) <= same.keys():
                recorded.reword(record, _swapped(query, same), old, new)
        recorded.follow_columns(old, new)
        change = Change.objects.latest("pk")  # Nobody else writes while the lock is held.
        change.details |= {
            "target": old.pk,
            "successor": new.pk,
            "segments": _follow(actor, using, same),
            "conditions": sorted([to_text(was), to_text(now)] for was, now in same.items()),
            "fill": wish.fill,
        }
        change.save(update_fields=["details"])
    return new, change.pk


def revert(actor: Actor, change: Change) -> None:
    """Bring back what was converted. Call once undoing has emptied its successor."""
    details = change.details
    old = Target.objects.get(pk=details["target"])
    new = Target.objects.filter(pk=details["successor"], key=name_key(old.name)).first()
    rewritten = {(pk, now): was for pk, was, now in details["segments"]}
    taken = Target.objects.filter(kind=old.kind, key=name_key(old.name))
    if (
        new is None
        or taken.exclude(pk=new.pk).exists()
        or new.suppress
        or Trace.objects.filter(target=new.pk).exists()
        or not set(new.segments.values_list("pk", "query")) <= rewritten.keys()
    ):
        raise Conflict(
            _("%s, or a segment that uses it, has changed since. Convert it back on its page.")
            % quoted(old.name)
        )
    rewording, past = Rewording(new, kind_of(old)), list(recorded.naming(new))
    originals = _originals(details.get("conditions", []))
    known = dict.fromkeys(originals, tree.Everyone())
    asked = _asked(rewording, (_swapped(query, known) for _record, query in past))
    with transaction.atomic():  # What was recorded since is judged by the data that it saw.
        if asked:
            fill = details.get("fill", False)
            changes.apply(recode(old, kind_of(new), fill=fill).draft, actor, "converted")
        before = _members(asked)
        transaction.set_rollback(True)

    Target.objects.filter(pk=new.pk).update(key=None, deleted_at=timezone.now(), converted=True)
    old.key, old.deleted_at, old.converted = name_key(old.name), None, False
    old.save()
    same = _equivalents(rewording, before)
    for record, query in past:
        if _asked(rewording, [_swapped(query, known)]) <= same.keys():
            recorded.reword(record, _swapped(query, {**same, **originals}), new, old)
    recorded.follow_columns(new, old)
    for segment in new.segments.all():
        _rewrite(actor, segment, parse(rewritten[segment.pk, segment.query]))
    segments.check_users_of(old)


def concerned(target: Target) -> list[Segment]:
    """The segments that name it, or ask for an exact combination in its group."""
    near = Q(targets=target) | Q(targets__group=target.group) if target.group else Q(targets=target)
    concerns = Rewording(target, "").concerns
    found = Segment.objects.filter(near).distinct()
    return [each for each in found if any(map(concerns, tree.conditions(parse(each.query))))]


def misfits(plan: Recoding, wish: Wish) -> str:
    """Names the commonest values that do not fit."""
    common = plan.misfits.most_common(MISFITS_NAMED)
    listed = [f"{quoted(text)} ({users:,})" for text, users in common]
    if more := len(plan.misfits) - len(common):
        listed.append(_("and %s more") % f"{more:,}")
    said = {"kind": KINDS[wish.to], "values": listing(listed)}
    return _("A %(kind)s cannot hold these values: %(values)s.") % said


def _kind(wish: Wish) -> str:
    return Kind.TAG if wish.to == Kind.TAG else Kind.ATTRIBUTE


def _plan(target: Target, wish: Wish) -> Recoding:
    said = {"name": quoted(target.name), "kind": KINDS.get(wish.to)}
    if kind_of(target) not in KINDS or wish.to not in KINDS:
        raise Refusal(_("Choose a tag or attribute, and one of: tag, choice, number, date."))
    if kind_of(target) == wish.to:
        raise Refusal(_("%(name)s is a %(kind)s already.") % said)
    if target.suppress:
        raise Conflict(
            _("%(name)s keeps its users out of exports, which only a tag can do.") % said
        )
    if Target.objects.filter(kind=_kind(wish), key=target.key).exclude(pk=target.pk).exists():
        raise Conflict(_("A tag and an attribute are both named %(name)s. Rename one.") % said)
    return recode(target, wish.to, fill=wish.fill and target.kind == Kind.TAG)


def _past(target: Target) -> list[tuple[recorded.Record, Query]]:
    """The records that name it, or ask for an exact combination in its group."""
    concerns = Rewording(target, "").concerns
    near = Tag.objects.filter(group=target.group) if target.group else []
    found = {record: query for each in {target, *near} for record, query in recorded.naming(each)}
    return [(record, q) for record, q in found.items() if any(map(concerns, tree.conditions(q)))]


def _asked(rewording: Rewording, queries: Iterable[Query]) -> set[Query]:
    return {c for query in queries for c in tree.conditions(query) if rewording.concerns(c)}


def _members(conditions: Iterable[Query]) -> dict[Any, Bitmap]:
    """Without those that can no longer be asked, as a past query's may be."""
    found = {}
    for condition in conditions:
        with suppress(BadQuery):
            found[condition] = audiences.members(condition)
    return found


def _equivalents(rewording: Rewording, before: dict[Any, Bitmap]) -> dict[Query, Query]:
    """For each condition that has one, a wording that holds the same users now."""
    return {
        condition: candidate
        for condition, users in before.items()
        for candidate, now in _members(reversed(rewording.candidates(condition))).items()
        if now == users
    }


def _originals(conditions: list[list[str]]) -> dict[Query, Query]:
    """What a conversion reworded, by its new wording."""
    found = {}
    for was, now in conditions:
        with suppress(BadQuery):  # An erasure may have cut an ID out of it.
            found[parse(now)] = parse(was)
    return found


def _swapped(query: Query, instead: Mapping[Query, Query]) -> Query:
    """Unlike `tree.replaced`, it also finds a NOT or a whole group."""
    if query in instead:
        return instead[query]
    if isinstance(query, tree.Not):
        return tree.Not(_swapped(query.query, instead))
    if isinstance(query, tree.Group | tree.AtLeast):
        return replace(query, queries=tuple(_swapped(part, instead) for part in query.queries))
    return query


def _refuse_broken(using: dict[Segment, Query], lost: set[Query]) -> None:
    broken = [
        f"{quoted(segment.name)} ({to_text(condition)})"
        for segment, query in using.items()
        if (condition := next((c for c in tree.conditions(query) if c in lost), None))
    ]
    if broken:
        raise Conflict(
            _("These segments would no longer mean the same, so change them first: %s.")
            % listing(broken)
        )


def _follow(
    actor: Actor, using: dict[Segment, Query], same: dict[Query, Query]
) -> list[tuple[int, str, str]]:
    """Rewrite the segments. Returns each one's key, and its query before and after."""
    done = []
    for segment, query in using.items():
        _rewrite(actor, segment, _swapped(query, same))
        done.append((segment.pk, to_text(query), segment.query))
    return done


def _rewrite(actor: Actor, segment: Segment, query: Query) -> None:
    segments.define(actor, segment, query)
    used = {(c.refers_to, c.name) for c in tree.named(parse(segment.query))}
    segment.targets.set(targets.named(kind, name) for kind, name in used if kind != "segment")
