"""The Overlap tab."""

from string import ascii_uppercase
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from config.accounts.access import requires
from config.accounts.roles import Right
from config.errors import Refusal
from config.web import page, typed
from tags import search
from tags.insights import overlaps
from tags.insights.overlaps import Overlap, Region
from tags.models import Segment, Snapshot, Tag
from tags.query import tree
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.store.unknown_values import parse_checked
from tags.views.links import builder_url
from tags.views.subjects import Subject, subject_of

_OFFERED = 6
# In a drawing 420 wide: each circle's centre, and where each region's number stands.
_CENTRES = {2: [(150, 135), (270, 135)], 3: [(150, 135), (270, 135), (210, 239)]}
_LABELS: dict[int, dict[tuple[int, ...], tuple[int, int]]] = {
    2: {(0,): (90, 135), (1,): (330, 135), (0, 1): (210, 135)},
    3: {
        (0,): (92, 112),
        (1,): (328, 112),
        (2,): (210, 304),
        (0, 1): (210, 88),
        (0, 2): (133, 220),
        (1, 2): (287, 220),
        (0, 1, 2): (210, 166),
    },
}


class Party(NamedTuple):
    letter: str
    label: str
    users: int
    url: str
    without: str  # This page without it.


class Area(NamedTuple):
    letters: str
    users: int
    url: str
    at: tuple[int, int] | None = None


@requires(Right.COUNT)
def overlap(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    subject, term = subject_of(request, pk), typed(request, "add")
    context: dict[str, Any] = {"subject": subject, "tab": "overlap"}
    offering = request.headers.get("HX-Target") == "offers"
    queries = [subject.query]
    for text in filter(str.strip, [*request.GET.getlist("with"), "" if offering else term]):
        try:
            queries = overlaps.joined_by(queries, parse_checked(text))
        except Refusal as refusal:
            context |= {"error": refusal, "typed": text}
    others = [to_text(query) for query in queries[1:]]
    context |= {"others": others, "full": len(queries) == overlaps.MOST_AUDIENCES}
    context["offers"] = _offers(subject, queries, term if offering else "")
    if not offering:
        found = overlaps.of(queries)
        context |= {"count": found.sizes[0], "total": found.total, "union": _area(found.union)}
        context["parties"] = parties = _parties(subject, queries, found)
        context |= _drawing(found, parties)
    return page(request, "insights/overlap.html", context, "offers" if offering else "")


def _offers(subject: Subject, chosen: list[Query], term: str) -> dict[str, list[tuple[str, str]]]:
    kinds = {
        _("Segments"): (tree.InSegment, search.matching(Segment.objects.all(), term)),
        _("Tags"): (tree.HasTag, search.matching(Tag.objects.all(), term, "-size")),
        _("Snapshots"): (tree.InSnapshot, search.matching(Snapshot.objects.all(), term, "-pk")),
    }
    offers = {}
    for title, (kind, things) in kinds.items():
        found = [kind(thing.name) for thing in things[: _OFFERED + len(chosen)]]
        if fresh := [each for each in found if each not in chosen][:_OFFERED]:
            offers[title] = [(each.name, _url(subject, [*chosen[1:], each])) for each in fresh]
    return offers


def _parties(subject: Subject, queries: list[Query], found: Overlap) -> list[Party]:
    return [
        Party(
            letter,
            query.name if isinstance(query, tree.HasTag | tree.InSegment) else to_text(query),
            users,
            builder_url(to_text(query)),
            _url(subject, [other for other in queries[1:] if other != query]),
        )
        for letter, query, users in zip(ascii_uppercase, queries, found.sizes, strict=False)
    ]


def _drawing(found: Overlap, parties: list[Party]) -> dict[str, Any]:
    size = len(found.sizes)
    if size in _CENTRES:
        areas = [_area(region, _LABELS[size][region.within]) for region in found.regions]
        return {"areas": areas, "circles": dict(zip("ABC", _CENTRES[size], strict=False))}
    pairs = {region.within: _area(region) for region in found.regions}
    table = [[pairs.get((min(a, b), max(a, b))) for b in range(size)] for a in range(size)]
    return {"pairs": list(zip(parties, table, strict=True)) if size > 1 else None}


def _area(region: Region, at: tuple[int, int] | None = None) -> Area:
    letters = "".join(ascii_uppercase[index] for index in region.within)
    return Area(letters, region.users, builder_url(to_text(region.query)), at)


def _url(subject: Subject, others: list[Query]) -> str:
    return subject.url("overlap", **{"with": [to_text(query) for query in others]})
