"""Whether a text or a stored file may hold any of some IDs. In doubt, it may."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import IO

_SAME_EVERYWHERE = re.compile(r"""[^\x00-\x20"'&<>\\\x7f-\U0010ffff]+""")
_UNPLAIN = re.compile(rb"['&<>\\\x80-\xff]|\"\"")  # For an ID with no such stretch.
_SHOWN = 40  # Messages cut an ID short.
_MOST_COMPARED = 2 << 30  # Bytes times IDs: about a second.
_BLOCK = 4 << 20


class Mentions:
    """Looks for the longest stretch of each ID that every encoding and quoting spells alike."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._stretches = {
            max(_SAME_EVERYWHERE.findall(text[:_SHOWN]), key=len, default="").encode()
            for text in ids
        }

    def in_text(self, text: str) -> bool:
        return self._among([text.encode(errors="replace")])

    def in_file(self, path: Path) -> bool:
        try:
            return self._among(_blocks(path))
        except FileNotFoundError:
            return False
        except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile):
            return True

    def _among(self, blocks: Iterable[bytes]) -> bool:
        compared = 0
        for block in blocks:
            compared += len(block) * len(self._stretches)
            # Zero bytes mean UTF-16 or a binary format, where IDs are spelled otherwise.
            if compared > _MOST_COMPARED or b"\0" in block:
                return True
            if any(each in block if each else _UNPLAIN.search(block) for each in self._stretches):
                return True
        return False


def _blocks(path: Path) -> Iterator[bytes]:
    with suppress(gzip.BadGzipFile), gzip.open(path) as unpacked:
        yield from _overlapping(unpacked)
        return
    if not zipfile.is_zipfile(path):
        with path.open("rb") as file:
            yield from _overlapping(file)
        return
    with zipfile.ZipFile(path) as workbook:
        for name in workbook.namelist():
            if not name.endswith(("/printerSettings1.bin", "/thumbnail.jpeg")):
                with workbook.open(name) as member:
                    yield from _overlapping(member)


def _overlapping(file: IO[bytes] | BufferedIOBase) -> Iterator[bytes]:
    tail = b""
    while block := file.read(_BLOCK):
        yield tail + block
        tail = block[-_SHOWN:]
