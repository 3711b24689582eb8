"""A receiver of Standard Webhooks."""

import base64
import json
import secrets
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import httpx
import standardwebhooks
from django.utils import timezone
from django.utils.translation import gettext as _

from connections.systems import addresses, base
from connections.systems.base import Failure, System
from core.errors import Refusal

Post = Callable[[str, dict[str, Any]], None]  # Given a message's ID and its body.
_LONGEST_WAIT = 86_400
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout)


def new_signing_key() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def message(type: str, at: datetime, data: dict[str, Any]) -> dict[str, Any]:
    stamp = at.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"type": type, "timestamp": stamp, "data": data}


class Webhook(System):
    errors = (httpx.HTTPError, httpx.InvalidURL, OSError)

    @property
    def address(self) -> str:
        """Many services keep a token in the path."""
        return super().address.removesuffix(self.url.path)

    def check(self) -> None:
        if not self.host:
            raise Refusal(_("Write a webhook as in https://example.com/hook."))

    def test(self) -> None:
        with self.posting() as post:
            post(f"msg_{secrets.token_hex(12)}", message("connection.test", timezone.now(), {}))

    @contextmanager
    def posting(self) -> Iterator[Post]:
        timeout = httpx.Timeout(base.SECONDS_TO_ANSWER, connect=base.SECONDS_TO_CONNECT)
        # The system's authorities, which include a company's own. They take a while to load.
        trust = ssl.create_default_context() if self.url.scheme == "https" else _trusting_nobody()
        with httpx.Client(timeout=timeout, verify=trust, follow_redirects=False) as client:
            yield partial(self._post, client)

    def _post(self, client: httpx.Client, id: str, body: dict[str, Any]) -> None:
        addresses.check(self.host)
        now, text = timezone.now(), json.dumps(body, ensure_ascii=False, separators=(",", ":"))
        headers = {
            "content-type": "application/json",
            "user-agent": "Bitsift",
            "webhook-id": id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": standardwebhooks.Webhook(self.secrets.signing_key).sign(
                id, now, text
            ),
        }
        with self.failing(in_doubt=True):
            try:
                # Its body is not read: it may be endless, or quote what was sent.
                with client.stream(
                    "POST", self.secrets.url, content=text, headers=headers
                ) as answer:
                    status, wait = answer.status_code, answer.headers.get("retry-after", "")
            except _NOT_SENT:
                with self.failing():
                    raise
        if not 200 <= status < 300:
            said = [
                _("%(address)s answered %(status)s.") % {"address": self.address, "status": status}
            ]
            if status in (401, 403):
                said.append(_("It refused the password or the signature, or gives no permission."))
            elif 300 <= status < 400:
                said.append(_("Redirects are not followed. Give the final address."))
            # A gateway that gave up does not know what the receiver did.
            raise Failure(" ".join(said), in_doubt=status in (502, 504), wait=seconds_in(wait, now))


def _trusting_nobody() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def seconds_in(retry_after: str, now: datetime) -> float:
    with suppress(ValueError, TypeError, OverflowError):
        if retry_after.strip().isdecimal():
            return min(int(retry_after), _LONGEST_WAIT)
        return min(
            max((parsedate_to_datetime(retry_after) - now).total_seconds(), 0), _LONGEST_WAIT
        )
    return 0
