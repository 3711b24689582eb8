"""Erasing users. The form says how many before it does."""

from typing import Any

from django.contrib import messages
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from config import scratch
from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.errors import TooLarge
from config.web import form_page, posted, typed
from tags import tagging
from tags.erasure import erasing, listed
from tags.store.ids import clean_id

MAX_IDS = 50_000  # They travel in the form, and are erased while the page waits.


@requires(Right.ADMIN)
def erase(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = {
        "ids": request.POST.get("ids", typed(request, "id")),
        "id_column": posted(request, "id_column"),
    }

    def act() -> str | None:
        if "confirm" in request.POST:
            wanted = [clean_id(line) for line in posted(request, "counted").split("\n")]
            erasure = erasing.erase(actor_of(request), wanted)
            messages.success(request, _("Users erased: %s.") % f"{erasure.users:,}")
            return reverse("user")
        if "back" in request.POST:
            return None
        file = request.FILES.get("file")
        wanted, notes = _read(file, context["id_column"]) if file else ([], [])
        if context["ids"].strip() or not file:
            wanted += tagging.pasted_ids(context["ids"])
        if len(wanted) > MAX_IDS:
            raise TooLarge(
                _("This page erases %s IDs at a time. For more, use `bitsift erase --file`.")
                % f"{MAX_IDS:,}"
            )
        context.update(erasure=erasing.preview(wanted), wanted=wanted, notes=notes)
        return None

    return form_page(request, "tags/erase.html", context, act)


def _read(file: UploadedFile, id_column: str) -> tuple[list[str], list[str]]:
    with scratch.folder() as folder:
        path = folder / FileSystemStorage(folder).save("ids", file)
        return listed.ids_in(path, id_column, file.name or "")
