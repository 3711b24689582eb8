"""The big screen: ranks, names and contributions, for anyone who has its link."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe
from django_htmx.http import HttpResponseClientRefresh

from config.web import is_htmx, typed
from leaderboard import boards
from leaderboard.models import Room
from leaderboard.views import live
from leaderboard.views.choice import Choice, whole_number

ROWS = 10
MAX_ROWS = 100


@login_not_required
def screen(request: HttpRequest, secret: str) -> HttpResponse:
    shared = Room.objects.filter(screen_key=secret).values_list("pk", flat=True)
    pk = shared.first() if secret.isprintable() else None  # Databases take no NUL.
    if pk is None:
        if is_htmx(request):
            return HttpResponseClientRefresh()
        return render(request, "leaderboard/screen.html", status=404)
    view, top = Choice.of(request).view, min(whole_number(typed(request, "top")) or ROWS, MAX_ROWS)

    def draw(room: Room) -> str:
        with boards.opened(room, view, masked=True) as board:
            ranked = board.page(0, top)
        rows = [(rank, e.id, e.name or e.user_id, e.contribution) for rank, e in ranked]
        return render_to_string("leaderboard/screen.html#rows", {"rows": rows})

    drawing = live.drawing(pk, ("screen", view, top), draw, fresh=not is_htmx(request))
    if is_htmx(request):
        return live.news(request, drawing)
    context = {"board": mark_safe(drawing.html), "overlay": "overlay" in request.GET}
    return render(request, "leaderboard/screen.html", context)
