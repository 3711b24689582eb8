from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.utils.translation import gettext as _

from config.accounts import staff, throttle
from config.accounts.access import actor_of, requires
from config.accounts.models import Account
from config.accounts.roles import STAFF_ROLES, Right, Role
from config.accounts.views.granting import role_form, secret_page
from config.errors import quoted
from config.web import form_page, paged, posted


@requires(Right.ADMIN)
def account_list(request: HttpRequest) -> HttpResponse:
    shown = paged(request, Account.objects.order_by("-is_active", "username"))
    context = {"page": shown, "locked": throttle.locked_names()}
    return render(request, "accounts/accounts.html", context)


@requires(Right.ADMIN)
def add(request: HttpRequest) -> HttpResponse:
    name, form = posted(request, "name"), role_form(request, STAFF_ROLES, Role.VIEWER)

    def create() -> str:
        return staff.create(name, form["role"], form["may_export"], by=actor_of(request))

    return secret_page(request, "accounts/add.html", form | {"name": name}, create)


@requires(Right.ADMIN)
def change(request: HttpRequest, pk: int) -> HttpResponse:
    account = get_object_or_404(Account, pk=pk)
    form = role_form(request, STAFF_ROLES, account.role, account.may_export)

    def save() -> str:
        staff.change(account.username, form["role"], form["may_export"], by=actor_of(request))
        messages.success(request, _("Saved the role of %s.") % quoted(account.username))
        stepped_down = account == request.user and form["role"] != Role.ADMIN
        return reverse("home" if stepped_down else "accounts")

    return form_page(request, "accounts/change.html", form | {"account": account}, save)


@requires(Right.ADMIN)
def deactivate(request: HttpRequest, pk: int) -> HttpResponse:
    account = get_object_or_404(Account, pk=pk)

    def act() -> str:
        staff.deactivate(account.username, by=actor_of(request))
        messages.success(request, _("Deactivated %s.") % quoted(account.username))
        return reverse("accounts")

    return form_page(request, "accounts/deactivate.html", {"account": account}, act)


@requires(Right.ADMIN)
def reset_password(request: HttpRequest, pk: int) -> HttpResponse:
    account = get_object_or_404(Account, pk=pk)

    def reset() -> str:
        password = staff.reset_password(account.username, by=actor_of(request))
        account.refresh_from_db()
        update_session_auth_hash(request, account)  # If it is one's own, this session goes on.
        return password

    context = {"account": account, "name": account.username}
    return secret_page(request, "accounts/reset.html", context, reset)
