"""An audience's Profile and Overlap tabs, its budget, and the pages of snapshots."""

import re
from string import ascii_uppercase
from typing import Any, NamedTuple

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.database import reading
from core.errors import Forbidden, Refusal, quoted
from core.web import Form, SearchForm, Text, form_page, page, paged, search_term
from tags.campaigns import budgets, overlaps, profiles, snapshots
from tags.campaigns.means import Means
from tags.campaigns.overlaps import Overlap, Region, all_of
from tags.campaigns.profiles import Slice
from tags.campaigns.rates import Comparison
from tags.catalogue import privacy, search, targets
from tags.models import Segment, Snapshot, Tag
from tags.query import functions, tree
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.query.values import plain
from tags.segments import audiences
from tags.segments.asked import parse_checked
from tags.store.names import clean_name
from tags.views import charts
from tags.views.audience import Subject, asked_query, audience_panel, subject_of
from tags.views.columns import TableColumns
from tags.views.links import builder_url
from tags.views.privacy import sees_private


class ProfileForm(SearchForm):
    by = Text()  # `attribute:NAME` or `group:NAME`.


class Bar(NamedTuple):
    part: Slice
    url: str
    inside: str  # Widths, as percentages of the longest bar in the list.
    overall: str


@requires(Right.COUNT)
def profile(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    subject, asked = subject_of(request, pk), ProfileForm.read(request.GET)
    trusted = sees_private(request)
    # Text comes last, since a split by who has any is seldom the one to open with.
    every = sorted(privacy.readable(trusted).order_by("pk"), key=lambda each: each.type.keeps_text)
    attributes = [attribute.name for attribute in every]
    groups = targets.groups()
    ways = [f"attribute:{name}" for name in attributes] + [f"group:{name}" for name in groups]
    term, by = asked["search"], asked["by"] or next(iter(ways), "")
    context: dict[str, Any] = {"subject": subject, "tab": "profile", "search": term, "by": by}
    context |= {"attributes": sorted(attributes, key=str.casefold), "groups": groups}
    # htmx asks for one half of the page at a time.
    half = request.headers.get("HX-Target", "")
    with reading():
        if half != "breakdown":
            found = profiles.of(subject.query, term=term, sees_private=trusted)
            context |= {"profile": found, "count": found.count, "total": found.total}
            context["over"] = _bars(subject, found.over, by)
            context["under"] = _bars(subject, found.under, by)
        if by and half != "traits":
            context |= _breakdown(subject, by, trusted)
    partial = half if half in ("traits", "breakdown") else ""
    return page(request, "campaigns/profile.html", context, partial)


def _breakdown(subject: Subject, by: str, trusted: bool) -> dict[str, Any]:
    kind, _, name = by.partition(":")
    try:
        if kind == "group":
            found = profiles.by_group(subject.query, name)
        else:
            found = profiles.by_attribute(subject.query, name, sees_private=trusted)
    except Refusal as refusal:
        return {"error": refusal}
    rows = _bars(subject, found.rows, by)
    return {"rows": rows, "left_out": found.left_out, "overlapping": kind == "group"}


def _bars(subject: Subject, slices: list[Slice], by: str) -> list[Bar]:
    longest = max((rate.share for s in slices for rate in (s.inside, s.overall)), default=0) or 1
    bars = []
    for part in slices:
        narrowed = Subject(all_of(subject.query, part.condition), editing=subject.editing)
        widths = (f"{100 * rate.share / longest:.1f}%" for rate in (part.inside, part.overall))
        bars.append(Bar(part, narrowed.url("profile", by=by), *widths))
    return bars


@requires(Right.COUNT)
def snapshot_list(request: HttpRequest) -> HttpResponse:
    term = search_term(request)
    found = search.matching(Snapshot.objects.select_related("draw"), term, "-pk")
    context = {"page": paged(request, found), "search": term}
    return render(request, "campaigns/snapshots.html", context)


class OutcomeForm(Form):
    outcome = Text()


@requires(Right.COUNT)
def snapshot_page(request: HttpRequest, pk: int) -> HttpResponse:
    outcome = OutcomeForm.read(request.GET)["outcome"]
    with reading():
        snapshot = get_object_or_404(Snapshot.objects.select_related("draw"), pk=pk)
        groups = snapshots.groups(snapshot.name)
        found = audiences.count_each([*groups, *map(tree.exportable, groups)])
        context: dict[str, Any] = {"target": snapshot, "outcome": outcome, "total": found.total}
        context |= zip(("count", "held", "count_free", "held_free"), found.counts, strict=True)
        context |= _listed(request, snapshot, groups[0], outcome)
        context["query"], context["holdout_query"] = map(to_text, groups)
        context["offers"] = [(did.name, to_text(did)) for did in snapshots.outcomes_since(snapshot)]
        sums = snapshots.sums_since(snapshot, sees_private=sees_private(request))
        context["sums"] = [(f"{each.name}.{each.of.name}", each.call_text()) for each in sums]
        if outcome:
            try:
                result = snapshots.result(actor_of(request), snapshot.name, outcome)
                context |= _sums(result) if isinstance(result, Means) else _rates(result)
            except Forbidden:
                raise
            except Refusal as refusal:
                context["error"] = refusal
    return render(request, "campaigns/snapshot.html", context)


def _listed(request: HttpRequest, snapshot: Snapshot, query: Query, outcome: str) -> dict[str, Any]:
    columns, kept = TableColumns.asked(request.GET), {"outcome": outcome} if outcome else {}
    return audience_panel(request, query, columns=columns.wanted) | {
        "columns": columns,
        "url": reverse("snapshot", args=[snapshot.pk], query=kept | columns.fields),
        "columns_url": reverse("snapshot-columns", args=[snapshot.pk], query=kept | columns.fields),
    }


def _sums(found: Means) -> dict[str, Any]:
    """`extra` is for the whole audience, and has no minus signs either."""
    low, high = found.interval
    ends = {"low": low, "middle": found.difference, "high": high}
    extra = {end: abs(gap) * found.audience.users for end, gap in ends.items()}
    return {
        "means": found,
        "samples": [
            (label, charts.amount(each.mean), charts.amount(each.total), each.users)
            for label, each in [(_("Audience"), found.audience), (_("Holdout"), found.holdout)]
        ],
        "each": {end: "+" * (gap > 0) + charts.amount(gap) for end, gap in ends.items()},
        "extra": {end: charts.amount(round(n) if n >= 100 else n) for end, n in extra.items()},
    }


def _rates(found: Comparison) -> dict[str, Any]:
    """`users` has no minus signs, since the page says “more” or “fewer” in words."""
    low, high = found.interval
    shares = {"low": low, "middle": found.difference, "high": high}
    return {
        "comparison": found,
        "rates": [100 * rate.share for rate in (found.audience, found.holdout)],
        "points": {end: 100 * share for end, share in shares.items()},
        "users": {end: abs(round(share * found.audience.users)) for end, share in shares.items()},
    }


def _count(text: str) -> int | None:
    """People write 200,000 as the page shows it."""
    if not (text := plain(text)):
        return None
    if not re.fullmatch("[0-9]{1,18}|[0-9]{1,3}(,[0-9]{3}){1,5}", text):
        raise Refusal(_("%s is not a whole number. Write it like 5000 or 200,000.") % quoted(text))
    return int(text.replace(",", ""))


class SnapshotForm(Form):
    name = Text(parse=clean_name)
    size = Text(parse=_count)
    holdout = Text(parse=lambda text: _count(text) or 0)
    seed = Text(parse=_count)


@requires(Right.EDIT)
def take_snapshot(request: HttpRequest) -> HttpResponse:
    query, form = asked_query(request), SnapshotForm.of(request)
    pool, suppressed = snapshots.pool(query)

    def act() -> str:
        draw = snapshots.take(actor_of(request), query=query, **form.cleaned_data)
        messages.success(
            request, _("The snapshot is taken. New data will not change who is in it.")
        )
        columns = TableColumns.asked(request.GET).fields
        return reverse("snapshot", args=[draw.snapshot.pk], query=columns)

    context = {"pool": pool, "suppressed": suppressed}
    return form_page(request, "campaigns/take_snapshot.html", context, act, form)


class BudgetForm(Form):
    # The exportable count on screen, so that the two always agree.
    users = forms.IntegerField(min_value=0, max_value=10**18 - 1)
    take_up = Text()
    unit_cost = Text()


@requires(Right.COUNT)
def budget(request: HttpRequest) -> HttpResponse:
    asked, context = BudgetForm.read(request.GET), {}
    if asked["users"] is not None and asked["take_up"] and asked["unit_cost"]:
        try:
            gifts, amount = budgets.estimate(**asked)
            context = {"gifts": f"{gifts:,f}", "amount": f"{amount:,f}"}
        except Refusal as refusal:
            context = {"problem": str(refusal)}
    return render(request, "campaigns/budget.html#sum", context)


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


class Compared(NamedTuple):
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


class OverlapForm(Form):
    add = Text()  # A search while it is typed, and a query once it is sent.


@requires(Right.COUNT)
def overlap(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    subject, term = subject_of(request, pk), OverlapForm.read(request.GET)["add"]
    context: dict[str, Any] = {"subject": subject, "tab": "overlap"}
    offering = request.headers.get("HX-Target") == "offers"
    queries = [subject.query]
    for text in filter(str.strip, [*request.GET.getlist("with"), "" if offering else term]):
        try:
            queries = overlaps.joined_by(queries, parse_checked(actor_of(request), text))
        except Forbidden:
            raise
        except Refusal as refusal:
            context |= {"error": refusal, "typed": text}
    others = [to_text(query) for query in queries[1:]]
    context |= {"others": others, "full": len(queries) == overlaps.MOST_AUDIENCES}
    context["offers"] = _offers(subject, queries, term if offering else "")
    if not offering:
        found = overlaps.of(queries)
        context |= {"count": found.sizes[0], "total": found.total, "union": _area(found.union)}
        context["audiences"] = audiences = _compared(subject, queries, found)
        context |= _drawing(found, audiences)
    return page(request, "campaigns/overlap.html", context, "offers" if offering else "")


def _offers(subject: Subject, chosen: list[Query], term: str) -> dict[str, list[tuple[str, str]]]:
    kinds: list[tuple[str, Any, Any, str]] = [
        (_("Segments"), functions.InSegment, Segment, "key"),
        (_("Tags"), tree.HasTag, Tag, "-size"),
        (_("Snapshots"), functions.InSnapshot, Snapshot, "-pk"),
    ]
    offers = {}
    for title, kind, model, order in kinds:
        things = search.matching(model.objects.all(), term, order)
        found = [kind(thing.name) for thing in things[: _OFFERED + len(chosen)]]
        if fresh := [each for each in found if each not in chosen][:_OFFERED]:
            offers[title] = [(each.name, _url(subject, [*chosen[1:], each])) for each in fresh]
    return offers


def _compared(subject: Subject, queries: list[Query], found: Overlap) -> list[Compared]:
    return [
        Compared(
            letter,
            query.name if isinstance(query, tree.HasTag | functions.InSegment) else to_text(query),
            users,
            builder_url(to_text(query)),
            _url(subject, [other for other in queries[1:] if other != query]),
        )
        for letter, query, users in zip(ascii_uppercase, queries, found.sizes, strict=False)
    ]


def _drawing(found: Overlap, audiences: list[Compared]) -> dict[str, Any]:
    size = len(found.sizes)
    if size in _CENTRES:
        areas = [_area(region, _LABELS[size][region.within]) for region in found.regions]
        return {"areas": areas, "circles": dict(zip("ABC", _CENTRES[size], strict=False))}
    pairs = {region.within: _area(region) for region in found.regions}
    table = [[pairs.get((min(a, b), max(a, b))) for b in range(size)] for a in range(size)]
    return {"pairs": list(zip(audiences, table, strict=True)) if size > 1 else None}


def _area(region: Region, at: tuple[int, int] | None = None) -> Area:
    letters = "".join(ascii_uppercase[index] for index in region.within)
    return Area(letters, region.users, builder_url(to_text(region.query)), at)


def _url(subject: Subject, others: list[Query]) -> str:
    return subject.url("overlap", **{"with": [to_text(query) for query in others]})
