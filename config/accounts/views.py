from typing import cast

from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _

from config.accounts.access import requires
from config.accounts.models import Account
from config.accounts.roles import Right


@requires(Right.COUNT)
def change_password(request: HttpRequest) -> HttpResponse:
    form = PasswordChangeForm(cast(Account, request.user), request.POST or None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, _("Your password has been changed."))
        return redirect("home")
    return render(request, "accounts/password.html", {"form": form})
