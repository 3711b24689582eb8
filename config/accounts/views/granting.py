"""What the pages for accounts and for tokens share: choosing a role, and showing a secret."""

from collections.abc import Callable, Iterable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django_htmx.http import trigger_client_event

from config.accounts.roles import Role
from config.errors import Refusal
from config.web import posted

_MAY = {
    Role.VIEWER: _("Sees counts, charts and boards, but no lists of users."),
    Role.OPERATOR: _("Also sees users, imports and edits."),
    Role.ADMIN: _("Does everything, including exports, accounts and tokens."),
    Role.APP: _("Posts users, tags and events, and asks about IDs it already has."),
}


def role_form(
    request: HttpRequest, roles: Iterable[Role], role: str, may_export: bool = False
) -> dict[str, Any]:
    """The context of accounts/role.html: what was posted, or else these first values."""
    if request.method == "POST":
        role = posted(request, "role")
        may_export = role == Role.OPERATOR and "may_export" in request.POST
    offered = [(each.value, each.label, _MAY[each]) for each in roles]
    return {"roles": offered, "role": role, "may_export": may_export}


def secret_page(
    request: HttpRequest, template: str, context: dict[str, Any], make: Callable[[], str]
) -> HttpResponse:
    """Show a form, then the secret it makes. A redirect would mean storing that somewhere."""
    if request.method == "POST":
        try:
            context["secret"] = make()
        except Refusal as refusal:
            context["error"] = str(refusal)
        else:
            shown = render(request, "accounts/secret.html", context)
            return trigger_client_event(shown, "granted")
    return render(request, template, context)
