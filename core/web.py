"""What pages and routes share: middleware, forms, and ways to answer."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self
from urllib.parse import unquote

from django import forms
from django.conf import settings
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import register_converter
from django.utils import translation
from django.utils.translation.trans_real import parse_accept_lang_header
from django_htmx.http import HttpResponseClientRedirect

from core.errors import Refusal

Handler = Callable[[HttpRequest], HttpResponse]

API_ROOT = "/api/v1/"
TRACKING_ROOT = "/v1/"  # Of Segment's protocol.
KEYLESS_TRACKING_BYTES = 1 << 20  # Some of its clients name their token only in the body.
ARRIVED = "bitsift.arrived"  # In `request.META`: when it began to wait for a thread.
POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none';"
    " form-action 'self'; frame-ancestors 'none'"
)
_LANGUAGES = {"en": re.compile(r"en(-.*)?"), "zh-hans": re.compile(r"zh(-cn|-hans(-.*)?)?")}


def is_api(request: HttpRequest) -> bool:
    return request.path_info.startswith((API_ROOT, TRACKING_ROOT))


def is_tracking(request: HttpRequest) -> bool:
    return request.path_info.startswith(TRACKING_ROOT)


def is_htmx(request: HttpRequest) -> bool:
    return bool(getattr(request, "htmx", False))


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        # One URL answers with a page or a fragment, and counts must never come from a cache.
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return middleware


def choose_language(get_response: Handler) -> Handler:
    """Django's LocaleMiddleware would give Simplified Chinese to zh-TW, zh-HK and `zh;q=0`."""

    def middleware(request: HttpRequest) -> HttpResponse:
        language = _language_of(request)
        if language == settings.LANGUAGE_CODE:
            return get_response(request)
        with translation.override(language, deactivate=True):
            return get_response(request)

    return middleware


def _language_of(request: HttpRequest) -> str:
    """The one chosen with the switch, or else the first of ours that the browser asks for."""
    if (chosen := request.COOKIES.get(settings.LANGUAGE_COOKIE_NAME)) in _LANGUAGES:
        return chosen
    for asked, weight in parse_accept_lang_header(request.META.get("HTTP_ACCEPT_LANGUAGE", "")):
        for language, names in _LANGUAGES.items():
            if weight and names.fullmatch(asked):
                return language
    return settings.LANGUAGE_CODE


class Escaped:
    """Lets any name or ID, even one with a slash, stand in an API path: `/tags/{escaped:tag}`."""

    regex = "[^/]+"

    def to_python(self, value: str) -> str:
        return unquote(value, errors="strict")

    def to_url(self, value: str) -> str:
        return value


register_converter(Escaped, "escaped")


class Text(forms.CharField):
    """Free text, which may be empty. NUL is dropped, since databases take none.

    `parse` turns the text, even an empty one, into the field's value. Its refusal is shown beside
    the field, so a page says what the API and the commands say.
    `verbatim` leaves spaces and NUL for `parse` to judge, as a list of IDs needs.
    """

    def __init__(
        self, *, parse: Callable[[str], Any] = str, verbatim: bool = False, **options: Any
    ) -> None:
        super().__init__(**{"required": False, **options})
        self.parse, self.verbatim = parse, verbatim
        if not self.widget.is_hidden:
            self.widget.attrs["autocomplete"] = "off"

    def clean(self, value: Any) -> Any:
        text = "" if value is None else str(value)
        try:
            return self.parse(text if self.verbatim else super().clean(text.replace("\0", "")))
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal


class Form(forms.Form):
    """It only reads the input. A template words and draws each field, with `{% field %}`."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"auto_id": "%s", **options})

    @classmethod
    def of(cls, request: HttpRequest, **options: Any) -> Self:
        """Bound if the request is a POST."""
        posted = (request.POST, request.FILES) if request.method == "POST" else ()
        return cls(*posted, **options)

    @classmethod
    def read(cls, data: Mapping[str, Any]) -> dict[str, Any]:
        """The values in a URL, where a faulty one is no error: its field's `initial` stands in."""
        form = cls(data)
        usual = {name: form[name].initial for name in form.errors.keys() & form.fields.keys()}
        return form.cleaned_data | usual


class SearchForm(Form):
    search = Text()


def search_term(request: HttpRequest) -> str:
    return SearchForm.read(request.GET)["search"]


def whole_number(text: str) -> int | None:
    """None for anything else, and for one too large to be a count or a row's number."""
    return int(text) if text.isdecimal() and len(text) <= 12 else None


@contextmanager
def beside(field: str) -> Iterator[None]:
    """Makes `form_page` show any refusal from this block beside that field."""
    try:
        yield
    except Refusal as refusal:
        refusal.field = field
        raise


def paged(request: HttpRequest, items: Any, size: int = 50, parameter: str = "page") -> Page:
    return Paginator(items, size).get_page(request.GET.get(parameter))


def page(
    request: HttpRequest, template: str, context: dict[str, Any], partial: str = ""
) -> HttpResponse:
    """The whole page, or for htmx the named partial of it."""
    wanted = f"{template}#{partial}" if partial and is_htmx(request) else template
    return render(request, wanted, context)


def go_to(request: HttpRequest, url: str) -> HttpResponse:
    """Load another page whole, also when htmx asked for a fragment."""
    return HttpResponseClientRedirect(url) if is_htmx(request) else HttpResponseRedirect(url)


def form_page(
    request: HttpRequest,
    template: str,
    context: dict[str, Any],
    act: Callable[[], str | HttpResponse | None],
    form: forms.Form | None = None,
) -> HttpResponse:
    """Show a form, and `act` when it is posted and valid.

    `act` returns a URL to go to, a response of its own, or None to show the form again. Its
    refusal is shown beside the field that it names, or else under them all, as `error`.
    """
    if form is not None:
        context["form"] = form
    if request.method == "POST":
        try:
            if form is not None and not form.is_valid():
                context["error"] = " ".join(map(str, form.non_field_errors()))
            elif answer := act():
                return go_to(request, answer) if isinstance(answer, str) else answer
        except Refusal as refusal:
            if form is not None and refusal.field in form.fields:
                form.add_error(refusal.field, str(refusal))
            else:
                context["error"] = str(refusal)
    return render(request, template, context)
