"""Taking an export from a page, following it, and downloading it."""

import hashlib
import re
from dataclasses import replace
from typing import Any

from django import forms
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from accounts import audit
from accounts.access import actor_of, requires
from accounts.roles import Actor, Right
from core.errors import NotFound
from core.web import Text, form_page, paged
from tags import formats
from tags.catalogue import channels
from tags.exports import create, files, incremental, outcomes
from tags.exports.columns import field_of, of_export, without_value
from tags.exports.incremental import ExportOptions, Since
from tags.models import Channel, Export, Tag, random_key
from tags.query import functions, tree
from tags.query.names import name_key
from tags.query.printer import to_text
from tags.segments import audiences
from tags.store.catalogue import parse
from tags.views.audience import asked_query, segment_being_edited
from tags.views.columns import ColumnsForm, TableColumns, offers
from tags.views.links import export_url


class ExportForm(ColumnsForm):
    """The page hides the fields that a format has no use for, so those are ignored."""

    format = Text(parse=lambda name: formats.writable().get(name, formats.default()))
    since = Text(parse=lambda text: Since(text if text in list(Since) else ""))
    mark_sent = forms.BooleanField(required=False)
    split = Text(widget=forms.NumberInput)
    dialog = Text(parse=lambda key: key if re.fullmatch(r"\w{1,16}", key) else "")
    shown = Text()  # A digest of the query that the page showed.

    def clean_split(self) -> int | None:
        if not (text := self.cleaned_data["split"]) or self.cleaned_data["format"].is_bitmap:
            return None
        if not re.fullmatch("[0-9]{1,12}", text):
            cause = _("Write the rows in each file as a whole number, such as 50000.")
            raise forms.ValidationError(cause)
        return int(text)

    def clean(self) -> None:
        if self.cleaned_data["shown"] not in ("", self.initial["shown"]):
            cause = _("The query has changed meanwhile. Check it above, and export again.")
            raise forms.ValidationError(cause)
        if self.cleaned_data["format"].has_columns and not all(self.cleaned_data["column"]):
            cause = _("A column was deleted or converted meanwhile. Check the columns.")
            raise forms.ValidationError(cause)


@requires(Right.EXPORT)
def new_export(request: HttpRequest) -> HttpResponse:
    outcomes.settle()
    earlier, query, options = _subject(request)
    text = options.again.query if options.again else to_text(query)
    digest = hashlib.sha256(f"{options.segment and options.segment.pk} {text}".encode()).hexdigest()
    first: dict[str, Any] = {"dialog": random_key(), "mark_sent": request.GET.get("mark_sent")}
    gone: list[str] = []
    if earlier and request.method != "POST":
        wanted, gone = of_export(earlier)
        first |= {"format": earlier.format, "split": earlier.rows_per_file, "since": options.since}
        first["column"] = [*map(field_of, wanted)]
    elif request.method != "POST":
        first["column"] = [*map(field_of, TableColumns.asked(request.GET, options.segment).wanted)]
    form = ExportForm(
        request.POST if request.method == "POST" else first, initial={"shown": digest}
    )
    form.is_valid()  # Even a faulty form is drawn from its cleaned values.
    fields, format = form.cleaned_data, form.cleaned_data["format"]
    chosen = {name: fields[name] for name in ("since", "mark_sent", "dialog")}
    options = replace(options, rows_per_file=fields.get("split"), **chosen)
    context = {"formats": formats.writable().values(), "format": format, "options": options}
    context |= {"text": text, "gone": gone, "last": incremental.last_of(options.segment)}
    context |= {"sizes": incremental.sizes(query, replace(options, mark_sent=False))}
    context |= {"suppressing": Tag.objects.filter(suppress=True).exists()}
    if Channel.objects.filter(tags__suppress=True).exists():
        context["channels"] = {name_key(name): name for name in channels.offered()}
    conditions = parse(options.segment.query) if options.segment else query
    context |= offers(fields["column"], query=conditions) | _blanks(query, options, fields)

    def act() -> str:
        columns = fields["column"] if format.has_columns else []
        return export_url(create.start(actor_of(request), query, format, columns, options))

    return form_page(request, "exports/new.html", context, act, form)


