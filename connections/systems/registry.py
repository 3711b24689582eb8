"""The kinds of connection. Each one's libraries are loaded only when it is used."""

from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _

from connections import vault
from connections.models import Connection
from connections.systems.base import System

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


class Kind(NamedTuple):
    label: "StrOrPromise"
    system: str
    schemes: tuple[str, ...]


DATABASE, WEBHOOK, REDIS = "database", "webhook", "redis"
KINDS = {
    DATABASE: Kind(_("Database"), "database.Database", ()),  # Any other scheme may be a dialect.
    "folder": Kind(_("Folder"), "folder.Folder", ("file",)),
    "s3": Kind("S3", "s3.Bucket", ("s3",)),
    "sftp": Kind("SFTP", "sftp.Sftp", ("sftp",)),
    WEBHOOK: Kind(_("Webhook"), "webhook.Webhook", ("http", "https")),
    REDIS: Kind("Redis", "redis_keys.RedisKeys", ("redis", "rediss")),
}
FILES = ("folder", "s3", "sftp")
SOURCES, DESTINATIONS = (DATABASE, *FILES), (*FILES, WEBHOOK, REDIS)


def kind_of(url: str) -> str:
    scheme = urlsplit(url).scheme
    return next((name for name, kind in KINDS.items() if scheme in kind.schemes), DATABASE)


def system_for(secrets: vault.Secrets) -> System:
    return import_string(f"connections.systems.{KINDS[kind_of(secrets.url)].system}")(secrets)


def opened(connection: Connection) -> Any:
    """The `System` of its kind."""
    return system_for(vault.unseal(connection))
