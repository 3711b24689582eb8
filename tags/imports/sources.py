"""Telling what kind of file this is, and opening it."""

from pathlib import Path

from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags.imports import delimited, lists, text, workbooks
from tags.imports.options import Format, Options
from tags.imports.report import Report
from tags.imports.rows import Table

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OPENERS = {
    Format.CSV: delimited.open_csv,
    Format.TXT: lists.open_list,
    Format.XLSX: workbooks.open_workbook,
}


def identify(path: Path, name: str, options: Options, report: Report) -> None:
    """Set the report's format and encoding. `name` is what the user calls the file."""
    start = _first_bytes(path, name)
    if not start and options.format != Format.TXT:  # Which is how an empty audience is exported.
        raise Refusal(_("The file %s is empty. Check that it is the right one.") % quoted(name))
    suffix = Path(name).suffix.lower()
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
    elif suffix == ".txt" and lists.is_list(path, options, report):
        report.format = Format.TXT
    else:
        report.format = Format.CSV


def is_workbook(path: Path) -> bool:
    return _first_bytes(path, path.name) in _WORKBOOK_STARTS


def open_table(path: Path, options: Options, report: Report) -> Table:
    return _OPENERS[Format(report.format)](path, options, report)


def _first_bytes(path: Path, name: str) -> bytes:
    if not path.exists():
        raise Refusal(_("There is no file %s. Check its name and folder.") % quoted(name))
    if not path.is_file():
        raise Refusal(_("%s is a folder or a pipe. Name a saved file.") % quoted(name))
    with path.open("rb") as file:
        return file.read(4)
