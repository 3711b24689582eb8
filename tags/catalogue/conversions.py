"""Converting a tag or attribute to another type: its values, and the queries that name it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from accounts.roles import Actor, Right
from core.database import reading
from core.errors import Conflict, Forbidden, Refusal, listing, quoted
from tags import changes
from tags.attribute_types import CHOICE, TEXT, AttributeType, contacts
from tags.bitmaps.bitmap import Bitmap
from tags.catalogue import targets
from tags.catalogue.recoding import NO, TAG, YES, Recoder, Recoding, converted, convertible
from tags.models import Change, Kind, Segment, Tag, Target, Trace
from tags.query import tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.query.spec import Function
from tags.query.tree import Query
from tags.segments import audiences, locks, past_queries, saved
from tags.store.catalogue import BadQuery, parse
from tags.store.drafts import Draft
from tags.store.effects import NO_TARGET
from tags.store.lock import assert_writing, writing
from tags.store.merging import Write
from tags.store.writer import Writer, staging

MISFITS_NAMED = 8
_MAY_BE_PRIVATE = (CHOICE.name, TEXT.name)


class Rewording:
    """How to ask the same thing of a tag or attribute once it is of the `new` type.

    Make it before the conversion, which takes a tag out of its group.
    """

    def __init__(self, target: Target, new: AttributeType[Any] = TAG) -> None:
        self._target, self._old, self._new = target, convertible()[target.type_name], new
        grouped = Tag.objects.filter(group=target.group).order_by("pk")
        self.group = list(grouped) if target.group and target.kind == Kind.TAG else []

    def asked(self, *queries: Query) -> set[Query]:
        """Their conditions that name the target, or ask for an exact combination in its group."""
        return {c for query in queries for c in tree.conditions(query) if self._concerns(c)}

    def _concerns(self, condition: tree.Condition) -> bool:
        keys = {self._target.key, *(tag.key for tag in self.group if condition.reads_group)}
        return any(
            named.refers_to == self._target.kind and name_key(named.name) in keys
            for named in condition.names()
        )

    def candidates(self, condition: tree.Condition) -> list[Query]:
        """Ways to say it. Whether one holds the same users is for the caller to check."""
        name, tagged = self._target.name, tree.HasTag(self._target.name)
        match condition:
            case tree.HasTag():
                yes = converted(YES, self._old, self._new)
                return [tree.HasValue(name, (yes,))] if yes else []
            case Function():
                group = [tag.name for tag in self.group]
                return condition.converted(name, group, self.candidates(tagged))
            case tree.IsSet() if self._new is not TAG:
                return [condition]
            case tree.HasValue(_, texts, inverted) if said := self._values(texts):
                if self._new is not TAG:
                    return [replace(condition, values=tuple(dict.fromkeys(said)))]
                if len(set(said)) == 1:
                    return [tree.Not(tagged) if (said[0] == NO) != inverted else tagged]
            case tree.InRange() if self._new is TAG:
                return [tagged, tree.Not(tagged)]
            case tree.InRange(_, test) if self._new.scale:
                if said := self._values(test.values):
                    return [replace(condition, test=replace(test, values=said))]
        return []

    def _values(self, texts: tuple[str, ...]) -> tuple[str, ...]:
        """Empty unless every one fits."""
        with suppress(Refusal):
            return tuple(self._new.convert(self._old.clean(text), self._old) for text in texts)
        return ()


@dataclass(frozen=True)
class Wish:
    to: str  # As `Target.type_name`.
    fill: bool = False  # Users without the tag get no or 0, rather than no value.
    drop: bool = False  # Values that do not fit are lost, rather than refused.


class Exposure(Enum):
    """What a conversion changes for viewers and applications."""

    HIDDEN = gettext_lazy("Its values become private: viewers and applications cannot read them.")
    REVEALED = gettext_lazy("Its values are private, and viewers will be able to read them.")


def exposure(target: Target, wish: Wish) -> Exposure | None:
    if target.is_private:
        return None if wish.to in _MAY_BE_PRIVATE else Exposure.REVEALED
    if wish.to != TEXT.name or target.public:
        return None
    values = target.choices.values_list("name", flat=True)[: contacts.SAMPLE]
    grows = target.holds == CHOICE.name and not contacts.is_contact_field(target.name, values)
    return None if grows else Exposure.HIDDEN


def preview(target: Target, wish: Wish) -> Recoding:
    with reading():
        return _plan(targets.current(target), wish, Recoder())


def convert(actor: Actor, target: Target, wish: Wish) -> tuple[Target, int]:
    """Returns what took its place, and the change's number."""
    actor.require(Right.EDIT)
    recoder = Recoder()

    def planned(old: Target) -> Recoding:
        if exposure(old, wish) is Exposure.REVEALED:
            _require_admin(actor, old)
        locks.guard_users_of(actor, old, concerned(old))
        plan = _plan(old, wish, recoder)
        if plan.misfits and not wish.drop:
            raise Refusal(_("%s Correct them, or choose to drop them.") % misfits(plan, wish))
        return plan

    with reading():
        ahead = planned(targets.current(target)).draft
    with _staged(ahead) as writer, writing():
        plan = planned(old := targets.current(target))
        rewording = Rewording(old, convertible()[wish.to])
        using = {segment: parse(segment.query) for segment in concerned(old)}
        near = {old, *rewording.group}
        past = {r: q for t in near for r, q in past_queries.naming(t) if rewording.asked(q)}
        before = _members(rewording.asked(*using.values(), *past.values()))

        Target.objects.filter(pk=old.pk).update(key=None, deleted_at=timezone.now(), converted=True)
        changes.apply(plan.draft, actor, "converted", writer, name=old.name, to=wish.to)
        new = targets.named(_kind(wish), old.name)
        new.description = old.description
        _pass_on_privacy(old, new)

        same = _equivalents(rewording, before)
        _refuse_broken(using, rewording.asked(*using.values()) - same.keys())
        for record, query in past.items():
            if rewording.asked(query) <= same.keys():
                past_queries.reword(record, _swapped(query, same), old, new)
        past_queries.follow_columns(old, new)
        for segment, query in using.items():
            _rewrite(actor, segment, _swapped(query, same))
        change = Change.objects.latest("pk")  # Nobody else writes while the lock is held.
        change.details |= {
            "target": old.pk,
            "successor": new.pk,
            "segments": [(each.pk, to_text(was), each.query) for each, was in using.items()],
            "conditions": sorted([to_text(was), to_text(now)] for was, now in same.items()),
            "fill": wish.fill,
        }
        change.save(update_fields=["details"])
    return new, change.pk


