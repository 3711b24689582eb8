"""Telling what kind of file this is, and opening it."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.utils.translation import gettext as _

from config import scratch
from config.errors import Refusal, TooLarge, quoted
from tags.imports import (
    aligned,
    charsets,
    corrections,
    delimited,
    foreign,
    headers,
    id_arrays,
    lists,
    workbooks,
)
from tags.imports.expansion import MAX_EXPANSION, unpacked_limit
from tags.imports.identity import is_user
from tags.imports.options import Format, Options
from tags.imports.report import Report
from tags.imports.rows import Table

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b\x08"
_MARKUP = re.compile(
    r"\s*(<(\?xml|!doctype|!--|(html|head|body|meta|table|style|div|span|p|tr|h\d)[\s>])"
    r"|<\w[^<>@]*>(\s*<\w|[^<>]*</\w)|mime-version:)",
    re.IGNORECASE,
)
_JSON_ARRAY = re.compile(r'\s*\[\s*(-?\d+|"[^"\n]*")\s*(,|\]\s*$)')
_JSON_OBJECTS = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_SQL = re.compile(
    r"^(-- (MySQL|MariaDB|PostgreSQL database) dump|INSERT INTO \S+ .*VALUES|COPY .* FROM stdin;)",
    re.MULTILINE,
)
_OPENERS = {
    Format.ALIGNED: aligned.open_aligned,
    Format.CSV: delimited.open_csv,
    Format.JSON: id_arrays.open_array,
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
    head = "" if start in _WORKBOOK_STARTS else _head(path)
    first_line = head.partition("\n")[0].strip()
    if options.format in ("", Format.XLSX) and _MARKUP.match(head) and not is_user(first_line):
        cause = _(
            "The file %s is a web page or XML, whatever its name says. Open it in a spreadsheet,"
            " and save it as XLSX."
        )
        raise Refusal(cause % quoted(name))
    if headers.RECORD in first_line:  # Rejected rows, which the original's flags misdescribe.
        report.format, report.encoding = Format.CSV, charsets.encoding_of(path)
        if not report.encoding.startswith("utf-"):
            report.encoding = options.encoding or report.encoding
        return
    workbook = start in _WORKBOOK_STARTS or suffix == ".xlsx"
    if options.format == Format.XLSX or (workbook and not options.format):
        report.format = Format.XLSX
        return
    if options.sheet:
        raise Refusal(_("Only a workbook has sheets, and %s is not one.") % quoted(name))
    report.encoding = options.encoding or charsets.encoding_of(path)
    if options.format:
        report.format = options.format
    elif suffix == ".json" or (_JSON_ARRAY.match(head) and not is_user(first_line)):
        report.format = id_arrays.format_of(path, report)
    elif _JSON_OBJECTS.match(head) and not is_user(first_line):
        raise Refusal(_("The file %s holds JSON objects. Save a table as CSV.") % quoted(name))
    elif _SQL.search(head) and not (suffix == ".csv" or is_user(first_line)):
        raise Refusal(_("The file %s holds SQL statements. Save a table as CSV.") % quoted(name))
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


def _head(path: Path) -> str:
    """The file's start, of which only the ASCII is right."""
    with path.open("rb") as file:
        return (
            file.read(100_000).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").decode("latin-1")
        )


def _first_bytes(path: Path, name: str) -> bytes:
    if not path.exists():
        raise Refusal(_("There is no file %s. Check its name and folder.") % quoted(name))
    if not path.is_file():
        raise Refusal(_("%s is a folder or a pipe. Name a saved file.") % quoted(name))
    with path.open("rb") as file:
        return file.read(4)
