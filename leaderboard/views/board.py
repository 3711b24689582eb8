"""Draws the part of a room's page that updates itself."""

from typing import Any

from django.template.loader import render_to_string
from django.utils import timezone

from config.accounts.roles import Actor, Right
from config.errors import Refusal
from leaderboard import boards, labels, playing, rooms, times
from leaderboard.boards import Board, Ranked
from leaderboard.models import Room, Standing
from leaderboard.views import live
from leaderboard.views.choice import Choice
from tags.store import ids

PAGE = 100
PODIUM = 3


def drawing(actor: Actor, pk: int, choice: Choice, *, fresh: bool) -> live.Drawing:
    if choice.q:
        boards.require_filtering(actor)
    can = {"users": actor.can(Right.USERS), "edit": actor.can(Right.EDIT)}
    masked = boards.is_masked_for(actor)

    def draw(room: Room) -> str:
        context: dict[str, Any] = {"room": room, "choice": choice, "can": can}
        wanted = _wanted(room, choice)
        try:
            with boards.opened(room, choice.view, choice.query, masked=masked) as board:
                context |= _contents(board, choice, wanted, with_tags=can["users"])
        except Refusal as refusal:
            context["error"] = str(refusal)
        context |= {"playing": playing.is_playing(room), "live": rooms.is_live(room)}
        if can["edit"]:
            hidden = Standing.objects.filter(room=room, hidden=True)
            context["hidden"] = hidden.count()
            context["place_hidden"] = wanted and hidden.filter(user_id=wanted).exists()
        return render_to_string("leaderboard/board.html", context)

    variant = (choice, masked, *can.values(), timezone.get_current_timezone_name())
    return live.drawing(pk, variant, draw, fresh=fresh)


def _wanted(room: Room, choice: Choice) -> str:
    """The ID of the viewer to show with their neighbours, if any."""
    if not choice.standing:
        return choice.find and ids.as_stored([choice.find])[0]
    clicked = Standing.objects.filter(room=room, pk=choice.standing)
    return clicked.values_list("user_id", flat=True).first() or ""


def _contents(board: Board, choice: Choice, wanted: str, *, with_tags: bool) -> dict[str, Any]:
    offset = (choice.page - 1) * PAGE
    ranked = board.page(offset, PAGE + 1)
    more, ranked = len(ranked) > PAGE, ranked[:PAGE]
    place = board.place(wanted) if wanted else None
    around = place.around if place else []
    tags = labels.few_tags([entry for rank, entry in ranked + around]) if with_tags else {}
    zone, day = timezone.get_current_timezone(), timezone.localdate()
    unfound = choice.link(find="", standing=0)
    finding = f"{unfound}{'' if unfound == '?' else '&'}standing="

    def row(one: Ranked) -> dict[str, Any]:
        """Flat and already text: a template is slow at attributes and at numbers."""
        rank, entry = one
        moment = times.moment(entry.entered_at).astimezone(zone)
        exactly = moment.replace(tzinfo=None).isoformat(" ", "milliseconds")
        return {
            "key": str(entry.id),
            "rank": f"{rank:,}",
            "id": entry.user_id,
            "name": "" if entry.name == entry.user_id else entry.name,
            "link": f"{finding}{entry.id}",
            "online": entry.online,
            "found": place and entry.id == place.entry.id,
            "tags": tags.get(entry.position),
            "entered": exactly[11:19] if moment.date() == day else exactly[:16],
            "entered_exactly": exactly,
            "contribution": f"{entry.contribution:,}",
        }

    rows, apart = [row(one) for one in ranked], PODIUM if choice.page == 1 else 0
    return {
        "room": board.room,
        "podium": rows[:apart],
        "rows": rows[apart:],
        "place": place,
        "around": [row(one) for one in around],
        "unfound": unfound,
        "first": offset + 1,
        "last": offset + len(rows),
        "size": None if choice.q else choice.view.size(board.room),
        "top": choice.link(page=1),
        "previous": choice.page > 1 and choice.link(page=choice.page - 1),
        "next": more and choice.link(page=choice.page + 1),
    }
