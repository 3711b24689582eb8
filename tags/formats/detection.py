"""Opening a file, and telling which format it has.

with detection.opened(path, "users.csv.gz", ReadOptions()) as source:
    table = detection.identify(source).read(source)
"""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.utils.translation import gettext as _

from core import scratch
from core.errors import Refusal, TooLarge, quoted
from tags import formats
from tags.formats import Format, headers, text
from tags.formats.source import GZIP, MAX_EXPANSION, OLE, ZIP, ReadOptions, Source

_MARKUP = re.compile(
    r"\s*(<(\?xml|!doctype|!--|(html|head|body|meta|table|style|div|span|p|tr|h\d)[\s>])"
    r"|<\w[^<>@]*>(\s*<\w|[^<>]*</\w)|mime-version:)",
    re.IGNORECASE,
)
_JSON_OBJECTS = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_SQL = re.compile(
    r"^(-- (MySQL|MariaDB|PostgreSQL database) dump|INSERT INTO \S+ .*VALUES|COPY .* FROM stdin;)",
    re.MULTILINE,
)


@contextmanager
def opened(path: Path, name: str, options: ReadOptions) -> Iterator[Source]:
    """The file, or what it holds if it is gzipped. `name` is what the user calls it."""
    source, chosen = _saved(path, name, options), formats.readable().get(options.format)
    named_gzip = name.lower().endswith(".gz")
    by_chance = chosen and chosen.may_start_like_gzip and not named_gzip
    if by_chance or not source.start.startswith(GZIP):
        yield source
        return
    with scratch.folder() as folder:
        _unpack(source, folder / "file")
        yield _saved(folder / "file", name[:-3] if named_gzip else name, options)


def reading_cost(path: Path) -> int:
    """About how many bytes of plain text would take as long to read, at most."""
    source = _saved(path, path.name, ReadOptions())
    if source.start.startswith(GZIP):
        return source.size * MAX_EXPANSION
    return source.size * (8 if source.start.startswith((ZIP, OLE)) else 1)


def identify(source: Source) -> Format:
    """The format that was chosen, or else the file's. It and the encoding go into the findings."""
    format = _format_of(source)
    source.findings.format = format.name
    return format


def _format_of(source: Source) -> Format:
    options, findings, name = source.options, source.findings, quoted(source.name)
    # A bitmap's ending counts first, since its bytes may begin as a workbook's do.
    offered = sorted(formats.readable().values(), key=lambda each: not each.is_bitmap)
    binary = (each for each in offered if not each.is_text and each.recognises(source))
    known = formats.readable().get(options.format) or next(binary, None)
    if known and known.is_bitmap and not known.is_text:  # Its bytes may look like anything.
        return known
    if not source.size and not (known and known.may_be_empty):
        raise Refusal(_("The file %s is empty. Check that it is the right one.") % name)
    markup = not (known and known.is_text) and _MARKUP.match(source.head)
    if markup and not source.starts_with_user():
        cause = _(
            "The file %s is a web page or XML, whatever its name says. Open it in a spreadsheet,"
            " and save it as XLSX."
        )
        raise Refusal(cause % name)
    if headers.RECORD in source.first_line:  # Rejected rows: the options describe their original.
        found = text.encoding_of(source)
        findings.encoding = found if found.startswith("utf-") else options.encoding or found
        return formats.default()
    if options.sheet and not (known and "sheet" in known.options):
        raise Refusal(_("Only a workbook has sheets, and %s is not one.") % name)
    if known and not known.is_text:
        return known
    findings.encoding = options.encoding or text.encoding_of(source)
    return known or _text_format(source)


def _text_format(source: Source) -> Format:
    candidates, name = [f for f in formats.readable().values() if f.is_text], quoted(source.name)
    for format in candidates:
        if format.recognises(source):
            return format
    if _JSON_OBJECTS.match(source.head) and not source.starts_with_user():
        raise Refusal(_("The file %s holds JSON objects. Save a table as CSV.") % name)
    if _SQL.search(source.head) and not (source.suffix == ".csv" or source.starts_with_user()):
        raise Refusal(_("The file %s holds SQL statements. Save a table as CSV.") % name)
    return next((format for format in candidates if format.resembles(source)), formats.default())


def _saved(path: Path, name: str, options: ReadOptions) -> Source:
    if not path.exists():
        raise Refusal(_("There is no file %s. Check its name and folder.") % quoted(name))
    if not path.is_file():
        raise Refusal(_("%s is a folder or a pipe. Name a saved file.") % quoted(name))
    return Source(name, lambda: path.open("rb"), options)


def _unpack(source: Source, path: Path) -> None:
    try:
        with source.open() as stream, gzip.open(stream) as packed, path.open("wb") as out:
            while out.tell() <= source.unpacked_limit and (block := packed.read(1 << 20)):
                out.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        cause = _("The gzip file %s is cut off or damaged. Fetch it again.")
        raise Refusal(cause % quoted(source.name)) from None
    if path.stat().st_size > source.unpacked_limit:
        cause = _("The file %(name)s unpacks to over %(times)s times its size. Unpack it yourself.")
        raise TooLarge(cause % {"name": quoted(source.name), "times": MAX_EXPANSION})
