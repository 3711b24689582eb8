"""Bytes into text, with every line ending read as one."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

from django.utils.translation import gettext as _

from config.errors import TooLarge, quoted
from tags.imports import shells
from tags.imports.problems import Problem, Remedy

BLOCK = 8 << 20
MAX_LINE = 10_000_000  # Characters. Above BLOCK, so only a block's last line can be longer.
_RULED_WITHIN = 25  # Lines.
_HEAD_LINE = 200_000  # Characters.
_DOS_END = "\x1a"

# No valid text decodes to a lone surrogate, so one marks the very place of a bad byte.
_UNDECODED = "\udfff"
codecs.register_error("bitsift.mark", lambda error: (_UNDECODED, error.end))


class Text:
    """An open file that knows which line comes next. Only if `exact` are a shell's lines kept."""

    def __init__(self, file: TextIO, size: int, *, exact: bool) -> None:
        self._file, self._size, self._exact = file, size, exact
        head = islice(iter(partial(file.readline, _HEAD_LINE), ""), _RULED_WITHIN)
        self._surroundings = shells.Surroundings("".join(head).removeprefix("\ufeff"))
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
        first, self.line = self.line, self.line + text.count("\n")
        return text if self._exact else self._surroundings.blanked(text, first)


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
