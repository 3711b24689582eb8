"""The Profile tab."""

from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse

from config.accounts.access import requires
from config.accounts.roles import Right
from config.database import reading
from config.errors import Refusal
from config.web import page, typed
from tags import targets
from tags.insights import breakdowns, profiles
from tags.insights.combining import all_of
from tags.insights.traits import Slice
from tags.models import Attribute
from tags.views.subjects import Subject, subject_of


class Bar(NamedTuple):
    part: Slice
    url: str
    inside: str  # Widths, as percentages of the longest bar in the list.
    overall: str


@requires(Right.COUNT)
def profile(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    subject, term = subject_of(request, pk), typed(request, "search")
    attributes = list(Attribute.objects.order_by("pk").values_list("name", flat=True))
    groups = targets.groups()
    ways = [f"attribute:{name}" for name in attributes] + [f"group:{name}" for name in groups]
    by = typed(request, "by") or next(iter(ways), "")
    context: dict[str, Any] = {"subject": subject, "tab": "profile", "search": term, "by": by}
    context |= {"attributes": sorted(attributes, key=str.casefold), "groups": groups}
    # htmx asks for one half of the page at a time.
    half = request.headers.get("HX-Target", "")
    with reading():
        if half != "breakdown":
            found = profiles.of(subject.query, term=term)
            context |= {"profile": found, "count": found.count, "total": found.total}
            context["over"] = _bars(subject, found.over, by)
            context["under"] = _bars(subject, found.under, by)
        if by and half != "traits":
            context |= _breakdown(subject, by)
    partial = half if half in ("traits", "breakdown") else ""
    return page(request, "insights/profile.html", context, partial)


def _breakdown(subject: Subject, by: str) -> dict[str, Any]:
    kind, _, name = by.partition(":")
    split = breakdowns.by_group if kind == "group" else breakdowns.by_attribute
    try:
        found = split(subject.query, name)
    except Refusal as refusal:
        return {"error": refusal}
    rows = _bars(subject, found.rows, by)
    return {"rows": rows, "left_out": found.left_out, "overlapping": kind == "group"}


def _bars(subject: Subject, slices: list[Slice], by: str) -> list[Bar]:
    longest = max((rate.share for s in slices for rate in (s.inside, s.overall)), default=0) or 1
    return [
        Bar(
            s,
            Subject(all_of(subject.query, s.condition), editing=subject.editing).url(
                "profile", by=by
            ),
            *(f"{100 * rate.share / longest:.1f}%" for rate in (s.inside, s.overall)),
        )
        for s in slices
    ]
