"""Telling a file's new IDs from the users that there are, and noticing those that nearly match."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from config.errors import quoted
from tags import audiences
from tags.bitmaps.bitmap import Bitmap, runs
from tags.bitmaps.bits import SHIFT, SPAN, Integers
from tags.imports.identity import Ids
from tags.imports.report import Report
from tags.imports.rows import Mask, mask
from tags.query.tree import Everyone
from tags.store import ids as dictionary


class Newcomers:
    def __init__(self) -> None:
        self._lookalikes: list[Integers] = []  # Hashes, so that repeats count once.
        self._example: tuple[str, str] | None = None

    @cached_property
    def _users(self) -> Bitmap:
        return audiences.members(Everyone())

    @cached_property
    def _any_unfolded(self) -> bool:
        return dictionary.any_unfolded()

    def known(self, ids: Ids) -> Mask:
        """For each row, whether its ID is a user's."""
        return self._are_users(ids.found)

    def users_at(self, ids: Ids, rows: list[int]) -> Bitmap:
        positions = ids.found[rows]
        return Bitmap.of(positions[self._are_users(positions)])

    def compare(self, ids: Ids) -> None:
        if not self._users:
            return
        texts = ids.valid_texts()
        if self._any_unfolded:
            plain = ids.own_positions[ids.own_positions != dictionary.UNKNOWN]
            new = pa.array(plain[~self._are_users(plain)]).unique()
            texts = pa.concat_arrays([texts, new.cast(pa.string())])
        else:
            folded = pc.ascii_ltrim(pc.utf8_lower(texts), "0")
            texts = texts.filter(mask(pc.not_equal(texts, folded)))
        written = texts.to_pylist()
        at_home = self._are_users(dictionary.find(written))
        new_ids = [text for text, known in zip(written, at_home, strict=True) if not known]
        if not (alike := dictionary.lookalikes(new_ids)):
            return
        positions = np.array([position for _text, position in alike])
        if matched := np.flatnonzero(self._are_users(positions)).tolist():
            self._lookalikes.append(np.array([hash(alike[at][0]) for at in matched]))
            [theirs] = dictionary.ids_at(positions[matched[:1]])
            self._example = self._example or (alike[matched[0]][0], theirs)

    def warn(self, report: Report) -> None:
        if self._example:
            report.lookalikes = len(np.unique(np.concatenate(self._lookalikes)))
            new, old = map(quoted, self._example)
            report.note(
                _(
                    "New IDs that match a user's apart from letter case or leading zeros:"
                    " %(count)s, such as %(new)s and %(old)s. They count as different users."
                )
                % {"count": f"{report.lookalikes:,}", "new": new, "old": old}
            )

    def _are_users(self, positions: Integers) -> Mask:
        order, flags = np.argsort(positions), np.zeros(len(positions), np.bool_)
        for number, run in runs(positions[order] >> SHIFT):
            if bits := self._users.chunk(number):
                flags[order[run]] = bits.holds(positions[order[run]] & (SPAN - 1))
        return flags