def _subject(request: HttpRequest) -> tuple[Export | None, tree.Query, ExportOptions]:
    """The export that is taken again, if any, and whom the dialog is about."""
    earlier = None
    if number := request.GET.get("again", "").strip():
        earlier = incremental.find(int(number) if re.fullmatch("[0-9]{1,18}", number) else 0)
    query, options = incremental.retake(earlier) if earlier else _asked(request)
    channel = request.GET.get("channel", earlier.channel if earlier else "").strip()
    return earlier, query, replace(options, channel=channel and channels.key_of(channel))


def _asked(request: HttpRequest) -> tuple[tree.Query, ExportOptions]:
    """A query is exported as it is given, even beside the segment that the builder is editing."""
    if "q" in request.GET:
        query = asked_query(request)
    elif saved := segment_being_edited(request.GET):
        query = functions.InSegment(saved.name)
    else:
        raise NotFound(_("This segment has been deleted."))
    query, segment = incremental.segment_in(query)
    return query, ExportOptions(segment, title=_title(query))


def _title(query: tree.Query) -> str:
    """It names the file, so that a holdout is not taken for its audience."""
    if isinstance(query, functions.InHoldout):
        return (_("Holdout of %s") % query.name)[:255]
    return query.name if isinstance(query, functions.InSnapshot | tree.HasTag) else ""


@requires(Right.EXPORT)
def blanks(request: HttpRequest) -> HttpResponse:
    """Part of the dialog, for the users and columns that are ticked in it now."""
    _earlier, query, options = _subject(request)
    fields = ExportForm(request.GET, initial={"shown": ""})
    fields.is_valid()
    return render(request, "exports/new.html#blanks", _blanks(query, options, fields.cleaned_data))


def _blanks(query: tree.Query, options: ExportOptions, fields: dict[str, Any]) -> dict[str, Any]:
    since = fields["since"] if options.segment else Since.EVERYONE
    taken = replace(options, since=since, mark_sent=False).narrowed(query)
    lacking = without_value(taken, [*filter(None, fields["column"])], options.channel)
    counts = audiences.count_each([*lacking.values()]).counts if lacking else []
    return {"blanks": list(zip(lacking, counts, strict=True))}


@requires(Right.EXPORT)
def export_list(request: HttpRequest) -> HttpResponse:
    outcomes.settle()
    page = paged(request, Export.objects.order_by("-pk"))
    return render(request, "exports/exports.html", {"page": page})


@requires(Right.EXPORT)
def export_page(request: HttpRequest, pk: int) -> HttpResponse:
    outcomes.settle()
    export = get_object_or_404(Export.objects.select_related("job"), pk=pk)
    path = files.path_of(export)
    context: dict[str, Any] = {"export": export, "job": export.job, "days": files.KEEP.days}
    context["columns"], context["gone"] = of_export(export)
    if export.since and export.segment and not export.count:
        context["before"] = incremental.last_of(export.segment, before=export)
    if export.state == Export.State.DONE and path.exists() and not export.withdrawn:
        context |= {"name": files.download_name(export), "bytes": path.stat().st_size}
        context["withheld"] = files.suppressed_in(export)
    return render(request, "exports/export.html", context)


@requires(Right.EXPORT)
def download(request: HttpRequest, pk: int) -> FileResponse:
    return file_response(actor_of(request), get_object_or_404(Export, pk=pk))


def file_response(actor: Actor, export: Export) -> FileResponse:
    file = files.opened(export)
    details = {"users": export.count, "text_columns": export.text_columns}
    audit.record(actor, "downloaded", export=export.pk, **details)
    return FileResponse(file, as_attachment=True, filename=files.download_name(export))
