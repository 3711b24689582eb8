"""Choosing columns, for an export or for an audience's table."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRefresh

from accounts.access import requires
from accounts.roles import Right
from core.web import Form, Text, form_page, is_htmx, search_term, whole_number
from tags.catalogue import search
from tags.catalogue.targets import tags_and_attributes
from tags.exports.columns import Hashed, Mask, Wanted, contact_field, field_of, from_field, masks
from tags.exports.create import MAX_COLUMNS
from tags.models import Segment, Target
from tags.segments import saved

_COLUMNS_OFFERED = 40
_MASKS_OFFERED = 10


class Offer(NamedTuple):
    """A column's checkbox."""

    value: str
    name: str
    note: str


class ColumnsForm(Form):
    column = forms.Field(required=False, widget=forms.MultipleHiddenInput)
    search = Text()

    def clean_column(self) -> list[Wanted | None]:
        """None stands for one that is gone."""
        return [*map(from_field, dict.fromkeys(self.cleaned_data["column"] or ()))]


class TableColumns(NamedTuple):
    """`field` carries them in a URL. It is None if they are those of the segment, or none."""

    targets: list[Target]
    field: str | None = None

    @classmethod
    def asked(cls, given: QueryDict, segment: Segment | None = None) -> "TableColumns":
        """From `column=3,5` or `column=3&column=5`. One that is gone is left out."""
        if "column" not in given:
            return cls(saved.columns_of(segment) if segment else [])
        keys = dict.fromkeys(map(whole_number, ",".join(given.getlist("column")).split(",")))
        wanted = [key for key in keys if key][:MAX_COLUMNS]
        found = tags_and_attributes().in_bulk(wanted)
        targets = [found[key] for key in wanted if key in found]
        return cls(targets, cls(targets).keys if targets or segment else None)

    @property
    def fields(self) -> dict[str, str]:
        return {} if self.field is None else {"column": self.field}

    @property
    def keys(self) -> str:
        return ",".join(map(field_of, self.targets))


def offers_for_export(wanted: Sequence[Wanted | None], term: str = "") -> dict[str, list[Offer]]:
    """The chosen columns, and others whose name holds `term`. Text is also offered hashed."""
    found: list[Wanted] = []
    for target in _matching(term, wanted):
        found += [target, Hashed(target)] if contact_field(target) else [target]
    return _offers(wanted, [*found, *masks(term, _MASKS_OFFERED)])


def _matching(term: str, chosen: Sequence[object]) -> list[Target]:
    most = _COLUMNS_OFFERED + len(chosen)
    return list(search.matching(tags_and_attributes(), term, "kind")[:most])


def _offers(wanted: Iterable[Wanted | None], found: Iterable[Wanted]) -> dict[str, list[Offer]]:
    chosen = [*map(_offer, filter(None, wanted))]
    return {"chosen": chosen, "offered": [o for o in map(_offer, found) if o not in chosen]}


def _offer(wanted: Wanted) -> Offer:
    if isinstance(wanted, Mask):
        bits = ", ".join(f"{1 << bit} {tag.name}" for bit, tag in enumerate(wanted.tags))
        return Offer(field_of(wanted), wanted.name, _("mask: %s") % bits)
    if isinstance(wanted, Hashed):
        return Offer(field_of(wanted), wanted.name, _("hashed, for advertising platforms"))
    kind = wanted.type.label if wanted.holds else wanted.get_kind_display()
    return Offer(field_of(wanted), wanted.name, str(kind))


@requires(Right.EXPORT)
def search_for_export(request: HttpRequest) -> HttpResponse:
    asked = ColumnsForm.read(request.GET)
    offers = offers_for_export(asked["column"], asked["search"])
    return render(request, "exports/columns.html#columns", offers)


@requires(Right.USERS)
def search_for_table(request: HttpRequest) -> HttpResponse:
    chosen = TableColumns.asked(request.GET).targets
    offers = _offers(chosen, _matching(search_term(request), chosen))
    return render(request, "exports/columns.html#columns", offers)


@requires(Right.USERS)
def choose(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """For the page one level up, which keeps its columns in its URL."""
    chosen = TableColumns.asked(request.GET).targets
    kept = {name: value for name, value in request.GET.items() if name != "column"}
    context = {"back": request.path.removesuffix("columns/"), "kept": kept}
    return render(request, "segments/columns.html", context | _table_dialog(chosen))


@requires(Right.EDIT)
def choose_for_segment(request: HttpRequest, pk: int) -> HttpResponse:
    segment = get_object_or_404(Segment, pk=pk)
    chosen = TableColumns.asked(request.POST, segment).targets

    def act() -> str | HttpResponse:
        saved.choose_columns(segment, chosen)
        return HttpResponseClientRefresh() if is_htmx(request) else segment.get_absolute_url()

    return form_page(request, "segments/columns.html", _table_dialog(chosen), act)


def _table_dialog(chosen: list[Target]) -> dict[str, Any]:
    return _offers(chosen, _matching("", chosen))
