"""What every page shares: its request type, security policy, and ways to answer."""

from collections.abc import Callable
from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRedirect

from config.errors import Refusal

Handler = Callable[[HttpRequest], HttpResponse]

POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none';"
    " form-action 'self'; frame-ancestors 'none'"
)


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        # One URL answers with a page or a fragment, and counts must never come from a cache.
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def is_htmx(request: HttpRequest) -> bool:
    return bool(getattr(request, "htmx", False))


def page(
    request: HttpRequest, template: str, context: dict[str, Any], partial: str = ""
) -> HttpResponse:
    """The whole page, or for htmx the named partial of it."""
    wanted = f"{template}#{partial}" if partial and is_htmx(request) else template
    return render(request, wanted, context)


def go_to(request: HttpRequest, url: str) -> HttpResponse:
    """Load another page whole, also when htmx asked for a fragment."""
    return HttpResponseClientRedirect(url) if is_htmx(request) else HttpResponseRedirect(url)


def paged(request: HttpRequest, items: Any, size: int = 50) -> Page:
    return Paginator(items, size).get_page(request.GET.get("page"))


def typed(request: HttpRequest, name: str) -> str:
    """A search term or other free text from the URL. Databases take no NUL."""
    return request.GET.get(name, "").replace("\0", "").strip()


def posted(request: HttpRequest, name: str) -> str:
    return request.POST.get(name, "").replace("\0", "").strip()


def form_page(
    request: HttpRequest, template: str, context: dict[str, Any], act: Callable[[], str | None]
) -> HttpResponse:
    """Show a form. When it is posted, `act` and go to the URL it returns, or show its refusal."""
    if request.method == "POST":
        try:
            if url := act():
                return go_to(request, url)
        except Refusal as refusal:
            context["error"] = str(refusal)
    return render(request, template, context)
