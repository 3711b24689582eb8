"""The forms of operators' actions. Each returns to the board that it was opened from."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.errors import NotFound, Refusal, quoted
from core.web import Form, Text, form_page, go_to, paged, whole_number
from leaderboard import actions, playing, rooms, times
from leaderboard.models import Gift, Room, Standing
from leaderboard.ranking.base import View
from leaderboard.views.board import Selection
from tags.formats import Format, default, writable
from tags.store.names import clean_name
from tags.views.links import export_url


def _back(request: HttpRequest, room: Room, message: str = "") -> str:
    if message:
        messages.success(request, message)
    return room.get_absolute_url() + Selection.of(request).link().rstrip("?")


def _standing(room: int, pk: int) -> Standing:
    if found := Standing.objects.filter(room=room, pk=pk).first():
        return found
    raise NotFound(_("That viewer is no longer on this room’s boards."))


class GiftForm(Form):
    gift = Text()


@requires(Right.EDIT)
def gifts(request: HttpRequest, pk: int, standing: int) -> HttpResponse:
    room, viewer = rooms.current(pk), _standing(pk, standing)
    given = Gift.objects.filter(room=room, user_id=viewer.user_id).order_by("-at", "-pk")
    shown = paged(request, given, parameter="gifts")
    rows = [(gift, times.moment(gift.at)) for gift in shown]
    form = GiftForm.of(request)

    def act() -> str:
        if not (gift := form.cleaned_data["gift"]):
            raise Refusal(_("Choose the gift to refund."))
        actions.refund(actor_of(request), room, gift)
        return _back(request, room, _("The gift %s is refunded.") % quoted(gift))

    context = {"room": room, "viewer": viewer, "page": shown, "rows": rows}
    return form_page(request, "leaderboard/gifts.html", context, act, form)


@requires(Right.EDIT)
def hide(request: HttpRequest, pk: int, standing: int) -> HttpResponse:
    room, viewer = rooms.current(pk), _standing(pk, standing)

    def act() -> str:
        hidden = "show" not in request.POST
        actions.set_hidden(actor_of(request), room, viewer.user_id, hidden)
        message = _("%s is hidden.") if hidden else _("%s is back on the board.")
        return _back(request, room, message % quoted(viewer.name or viewer.user_id))

    return form_page(request, "leaderboard/hide.html", {"viewer": viewer}, act)


class ViewerForm(Form):
    user = Text()


@requires(Right.EDIT)
def hidden(request: HttpRequest, pk: int) -> HttpResponse:
    room, form = rooms.current(pk), ViewerForm.of(request)
    viewers = Standing.objects.filter(room=room, hidden=True).order_by("-revision")

    def act() -> str:
        user_id = form.cleaned_data["user"]
        actions.set_hidden(actor_of(request), room, user_id, False)
        return _back(request, room, _("%s is back on the board.") % quoted(user_id))

    return form_page(request, "leaderboard/hidden.html", {"viewers": viewers}, act, form)


@requires(Right.EDIT)
def finalise(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)

    def act() -> str:
        finalised = "reopen" not in request.POST
        actions.set_finalised(actor_of(request), room, finalised)
        message = _("The room is finalised.") if finalised else _("The room is open again.")
        return _back(request, room, message)

    return form_page(request, "leaderboard/finalise.html", {"room": room}, act)


def _seconds(text: str) -> int:
    if (seconds := whole_number(text or "0")) is None:
        raise Refusal(_("Write a whole number of seconds, or nothing for no timeout."))
    return actions.check_timeout(seconds)


class TimeoutForm(Form):
    seconds = Text(parse=_seconds, widget=forms.NumberInput({"max": actions.MAX_TIMEOUT}))


@requires(Right.EDIT)
def timeout(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)
    form = TimeoutForm.of(request, initial={"seconds": room.timeout or ""})

    def act() -> str:
        seconds = form.cleaned_data["seconds"]
        actions.set_timeout(actor_of(request), room, seconds)
        return _back(request, room, _("The timeout is set.") if seconds else _("No timeout now."))

    return form_page(request, "leaderboard/timeout.html", {}, act, form)


def _view(text: str) -> View | None:
    return View(text) if text in list(View) else None


def _top(text: str) -> int | None:
    if text and not whole_number(text):
        raise Refusal(_("Write how many viewers to take, or nothing to take them all."))
    return whole_number(text)


class TagViewersForm(Form):
    tag = Text(parse=clean_name)
    view = Text(parse=_view)
    top = Text(parse=_top, initial=10, widget=forms.NumberInput)


@requires(Right.EDIT)
def tag(request: HttpRequest, pk: int) -> HttpResponse:
    room, selection = rooms.current(pk), Selection.of(request)
    form = TagViewersForm.of(request, initial={"view": selection.view})

    def act() -> str:
        name, view, top = (form.cleaned_data[field] for field in ("tag", "view", "top"))
        view = view or selection.view
        actor = actor_of(request)
        outcome = actions.save_as_tag(actor, room, name, view, top, selection.query(actor))
        counts = {"tag": quoted(name), "added": f"{outcome.effects[0].added:,}"}
        return _back(request, room, _("Users added to %(tag)s: %(added)s.") % counts)

    return form_page(
        request, "leaderboard/tag.html", {"room": room, "selection": selection}, act, form
    )


class ExportForm(Form):
    view = Text(parse=_view)
    format = Text(
        initial=default().name, parse=lambda name: ExportForm.formats().get(name, default())
    )

    @staticmethod
    def formats() -> dict[str, Format]:
        return {name: each for name, each in writable().items() if each.has_columns}


@requires(Right.EXPORT)
def export(request: HttpRequest, pk: int) -> HttpResponse:
    room, selection = rooms.current(pk), Selection.of(request)
    form = ExportForm.of(request, initial={"view": selection.view})

    def act() -> str:
        from leaderboard import exports  # Late, because pyarrow is slow to import.

        view, format = form.cleaned_data["view"] or selection.view, form.cleaned_data["format"]
        url = request.get_full_path()
        actor = actor_of(request)
        return export_url(exports.start(actor, room, view, selection.query(actor), format, url))

    return form_page(
        request, "leaderboard/export.html", {"room": room, "selection": selection}, act, form
    )


@requires(Right.EDIT)
def share(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)
    context: dict[str, Any] = {}

    def show() -> None:
        if key := rooms.current(pk).screen_key:
            context["link"] = request.build_absolute_uri(reverse("room-screen", args=[key]))

    def act() -> str | None:
        revoking = "revoke" in request.POST
        actions.set_screen(actor_of(request), room, not revoking)
        show()
        return _back(request, room, _("The link no longer works.")) if revoking else None

    show()
    return form_page(request, "leaderboard/share.html", context, act)


@requires(Right.EDIT)
@require_POST
def play(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)
    (playing.stop if "stop" in request.POST else playing.start)(room)
    return go_to(request, _back(request, room))
