"""An installation with every kind of ID, whose positions are in another order than the IDs."""

import numpy as np

from tags.bitmaps.bits import SPAN
from tags.models import FIRST_DICTIONARY_POSITION, Installation
from tags.store import ids
from tests.helpers import tag

TEXTS = ["zoe", str(2**32), "0071"]


def mixed(name="t", below=2**32):
    """Tags them in three writes, over three chunks of the dictionary. Returns the IDs as listed."""
    direct = [0, 9, SPAN - 1, 20 * SPAN, 20 * SPAN + 5]
    tag(name, *direct)
    random = np.random.default_rng(0)
    scattered = [below - 1, *(SPAN + random.choice(below - SPAN - 1, 89, replace=False)).tolist()]
    for index, text in enumerate(TEXTS):
        Installation.objects.update(next_position=FIRST_DICTIONARY_POSITION + index * SPAN)
        tag(name, text, *scattered[index::3])
    positions = ids.find([*map(str, direct), *map(str, scattered)])
    assert (positions[: len(direct)] == direct).all()
    assert len(set((positions[positions >= FIRST_DICTIONARY_POSITION] // SPAN).tolist())) == 3
    return [*map(str, sorted(direct + scattered)), *TEXTS]
