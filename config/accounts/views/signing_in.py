"""Signing in, being locked out, and changing one's own password."""

from typing import Any, cast

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from config.accounts import audit, staff, throttle
from config.accounts.access import actor_of, requires
from config.accounts.models import Account
from config.accounts.roles import Actor, Right, Role, Via


class SignIn(LoginView):
    template_name = "accounts/sign_in.html"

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
        account = Account.objects.filter(username=form.cleaned_data["username"]).first()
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
    form = PasswordChangeForm(cast(Account, request.user), request.POST or None)
    if form.is_valid():
        account = form.save(commit=False)
        staff.save_password(account, by=actor_of(request))
        update_session_auth_hash(request, account)
        messages.success(request, _("Your password has been changed."))
        return redirect("home")
    return render(request, "accounts/password.html", {"form": form})
