"""A connection's secrets, encrypted under the installation's secret key, which no backup holds."""

import base64
import json
from typing import NamedTuple

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from connections.models import Connection
from core.errors import Refusal, quoted


class Secrets(NamedTuple):
    url: str
    signing_key: str = ""  # Of a webhook.
    private_key: str = ""  # For SFTP.


def seal(secrets: Secrets) -> str:
    return _cipher().encrypt(json.dumps(secrets).encode()).decode()


def unseal(connection: Connection) -> Secrets:
    try:
        return Secrets(*json.loads(_cipher().decrypt(connection.sealed)))
    except InvalidToken:
        cause = _(
            "The connection %s was saved under another secret key. Set BITSIFT_SECRET_KEY to that"
            " one, or have an admin enter its URL again."
        )
        raise Refusal(cause % quoted(connection.name)) from None


def _cipher() -> Fernet:
    key = salted_hmac("connections", "", settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
