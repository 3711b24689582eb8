"""The pages of snapshots."""

import re
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.database import reading
from config.errors import Refusal, quoted
from config.web import form_page, page, paged, posted, typed
from tags import audiences, search, snapshots
from tags.models import Snapshot
from tags.query import tree
from tags.query.printer import to_text
from tags.query.values import plain
from tags.store.unknown_values import parse_checked
from tags.views.subjects import asked_query


@requires(Right.COUNT)
def snapshot_list(request: HttpRequest) -> HttpResponse:
    term = typed(request, "search")
    found = search.matching(Snapshot.objects.select_related("draw"), term, "-pk")
    return page(
        request, "snapshots/list.html", {"page": paged(request, found), "search": term}, "list"
    )


@requires(Right.COUNT)
def snapshot_page(request: HttpRequest, pk: int) -> HttpResponse:
    outcome = typed(request, "outcome")
    with reading():
        snapshot = get_object_or_404(Snapshot.objects.select_related("draw"), pk=pk)
        groups = snapshots.groups(snapshot.name)
        found = audiences.count_each([*groups, *map(tree.exportable, groups)])
        context: dict[str, Any] = {"target": snapshot, "outcome": outcome, "total": found.total}
        context |= zip(("count", "held", "count_free", "held_free"), found.counts, strict=True)
        context["query"], context["holdout_query"] = map(to_text, groups)
        context["offers"] = [(did.name, to_text(did)) for did in snapshots.outcomes_since(snapshot)]
        if outcome:
            try:
                context |= _compared(snapshot.name, outcome)
            except Refusal as refusal:
                context["error"] = refusal
    return render(request, "snapshots/snapshot.html", context)


def _compared(name: str, outcome: str) -> dict[str, Any]:
    """Sizes lose their signs where the sentence around them says which way."""
    found = snapshots.compare(name, parse_checked(outcome))
    low, high = found.interval
    fewest, likeliest, most = found.extra_users
    return {
        "comparison": found,
        "rates": [100 * rate.share for rate in (found.audience, found.holdout)],
        "points": {"low": 100 * low, "middle": 100 * found.difference, "high": 100 * high},
        "users": {"low": abs(fewest), "middle": abs(likeliest), "high": abs(most)},
    }


@requires(Right.EDIT)
def take(request: HttpRequest) -> HttpResponse:
    query = asked_query(request)
    context: dict[str, Any] = {"fields": request.POST}
    context["pool"], context["suppressed"] = snapshots.pool(query)

    def act() -> str:
        size, holdout, seed = (_number(request, name) for name in ("size", "holdout", "seed"))
        name = posted(request, "name")
        draw = snapshots.take(actor_of(request), name, query, size, holdout or 0, seed)
        messages.success(
            request, _("The snapshot is taken. New data will not change who is in it.")
        )
        return draw.snapshot.get_absolute_url()

    return form_page(request, "snapshots/take.html", context, act)


def _number(request: HttpRequest, name: str) -> int | None:
    """People write 200,000 as the page shows it."""
    if not (text := plain(posted(request, name))):
        return None
    if not re.fullmatch("[0-9]{1,18}|[0-9]{1,3}(,[0-9]{3}){1,5}", text):
        raise Refusal(_("%s is not a whole number. Write it like 5000 or 200,000.") % quoted(text))
    return int(text.replace(",", ""))
