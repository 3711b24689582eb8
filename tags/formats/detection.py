"""Opening a file, and telling which format it has.

with detection.opened(path, "users.csv.gz", ReadOptions()) as source:
    table = detection.identify(source).read(source)
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from django.utils.translation import gettext as _

from core import scratch
from core.errors import Refusal, quoted
from tags import formats
from tags.formats import Format, archives, headers, text
from tags.formats.source import MAX_EXPANSION, OLE, PARQUET_START, ZIP, NoRows, ReadOptions, Source

_MARKUP = re.compile(
    r"\s*(<(\?xml|!doctype|!--|(html|head|body|meta|table|style|div|span|p|tr|h\d)[\s>])"
    r"|<\w[^<>@]*>(\s*<\w|[^<>]*</\w)|mime-version:)",
    re.IGNORECASE,
)
_MOST_LAYERS = 2  # Such as a gzip file in a ZIP.
_SQL = re.compile(
    r"^(-- (MySQL|MariaDB|PostgreSQL database) dump|INSERT INTO \S+ .*VALUES|COPY .* FROM stdin;)",
    re.MULTILINE,
)


@contextmanager
def opened(path: Path, name: str, options: ReadOptions) -> Iterator[Source]:
    """The file, or what it holds if it is packed. `name` is what the user calls it."""
    source = _saved(path, name, options)
    limit = source.unpacked_limit
    with ExitStack() as stack:
        for _layer in range(_MOST_LAYERS):
            if not _is_packed(source):
                break
            path = stack.enter_context(scratch.folder()) / "file"
            source = _saved(path, archives.unpack(source, path, limit), options)
        if _is_packed(source):
            cause = _("The file %s is packed over and over. Unpack it yourself.")
            raise Refusal(cause % quoted(name))
        yield source


def _is_packed(source: Source) -> bool:
    chosen = formats.readable().get(source.options.format)
    by_chance = chosen and chosen.may_look_packed and source.suffix not in archives.ENDINGS
    return not by_chance and archives.is_packed(source)


def reading_cost(path: Path) -> int:
    """About how many bytes of plain text would take as long to read, at most."""
    source = _saved(path, path.name, ReadOptions())
    if source.start.startswith(PARQUET_START) or archives.is_packed(source):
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
        raise NoRows(_("The file %s is empty. Check that it is the right one.") % name)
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
    if _SQL.search(source.head) and not (source.suffix == ".csv" or source.starts_with_user()):
        raise Refusal(_("The file %s holds SQL statements. Save a table as CSV.") % name)
    return next((format for format in candidates if format.resembles(source)), formats.default())


def _saved(path: Path, name: str, options: ReadOptions) -> Source:
    if not path.exists():
        raise Refusal(_("There is no file %s. Check its name and folder.") % quoted(name))
    if not path.is_file():
        raise Refusal(_("%s is a folder or a pipe. Name a saved file.") % quoted(name))
    return Source(name, lambda: path.open("rb"), options)
