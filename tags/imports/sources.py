"""Telling what kind of file this is, and opening it."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.utils.translation import gettext as _

from config import scratch
from config.errors import Refusal, TooLarge, quoted
from tags.imports import aligned, corrections, delimited, foreign, lists, text, workbooks
from tags.imports.expansion import MAX_EXPANSION, unpacked_limit
from tags.imports.options import Format, Options
from tags.imports.report import Report
from tags.imports.rows import Table

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b\x08"
_OPENERS = {
    Format.ALIGNED: aligned.open_aligned,
    Format.CSV: delimited.open_csv,
    Format.TXT: lists.open_list,
    Format.XLSX: workbooks.open_workbook,
}


@contextmanager
def unpacked(path: Path, name: str, options: Options) -> Iterator[tuple[Path, str]]:
    """The file and its name, or those of what it holds if it is gzipped."""
    # Any bytes may begin a Redis string.
    may_be_packed = options.format != Format.REDIS_BITMAP or name.lower().endswith(".gz")
    if not (_first_bytes(path, name).startswith(_GZIP) and may_be_packed):
        yield path, name
        return
    limit = unpacked_limit(path)
    with scratch.folder() as folder:
        inner = folder / "file"
        try:
            with gzip.open(path) as packed, inner.open("wb") as out:
                while out.tell() <= limit and (block := packed.read(1 << 20)):
                    out.write(block)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            cause = _("The gzip file %s is cut off or damaged. Fetch it again.")
            raise Refusal(cause % quoted(name)) from None
        if inner.stat().st_size > limit:
            raise TooLarge(
                _("The file %(name)s unpacks to over %(times)s times its size. Unpack it yourself.")
                % {"name": quoted(name), "times": MAX_EXPANSION}
            )
        yield inner, name[:-3] if name.lower().endswith(".gz") else name


def identify(path: Path, name: str, options: Options, report: Report) -> None:
    """Set the report's format and encoding. `name` is what the user calls the file."""
    start = _first_bytes(path, name)
    suffix = Path(name).suffix.lower()
    if (named := options.format or suffix[1:]) in foreign.FORMATS:
        report.format = named
        return
    if not start and options.format != Format.TXT:  # Which is how an empty audience is exported.
        raise Refusal(_("The file %s is empty. Check that it is the right one.") % quoted(name))
    workbook = start in _WORKBOOK_STARTS or suffix == ".xlsx"
    if options.format == Format.XLSX or (workbook and not options.format):
        report.format = Format.XLSX
        return
    if options.sheet:
        raise Refusal(_("Only a workbook has sheets, and %s is not one.") % quoted(name))
    report.encoding = options.encoding or text.encoding_of(path)
    if options.format:
        report.format = options.format
    elif suffix == ".json":
        report.format = Format.INT64_JSON
    elif aligned.is_aligned(path, options, report):
        report.format = Format.ALIGNED
    elif suffix == ".txt" and lists.is_list(path, options, report):
        report.format = Format.TXT
    else:
        report.format = Format.CSV


def reading_cost(path: Path) -> int:
    """About how many bytes of plain text would take as long to read, at most."""
    start, size = _first_bytes(path, path.name), path.stat().st_size
    return size * (
        MAX_EXPANSION if start.startswith(_GZIP) else 8 if start in _WORKBOOK_STARTS else 1
    )


def open_table(path: Path, options: Options, report: Report) -> Table:
    return corrections.unwrapped(_OPENERS[Format(report.format)](path, options, report), report)


def _first_bytes(path: Path, name: str) -> bytes:
    if not path.exists():
        raise Refusal(_("There is no file %s. Check its name and folder.") % quoted(name))
    if not path.is_file():
        raise Refusal(_("%s is a folder or a pipe. Name a saved file.") % quoted(name))
    with path.open("rb") as file:
        return file.read(4)
