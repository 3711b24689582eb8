"""Crediting a day from a dialog, which may be out of date or be sent twice."""

from datetime import date
from typing import NamedTuple

from config.accounts.roles import Actor
from tags import audiences, events, targets, timeline
from tags.models import Target
from tags.query import tree
from tags.query.tree import Query
from tags.store.lock import writing


class Impact(NamedTuple):
    gaining: int
    unchanged: int


def impact(event: Target, day: date, audience: Query) -> Impact:
    events.refuse_future(day)
    present = tree.Group(
        tree.Joiner.AND, (audience, tree.Did(event.name, timeline.window(day, day)))
    )
    everyone, unchanged = audiences.count_each([audience, present]).counts
    return Impact(everyone - unchanged, unchanged)


def to_audience(actor: Actor, event: Target, day: date, audience: Query) -> int:
    """How many gained the day. A repeat makes no change, which would outlive the first's undo."""
    if not impact(event, day, audience).gaining:
        return 0
    return events.credit_audience(actor, targets.current(event), day, audience).effects[0].added


def to_user(actor: Actor, event: Target, day: date, user_id: str) -> int:
    with writing():
        event = targets.current(event)
        if day in events.attendance(event, user_id).days:
            return 0
        return events.credit_user(actor, event, day, user_id).effects[0].added
