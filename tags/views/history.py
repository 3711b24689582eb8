from contextlib import suppress
from datetime import date

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from config.accounts.access import requires
from config.accounts.roles import Right
from config.web import paged, typed
from tags import history, undoing


@requires(Right.USERS)
def history_page(request: HttpRequest) -> HttpResponse:
    token, day = typed(request, "token"), None
    changes = history.by_people()
    with suppress(ValueError, OverflowError):
        day = max(date.fromisoformat(typed(request, "day")), date(1970, 1, 1))
        changes = history.by_tokens(day).filter(actor=token)
    shown = paged(request, changes)
    rows = [(change, history.sentence(change), not undoing.obstacle(change)) for change in shown]
    context = {"page": shown, "rows": rows, "token": token, "day": day}
    return render(request, "tags/history.html", context)


@requires(Right.USERS)
def api_traffic(request: HttpRequest) -> HttpResponse:
    context = {"page": paged(request, history.traffic()), "days": settings.BITSIFT_HISTORY_DAYS}
    return render(request, "tags/api_traffic.html", context)
