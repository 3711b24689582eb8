"""The pages of boards across rooms. A host's page is the board of their fans."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, pgettext_lazy
from django_htmx.http import HttpResponseClientRefresh

from accounts.access import actor_of, requires
from accounts.roles import Actor, Right
from core.database import reading
from core.errors import Refusal
from leaderboard import masking, postings, rooms
from leaderboard.across import actions, boards, journal
from leaderboard.across.boards import PeriodBoard
from leaderboard.across.scopes import Period, Ranks, Scope
from leaderboard.views import board, drawings
from leaderboard.views.drawings import Drawing
from leaderboard.views.selections import PeriodSelection
from tags.query import tree
from tags.store import days, ids

_PERIODS = {
    Period.DAY: (pgettext_lazy("period", "Day"), gettext_lazy("Today")),
    Period.WEEK: (pgettext_lazy("period", "Week"), gettext_lazy("This week")),
    Period.MONTH: (pgettext_lazy("period", "Month"), gettext_lazy("This month")),
    Period.ALL: (gettext_lazy("All time"), gettext_lazy("All time")),
}
_LATE_SHOWN = 20
_ROOMS_SHOWN = 5


def url_of(ranks: Ranks, selection: PeriodSelection) -> str:
    return reverse("board", args=[ranks]) + selection.link().rstrip("?")


def _selection(request: HttpRequest, ranks: Ranks) -> PeriodSelection:
    selection = PeriodSelection.of(request)
    return selection if ranks is Ranks.GIVERS else replace(selection, q="", host="")


@requires(Right.BOARDS)
def board_page(request: HttpRequest, ranks: Ranks = Ranks.GIVERS) -> HttpResponse:
    selection, actor = _selection(request, ranks), actor_of(request)
    scope, masked = selection.scope(ranks), masking.is_masked_for(actor)
    context = board.tools(selection, may_filter=ranks is Ranks.GIVERS and not masked)
    if selection.find:
        with boards.opened(scope, masked=masked) as whole:
            context |= board.namesakes(whole, selection, _wanted(scope, selection))
        if len(context["namesakes"]) == 1:
            return redirect(request.path + context["namesakes"][0][1])
    context |= _navigation(scope, selection) | {
        "scope": scope,
        "board": mark_safe(_drawing(actor, scope, selection, fresh=True).html),
        "news": reverse("board-news", args=[ranks], query=selection.fields() | {"of": scope.code}),
        "pinned": selection.link(on=scope.first_day),  # A dialog may be open at midnight.
        "over": actions.is_over(scope),
    }
    if scope.host:
        theirs = rooms.of_host(scope.host)
        context |= {"rooms": theirs[:_ROOMS_SHOWN], "room_count": theirs.count()}
    return render(request, "leaderboard/period.html", context)


def _navigation(scope: Scope, selection: PeriodSelection) -> dict[str, Any]:
    top, today = selection.whole(), days.today()

    def link_to(other: Scope | None) -> str | None:
        if not (other and other.first_day and other.last_day):
            return None
        return top.link(on=None if other.first_day <= today <= other.last_day else other.first_day)

    return {
        "periods": [(each, names[0], top.link(period=each)) for each, names in _PERIODS.items()],
        "earlier": link_to(scope.neighbour(-1)),
        "later": link_to(scope.neighbour(1)) if selection.on else None,
        "kept_by_day": top.fields(on=None),
        "day": str(selection.on or today),
        "same_period": selection.whole(q="", host="").link(),
    }


@requires(Right.BOARDS)
def board_news(request: HttpRequest, ranks: Ranks) -> HttpResponse:
    selection = _selection(request, ranks)
    scope = selection.scope(ranks)
    if request.GET.get("of", scope.code) != scope.code:  # A new period has begun.
        return HttpResponseClientRefresh()
    return drawings.news(request, _drawing(actor_of(request), scope, selection, fresh=False))


def _wanted(scope: Scope, selection: PeriodSelection) -> str:
    """The ID to show with its neighbours, if any."""
    if selection.standing:
        return journal.subjects_of(scope, [selection.standing]).get(selection.standing, "")
    if scope.ranks is Ranks.HOSTS:
        return selection.find
    return selection.find and ids.as_stored([selection.find])[0]


def _drawing(actor: Actor, scope: Scope, selection: PeriodSelection, *, fresh: bool) -> Drawing:
    if selection.q:
        masking.require_filtering(actor)
    masked = masking.is_masked_for(actor)
    can = {"users": actor.can(Right.USERS) and scope.ranks is Ranks.GIVERS}

    def draw() -> str:
        context: dict[str, Any] = {"scope": scope, "selection": selection, "can": can}
        try:
            query = selection.query(actor)
            context |= _contents(scope, selection, query, masked=masked, with_tags=can["users"])
        except Refusal as refusal:
            context["error"] = str(refusal)
        if scope.host:
            context["host_totals"] = _host_totals(scope.host)
        return render_to_string("leaderboard/period_board.html", context)

    variant = (scope, selection, masked, *can.values())
    return drawings.shared(variant, lambda: (postings.last(), days.today()), draw, fresh=fresh)


def _contents(
    scope: Scope,
    selection: PeriodSelection,
    query: tree.Query | None,
    *,
    masked: bool,
    with_tags: bool,
) -> dict[str, Any]:
    before = scope.neighbour(-1) if query is None else None
    if before:
        boards.prepare(before)
    with boards.opened(scope, query, masked=masked) as opened:
        earlier = PeriodBoard(before, None, masked=False) if before else None
        complete = partial(_complete, scope, selection, earlier)
        wanted = _wanted(scope, selection)
        context = board.contents(opened, selection, wanted, with_tags=with_tags, complete=complete)
        late_size, late = opened.late(_LATE_SHOWN)
    context |= {"board": opened, "late": late, "late_size": late_size, "with_moves": bool(before)}
    return context | {"live": not actions.is_over(scope)}


def _complete(
    scope: Scope, selection: PeriodSelection, earlier: PeriodBoard | None, rows: list[board.Row]
) -> None:
    """With each one's move since the period before, and a host's link to their page."""
    # By their postings, since the rows may be masked.
    subjects = journal.subjects_of(scope, [row["ranked"].entry.id for row in rows])
    ranks = earlier.ranks_of(list(subjects.values())) if earlier else {}
    for row in rows:
        rank, entry = row["ranked"]
        if scope.ranks is Ranks.HOSTS:
            row["link"] = url_of(Ranks.GIVERS, selection.whole(host=entry.user_id))
        if not earlier:
            continue
        if (was := ranks.get(subjects[entry.id])) is None:
            row |= {"since": _("New"), "since_said": _("Not on the board before")}
        else:
            arrow = "=" if was == rank else f"{'▲' if was > rank else '▼'}{abs(was - rank):,}"
            said = _("Rank %s before") % f"{was:,}"
            row |= {"since": arrow, "since_said": said, "rose": was > rank}


def _host_totals(host: str) -> list[tuple[object, int, int | None]]:
    """What they have been given in each current period, and their rank among hosts."""
    scopes = {period: Scope.of(Ranks.HOSTS, period) for period in Period}
    for scope in scopes.values():
        boards.prepare(scope)
    totals: list[tuple[object, int, int | None]] = []
    with reading():
        for period, scope in scopes.items():
            place = PeriodBoard(scope, None, masked=False).place(host)
            given, rank = (place.entry.contribution, place.rank) if place else (0, None)
            totals.append((_PERIODS[period][1], given, rank))
    return totals
