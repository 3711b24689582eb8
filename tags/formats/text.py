"""Bytes into text: which encoding a file has, and its lines, with every line ending as one."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TextIO

from django.utils.translation import get_language, gettext_lazy
from django.utils.translation import gettext as _

from core.errors import TooLarge, quoted
from tags.formats.source import Problem, Remedy, Source
from tags.formats.sql_shell_output import Surroundings
from tags.formats.table import HEAD_ROWS

BLOCK = 8 << 20
MAX_LINE = 10_000_000  # Characters. Above BLOCK, so only a block's last line can be longer.
_PIECE = 1 << 20
_RULED_WITHIN = 25  # Lines.
_HEAD_LINE = 200_000  # Characters.
_DOS_END = "\x1a"

# No valid text decodes to a lone surrogate, so one marks the very place of a bad byte.
_UNDECODED = "\udfff"
codecs.register_error("bitsift.mark", lambda error: (_UNDECODED, error.end))

_SAMPLE = 1 << 20
_ASCII = bytes(range(128))
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
# The detector uses the Web's names, which stand for these larger sets.
_WINDOWS = {
    "GBK": "gb18030",
    "Big5": "cp950",
    "Shift_JIS": "cp932",
    "EUC-KR": "cp949",
    "windows-874": "cp874",
}
# A word or two outside ASCII are too few for the detector, so it gets a country as a hint.
_FEW_LETTERS = 12
_ANSWERS = re.compile(b"(?:%s)++" % "|".join("是否男女高中低").encode("gbk"))
_WESTERN = "£€àâãäçèéêëîïôöùûüß".encode("cp1252")
_COUNTRIES = {
    "Asia/Shanghai": b"cn",
    "Asia/Urumqi": b"cn",
    "Asia/Taipei": b"tw",
    "Asia/Hong_Kong": b"hk",
    "Asia/Tokyo": b"jp",
    "Asia/Seoul": b"kr",
    "Europe/Moscow": b"ru",
    "Europe/Warsaw": b"pl",
}
_ENCODING = Remedy(
    "encoding",
    gettext_lazy("Name the file's encoding, as in --encoding gb18030, or save it as UTF-8."),
    gettext_lazy("Choose the file's encoding under “Encoding”, or save it as UTF-8."),
)
_TEXT_AFTER_ALL = Remedy(
    "encoding",
    gettext_lazy("If it is text, name its encoding, as in --encoding utf-8."),
    gettext_lazy("If it is text, choose its encoding under “Encoding”."),
)


class Text:
    """An open file that counts its lines. Unless `exact`, it blanks a SQL shell's decoration."""

    def __init__(self, file: TextIO, source: Source, *, exact: bool) -> None:
        self._file, self._size, self._exact = file, source.size, exact
        head = islice(iter(partial(file.readline, _HEAD_LINE), ""), _RULED_WITHIN)
        start = "".join(head).removeprefix("\ufeff")
        self._surroundings = Surroundings(start, source.options.is_user)
        file.seek(0)
        self.line = 1

    @property
    def share(self) -> float:
        return self._file.buffer.tell() / max(self._size, 1)

    def lines(self) -> Iterator[str]:
        while line := self._to_line_end(""):
            yield self._taken(line)

    def blocks(self, skip: int) -> Iterator[tuple[int, str]]:
        """After `skip` lines, many whole lines at a time, with the number of the first."""
        for _line in islice(self.lines(), skip):
            pass
        while block := self._file.read(BLOCK):
            yield self.line, self._taken(self._to_line_end(block))

    def whole(self) -> str:
        """For a format that has no use for lines, so that they may have any length."""
        return self._taken(self._file.read())

    def piece(self) -> str:
        """The next part of such a file, which may end anywhere. Empty at its end."""
        return self._taken(self._file.read(min(BLOCK, _PIECE)))

    def _to_line_end(self, text: str) -> str:
        room = MAX_LINE - (len(text) - text.rfind("\n") - 1)
        rest = self._file.readline(room + 1)
        if len(rest) > room and not rest.endswith("\n"):
            cause = _("Line %(line)s has over %(limit)s characters. Check the file's format.")
            raise TooLarge(cause % {"line": self.line + text.count("\n"), "limit": f"{MAX_LINE:,}"})
        return text + rest

    def _taken(self, text: str) -> str:
        if (bad := text.find(_UNDECODED)) >= 0:
            where = {"line": self.line + text.count("\n", 0, bad), "name": self._file.encoding}
            cause = _("The text on line %(line)s is not valid %(name)s.") % where
            raise Problem(cause, _ENCODING)
        # Files joined end to end keep their byte order marks.
        text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n").rstrip(_DOS_END)
        first, self.line = self.line, self.line + text.count("\n")
        return text if self._exact else self._surroundings.blanked(text, first)


@contextmanager
def opened(source: Source, *, exact: bool = False) -> Iterator[Text]:
    encoding = source.findings.encoding
    with source.open() as stream:
        try:
            file = io.TextIOWrapper(stream, encoding, "bitsift.mark")
        except (LookupError, ValueError):
            raise Problem(_("There is no encoding %s.") % quoted(encoding), _ENCODING) from None
        try:
            yield Text(file, source, exact=exact)
        except UnicodeError:  # Some codecs give up without asking the error handler.
            cause = _("The text on line 1 is not valid %s.") % encoding
            raise Problem(cause, _ENCODING) from None


def first_lines(source: Source, *, exact: bool = False) -> list[str]:
    with opened(source, exact=exact) as file:
        return list(islice(file.lines(), HEAD_ROWS))


def encoding_of(source: Source) -> str:
    """Unicode is told from the bytes, and any other encoding is guessed by chardetng."""
    with source.open() as file:
        data = file.read(_SAMPLE)
        if (marked := json.detect_encoding(data)) != "utf-8":  # It knows the byte-order marks.
            return marked
        if 100 * len(_CONTROL.findall(data[:10_000])) > len(data[:10_000]):
            cause = _(
                "This is not a text file or a workbook, or it holds control characters. Unpack it,"
                " save it as CSV or XLSX, or name its format if it is Roaring or a Redis string."
            )
            raise Problem(cause, _TEXT_AFTER_ALL)
        while data and data.isascii():
            data = file.read(_SAMPLE)
        data += file.read(_SAMPLE) + file.readline(_SAMPLE)
    letters = data.translate(None, _ASCII)
    as_utf8 = data.decode("utf-8", "ignore").encode().translate(None, _ASCII)
    # In a file that is mostly UTF-8, a byte that is not gets an error on its line.
    if 3 * len(as_utf8) >= 2 * len(letters) and not _ANSWERS.fullmatch(letters):
        return "utf-8"
    try:
        from chardetng_py import detect
    except ImportError:  # It is installed only where it needs no compiler.
        raise Problem(_("The text is not UTF-8."), _ENCODING) from None
    found = detect(data, tld=_hint(letters, source.options.time_zone))
    return _WINDOWS.get(found) or codecs.lookup(found).name


def _hint(letters: bytes, time_zone: str) -> bytes | None:
    if _ANSWERS.fullmatch(letters):
        return b"cn"
    if not letters.translate(None, _WESTERN):
        return b"fr"
    if len(set(letters)) > _FEW_LETTERS:
        return None
    return b"cn" if get_language() == "zh-hans" else _COUNTRIES.get(time_zone)
