"""The Why tab."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from config.accounts.access import requires
from config.accounts.roles import Right
from config.errors import Refusal
from config.web import typed
from tags import audiences
from tags.insights import reasons
from tags.store.ids import stored_id
from tags.views.subjects import subject_of


@requires(Right.USERS)
def why(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    subject, wanted = subject_of(request, pk), typed(request, "id")
    found = audiences.count_each([subject.query])
    context: dict[str, Any] = {"subject": subject, "tab": "why", "wanted": wanted}
    context |= {"count": found.counts[0], "total": found.total}
    if wanted:
        try:
            context["wanted"] = stored_id(wanted)
            context["reasons"] = reasons.of(subject.query, context["wanted"])
        except Refusal as refusal:
            context["error"] = refusal
    return render(request, "insights/why.html", context)
