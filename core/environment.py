"""Reads and checks the environment variables that docs/reference/settings.md lists."""

import ipaddress
import os
import re
import secrets
import sqlite3
import zoneinfo
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from core import files, redis_urls

BASE_DIR = Path(__file__).resolve().parent.parent
_OLDEST_SQLITE = (3, 35)  # It brought RETURNING.


def text(name: str) -> str:
    return os.environ.get(name, "").strip()


def data_folder() -> Path:
    in_checkout = (BASE_DIR / "manage.py").exists()
    default = BASE_DIR / "data" if in_checkout else platformdirs.user_data_path("bitsift")
    folder = Path(text("BITSIFT_DATA") or default).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    with FileLock(folder / "secret-key.lock"):
        if not (path.exists() and path.read_text()):
            with files.replacing(path, 0o600) as out:
                out.write(secrets.token_urlsafe(50).encode())
        return path.read_text()


def database(folder: Path) -> dict[str, Any]:
    url = text("DATABASE_URL")
    found = _database_at(url) if url else {"NAME": str(folder / "bitsift.sqlite3")}
    found |= {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
    if url.startswith("postgres"):
        return found | {"ENGINE": "core.backends.postgresql"}
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ImproperlyConfigured(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Bitsift needs 3.35 or later."
            " Use a Python with a newer one, or set DATABASE_URL to a PostgreSQL database."
        )
    # A writer takes the lock first: upgrading a read lock fails without waiting.
    options = {"transaction_mode": "IMMEDIATE", "timeout": 60}
    return found | {"ENGINE": "core.backends.sqlite", "OPTIONS": options}


def _database_at(url: str) -> dict[str, Any]:
    """No message repeats any of the URL, since a malformed one has its password anywhere."""
    # An unescaped "/" or "?" in the password would make its start the host or the port.
    postgres = re.match(r"postgres(ql)?://(?![^/?]*(/[^?]*|\?[^=]*)@)", url)
    if postgres or url.startswith("sqlite:///"):
        with suppress(ValueError):
            found: dict[str, Any] = environ.Env.db_url_config(url)
            if found["NAME"] not in ("", ":memory:") or "service" in found.get("OPTIONS", {}):
                return found
    raise ImproperlyConfigured(
        "DATABASE_URL is malformed. Write postgres://USER:PASSWORD@HOST:PORT/NAME, with the"
        " password's punctuation percent-encoded, or sqlite:////PATH/FILE."
    )


def redis_url() -> str:
    url = text("REDIS_URL")
    if url and not redis_urls.address(url):
        raise ImproperlyConfigured(
            "REDIS_URL is malformed or has an unknown option. Write"
            " redis://USER:PASSWORD@HOST:PORT/DB, with the password's punctuation percent-encoded,"
            " or the same with rediss://, or unix:///PATH."
        )
    return url


def hosts() -> list[str]:
    """Without ports, which Django leaves out when it compares."""
    names = text("BITSIFT_HOSTS").replace(",", " ").split()
    if any("/" in name for name in names):
        raise ImproperlyConfigured(
            "BITSIFT_HOSTS holds a URL. Use host names between commas, such as bitsift.example.com."
        )
    return [re.sub(r":\d+$", "", name) for name in names]


def codec() -> str:
    name = text("BITSIFT_CODEC") or "binary"
    if name not in ("binary", "int64-json"):
        raise ImproperlyConfigured(f"BITSIFT_CODEC is {name!r}. Use binary or int64-json.")
    return name


def time_zone() -> str:
    name = text("BITSIFT_TIME_ZONE")
    try:
        return name and zoneinfo.ZoneInfo(name).key
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ImproperlyConfigured(
            f"BITSIFT_TIME_ZONE is {name!r}. Use a name such as Europe/Paris or Asia/Shanghai."
        ) from None


def public_url() -> str:
    """As a browser sends it for an origin: in lower case, and without the usual port."""
    url = text("BITSIFT_PUBLIC_URL")
    origin = url.lower().removesuffix("/").removesuffix(":443")
    if url and not re.fullmatch(r"https://([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(:\d{1,5})?", origin):
        raise ImproperlyConfigured(
            f"BITSIFT_PUBLIC_URL is {url!r}. Use https:// and a host with no path,"
            " such as https://bitsift.example.com."
        )
    return origin


def trusted_proxy() -> str:
    address = text("BITSIFT_TRUSTED_PROXY") or ("127.0.0.1" if public_url() else "")
    try:
        return address if address in ("", "*") else str(ipaddress.ip_address(address))
    except ValueError:
        raise ImproperlyConfigured(
            f"BITSIFT_TRUSTED_PROXY is {address!r}. Use the proxy's IP address, or * for any."
        ) from None


def whole_number(name: str, default: int) -> int:
    value = text(name) or str(default)
    if not (value.isdecimal() and int(value) > 0):
        raise ImproperlyConfigured(f"{name} is {value!r}. Use a whole number above zero.")
    return int(value)


class CompanySignIn(NamedTuple):
    issuer: str
    client_id: str
    client_secret: str
    roles: list[tuple[str, str]]  # Each group with its role.
    groups_claim: str
    hours: int


def company_sign_in() -> CompanySignIn | None:
    names = [f"BITSIFT_OIDC_{name}" for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "ROLES")]
    issuer, client_id, secret, roles = values = list(map(text, names))
    if not any(values):
        return None
    if not all(values):
        raise ImproperlyConfigured(
            f"{names[values.index('')]} is not set. Company sign-in needs {', '.join(names)}."
        )
    if not re.fullmatch(
        r"(https://[^/?#]+|http://(127\.0\.0\.1|localhost)(:\d+)?)(/[^?#]*)?", issuer
    ):
        raise ImproperlyConfigured(
            f"BITSIFT_OIDC_ISSUER is {issuer!r}. Use the provider's https:// address."
        )
    pairs = [pair.rpartition("=")[::2] for pair in roles.split(",") if pair.strip()]
    pairs = [(group.strip(), role.strip().lower()) for group, role in pairs]
    if not pairs or not all(
        g and r in ("viewer", "operator", "exporter", "admin") for g, r in pairs
    ):
        raise ImproperlyConfigured(
            f"BITSIFT_OIDC_ROLES is {roles!r}. Write GROUP=ROLE between commas, where a role is"
            " viewer, operator, exporter or admin."
        )
    claim = text("BITSIFT_OIDC_GROUPS_CLAIM") or "groups"
    hours = min(whole_number("BITSIFT_OIDC_SESSION_HOURS", 8), 24 * 365)
    return CompanySignIn(issuer, client_id, secret, pairs, claim, hours)
