"""The HTTP API: every app's routes, and one shape for errors."""

import json
import logging
from decimal import Decimal
from typing import Any

from django.contrib.auth.decorators import login_required
from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from ninja import NinjaAPI, Swagger
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser

from config import validation
from config.accounts import tokens
from config.errors import Refusal
from config.oversize import request_too_large
from leaderboard import api as rooms
from tags.api import audiences, campaigns, catalogue, changes, events, imports, insights, users

logger = logging.getLogger(__name__)


class ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        return json.loads(request.body, parse_float=Decimal)  # A float keeps only 15 digits.


api = NinjaAPI(
    parser=ExactParser(),
    title="Bitsift API",
    version="1",
    urls_namespace="api",
    description=(
        "Make a token with `bitsift token NAME --role ROLE` and send it as"
        ' `Authorization: Bearer TOKEN`. An error is `{"error": "what is wrong and what to do"}`'
        " with status 400, 401, 403, 404, 409, 413 or 503."
    ),
    docs=Swagger(settings={"validatorUrl": None}),
    docs_decorator=login_required,
)
for module in (audiences, users, imports, catalogue, events, campaigns, insights, changes, rooms):
    api.add_router("", module.router)


def _error(request: HttpRequest, message: str, status: int) -> HttpResponse:
    return api.create_response(request, {"error": message}, status=status)


@api.exception_handler(Refusal)
def _refused(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    return _error(request, str(refusal), refusal.status)


def _storage_failed(request: HttpRequest, error: object) -> HttpResponse:
    logger.error("The database or the disk failed: %r", error)
    message = _("The database or the disk failed. Send this again, with the same Idempotency-Key.")
    return _error(request, message, 503)


for failure in (OperationalError, InterfaceError, OSError):
    api.add_exception_handler(failure, _storage_failed)


@api.exception_handler(AuthenticationError)
def _unknown_token(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    return tokens.challenge()


@api.exception_handler(ValidationError)
def _wrong_shape(request: HttpRequest, error: ValidationError) -> HttpResponse:
    first = error.errors[0]
    steps = first["loc"][2:] if first["loc"][0] == "body" else first["loc"][1:]
    place = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")
    said = {"place": place or _("The body"), "reason": validation.reason(first)}
    return _error(request, _("%(place)s: %(reason)s") % said, 400)


@api.exception_handler(RequestDataTooBig)
def _too_large(request: HttpRequest, error: Exception) -> HttpResponse:
    return _error(request, request_too_large(), 413)


@api.exception_handler(HttpError)
def _unreadable(request: HttpRequest, error: HttpError) -> HttpResponse:
    if isinstance(error.__cause__, RequestDataTooBig):
        return _too_large(request, error)
    if error.__cause__:
        return _error(request, _("The body is not valid JSON: %s.") % error.__cause__, 400)
    return _error(request, str(error), error.status_code)
