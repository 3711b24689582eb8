"""Which language a request is answered in."""

import re

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.utils import translation
from django.utils.translation.trans_real import parse_accept_lang_header
from django.views.i18n import set_language

from config.web import Handler

# Django's own middleware would also give Simplified Chinese to zh-TW and zh-HK.
_ACCEPTED = {"en": re.compile(r"en(-.*)?"), "zh-hans": re.compile(r"zh(-cn|-hans(-.*)?)?")}

switch = login_not_required(set_language)


def language_of(request: HttpRequest) -> str:
    """The one chosen with the switch, or else the first of ours that the browser asks for."""
    if (chosen := request.COOKIES.get(settings.LANGUAGE_COOKIE_NAME)) in _ACCEPTED:
        return chosen
    for asked, weight in parse_accept_lang_header(request.META.get("HTTP_ACCEPT_LANGUAGE", "")):
        for language, names in _ACCEPTED.items():
            if weight and names.fullmatch(asked):
                return language
    return settings.LANGUAGE_CODE


def speak(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        language = language_of(request)
        if language == settings.LANGUAGE_CODE:
            return get_response(request)
        with translation.override(language, deactivate=True):
            return get_response(request)

    return middleware
