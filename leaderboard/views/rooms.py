"""The list of rooms, and each room's page."""

from collections.abc import Hashable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import mark_safe
from django_htmx.http import HttpResponseClientRefresh

from accounts.access import actor_of, requires
from accounts.roles import Actor, Right
from core.errors import NotFound, Refusal
from core.web import Form, Text, paged, search_term
from leaderboard import boards, masking, playing, rooms
from leaderboard.models import Room, Standing
from leaderboard.ranking.base import View
from leaderboard.views import board, drawings
from leaderboard.views.drawings import Drawing
from leaderboard.views.selections import RoomSelection
from tags.store import ids


class HostForm(Form):
    host = Text()


@requires(Right.BOARDS)
def room_list(request: HttpRequest) -> HttpResponse:
    rooms.settle_all()
    term, finished = search_term(request), "finished" in request.GET
    host = HostForm.read(request.GET)["host"]
    found = rooms.of_host(host) if host and not term else rooms.listed(term, finished=finished)
    context = {"page": paged(request, found), "search": term, "finished": finished, "host": host}
    context["any"] = Room.objects.exists()
    return render(request, "leaderboard/rooms.html", context)


@requires(Right.BOARDS)
def room_page(request: HttpRequest, pk: int) -> HttpResponse:
    room, selection, actor = rooms.current(pk), RoomSelection.of(request), actor_of(request)
    masked = masking.is_masked_for(actor)
    context = board.tools(selection, may_filter=not masked)
    if selection.find:
        with boards.opened(room, View.ALL, masked=masked) as everyone:
            context |= board.namesakes(everyone, selection, _wanted(room, selection))
        if len(context["namesakes"]) == 1:
            return redirect(request.path + context["namesakes"][0][1])
    context |= {
        "room": room,
        "board": mark_safe(_drawing(actor, pk, selection, fresh=True).html),
        "news": reverse("room-news", args=[pk]) + selection.link(),
        "online_link": selection.link(view=View.ONLINE, page=1),
        "all_link": selection.link(view=View.ALL, page=1),
    }
    return render(request, "leaderboard/room.html", context)


@requires(Right.BOARDS)
def room_news(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        latest = _drawing(actor_of(request), pk, RoomSelection.of(request), fresh=False)
    except NotFound:
        return HttpResponseClientRefresh()
    return drawings.news(request, latest)


def state_of(pk: int) -> Hashable:
    """It changes whenever the room's board does."""
    room = rooms.settled(rooms.current(pk))
    return room.revision, playing.is_playing(room)


def _drawing(actor: Actor, pk: int, selection: RoomSelection, *, fresh: bool) -> Drawing:
    if selection.q:
        masking.require_filtering(actor)
    can = {"users": actor.can(Right.USERS), "edit": actor.can(Right.EDIT)}
    masked = masking.is_masked_for(actor)

    def draw() -> str:
        room = rooms.current(pk)
        context: dict[str, Any] = {"room": room, "selection": selection, "can": can}
        wanted = _wanted(room, selection)
        try:
            query = selection.query(actor)
            with boards.opened(room, selection.view, query, masked=masked) as opened:
                context |= board.contents(opened, selection, wanted, with_tags=can["users"])
                context["room"] = opened.room
        except Refusal as refusal:
            context["error"] = str(refusal)
        context |= {"playing": playing.is_playing(room), "live": rooms.is_live(room)}
        if can["edit"]:
            hidden = Standing.objects.filter(room=room, hidden=True)
            context["hidden"] = hidden.count()
            context["place_hidden"] = wanted and hidden.filter(user_id=wanted).exists()
        return render_to_string("leaderboard/room_board.html", context)

    variant = (pk, selection, masked, *can.values())
    return drawings.shared(variant, lambda: state_of(pk), draw, fresh=fresh)


def _wanted(room: Room, selection: RoomSelection) -> str:
    """The ID of the viewer to show with their neighbours, if any."""
    if not selection.standing:
        return selection.find and ids.as_stored([selection.find])[0]
    clicked = Standing.objects.filter(room=room, pk=selection.standing)
    return clicked.values_list("user_id", flat=True).first() or ""
