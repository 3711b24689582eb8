"""Lets any name or ID, even one with a slash, stand in an API path."""

from urllib.parse import quote, unquote, urlsplit

from django.http import HttpRequest, HttpResponse
from django.urls import register_converter

from config.web import Handler

API_ROOT = "/api/v1/"


def is_api(request: HttpRequest) -> bool:
    return request.path_info.startswith(API_ROOT)


def keep_escapes(get_response: Handler) -> Handler:
    """Route API paths before they are decoded: WSGI has already turned `%2F` into `/`."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if is_api(request):
            raw = request.META.get("REQUEST_URI") or request.META.get("RAW_URI")
            request.path_info = (
                quote(urlsplit(raw).path.encode("latin-1"), safe="/%")
                if raw
                else quote(request.path_info)
            )
        return get_response(request)

    return middleware


class Escaped:
    """One step of an API path, as in `/tags/{escaped:tag}`."""

    regex = "[^/]+"

    def to_python(self, value: str) -> str:
        return unquote(value, errors="strict")

    def to_url(self, value: str) -> str:
        return value


register_converter(Escaped, "escaped")
