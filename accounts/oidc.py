"""Company sign-in: OpenID Connect's code flow with PKCE, by Authlib."""

import logging
import re
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.http import require_safe

from accounts import audit, company, throttle
from accounts.roles import Actor, Role, Via
from core.environment import CompanySignIn
from core.errors import Forbidden

logger = logging.getLogger(__name__)
_SECONDS_TO_ANSWER = 10
_NEXT = "company_next"  # In the session, from the start of a sign-in to its end.


def _provider(wanted: CompanySignIn) -> Any:
    """Read anew for each sign-in, so a new key or address is known at once."""
    from authlib.integrations.django_client import OAuth  # Late, since few installations need it.

    provider = OAuth().register(
        "company",
        client_id=wanted.client_id,
        client_secret=wanted.client_secret,
        server_metadata_url=f"{wanted.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"code_challenge_method": "S256", "default_timeout": _SECONDS_TO_ANSWER},
    )
    issuer = provider.load_server_metadata()["issuer"]
    if issuer.rstrip("/") != wanted.issuer.rstrip("/"):
        raise ValueError(f"It calls itself {issuer!r}. Set BITSIFT_OIDC_ISSUER to that.")
    return provider


def _faults() -> tuple[type[Exception], ...]:
    """What a provider that is down, or that answers wrongly, can cause."""
    from authlib.common.errors import AuthlibBaseError  # Late, as above.
    from joserfc.errors import JoseError

    return AuthlibBaseError, JoseError, OSError, ValueError, LookupError, RuntimeError, TypeError


def _failed(request: HttpRequest, message: str, status: int) -> HttpResponse:
    return render(request, "accounts/turned_away.html", {"message": message}, status=status)


def _unreachable(request: HttpRequest, error: Exception) -> HttpResponse:
    logger.error("The OpenID provider cannot be used: %r", error)
    said = _("Your company’s sign-in is not answering as it should. The server’s log says why.")
    return _failed(request, said, 502)


@login_not_required
@require_safe
def start(request: HttpRequest) -> HttpResponse:
    """A link leads here, since the pages' policy lets no form lead to another site."""
    if not (wanted := settings.BITSIFT_OIDC):
        return _failed(request, _("Company sign-in is not set up here."), 404)
    try:
        provider = _provider(wanted)
        offered = provider.server_metadata.get("scopes_supported") or ()
        scope = "openid profile email" + " groups" * ("groups" in offered)
        back = request.build_absolute_uri(reverse("company-callback"))
        response = provider.authorize_redirect(request, back, scope=scope)
    except _faults() as error:
        return _unreachable(request, error)
    wished = request.GET.get("next", "")
    request.session[_NEXT] = wished if url_has_allowed_host_and_scheme(wished, None) else "/"
    return response


@login_not_required
@require_safe
def callback(request: HttpRequest) -> HttpResponse:
    again = _("That sign-in has expired, was refused, or began in another browser. Try again.")
    # Without a start in this browser, it costs nothing to ask, and so must not fill the log.
    wanted = settings.BITSIFT_OIDC
    if not wanted or (destination := request.session.pop(_NEXT, None)) is None:
        return _failed(request, again, 400)
    address = throttle.address_of(request) or "?"
    try:
        claims = _claims(request, wanted)
    except OSError as error:
        return _unreachable(request, error)
    except _faults() as error:
        logger.warning("A company sign-in failed: %r", error)
        audit.record(Actor("", Role.VIEWER, Via.PAGE), "company_sign_in_failed", address=address)
        return _failed(request, again, 400)
    name = claims.get("preferred_username") or claims.get("email") or claims["sub"]
    given = claims.get(wanted.groups_claim)
    groups = list(map(str, given)) if isinstance(given, list) else [str(given or "")]
    try:
        account = company.admit(claims["iss"], claims["sub"], str(name), groups, address)
    except Forbidden as refusal:
        return _failed(request, str(refusal), 403)
    auth.login(request, account, "django.contrib.auth.backends.ModelBackend")
    request.session.set_expiry(timezone.now() + timedelta(hours=wanted.hours))
    return redirect(destination if destination.startswith("/") else "/")


def _claims(request: HttpRequest, wanted: CompanySignIn) -> dict[str, Any]:
    """Those of the ID token, whose state, nonce, signature, issuer and audience are checked."""
    provider = _provider(wanted)
    expected = {"iss": provider.server_metadata["issuer"], "aud": wanted.client_id}
    checks = {claim: {"essential": True, "values": [value]} for claim, value in expected.items()}
    token = provider.authorize_access_token(request, claims_options=checks)
    claims = dict(token["userinfo"])
    if not (type(subject := claims["sub"]) is str and re.fullmatch("[ -~]{1,255}", subject)):
        raise ValueError("Its subject is not up to 255 characters of ASCII.")
    if wanted.groups_claim not in claims and provider.server_metadata.get("userinfo_endpoint"):
        return {**provider.userinfo(token=token), **claims}
    return claims
