"""The import pages: choosing a file, then one page that goes from preview to result."""

from dataclasses import replace
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from config.accounts.access import actor_of, requires
from config.accounts.roles import Actor, Right
from config.errors import Refusal
from config.jobs.models import Job
from config.web import form_page, go_to, posted
from tags.imports import existing, forms, summaries, uploads
from tags.imports.options import ASK, Options
from tags.imports.undone import undoing_of
from tags.models import Kind, Upload
from tags.query.printer import spelled
from tags.views.links import builder_url

_RECENT = 10
_CONDITIONS = {Kind.TAG: "%s", Kind.ATTRIBUTE: "%s IS SET", Kind.EVENT: "did(%s)"}


@requires(Right.EDIT)
def new_import(request: HttpRequest) -> HttpResponse:
    def act() -> str:
        if "file" not in request.FILES:
            raise Refusal(_("Choose a file first."))
        upload = uploads.receive(actor_of(request), request.FILES.getlist("file")[0])
        return reverse("upload", args=[upload.key])

    latest = Upload.objects.select_related("job").order_by("-pk")[:_RECENT]
    recent = [(upload, undoing_of(upload)) for upload in latest]
    context = {"recent": recent, "limit": settings.BITSIFT_MAX_UPLOAD_BYTES}
    return form_page(request, "imports/new.html", context, act)


@requires(Right.EDIT)
def upload_page(request: HttpRequest, key: str) -> HttpResponse:
    upload = uploads.find(key)
    if request.method == "POST":
        options = forms.read(request.POST, Options(**upload.options))
        if "afresh" in request.POST:
            uploads.choose(upload, Options(tags=ASK))
        elif "start" in request.POST and forms.was_shown(posted(request, "seen"), options):
            uploads.start(upload, options, actor_of(request))
        else:
            uploads.choose(upload, options)
            if "start" in request.POST and not upload.job:
                note = _(
                    "Nothing is imported yet: your last edit changes what the import does. Check"
                    " the preview, and press Import again."
                )
                messages.warning(request, note)
        return redirect("upload", key)
    template, context = _stage(upload, actor_of(request))
    return render(request, template, context | {"upload": upload})


@requires(Right.EDIT)
@require_POST
def discard(request: HttpRequest, key: str) -> HttpResponse:
    uploads.discard(uploads.find(key))
    return go_to(request, reverse("import"))


@requires(Right.EDIT)
@require_POST
def cancel(request: HttpRequest, key: str) -> HttpResponse:
    uploads.cancel(uploads.find(key))
    return go_to(request, reverse("upload", args=[key]))


@requires(Right.EDIT)
def rejected_rows(request: HttpRequest, key: str) -> FileResponse:
    path = uploads.rejected_rows(uploads.find(key), actor_of(request))
    return FileResponse(path.open("rb"), as_attachment=True, filename="rejected.csv")


def _stage(upload: Upload, actor: Actor) -> tuple[str, dict[str, Any]]:
    if upload.job and upload.job.state == Job.State.DONE:
        summary = summaries.from_result(upload.job.result)
        for effect in summary["effects"]:
            effect["url"] = builder_url(_CONDITIONS[effect["kind"]] % spelled(effect["name"]))
        return "imports/result.html", {"summary": summary, "undone": undoing_of(upload)}
    for job in (upload.job, upload.preview):
        if job and job.active:
            return "imports/working.html", {"job": job}
    summary = uploads.preview_of(upload)
    options = replace(Options(**summary["options"]), as_before=False)
    forbidden = bool(summary["unsuppressed"]) and not actor.can(Right.ADMIN)
    controls = forms.controls(options, summary, upload.file_name)
    as_table = controls["read_as"] == "table" and not options.retire_absent
    return "imports/preview.html", {
        "summary": summary,
        "forbidden": forbidden,
        "only_ids": as_table and len(summary["columns"]) == 1 and not summary["effects"],
        "near_tag": options.tag and existing.near_tag(options.tag),
        **controls,
    }


urlpatterns = [
    path("import/", new_import, name="import"),
    path("import/<slug:key>/", upload_page, name="upload"),
    path("import/<slug:key>/discard/", discard, name="discard-upload"),
    path("import/<slug:key>/cancel/", cancel, name="cancel-import"),
    path("import/<slug:key>/rejected/", rejected_rows, name="rejected-rows"),
]
