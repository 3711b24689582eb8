"""Folding rows of (name, user) into a set of users per name."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from config.errors import Refusal, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, Bits, Integers
from tags.bitmaps.codecs import MOST_AS_ROARING
from tags.imports.problems import Problem, Remedy
from tags.query.names import name_key
from tags.store.names import clean_name

MAX_NAMES = 100_000
BLANK = -1
_POSITION_BITS = 40
_WORTH_A_THREAD = 200_000


def pairs(labels: NDArray[np.integer], positions: Integers) -> Integers:
    """Each label and position as one integer, so that a plain sort groups them."""
    return labels.astype(np.int64) << _POSITION_BITS | positions


def grouped(paired: Integers) -> dict[int, Bitmap]:
    """The users under each label, in the forms that will be stored. Sorts `paired` in place."""
    _sort(paired)
    chunks: dict[int, dict[int, Bits]] = defaultdict(dict)
    start = 0
    while start < len(paired):
        prefix = int(paired[start]) >> SHIFT
        end = int(paired.searchsorted((prefix + 1) << SHIFT))
        label, number = divmod(prefix, 1 << (_POSITION_BITS - SHIFT))
        chunks[label][number] = Bits.of(paired[start:end] & (SPAN - 1), MOST_AS_ROARING)
        start = end
    return {label: Bitmap(held) for label, held in chunks.items()}


def _sort(values: Integers) -> None:
    """Many in two halves at once, since numpy lets other threads run meanwhile."""
    if (half := len(values) // 2) < _WORTH_A_THREAD:
        values.sort()
        return
    values.partition(half)
    with ThreadPoolExecutor(1) as pool:
        lower = pool.submit(values[:half].sort)
        values[half:].sort()
        lower.result()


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
