"""Decides from a request's headers whether the web server may store its body.

waitress would store all of it first, for anyone. A refused request goes on to Django without its
body, and `refuse_unadmitted` answers it. So does one for which the backlog has no room.
"""

import logging
import socket
from contextlib import suppress
from enum import StrEnum, auto
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.sessions.backends.db import SessionStore
from django.db import Error as DatabaseError
from django.db import close_old_connections
from django.http import HttpRequest, HttpResponse, parse_cookie
from django.utils.translation import gettext as _
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.utilities import RequestEntityTooLarge

from accounts import tokens
from accounts.access import problem, to_sign_in
from accounts.models import Account
from accounts.roles import Actor, Right
from core.errors import upload_too_large
from core.web import API_ROOT, KEYLESS_TRACKING_BYTES, TRACKING_ROOT, Handler, is_api, is_tracking

REFUSED = "refused"  # A header that the parser adds. Those of a client arrive in upper case.
_UPLOAD = "multipart/form-data"
_FORM_BYTES = 1 << 20  # For the fields and boundaries around an uploaded file.
_RETRY_SECONDS = 1
logger = logging.getLogger(__name__)
ANONYMOUS_BYTES = 256 << 10  # So much is read into memory without asking who sends it.


class Refused(StrEnum):
    TOO_LARGE = auto()
    UNKNOWN_SENDER = auto()
    MAY_NOT_UPLOAD = auto()
    STORAGE_FAILED = auto()
    BUSY = auto()


def largest_body() -> int:
    return max(
        settings.BITSIFT_MAX_UPLOAD_BYTES + _FORM_BYTES, settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    )


def limit_for(content_type: str | None) -> int:
    return largest_body() if content_type == _UPLOAD else settings.DATA_UPLOAD_MAX_MEMORY_SIZE


def request_too_large() -> str:
    megabytes = settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20
    return _("A request may have %s MB. Send it in parts.") % megabytes


def refuse_unadmitted(get_response: Handler) -> Handler:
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
    if refused == Refused.UNKNOWN_SENDER and is_tracking(request):
        return tokens.write_key_challenge(request)
    if refused == Refused.UNKNOWN_SENDER:
        return tokens.challenge() if is_api(request) else to_sign_in(request)
    if refused == Refused.BUSY:
        message = _("Bitsift is too busy to take this, and changed nothing. Try again in a moment.")
        response = problem(request, message, 429)
        response["Retry-After"] = _RETRY_SECONDS
        return response
    if refused == Refused.MAY_NOT_UPLOAD:
        status, message = 403, _("Only operators and admins may upload files.")
    elif refused == Refused.STORAGE_FAILED:
        status, message = 503, _("The database or the disk failed. Send this again later.")
    elif request.content_type == _UPLOAD:
        status, message = 413, str(upload_too_large(settings.BITSIFT_MAX_UPLOAD_BYTES))
    else:
        status, message = 413, request_too_large()
    return problem(request, message, status)


class _ReadOnlySession(SessionStore):
    @property
    def key_salt(self) -> str:
        return SessionStore().key_salt  # It holds the name of the class that signed the session.

    def flush(self) -> None:
        """Django deletes an outdated one, and every connection would wait for that write."""


class _Parser(HTTPRequestParser):
    path: str
    _sender: Actor | None = None
    _unwanted = 0  # Bytes to drop before the answer.

    def __init__(self, adj: Any, channel: "Channel") -> None:
        super().__init__(adj)
        self._channel = channel

    def received(self, data: bytes) -> int:
        if self._unwanted:
            self._unwanted = max(self._unwanted - len(data), 0)
            self.completed = self._channel.discarding = not self._unwanted
            return len(data)
        consumed = 0
        try:
            consumed = super().received(data)
            refused = self._refusal()
        except (OSError, DatabaseError) as error:
            logger.error("A request cannot be received: %r", error)
            refused = Refused.STORAGE_FAILED
        if not refused:
            return consumed
        self.refuse(refused)
        self.headers = {**self.headers, "CONNECTION": "close"}
        if "X_FORWARDED_FOR" in self.headers and not self.expect_continue:
            # A proxy that is answered early cuts its client off, who then never reads the answer.
            arrived = self.body_bytes_received + len(data) - consumed
            self._unwanted = max(self.content_length - arrived, 0)
        self.completed = self._channel.discarding = not self._unwanted
        self.expect_continue = False
        return len(data)

    def refuse(self, reason: Refused) -> None:
        self.close()
        self.error = self.body_rcv = None
        self.headers = {**self.headers, REFUSED: reason}

    def close(self) -> None:
        with suppress(OSError):  # Closing flushes, which fails on a full disk.
            super().close()

    def _refusal(self) -> Refused | None:
        """A chunked body declares no length, so it is judged as it grows."""
        if self.body_rcv is None:
            return None
        free = KEYLESS_TRACKING_BYTES if self.path.startswith(TRACKING_ROOT) else ANONYMOUS_BYTES
        if max(self.content_length, self.body_bytes_received) <= free:
            return None
        self._sender = self._sender or self._identify()
        if not self._sender:
            return Refused.UNKNOWN_SENDER
        length = max(self.content_length, len(self.body_rcv))
        kind = self.headers.get("CONTENT_TYPE", "").partition(";")[0].strip().lower()
        if length > limit_for(kind) or isinstance(self.error, RequestEntityTooLarge):
            return Refused.TOO_LARGE
        if length > settings.DATA_UPLOAD_MAX_MEMORY_SIZE and not self._sender.can(Right.EDIT):
            return Refused.MAY_NOT_UPLOAD
        return None

    def _identify(self) -> Actor | None:
        close_old_connections()
        if self.path.startswith(TRACKING_ROOT):
            key = tokens.write_key(self.headers.get("AUTHORIZATION", ""))
            return tokens.holder(key, stamp=False)
        if self.path.startswith(API_ROOT):
            scheme, _, token = self.headers.get("AUTHORIZATION", "").partition(" ")
            return tokens.holder(token, stamp=False) if scheme.lower() == "bearer" else None
        request = HttpRequest()
        cookies = parse_cookie(self.headers.get("COOKIE", ""))
        request.session = _ReadOnlySession(cookies.get(settings.SESSION_COOKIE_NAME))
        account = get_user(request)
        return account.actor if isinstance(account, Account) else None


class Channel(HTTPChannel):
    discarding = False  # What still arrives is a refused body.
    _answered = False

    def parser_class(self, adj: Any) -> _Parser:  # type: ignore[override]
        return _Parser(adj, self)

    def received(self, data: bytes) -> bool:
        return not self.discarding and super().received(data)

    def handle_close(self) -> None:
        """A client that is cut off while it sends never reads the answer, so it closes first."""
        if self.discarding and self.will_close and not (self._answered or self.total_outbufs_len):
            self._answered, self.will_close = True, False
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)  # type: ignore[union-attr]
                return
        if self.request:  # Given up halfway.
            self.request.close()
        super().handle_close()
