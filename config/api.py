"""The HTTP API: every app's routes, and one shape for errors."""

import json
import logging
from decimal import Decimal
from typing import Any

from django.conf import settings
from django.contrib.auth.decorators import login_required
from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from ninja import NinjaAPI, Swagger
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser

from accounts import tokens
from config.admission import request_too_large
from connections import api as connections
from core.errors import Refusal
from dashboard import metrics
from leaderboard import api as rooms
from leaderboard.across import api as boards
from tags.api import (
    audiences,
    campaigns,
    catalogue,
    changes,
    events,
    imports,
    lists,
    lookup,
    properties,
    reports,
    users,
)

logger = logging.getLogger(__name__)


class ExactParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        # A float keeps only 15 digits. Other threads run only where the parser calls Python code.
        return json.loads(request.body, parse_float=Decimal, object_hook=lambda fields: fields)


api = NinjaAPI(
    parser=ExactParser(),
    title="Bitsift API",
    version="1",
    urls_namespace="api",
    description=(
        "Make a token with `bitsift token NAME --role ROLE` and send it as"
        ' `Authorization: Bearer TOKEN`. An error is `{"error": "what is wrong and what to do"}`'
        " with status 400, 401, 403, 404, 409, 413, 429 or 503."
    ),
    docs=Swagger(settings={"validatorUrl": None}),
    docs_decorator=login_required,
)
for module in (
    audiences,
    users,
    lookup,
    imports,
    catalogue,
    events,
    properties,
    reports,
    campaigns,
    changes,
    rooms,
    boards,
    lists,
    metrics,
    connections,
):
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
    said = {"place": place or _("The body"), "reason": _reason(first)}
    return _error(request, _("%(place)s: %(reason)s") % said, 400)


def _reason(error: dict[str, Any]) -> str:
    """Pydantic speaks only English, so other languages word its error by type."""
    if error["type"] == "value_error" or get_language() == settings.LANGUAGE_CODE:
        return error["msg"].removeprefix("Value error, ")
    wording = {
        "missing": _("This is required."),
        "extra_forbidden": _("There is no such field. Check its spelling."),
        "string": _("This must be a string."),
        "int": _("This must be a whole number."),
        "bool": _("This must be true or false."),
        "list": _("This must be an array."),
        "date": _("Write a day as in 2024-03-01."),
        "greater_than_equal": _("This must be at least %(ge)s."),
        "less_than_equal": _("This must be at most %(le)s."),
        **dict.fromkeys(["float", "decimal", "finite"], _("This must be a number.")),
        **dict.fromkeys(["dict", "model"], _("This must be an object.")),
        **dict.fromkeys(["enum", "literal"], _("This must be one of: %(expected)s.")),
    }
    # A type such as `int_parsing` or `int_from_float` starts with what was expected.
    if said := wording.get(error["type"]) or wording.get(error["type"].partition("_")[0]):
        details = error.get("ctx", {})
        expected = details.get("expected", "").replace("' or '", "', '")
        return said % {**details, "expected": expected}
    return _("This is not valid (%s).") % error["msg"]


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
