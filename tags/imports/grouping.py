"""Folding rows of (name, user) into a set of users per name."""

from collections import defaultdict

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from config.errors import Refusal, quoted
from tags.bitmaps.bitmap import Bitmap, runs
from tags.bitmaps.bits import SHIFT, SPAN, Bits, Integers
from tags.imports.problems import Problem, Remedy
from tags.query.names import name_key
from tags.store.names import clean_name

MAX_NAMES = 100_000
BLANK = -1
_POSITION_BITS = 40


def pairs(labels: NDArray[np.integer], positions: Integers) -> Integers:
    """Each label and position as one integer, so that a plain sort groups them."""
    return labels.astype(np.int64) << _POSITION_BITS | positions


def grouped(paired: Integers) -> dict[int, Bitmap]:
    """The users under each label. Sorts `paired` in place."""
    paired.sort()
    chunks: dict[int, dict[int, Bits]] = defaultdict(dict)
    for prefix, run in runs(paired >> SHIFT):
        label, number = divmod(prefix, 1 << (_POSITION_BITS - SHIFT))
        chunks[label][number] = Bits.of(paired[run] & (SPAN - 1))
    return {label: Bitmap(held) for label, held in chunks.items()}


class Names:
    """Numbers the names in a column. Spellings of one name share the first one's number."""

    def __init__(self, column: str) -> None:
        self.column = column
        self.spellings: list[str] = []
        self._labels: dict[str, int] = {"": BLANK}

    def labels(self, values: list[str]) -> tuple[Integers, dict[int, str]]:
        """The label of each value, and what is wrong with those that cannot be names."""
        labels, reasons = np.full(len(values), BLANK), {}
        for code, value in enumerate(values):
            if (key := name_key(value)) not in self._labels:
                try:
                    self.spellings.append(clean_name(value))
                except Refusal as refusal:
                    reasons[code] = str(refusal)
                    continue
                self._labels[key] = len(self.spellings) - 1
                self._check_limit()
            labels[code] = self._labels[key]
        return labels, reasons

    def _check_limit(self) -> None:
        if len(self.spellings) > MAX_NAMES:
            cause = _("The column %(name)s holds more names than the %(limit)s an import takes.")
            details = {"name": quoted(self.column), "limit": f"{MAX_NAMES:,}"}
            raise Problem(cause % details, Remedy.KIND, self.column)
