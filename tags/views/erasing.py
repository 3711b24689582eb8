"""Erasing users. The form says first how many, and which files go with them."""

from hashlib import sha256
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
from config.errors import Refusal, TooLarge
from config.web import form_page, posted, typed
from tags import pasted
from tags.erasure import erasing, finishing, listed
from tags.imports.options import Options
from tags.imports.problems import Problem
from tags.models import Receipt, random_key
from tags.models.erasures import Erasure
from tags.store.ids import clean_id
from tags.store.lock import writing

MAX_IDS = 50_000  # They travel in the form, and are erased while the page waits.


@requires(Right.ADMIN)
def erase(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = {
        "ids": request.POST.get("ids", typed(request, "id")),
        "id_column": posted(request, "id_column"),
        "unfinished": finishing.unfinished(),
    }

    def act() -> str | None:
        if "confirm" in request.POST:
            return _confirmed(request)
        if "back" in request.POST:
            return None
        file = request.FILES.get("file")
        wanted, notes = _read(file, context["id_column"]) if file else ([], [])
        if context["ids"].strip() or not file:
            wanted += pasted.ids_in(context["ids"])
        if len(wanted) > MAX_IDS:
            raise TooLarge(
                _("This page erases %s IDs at a time. For more, use `bitsift erase --file`.")
                % f"{MAX_IDS:,}"
            )
        context.update(
            erasure=erasing.preview(wanted), wanted=wanted, notes=notes, key=random_key()
        )
        return None

    return form_page(request, "tags/erase.html", context, act)


def _confirmed(request: HttpRequest) -> str:
    """Sent again, as by a double click, it gives the first answer. Returns where to go next."""
    counted = posted(request, "counted")
    plan = erasing.preview([clean_id(line) for line in counted.split("\n")])
    key = sha256((posted(request, "key") or random_key()).encode()).hexdigest()
    with writing():
        if not (receipt := Receipt.objects.filter(key=key).first()):
            change = erasing.carry_out(actor_of(request), plan).change
            receipt = Receipt.objects.create(key=key, answer=[change, plan.users])
    change, users = receipt.answer
    if Erasure.objects.filter(change=change).exists():
        return reverse("erase")  # Which says what is left to do.
    messages.success(request, _("Users erased: %s.") % f"{users:,}")
    return reverse("user")


def _read(file: UploadedFile, id_column: str) -> tuple[list[str], list[str]]:
    with scratch.folder() as folder:
        path = folder / FileSystemStorage(folder).save("ids", file)
        try:
            return listed.ids_in(path, Options(id_column=id_column), file.name or "")
        except Refusal as refusal:
            if not isinstance(problem := refusal.__context__, Problem):
                raise
            advice = _("Name its ID column here, or save the IDs as a list, one a line.")
            raise Refusal(f"{problem.cause} {advice}") from None  # In place of a command's flag.
