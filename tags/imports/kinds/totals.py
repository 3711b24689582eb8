"""Number attributes made from all of a user's rows."""

import hashlib
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.db.models import Max
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.database import reading
from config.errors import quoted
from tags import totals
from tags.bitmaps import planes
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import NONE, Bits, Integers
from tags.bitmaps.planes import UNIT
from tags.imports.kinds.base import Owners, Setting
from tags.imports.kinds.number import NumberColumn
from tags.imports.options import Totals
from tags.imports.problems import Problem, Remedy
from tags.imports.spellings.numbers import LIMIT
from tags.models import Attribute, Change
from tags.query.names import name_key
from tags.store import blobs, chunks
from tags.store.blobs import Ref
from tags.store.drafts import NOBODY, Draft
from tags.values import MAX_DIGITS

_STORED = 0  # The place of a value that comes from no line.


class Total(NumberColumn):
    """`fold` combines a user's rows, and then that with the value which they already have."""

    possible = False

    def write(self, draft: Draft) -> None:
        super().write(draft)
        if self.options.totals == Totals.REPLACE:
            return
        parts = draft.assignment(self.target, self.into).parts
        self._own = {int(part): users for part, users in parts.items()}
        self._met: dict[int, dict[int, Ref]] = {}  # What each chunk held when it was combined.
        # Now, and again under the lock for only the chunks that others have written meanwhile.
        self._meet(draft)
        draft.last_steps.append(partial(self._meet, draft))
        if self.options.totals:
            draft.afterwards.append(self._note)

    def _attribute(self) -> int:
        """Zero if there is none."""
        found = Attribute.objects.filter(key=name_key(self.into), holds=self.holds)
        return found.values_list("pk", flat=True).first() or 0

    def _note(self, change: int) -> None:
        totals.note_combined(change, self._attribute())

    def _meet(self, draft: Draft) -> None:
        for number, users in self._own.get(0, NOBODY).chunks.items():
            with reading():
                attribute = self._attribute()
                refs = chunks.parts_by_chunk([attribute], [number])[attribute, number]
                if refs == self._met.get(number, {}):
                    continue
                stored = dict(zip(refs, blobs.load(list(refs.values())), strict=True))
            if users & stored.get(0, NONE) and not self.options.totals:
                cause = _("Some of the file's users already have a value of %s.")
                raise Problem(cause % quoted(self.into), Remedy.TOTALS)
            if users & stored.get(0, NONE) or number in self._met:
                self._met[number] = refs
                self.give(draft, positions_of(number, users), self._combined(number, stored))

    def _combined(self, number: int, stored: dict[int, Bits]) -> Integers:
        own = {part: users.chunk(number) for part, users in self._own.items()}
        both = (own[0] & stored.get(0, NONE)).offsets()
        rows = np.concatenate([_rows(own, own[0].offsets()), _rows(stored, both)], axis=1)
        rows = rows[:, np.argsort(rows[0], kind="stable")]
        return self.fold(rows, np.flatnonzero(np.diff(rows[0], prepend=-1)))


def _rows(parts: dict[int, Bits], offsets: Integers) -> Integers:
    """Stored numbers, in the form of a file's rows."""
    numbers = planes.join(parts, offsets)
    sign = np.where(numbers.negative, -1, 1)
    borrow, fraction = np.divmod(sign * numbers.fraction, UNIT)
    places = np.full(len(offsets), _STORED)
    return np.stack([offsets, places, sign * numbers.whole + borrow, fraction])


class SumColumn(Total):
    kind = "sum"
    label = gettext_lazy("Sum of a user's rows")

    def __init__(self, name: str, index: int, setting: Setting) -> None:
        super().__init__(name, index, setting)
        self._rows = hashlib.sha256(name_key(name).encode())  # Of the cells, however saved.
        self._compared = 0  # The last change that is known not to have summed the same rows.

    def take(self, owners: Owners) -> None:
        super().take(owners)
        rows = pc.binary_join_element_wise(*owners.batch.columns, "", "\x1f")
        whole = pa.ListArray.from_arrays([0, len(rows)], rows)
        self._rows.update(pc.binary_join(whole, "")[0].as_buffer())

    def write(self, draft: Draft) -> None:
        super().write(draft)
        if self.options.totals == Totals.ADD and self._own.get(0):
            self._refuse_repeat()
            draft.last_steps.append(self._refuse_repeat)
        draft.afterwards.append(self._note_rows)

    def _refuse_repeat(self) -> None:
        """A retry must not count twice."""
        with reading():
            earlier = totals.summed_by(self._attribute(), self._rows.hexdigest(), self._compared)
            self._compared = Change.objects.aggregate(last=Max("pk", default=0))["last"]
        if earlier:
            cause = _("Change %(change)s has already added these very rows to %(name)s.")
            details = {"change": earlier, "name": quoted(self.into)}
            raise Problem(cause % details, Remedy.TOTALS_AGAIN)

    def _note_rows(self, change: int) -> None:
        totals.note_summed(change, self._attribute(), self._rows.hexdigest())

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        # Nine digits at a time, so that no partial sum overflows.
        limbs = (*np.divmod(rows[2], UNIT), rows[3])
        high, low, fraction = (np.add.reduceat(limb, starts) for limb in limbs)
        carry, fraction = np.divmod(fraction, UNIT)
        carry, low = np.divmod(low + carry, UNIT)
        whole = np.clip(high + carry, -2 * UNIT, 2 * UNIT) * UNIT + low
        if (large := (whole >= LIMIT) | (whole + (fraction > 0) <= -LIMIT)).any():
            at = rows[1, starts[np.argmax(large)]]
            cause = (
                _("With what they already have, a user's %(name)s has over %(limit)s digits.")
                if at == _STORED
                else _(
                    "The user on %(place)s has a sum of over %(limit)s digits in the column"
                    " %(name)s."
                )
            )
            details = {"place": self.place(at), "limit": MAX_DIGITS, "name": quoted(self.name)}
            raise Problem(cause % details, Remedy.KIND, self.name)
        return np.stack([whole, fraction])


class MinColumn(Total):
    kind = "min"
    label = gettext_lazy("Least of a user's rows")

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        return _least(rows[2], rows[3], starts)


class MaxColumn(Total):
    kind = "max"
    label = gettext_lazy("Greatest of a user's rows")

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        return -_least(-rows[2], -rows[3], starts)


def _least(whole: Integers, fraction: Integers, starts: Integers) -> Integers:
    least = np.minimum.reduceat(whole, starts)
    level = whole == np.repeat(least, np.diff(starts, append=len(whole)))
    return np.stack([least, np.minimum.reduceat(np.where(level, fraction, UNIT), starts)])
