"""Which encoding a text file has."""

import codecs
import re
from pathlib import Path

from django.utils.translation import gettext as _

from tags.imports.problems import Problem, Remedy

_BLOCK = 1 << 20
_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
# The detector uses the Web's names, which stand for these larger sets.
_WINDOWS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950", "windows-874": "cp874"}
_ASIAN = ("Shift_JIS", "EUC-JP", "EUC-KR", "Big5")
_COMMON_HANZI = re.compile(rb"(?:[\x00-\x7f]|[\xb0-\xd7][\xa1-\xfe])*+")
_POLISH = re.compile(r"[A-Za-z]{2}[aeiouy]ñ(?:sk|c|[,;\s])")  # Gdańsk, read as Windows-1252.
# What Western words never have, read as Windows-1252: Wroc³aw, Pøíbram, Ìîñêâà.
_NOT_WESTERN = re.compile(
    "[£¥¯³¹º¼¾Ÿ\ufffd][a-z]|[a-z][£¥¯¹¼¾¿Ÿ\ufffdðýþ]|[a-z]{2}³|[ÐÝÞ]|Œ[^u]|œ[^iu]"
    "|õ[^e]|ø[íá]|[ìù][a-z]|È[a-z]|[aeio]æ|[À-ÿ]{3}"
)


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        block = file.read(_BLOCK)
        if marked := next((name for mark, name in _MARKS.items() if block.startswith(mark)), ""):
            return marked
        if 100 * len(_CONTROL.findall(block[:10_000])) > len(block[:10_000]):
            return _unmarked_utf16(block)
        while block and block.isascii():
            block = file.read(_BLOCK)
        block += file.read(_BLOCK) + file.readline(_BLOCK)
    try:
        codecs.utf_8_decode(block, "strict", len(block) < 2 * _BLOCK)
    except UnicodeDecodeError:
        if _COMMON_HANZI.fullmatch(block) or not _mostly_utf8(block):
            return _legacy(block)
    return "utf-8"  # A byte that is not gets an error on its line, rather than a wrong letter.


def _mostly_utf8(data: bytes) -> bool:
    """As when a few rows from another program have been added to a UTF-8 file."""
    text = data.decode("utf-8", "surrogateescape")
    good, bad = re.findall("[^\x00-\x7f\udc80-\udcff]", text), re.findall("[\udc80-\udcff]", text)
    return len(good) >= len(bad) and len(set(good)) >= len(set(bad))


def _legacy(data: bytes) -> str:
    try:
        from chardetng_py import detect
    except ImportError:  # It is installed only where it needs no compiler.
        raise Problem(_("The text is not UTF-8."), Remedy.ENCODING) from None
    # Unprompted, it takes £5 or Liège for Central European, and 是 and 否 for Western.
    text = data.decode("cp1252", "replace")
    hint = b"pl" if _POLISH.search(text) else None if _NOT_WESTERN.search(text) else b"fr"
    found = detect(data, tld=hint)
    if _COMMON_HANZI.fullmatch(data):
        characters = {letter for letter in set(data.decode("gb18030")) if not letter.isascii()}
        if found not in _ASIAN or len(characters) <= 2:
            return "gb18030"
    return _WINDOWS.get(found) or codecs.lookup(found).name


def _unmarked_utf16(data: bytes) -> str:
    for name in ("utf-16-le", "utf-16-be"):
        text = data[:10_000].decode(name, "replace")
        if 2 * len(re.findall("[\t-~]", text)) > len(text) and not _CONTROL.search(text.encode()):
            return name
    cause = _(
        "This is not a text file or a workbook, or it holds control characters. Unpack it, save"
        " it as CSV or XLSX, or name its format if it is Roaring or a Redis string."
    )
    raise Problem(cause, Remedy.TEXT_AFTER_ALL)
