"""Who is held out, and who gets which variant. That depends only on the ID and the delivery."""

import hashlib

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from connections.models import Delivery
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import Integers
from tags.bitmaps.sampling import scrambled
from tags.models import FIRST_DICTIONARY_POSITION
from tags.query import text_keys
from tags.store import ids

_AT_ONCE = 50_000


def ids_of(positions: Integers) -> pa.Array:
    """As text."""
    if not len(positions) or positions.max() < FIRST_DICTIONARY_POSITION:
        return pa.array(positions).cast(pa.string())
    pieces = (positions[at : at + _AT_ONCE] for at in range(0, len(positions), _AT_ONCE))
    return pa.concat_arrays([pa.array(ids.ids_at(each), pa.string()) for each in pieces])


def held_out(delivery: Delivery, users: Bitmap) -> Bitmap:
    """A larger holdout keeps those of a smaller one."""
    found = Bitmap()
    for number, bits in users.chunks.items() if delivery.holdout else ():
        positions = positions_of(number, bits)
        lots = _lots(delivery, "holdout", ids_of(positions))
        found |= Bitmap.of(positions[lots < delivery.holdout / 100])
    return found


def variants(delivery: Delivery, user_ids: pa.Array) -> pa.Array:
    names, weights = zip(*delivery.variants, strict=True)
    edges = np.cumsum(weights)[:-1] / sum(weights)
    lots = _lots(delivery, "variant", user_ids.cast(pa.string()))
    return pa.array(names, pa.string()).take(edges.searchsorted(lots, "right"))


def _lots(delivery: Delivery, purpose: str, user_ids: pa.Array) -> NDArray[np.float64]:
    """From 0 to below 1. Changing this would move users between the groups of running tests."""
    salt = hashlib.sha256(f"{purpose} {delivery.key}".encode()).digest()[:8]
    mixed = scrambled(text_keys.hashes(user_ids).view(np.uint64) + np.frombuffer(salt, "<u8"))
    return (mixed >> 11) / 2**53
