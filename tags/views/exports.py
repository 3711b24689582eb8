"""Taking an export from a page, following it, and downloading it."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.datastructures import MultiValueDict
from django.utils.translation import gettext as _

from config.accounts import audit
from config.accounts.access import actor_of, requires
from config.accounts.roles import Actor, Right
from config.errors import NotFound, Refusal
from config.web import form_page, paged, posted, typed
from tags import search
from tags.exports import files, sending
from tags.exports.columns import Mask, Wanted, mask, masks
from tags.exports.formats import FORMATS
from tags.exports.sending import Sending, Since
from tags.models import Export, Segment, Tag
from tags.query import tree
from tags.store.catalogue import parse
from tags.targets import tags_and_attributes
from tags.views.links import export_url
from tags.views.subjects import segment_being_edited

_COLUMNS_OFFERED = 40
_MASKS_OFFERED = 10
_MASK_OF = "mask:"


class Offer(NamedTuple):
    """A column's checkbox."""

    value: str
    name: str
    note: str
    wanted: Wanted


@requires(Right.EXPORT)
def new_export(request: HttpRequest) -> HttpResponse:
    segment, again = segment_being_edited(request.GET), _taken_again(request)
    fields = request.POST or MultiValueDict(again.form if again else {})
    text, title = request.GET.get("q", ""), ""
    if again:
        # What was new then is no longer new, so it can only be the same users again.
        segment = None if again.since else Segment.objects.filter(pk=again.segment_id or 0).first()
        text, title = again.query, again.title
    query = parse(segment.query if segment else text)
    if not (segment or again):
        query, segment = sending.segment_in(query)
        title = _title(query)
    since = fields.get("since", "") if segment else ""
    how = Sending(
        segment,
        Since(since if since in list(Since) else ""),
        again=again if again and again.since else None,
        form={name: fields.getlist(name) for name in ("format", "column", "split")},
    )
    format = FORMATS.get(str(fields.get("format")), FORMATS["csv"])
    chosen = _chosen_columns(fields.getlist("column"))
    context = {"formats": FORMATS.values(), "format": format, "fields": fields, "how": how}
    context |= {"chosen": chosen, "offered": _offered_columns(chosen, "")}
    context |= {"sizes": sending.sizes(query, how)}
    context |= {"suppressing": Tag.objects.filter(suppress=True).exists()}

    def act() -> str:
        # The form hides what a format has no use for.
        columns = [offer.wanted for offer in chosen if format.has_columns]
        split = replace(how, rows_per_file=None if format.is_bitmap else _rows_per_file(request))
        export = files.start(
            actor_of(request), query, format, columns, str(segment or title), split
        )
        return export_url(export)

    return form_page(request, "tags/new_export.html", context, act)


def _title(query: tree.Query) -> str:
    """It names the file, so that a holdout is not taken for its audience."""
    if isinstance(query, tree.InHoldout):
        return (_("Holdout of %s") % query.name)[:255]
    return query.name if isinstance(query, tree.InSnapshot | tree.HasTag) else ""


def _taken_again(request: HttpRequest) -> Export | None:
    if not (pk := typed(request, "again")):
        return None
    export = get_object_or_404(Export, pk=pk if re.fullmatch("[0-9]{1,18}", pk) else 0)
    listed = export.withdrawn and sending.users_in(export)  # Without those who were erased.
    if export.since and not (listed or files.path_of(export).exists()):
        raise NotFound(_("Who was in this export is no longer known."))
    return export


def _rows_per_file(request: HttpRequest) -> int | None:
    text = posted(request, "split")
    if text and not re.fullmatch("[0-9]{1,12}", text):
        raise Refusal(_("Write the rows in each file as a whole number, such as 50000."))
    return int(text) if text else None


@requires(Right.EXPORT)
def columns(request: HttpRequest) -> HttpResponse:
    chosen = _chosen_columns(request.GET.getlist("column"))
    context = {"chosen": chosen, "offered": _offered_columns(chosen, typed(request, "search"))}
    return render(request, "tags/new_export.html#columns", context)


def _offer(wanted: Wanted) -> Offer:
    if isinstance(wanted, Mask):
        bits = ", ".join(f"{1 << bit} {tag.name}" for bit, tag in enumerate(wanted.tags))
        return Offer(f"{_MASK_OF}{wanted.name}", wanted.name, _("mask: %s") % bits, wanted)
    kind = wanted.get_holds_display() or wanted.get_kind_display()
    return Offer(str(wanted.pk), wanted.name, kind, wanted)


def _chosen_columns(values: list[str]) -> list[Offer]:
    found = tags_and_attributes().in_bulk([int(v) for v in values if v.isdecimal() and len(v) < 19])
    known: dict[str, Wanted] = {str(pk): target for pk, target in found.items()}
    known |= {v: mask(v.removeprefix(_MASK_OF)) for v in values if v.startswith(_MASK_OF)}
    return [_offer(known[value]) for value in dict.fromkeys(values) if value in known]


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
    return render(
        request, "tags/exports.html", {"page": paged(request, Export.objects.order_by("-pk"))}
    )


@requires(Right.EXPORT)
def export_page(request: HttpRequest, pk: int) -> HttpResponse:
    export = get_object_or_404(Export.objects.select_related("job"), pk=pk)
    path = files.path_of(export)
    context: dict[str, Any] = {"export": export, "job": export.job, "days": files.KEEP.days}
    if path.exists() and not export.withdrawn:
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
