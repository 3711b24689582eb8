"""The dialogs of a room. Each returns to the board that it was opened from."""

from functools import partial
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.errors import NotFound, Refusal, quoted
from core.web import Form, Text, form_page, go_to, paged, whole_number
from leaderboard import actions, boards, hosts, playing, rooms, times
from leaderboard.models import Gift, Room, Standing
from leaderboard.ranking.base import View
from leaderboard.views.forms import ExportForm, TagForm, share_page
from leaderboard.views.selections import RoomSelection
from tags.views.links import export_url


def _back(request: HttpRequest, room: Room, message: str = "") -> str:
    if message:
        messages.success(request, message)
    return room.get_absolute_url() + RoomSelection.of(request).link().rstrip("?")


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


class TagViewersForm(TagForm):
    view = Text(parse=_view)


class ExportViewersForm(ExportForm):
    view = Text(parse=_view)


def _about(request: HttpRequest, room: Room) -> dict[str, Any]:
    """How many the filter leaves in each view."""
    selection, sizes = RoomSelection.of(request), {}
    try:
        query = selection.query(actor_of(request))
        for view in View:
            with boards.opened(room, view, query) as board:
                sizes[view.value] = board.count()
    except Refusal as refusal:
        return {"room": room, "selection": selection, "error": str(refusal)}
    return {"room": room, "selection": selection, "sizes": sizes}


@requires(Right.EDIT)
def tag(request: HttpRequest, pk: int) -> HttpResponse:
    room, selection, actor = rooms.current(pk), RoomSelection.of(request), actor_of(request)
    form = TagViewersForm.of(request, initial={"view": selection.view})

    def act() -> str:
        name, view, top = (form.cleaned_data[field] for field in ("tag", "view", "top"))
        view = view or selection.view
        outcome = actions.save_as_tag(actor, room, name, view, top, selection.query(actor))
        return _back(request, room, form.done(outcome))

    return form_page(request, "leaderboard/tag.html", _about(request, room), act, form)


@requires(Right.EXPORT)
def export(request: HttpRequest, pk: int) -> HttpResponse:
    room, selection, actor = rooms.current(pk), RoomSelection.of(request), actor_of(request)
    initial = {"view": selection.view, "format": ExportForm.offered(request)}
    form = ExportViewersForm.of(request, initial=initial)

    def act() -> str:
        from leaderboard import exports  # Late, because pyarrow is slow to import.

        view, format = form.cleaned_data["view"] or selection.view, form.cleaned_data["format"]
        again = form.retake_url(request, selection, view=view)
        return export_url(exports.start(actor, room, view, selection.query(actor), format, again))

    return form_page(request, "leaderboard/export.html", _about(request, room), act, form)


@requires(Right.EDIT)
def share(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)
    set_shared = partial(actions.set_screen, actor_of(request), room)
    back = _back(request, room)
    return share_page(request, lambda: rooms.current(pk).screen_key, set_shared, back, {})


class HostForm(Form):
    host = Text(parse=hosts.clean)


@requires(Right.EDIT)
def host(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)
    form = HostForm.of(request, initial={"host": room.host})

    def act() -> str:
        hosts.correct(actor_of(request), room, form.cleaned_data["host"])
        return _back(request, room, _("The host is saved."))

    context = {"room": room, "hosts": rooms.latest_hosts()}
    return form_page(request, "leaderboard/host.html", context, act, form)


@requires(Right.EDIT)
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)

    def act() -> str:
        actions.delete(actor_of(request), room)
        messages.success(request, _("%s is deleted.") % quoted(room.key))
        return reverse("rooms")

    context = {"room": room, "days": settings.BITSIFT_HISTORY_DAYS}
    return form_page(request, "leaderboard/delete.html", context, act)


@requires(Right.EDIT)
@require_POST
def play(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)
    (playing.stop if "stop" in request.POST else playing.start)(room)
    return go_to(request, _back(request, room))
