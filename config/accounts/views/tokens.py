from django.contrib import messages
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _

from config.accounts import tokens
from config.accounts.access import actor_of, requires
from config.accounts.models import Token
from config.accounts.roles import STAFF_ROLES, Right, Role
from config.accounts.views.granting import role_form, secret_page
from config.errors import quoted
from config.web import form_page, paged, posted

_ROLES = (Role.APP, *STAFF_ROLES)


@requires(Right.ADMIN)
def token_list(request: HttpRequest) -> HttpResponse:
    listed = Token.objects.order_by(F("revoked_at").desc(nulls_first=True), "-pk")
    return render(request, "accounts/tokens.html", {"page": paged(request, listed)})


@requires(Right.ADMIN)
def create(request: HttpRequest) -> HttpResponse:
    name, form = posted(request, "name"), role_form(request, _ROLES, Role.APP)

    def issue() -> str:
        return tokens.issue(name, form["role"], form["may_export"], by=actor_of(request))

    context = form | {"name": name, "is_token": True}
    return secret_page(request, "accounts/new_token.html", context, issue)


@requires(Right.ADMIN)
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=pk)

    def act() -> str:
        tokens.revoke(token, by=actor_of(request))
        messages.success(request, _("Revoked %s.") % quoted(token.name))
        return reverse("tokens")

    return form_page(request, "accounts/revoke.html", {"token": token}, act)
