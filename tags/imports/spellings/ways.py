"""A column is read one way throughout. This finds the ways that its values leave open."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tags.bitmaps.bits import Integers
from tags.imports.rows import Batch, Mask, mask

UNFIT = np.iinfo(np.int64).min
_ABSENT = pa.array(
    [
        *("", "n/a", "#n/a", "n.a.", "n.a", "na", "<na>", "#na", "nan", "nat", "null", "(null)"),
        *("none", "nil", "\\n", "-", "--", "---", "–", "—", "——", ".", "?", "/", "(blank)"),
        *("unknown", "missing", "#nv", "k.a.", "无", "暂无", "未知", "空", "0000-00-00"),
        *("0000-00-00 00:00:00", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
        *("#spill!", "#calc!", "#error!", "#wert!", "#bezug!", "#zahl!"),
    ]
)


def plain(texts: pa.Array) -> pa.Array:
    """In lower case, with full-width characters and fixed spaces as the plain ones."""
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return pc.ascii_lower(texts)
    return pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))


def absent(plain_texts: pa.Array) -> Mask:
    return mask(pc.is_in(plain_texts, _ABSENT))


def matching(texts: pa.Array, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(texts, pattern))


class Vote:
    """Counts the rows that speak against each way."""

    def __init__(self, ways: list[str], column: int) -> None:
        self.against = dict.fromkeys(ways, 0)
        self._column = column
        self._splits: dict[tuple[str, str], tuple[str, str]] = {}

    @property
    def leaders(self) -> list[str]:
        least = min(self.against.values())
        return [way for way, count in self.against.items() if count == least]

    def count(self, batch: Batch, codes: np.ndarray, readings: Mapping[str, Integers]) -> Mask:
        """`readings` has each distinct value as each way reads it. Returns which fit the leader."""
        fits = {way: readings[way] != UNFIT for way in self.against}
        some = np.logical_or.reduce(list(fits.values()))
        for way in self.against:
            self.against[way] += int((some & ~fits[way])[codes].sum())
        for one, other in combinations(self.against, 2):
            differing = fits[one] & fits[other] & (readings[one] != readings[other])
            if (one, other) not in self._splits and differing.any():
                row = int(np.argmax(differing[codes]))
                self._splits[one, other] = batch.place(row), batch.text(self._column, row)
        return fits[self.leaders[0]]

    def doubt(self) -> tuple[str, str] | None:
        """The place and text of a cell that the leading ways read differently."""
        pairs = combinations(self.leaders, 2)
        return next((self._splits[pair] for pair in pairs if pair in self._splits), None)
