"""The audience that a page is about, a saved segment or the builder's query, and its figures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from django.http import HttpRequest, QueryDict
from django.shortcuts import get_object_or_404
from django.urls import reverse

from accounts.access import actor_of
from accounts.roles import Right
from core.database import reading
from core.web import is_htmx
from tags.exports.columns import Wanted
from tags.models import Segment
from tags.query import functions, tree
from tags.query.printer import to_text
from tags.query.tree import Query
from tags.segments import audiences, id_pages
from tags.segments.asked import require_readable
from tags.store import unknown_values
from tags.store.catalogue import parse
from tags.views import user_table
from tags.views.columns import TableColumns

IDS_PER_PAGE = 50


def audience_panel(
    request: HttpRequest,
    query: Query,
    also: Sequence[Query] = (),
    columns: Sequence[Wanted] = (),
) -> dict[str, Any]:
    """Its count, a page of its IDs for those who may see them, and the `counts` of `also`."""
    after, before = (id_pages.read_cursor(request.GET.get(name)) for name in ("after", "before"))
    with reading():
        found = audiences.count_each([query, tree.exportable(query), *also])
        matched, exportable, *counts = found.counts
        sees_users = actor_of(request).can(Right.USERS)
        ids = id_pages.page(query, IDS_PER_PAGE, after, before) if sees_users else None
        withheld: set[str] = set()
        if ids and ids.ids and exportable < matched:
            withheld.update(compress(ids.ids, audiences.check(tree.Suppressed(), ids.ids)))
        table = user_table.of(ids.ids, columns) if ids and columns else None
    return {
        "query": to_text(query),
        "count": matched,
        "suppressed": matched - exportable,
        "exportable": exportable,
        "withheld": withheld,
        "counts": counts,
        "total": found.total,
        "ids": ids,
        "table": table,
        # The dialog of columns sends a blank one. The focus returns to its button.
        "just_chosen": not is_htmx(request) and "" in request.GET.getlist("column"),
        "url": request.path,
    }


@dataclass
class Subject:
    query: Query
    saved: Segment | None = None
    editing: Segment | None = None  # The segment that the builder will save the query as.
    columns: TableColumns | None = None  # Of the builder's table.

    @property
    def text(self) -> str:
        return to_text(self.query)

    @property
    def fields(self) -> dict[str, Any]:
        """What a tab's URL needs to stay about this audience."""
        if self.saved:
            return {}
        fields = {"q": self.text} | ({"segment": self.editing.edition} if self.editing else {})
        return fields | (self.columns.fields if self.columns else {})

    def url(self, tab: str, **more: Any) -> str:
        parameters = self.fields | {name: value for name, value in more.items() if value}
        return reverse(tab, args=[self.saved.pk] if self.saved else [], query=parameters)


def subject_of(request: HttpRequest, pk: int | None) -> Subject:
    if pk is not None:
        segment = get_object_or_404(Segment, pk=pk)
        return Subject(functions.InSegment(segment.name), saved=segment)
    editing = segment_being_edited(request.GET)
    columns = TableColumns.asked(request.GET, editing).seen_by(request)
    return Subject(asked_query(request), None, editing, columns)


def asked_query(request: HttpRequest) -> Query:
    """As in the builder, no text means everyone."""
    text = request.GET.get("q", "")
    editing = segment_being_edited(request.GET)
    return page_query(request, text, editing) if text.strip() else tree.Everyone()


def page_query(request: HttpRequest, text: str, editing: Segment | None = None) -> Query:
    """Pages pass a segment's own text around, and it must work whatever values it names."""
    query = parse(text)
    require_readable(actor_of(request), query)
    check_values(query, editing)
    return query


def check_values(query: Query, editing: Segment | None) -> None:
    unknown_values.check(query, parse(editing.query) if editing else unknown_values.as_saved(query))


def segment_being_edited(form: QueryDict) -> Segment | None:
    """Its `revision` is the one at which the editing began."""
    given = re.fullmatch(r"([0-9]{1,18})(?:\.([0-9]{1,9}))?", form.get("segment", ""))
    segment = Segment.objects.filter(pk=int(given[1])).first() if given else None
    if segment and given and given[2]:
        segment.revision = int(given[2])
    return segment
