"""Columns that give each user one value, however many rows the user has."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np
from django.utils.translation import gettext as _

from config.errors import quoted
from tags.bitmaps.bits import Integers
from tags.imports.kinds.base import Column, Owners, Setting
from tags.imports.options import Blank, Repeats
from tags.imports.problems import Problem, Remedy
from tags.imports.rows import Mask, place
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
        sheet = self._sheets.setdefault(owners.batch.sheet, len(self._sheets))
        places = owners.batch.lines[rows] | sheet << _LINE_BITS
        self._ledger.add(owners.positions[rows], places, *(field[rows] for field in self.fields))

    def write(self, draft: Draft) -> None:
        for kind, name in self.targets():
            assignment = draft.assignment(kind, name)
            assignment.holds = self.holds
            if self.options.blank == Blank.CLEAR:
                assignment.write(draft.named, {})
        for rows in self._ledger.ranges():
            starts = np.flatnonzero(np.diff(rows[0], prepend=-1))
            repeated = len(starts) < len(rows[0])
            self.give(draft, rows[0][starts], self.fold(rows, starts) if repeated else rows[2:])
            self.setting.progress(1)

    def fold(self, rows: Integers, starts: Integers) -> Integers:
        """One value for each user. `rows` has positions, places and then the fields."""
        if self.options.repeats != Repeats.LAST:
            changing = (rows[2:, 1:] != rows[2:, :-1]).any(axis=0)
            differing = np.flatnonzero(changing & (rows[0, 1:] == rows[0, :-1])) + 1
            if len(differing):
                at = differing[np.argmin(rows[1, differing])]
                raise self._differs(rows[1:, at].tolist(), rows[1:, at - 1].tolist())
        return rows[2:, np.append(starts[1:], len(rows[0])) - 1]

    def place(self, packed: int) -> str:
        sheet, line = divmod(packed, 1 << _LINE_BITS)
        return place(line, list(self._sheets)[sheet])

    def _differs(self, later: list[int], earlier: list[int]) -> Problem:
        cause = _(
            "On %(place)s: The column %(name)s has %(value)s, and the same user has %(other)s on"
            " %(before)s."
        ) % {
            "place": self.place(later[0]),
            "name": quoted(self.name),
            "value": quoted(self.shown(*later[1:])),
            "other": quoted(self.shown(*earlier[1:])),
            "before": self.place(earlier[0]),
        }
        return Problem(cause, self.way_out)
