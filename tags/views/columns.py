"""Choosing columns, for an export or for an audience's table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRefresh

from accounts.access import requires
from accounts.roles import Right
from core.web import Form, Text, form_page, is_htmx
from tags.catalogue import search
from tags.catalogue.targets import tags_and_attributes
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
from tags.models import Segment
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


def offers(wanted: Sequence[Wanted | None], term: str = "") -> dict[str, list[Offer]]:
    """The chosen columns, and others whose name holds `term`. Text is also offered hashed."""
    found: list[Wanted] = []
    most = _COLUMNS_OFFERED + len(wanted)
    for target in search.matching(tags_and_attributes(), term, "kind")[:most]:
        found += [target, Hashed(target)] if contact_field(target) else [target]
    found += masks(term, _MASKS_OFFERED)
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


@requires(Right.USERS)
def search_columns(request: HttpRequest) -> HttpResponse:
    asked = ColumnsForm.read(request.GET)
    return render(request, "exports/columns.html#columns", offers(asked["column"], asked["search"]))


@requires(Right.USERS)
def choose(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """For the page one level up, which keeps its columns in its URL."""
    chosen = TableColumns.asked(request.GET)
    kept = {name: value for name, value in request.GET.items() if name != "column"}
    context = {"back": request.path.removesuffix("columns/"), "kept": kept}
    return render(request, "segments/columns.html", context | offers(chosen.wanted))


@requires(Right.EDIT)
def choose_for_segment(request: HttpRequest, pk: int) -> HttpResponse:
    segment = get_object_or_404(Segment, pk=pk)
    chosen = TableColumns.asked(request.POST, segment)

    def act() -> str | HttpResponse:
        chosen.remember(segment)
        return HttpResponseClientRefresh() if is_htmx(request) else segment.get_absolute_url()

    return form_page(request, "segments/columns.html", offers(chosen.wanted), act)
