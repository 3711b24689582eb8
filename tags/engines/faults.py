"""Why Redis cannot be used, in words for the status page."""

import re
from typing import NamedTuple

import redis
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _
from redis.exceptions import OutOfMemoryError, ReadOnlyError, ResponseError

from config import redis_urls


class Fault(NamedTuple):
    state: Promise
    reason: str  # As Redis or its client put it.


def fault_of(error: Exception) -> Fault:
    reason = redis_urls.reason(error)
    return Fault(_state(error, reason), reason)


def _state(error: Exception, reason: str) -> Promise:
    if isinstance(error, redis.AuthenticationError):
        return _("Password refused")
    if not isinstance(error, ResponseError):
        return _("Not answering")
    if isinstance(error, OutOfMemoryError):
        return _("Out of memory")
    if isinstance(error, ReadOnlyError) or reason.startswith(("MISCONF", "NOREPLICAS")):
        return _("Read-only")
    if re.search(r"['`](script|evalsha)\b|scripting|engine", reason, re.IGNORECASE):
        return _("Without scripting")
    return _("Refusing commands")
