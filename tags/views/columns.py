"""Choosing columns, for an export or for an audience's table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_htmx.http import HttpResponseClientRefresh

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.errors import Refusal
from core.web import Form, Text, form_page, is_htmx
from tags.catalogue import search
from tags.catalogue.targets import tags_and_attributes
from tags.exports import measure_columns
from tags.exports.columns import (
    Hashed,
    Mask,
    Wanted,
    contact_field,
    field_of,
    from_field,
    from_fields,
    masks,
)
from tags.exports.create import MAX_COLUMNS
from tags.exports.measure_columns import MeasureColumn
from tags.models import Event, Segment
from tags.query import tree
from tags.query.occurrence_sources import Kind
from tags.segments import locks, saved
from tags.store.catalogue import parse

_COLUMNS_OFFERED = 40
_MASKS_OFFERED = 10
_MEASURES_OFFERED = 20
_WINDOWS = {str(days): tree.LastDays(days) for days in (7, 30, 90, 365)}
_MEASURES = {
    Kind.TIMES: gettext_lazy("number of times"),
    Kind.DAYS: gettext_lazy("number of days"),
    Kind.STREAK: gettext_lazy("longest streak"),
    Kind.DISTINCT: gettext_lazy("number of different values"),
    Kind.SUM: gettext_lazy("total"),
    Kind.AVG: gettext_lazy("average"),
    Kind.MIN: gettext_lazy("lowest"),
    Kind.MAX: gettext_lazy("highest"),
}


class Offer(NamedTuple):
    """A column's checkbox."""

    value: str
    name: str
    note: str


class ColumnsForm(Form):
    column = forms.Field(required=False, widget=forms.MultipleHiddenInput)
    search = Text()
    days = Text(parse=_WINDOWS.get)  # The window of the measures that are offered.

    def clean_column(self) -> list[Wanted | None]:
        """None stands for one that is gone."""
        return [*map(from_field, dict.fromkeys(self.cleaned_data["column"] or ()))]


@dataclass(frozen=True)
class TableColumns:
    """`field` carries them in a URL. It is None if they are those of the segment, or none."""

    wanted: list[Wanted]
    field: str | None = None

    @classmethod
    def of(cls, segment: Segment | None) -> "TableColumns":
        return cls(from_fields(saved.columns_of(segment)) if segment else [])

    @classmethod
    def asked(cls, given: QueryDict, segment: Segment | None = None) -> "TableColumns":
        """From `column=3+5` or `column=3&column=5`. One that is gone is left out."""
        if "column" not in given:
            return cls.of(segment)
        wanted = from_fields(" ".join(given.getlist("column")).split()[:MAX_COLUMNS])
        return cls(wanted, cls(wanted).keys if wanted or segment else None)

    def seen_by(self, request: HttpRequest) -> "TableColumns":
        """A measure's filter may quote private values, which the page's links would carry."""
        return self if actor_of(request).can(Right.PRIVATE) else TableColumns([])

    @property
    def fields(self) -> dict[str, str]:
        return {} if self.field is None else {"column": self.field}

    @property
    def keys(self) -> str:
        return " ".join(map(field_of, self.wanted))

    @property
    def in_url(self) -> str:
        """To follow a URL's other parameters."""
        return f"&{urlencode({'column': self.keys})}" if self.wanted or self.fields else ""

    def remember(self, segment: Segment) -> None:
        saved.choose_columns(segment, [*map(field_of, self.wanted)])


def offers(
    wanted: Sequence[Wanted | None],
    term: str = "",
    window: tree.Window = None,
    query: tree.Query | None = None,
) -> dict[str, Any]:
    """The chosen columns, the measures in `query`, and others whose name holds `term`.

    Text is also offered hashed. A `term` that is a whole measure is offered as it is.
    """
    found: list[Wanted] = [*measure_columns.in_query(query)] if query else []
    fault = ""
    if measure_columns.is_call(term):
        try:
            found.append(measure_columns.named(term))
        except Refusal as refusal:
            fault = str(refusal)
    # Whoever has chosen a window is looking for a measure.
    measures = measure_columns.found(term, window, _MEASURES_OFFERED)
    found += measures if window else []
    most = _COLUMNS_OFFERED + len(wanted)
    for target in search.matching(tags_and_attributes(), term, "kind")[:most]:
        found += [target, Hashed(target)] if contact_field(target) else [target]
    found += [*masks(term, _MASKS_OFFERED), *measures]
    chosen = [*map(_offer, filter(None, wanted))]
    offered = [offer for offer in dict.fromkeys(map(_offer, found)) if offer not in chosen]
    windows = _WINDOWS if Event.listed().exists() else ()
    return {"chosen": chosen, "offered": offered, "fault": not offered and fault, "days": windows}


def _offer(wanted: Wanted) -> Offer:
    if isinstance(wanted, MeasureColumn):
        return Offer(wanted.field, wanted.name, str(_MEASURES[wanted.source.kind]))
    if isinstance(wanted, Mask):
        bits = ", ".join(f"{1 << bit} {tag.name}" for bit, tag in enumerate(wanted.tags))
        return Offer(field_of(wanted), wanted.name, _("mask: %s") % bits)
    if isinstance(wanted, Hashed):
        return Offer(field_of(wanted), wanted.name, _("hashed, for advertising platforms"))
    kind = wanted.type.label if wanted.holds else wanted.get_kind_display()
    return Offer(field_of(wanted), wanted.name, str(kind))


@requires(Right.USERS)
def search_columns(request: HttpRequest) -> HttpResponse:
    asked = ColumnsForm.read(request.GET)
    found = offers(asked["column"], asked["search"], asked["days"])
    return render(request, "exports/columns.html#columns", found)


@requires(Right.USERS)
def choose(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """For the page one level up, which keeps its columns in its URL."""
    chosen = TableColumns.asked(request.GET)
    kept = {name: value for name, value in request.GET.items() if name != "column"}
    context = {"back": request.path.removesuffix("columns/"), "kept": kept}
    context |= offers(chosen.wanted, query=_readable(request.GET.get("q", "")))
    return render(request, "segments/columns.html", context)


def _readable(text: str) -> tree.Query | None:
    try:
        return parse(text)
    except Refusal:
        return None


@requires(Right.EDIT)
def choose_for_segment(request: HttpRequest, pk: int) -> HttpResponse:
    segment = get_object_or_404(Segment, pk=pk)
    chosen = TableColumns.asked(request.POST, segment)

    def act() -> str | HttpResponse:
        locks.guard(actor_of(request), segment)
        chosen.remember(segment)
        return HttpResponseClientRefresh() if is_htmx(request) else segment.get_absolute_url()

    context = offers(chosen.wanted, query=_readable(segment.query))
    return form_page(request, "segments/columns.html", context, act)
