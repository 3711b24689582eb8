"""The pages for signing in, and the admins' pages of accounts, tokens and the audit log."""

from typing import Any, cast

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.contrib.auth.views import LoginView
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext_lazy
from django_htmx.http import trigger_client_event

from accounts import audit, staff, throttle, tokens
from accounts.access import actor_of, requires
from accounts.models import Account, Token
from accounts.roles import Actor, Right, Role, Via
from core.errors import quoted
from core.web import Form, SearchForm, Text, form_page, paged

# Django's own catalogue lacks its Chinese.
ngettext_lazy(
    "This password is too short. It must contain at least %d character.",
    "This password is too short. It must contain at least %d characters.",
)


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(company=bool(settings.BITSIFT_OIDC), **kwargs)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        self._record(form, "signed_in")
        return super().form_valid(form)

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        # django-axes sets this when it counts a failure. Tries during a lock cost nothing to
        # make, so they are neither counted nor allowed to fill the log.
        if getattr(self.request, "axes_failures_since_start", None):
            self._record(form, "sign_in_failed")
            if getattr(self.request, "axes_locked_out", False):
                minutes = throttle.minutes_left(self.request, form.cleaned_data)
                self._record(form, "locked_out", minutes=minutes)
        return super().form_invalid(form)

    def _record(self, form: AuthenticationForm, action: str, **details: Any) -> None:
        """A name that is no account's is left out, since people type passwords there."""
        account = Account.objects.named(form.cleaned_data["username"])
        actor = account.actor if account else Actor("", Role.VIEWER, Via.PAGE)
        audit.record(actor, action, address=throttle.address_of(self.request) or "?", **details)


def locked_out(
    request: HttpRequest, response: HttpResponse, credentials: dict[str, Any] | None
) -> HttpResponse:
    """django-axes puts this in the place of the sign-in page's `response`."""
    minutes = throttle.minutes_left(request, credentials)
    response = render(request, "accounts/locked_out.html", {"minutes": minutes}, status=429)
    response["Retry-After"] = minutes * 60
    return response


@requires(Right.COUNT)
def change_password(request: HttpRequest) -> HttpResponse:
    staff.refuse_company(cast(Account, request.user))
    form = PasswordChangeForm(cast(Account, request.user), request.POST or None)
    if form.is_valid():
        account = form.save(commit=False)
        staff.save_password(account, by=actor_of(request))
        update_session_auth_hash(request, account)
        messages.success(request, _("Your password has been changed."))
        return redirect("home")
    return render(request, "accounts/password.html", {"form": form})


class RoleForm(Form):
    role = Text(initial=Role.VIEWER)
    may_export = forms.BooleanField(required=False)

    def clean_may_export(self) -> bool:
        """The page hides the box for other roles, but it may still be ticked."""
        return self.cleaned_data["may_export"] and self.cleaned_data["role"] == Role.OPERATOR


class GrantForm(RoleForm):
    """For a new account or token."""

    name = Text()


class TokenForm(GrantForm):
    known_names = forms.BooleanField(required=False)


class AuditForm(SearchForm):
    kind = Text()


def _show_secret(
    request: HttpRequest, name: str, secret: str, is_token: bool = False
) -> HttpResponse:
    """In answer to the form itself, since a redirect would mean storing the secret somewhere."""
    context = {"name": name, "secret": secret, "is_token": is_token}
    return trigger_client_event(render(request, "accounts/secret.html", context), "granted")


@requires(Right.ADMIN)
def account_list(request: HttpRequest) -> HttpResponse:
    shown = paged(request, Account.objects.order_by("-is_active", "username"))
    context = {"page": shown, "locked": throttle.locked_names()}
    return render(request, "accounts/accounts.html", context)


@requires(Right.ADMIN)
def add_account(request: HttpRequest) -> HttpResponse:
    form = GrantForm.of(request)

    def act() -> HttpResponse:
        password = staff.create(**form.cleaned_data, by=actor_of(request))
        return _show_secret(request, form.cleaned_data["name"], password)

    return form_page(request, "accounts/add.html", {}, act, form)


@requires(Right.ADMIN)
def change_role(request: HttpRequest, pk: int) -> HttpResponse:
    account = get_object_or_404(Account, pk=pk)
    form = RoleForm.of(request, initial={"role": account.role, "may_export": account.may_export})

    def act() -> str:
        staff.change(account.username, **form.cleaned_data, by=actor_of(request))
        messages.success(request, _("Saved the role of %s.") % quoted(account.username))
        stepped_down = account == request.user and form.cleaned_data["role"] != Role.ADMIN
        return reverse("home" if stepped_down else "accounts")

    return form_page(request, "accounts/change.html", {"account": account}, act, form)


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

    def act() -> HttpResponse | str:
        if account.issuer:
            staff.reactivate(account, by=actor_of(request))
            return reverse("accounts")
        password = staff.reset_password(account.username, by=actor_of(request))
        account.refresh_from_db()
        update_session_auth_hash(request, account)  # If it is one's own, this session goes on.
        return _show_secret(request, account.username, password)

    context = {"account": account, "name": account.username}
    return form_page(request, "accounts/reset.html", context, act)


@requires(Right.ADMIN)
def token_list(request: HttpRequest) -> HttpResponse:
    listed = Token.objects.order_by(F("revoked_at").desc(nulls_first=True), "-pk")
    return render(request, "accounts/tokens.html", {"page": paged(request, listed)})


@requires(Right.ADMIN)
def new_token(request: HttpRequest) -> HttpResponse:
    form = TokenForm.of(request, initial={"role": Role.APP})

    def act() -> HttpResponse:
        secret = tokens.issue(**form.cleaned_data, by=actor_of(request))
        return _show_secret(request, form.cleaned_data["name"], secret, is_token=True)

    return form_page(request, "accounts/new_token.html", {}, act, form)


@requires(Right.ADMIN)
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=pk)

    def act() -> str:
        tokens.revoke(token, by=actor_of(request))
        messages.success(request, _("Revoked %s.") % quoted(token.name))
        return reverse("tokens")

    return form_page(request, "accounts/revoke.html", {"token": token}, act)


@requires(Right.ADMIN)
def audit_log(request: HttpRequest) -> HttpResponse:
    asked = AuditForm.read(request.GET)
    shown = paged(request, audit.entries(**asked))
    rows = [(entry, audit.sentence(entry)) for entry in shown]
    context = {"page": shown, "rows": rows, "kinds": audit.Kind.choices, **asked}
    context["alarming"] = audit.ALARMING
    return render(request, "accounts/audit.html", context)
