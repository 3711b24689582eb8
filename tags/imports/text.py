"""Bytes into text, with every line ending read as one."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import chardet
from django.utils.translation import gettext as _

from config.errors import quoted
from tags.imports.problems import Problem, Remedy

CANDIDATES = [
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "gb18030",
    "cp1252",
]
BLOCK = 8 << 20
_SAMPLE = 200_000

# No valid text decodes to a lone surrogate, so one marks the very place of a bad byte.
_UNDECODED = "\udfff"
codecs.register_error("bitsift.mark", lambda error: (_UNDECODED, error.end))


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE)
    found = chardet.detect(sample, include_encodings=CANDIDATES, compat_names=False)["encoding"]
    if found is None:
        cause = _(
            "This is not a text file or a workbook, or it holds control characters. Unpack it, save"
            " it as CSV or XLSX, or name its format if it is Roaring or a Redis string."
        )
        raise Problem(cause, Remedy.TEXT_AFTER_ALL)
    # ASCII is UTF-8 so far. A later byte that is not gets an error rather than a wrong letter.
    return "utf-8" if found == "ascii" else found


class Text:
    """An open file that knows which line comes next."""

    def __init__(self, file: TextIO, size: int) -> None:
        self._file, self._size = file, size
        self.line = 1

    @property
    def share(self) -> float:
        return self._file.buffer.tell() / max(self._size, 1)

    def lines(self) -> Iterator[str]:
        while line := self._file.readline():
            yield self._taken(line)

    def blocks(self) -> Iterator[tuple[int, str]]:
        """Many whole lines at a time, with the number of the first."""
        while block := self._file.read(BLOCK):
            yield self.line, self._taken(block + self._file.readline())

    def _taken(self, text: str) -> str:
        if (bad := text.find(_UNDECODED)) >= 0:
            where = {"line": self.line + text.count("\n", 0, bad), "name": self._file.encoding}
            cause = _("The text on line %(line)s is not valid %(name)s.") % where
            raise Problem(cause, Remedy.ENCODING)
        if self.line == 1:
            text = text.removeprefix("\ufeff")
        self.line += text.count("\n")
        return text


@contextmanager
def opened(path: Path, encoding: str) -> Iterator[Text]:
    try:
        file = path.open(encoding=encoding, errors="bitsift.mark")
    except (LookupError, ValueError):
        raise Problem(_("There is no encoding %s.") % quoted(encoding), Remedy.ENCODING) from None
    with file:
        try:
            yield Text(file, path.stat().st_size)
        except UnicodeError:  # Some codecs give up without asking the error handler.
            cause = _("The text on line 1 is not valid %s.") % encoding
            raise Problem(cause, Remedy.ENCODING) from None
