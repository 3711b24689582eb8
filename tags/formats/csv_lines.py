"""Rows as lines of CSV that are safe to open in a spreadsheet.

Not by pyarrow's writer, which quotes either every string or none. A regular expression on every
cell would take longer than all the rest, so the bytes are searched first.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tags.bitmaps.valued import buffers
from tags.formats.table import Arrays

# A cell that already starts with ' gets one more, so that importing can always take one off.
_FORMULA = r"^[' \t\r\n]*[=+\-@]"
_FORMULA_STARTS = np.isin(np.arange(256), list(b"' \t\r\n=+-@"))
_NEGATIVE = r"^-[0-9]+(\.[0-9]+)?$"
_OF_A_PHONE = "0123456789 ()-."
# Some spreadsheets split at a semicolon, and would run what follows it.
_SPECIAL = b'",;|\t\r\n'
_NOTHING, _COMMA, _BREAK, _QUOTE, _GUARD, _PLUS = pa.array(["", *",\n\"'+"], pa.string())


def of_rows(columns: Arrays) -> pa.Buffer:
    *cells, last = map(_cells, columns)
    return _data(pc.binary_join_element_wise(*cells, _ended(last), _COMMA))


def of_texts(texts: pa.Array) -> pa.Buffer:
    """One a line, just as they are."""
    return _data(_ended(texts.cast(pa.string())))


def _ended(texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(texts, _NOTHING, _BREAK)


def _data(lines: pa.Array) -> pa.Buffer:
    _validity, offsets, data = lines.buffers()
    return data[: np.frombuffer(offsets, np.int32)[len(lines)]]


def _cells(array: pa.Array) -> pa.Array:
    texts = array.cast(pa.string()).fill_null(_NOTHING)
    return _quoted(_guarded(texts)) if pa.types.is_string(array.type) and len(array) else texts


def _guarded(texts: pa.Array) -> pa.Array:
    edges, data = buffers(texts)
    if not data:
        return texts
    starts = _FORMULA_STARTS[np.frombuffer(data, np.uint8).take(edges[:-1], mode="clip")]
    if not starts.any():
        return texts
    doubtful = pc.and_not(pa.array(starts), pc.equal(pc.ascii_rtrim(texts, _OF_A_PHONE), _PLUS))
    some = texts.filter(doubtful)
    runs = pc.and_not(*(pc.match_substring_regex(some, each) for each in (_FORMULA, _NEGATIVE)))
    if not runs.true_count:
        return texts
    safe = pc.if_else(runs, pc.binary_join_element_wise(_GUARD, some, _NOTHING), some)
    return pc.replace_with_mask(texts, doubtful, safe)


def _quoted(texts: pa.Array) -> pa.Array:
    edges, data = buffers(texts)
    if not (present := [octet for octet in _SPECIAL if octet in data]):
        return texts
    special, octets = np.zeros(len(texts), np.bool_), np.frombuffer(data, np.uint8)
    for octet in present:
        special[edges.searchsorted(np.flatnonzero(octets == octet), "right") - 1] = True
    some = pc.replace_substring(texts.filter(special), '"', '""')
    some = pc.binary_join_element_wise(_QUOTE, some, _QUOTE, _NOTHING)
    return pc.replace_with_mask(texts, special, some)
