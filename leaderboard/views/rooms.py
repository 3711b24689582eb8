"""The list of rooms, each room's page, and its big screen."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe
from django_htmx.http import HttpResponseClientRefresh

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.web import Form, Text, is_htmx, paged, search_term, whole_number
from leaderboard import boards, rooms
from leaderboard.models import Room
from leaderboard.ranking.base import View
from leaderboard.views import board
from leaderboard.views.board import Selection
from tags.models import Segment
from tags.query import functions
from tags.query.printer import to_text

_SEGMENTS_OFFERED = 200
ROWS = 10
MAX_ROWS = 100


@requires(Right.BOARDS)
def room_list(request: HttpRequest) -> HttpResponse:
    rooms.settle_all()
    term, finished = search_term(request), "finished" in request.GET
    found = rooms.listed(term, finished=finished)
    context = {"page": paged(request, found), "search": term, "finished": finished}
    context["any"] = Room.objects.exists()
    return render(request, "leaderboard/rooms.html", context)


@requires(Right.BOARDS)
def room_page(request: HttpRequest, pk: int) -> HttpResponse:
    room, selection = rooms.current(pk), Selection.of(request)
    masked = boards.is_masked_for(actor_of(request))
    found = boards.namesakes(room, selection.find, masked=masked)
    namesakes = [(each, selection.link(find="", standing=each.id)) for each in found]
    if len(namesakes) == 1:
        return redirect(request.path + namesakes[0][1])
    segments = Segment.objects.values_list("name", flat=True)[:_SEGMENTS_OFFERED]
    context = {
        "room": room,
        "selection": selection,
        "board": mark_safe(board.drawing(actor_of(request), pk, selection, fresh=True).html),
        "online_link": selection.link(view=View.ONLINE, page=1),
        "all_link": selection.link(view=View.ALL, page=1),
        "unfiltered": selection.link(q="", page=1),
        "segments": [(name, to_text(functions.InSegment(name))) for name in segments],
        "namesakes": namesakes,
        "may_filter": not masked,
    }
    return render(request, "leaderboard/room.html", context)


@requires(Right.BOARDS)
def room_news(request: HttpRequest, pk: int) -> HttpResponse:
    latest = board.drawing(actor_of(request), pk, Selection.of(request), fresh=False)
    return board.news(request, latest)


class ScreenForm(Form):
    top = Text(parse=lambda text: min(whole_number(text) or ROWS, MAX_ROWS))


@login_not_required
def screen(request: HttpRequest, secret: str) -> HttpResponse:
    """Ranks, names and contributions, for anyone who has its link."""
    shared = Room.objects.filter(screen_key=secret).values_list("pk", flat=True)
    pk = shared.first() if secret.isprintable() else None  # Databases take no NUL.
    if pk is None:
        if is_htmx(request):
            return HttpResponseClientRefresh()
        return render(request, "leaderboard/screen.html", status=404)
    view, top = Selection.of(request).view, ScreenForm.read(request.GET)["top"]

    def draw(room: Room) -> str:
        with boards.opened(room, view, masked=True) as opened:
            ranked = opened.page(0, top)
        rows = [(rank, e.id, e.name or e.user_id, e.contribution) for rank, e in ranked]
        return render_to_string("leaderboard/screen.html#rows", {"rows": rows})

    drawing = board.shared_drawing(pk, ("screen", view, top), draw, fresh=not is_htmx(request))
    if is_htmx(request):
        return board.news(request, drawing)
    context = {"board": mark_safe(drawing.html), "overlay": "overlay" in request.GET}
    return render(request, "leaderboard/screen.html", context)