def _pass_on_privacy(old: Target, new: Target) -> None:
    hidden = exposure(old, Wish(new.type_name)) is Exposure.HIDDEN
    if new.holds in _MAY_BE_PRIVATE:
        new.personal = old.is_private or old.personal
        new.public = not (old.is_private or hidden) and new.may_be_private
    new.save(update_fields=["description", "personal", "public"])
    if hidden and old.holds == CHOICE.name:  # Its values stay, for an undo.
        Target.objects.filter(pk=old.pk).update(personal=True)


def _keep_private(actor: Actor, returning: Target) -> None:
    """It takes the place of a private attribute."""
    if returning.holds in _MAY_BE_PRIVATE:
        returning.personal, returning.public = returning.holds == CHOICE.name, False
    else:
        _require_admin(actor, returning)


def _require_admin(actor: Actor, target: Target) -> None:
    if not actor.can(Right.ADMIN):
        said = _("%s is private. Only an admin may turn it into something that viewers can read.")
        raise Forbidden(said % quoted(target.name))


@contextmanager
def _staged(draft: Draft) -> Iterator[Writer]:
    """A writer that has stored the successor's chunks, before it has a number or a name."""
    with staging(draft.pieces >= changes.STAGE_FROM_CHUNKS) as writer:
        if writer.hold is not None:
            [each] = draft.assignments.values()
            parts = {
                label if isinstance(label, int) else at: users
                for at, (label, users) in enumerate(each.parts.items(), 1)
            }
            writer.stage([Write(NO_TARGET, each.users, parts)])
        yield writer


