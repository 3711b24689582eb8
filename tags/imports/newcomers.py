"""Telling a file's new IDs from the users that there are, and settling those that nearly match."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from config.errors import Refusal
from tags import audiences, lookalikes
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.imports.faults import Fault
from tags.imports.identity import Ids
from tags.imports.options import Lookalikes
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.imports.rows import Mask, mask
from tags.models import FIRST_DICTIONARY_POSITION, Kind, Tag
from tags.query.tree import Everyone
from tags.store import ids as dictionary
from tags.store.drafts import Draft

# In an installation whose IDs are all in their folded form, only these can be lookalikes.
_UNFOLDED = r"""^[0='`"]|\p{Lu}|^[0-9]+[,. '\x{a0}\x{202f}]"""


class Newcomers:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._same = report.options.lookalikes == Lookalikes.SAME
        self._lookalikes = lookalikes.Lookalikes(same=self._same)
        self._ambiguous: dict[str, str] = {}  # Why, by ID.
        self._strangers = 0  # The rows that were left out as unknown.

    @cached_property
    def _users(self) -> Bitmap:
        return audiences.members(Everyone())

    @cached_property
    def _any_unfolded(self) -> bool:
        return self._same or dictionary.any_unfolded()  # An erased ID is not in the dictionary.

    def unknown(self, ids: Ids) -> Mask:
        """For each row, whether its ID is no user's. An erased one is left out as such, later."""
        unknown = ~self._users.holds(ids.found)
        texts = ids.written(unknown).to_pylist()
        erased = lookalikes.erased_among({t for t in texts if not dictionary.NOT_TEXT.search(t)})
        unknown[np.flatnonzero(unknown)] = [text not in erased for text in texts]
        return unknown

    def note_strangers(self, count: int) -> None:
        self._strangers += count

    def users_at(self, ids: Ids, rows: list[int]) -> Bitmap:
        positions = ids.found[rows]
        return Bitmap.of(positions[self._users.holds(positions)])

    def compare(self, ids: Ids) -> pa.Array | None:
        """Find the lookalikes. Returns the rows' IDs anew, if some are to be taken for others."""
        if not (self._same or self._lookalikes.known):
            return None
        texts = ids.valid_texts()
        if self._any_unfolded:
            plain = ids.own_positions[ids.own_positions != dictionary.UNKNOWN]
            new = pa.array(plain[~self._users.holds(plain)]).unique()
            texts = pa.concat_arrays([texts, new.cast(pa.string())])
        else:
            texts = texts.filter(pc.match_substring_regex(texts, _UNFOLDED))
        if not (meant := self._meant(texts.to_pylist())):
            return None
        written = ids.written()
        which = pc.index_in(written, pa.array(meant, pa.string()))
        return pc.coalesce(pa.array(meant.values(), pa.string()).take(which), written)

    def compare_set(self, users: Bitmap) -> Bitmap:
        """The same for a bitmap file, whose IDs are integers."""
        if not self._any_unfolded:
            return users
        meant: dict[str, str] = {}
        for number, bits in (users - self._users).chunks.items():
            if (positions := positions_of(number, bits))[0] < FIRST_DICTIONARY_POSITION:
                meant |= self._meant(list(map(str, positions.tolist())))
        for reason in self._ambiguous.values():
            raise Refusal(reason)
        return (users - dictionary.found(list(meant))) | dictionary.found(list(meant.values()))

    def faults(self, ids: Ids) -> Iterable[Fault]:
        if self._ambiguous:
            written = ids.written()
            doubtful = mask(pc.is_in(written, pa.array(self._ambiguous, pa.string())))
            for row in np.flatnonzero(doubtful).tolist():
                yield Fault(row, self._ambiguous[written[row].as_py()])

    def settle(self, draft: Draft, listed: Bitmap) -> None:
        """Once the file is read. `listed` is all whom it names."""
        found, report = self._lookalikes, self._report
        report.lookalikes = found.count
        if not found.count:
            return
        new_ids = len(listed - self._users) + self._strangers
        keys = Tag.objects.filter(suppress=True).values_list("key", flat=True)
        suppressing = any((Kind.TAG, key) in draft.assignments for key in keys)
        # With `retire_absent`, the user whom a lookalike means would be retired.
        matter = report.options.retire_absent or found.matter(new_ids, suppressing=suppressing)
        if matter and not report.options.lookalikes:
            raise Problem(str(found), Remedy.LOOKALIKES)
        taken = _("They count as those users.") if self._same else _("They count as new users.")
        report.note(f"{found} {taken}")

    def _meant(self, texts: list[str]) -> dict[str, str]:
        meant: dict[str, str] = {}
        for text, alike in self._lookalikes.find(texts).items() if texts else ():
            try:
                meant |= {text: lookalikes.the_one(text, alike)} if self._same else {}
            except Refusal as refusal:
                self._ambiguous[text] = str(refusal)
        return meant
