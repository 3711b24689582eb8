"""Whether enough of a new column's cells fit a kind for the others to be mistakes."""

from collections import Counter

import numpy as np

from tags.imports.rows import Cells, Mask
from tags.imports.spellings.ways import plain

_TRACKED = 1000  # How many different misfits are counted one by one.


class Tally:
    def __init__(self) -> None:
        self.fitting = self.misfits = 0
        self.by_value: Counter[str] = Counter()  # The commonest misfits, in lower case.
        self._varied = False

    def count(self, cells: Cells, fits: Mask, blank: Mask) -> None:
        """The masks are of the distinct values."""
        rows = np.bincount(cells.codes, minlength=len(fits))
        odd = np.flatnonzero(~fits & ~blank)
        self.fitting += int(rows[fits & ~blank].sum())
        self.misfits += int(rows[odd].sum())
        common = odd[np.argsort(-rows[odd], kind="stable")[: _TRACKED + 1]]
        for text, count in zip(plain(cells.distinct.take(common)), rows[common], strict=True):
            self.by_value[text.as_py()] += int(count)
        if len(self.by_value) > _TRACKED:
            self._varied = True
            self.by_value = Counter(dict(self.by_value.most_common(_TRACKED)))

    def accept(self, text: str) -> None:
        """This misfit fits after all."""
        rows = self.by_value.pop(text, 0)
        self.fitting, self.misfits = self.fitting + rows, self.misfits - rows

    @property
    def hopeless(self) -> bool:
        """Whether the rest of the file is not worth reading for this kind."""
        return self._varied and self.misfits > self.fitting

    @property
    def mostly(self) -> bool:
        """Whether nine in ten filled cells fit."""
        return self.fitting > 0 and self.fitting >= 9 * self.misfits

    @property
    def has_other_value(self) -> bool:
        """Whether some misfit is too common to be a mistake, as "No phone service" is."""
        most = max(self.by_value.values(), default=0)
        return most > 1 and 100 * most > self.fitting + self.misfits

    @property
    def suits(self) -> bool:
        return self.mostly and not self.has_other_value
