"""Segments and the record of exports in Django's admin site. They are edited on our own pages."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.helpers import ActionForm
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import MAX_URL_REDIRECT_LENGTH
from django.utils.text import Truncator, format_lazy
from django.utils.translation import gettext_lazy as _

from accounts.access import actor_of
from core.errors import Refusal
from tags import formats
from tags.exports import create, outcomes
from tags.exports.incremental import ExportOptions
from tags.formats import Format
from tags.models import Export, Segment
from tags.query import functions, tree
from tags.query.printer import to_text
from tags.segments import audiences
from tags.store.catalogue import parse
from tags.views.exports import file_response
from tags.views.links import export_url

_LISTED = ("at", "actor", "via", "query", "format", "count", "state")


class ReadOnly(admin.ModelAdmin):
    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    @admin.display(description=_("query"), ordering="query")
    def query_start(self, row: Segment | Export) -> str:
        return Truncator(row.query).chars(200)


def _anyone_in(segments: QuerySet[Segment]) -> tree.Query:
    """Spelled out, so that the record still says who was meant after a segment changes."""
    return tree.joined(tree.Joiner.OR, [parse(segment.query) for segment in segments])


def _export_action(format: Format) -> Callable[..., HttpResponseBase | None]:
    @admin.action(description=format_lazy(_("Export their users as {}"), format.export_label))
    def action(
        modeladmin: admin.ModelAdmin, request: HttpRequest, segments: QuerySet[Segment]
    ) -> HttpResponseBase | None:
        title = " + ".join(segment.name for segment in segments)[:255]
        alone, mark_sent = segments[0] if len(segments) == 1 else None, "mark_sent" in request.POST
        try:
            if mark_sent and not alone:
                raise Refusal(_("Mark the users of one segment at a time as sent."))
            options = ExportOptions(alone, mark_sent=mark_sent, title=title)
            export = create.start(actor_of(request), _anyone_in(segments), format, (), options)
        except Refusal as refusal:
            messages.error(request, str(refusal))
            return None
        if export.job:
            return redirect(export_url(export))
        return file_response(actor_of(request), export)

    action.__name__ = f"export_{format.extension}"
    return action


class MarkSentForm(ActionForm):
    # Django sets the fields of this form side by side with no gap, hence the wide space.
    mark_sent = forms.BooleanField(
        label=format_lazy("\u2003{}", _("Mark them as sent")), required=False
    )


@admin.register(Segment)
class SegmentAdmin(ReadOnly):
    list_display = ["name", "users", "exportable", "query_start", "updated_by", "updated_at"]
    list_per_page = 25
    fields = ["name", "users", "query", "description", "updated_by", "updated_at"]
    search_fields = ["name"]
    action_form = MarkSentForm

    @property
    def actions(self) -> list[Any]:  # type: ignore[override]
        return [*map(_export_action, formats.writable().values()), "export_with_columns"]

    @admin.display(description=_("users"))
    def users(self, segment: Segment) -> str:
        return f"{audiences.count(parse(segment.query)):,}"

    @admin.display(description=_("exportable"))
    def exportable(self, segment: Segment) -> str:
        return f"{audiences.count(tree.exportable(parse(segment.query))):,}"

    @admin.action(description=_("Export their users with more columns…"))
    def export_with_columns(
        self, request: HttpRequest, segments: QuerySet[Segment]
    ) -> HttpResponseBase:
        if len(segments) == 1:
            asked = {"segment": segments[0].pk, "mark_sent": request.POST.get("mark_sent", "")}
            return redirect(reverse("new-export", query=asked))
        url = reverse("new-export", query={"q": to_text(_anyone_in(segments))})
        if len(url) > MAX_URL_REDIRECT_LENGTH:  # As with a pasted list of addresses.
            named = [functions.InSegment(segment.name) for segment in segments]
            url = reverse("new-export", query={"q": to_text(tree.joined(tree.Joiner.OR, named))})
        return redirect(url)


@admin.register(Export)
class ExportAdmin(ReadOnly):
    list_display = ["query_start" if field == "query" else field for field in _LISTED]
    fields = (*_LISTED, "suppressed", "title", "columns")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Export]:
        outcomes.settle()
        return super().get_queryset(request)
