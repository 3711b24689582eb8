"""Bitmaps from other systems: portable Roaring, of 32 and 64 bits, and Redis strings."""

import re
from functools import partial
from pathlib import Path

import numpy as np
from django.utils.translation import gettext as _
from pyroaring import BitMap, BitMap64

from config.database import batches
from config.errors import Refusal
from tags.bitmaps import strings
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SHIFT, SPAN, Bits
from tags.imports.identity import Locate
from tags.models import FIRST_DICTIONARY_POSITION

REDIS = "redis-bitmap"
_ROARING: dict[str, type[BitMap] | type[BitMap64]] = {"roaring": BitMap, "roaring64": BitMap64}
FORMATS = (*_ROARING, REDIS)

# A few bytes of Roaring can name billions of users.
MAX_USERS = 1_000_000_000
MAX_LARGE_IDS = 2_000_000  # Each takes a row. A longer file may hold one for each of its bits.
MAX_BYTES = 600 << 20  # More than the densest Roaring below 2^32 takes.
_IDS_AT_ONCE = 200_000
_SAMPLE = 4096
_TEXT_LINES = re.compile(rb"(?=.{7})(\xef\xbb\xbf)?([\t -~]+\r?\n){2}[\t\r\n -~]*", re.DOTALL)
_ARCHIVES = (b"PK\x03\x04", b"\x1f\x8b\x08", b"\xd0\xcf\x11\xe0")


def read_bitmap(path: Path, format: str, locate: Locate) -> Bitmap:
    """The file's users. `locate` is given the values from 2^32 up, once all checks are passed."""
    check_size(path, format)
    return _read_string(path) if format == REDIS else _read_roaring(path, format, locate)


def check_size(path: Path, format: str) -> None:
    limit = strings.MAX_BYTES if format == REDIS else MAX_BYTES
    if path.stat().st_size > limit:
        raise Refusal(
            _("A %(format)s file may have up to %(limit)s MiB, and this one is larger. Split it.")
            % {"format": format, "limit": limit >> 20}
        )


def _read_roaring(path: Path, format: str, locate: Locate) -> Bitmap:
    data = path.read_bytes()
    values = _parsed(data, format)
    if values is None:
        _refuse_roaring(data, format)
        raise Refusal(
            _(
                "The file is not in the portable %s format, or is cut off or damaged. Check the"
                " format, or fetch the file again."
            )
            % format
        )
    small = values.rank(FIRST_DICTIONARY_POSITION - 1)
    _refuse_above(MAX_USERS, small, _("users"))
    _refuse_above(max(MAX_LARGE_IDS, 8 * len(data)), len(values) - small, _("IDs from 2^32 up"))
    users = _small_values(values)
    if len(values) > small:
        large = map(str, values.iter_equal_or_larger(FIRST_DICTIONARY_POSITION))
        for some in batches(large, _IDS_AT_ONCE):
            users |= Bitmap.of(locate(some))
    return users


def _parsed(data: bytes, format: str) -> BitMap | BitMap64 | None:
    """pyroaring checks each container, but ignores the offset table and bytes after the end."""
    if (values := _deserialized(data, format)) is None:
        return None
    again = values.serialize()
    if len(again) == len(data):
        return values if again == data else None
    # Other libraries may spend more bytes on the same set, but then the last one is needed.
    return values if _deserialized(data[:-1], format) is None else None


def _deserialized(data: bytes, format: str) -> BitMap | BitMap64 | None:
    try:
        return _ROARING[format].deserialize(data) if data else None
    except ValueError:
        return None


def _small_values(values: BitMap | BitMap64) -> Bitmap:
    chunks, start = {}, 0
    while start < FIRST_DICTIONARY_POSITION:
        lowest = next(values.iter_equal_or_larger(start), FIRST_DICTIONARY_POSITION)
        if lowest >= FIRST_DICTIONARY_POSITION:
            break
        number = lowest >> SHIFT
        window, start = type(values)(), (number + 1) << SHIFT
        window.add_range(lowest, start)
        window.intersection_update(values)
        chunks[number] = Bits.of(np.asarray(window.to_array()) & (SPAN - 1))
    return Bitmap(chunks)


def _read_string(path: Path) -> Bitmap:
    with path.open("rb") as file:
        # Any bytes are a Redis string, so a wrong file shows only by being something else.
        start = file.read(_SAMPLE)
        if _TEXT_LINES.fullmatch(start) or start.startswith(_ARCHIVES):
            raise Refusal(
                _("The file is text, a workbook or an archive, not a %s. Check the format.") % REDIS
            )
        if b":0" in start[:14] or b";0" in start[:14]:  # Roaring's two cookies.
            _refuse_roaring(start + file.read(), REDIS)
        file.seek(0)
        pieces = iter(partial(file.read, strings.CHUNK_BYTES), b"")
        users = Bitmap(enumerate(map(strings.from_string, pieces)))
    _refuse_above(MAX_USERS, len(users), _("users"))
    return users


def _refuse_roaring(data: bytes, asked: str) -> None:
    for format in _ROARING:
        if format != asked and _parsed(data, format) is not None:
            raise Refusal(
                _("The file is in the %(found)s format, not %(asked)s. Choose that format.")
                % {"found": format, "asked": asked}
            )


def _refuse_above(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise Refusal(
            _(
                "The file holds %(count)s %(what)s, and the limit is %(limit)s. Check that it is"
                " the right one, or split it."
            )
            % {"count": f"{count:,}", "what": what, "limit": f"{limit:,}"}
        )
