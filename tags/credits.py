"""What crediting a day would do, before `tags.events` does it."""

from datetime import date
from typing import NamedTuple

from tags import audiences, events, timeline
from tags.models import Target
from tags.query import tree
from tags.query.tree import Query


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
