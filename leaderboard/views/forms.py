"""What the dialogs of rooms and of boards across rooms share."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from core.errors import Refusal, quoted
from core.web import Form, Text, form_page, whole_number
from leaderboard.views.selections import Selection
from tags.formats import Format, default, writable
from tags.store.effects import Outcome
from tags.store.names import clean_name


def _top(text: str) -> int | None:
    if text and not whole_number(text):
        raise Refusal(_("Write how many to take, or nothing to take them all."))
    return whole_number(text)


class TagForm(Form):
    tag = Text(parse=clean_name)
    top = Text(parse=_top, initial=10, widget=forms.NumberInput)

    def done(self, outcome: Outcome) -> str:
        counts = {"tag": quoted(self.cleaned_data["tag"]), "added": f"{outcome.effects[0].added:,}"}
        return _("Users added to %(tag)s: %(added)s.") % counts


class ExportForm(Form):
    format = Text(parse=lambda name: ExportForm.formats().get(name, default()))

    @staticmethod
    def formats() -> dict[str, Format]:
        return {name: each for name, each in writable().items() if each.has_columns}

    @staticmethod
    def offered(request: HttpRequest) -> str:
        """The format in the URL, from "Take it again"."""
        return ExportForm.read(request.GET)["format"].name

    def retake_url(self, request: HttpRequest, selection: Selection, **always: str) -> str:
        """Without the query, which the export keeps and renames."""
        fields = (
            selection.whole(q="").fields() | always | {"format": self.cleaned_data["format"].name}
        )
        return f"{request.path}?{urlencode(fields)}"


def share_page(
    request: HttpRequest,
    secret: Callable[[], str | None],
    set_shared: Callable[[bool], None],
    back: str,
    context: dict[str, Any],
) -> HttpResponse:
    def show() -> None:
        if key := secret():
            context["link"] = request.build_absolute_uri(reverse("room-screen", args=[key]))

    def act() -> str | None:
        set_shared("revoke" not in request.POST)
        if "revoke" in request.POST:
            messages.success(request, _("The link no longer works."))
            return back
        show()
        return None

    show()
    return form_page(request, "leaderboard/share.html", context, act)
