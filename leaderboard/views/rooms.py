"""The list of rooms, and each room's page."""

from itertools import islice

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.safestring import mark_safe

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.web import page, paged, typed
from leaderboard import boards, rooms, timeouts
from leaderboard.masking import masked_entry
from leaderboard.models import UNLISTED, Room, Standing
from leaderboard.ranking.base import Entry, View
from leaderboard.views import board, live
from leaderboard.views.choice import Choice
from tags.models import Segment
from tags.query import tree
from tags.query.printer import to_text
from tags.store import ids

_NAMESAKES = 12
_SEGMENTS_OFFERED = 200


@requires(Right.BOARDS)
def room_list(request: HttpRequest) -> HttpResponse:
    timeouts.settle_all()
    term, finished = typed(request, "search"), "finished" in request.GET
    found = rooms.busiest_first()
    if term:
        found = found.filter(key__icontains=term[:255])
    elif finished:
        found = found.exclude(rooms.still_live()).order_by("-last_event_at", "-pk")
    else:
        found = found.filter(rooms.still_live())
    context = {"page": paged(request, found), "search": term, "finished": finished}
    context["any"] = Room.objects.exists()
    return page(request, "leaderboard/rooms.html", context, "list")


@requires(Right.BOARDS)
def room_page(request: HttpRequest, pk: int) -> HttpResponse:
    room, choice = rooms.current(pk), Choice.of(request)
    masked = boards.is_masked_for(actor_of(request))
    found = _namesakes(room, choice.find, masked=masked)
    namesakes = [(each, choice.link(find="", standing=each.id)) for each in found]
    if len(namesakes) == 1:
        return redirect(request.path + namesakes[0][1])
    segments = Segment.objects.values_list("name", flat=True)[:_SEGMENTS_OFFERED]
    context = {
        "room": room,
        "choice": choice,
        "board": mark_safe(board.drawing(actor_of(request), pk, choice, fresh=True).html),
        "online_link": choice.link(view=View.ONLINE, page=1),
        "all_link": choice.link(view=View.ALL, page=1),
        "unfiltered": choice.link(q="", page=1),
        "segments": [(name, to_text(tree.InSegment(name))) for name in segments],
        "namesakes": namesakes,
        "may_filter": not masked,
    }
    return render(request, "leaderboard/room.html", context)


@requires(Right.BOARDS)
def room_news(request: HttpRequest, pk: int) -> HttpResponse:
    return live.news(request, board.drawing(actor_of(request), pk, Choice.of(request), fresh=False))


def _namesakes(room: Room, text: str, *, masked: bool) -> list[Entry]:
    """Unless `text` is a viewer's ID, the highest placed of those whose name holds it."""
    standings = Standing.objects.filter(room=room)
    if not text or standings.filter(user_id__in=ids.as_stored([text])).exists():
        return []
    named = standings.filter(state__gt=UNLISTED, name__icontains=text[:255])
    rows = named.order_by("-contribution", "entered_at", "user_id").values_list(*Entry._fields)
    if not masked:
        return [Entry(*row) for row in rows[:_NAMESAKES]]
    # Only what is shown may match, or a name that is an ID could be spelled out by searching.
    shown = (masked_entry(Entry(*row)) for row in rows)
    return list(islice((e for e in shown if text.casefold() in e.name.casefold()), _NAMESAKES))