def revert(actor: Actor, change: Change) -> None:
    """Bring back what was converted. Call once undoing has emptied its successor."""
    assert_writing()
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
    locks.guard_users_of(actor, new)
    if new.is_private:
        _keep_private(actor, old)
    types = convertible()
    rewording, past = Rewording(new, types[old.type_name]), dict(past_queries.naming(new))
    originals = _originals(details.get("conditions", []))
    known = dict.fromkeys(originals, tree.Everyone())
    asked = rewording.asked(*(_swapped(query, known) for query in past.values()))
    with transaction.atomic():  # What was recorded since is judged by the data that it saw.
        if asked:
            fill = details.get("fill", False)
            changes.apply(
                Recoder().run(old, types[new.type_name], fill=fill).draft, actor, "converted"
            )
        before = _members(asked)
        transaction.set_rollback(True)

    Target.objects.filter(pk=new.pk).update(key=None, deleted_at=timezone.now(), converted=True)
    old.key, old.deleted_at, old.converted = name_key(old.name), None, False
    old.save()
    same = _equivalents(rewording, before)
    for record, query in past.items():
        if rewording.asked(_swapped(query, known)) <= same.keys():
            past_queries.reword(record, _swapped(query, {**same, **originals}), new, old)
    past_queries.follow_columns(new, old)
    for segment in new.segments.all():
        _rewrite(actor, segment, parse(rewritten[segment.pk, segment.query]))
    saved.check_users_of(old)


def concerned(target: Target) -> list[Segment]:
    """The segments that name it, or ask for an exact combination in its group."""
    near = Q(targets=target) | Q(targets__group=target.group) if target.group else Q(targets=target)
    asked = Rewording(target).asked
    return [each for each in Segment.objects.filter(near).distinct() if asked(parse(each.query))]


def misfits(plan: Recoding, wish: Wish) -> str:
    """Names the commonest values that do not fit."""
    common = plan.misfits.most_common(MISFITS_NAMED)
    listed = [f"{quoted(text)} ({users:,})" for text, users in common]
    if plan.misfits.total() < plan.dropped:
        listed.append(_("and many more"))
    elif more := len(plan.misfits) - len(common):
        listed.append(_("and %s more") % f"{more:,}")
    said = {"kind": convertible()[wish.to].label, "values": listing(listed)}
    return _("A %(kind)s cannot hold these values: %(values)s.") % said


def _kind(wish: Wish) -> str:
    return Kind.TAG if wish.to == Kind.TAG else Kind.ATTRIBUTE


def _plan(target: Target, wish: Wish, recoder: Recoder) -> Recoding:
    types = convertible()
    if target.type_name not in types or wish.to not in types:
        raise Refusal(_("Choose a tag or attribute, and one of: %s.") % listing(types))
    said = {"name": quoted(target.name), "kind": types[wish.to].label}
    if target.type_name == wish.to:
        raise Refusal(_("%(name)s is a %(kind)s already.") % said)
    if target.suppress:
        raise Conflict(
            _("%(name)s keeps its users out of exports, which only a tag can do.") % said
        )
    if Target.objects.filter(kind=_kind(wish), key=target.key).exclude(pk=target.pk).exists():
        raise Conflict(_("A tag and an attribute are both named %(name)s. Rename one.") % said)
    return recoder.run(target, types[wish.to], fill=wish.fill and target.kind == Kind.TAG)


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
    return query.with_parts([_swapped(part, instead) for part in query.parts])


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


def _rewrite(actor: Actor, segment: Segment, query: Query) -> None:
    saved.define(actor, segment, query)
    used = {(c.refers_to, c.name) for c in tree.named(parse(segment.query))}
    segment.targets.set(targets.named(kind, name) for kind, name in used if kind != "segment")
