"""The routes of Segment's tracking protocol, which lie outside the API's root."""

import gzip
import io
import json
import logging
import zlib
from decimal import Decimal
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import BaseModel

from accounts import tokens
from accounts.access import problem
from accounts.roles import Right
from core.errors import Refusal, TooLarge
from core.web import ARRIVED, KEYLESS_TRACKING_BYTES
from tags.api import idempotency
from tags.store import properties
from tags.tracking import fates, messages, receiving

logger = logging.getLogger(__name__)
MOST_BYTES = 10 << 20  # Unpacked. RudderStack's clients send up to 8 MB.
MOST_MESSAGES = 10_000
_GZIP = b"\x1f\x8b"


class Received(BaseModel):
    success: bool = True
    accepted: int
    skipped: int
    left_out: int  # Single properties and traits, of those that were accepted.


def _write_each(requests: list[receiving.Request]) -> list[Received]:
    return [
        Received(
            accepted=tally.of(fates.TAKEN),
            skipped=tally.of(fates.SKIPPED),
            left_out=tally.of(fates.PARTIAL),
        )
        for tally in receiving.write_each(requests)
    ]


_write_once = idempotency.merged_once(_write_each)


def receive(request: HttpRequest, usual_type: str = "") -> HttpResponse:
    """Clients send again after a 429 or a 5xx, and drop the batch after any other error."""
    if request.method != "POST":
        response = problem(request, _("This route takes %s.") % "POST", 405)
        response["Allow"] = "POST"
        return response
    try:
        return _received(request, usual_type)
    except Refusal as refusal:
        return problem(request, str(refusal), refusal.status)
    except RecursionError:
        return problem(request, properties.too_deep(), 400)
    except (OperationalError, InterfaceError, OSError) as error:
        logger.error("The database or the disk failed: %r", error)
        return problem(request, _("The database or the disk failed. Send this again later."), 503)


def _received(request: HttpRequest, usual_type: str) -> HttpResponse:
    arrived = request.META.get(ARRIVED) or timezone.now()
    sender = tokens.known(tokens.write_key(request.META.get("HTTP_AUTHORIZATION", "")))
    body = _parsed(_unpacked(request.body, known_sender=bool(sender)))
    batch = body if isinstance(body, dict) else {"batch": body}
    if not (sender := sender or tokens.known(str(batch.get("writeKey", "")))):
        return tokens.write_key_challenge(request)
    token, actor = sender
    actor.require(Right.FEED)
    if "batch" not in batch:
        batch = {"batch": [batch]}
    if not isinstance(given := batch["batch"], list):
        raise Refusal(_("Send one message, or an array of them as “batch”."))
    if len(given) > MOST_MESSAGES:
        raise TooLarge(_("A batch may have %s entries. Send it in parts.") % f"{MOST_MESSAGES:,}")
    read = receiving.read(token, actor, arrived, given, batch, usual_type)
    answer = _write_once(_same_on_retry(token, usual_type, given), read)
    return JsonResponse(Received.model_validate(answer).model_dump())


def _unpacked(body: bytes, *, known_sender: bool) -> bytes:
    limit = MOST_BYTES if known_sender else KEYLESS_TRACKING_BYTES
    if body.startswith(_GZIP):
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
        except (OSError, EOFError, zlib.error):
            raise Refusal(_("The body is cut off or damaged gzip. Send it again.")) from None
    if len(body) > limit:
        said = _(
            "Messages may have %(most)s MB once unpacked, or %(keyless)s MB without a valid write"
            " key in the Authorization header. Send them in parts."
        )
        raise TooLarge(said % {"most": MOST_BYTES >> 20, "keyless": KEYLESS_TRACKING_BYTES >> 20})
    return body


def _parsed(body: bytes) -> Any:
    """Python's clients write NaN for a missing number."""
    try:
        return json.loads(body, parse_float=Decimal, parse_constant=lambda _word: None)
    except (ValueError, ArithmeticError) as error:
        raise Refusal(_("The body is not valid JSON: %s.") % error) from None


def _same_on_retry(token: int, usual_type: str, given: list[Any]) -> Any:
    """None unless each message has an ID: without one, an equal message may be a new one."""
    if given and all(isinstance(each, dict) and each.get("messageId") for each in given):
        return [token, usual_type, [each | {"sentAt": None} for each in given]]
    return None


urlpatterns = [
    # The Java, Ruby and PHP clients know a batch as an import.
    *(path(route, receive) for route in ("batch", "import", "import/")),
    *(
        path(kind, receive, {"usual_type": kind})
        for kind in ("track", "identify", *messages.OTHER_TYPES)
    ),
]
