"""Lookalikes: new IDs that match a user's but for letter case, leading zeros or wrapping.

`123` may be the user `00123` after a trip through a spreadsheet, or may be someone else.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from django.utils.translation import gettext as _

from core.database import reading
from core.errors import Refusal, listing, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.catalogue import suppression
from tags.query.tree import Everyone
from tags.segments import audiences
from tags.store import ids, tombstones


def exact_users(texts: Collection[str]) -> set[str]:
    """Those that are some user's ID just as they are spelled."""
    with reading():
        stored = ids.exactly([text for text in texts if not ids.NOT_TEXT.search(text)])
        if not stored:
            return set()
        users = audiences.members(Everyone(), Bitmap.of(list(stored.values())))
    return set(compress(stored, users.holds(np.array(list(stored.values()), np.int64))))


class Lookalikes:
    """Collects those of one file or paste.

    With `same`, `find` also matches erased IDs, which `count` leaves out.
    """

    def __init__(self, *, same: bool = False) -> None:
        self._same = same
        self.count = 0
        self.example = ("", "")  # A new ID, and the user's that it is like.
        self._suppressed_too = False
        self._seen: set[int] = set()  # Hashes, so that a repeat counts once.

    @cached_property
    def users(self) -> Bitmap:
        return audiences.members(Everyone())

    @cached_property
    def suppressed(self) -> Bitmap:
        return suppression.everyone()

    @cached_property
    def known(self) -> Bitmap:
        """The users, and the retired whose opt-out must still be found."""
        return self.users | self.suppressed

    def find(self, texts: Sequence[str]) -> dict[str, list[str]]:
        """For each lookalike among these clean IDs, the IDs that it is like."""
        return self.among_new(list(compress(texts, ~self.known.holds(ids.find(texts)))))

    def among_new(self, new: Sequence[str]) -> dict[str, list[str]]:
        """As `find`, for IDs of which none is `known`."""
        with reading():
            pairs = ids.lookalikes(new)
            positions = np.array([position for _text, position in pairs], np.int64)
            pairs = list(compress(pairs, self.known.holds(positions)))
            erased = erased_among({text for text, _position in pairs})
            pairs = [pair for pair in pairs if pair[0] not in erased]
            positions = np.array([position for _text, position in pairs], np.int64)
            found: dict[str, list[str]] = defaultdict(list)
            for (text, _position), theirs in zip(pairs, ids.ids_at(positions), strict=True):
                if theirs not in found[text]:
                    found[text].append(theirs)
            like_erased = _like_erased(set(new) - found.keys()) if self._same else {}
        if found:
            first = next(iter(found))
            self.example = self.example if self.count else (first, found[first][0])
            self._seen.update(map(hash, found))
            self.count = len(self._seen)
            self._suppressed_too |= bool(self.suppressed.holds(positions).any())
        return found | like_erased

    def matter(self, new_ids: int, *, suppressing: bool) -> bool:
        """Whether to ask: a wrong guess would miss most of the users, or an opt-out."""
        return bool(self.count) and (
            suppressing or self._suppressed_too or 2 * self.count > new_ids
        )

    def __str__(self) -> str:
        new, old = map(quoted, self.example)
        return _(
            "New IDs that match a user's apart from letter case, leading zeros or punctuation:"
            " %(count)s, such as %(new)s and %(old)s."
        ) % {"count": f"{self.count:,}", "new": new, "old": old}


def the_one(text: str, alike: list[str]) -> str:
    if len(alike) > 1:
        details = {"id": quoted(text), "users": listing(map(quoted, sorted(alike)))}
        raise Refusal(_("The ID %(id)s could be any of %(users)s. Write it in full.") % details)
    return alike[0]


def _like_erased(texts: set[str]) -> dict[str, list[str]]:
    pairs = tombstones.lookalikes(texts)
    erased = erased_among({text for pair in pairs for text in pair})
    return {text: [other] for text, other in pairs if other in erased and text not in erased}


def erased_among(texts: Collection[str]) -> set[str]:
    """Those of these clean IDs that are erased, and have not returned."""
    with reading():
        positions = ids.find_or_former(list(texts))
        erased = tombstones.among(Bitmap.of(positions[positions != ids.UNKNOWN]))
    return {text for text, at in zip(texts, positions.tolist(), strict=True) if at in erased}
