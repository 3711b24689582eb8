"""File formats. Each is one `Format`, defined beside its reader and writer and listed in `PATHS`.

The dialogs, the commands, the API and the admin actions all offer what is listed here.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, BinaryIO, NoReturn

from django.utils.functional import Promise
from django.utils.module_loading import import_string

from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits, Integers
from tags.formats.source import Source

if TYPE_CHECKING:
    from tags.formats.table import Arrays, Table

# Paths rather than imports, so that a command that touches no file does not load pyarrow.
PATHS = [
    "tags.formats.delimited.CSV",
    "tags.formats.aligned.ALIGNED",
    "tags.formats.id_lines.TXT",
    "tags.formats.workbooks.XLSX",
    "tags.formats.parquet.PARQUET",
    "tags.formats.json_files.JSON_LINES",
    "tags.formats.json_files.JSON",
    "tags.formats.int64_json.INT64_WORDS",
    "tags.formats.binary_bitmaps.ROARING",
    "tags.formats.binary_bitmaps.ROARING64",
    "tags.formats.binary_bitmaps.REDIS_STRING",
]

Locate = Callable[[Sequence[str]], Integers]  # Finds the positions of IDs from 2^32 up.
Chunks = Iterable[tuple[int, Bits]]  # The users whose IDs are below 2^32.
LargeIds = Iterable[list[str]]  # The other users' IDs, in batches.


def _unsupported(*arguments: object) -> NoReturn:
    raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Format:
    """A table has `read` or `write`. A bitmap has `ids_below`, and `read_sets` or `write_set`."""

    name: str
    ids_below: int | None = None  # A bitmap holds only plain integers, below this.

    import_label: Promise | str = ""  # Without one, it is not offered for importing.
    options: tuple[str, ...] = ()  # Which of encoding, header, sheet and hidden_rows apply.
    recognises: Callable[[Source], bool] = lambda source: False  # By name, signature or syntax.
    resembles: Callable[[Source], bool] = lambda source: False  # A guess, if none recognises it.
    may_be_empty: bool = False
    may_look_packed: bool = False  # Its first bytes may by chance be those of gzip or ZIP.
    has_late_columns: bool = False  # So `read` goes through the whole file to name them.
    read: Callable[[Source], "Table"] = _unsupported
    # The users under each name. It is given the name of the tag or event, if one was chosen.
    read_sets: Callable[[Source, str | None, Locate], dict[str, Bitmap]] = _unsupported

    export_label: Promise | str = ""  # Without one, it is not offered for exporting.
    hint: Promise | str = ""
    extension: str = ""
    other_extensions: tuple[str, ...] = ()  # These name it too, in `--output`.
    cells_at_once: int = 200_000  # A page makes a file of up to this many while the user waits.
    has_columns: bool = False
    rounds_numbers: bool = False  # So IDs and masks must be given to it as text.
    keeps_types: bool = False  # So it is given tags as booleans, and numbers and dates as such.
    excel_mark: bytes = b""  # Begins a downloaded file, so that Excel knows its encoding.
    write: Callable[[BinaryIO, Sequence[str], Iterable["Arrays"]], None] = _unsupported
    write_set: Callable[[BinaryIO, Chunks, LargeIds], None] = _unsupported

    @property
    def is_bitmap(self) -> bool:
        return self.ids_below is not None

    @property
    def is_text(self) -> bool:
        return "encoding" in self.options


def readable() -> dict[str, Format]:
    return {format.name: format for format in map(import_string, PATHS) if format.import_label}


def writable() -> dict[str, Format]:
    """Those that hold columns come first."""
    formats = sorted(map(import_string, PATHS), key=lambda format: not format.has_columns)
    return {format.name: format for format in formats if format.export_label}


def for_name(name: str) -> Format:
    """The one to write a file of that name in."""
    endings = {f".{e}": f for f in writable().values() for e in (f.extension, *f.other_extensions)}
    return endings.get(PurePath(name).suffix.lower(), default())


def default() -> Format:
    """The first that is listed: what a file is when nothing says otherwise."""
    return import_string(PATHS[0])
