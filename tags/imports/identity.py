"""The ID column: checking its cells, and turning them into positions."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags import audiences
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, Integers
from tags.imports.faults import Fault, rows_holding
from tags.imports.rows import Batch, Cells, Mask, mask
from tags.models import FIRST_DICTIONARY_POSITION
from tags.store import ids
from tags.store.spellings import match_key

Locate = Callable[[Sequence[str]], Integers]

FIRST_PROVISIONAL = 2**39  # Far above any position that the dictionary will reach.
# What databases, spreadsheets and programs write where an ID is missing.
NO_ID = (
    r"^(?:(?i:\(?null\)?|undefined|#?n/a|#ref!|#value!|#div/0!|#name\?|#null!|#num!)"
    r"|\\N|nan|NaN|NAN|None|<NA>|\[object Object\])$"
)
_LEAST = np.array([0, 0, *(10**n for n in range(1, 10))])  # With no leading zero, by length.
_UNFIT = rf"^$|[\x00-\x1f\x7f-\x{{9f}}]|^.{{{ids.MAX_LENGTH + 1}}}"


def is_user(text: str) -> bool:
    return not ids.NOT_TEXT.search(text) and audiences.exists(text)


class Ids:
    """A batch's ID cells. Plain integers never become Python objects."""

    def __init__(self, batch: Batch, column: int) -> None:
        self.own_positions = _own_positions(batch.columns[column])
        if (self.own_positions == ids.UNKNOWN).any():
            self.own_positions = _own_positions(pc.utf8_trim_whitespace(batch.columns[column]))
        self.rows = np.flatnonzero(self.own_positions == ids.UNKNOWN)
        self._others = Cells(batch.columns[column].take(self.rows), guarded=batch.guarded)
        self.codes = self._others.codes

    def blank_rows(self) -> Integers:
        return self.rows[mask(pc.equal(self._others.distinct, ""))[self.codes]]

    def faults(self) -> Iterable[Fault]:
        reasons = {}
        for code in np.flatnonzero(self._unfit).tolist():
            try:
                ids.clean_id(self.texts[code].as_py())
            except Refusal as refusal:
                reasons[code] = str(refusal)
            else:  # Python trims a few control characters that Arrow leaves.
                reasons[code] = _("The ID %s holds a control character. Remove it.") % quoted(
                    self.texts[code].as_py()
                )
        for fault in rows_holding(self.codes, reasons):
            yield fault._replace(row=int(self.rows[fault.row]))

    def written(self, rows: Mask | slice = slice(None)) -> pa.Array:
        """The IDs of some rows, or of all, as text."""
        codes = np.zeros(len(self.own_positions), np.int64)
        codes[self.rows] = self.codes + 1
        others = pa.concat_arrays([pa.nulls(1, pa.string()), self.texts]).take(codes[rows])
        return pc.coalesce(others, pa.array(self.own_positions[rows]).cast(pa.string()))

    def positions(self, locate: Locate) -> Integers:
        positions = self.own_positions.copy()
        if len(self.rows):
            positions[self.rows] = locate(self._others.values)[self.codes]
        return positions

    @property
    def need_dictionary(self) -> bool:
        return bool(len(self.rows))

    @cached_property
    def texts(self) -> pa.Array:
        """The IDs that are not their own positions. `codes` says which is in each of `rows`."""
        return self._others.distinct

    def valid_texts(self) -> pa.Array:
        return self.texts.filter(~self._unfit)

    @cached_property
    def found(self) -> Integers:
        """Each row's position, if it has one already."""
        known = np.full(len(self.texts), ids.UNKNOWN)
        known[~self._unfit] = ids.find(self.valid_texts().to_pylist())
        positions = self.own_positions.copy()
        positions[self.rows] = known[self.codes]
        return positions

    @cached_property
    def _unfit(self) -> Mask:
        return mask(pc.match_substring_regex(self.texts, _UNFIT))


def _own_positions(column: pa.Array) -> Integers:
    lengths = pc.binary_length(column).to_numpy()
    digits = mask(pc.ascii_is_decimal(column)) & (lengths <= 10)
    if not digits.all():
        column, lengths = pc.if_else(digits, column, "0"), np.where(digits, lengths, 1)
    numbers = pc.cast(column, pa.int64()).to_numpy()
    plain = digits & (numbers >= _LEAST[lengths]) & (numbers < FIRST_DICTIONARY_POSITION)
    return np.where(plain, numbers, ids.UNKNOWN)


def without_provisional(users: Bitmap) -> Bitmap:
    return Bitmap({n: bits for n, bits in users.chunks.items() if n < FIRST_PROVISIONAL >> SHIFT})


class Provisional:
    """Finds positions, and makes up ones that are never stored for the IDs that have none.

    It keeps a 64-bit hash and a position for each such ID, rather than its text.
    """

    def __init__(self) -> None:
        self._hashes = np.empty(0, np.int64)  # Ascending.
        self._positions = np.empty(0, np.int64)

    def __call__(self, texts: Sequence[str]) -> Integers:
        positions = ids.find_or_former(texts)
        missing = positions == ids.UNKNOWN
        keys = map(match_key, compress(texts, missing.tolist()))
        hashes = np.fromiter(map(hash, keys), np.int64)
        new = np.unique(hashes, sorted=True)
        places = np.searchsorted(self._hashes, new)
        unseen = places == np.searchsorted(self._hashes, new, side="right")
        made = FIRST_PROVISIONAL + len(self._hashes) + np.arange(unseen.sum())
        self._hashes = np.insert(self._hashes, places[unseen], new[unseen])
        self._positions = np.insert(self._positions, places[unseen], made)
        positions[missing] = self._positions[np.searchsorted(self._hashes, hashes)]
        return positions
