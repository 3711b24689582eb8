"""What columns do with cells: find blanks, count what fits, number names and group users."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _
from numpy.typing import NDArray

from core.errors import Refusal, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import MOST_AS_ROARING, SHIFT, SPAN, Bits, Integers
from tags.formats.source import Problem
from tags.formats.table import MAX_NAMES, Batch, Cells, Mask, end_bytes, mask
from tags.imports import remedies
from tags.query.names import name_key
from tags.store.names import clean_name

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
        *("无", "暂无", "未知", "空"),
        *("0000-00-00", "0000-00-00 00:00:00", "00/00/0000", "00.00.0000"),
    ]
)
_INITIALS = {word[:1] for word in _ABSENT.to_pylist()}
_BLANK_STARTS = np.array(
    [n > 127 or chr(n).isspace() or chr(n).lower() in {*_INITIALS, "_"} for n in range(256)]
)
_BLANK_BYTES = 20
_OUTVOTED = 9  # A way is ruled out by so many times the rows that speak against the best.
MAX_TRACKED = 1000  # How many different misfits are counted one by one.
BLANK = -1
_POSITION_BITS = 40
_WORTH_A_THREAD = 200_000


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


def may_be_blank(texts: pa.Array) -> Mask:
    """A quick test that passes all that `absent` or `without_nulls` would find, and few others."""
    return _BLANK_STARTS[end_bytes(texts)[0]] & (pc.binary_length(texts).to_numpy() <= _BLANK_BYTES)


def among(texts: pa.Array, rows: Mask, test: Callable[[pa.Array], Mask]) -> Mask:
    """Which of these rows pass a test that is too slow for all."""
    found = rows.copy()
    if rows.any():
        found[rows] = test(texts.filter(rows))
    return found


def matching(texts: pa.Array, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(texts, pattern))


class Vote:
    """A column is read one way throughout, such as day first. Counts the rows against each way."""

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


class Tally:
    """Whether enough of a new column's cells fit a kind for the others to be mistakes."""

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
        common = odd[np.argsort(-rows[odd], kind="stable")[: MAX_TRACKED + 1]]
        for text, count in zip(plain(cells.distinct.take(common)), rows[common], strict=True):
            self.by_value[text.as_py()] += int(count)
        if len(self.by_value) > MAX_TRACKED:
            self._varied = True
            self.by_value = Counter(dict(self.by_value.most_common(MAX_TRACKED)))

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
    def suits(self) -> bool:
        """Whether most fit, and no misfit is too common for a mistake, like "No phone service"."""
        most = max(self.by_value.values(), default=0)
        return self.mostly and not (most > 1 and 100 * most > self.fitting + self.misfits)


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

    def would_pass(self, most: int, values: list[str]) -> bool:
        """Whether there would be more different names than that, with these."""
        return len(self.spellings) + len(values) > most and (
            len({*self._labels, *map(name_key, values)} - {""}) > most
        )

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
            labels[code] = self._labels[key]
        if len(self.spellings) > MAX_NAMES:
            cause = _("The column %(name)s holds more names than the %(limit)s an import takes.")
            details = {"name": quoted(self.column), "limit": f"{MAX_NAMES:,}"}
            raise Problem(cause % details, remedies.KIND, self.column)
        return labels, reasons
