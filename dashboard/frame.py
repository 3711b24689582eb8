"""The frame around every page: its time zone, what its templates need, and error pages."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.functional import SimpleLazyObject
from django.utils.translation import gettext as _
from django.views import defaults

from accounts.access import actor_of, problem, to_sign_in
from accounts.roles import Right
from core.web import API_ROOT, Handler, is_api
from tags.engines import current_engine
from tags.models import Installation


def local_time(get_response: Handler) -> Handler:
    """Pages show times in the installation's zone. API routes that need it ask for it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        with timezone.override(Installation.get().zone):
            return get_response(request)

    return middleware


def page_frame(request: HttpRequest) -> dict[str, Any]:
    signed_in = hasattr(request, "user") and request.user.is_authenticated
    return {
        "can": {right.name.lower(): signed_in and actor_of(request).can(right) for right in Right},
        "installation": SimpleLazyObject(Installation.get),
        "engine": current_engine().describe,
    }


@login_not_required
def health(request: HttpRequest) -> HttpResponse:
    try:
        Installation.get()
    except (DatabaseError, InterfaceError, Installation.DoesNotExist):
        return HttpResponse("The database does not answer.\n", "text/plain", 503)
    return HttpResponse("ok\n", content_type="text/plain")


def health_first(get_response: Handler) -> Handler:
    """A proxy probes over plain HTTP and by address, which would be redirected or refused."""

    def middleware(request: HttpRequest) -> HttpResponse:
        return health(request) if request.path_info == "/healthz" else get_response(request)

    return middleware


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    if not request.user.is_authenticated and request.path != reverse("sign-in"):
        return to_sign_in(request)
    return problem(request, _("This page is out of date. Reload it and try again."), 403)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_api(request):
        message = _("There is no such route. They are listed at %sdocs.") % API_ROOT
        return problem(request, message, 404)
    return problem(request, _("There is nothing here. It may have been deleted."), 404)


def server_error(request: HttpRequest) -> HttpResponse:
    if is_api(request):
        return problem(request, _("Something went wrong. The server's log has the details."), 500)
    return defaults.server_error(request)
