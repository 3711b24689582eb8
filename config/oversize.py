"""Refuses a request that is too large, in words that a person or a program can act on."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.utilities import RequestEntityTooLarge

from config.accounts.access import problem
from config.errors import upload_too_large
from config.routes import is_api
from config.web import Handler

_FORM_BYTES = 1 << 20  # For the fields and boundaries around an uploaded file.


def largest_body() -> int:
    return max(
        settings.BITSIFT_MAX_UPLOAD_BYTES + _FORM_BYTES, settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    )


def request_too_large() -> str:
    megabytes = settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20
    return _("A request may have %s MB. Send it in parts.") % megabytes


def refuse_oversized(get_response: Handler) -> Handler:
    """By the declared length, before anything reads the body."""

    def middleware(request: HttpRequest) -> HttpResponse:
        declared = request.META.get("CONTENT_LENGTH", "")
        length = int(declared) if str(declared).isdecimal() else 0
        is_upload = request.content_type == "multipart/form-data"
        if length <= (largest_body() if is_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE):
            return get_response(request)
        limit = settings.BITSIFT_MAX_UPLOAD_BYTES
        message = str(upload_too_large(limit)) if is_upload else request_too_large()
        if is_api(request):
            return JsonResponse({"error": message}, status=413)
        return problem(request, message, 413)

    return middleware


class _Parser(HTTPRequestParser):
    """Hands on an oversized request without its body, where waitress would answer it itself."""

    _unwanted = 0

    def received(self, data: bytes) -> int:
        if self._unwanted:
            dropped = min(len(data), self._unwanted)
            self._unwanted -= dropped
            self.completed = not self._unwanted
            return dropped
        consumed = super().received(data)
        if isinstance(self.error, RequestEntityTooLarge):
            self.close()
            self.error = self.body_rcv = None
            length = max(self.content_length, self.body_bytes_received)
            self.headers = {**self.headers, "CONTENT_LENGTH": str(length), "CONNECTION": "close"}
            # A client that is cut off while it sends reports a reset, and never reads the answer.
            self._unwanted = 0 if self.expect_continue else self.content_length
            self.completed, self.expect_continue = not self._unwanted, False
        return consumed


class Channel(HTTPChannel):
    parser_class = _Parser
