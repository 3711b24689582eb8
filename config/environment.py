"""Reads and checks the environment variables that docs/settings.md lists."""

import ipaddress
import re
import secrets
import zoneinfo
from pathlib import Path
from typing import Any

import environ
import platformdirs
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

BASE_DIR = Path(__file__).resolve().parent.parent
env = environ.Env()


def text(name: str) -> str:
    return env.str(name, "").strip()


def data_folder() -> Path:
    in_checkout = (BASE_DIR / "manage.py").exists()
    default = BASE_DIR / "data" if in_checkout else platformdirs.user_data_path("bitsift")
    folder = Path(text("BITSIFT_DATA") or default).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def secret_key(folder: Path) -> str:
    path = folder / "secret-key"
    with FileLock(folder / "secret-key.lock"):
        path.touch(mode=0o600)
        if not path.read_text():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()


def database(folder: Path) -> dict[str, Any]:
    url = text("DATABASE_URL")
    if url and not url.startswith(("sqlite://", "postgres://", "postgresql://")):
        raise ImproperlyConfigured("DATABASE_URL must start with postgres:// or sqlite://.")
    sqlite = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(folder / "bitsift.sqlite3")}
    found: dict[str, Any] = env.db_url_config(url) if url else sqlite
    if found["ENGINE"] == sqlite["ENGINE"]:
        found["OPTIONS"] = {
            # A writer takes the lock first: upgrading a read lock fails without waiting.
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            # A dense chunk is 128 KiB, which pages of the usual 4 KiB are slow to read.
            "init_command": "PRAGMA page_size=16384; PRAGMA journal_mode=WAL;"
            " PRAGMA synchronous=FULL; PRAGMA journal_size_limit=67108864;"
            " PRAGMA cache_size=-16384; PRAGMA wal_autocheckpoint=500",
        }
    return found | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}


def redis_url() -> str:
    url = text("REDIS_URL")
    if url and not url.startswith(("redis://", "rediss://", "unix://")):
        raise ImproperlyConfigured("REDIS_URL must start with redis://, rediss:// or unix://.")
    return url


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
