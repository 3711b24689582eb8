"""Columns that give each user one value, however many rows the user has."""

import numpy as np
from django.utils.translation import gettext as _

from config.errors import quoted
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Integers
from tags.imports.grouping import BLANK, grouped, pairs
from tags.imports.kinds.base import Column, Owners
from tags.imports.options import Options, Repeats
from tags.imports.problems import Problem, Remedy
from tags.store.drafts import NOBODY


class SingleValued(Column):
    """`check` sets `labels`: for each row, the number of its value, or BLANK."""

    labels: Integers

    def __init__(self, name: str, index: int, options: Options) -> None:
        super().__init__(name, index, options)
        self.held: dict[int, Bitmap] = {}  # The users with each value.
        self._seen = NOBODY

    def take(self, owners: Owners) -> None:
        rows = np.flatnonzero(self.labels != BLANK)
        users = owners.users if len(rows) == len(self.labels) else Bitmap.of(owners.positions[rows])
        if len(users) < len(rows):
            rows = self._last_of_each(owners, rows)
        joining = grouped(pairs(self.labels[rows], owners.positions[rows]))
        if again := users & self._seen:
            self._settle(owners, rows, joining, again)
        self._seen |= users
        for label, some in joining.items():
            self.held[label] = self.held.get(label, NOBODY) | some

    def _last_of_each(self, owners: Owners, rows: Integers) -> Integers:
        rows = rows[np.argsort(owners.positions[rows], kind="stable")]
        positions, labels = owners.positions[rows], self.labels[rows]
        repeated = positions[1:] == positions[:-1]
        differing = rows[1:][repeated & (labels[1:] != labels[:-1])]
        if len(differing) and self.options.repeats != Repeats.LAST:
            raise self._differs(owners, differing)
        return rows[np.append(~repeated, True)]

    def _settle(
        self, owners: Owners, rows: Integers, joining: dict[int, Bitmap], again: Bitmap
    ) -> None:
        """Deal with the users whom an earlier batch gave a value."""
        if self.options.repeats == Repeats.LAST:
            self.held = {label: users - again for label, users in self.held.items()}
            return
        moved = NOBODY
        for label, users in joining.items():
            moved |= (users & again) - self.held.get(label, NOBODY)
        if moved:
            raise self._differs(owners, rows[np.isin(owners.positions[rows], moved.positions())])

    def _differs(self, owners: Owners, rows: Integers) -> Problem:
        row = int(rows.min())
        cause = _(
            "On %(place)s: The user %(id)s has %(value)s in the column %(name)s, and something"
            " else in an earlier row."
        ) % {
            "place": owners.batch.place(row),
            "id": quoted(owners.id_at(row)),
            "value": quoted(owners.batch.columns[self.index][row].as_py()),
            "name": quoted(self.name),
        }
        return Problem(cause, Remedy.REPEATS)
