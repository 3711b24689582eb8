"""The pages of segments."""

import re
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.database import reading
from config.errors import quoted
from config.web import form_page, go_to, page, paged, posted, typed
from tags import audiences, search, segments, trends
from tags.models import Segment
from tags.store import chunks, unknown_values
from tags.store.catalogue import BadQuery, parse
from tags.views.links import builder_url
from tags.views.panels import audience_panel
from tags.views.subjects import page_query, segment_being_edited
from tags.views.trends import CHART_DAYS, SPARKLINE_DAYS, chart, sparkline


@requires(Right.COUNT)
def segment_list(request: HttpRequest) -> HttpResponse:
    term = typed(request, "search")
    with reading():
        found = search.matching(Segment.objects.prefetch_related("segments"), term)
        shown = paged(request, found, 25)
        counts = {segment.pk: audiences.count(parse(segment.query)) for segment in shown}
        sizes = trends.recent(counts, SPARKLINE_DAYS)
        rows = [(segment, counts[segment.pk], sparkline(sizes[segment.pk])) for segment in shown]
        context = {"page": shown, "rows": rows, "total": chunks.total(), "search": term}
    return page(request, "tags/segments.html", context, "list")


@requires(Right.EDIT)
def pin(request: HttpRequest, pk: int) -> HttpResponse:
    segment = get_object_or_404(Segment, pk=pk)
    if request.method == "POST":
        segments.pin(segment, posted(request, "pinned") == "yes")
    return go_to(request, segment.get_absolute_url())


@requires(Right.COUNT)
def segment_page(request: HttpRequest, pk: int) -> HttpResponse:
    segment = get_object_or_404(Segment, pk=pk)
    context = audience_panel(request, parse(segment.query))
    context |= {"segment": segment, "edit_url": builder_url(segment.query, segment)}
    try:
        unknown_values.check(parse(segment.query))
    except BadQuery as error:  # An earlier release saved it.
        context["warning"] = error.reason
    context["chart"] = chart(trends.recent({pk: context["count"]}, CHART_DAYS)[pk])
    earlier = paged(request, segment.definitions.all()[1:], 5)
    context |= {"page": earlier, "earlier": [(d, builder_url(d.query, segment)) for d in earlier]}
    return render(request, "tags/segment.html", context)


@requires(Right.EDIT)
def save(request: HttpRequest) -> HttpResponse:
    text, old = request.GET.get("q", ""), segment_being_edited(request.GET)
    query = page_query(text, old)
    context: dict[str, Any] = {"segment": old, "fields": request.POST or old}
    if old:
        context |= {"movement": segments.movement(old, query)}
        context |= {"dependants": segments.dependants(old)}
        context["latest"] = Segment.objects.get(pk=old.pk).revision
    else:
        context["count"] = audiences.count(query)

    def act() -> str:
        pk = old.pk if old and "as-new" not in request.POST else None
        name, description = posted(request, "name"), posted(request, "description")
        # Whoever has been shown another's save may replace it, but not one that came later still.
        shown = posted(request, "replaces")
        revision = (
            int(shown) if re.fullmatch("[0-9]{1,9}", shown) else old.revision if old else None
        )
        segment = segments.save(actor_of(request), name, text, description, pk, revision)
        messages.success(request, _("The segment is saved."))
        return segment.get_absolute_url()

    return form_page(request, "tags/save_segment.html", context, act)


@requires(Right.EDIT)
@require_POST
def duplicate(request: HttpRequest, pk: int) -> HttpResponse:
    copy = segments.duplicate(actor_of(request), get_object_or_404(Segment, pk=pk))
    messages.success(request, _("This is the copy. Edit it to change its name or conditions."))
    return go_to(request, copy.get_absolute_url())


@requires(Right.EDIT)
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    segment = get_object_or_404(Segment, pk=pk)

    def act() -> str:
        segments.delete(actor_of(request), segment)
        messages.success(request, _("%s is deleted.") % quoted(segment.name))
        return reverse("segments")

    return form_page(request, "tags/delete.html", {"thing": segment}, act)
