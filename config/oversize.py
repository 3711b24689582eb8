"""Answers a request whose body is refused, in words that a person or a program can act on."""

from enum import StrEnum, auto

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _

from config.accounts import tokens
from config.accounts.access import problem, to_sign_in
from config.errors import upload_too_large
from config.routes import is_api
from config.web import Handler

REFUSED = "refused"  # A header that `admission` adds. Those of a client arrive in upper case.
_UPLOAD = "multipart/form-data"
_FORM_BYTES = 1 << 20  # For the fields and boundaries around an uploaded file.


class Refused(StrEnum):
    TOO_LARGE = auto()
    UNKNOWN_SENDER = auto()
    MAY_NOT_UPLOAD = auto()
    STORAGE_FAILED = auto()


def largest_body() -> int:
    return max(
        settings.BITSIFT_MAX_UPLOAD_BYTES + _FORM_BYTES, settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    )


def limit_for(content_type: str | None) -> int:
    return largest_body() if content_type == _UPLOAD else settings.DATA_UPLOAD_MAX_MEMORY_SIZE


def request_too_large() -> str:
    megabytes = settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20
    return _("A request may have %s MB. Send it in parts.") % megabytes


def refuse_oversized(get_response: Handler) -> Handler:
    """By the web server's word or by the declared length, before anything reads the body."""

    def middleware(request: HttpRequest) -> HttpResponse:
        declared = str(request.META.get("CONTENT_LENGTH", ""))
        if refused := request.META.get(f"HTTP_{REFUSED}"):
            return _answer(request, refused)
        if declared.isdecimal() and int(declared) > limit_for(request.content_type):
            return _answer(request, Refused.TOO_LARGE)
        return get_response(request)

    return middleware


def _answer(request: HttpRequest, refused: str) -> HttpResponse:
    if refused == Refused.UNKNOWN_SENDER:
        return tokens.challenge() if is_api(request) else to_sign_in(request)
    if refused == Refused.MAY_NOT_UPLOAD:
        status, message = 403, _("Only operators and admins may upload files.")
    elif refused == Refused.STORAGE_FAILED:
        status, message = 503, _("The database or the disk failed. Send this again later.")
    elif request.content_type == _UPLOAD:
        status, message = 413, str(upload_too_large(settings.BITSIFT_MAX_UPLOAD_BYTES))
    else:
        status, message = 413, request_too_large()
    if is_api(request):
        return JsonResponse({"error": message}, status=status)
    return problem(request, message, status)
