"""What a sheet shows beyond its values, which Calamine does not say: hidden rows, zeros, errors."""

import io
import posixpath
import re
import zipfile
import zlib
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import BinaryIO
from xml.parsers import expat

from django.utils.translation import gettext as _

from core.errors import Refusal
from tags.formats.source import Source

ERROR = "#N/A"  # Stands for every error, as a format and as a cell.
_BLOCK = 4 << 20
_TELLING = re.compile(rb"""hidden=["'][1t]|ht=["']0["']|t=["']e["']""")
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_REFERENCE = re.compile(r"([A-Z]{1,3})([0-9]+)")

Attributes = dict[str, str]
Span = tuple[tuple[int, int], tuple[int, int]]  # The first and last cell of some merged ones.


@dataclass
class Formatting:
    """Rows and columns count from 0. Only those up to `end`, the last cell, are kept."""

    end: tuple[int, int]
    hidden: set[int] = field(default_factory=set)
    merged: list[Span] = field(default_factory=list)  # Only where Calamine does not say.
    _codes: dict[str, int] = field(default_factory=lambda: {"": 0})
    _columns: dict[int, "array[int]"] = field(default_factory=dict)

    def mark(self, row: int, column: int, code: str) -> None:
        if 0 <= row <= self.end[0] and column <= self.end[1]:
            if column not in self._columns:
                self._columns[column] = array("I", [0]) * (self.end[0] + 1)
            self._columns[column][row] = self._codes.setdefault(code, len(self._codes))

    def painter(self, left: int) -> Callable[[int, list], None]:
        """A function that shows a row's marked cells. `left` is the column of its first cell."""
        codes = list(self._codes)
        columns = [(at - left, marks) for at, marks in self._columns.items() if at >= left]

        def paint(row: int, cells: list) -> None:
            for at, marks in columns:
                if (code := codes[marks[row]]) == ERROR:
                    cells[at] = ERROR
                elif code and type(cell := cells[at]) in (int, float):
                    whole = 0 <= cell < 1e15 and cell % 1 == 0
                    cells[at] = _padded(int(cell), code) if whole else cell

        return paint


def read(source: Source, sheet: str, end: tuple[int, int]) -> Formatting:
    formatting = Formatting(end)
    try:
        with source.open() as file:
            if source.start.startswith(b"PK"):
                book = _Package(zipfile.ZipFile(file))
                reader = _read_xlsx if "xl/workbook.xml" in book.parts else _read_ods
                reader(book, sheet, formatting)
            else:
                _read_xls(file, sheet, formatting)
    except (expat.ExpatError, zipfile.BadZipFile, zlib.error, LookupError, ValueError) as error:
        raise unreadable(error) from None
    return formatting


def unreadable(error: BaseException) -> Refusal:
    cause = _(
        "The file cannot be read as a workbook (%s). If it opens in a spreadsheet, save it again"
        " as XLSX or CSV, with no password."
    )
    return Refusal(cause % error)


@lru_cache(maxsize=1000)
def _pattern(code: str) -> tuple[str, ...]:
    """The texts around the digits of a format that pads, as 00000 or "No. "000-000 does."""
    texts, zeros = [""], 0
    for token in _TOKEN.findall(code[:255]):
        if token == ";":
            break
        if token in ("0", "#"):
            texts += [""] if zeros or token == "0" else []
            zeros += token == "0"
        elif token[0] in '"\\':
            texts[-1] += token[1:].removesuffix('"')
        elif token in ".,%/?@Ee" or token[:2] in ("[<", "[>", "[="):
            return ()
        elif token[0] not in "[_*":
            texts[-1] += token
    dialled = zeros and texts[0] == "+" and ";" not in code  # +0 shows a phone number's sign.
    return tuple(texts) if zeros > 1 or dialled else ()


def _padded(number: int, code: str) -> str:
    before, *after = _pattern(code)
    digits = str(number).zfill(len(after))
    extra = len(digits) - len(after)
    return before + digits[:extra] + "".join(map(str.__add__, digits[extra:], after))


def _read_xls(file: BinaryIO, name: str, formatting: Formatting) -> None:
    import xlrd  # Seldom needed.

    try:
        with xlrd.open_workbook(
            file_contents=file.read(),
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        ) as book:
            sheet = book.sheet_by_name(name)
            codes = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    except Exception as error:  # It has no one class for a damaged file.
        raise unreadable(error) from None
    formatting.hidden = {row for row, info in sheet.rowinfo_map.items() if info.hidden}
    for row in range(sheet.nrows):
        for column, cell in enumerate(sheet.row(row)):
            if cell.ctype == xlrd.XL_CELL_ERROR:
                formatting.mark(row, column, ERROR)
            elif cell.ctype == xlrd.XL_CELL_NUMBER and _pattern(codes[cell.xf_index]):
                formatting.mark(row, column, codes[cell.xf_index])


