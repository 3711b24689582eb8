"""The few tags that are shown beside a viewer's standing."""

from collections.abc import Sequence

import numpy as np

from leaderboard.ranking.base import Entry
from leaderboard.ranking.filtered import held_by
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT
from tags.models import Tag
from tags.query.program import ALL_USERS, Source
from tags.store import blobs, chunks

TAGS_SHOWN = 3
_CHUNKS_READ = 400  # A board is drawn every second, so only the largest tags are looked at.


def few_tags(entries: Sequence[Entry]) -> dict[int, list[str]]:
    """By position, the rarest first, since those say most. Call while `reading`."""
    positions = np.array(sorted({entry.position for entry in entries}), np.int64)
    numbers = set((positions >> SHIFT).tolist())
    found: dict[int, list[str]] = {at: [] for at in positions.tolist()}
    largest = Tag.objects.order_by("-size", "pk").values_list("pk", "name")
    tags = list(largest[: max(TAGS_SHOWN, _CHUNKS_READ // max(1, len(numbers)))])[::-1]
    manifest = chunks.manifest([ALL_USERS, *(Source(pk) for pk, name in tags)], numbers)
    for number, refs in manifest.items():
        here = positions[positions >> SHIFT == number]
        for (_pk, name), bits in zip(tags, blobs.load(refs[1:]), strict=True):
            for at in here[held_by(Bitmap({number: bits}), here)].tolist():
                found[at].append(name)
    return {at: names[:TAGS_SHOWN] for at, names in found.items()}
