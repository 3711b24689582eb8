"""The dialogs of boards across rooms. Each returns to the board that it was opened from."""

from functools import partial
from io import BytesIO
from typing import Any

from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from accounts.access import actor_of, requires
from accounts.roles import Right
from core.errors import Refusal
from core.web import form_page
from leaderboard.across import actions, boards, journal
from leaderboard.across.scopes import Ranks, Scope
from leaderboard.views.forms import ExportForm, TagForm, share_page
from leaderboard.views.periods import url_of
from leaderboard.views.selections import PeriodSelection
from tags.views.links import export_url


def _back(request: HttpRequest, scope: Scope, message: str) -> str:
    messages.success(request, message)
    selection = PeriodSelection.of(request)
    current = scope == Scope.of(scope.ranks, scope.period, host=scope.host)
    return url_of(scope.ranks, selection.whole(on=None) if current else selection)


def _about(request: HttpRequest, scope: Scope) -> dict[str, Any]:
    """Which board it is, and how many the filter leaves on it."""
    selection = PeriodSelection.of(request)
    context: dict[str, Any] = {"scope": scope, "selection": selection}
    context["may_change"] = scope.first_day and not journal.finalisation_of(scope)
    try:
        with boards.opened(scope, selection.query(actor_of(request))) as board:
            return context | {"size": board.count()}
    except Refusal as refusal:
        return context | {"error": str(refusal)}


@requires(Right.EDIT)
def tag(request: HttpRequest) -> HttpResponse:
    selection, actor, form = PeriodSelection.of(request), actor_of(request), TagForm.of(request)
    scope = selection.scope(Ranks.GIVERS)

    def act() -> str:
        name, top = form.cleaned_data["tag"], form.cleaned_data["top"]
        outcome = actions.save_as_tag(actor, scope, name, top, selection.query(actor))
        return _back(request, scope, form.done(outcome))

    return form_page(request, "leaderboard/tag.html", _about(request, scope), act, form)


@requires(Right.EXPORT)
def export(request: HttpRequest, ranks: Ranks) -> HttpResponse:
    selection, actor = PeriodSelection.of(request), actor_of(request)
    scope = selection.scope(ranks)
    form = ExportForm.of(request, initial={"format": ExportForm.offered(request)})

    def act() -> str:
        from leaderboard import exports  # Late, because pyarrow is slow to import.

        format, day = form.cleaned_data["format"], str(scope.first_day or "")
        if ranks is Ranks.HOSTS:
            asked = {"period": scope.period, "on": day, "format": format.name}
            return reverse("hosts-file", query=asked)
        again = form.retake_url(request, selection, on=day)
        return export_url(exports.start_board(actor, scope, selection.query(actor), format, again))

    return form_page(request, "leaderboard/export.html", _about(request, scope), act, form)


@requires(Right.EXPORT)
def hosts_file(request: HttpRequest) -> FileResponse:
    from leaderboard import exports  # Late, as above.

    scope = PeriodSelection.of(request).scope(Ranks.HOSTS)
    format = ExportForm.read(request.GET)["format"]
    file = BytesIO(exports.hosts_file(actor_of(request), scope, format))
    return FileResponse(file, as_attachment=True, filename=f"hosts-{scope.code}.{format.extension}")


@requires(Right.EDIT)
def finalise(request: HttpRequest, ranks: Ranks) -> HttpResponse:
    scope = PeriodSelection.of(request).scope(ranks)
    with boards.opened(Scope.of(Ranks.GIVERS, scope.period, scope.first_day)) as everyone:
        context = {"scope": scope, "board": everyone, "late_size": everyone.late(0)[0]}

    def act() -> str:
        finalised = "reopen" not in request.POST
        actions.set_finalised(actor_of(request), scope, finalised)
        said = _("%s is finalised.") if finalised else _("%s is open again.")
        return _back(request, scope, said % scope.when)

    return form_page(request, "leaderboard/finalise_period.html", context, act)


@requires(Right.EDIT)
def share(request: HttpRequest, ranks: Ranks) -> HttpResponse:
    selection = PeriodSelection.of(request)
    scope = selection.scope(ranks)
    day = scope.first_day if selection.on else None
    return share_page(
        request,
        actions.screens(scope, day).values_list("secret", flat=True).first,
        partial(actions.set_screen, actor_of(request), scope, day),
        url_of(ranks, selection),
        {"scope": scope, "follows": scope.first_day and not day},
    )
