"""Tagging many users at once. Each form says what it will do before it does it."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.web import form_page, posted, typed
from tags import audiences, pasted, tagging, targets
from tags.models import Kind, Tag
from tags.query import tree
from tags.query.names import name_key
from tags.store import ids
from tags.store.changes import Outcome
from tags.views.subjects import page_query


@requires(Right.EDIT)
def tag_audience(request: HttpRequest) -> HttpResponse:
    query = page_query(request.GET.get("q", ""))
    context: dict[str, Any] = _fields(request) | {"count": audiences.count(query)}
    tag, remove = context["tag"], context["remove"]

    def act() -> str | None:
        if _confirmed(request, tag):
            outcome = tagging.tag_audience(actor_of(request), tag, query, remove=remove)
            return _done(request, outcome)
        if "back" not in request.POST:
            context["impact"] = tagging.impact(tag, query, remove=remove)
        return None

    return form_page(request, "tags/tagging.html", context, act)


@requires(Right.EDIT)
def paste(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = _fields(request)
    context |= {"pasting": True, "ids": request.POST.get("ids", "")}
    tag, remove = context["tag"], context["remove"]

    def act() -> str | None:
        if "back" in request.POST:
            return None
        found = pasted.compared(pasted.ids_in(context["ids"]), tag, posted(request, "lookalikes"))
        context["found"] = found
        if _confirmed(request, tag) and not found.undecided:
            add, take = ([], found.ids) if remove else (found.ids, [])
            outcome = tagging.edit_members(actor_of(request), tag, add, take, keep_erased=True)
            return _done(request, outcome)
        if not found.undecided:
            impact = tagging.impact(tag, tree.Everyone(), remove=remove, among=ids.found(found.ids))
            changed = impact.changed + (0 if remove else len(found.strangers))
            context.update(impact=impact._replace(changed=changed), strangers=found.strangers)
        return None

    return form_page(request, "tags/tagging.html", context, act)


def _confirmed(request: HttpRequest, tag: str) -> bool:
    """Not if the tag has been renamed or deleted since: the form then says that it is new."""
    if posted(request, "confirm") == "existing":
        return Tag.objects.filter(key=name_key(tag)).exists()
    return "confirm" in request.POST


def _fields(request: HttpRequest) -> dict[str, Any]:
    return {
        "tag": posted(request, "tag") or typed(request, "tag"),
        "remove": posted(request, "mode") == "remove",
    }


def _done(request: HttpRequest, outcome: Outcome) -> str:
    [effect] = outcome.effects
    counts = {"added": f"{effect.added:,}", "removed": f"{effect.removed:,}"}
    messages.success(request, _("Users added: %(added)s. Removed: %(removed)s.") % counts)
    return targets.named(Kind.TAG, effect.name).get_absolute_url()
