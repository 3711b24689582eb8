"""Who may change a locked segment, or what it rests on."""

from collections.abc import Collection, Iterable

from django.utils.translation import gettext as _

from accounts.roles import Actor, Right
from core.errors import Forbidden, quoted
from tags.models import Segment, Target
from tags.query import tree
from tags.query.functions.combinations import Only
from tags.query.names import name_key
from tags.store.catalogue import parse


def is_owner(actor: Actor, segment: Segment) -> bool:
    return name_key(segment.owner) == name_key(actor.name)


def in_the_way(actor: Actor, segment: Segment) -> Segment | None:
    """Another's locked segment: this one, or one that uses it."""
    if actor.can(Right.ADMIN):
        return None
    every = (segment, *segment.dependants())
    return next((each for each in every if each.locked and not is_owner(actor, each)), None)


def obstacle(actor: Actor, segment: Segment) -> str:
    """Empty if they may change it."""
    if not (locked := in_the_way(actor, segment)):
        return ""
    return _why(locked, None if locked == segment else segment.name)


def guard(actor: Actor, segment: Segment) -> None:
    if why := obstacle(actor, segment):
        raise Forbidden(why)


def guard_users_of(actor: Actor, target: Target, segments: Iterable[Segment] | None = None) -> None:
    """Before it is renamed or converted. Without `segments`, those that name it."""
    for segment in target.segments.all() if segments is None else segments:
        if locked := in_the_way(actor, segment):
            raise Forbidden(_why(locked, target.name))


def guard_groups(actor: Actor, tag: Target, groups: Collection[str]) -> None:
    """Before it joins or leaves these groups, which changes what `only(…)` means in them."""
    keys = {name_key(group) for group in groups if group}
    near = Segment.objects.filter(targets__group__in=[group for group in groups if group])

    def reads_one(segment: Segment) -> bool:
        grouped = {each.key for each in segment.targets.all() if name_key(each.group) in keys}
        exact = (c for c in tree.conditions(parse(segment.query)) if isinstance(c, Only))
        return any(name_key(each.tags[0].name) in grouped for each in exact)

    guard_users_of(actor, tag, filter(reads_one, near.distinct()))


def _why(locked: Segment, used: str | None) -> str:
    names = {"segment": quoted(locked.name), "owner": locked.owner, "name": quoted(used or "")}
    if used is None:
        return _("%(segment)s is locked. Ask its owner, %(owner)s, or an admin.") % names
    return (
        _("The locked segment %(segment)s uses %(name)s. Ask its owner, %(owner)s, or an admin.")
        % names
    )
