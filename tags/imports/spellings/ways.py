"""A column is read one way throughout. This finds the ways that its values leave open."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tags.bitmaps.bits import Integers
from tags.imports.rows import Batch, Mask, mask

UNFIT = np.iinfo(np.int64).min
# What databases and spreadsheets write for no value. These are blank in every kind of column.
_NULLS = (
    *("", "null", "(null)", "\\n", "#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#name?", "#num!"),
    *("#null!", "#spill!", "#calc!", "#error!", "#wert!", "#bezug!", "#zahl!"),
)
_EMPTY_DATE = r"^[_ ]*(/[_ ]*/|\.[_ ]+\.|-[_ ]+-)[_ :]*$"  # An input mask that nobody filled in.
_NULL = pa.array(_NULLS)
# Blank among numbers and dates. In a choice, NA is Namibia and None may be a plan.
_ABSENT = pa.array(
    [
        *(*_NULLS, "n/a", "n.a.", "n.a", "na", "<na>", "#na", "nan", "nat", "none", "nil", "-"),
        *("--", "---", "–", "—", "——", ".", "?", "/", "(blank)", "unknown", "missing", "k.a."),
        *(
            "无",
            "暂无",
            "未知",
            "空",
            "0000-00-00",
            "0000-00-00 00:00:00",
            "00/00/0000",
            "00.00.0000",
        ),
    ]
)
_OUTVOTED = 9  # A way is ruled out by so many times the rows that speak against the best.


def plain(texts: pa.Array) -> pa.Array:
    """In lower case, with full-width characters and fixed spaces as the plain ones."""
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return pc.ascii_lower(texts)
    return pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))


def absent(plain_texts: pa.Array) -> Mask:
    return mask(pc.is_in(plain_texts, _ABSENT)) | matching(plain_texts, _EMPTY_DATE)


def without_nulls(texts: pa.Array) -> pa.Array:
    """With `NULL` and its kin as empty text."""
    null = mask(pc.is_in(pc.ascii_lower(texts), _NULL)) | matching(texts, _EMPTY_DATE)
    return pc.if_else(null, "", texts)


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
        """The ways that are not ruled out, the best first."""
        ways = sorted(self.against, key=self.against.__getitem__)
        limit = max(_OUTVOTED * self.against[ways[0]], 1)
        return [way for way in ways if self.against[way] < limit]

    def count(self, batch: Batch, codes: np.ndarray, readings: Mapping[str, Integers]) -> None:
        """`readings` has each distinct value as each way reads it."""
        fits = {way: readings[way] != UNFIT for way in self.against}
        some = np.logical_or.reduce(list(fits.values()))
        for way in self.against:
            self.against[way] += int((some & ~fits[way])[codes].sum())
        for one, other in combinations(self.against, 2):
            differing = fits[one] & fits[other] & (readings[one] != readings[other])
            if (one, other) not in self._splits and differing.any():
                row = int(np.argmax(differing[codes]))
                self._splits[one, other] = batch.place(row), batch.text(self._column, row)

    def doubt(self) -> tuple[str, str] | None:
        """The place and text of a cell that the leading ways read differently."""
        leaders = set(self.leaders)
        return next((cell for pair, cell in self._splits.items() if {*pair} <= leaders), None)
