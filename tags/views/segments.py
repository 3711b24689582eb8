"""The pages of segments."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts import staff
from accounts.access import actor_of, requires
from accounts.roles import Right
from core.database import reading
from core.errors import quoted
from core.web import Form, Text, form_page, go_to, paged, search_term, whole_number
from tags.catalogue import search
from tags.models import Segment
from tags.segments import audiences, locks, ownership, saved, trends
from tags.store import chunks, unknown_values
from tags.store.catalogue import BadQuery, parse
from tags.store.lock import writing
from tags.store.names import clean_name
from tags.views.audience import audience_panel, page_query, segment_being_edited
from tags.views.charts import CHART_DAYS, SPARKLINE_DAYS, size_chart, sparkline
from tags.views.columns import TableColumns
from tags.views.links import builder_url


class ListForm(Form):
    show = Text()


@requires(Right.COUNT)
def segment_list(request: HttpRequest) -> HttpResponse:
    term, show = search_term(request), ListForm.read(request.GET)["show"]
    with reading():
        lists = {
            "mine": Segment.current().filter(owner=actor_of(request).name),
            "unused": ownership.unused(),
            "archived": Segment.objects.filter(archived=True),
        }
        show = show if show in lists else ""
        found = search.matching(
            lists.get(show, Segment.current()).prefetch_related("segments", "deliveries"), term
        )
        shown = paged(request, found, 25)
        counts = {segment.pk: audiences.count(parse(segment.query)) for segment in shown}
        sizes = trends.recent(counts, SPARKLINE_DAYS)
        rows = [(segment, counts[segment.pk], sparkline(sizes[segment.pk])) for segment in shown]
        context = {"page": shown, "rows": rows, "total": chunks.total(), "search": term}
    context |= {"show": show, "keep": {"show": show}, "unused_days": ownership.UNUSED_AFTER.days}
    return render(request, "segments/segments.html", context)


@requires(Right.EDIT)
def pin(request: HttpRequest, pk: int) -> HttpResponse:
    segment = get_object_or_404(Segment, pk=pk)
    if request.method == "POST":
        saved.pin(segment, request.POST.get("pinned") == "yes")
    return go_to(request, segment.get_absolute_url())


@requires(Right.COUNT)
def segment_page(request: HttpRequest, pk: int) -> HttpResponse:
    segment = get_object_or_404(Segment, pk=pk)
    columns = TableColumns.of(segment).seen_by(request)
    context = audience_panel(request, parse(segment.query), columns=columns.wanted)
    context |= {"columns": columns, "columns_url": reverse("segment-columns", args=[pk])}
    context |= {"segment": segment, "edit_url": builder_url(segment.query, segment)}
    context["obstacle"] = locks.obstacle(actor_of(request), segment)
    try:
        unknown_values.check(parse(segment.query))
    except BadQuery as error:  # An earlier release saved it.
        context["warning"] = error.reason
    context["chart"] = size_chart(trends.recent({pk: context["count"]}, CHART_DAYS)[pk])
    earlier = paged(request, segment.definitions.all()[1:], 5)
    context |= {"page": earlier, "earlier": [(d, builder_url(d.query, segment)) for d in earlier]}
    return render(request, "segments/segment.html", context)


class SegmentForm(Form):
    name = Text(parse=clean_name)
    description = Text()
    # Whoever has been shown another's revision may replace it, but not one that came later still.
    replaces = Text(parse=whole_number)


@requires(Right.EDIT)
def save(request: HttpRequest) -> HttpResponse:
    text, old = request.GET.get("q", ""), segment_being_edited(request.GET)
    query = page_query(request, text, old)
    context: dict[str, Any] = {"segment": old}
    form = SegmentForm.of(
        request, initial=old and {"name": old.name, "description": old.description}
    )
    if old:
        context |= {"movement": saved.movement(old, query), "dependants": old.dependants()}
        context["latest"] = Segment.objects.get(pk=old.pk).revision
        context["obstacle"] = locks.obstacle(actor_of(request), old)
    else:
        context["count"] = audiences.count(query)

    def act() -> str:
        pk = old.pk if old and "as-new" not in request.POST else None
        name, description, replaces = (form.cleaned_data[field] for field in form.fields)
        revision = old.revision if old and replaces is None else replaces
        with writing():
            segment = saved.save(actor_of(request), name, text, description, pk, revision)
            if not pk or "column" in request.GET:
                TableColumns.asked(request.GET, old).remember(segment)
        messages.success(request, _("The segment is saved."))
        return segment.get_absolute_url()

    return form_page(request, "segments/save.html", context, act, form)


class OwnershipForm(Form):
    owner = Text(parse=clean_name)
    locked = forms.BooleanField(required=False)
    archived = forms.BooleanField(required=False)


@requires(Right.EDIT)
def own(request: HttpRequest, pk: int) -> HttpResponse:
    segment = get_object_or_404(Segment, pk=pk)
    form = OwnershipForm.of(request, initial=vars(segment))

    def act() -> str:
        ownership.change(actor_of(request), segment, **form.cleaned_data)
        messages.success(request, _("The segment is saved."))
        return segment.get_absolute_url()

    return form_page(request, "segments/ownership.html", {"editors": staff.editors()}, act, form)


@requires(Right.EDIT)
@require_POST
def duplicate(request: HttpRequest, pk: int) -> HttpResponse:
    copy = saved.duplicate(actor_of(request), get_object_or_404(Segment, pk=pk))
    messages.success(request, _("This is the copy. Edit it to change its name or conditions."))
    return go_to(request, copy.get_absolute_url())


@requires(Right.EDIT)
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    segment = get_object_or_404(Segment, pk=pk)

    def act() -> str:
        saved.delete(actor_of(request), segment)
        messages.success(request, _("%s is deleted.") % quoted(segment.name))
        return reverse("segments")

    return form_page(request, "catalogue/delete.html", {"thing": segment}, act)
