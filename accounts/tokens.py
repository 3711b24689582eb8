"""Issuing and revoking API tokens, and recognising them in requests."""

import base64
import hashlib
import secrets
from contextlib import suppress
from datetime import timedelta

from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.utils.translation import gettext as _
from ninja.security import HttpBearer

from accounts import audit
from accounts.access import problem
from accounts.models import Token
from accounts.roles import Actor, Right, Role, Via
from core.database import execute, write_unless_busy
from core.errors import Refusal

_LAST_USED_PRECISION = timedelta(minutes=10)  # So that reads do not each cost a write.


class ApiRequest(HttpRequest):
    auth: Actor


def issue(
    name: str,
    role: str,
    may_export: bool = False,
    known_names: bool = False,
    *,
    by: Actor | None = None,
) -> str:
    """Return a new token. Without `by`, the actor is whoever is at the shell."""
    by = by or Actor.at_shell()
    name = name.strip()
    if not (0 < len(name) <= 150 and name.isprintable()):
        raise Refusal(_("Give the token a name of 1 to 150 characters."), field="name")
    if role not in Role.values:
        raise Refusal(_("Choose a role for the token."))
    if may_export and role not in (Role.OPERATOR, Role.ADMIN):
        raise Refusal(_("Only an operator can be allowed to export."))
    secret = f"bs_{secrets.token_urlsafe(32)}"
    known_as = {"name": name, "prefix": secret[:9]}
    with transaction.atomic():
        grants = {"role": role, "may_export": may_export, "known_names": known_names}
        Token.objects.create(**known_as, **grants, digest=_digest(secret))
        audit.record(by, "token_created", **known_as, role=role)
        if may_export:
            audit.record(by, "token_export_allowed", **known_as)
    return secret


def revoke(token: Token, *, by: Actor) -> None:
    with transaction.atomic():
        if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
            audit.record(by, "token_revoked", name=token.name, prefix=token.prefix)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def holder(secret: str, *, stamp: bool = True) -> Actor | None:
    """Who a valid token stands for. With `stamp`, it counts as used."""
    return found[1] if (found := known(secret, stamp=stamp)) else None


def known(secret: str, *, stamp: bool = True) -> tuple[int, Actor] | None:
    """As `holder`, with the token's primary key."""
    if not secret:
        return None
    now = timezone.now()
    # Plain SQL: building this query in the ORM costs as much as a small count.
    rows = execute(
        "SELECT id, name, role, may_export, known_names, last_used_at > %s FROM accounts_token"
        " WHERE digest = %s AND revoked_at IS NULL",
        [now - _LAST_USED_PRECISION, _digest(secret)],
    )
    if not rows:
        return None
    pk, name, role, may_export, known_names, used_lately = rows[0]
    if stamp and not used_lately:
        stored = connection.ops.adapt_datetimefield_value(now)
        write_unless_busy("UPDATE accounts_token SET last_used_at = %s WHERE id = %s", [stored, pk])
    return pk, Actor(name, role, Via.API, bool(may_export), bool(known_names))


def write_key(authorization: str) -> str:
    """The token in that header, as the name of Basic authentication or as a bearer's."""
    scheme, _space, given = authorization.partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(given).decode().partition(":")[0]
    return given if scheme.lower() == "bearer" else ""


def write_key_challenge(request: HttpRequest) -> HttpResponse:
    message = _("Send a valid token as the write key. `bitsift token NAME --role app` makes one.")
    response = problem(request, message, 401)
    response["WWW-Authenticate"] = 'Basic realm="Bitsift"'
    return response


def challenge() -> JsonResponse:
    """The answer to a request without a valid token."""
    message = _("Send a valid token as “Authorization: Bearer TOKEN”. `bitsift token` makes one.")
    return JsonResponse({"error": message}, status=401, headers={"WWW-Authenticate": "Bearer"})


class Bearer(HttpBearer):
    """A route's rule: `auth=Bearer(Right.COUNT)`."""

    def __init__(self, right: Right) -> None:
        super().__init__()
        self.right = right

    def __call__(self, request: HttpRequest) -> Actor | None:
        """As the base class does, without first copying every header."""
        scheme, _space, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        return self.authenticate(request, token) if scheme.lower() == "bearer" else None

    def authenticate(self, request: HttpRequest, token: str) -> Actor | None:
        if actor := holder(token):
            actor.require(self.right)
        return actor