class _OdsStyles:
    """The number styles that pad, as a workbook's format codes, by their or a cell style's name."""

    def __init__(self) -> None:
        self.codes: dict[str, str] = {}
        self._name = ""  # Of the number style that is being read.
        self._texts = [""]  # Before its digits, and after each.
        self._filling: int | None = None  # Which of those the text so far belongs to.

    def start(self, tag: str, found: Attributes) -> None:
        self._filling = None
        if tag.endswith("-style"):
            self._name, self._texts = found["name"] if tag == "number-style" else "", [""]
        elif tag == "style":
            self._name = ""
            if code := self.codes.get(found.get("data-style-name", "")):
                self.codes[found["name"]] = code
        elif tag == "body":
            self._name = ""
        elif self._name and tag == "number" and found.get("decimal-places", "0") == "0":
            self._texts += [""] * min(int(found.get("min-integer-digits", 1)), 255)
            self._note()
        elif self._name and tag in ("text", "embedded-text"):  # A position counts from the right.
            self._filling = max(len(self._texts) - 1 - int(found.get("position", 0)), 0)

    def text(self, text: str) -> None:
        if self._filling is not None:
            self._texts[self._filling] += text.partition("\n")[0]  # The rest is indentation.
            self._note()

    def _note(self) -> None:
        code = "0".join(re.sub("(.)", r"\\\1", text) for text in self._texts)
        if _pattern(code):
            self.codes[self._name] = code


def _read_ods(book: "_Package", name: str, formatting: Formatting) -> None:
    styles = _OdsStyles()
    defaults: list[str] = []  # Each column's cell style.
    inside, rows, column = False, range(0), 0

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal inside, rows, column
        found = {key.rpartition(":")[2]: value for key, value in attributes.items()}
        across = min(int(found.get("number-columns-repeated", 1)), formatting.end[1] + 1)
        if not inside and tag != "table":
            styles.start(tag, found)
        elif tag == "table":
            inside = found.get("name") == name
        elif inside and tag == "table-column" and len(defaults) <= formatting.end[1]:
            defaults.extend([found.get("default-cell-style-name", "")] * across)
        elif inside and tag == "table-row":
            stop = rows.stop + int(found.get("number-rows-repeated", 1))
            rows, column = range(rows.stop, min(stop, formatting.end[0] + 1)), 0
            if found.get("visibility", "visible") != "visible":
                formatting.hidden.update(rows)
        elif inside and tag in ("table-cell", "covered-table-cell"):
            if (down := int(found.get("number-rows-spanned", 1))) > 1:
                formatting.merged.append(((rows.start, column), (rows.start + down - 1, column)))
            filled = range(column, column + across) if "value-type" in found else ()
            for at in filled:
                style = found.get("style-name") or "".join(defaults[at : at + 1])
                failed = attributes.get("calcext:value-type") == "error"
                code = ERROR if failed else styles.codes.get(style, "")
                for row in rows if code else ():
                    formatting.mark(row, at, code)
            column += across

    for part in ("styles.xml", "content.xml"):
        if part in book.parts:
            book.parse(part, start, styles.text)


def _read_xlsx(book: "_Package", name: str, formatting: Formatting) -> None:
    part, codes = book.sheet_part(name), book.padding_styles()
    if not (codes or book.holds(part, _TELLING)):  # Searching is far quicker than parsing.
        return
    row = column = -1

    def start(tag: str, attributes: Attributes) -> None:
        nonlocal row, column
        if tag == "c":
            found = _REFERENCE.match(attributes.get("r", ""))
            column = _column(found[1]) if found else column + 1
            if code := ERROR if attributes.get("t") == "e" else codes.get(attributes.get("s", "0")):
                formatting.mark(row, column, code)
        elif tag == "row":
            row, column = int(attributes.get("r", row + 2)) - 1, -1
            hidden = attributes.get("hidden") in ("1", "true") or attributes.get("ht") == "0"
            if hidden and row <= formatting.end[0]:
                formatting.hidden.add(row)

    book.parse(part, start)


@lru_cache(maxsize=20_000)
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(letters))) - 1


class _Package:
    """An XLSX or ODS file's parts, each read as a stream."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

    def parse(
        self,
        part: str,
        start: Callable[[str, Attributes], None],
        text: Callable[[str], None] | None = None,
    ) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text, parser.CharacterDataHandler = True, text
        parser.StartElementHandler = lambda tag, found: start(tag.rpartition(":")[2], found)
        with self._archive.open(self.parts[part]) as file:
            while block := file.read(_BLOCK):
                parser.Parse(block)

    def holds(self, part: str, pattern: re.Pattern[bytes]) -> bool:
        with self._archive.open(self.parts[part]) as file:
            block = b""
            while more := file.read(_BLOCK):
                if pattern.search(block := block[-20:] + more):
                    return True
        return False

    def sheet_part(self, name: str) -> str:
        links, targets = {}, {}

        def start(tag: str, found: Attributes) -> None:
            if tag == "sheet" and found.get("name") == name:
                links[name] = next((v for key, v in found.items() if key.endswith(":id")), "")
            elif tag == "Relationship" and found.get("Id") == links[name]:
                targets[name] = found["Target"]

        self.parse("xl/workbook.xml", start)
        self.parse("xl/_rels/workbook.xml.rels", start)
        folder = "/" if targets[name].startswith("xl/") else "/xl"
        return posixpath.normpath(posixpath.join(folder, targets[name])).lower().lstrip("/")

    def padding_styles(self) -> dict[str, str]:
        """The number formats that pad, by the number of each style that has one."""
        codes, styles, section, count = {}, {}, "", 0

        def start(tag: str, found: Attributes) -> None:
            nonlocal section, count
            if tag in ("numFmts", "cellStyleXfs", "cellXfs", "dxfs"):
                section = tag
            elif (section, tag) == ("numFmts", "numFmt") and _pattern(found.get("formatCode", "")):
                codes[found["numFmtId"]] = found["formatCode"]
            elif (section, tag) == ("cellXfs", "xf"):
                if code := codes.get(found.get("numFmtId", "")):
                    styles[str(count)] = code
                count += 1

        if "xl/styles.xml" in self.parts:
            self.parse("xl/styles.xml", start)
        return styles
