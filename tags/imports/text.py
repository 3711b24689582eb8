"""Bytes into text, with every line ending read as one."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet
from django.utils.translation import gettext as _

from config.errors import TooLarge, quoted
from tags.imports import shells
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
MAX_LINE = 10_000_000  # Characters. Above BLOCK, so only a block's last line can be longer.
_RULED_WITHIN = 25  # Lines.
_SAMPLE = 200_000
_WORD = re.compile(rb"(?:[\x80-\xff][@-~]?|[0-9A-Za-z])+")  # A GBK letter may end in punctuation.
_DOS_END = "\x1a"

# No valid text decodes to a lone surrogate, so one marks the very place of a bad byte.
_UNDECODED = "\udfff"
codecs.register_error("bitsift.mark", lambda error: (_UNDECODED, error.end))


def encoding_of(path: Path) -> str:
    sample = _sample(path)
    found = chardet.detect(sample, include_encodings=CANDIDATES, compat_names=False)["encoding"]
    if found is None:
        cause = _(
            "This is not a text file or a workbook, or it holds control characters. Unpack it, save"
            " it as CSV or XLSX, or name its format if it is Roaring or a Redis string."
        )
        raise Problem(cause, Remedy.TEXT_AFTER_ALL)
    # ASCII is UTF-8 so far. A later byte that is not gets an error rather than a wrong letter.
    return "utf-8" if found == "ascii" else found


def _sample(path: Path) -> bytes:
    """The first words that are not ASCII, once each: plain rows and repeats would drown them."""
    with path.open("rb") as file:
        block = head = file.read(_SAMPLE)
        if b"\0" in head:  # UTF-16 or no text at all, so there are no such words.
            return head
        while block and block.isascii():
            block = file.read(_SAMPLE)
        words = _WORD.findall(block + file.read(_SAMPLE))
        whole = words[:-1] if file.read(1) else words
    telling = dict.fromkeys(word for word in whole if not word.isascii())
    return b" ".join(telling) + b"\n" if telling else head.replace(_DOS_END.encode(), b"\n")


class Text:
    """An open file that knows which line comes next. Only if `exact` are a shell's lines kept."""

    def __init__(self, file: TextIO, size: int, *, exact: bool) -> None:
        self._file, self._size, self._exact = file, size, exact
        head = islice(iter(partial(file.readline, _SAMPLE), ""), _RULED_WITHIN)
        self._ruled = shells.is_ruled("".join(head))
        file.seek(0)
        self.line = 1

    @property
    def share(self) -> float:
        return self._file.buffer.tell() / max(self._size, 1)

    def lines(self) -> Iterator[str]:
        while line := self._to_line_end(""):
            yield self._taken(line)

    def skip(self, count: int) -> None:
        for _line in islice(self.lines(), count):
            pass

    def blocks(self) -> Iterator[tuple[int, str]]:
        """Many whole lines at a time, with the number of the first."""
        while block := self._file.read(BLOCK):
            yield self.line, self._taken(self._to_line_end(block))

    def whole(self) -> str:
        """For a format that has no use for lines, so that they may have any length."""
        return self._taken(self._file.read())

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
            raise Problem(cause, Remedy.ENCODING)
        # Files joined end to end keep their byte order marks.
        text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n").rstrip(_DOS_END)
        self.line += text.count("\n")
        return text if self._exact else shells.blanked(text, ruled=self._ruled)


@contextmanager
def opened(path: Path, encoding: str, *, exact: bool = False) -> Iterator[Text]:
    try:
        file = path.open(encoding=encoding, errors="bitsift.mark")
    except (LookupError, ValueError):
        raise Problem(_("There is no encoding %s.") % quoted(encoding), Remedy.ENCODING) from None
    with file:
        try:
            yield Text(file, path.stat().st_size, exact=exact)
        except UnicodeError:  # Some codecs give up without asking the error handler.
            cause = _("The text on line 1 is not valid %s.") % encoding
            raise Problem(cause, Remedy.ENCODING) from None
