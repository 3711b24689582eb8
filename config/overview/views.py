"""The home page, and the search that every page has."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from config import status
from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.database import reading
from config.overview import figures, finding
from config.overview.starters import starters
from config.web import page, typed
from leaderboard import rooms, timeouts
from tags.models import Installation
from tags.store import chunks

_ROOMS = 5


@requires(Right.COUNT)
def home(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    if not Installation.get().chosen_zone and actor.can(Right.ADMIN):
        return redirect("time-zone")
    if not chunks.total():
        return render(request, "start/empty.html")
    timeouts.settle_all()
    with reading():
        context = {
            "everyone": figures.all_users(),
            "actives": figures.actives(),
            "pinned": figures.pinned_segments(),
            "starters": starters(),
            "rooms": list(rooms.busiest_first().filter(rooms.still_live())[:_ROOMS]),
            # A failed job's message may quote a user's ID.
            "jobs": status.jobs_to_watch() if actor.can(Right.USERS) else [],
        }
    return render(request, "overview/home.html", context)


@requires(Right.COUNT)
def search(request: HttpRequest) -> HttpResponse:
    term = typed(request, "find")
    context = {"term": term, "found": finding.find(actor_of(request), term)}
    return page(request, "overview/search.html", context, "found")
