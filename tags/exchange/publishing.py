"""Writing an audience to a key of an application's Redis, for it to GETBIT."""

import io

from django.utils.encoding import force_str
from django.utils.translation import gettext as _
from redis.exceptions import ResponseError

from config.accounts import audit
from config.accounts.roles import Actor, Right
from config.errors import Refusal, quoted
from tags.exchange import servers
from tags.exports import outcomes, sending, taking
from tags.exports.formats import FORMATS
from tags.models import Export, Installation
from tags.query.tree import Query
from tags.store.ids import NOT_TEXT

_FORMAT = FORMATS["redis-bitmap"]


def publish(actor: Actor, query: Query, url: str, key: str) -> Export:
    """One SET, so readers see the old audience or the new, and a failure leaves nothing behind."""
    actor.require(Right.EXPORT)
    if not key or NOT_TEXT.search(key):
        raise Refusal(_("The key is empty or holds a control character. Choose another."))
    with outcomes.attempt() as export, servers.connected(url) as server:
        _check_key(server.client, key)
        title = f"{key} ({server.address})"[:255]
        frozen = taking.take(export, actor, query, _FORMAT, title=title)
        string = io.BytesIO()
        try:
            _FORMAT.write(string, frozen, lambda share: None)
        finally:
            frozen.release()
        try:
            server.client.set(key, string.getvalue())
        except ResponseError:  # After any other failure the audience may have arrived.
            export.delete()
            raise
        sending.delivered(export)
    audit.record(actor, "published", export=export.pk, server=server.address, users=export.count)
    return export


def _check_key(client: servers.Client, key: str) -> None:
    if key.startswith(f"bitsift:{Installation.get().key}"):
        raise Refusal(_("Bitsift keeps its own data under %s. Choose another key.") % quoted(key))
    if (kind := client.type(key)) not in (b"none", b"string"):
        raise Refusal(
            _("The key %(key)s holds a %(type)s, which would be lost. Choose another key.")
            % {"key": quoted(key), "type": force_str(kind)}
        )
