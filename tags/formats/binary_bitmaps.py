"""Bitmaps as other systems keep them: portable Roaring, of 32 and 64 bits, and Redis strings."""

import re
from array import array
from functools import partial
from typing import BinaryIO

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pyroaring import BitMap, BitMap64

from core.database import batches
from core.errors import Refusal
from tags.bitmaps import codecs
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import SHIFT, SPAN, Bits
from tags.formats import Chunks, Format, LargeIds, Locate
from tags.formats.source import GZIP, MAX_WHOLE, OLE, TAG, ZIP, Problem, Source

# A few bytes of Roaring can name billions of users.
MAX_USERS = 1_000_000_000
MAX_ROWS = 2_000_000  # Of the dictionary. A longer file may ask for one with each of its bits.
_LARGE = 2**32
_IDS_AT_ONCE = 200_000
_SAMPLE = 4096
_TEXT_LINES = re.compile(rb"(?=.{7})(\xef\xbb\xbf)?([\t -~]+\r?\n){2}[\t\r\n -~]*", re.DOTALL)
_COOKIES = {
    "roaring": re.compile(b":0\0\0|;0"),
    "roaring64": re.compile(b"(?s).{4}\0{4}.{4}(:0\0\0|;0)"),
}
_ROARING: dict[str, type[BitMap] | type[BitMap64]] = {"roaring": BitMap, "roaring64": BitMap64}


def most_rows(file_bytes: int) -> int:
    return max(MAX_ROWS, 8 * file_bytes)


def _is_roaring(format: str, source: Source) -> bool:
    """A file without an ending, such as standard input, is one if it parses as one."""
    if source.suffix or source.size > MAX_WHOLE or not _COOKIES[format].match(source.start):
        return source.suffix == f".{format}"
    with source.open() as file:
        return _parsed(file.read(), format) is not None


def _read_roaring(
    format: str, source: Source, tag: str | None, locate: Locate
) -> dict[str, Bitmap]:
    """`locate` is given the values from 2^32 up, once all checks are passed."""
    tag = _required(tag)
    source.check_size()
    with source.open() as file:
        data = file.read()
    if (values := _parsed(data, format)) is None:
        _refuse_roaring(data, format)
        cause = _(
            "The file is not in the portable %s format, or is cut off or damaged. Check the"
            " format, or fetch the file again."
        )
        raise Refusal(cause % format)
    small = values.rank(_LARGE - 1)
    refuse_above(MAX_USERS, small, _("users"))
    refuse_above(most_rows(len(data)), len(values) - small, _("IDs from 2^32 up"))
    users = _small_values(values)
    large = values.iter_equal_or_larger(_LARGE) if len(values) > small else ()
    for some in batches(map(str, large), _IDS_AT_ONCE):
        users |= Bitmap.of(locate(some))
    return {tag: users}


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
    while start < _LARGE and (lowest := next(values.iter_equal_or_larger(start), _LARGE)) < _LARGE:
        number = lowest >> SHIFT
        window, start = type(values)(), (number + 1) << SHIFT
        window.add_range(lowest, start)
        window.intersection_update(values)
        chunks[number] = Bits.of(np.asarray(window.to_array()) & (SPAN - 1))
    return Bitmap(chunks)


def _read_string(source: Source, tag: str | None, locate: Locate) -> dict[str, Bitmap]:
    tag, name = _required(tag), REDIS_STRING.name
    source.check_size(codecs.MAX_BYTES)
    with source.open() as file:
        # Any bytes are a Redis string, so a wrong file shows only by being something else.
        start = file.read(_SAMPLE)
        if _TEXT_LINES.fullmatch(start) or start.startswith((ZIP, OLE, GZIP)):
            cause = _("The file is text, a workbook or an archive, not a %s. Check the format.")
            raise Refusal(cause % name)
        if b":0" in start[:14] or b";0" in start[:14]:  # Roaring's two cookies.
            _refuse_roaring(start + file.read(), name)
        file.seek(0)
        pieces = iter(partial(file.read, codecs.CHUNK_BYTES), b"")
        users = Bitmap(enumerate(map(codecs.from_string, pieces)))
    refuse_above(MAX_USERS, len(users), _("users"))
    return {tag: users}


def _required(tag: str | None) -> str:
    if tag is None:
        raise Problem(_("The file holds the users of one tag, without its name."), TAG)
    return tag


def _refuse_roaring(data: bytes, asked: str) -> None:
    for format in _ROARING:
        if format != asked and _parsed(data, format) is not None:
            cause = _("The file is in the %(found)s format, not %(asked)s. Choose that format.")
            raise Refusal(cause % {"found": format, "asked": asked})


def refuse_above(limit: int, count: int, what: str) -> None:
    if count > limit:
        cause = _(
            "The file holds %(count)s %(what)s, and the limit is %(limit)s. Check that it is the"
            " right one, or split it."
        )
        raise Refusal(cause % {"count": f"{count:,}", "what": what, "limit": f"{limit:,}"})


def _write_roaring(out: BinaryIO, chunks: Chunks, large_ids: LargeIds) -> None:
    values = BitMap()
    for number, bits in chunks:
        values |= bits.as_roaring().shift(number << SHIFT)
    values.run_optimize()
    out.write(values.serialize())


def _write_roaring64(out: BinaryIO, chunks: Chunks, large_ids: LargeIds) -> None:
    values = BitMap64()
    for number, bits in chunks:
        values.update(array("Q", positions_of(number, bits).tobytes()))
    # Before the larger IDs: as runs they could outnumber what an import takes from so few bytes.
    values.run_optimize()
    for batch in large_ids:
        values.update(array("Q", map(int, batch)))
    out.write(values.serialize())


def _write_string(out: BinaryIO, chunks: Chunks, large_ids: LargeIds) -> None:
    written = 0
    for number, bits in chunks:
        start = number * codecs.CHUNK_BYTES
        while written < start:
            written += out.write(bytes(min(start - written, codecs.CHUNK_BYTES)))
        written += out.write(codecs.to_string(bits))


ROARING = Format(
    name="roaring",
    ids_below=2**32,
    import_label=gettext_lazy("Roaring, 32-bit"),
    recognises=partial(_is_roaring, "roaring"),
    read_sets=partial(_read_roaring, "roaring"),
    export_label=gettext_lazy("Roaring"),
    hint=gettext_lazy("Compact, for programs; whole numbers up to 4 billion"),
    extension="roaring",
    cells_at_once=5_000_000,
    write_set=_write_roaring,
)
ROARING64 = Format(
    name="roaring64",
    ids_below=2**64,
    import_label=gettext_lazy("Roaring, 64-bit"),
    recognises=partial(_is_roaring, "roaring64"),
    read_sets=partial(_read_roaring, "roaring64"),
    export_label=gettext_lazy("Roaring, 64-bit"),
    hint=gettext_lazy("Compact, for programs; longer whole numbers too"),
    extension="roaring64",
    write_set=_write_roaring64,
)
REDIS_STRING = Format(
    name="redis-bitmap",
    ids_below=2**32,
    import_label=gettext_lazy("Redis string"),
    recognises=lambda source: source.suffix == ".redis-bitmap",
    may_look_packed=True,
    read_sets=_read_string,
    export_label=gettext_lazy("Redis string"),
    hint=gettext_lazy("One bit a user, for GETBIT"),
    extension="bitmap",
    write_set=_write_string,
)
