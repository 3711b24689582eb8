"""Postal codes and phone numbers, which other programs take for numbers and so damage."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.errors import quoted
from tags.bitmaps.valued import buffers
from tags.imports.columns.cells import matching

# A code as pandas writes it, and as it is written to keep a spreadsheet from dropping its zeros.
_DRESSED = r"^(?:(\d+)\.0|['`](\d[\d -]*))$"
_ROUNDED = r"^\d(?:[.,]\d+[Ee]|e)\+\d+$"


def undressed(texts: pa.Array) -> pa.Array:
    if not any(map(buffers(texts)[1].__contains__, (b".", b"'", b"`"))):
        return texts
    return pc.replace_substring_regex(texts, _DRESSED, r"\1\2")


def rounded(texts: pa.Array) -> dict[int, str]:
    """Why each text like 1.38001E+10 is no code, by its place."""
    if not any(map(buffers(texts)[1].__contains__, (b"E+", b"e+"))):
        return {}
    reason = _("A spreadsheet has rounded %s. Fill it in again from the source.")
    places = np.flatnonzero(matching(texts, _ROUNDED)).tolist()
    return {at: reason % quoted(texts[at].as_py()) for at in places}
