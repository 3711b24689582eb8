"""Erasing users. The form says first how many, and which files go with them."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.files.storage import FileSystemStorage
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Right
from core import scratch
from core.errors import Refusal, TooLarge
from core.web import Form, Text, beside, form_page
from tags.erasure import finish, named_users, requests
from tags.formats.source import Problem
from tags.imports.options import Options, match_option
from tags.models import random_key
from tags.store.ids import clean_id
from tags.users import lookup, pasted, pasted_values

MAX_IDS = 50_000  # They travel in the form, and are erased while the page waits.


def _ways() -> list[tuple[str, str]]:
    names = [each.name for each in lookup.text_attributes()]
    return [("", _("ID")), *((match_option(name), name) for name in names)]


class EraseForm(Form):
    match = forms.ChoiceField(choices=_ways, required=False)
    ids = Text(verbatim=True, widget=forms.Textarea)
    file = forms.FileField(required=False, allow_empty_file=True)
    id_column = Text()
    # What the preview showed, which is what a confirmation erases.
    counted = Text()
    key = Text()


@requires(Right.ADMIN)
def erase(request: HttpRequest) -> HttpResponse:
    form = EraseForm.of(request, initial={"ids": request.GET.get("id")})
    context: dict[str, Any] = {"unfinished": finish.unfinished()}

    def act() -> str | None:
        given = form.cleaned_data
        if "confirm" in request.POST:
            return _confirmed(request, given["counted"], given["key"])
        if "back" in request.POST:
            return None
        with beside("id_column" if given["id_column"] else "file"):
            options = Options(id_column=given["id_column"], match=given["match"])
            wanted, notes = _read(given["file"], options) if given["file"] else ([], [])
        if given["ids"].strip() or not given["file"]:
            with beside("ids"):
                wanted += (_values_in if given["match"] else pasted.ids_in)(given["ids"])
        named = named_users.find(wanted, given["match"])
        if len(named.ids) > MAX_IDS:
            raise TooLarge(
                _("This page erases %s IDs at a time. For more, use `bitsift erase --file`.")
                % f"{MAX_IDS:,}"
            )
        if not named.ids:
            raise Refusal(_("No user has any of these values."), field="ids")
        plan = requests.preview(named.ids, named.unmatched)
        context.update(erasure=plan, named=named, notes=notes, key=random_key())
        return None

    return form_page(request, "erasure/erase.html", context, act, form)


def _confirmed(request: HttpRequest, counted: str, key: str) -> str:
    """Sent again, as by a double click, it gives the first answer. Returns where to go next."""
    wanted = [clean_id(line) for line in counted.split("\n")]
    users, finished = requests.erase_once(actor_of(request), wanted, key)
    if not finished:
        return reverse("erase")  # Which says what is left to do.
    messages.success(request, _("Users erased: %s.") % f"{users:,}")
    return reverse("user")


def _values_in(text: str) -> list[str]:
    """Only addresses may share a line. Split at its comma, `Lee, Ann` would erase another Ann."""
    lines = filter(None, pasted.lines_in(text))
    values = (pasted_values.addresses_in(line) or [pasted.unquoted(line)] for line in lines)
    return [clean_id(value) for some in values for value in some]


def _read(file: UploadedFile, options: Options) -> tuple[list[str], list[str]]:
    with scratch.folder() as folder:
        path = folder / FileSystemStorage(folder).save("ids", file)
        try:
            return requests.ids_in(path, options, file.name or "")
        except Refusal as refusal:
            if not isinstance(problem := refusal.__context__, Problem):
                raise
            advice = _("Name its ID column here, or save the IDs as a list, one a line.")
            raise Refusal(f"{problem.cause} {advice}") from None  # In place of a command's flag.
