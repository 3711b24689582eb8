"""Which encoding a text file has. chardetng says, unless the file is Unicode."""

import codecs
import json
import re
from pathlib import Path

from django.utils.translation import get_language
from django.utils.translation import gettext as _

from tags.imports.problems import Problem, Remedy
from tags.models import Installation

_BLOCK = 1 << 20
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


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_BLOCK)
        if (marked := json.detect_encoding(data)) != "utf-8":  # It knows the byte-order marks.
            return marked
        if 100 * len(_CONTROL.findall(data[:10_000])) > len(data[:10_000]):
            raise _not_text()
        while data and data.isascii():
            data = file.read(_BLOCK)
        data += file.read(_BLOCK) + file.readline(_BLOCK)
    letters = data.translate(None, _ASCII)
    as_utf8 = data.decode("utf-8", "ignore").encode().translate(None, _ASCII)
    # In a file that is mostly UTF-8, a byte that is not gets an error on its line.
    if 3 * len(as_utf8) >= 2 * len(letters) and not _ANSWERS.fullmatch(letters):
        return "utf-8"
    try:
        from chardetng_py import detect
    except ImportError:  # It is installed only where it needs no compiler.
        raise Problem(_("The text is not UTF-8."), Remedy.ENCODING) from None
    found = detect(data, tld=_hint(letters))
    return _WINDOWS.get(found) or codecs.lookup(found).name


def _hint(letters: bytes) -> bytes | None:
    if _ANSWERS.fullmatch(letters):
        return b"cn"
    if not letters.translate(None, _WESTERN):
        return b"fr"
    if len(set(letters)) > _FEW_LETTERS:
        return None
    return b"cn" if get_language() == "zh-hans" else _COUNTRIES.get(Installation.get().zone.key)


def _not_text() -> Problem:
    cause = _(
        "This is not a text file or a workbook, or it holds control characters. Unpack it, save"
        " it as CSV or XLSX, or name its format if it is Roaring or a Redis string."
    )
    return Problem(cause, Remedy.TEXT_AFTER_ALL)
