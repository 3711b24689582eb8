"""An audience split by the values of one attribute, or by the tags of one group."""

from dataclasses import dataclass

from django.utils.translation import gettext as _

from config.database import reading
from config.errors import NotFound, quoted
from tags import audiences, histograms, search, targets
from tags.insights.traits import Census, Slice
from tags.models import Holds, Kind, Tag, Target
from tags.query import tree
from tags.query.tree import Query
from tags.store.catalogue import parse

MOST_ROWS = 50
_MOST_NAMED = 50  # "None of them" spells out every tag of the group.


@dataclass
class Breakdown:
    rows: list[Slice]
    left_out: int = 0  # Values or tags that have users, and no row.


def by_attribute(query: Query, name: str) -> Breakdown:
    with reading():
        attribute, census = targets.named(Kind.ATTRIBUTE, name), Census(query)
        if attribute.holds == Holds.CHOICE:
            choices = search.choices().filter(attribute=attribute)
            traits, available = census.largest(choices=choices)
            found = _commonest(census.slices(traits), available - len(traits))
        else:
            found = Breakdown(_counted(census, query, _ranges(attribute)))
        unset = _counted(census, query, {_("No value"): tree.IsSet(attribute.name, inverted=True)})
    found.rows += [row for row in unset if row.overall.hits]
    return found


def by_group(query: Query, name: str) -> Breakdown:
    """A user may have several tags of a group, so the rows can add up to more than the audience."""
    with reading():
        group = targets.find_group(name)
        if group is None:
            raise NotFound(_("There is no tag group %s.") % quoted(name))
        census = Census(query)
        traits, available = census.largest(tags=Tag.objects.filter(group=group))
        found = _commonest(census.slices(traits), available - len(traits))
        if 0 < len(traits) == available <= _MOST_NAMED:
            none = tree.Not(tree.joined(tree.Joiner.OR, [trait.condition for trait in traits]))
            rest = _counted(census, query, {_("None of them"): none})
            found.rows += [row for row in rest if row.overall.hits]
    return found


def _commonest(slices: list[Slice], unexamined: int) -> Breakdown:
    rows = sorted((s for s in slices if s.overall.hits), key=lambda s: -s.inside.hits)
    return Breakdown(rows[:MOST_ROWS], len(rows[MOST_ROWS:]) + unexamined)


def _ranges(attribute: Target) -> dict[str, Query]:
    histogram = histograms.of(attribute)
    return {
        bar.low if bar.low == bar.high else _("%(low)s to %(high)s") % vars(bar): parse(bar.query)
        for bar in (histogram.bars if histogram else [])
        if bar.users
    }


def _counted(census: Census, query: Query, conditions: dict[str, Query]) -> list[Slice]:
    narrowed = [tree.Group(tree.Joiner.AND, (query, each)) for each in conditions.values()]
    counts = audiences.count_each([*narrowed, *conditions.values()]).counts if conditions else []
    return [
        census.slice(condition, label, hits=counts[index], of_all=counts[len(conditions) + index])
        for index, (label, condition) in enumerate(conditions.items())
    ]
