"""The forms of operators' actions. Each returns to the board that it was opened from."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.errors import NotFound, Refusal, quoted
from config.web import form_page, go_to, posted
from leaderboard import actions, playing, rooms, times
from leaderboard.models import Gift, Room, Standing
from leaderboard.ranking.base import View
from leaderboard.views.choice import Choice, whole_number
from tags.exports.formats import FORMATS
from tags.views.links import export_url

_GIFTS_PER_PAGE = 50


def _back(request: HttpRequest, room: Room, message: str = "") -> str:
    if message:
        messages.success(request, message)
    return room.get_absolute_url() + Choice.of(request).link().rstrip("?")


def _standing(room: int, pk: int) -> Standing:
    if found := Standing.objects.filter(room=room, pk=pk).first():
        return found
    raise NotFound(_("That viewer is no longer on this room’s boards."))


def _view(request: HttpRequest) -> View:
    chosen = posted(request, "view")
    return View(chosen) if chosen in list(View) else Choice.of(request).view


@requires(Right.EDIT)
def gifts(request: HttpRequest, pk: int, standing: int) -> HttpResponse:
    room, viewer = rooms.current(pk), _standing(pk, standing)
    given = Gift.objects.filter(room=room, user_id=viewer.user_id).order_by("-at", "-pk")
    shown = Paginator(given, _GIFTS_PER_PAGE).get_page(request.GET.get("gifts"))
    rows = [(gift, times.moment(gift.at)) for gift in shown]

    def act() -> str:
        gift = posted(request, "gift")
        if not gift:
            raise Refusal(_("Choose the gift to refund."))
        actions.refund(actor_of(request), room, gift)
        return _back(request, room, _("The gift %s is refunded.") % quoted(gift))

    context = {"room": room, "viewer": viewer, "page": shown, "rows": rows}
    return form_page(request, "leaderboard/gifts.html", context, act)


@requires(Right.EDIT)
def hide(request: HttpRequest, pk: int, standing: int) -> HttpResponse:
    room, viewer = rooms.current(pk), _standing(pk, standing)

    def act() -> str:
        hidden = "show" not in request.POST
        actions.set_hidden(actor_of(request), room, viewer.user_id, hidden)
        message = _("%s is hidden.") if hidden else _("%s is back on the board.")
        return _back(request, room, message % quoted(viewer.name or viewer.user_id))

    return form_page(request, "leaderboard/hide.html", {"viewer": viewer}, act)


@requires(Right.EDIT)
def hidden(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)
    viewers = Standing.objects.filter(room=room, hidden=True).order_by("-revision")

    def act() -> str:
        user_id = posted(request, "user")
        actions.set_hidden(actor_of(request), room, user_id, False)
        return _back(request, room, _("%s is back on the board.") % quoted(user_id))

    return form_page(request, "leaderboard/hidden.html", {"viewers": viewers}, act)


@requires(Right.EDIT)
def finalise(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)

    def act() -> str:
        finalised = "reopen" not in request.POST
        actions.set_finalised(actor_of(request), room, finalised)
        message = _("The room is finalised.") if finalised else _("The room is open again.")
        return _back(request, room, message)

    return form_page(request, "leaderboard/finalise.html", {"room": room}, act)


@requires(Right.EDIT)
def timeout(request: HttpRequest, pk: int) -> HttpResponse:
    room = rooms.current(pk)
    text = posted(request, "seconds") if request.method == "POST" else str(room.timeout or "")

    def act() -> str:
        seconds = whole_number(text or "0")
        if seconds is None:
            raise Refusal(_("Write a whole number of seconds, or nothing for no timeout."))
        actions.set_timeout(actor_of(request), room, seconds)
        return _back(request, room, _("The timeout is set.") if seconds else _("No timeout now."))

    context = {"seconds": text, "most": actions.MAX_TIMEOUT}
    return form_page(request, "leaderboard/timeout.html", context, act)


@requires(Right.EDIT)
def tag(request: HttpRequest, pk: int) -> HttpResponse:
    room, choice, view = rooms.current(pk), Choice.of(request), _view(request)
    name, text = posted(request, "tag"), posted(request, "top") if request.POST else "10"

    def act() -> str:
        top = whole_number(text)
        if text and not top:
            raise Refusal(_("Write how many viewers to take, or nothing to take them all."))
        outcome = actions.save_as_tag(actor_of(request), room, name, view, top, choice.query)
        counts = {"tag": quoted(name), "added": f"{outcome.effects[0].added:,}"}
        return _back(request, room, _("Users added to %(tag)s: %(added)s.") % counts)

    context = {"room": room, "choice": choice, "view": view, "tag": name, "top": text}
    return form_page(request, "leaderboard/tag.html", context, act)


@requires(Right.EXPORT)
def export(request: HttpRequest, pk: int) -> HttpResponse:
    room, choice, view = rooms.current(pk), Choice.of(request), _view(request)
    formats = {name: FORMATS[name] for name in ("csv", "xlsx")}
    format = formats.get(posted(request, "format"), formats["csv"])

    def act() -> str:
        from leaderboard import exports  # Late, because pyarrow is slow to import.

        taken = exports.start(
            actor_of(request), room, view, choice.query, format, request.get_full_path()
        )
        return export_url(taken)

    context: dict[str, Any] = {"room": room, "choice": choice, "view": view}
    context |= {"formats": formats.values(), "format": format}
    return form_page(request, "leaderboard/export.html", context, act)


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
