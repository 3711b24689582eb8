"""Takes an API request straight to its route, past the middleware that only pages need."""

from functools import lru_cache
from urllib.parse import quote, urlsplit

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import resolve
from django.utils.translation import gettext as _

from config.admission import refuse_unadmitted
from core.web import API_ROOT, Handler, is_api, is_tracking

_PAGES = (f"{API_ROOT}docs", f"{API_ROOT}openapi.json")  # For staff who are signed in.
_REMEMBERED_LENGTH = 500
_remembered = lru_cache(256)(resolve)  # Django tries each route in turn.


def shortcut(get_response: Handler) -> Handler:
    """Each route asks for a token, so it needs no session, CSRF check, messages or time zone."""
    call_route = refuse_unadmitted(_call_route)

    def middleware(request: HttpRequest) -> HttpResponse:
        if is_api(request) and request.path_info not in _PAGES:
            return call_route(request)
        return get_response(request)

    return middleware


def _call_route(request: HttpRequest) -> HttpResponse:
    request.path_info = path = _escaped_path(request)
    match = _remembered(path) if len(path) <= _REMEMBERED_LENGTH else resolve(path)
    request.resolver_match = match
    response = match.func(request, *match.args, **match.kwargs)
    if response.status_code != 405 or is_tracking(request):
        return response
    # django-ninja says this in plain text, where programs expect the API's one error shape.
    error = {"error": _("This route takes %s.") % response["Allow"]}
    return JsonResponse(error, status=405, headers={"Allow": response["Allow"]})


def _escaped_path(request: HttpRequest) -> str:
    """Paths are routed before they are decoded: WSGI has already turned `%2F` into `/`."""
    if raw := request.META.get("REQUEST_URI") or request.META.get("RAW_URI"):
        # Or what follows a leading `//` would be taken for a host, and the rest may be a page.
        path = urlsplit(f"//{raw}" if raw.startswith("/") else raw).path
        return quote(path.encode("latin-1"), safe="/%")
    return quote(request.path_info)
