"""Columns that give each user one value, however many rows the user has."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from django.utils.translation import gettext as _

from config.errors import quoted
from tags.bitmaps.bits import Integers
from tags.imports import log_signs
from tags.imports.faults import Fault
from tags.imports.kinds.base import Column, Owners, Setting
from tags.imports.kinds.skip import SkippedColumn
from tags.imports.options import Blank, Repeats
from tags.imports.problems import Problem, Remedy
from tags.imports.rows import Batch, Mask, place
from tags.imports.spill import Ledger
from tags.store.drafts import Draft

_LINE_BITS = 40


class SingleValued(Column):
    """`check` sets `filled`, and `fields`: each row's value, as one integer or more."""

    filled: Mask
    fields: Sequence[Integers]
    way_out = Remedy.REPEATS

    def __init__(self, name: str, index: int, setting: Setting) -> None:
        super().__init__(name, index, setting.options)
        self.setting = setting
        self._ledger = Ledger(setting.spill)
        self._sheets: dict[str, int] = {}

    @classmethod
    def of(cls, name: str, index: int, setting: Setting) -> Self:
        return cls(name, index, setting)

    @abstractmethod
    def give(self, draft: Draft, positions: Integers, fields: Integers) -> None:
        """Write the values of some distinct users."""

    @abstractmethod
    def shown(self, *fields: int) -> str: ...

    def targets(self) -> list[tuple[str, str]]:
        return [(self.target, self.into)]

    def take(self, owners: Owners) -> None:
        rows = owners.in_order(self.filled)
        places = self.places(owners.batch)[rows]
        self._ledger.add(owners.positions[rows], places, *(field[rows] for field in self.fields))

    def write(self, draft: Draft) -> None:
        for kind, name in self.targets():
            assignment = draft.assignment(kind, name)
            assignment.holds = self.holds
            if self.options.blank == Blank.CLEAR:
                assignment.write(draft.named, {})
        self._users, self._differing = len(draft.named), list[Integers]()
        for rows in self._ledger.ranges():
            starts = np.flatnonzero(np.diff(rows[0], prepend=-1))
            repeated = len(starts) < len(rows[0])
            self.give(draft, rows[0][starts], self.fold(rows, starts) if repeated else rows[2:])
            self.setting.progress(1)
        if self._differing and self.setting.conflicts is not None:
            self.setting.conflicts.append(Conflicts(self, np.concatenate(self._differing, axis=2)))

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        """One value for each user. `rows` has positions, places and then the fields."""
        if self.options.repeats != Repeats.LAST:
            self._compare(rows[1:], starts)
        return rows[2:, np.append(starts[1:], len(rows[0])) - 1]

    def _compare(self, rows: Integers, starts: Integers) -> None:
        count = rows.shape[1]
        lengths = np.diff(starts, append=count)
        first = np.repeat(starts, lengths)
        differs = (rows[1:] != rows[1:, first]).any(axis=0)
        if not differs.any():
            return
        at = np.flatnonzero(differs)[np.argmin(rows[0, differs])]
        reason = self.differs(rows[:, at].tolist(), rows[:, first[at]].tolist())
        cause = _("On %(place)s: %(reason)s") % {"place": self.place(rows[0, at]), "reason": reason}
        log_signs.ask_if_repeating(self.setting.report, self._users, cause)
        if self.setting.conflicts is None:
            raise Problem(cause, self.way_out)
        # Each row of such a user, paired with one of theirs that differs from it.
        odd = np.minimum.reduceat(np.where(differs, np.arange(count), count), starts)
        other = np.where(differs, first, np.repeat(odd, lengths))
        self._differing.append(np.stack([rows[:, other < count], rows[:, other[other < count]]]))

    def places(self, batch: Batch) -> Integers:
        """Each row's sheet and line, as one integer."""
        return batch.lines | self._sheets.setdefault(batch.sheet, len(self._sheets)) << _LINE_BITS

    def place(self, packed: int) -> str:
        sheet, line = divmod(int(packed), 1 << _LINE_BITS)
        return place(line, list(self._sheets)[sheet])

    def differs(self, row: list[int], other: list[int]) -> str:
        """Each has a place, and then the fields."""
        return _(
            "The column %(name)s has %(value)s, and the same user has %(other)s on %(place)s."
        ) % {
            "name": quoted(self.name),
            "value": quoted(self.shown(*row[1:])),
            "other": quoted(self.shown(*other[1:])),
            "place": self.place(other[0]),
        }


class Conflicts(SkippedColumn):
    """Finds again the rows in which a column gave one user different values."""

    def __init__(self, column: SingleValued, pairs: Integers) -> None:
        super().__init__(column.name, column.index, column.options)
        self._column = column
        self._rows, self._others = pairs[:, :, np.argsort(pairs[0, 0])]

    def check(self, batch: Batch) -> Iterable[Fault]:
        places, known = self._column.places(batch), self._rows[0]
        found = np.minimum(np.searchsorted(known, places), len(known) - 1)
        for row in np.flatnonzero(known[found] == places).tolist():
            pair = (side[:, found[row]].tolist() for side in (self._rows, self._others))
            yield Fault(row, self._column.differs(*pair))
