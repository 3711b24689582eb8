"""What crediting a day would do, before `tags.events` does it."""

from datetime import date
from typing import NamedTuple

from django.utils.translation import gettext as _

from config.errors import Refusal
from tags import audiences, timeline
from tags.models import Target
from tags.query import tree
from tags.query.tree import Query
from tags.store import days


class Impact(NamedTuple):
    gaining: int
    unchanged: int


def impact(event: Target, day: date, audience: Query) -> Impact:
    if day > days.today():
        raise Refusal(_("That day has not come yet. Choose today or an earlier one."))
    present = tree.Group(
        tree.Joiner.AND, (audience, tree.Did(event.name, timeline.window(day, day)))
    )
    everyone, unchanged = audiences.count_each([audience, present]).counts
    return Impact(everyone - unchanged, unchanged)
