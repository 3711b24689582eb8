"""How many users came how far through some steps, within a time limit of the first."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.database import reading
from core.errors import Refusal
from tags.bitmaps.bits import Bits
from tags.bitmaps.rows import USER
from tags.events import scanning, timeline
from tags.events.activity import Figure, narrowed
from tags.query import functions, parser, printer, sequencing, tree
from tags.query.functions.sequences import MOST_STEPS, FollowedBy
from tags.query.tree import Query
from tags.segments.asked import parse_checked
from tags.store import occurrence_conditions
from tags.store.catalogue import BadQuery, SqlCatalogue, refusing
from tags.store.occurrence_columns import ChunkReader


class Step(NamedTuple):
    text: str
    reached: Figure
    dropped: Figure | None  # Those who reached the step before, but not this one.


def read(actor: Actor, steps: Sequence[str], within: str, first: date, last: date) -> FollowedBy:
    """Steps are written like `purchase[amount > 50]`. The first may be a date attribute."""
    if not 2 <= len(steps) <= MOST_STEPS:
        raise Refusal(_("A funnel has 2 to %s steps.") % MOST_STEPS)
    timeline.check_range(first, last)
    start, then, *later = (_step(number, text) for number, text in enumerate(steps, 1))
    try:
        with refusing():
            limit = parser.parse_duration(within)
        whole = FollowedBy(start, then, limit, timeline.window(first, last), tuple(later))
        # As the queries of those who dropped out will be checked.
        [checked] = parse_checked(actor, printer.to_text(tree.Not(whole))).parts
        assert isinstance(checked, FollowedBy)
        with refusing():
            checked.source(SqlCatalogue())
    except BadQuery as error:  # Its position is in a text that nobody typed.
        raise Refusal(error.reason) from None
    return checked


def _step(number: int, text: str) -> tree.Event:
    try:
        with refusing():
            return parser.parse_event(text)
    except BadQuery as error:
        said = _("Step %(number)s: %(reason)s")
        raise Refusal(said % {"number": number, "reason": error.reason}) from None


def count(funnel: FollowedBy, audience: Query | None) -> list[Step]:
    def task(reader: ChunkReader, users: Bits) -> Callable[[], list[int]]:
        read = occurrence_conditions.sequence_of(source, reader)

        def reached() -> list[int]:
            starts, steps = read()
            found = [starts[USER], *sequencing.reaching(source, starts, steps, reader.zone)]
            return [len(Bits.of(each) & users) for each in found]

        return reached

    with reading(), refusing():
        source, queries = funnel.source(SqlCatalogue()), _queries(funnel)
        chunks = scanning.by_chunk(scanning.members(audience), source, task)
        counts = list(map(sum, zip([0] * len(queries), *chunks, strict=True)))
    figures = list(zip(queries, counts, strict=True))
    dropped = [
        Figure(narrowed(audience, before, tree.Not(query)), more - users)
        for (before, more), (query, users) in pairwise(figures)
    ]
    steps = [funnel.first, funnel.then, *funnel.later]
    return [
        Step(_text(step), Figure(narrowed(audience, query), users), left)
        for step, (query, users), left in zip(steps, figures, [None, *dropped], strict=True)
    ]


def _text(step: tree.Event | tree.Attribute) -> str:
    return printer.event_text(step) if isinstance(step, tree.Event) else printer.spelled(step.name)


def _queries(funnel: FollowedBy) -> list[Query]:
    """For each step, those who reached it."""
    first, window = funnel.first, funnel.window
    assert isinstance(window, tree.DayRange)
    if isinstance(first, tree.Event):
        began: Query = functions.Did(first.name, window, filter=first.filter)
    else:
        ends = window.start, window.end
        began = tree.InRange(first.name, tree.Test(tree.Comparison.BETWEEN, ends))
    return [began, *(replace(funnel, later=funnel.later[:n]) for n in range(len(funnel.later) + 1))]
