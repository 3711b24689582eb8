"""The import pages: choosing a file, then one page that goes from preview to result."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.errors import Refusal
from config.jobs.models import Job
from config.web import form_page, go_to, posted
from tags.imports import forms, summaries, uploads
from tags.imports.options import Options
from tags.models import Kind, Upload
from tags.query.printer import spelled
from tags.views.links import builder_url

_RECENT = 10


@requires(Right.EDIT)
def new_import(request: HttpRequest) -> HttpResponse:
    def act() -> str:
        if "file" not in request.FILES:
            raise Refusal(_("Choose a file first."))
        upload = uploads.receive(actor_of(request), request.FILES.getlist("file")[0])
        return reverse("upload", args=[upload.key])

    recent = Upload.objects.select_related("job").defer("job__result").order_by("-pk")[:_RECENT]
    context = {"recent": recent, "limit": settings.BITSIFT_MAX_UPLOAD_BYTES}
    return form_page(request, "imports/new.html", context, act)


@requires(Right.EDIT)
def upload_page(request: HttpRequest, key: str) -> HttpResponse:
    upload = uploads.find(key)
    if request.method == "POST":
        options = forms.read(request.POST, Options(**upload.options))
        if "start" in request.POST and posted(request, "seen") == forms.fingerprint(options):
            uploads.start(upload, options, actor_of(request))
        else:
            uploads.choose(upload, options)
        return redirect("upload", key)
    template, context = _stage(upload)
    return render(request, template, context | {"upload": upload})


@requires(Right.EDIT)
@require_POST
def discard(request: HttpRequest, key: str) -> HttpResponse:
    uploads.discard(uploads.find(key))
    return go_to(request, reverse("import"))


def _stage(upload: Upload) -> tuple[str, dict[str, Any]]:
    if upload.job and upload.job.state == Job.State.DONE:
        summary = summaries.from_result(upload.job.result)
        for effect in summary["effects"]:
            condition = "%s" if effect["kind"] == Kind.TAG else "%s IS SET"
            effect["url"] = builder_url(condition % spelled(effect["name"]))
        return "imports/result.html", {"summary": summary}
    for job in (upload.job, upload.preview):
        if job and job.active:
            return "imports/working.html", {"job": job}
    summary = uploads.preview_of(upload)
    controls = forms.controls(Options(**upload.options), summary, upload.file_name)
    return "imports/preview.html", {"summary": summary, **controls}


urlpatterns = [
    path("import/", new_import, name="import"),
    path("import/<slug:key>/", upload_page, name="upload"),
    path("import/<slug:key>/discard/", discard, name="discard-upload"),
]
