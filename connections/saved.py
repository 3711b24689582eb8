"""Saving, testing and deleting connections."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from django.utils.translation import gettext as _

from accounts import audit
from accounts.roles import Actor, Right, Via
from connections import vault
from connections.models import Connection, Delivery, Named, Source
from connections.systems import addresses, registry
from connections.systems.base import System
from core.errors import Conflict, NotFound, Refusal, listing, quoted
from core.web import beside
from tags.query.names import name_key
from tags.store.lock import writing
from tags.store.names import clean_name

T = TypeVar("T", bound=Named)
_URL = re.compile(r"[A-Za-z][\w+.-]{0,40}://[^\x00-\x1f\x7f\ud800-\udfff]{0,4000}")


class Saved(NamedTuple):
    connection: Connection
    signing_key: str  # If it is new. It is never shown again.


def named(model: type[T], name: str) -> T:
    if found := model._default_manager.filter(key=name_key(clean_name(name))).first():
        return found
    causes: dict[type[Named], str] = {
        Connection: _("There is no connection %s."),
        Source: _("There is no source %s."),
        Delivery: _("There is no delivery %s."),
    }
    raise NotFound(causes[model] % quoted(name))


def put(
    actor: Actor,
    name: str,
    url: str,
    *,
    private_key: str = "",
    alerts: bool | None = None,
    new_secret: bool = False,
) -> Saved:
    """What is left empty stays as it is."""
    actor.require(Right.ADMIN)
    with beside("name"):
        name = clean_name(name)
    with writing():
        connection = Connection.objects.filter(key=name_key(name)).first() or Connection()
        old = vault.Secrets("")
        with suppress(Refusal):
            old = vault.unseal(connection) if connection.pk else old
        with beside("url"):
            secrets = old._replace(
                url=url.strip() or old.url, private_key=private_key or old.private_key
            )
            system = _checked(actor, secrets)
            kind = registry.kind_of(secrets.url)
            if connection.pk and not _same_use(kind, connection.kind):
                refuse_if_used(connection, users_of(connection))
        if kind != registry.WEBHOOK and (alerts or new_secret):
            raise Refusal(_("Only a webhook has a signing key, and can be told of stopped runs."))
        secrets, fresh = system.secrets, ""
        if kind == registry.WEBHOOK and (new_secret or not secrets.signing_key):
            from connections.systems.webhook import new_signing_key  # Late, as in the registry.

            secrets = secrets._replace(signing_key=(fresh := new_signing_key()))
        connection.name, connection.key, connection.kind = name, name_key(name), kind
        connection.address, connection.sealed = system.address, vault.seal(secrets)
        wanted = connection.alerts if alerts is None else alerts
        connection.alerts = wanted and kind == registry.WEBHOOK
        connection.save()
        audit.record(actor, "connection_saved", name=name, address=connection.address)
    return Saved(connection, fresh)


def _checked(actor: Actor, secrets: vault.Secrets) -> System:
    """No message quotes the URL. Unescaped, a password's "/" would make the rest of it a path."""
    try:
        system = registry.system_for(secrets) if _URL.fullmatch(secrets.url) else None
        is_local = system and system.is_local
    except Exception:  # Whatever a parser raises may quote it.
        system = None
    kind = system and registry.kind_of(secrets.url)
    rest = system and (system.url.path or system.url.query) + system.url.fragment
    if not system or (not is_local and kind != registry.WEBHOOK and "@" in str(rest)):
        raise Refusal(
            _(
                "That is no URL like postgresql://USER:PASSWORD@HOST/DATABASE. In a password, write"
                " “/” as %2F, “@” as %40, “#” as %23 and “?” as %3F."
            )
        )
    if is_local and actor.via != Via.COMMAND:
        cause = _("A URL needs a host. One for this machine's files needs `bitsift connection`.")
        raise Refusal(cause)
    addresses.refuse_forbidden(system.host)
    system.check()
    return system


def _same_use(kind: str, other: str) -> bool:
    return kind == other or {kind, other} <= {*registry.FILES}


def test(actor: Actor, connection: Connection) -> None:
    actor.require(Right.ADMIN)
    registry.opened(connection).test()


def trust(actor: Actor, connection: Connection, fingerprint: str) -> None:
    """Expect this host key of an SFTP server from now on."""
    if connection.kind != "sftp" or not re.fullmatch("SHA256:[A-Za-z0-9+/]{43}", fingerprint):
        raise Refusal(_("That is not the fingerprint of a host key."))
    url = vault.unseal(connection).url.partition("?")[0]
    put(actor, connection.name, f"{url}?host_key={fingerprint}")


def delete(actor: Actor, connection: Connection) -> None:
    actor.require(Right.ADMIN)
    with writing():
        refuse_if_used(connection, users_of(connection))
        if Connection.objects.filter(pk=connection.pk).delete()[0]:
            audit.record(actor, "connection_deleted", name=connection.name)


def users_of(connection: Connection) -> list[Source | Delivery]:
    return [*connection.source_set.all(), *connection.delivery_set.all()]


def refuse_if_used(thing: object, users: Sequence[Named]) -> None:
    if users:
        cause = _("%(name)s is used by %(users)s. Change or delete those first.")
        names = listing(quoted(each.name) for each in users)
        raise Conflict(cause % {"name": quoted(str(thing)), "users": names})
