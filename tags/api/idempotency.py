"""Writes that are safe to retry."""

import hashlib
import json
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _
from pydantic import BaseModel

from config.accounts.tokens import ApiRequest
from config.errors import Conflict
from tags.models import Receipt
from tags.store.lock import writing

KEEP = timedelta(days=1)


def once(route: Callable[..., BaseModel]) -> Callable[..., Any]:
    """A repeat of an `Idempotency-Key` gets the first answer, which commits with the write."""

    @wraps(route)
    def guarded(request: ApiRequest, **arguments: Any) -> Any:
        if not (given := request.headers.get("Idempotency-Key")):
            return route(request, **arguments)
        key = _digest([request.auth.name, given])
        asked = _digest([request.method, request.resolver_match.route, arguments])  # type: ignore[union-attr]
        with writing():
            receipt = Receipt.objects.filter(key=key, at__gt=timezone.now() - KEEP).first()
            if receipt and receipt.request != asked:
                raise Conflict(
                    _("This Idempotency-Key was used for another request. Send a new one.")
                )
            if receipt:
                return receipt.answer
            answer = route(request, **arguments)
            Receipt(key, asked, answer.model_dump(mode="json")).save()
        return answer

    guarded.is_write = True  # type: ignore[attr-defined]
    return guarded


def tidy() -> None:
    Receipt.objects.filter(at__lt=timezone.now() - KEEP).delete()


def _digest(value: Any) -> str:
    def plain(thing: Any) -> Any:
        return vars(thing) if isinstance(thing, BaseModel) else str(thing)

    return hashlib.sha256(json.dumps(value, default=plain, sort_keys=True).encode()).hexdigest()
