"""Limiting failed sign-ins. django-axes counts them, for each name at each address."""

import ipaddress
import math
from datetime import timedelta
from typing import Any

from axes.backends import AxesStandaloneBackend
from axes.models import AccessAttempt
from django.conf import settings
from django.db.models import QuerySet, Sum
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from accounts.models import Account, account_key


class Backend(AxesStandaloneBackend):
    def authenticate(self, request: HttpRequest | None, **credentials: Any) -> None:
        if request is not None:  # Django allows none, as from a script. django-axes would raise.
            super().authenticate(request, **credentials)


def counted_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """A name that is no account's may be a password, so it is counted under a keyed hash.

    It locks like any other, or the lock would tell which accounts exist.
    """
    name = (credentials or {}).get("username") or ""
    if account := Account.objects.named(name):
        return account.username
    return "#" + salted_hmac(__name__, account_key(name), algorithm="sha256").hexdigest()


def address_of(request: HttpRequest) -> str | None:
    """The server has put a trusted proxy's X-Forwarded-For here, which can be any text."""
    try:
        return str(ipaddress.ip_address(request.META.get("REMOTE_ADDR", "").partition("%")[0]))
    except ValueError:
        return None


def minutes_left(request: HttpRequest, credentials: dict[str, Any] | None) -> int:
    """Failures are kept for each browser, and the lock ends once too few of them are recent."""
    name, failures = counted_name(request, credentials), 0
    attempts = _recent().filter(username=name, ip_address=address_of(request))
    for attempt in attempts.order_by("-attempt_time"):
        failures += attempt.failures_since_start
        if failures >= settings.AXES_FAILURE_LIMIT:
            left = attempt.attempt_time + settings.AXES_COOLOFF_TIME - timezone.now()
            return max(math.ceil(left / timedelta(minutes=1)), 1)
    return 1


def locked_names() -> set[str]:
    """The names that are locked out at some address."""
    pairs = _recent().values("username", "ip_address").annotate(n=Sum("failures_since_start"))
    return {pair["username"] for pair in pairs.filter(n__gte=settings.AXES_FAILURE_LIMIT)}


def lift(name: str) -> None:
    AccessAttempt.objects.filter(username=name).delete()


def _recent() -> QuerySet[AccessAttempt]:
    since = timezone.now() - settings.AXES_COOLOFF_TIME
    return AccessAttempt.objects.filter(attempt_time__gte=since).order_by()
