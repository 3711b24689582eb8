"""Dropping what Redis holds of some chunks and rooms."""

import re
from collections.abc import Collection

from django.conf import settings

from config.database import batches
from tags.engines.link import Unavailable, link_to


def drop(hash_tags: Collection[str]) -> bool:
    """Every key with one of these hash tags. False if Redis did not answer."""
    link, wanted = link_to(settings.REDIS_URL), {tag.encode() for tag in hash_tags}
    try:
        with link.using() as client:
            keys = client.scan_iter(f"{link.prefix}:{{*}}:*", count=5000)
            for batch in batches((k for k in keys if re.split(b"[{}]", k)[1] in wanted), 1000):
                client.unlink(*batch)
    except Unavailable:
        return False
    return True
