"""Writing an audience to a key of an application's Redis, for it to GETBIT."""

import io
from contextlib import closing

from django.utils.encoding import force_str
from django.utils.translation import gettext as _
from redis.exceptions import ResponseError

from accounts import audit
from accounts.roles import Actor, Right
from connections import redis_source
from core.errors import Refusal, quoted
from tags.exports import create, incremental, outcomes, writers
from tags.exports.incremental import ExportOptions
from tags.formats.binary_bitmaps import REDIS_STRING
from tags.models import Export, Installation
from tags.query.tree import Query
from tags.store.ids import NOT_TEXT


def publish(actor: Actor, query: Query, url: str, key: str) -> Export:
    """One SET, so readers see the old audience or the new, and a failure leaves nothing behind."""
    actor.require(Right.EXPORT)
    if not key or NOT_TEXT.search(key):
        raise Refusal(_("The key is empty or holds a control character. Choose another."))
    with outcomes.attempt() as export, redis_source.connected(url) as (client, address):
        check_key(client, key)
        options, string = ExportOptions(title=f"{key} ({address})"[:255]), io.BytesIO()
        with closing(create.take(export, actor, query, REDIS_STRING, (), options)) as audience:
            writers.write(string, export, audience, lambda share: None, for_excel=False)
        try:
            client.set(key, string.getvalue())
        except ResponseError:  # After any other failure the audience may have arrived.
            export.delete()
            raise
        incremental.delivered(export)
    audit.record(actor, "published", export=export.pk, server=address, users=export.count)
    return export


def check_key(client: redis_source.Client, key: str) -> None:
    if key.startswith(f"bitsift:{Installation.get().key}"):
        raise Refusal(_("Bitsift keeps its own data under %s. Choose another key.") % quoted(key))
    if (kind := client.type(key)) not in (b"none", b"string"):
        cause = _("The key %(key)s holds a %(type)s, which would be lost. Choose another key.")
        raise Refusal(cause % {"key": quoted(key), "type": force_str(kind)})
