"""Taking an export from a page, following it, and downloading it."""

import hashlib
import re
from dataclasses import replace
from typing import Any, NamedTuple

from django.http import FileResponse, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from config.accounts import audit
from config.accounts.access import actor_of, requires
from config.accounts.roles import Actor, Right
from config.errors import Conflict, NotFound, Refusal
from config.web import form_page, paged, posted, typed
from tags import search
from tags.exports import files, outcomes, retaking, sending
from tags.exports.columns import Mask, Wanted, field_of, from_field, masks, of_export
from tags.exports.formats import FORMATS
from tags.exports.sending import Sending, Since
from tags.models import Export, Tag, random_key
from tags.query import tree
from tags.query.printer import to_text
from tags.targets import tags_and_attributes
from tags.views.links import export_url
from tags.views.subjects import asked_query, segment_being_edited

_COLUMNS_OFFERED = 40
_MASKS_OFFERED = 10


class Offer(NamedTuple):
    """A column's checkbox."""

    value: str
    name: str
    note: str
    wanted: Wanted


@requires(Right.EXPORT)
def new_export(request: HttpRequest) -> HttpResponse:
    outcomes.settle()
    number = typed(request, "again")
    earlier = (
        retaking.find(int(number) if re.fullmatch("[0-9]{1,18}", number) else 0) if number else None
    )
    query, how, title = retaking.plan(earlier) if earlier else _asked(request)
    text = how.again.query if how.again else to_text(query)
    posting = request.method == "POST"
    fields, gone = (request.POST, []) if posting else _first_fields(request, earlier, how)
    how = replace(
        how,
        since=Since(since if (since := fields.get("since", "")) in list(Since) else ""),
        mark_sent=bool(fields.get("mark_sent")),
        dialog=dialog if re.fullmatch(r"\w{1,16}", dialog := fields.get("dialog", "")) else "",
    )
    format = FORMATS.get(str(fields.get("format")), FORMATS["csv"])
    wanted = [*map(from_field, dict.fromkeys(fields.getlist("column")))]
    chosen = [*map(_offer, filter(None, wanted))]
    shown = hashlib.sha256(f"{how.segment and how.segment.pk} {text}".encode()).hexdigest()
    context = {"formats": FORMATS.values(), "format": format, "fields": fields, "how": how}
    context |= {"chosen": chosen, "offered": _offered_columns(chosen, ""), "gone": gone}
    context |= {"text": text, "shown": shown, "last": sending.last_of(how.segment)}
    context |= {"sizes": sending.sizes(query, replace(how, mark_sent=False))}
    context |= {"suppressing": Tag.objects.filter(suppress=True).exists()}

    def act() -> str:
        if fields.get("shown", shown) != shown:
            raise Conflict(_("The query has changed meanwhile. Check it above, and export again."))
        # The form hides what a format has no use for.
        if format.has_columns and not all(wanted):
            raise Conflict(_("A column was deleted or converted meanwhile. Check the columns."))
        columns = [offer.wanted for offer in chosen if format.has_columns]
        split = replace(how, rows_per_file=None if format.is_bitmap else _rows_per_file(request))
        return export_url(files.start(actor_of(request), query, format, columns, title, split))

    return form_page(request, "tags/new_export.html", context, act)


def _asked(request: HttpRequest) -> tuple[tree.Query, Sending, str]:
    """A query is exported as it is given, even beside the segment that the builder is editing."""
    if "q" in request.GET:
        query = asked_query(request)
    elif saved := segment_being_edited(request.GET):
        query = tree.InSegment(saved.name)
    else:
        raise NotFound(_("This segment has been deleted."))
    query, segment = sending.segment_in(query)
    return query, Sending(segment), str(segment or _title(query))


def _first_fields(
    request: HttpRequest, earlier: Export | None, how: Sending
) -> tuple[QueryDict, list[str]]:
    """What the dialog opens with, and the names of an earlier export's columns that are gone."""
    fields, gone = QueryDict(mutable=True), list[str]()
    fields.update({"dialog": random_key(), "mark_sent": typed(request, "mark_sent")})
    if earlier:
        wanted, gone = of_export(earlier)
        fields.setlist("column", [*map(field_of, wanted)])
        fields.update({"format": earlier.format, "split": str(earlier.rows_per_file or "")})
        fields.update({"since": how.since})
    return fields, gone


def _title(query: tree.Query) -> str:
    """It names the file, so that a holdout is not taken for its audience."""
    if isinstance(query, tree.InHoldout):
        return (_("Holdout of %s") % query.name)[:255]
    return query.name if isinstance(query, tree.InSnapshot | tree.HasTag) else ""


def _rows_per_file(request: HttpRequest) -> int | None:
    text = posted(request, "split")
    if text and not re.fullmatch("[0-9]{1,12}", text):
        raise Refusal(_("Write the rows in each file as a whole number, such as 50000."))
    return int(text) if text else None


@requires(Right.EXPORT)
def columns(request: HttpRequest) -> HttpResponse:
    wanted = map(from_field, dict.fromkeys(request.GET.getlist("column")))
    chosen = [*map(_offer, filter(None, wanted))]
    context = {"chosen": chosen, "offered": _offered_columns(chosen, typed(request, "search"))}
    return render(request, "tags/new_export.html#columns", context)


def _offer(wanted: Wanted) -> Offer:
    if isinstance(wanted, Mask):
        bits = ", ".join(f"{1 << bit} {tag.name}" for bit, tag in enumerate(wanted.tags))
        return Offer(field_of(wanted), wanted.name, _("mask: %s") % bits, wanted)
    kind = wanted.get_holds_display() or wanted.get_kind_display()
    return Offer(field_of(wanted), wanted.name, kind, wanted)


def _offered_columns(chosen: list[Offer], term: str) -> list[Offer]:
    others = tags_and_attributes().exclude(
        pk__in=[offer.value for offer in chosen if offer.value.isdecimal()]
    )
    found = list(search.matching(others, term, "kind")[:_COLUMNS_OFFERED])
    offers = map(_offer, [*found, *masks(term, _MASKS_OFFERED)])
    taken = {offer.value for offer in chosen}
    return [offer for offer in offers if offer.value not in taken]


@requires(Right.EXPORT)
def export_list(request: HttpRequest) -> HttpResponse:
    outcomes.settle()
    return render(
        request, "tags/exports.html", {"page": paged(request, Export.objects.order_by("-pk"))}
    )


@requires(Right.EXPORT)
def export_page(request: HttpRequest, pk: int) -> HttpResponse:
    outcomes.settle()
    export = get_object_or_404(Export.objects.select_related("job"), pk=pk)
    path = files.path_of(export)
    context: dict[str, Any] = {"export": export, "job": export.job, "days": files.KEEP.days}
    context["columns"], context["gone"] = of_export(export)
    if export.since and export.segment and not export.count:
        context["before"] = sending.last_of(export.segment, before=export)
    if export.state == Export.State.DONE and path.exists() and not export.withdrawn:
        context |= {"name": files.download_name(export), "bytes": path.stat().st_size}
        context["withheld"] = sending.suppressed_in(export)
    return render(request, "tags/export.html", context)


@requires(Right.EXPORT)
def download(request: HttpRequest, pk: int) -> FileResponse:
    return file_response(actor_of(request), get_object_or_404(Export, pk=pk))


def file_response(actor: Actor, export: Export) -> FileResponse:
    file = files.opened(export)
    audit.record(actor, "downloaded", export=export.pk, users=export.count)
    return FileResponse(file, as_attachment=True, filename=files.download_name(export))
