"""One user's page."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from config.accounts.access import actor_of, requires
from config.accounts.roles import Right
from config.database import reading
from config.errors import NotFound, Refusal
from config.web import form_page, posted, typed
from tags import users
from tags.query import tree
from tags.store.ids import clean_id
from tags.views.calendars import calendars
from tags.views.panels import audience_panel


@requires(Right.USERS, to_post=Right.EDIT)
def user_page(request: HttpRequest) -> HttpResponse:
    wanted = typed(request, "id")
    if not wanted:
        return render(request, "tags/users.html", audience_panel(request, tree.Everyone()))
    context: dict[str, Any] = {"wanted": wanted, "fields": request.POST}
    try:
        with reading():
            context["profile"] = users.profile(clean_id(wanted))
            context["segments"] = users.segments_of(wanted)
            context |= calendars(request, clean_id(wanted))
    except Refusal as refusal:
        context |= {"missing": str(refusal), "can_add": isinstance(refusal, NotFound)}

    def act() -> str:
        users.edit(actor_of(request), [_edit(request, clean_id(wanted))])
        return request.get_full_path()

    response = form_page(request, "tags/user.html", context, act)
    if "missing" in context and request.method == "GET":
        response.status_code = 404
    return response


def _edit(request: HttpRequest, user_id: str) -> users.Edit:
    attributes: dict[str, str | None] = dict.fromkeys(request.POST.getlist("clear"))
    if "attribute" in request.POST:
        attributes[posted(request, "attribute")] = posted(request, "value")
    tags, untags = request.POST.getlist("tag"), request.POST.getlist("untag")
    return users.Edit(user_id, tags, untags, attributes)
