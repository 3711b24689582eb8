"""JSON files: an array of IDs, or int64 JSON, which has 64 users to a signed word."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.errors import Refusal, quoted
from tags.bitmaps.bitmap import Bitmap, runs
from tags.bitmaps.bits import WORDS, Bits
from tags.bitmaps.codecs import signed_words
from tags.formats import Chunks, Format, LargeIds, Locate, text
from tags.formats.source import NO_TAG, TAG, Problem, Remedy, Source
from tags.formats.table import HEAD_ROWS, LOOSE_CELLS, MAX_NAMES, Batch, Row, Table
from tags.query.names import name_key

_ARRAY = re.compile(r'\s*\[\s*(-?\d+|"[^"\n]*")\s*(,|\]\s*$)')
_NUMBER = re.compile(r"\s*-?[0-9]+(\.[0-9]+)?\s*")
_ID_SIZED = re.compile(r"[1-9][0-9]{2,14}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECIMAL = re.compile("-?[0-9]{1,19}")
_WORD_NUMBER = re.compile("0|[1-9][0-9]{0,9}")
_WORD_LIMIT = 2**32 // 64
_AS_WRITTEN = {"parse_int": str, "parse_float": str, "parse_constant": str}  # None is rounded.
_IDS_OR_WORDS = Remedy(
    "format",
    gettext_lazy("Use --format json if they are IDs, or --format int64-json for a bitmap's words."),
    gettext_lazy("Under “Format”, choose “A JSON array of IDs” or “int64 JSON”."),
)


def _is_json(source: Source) -> bool:
    return source.suffix == ".json" or bool(
        _ARRAY.match(source.head) and not source.starts_with_user()
    )


def _holds_ids(source: Source) -> bool:
    """Whether the JSON lists IDs. It asks about `[5, 1]`, which could be IDs or words."""
    if not _is_json(source):
        return False
    source.findings.format = ID_ARRAY.name  # What it is taken for if it cannot be parsed.
    document = _parsed(source, **_AS_WRITTEN)
    if isinstance(document, list):
        if not (document and all(isinstance(v, str) and _NUMBER.fullmatch(v) for v in document)):
            return True
    elif not (isinstance(document, dict) and document and all(map(_like_ids, document.values()))):
        return False
    source.findings.format = ""
    cause = _("The numbers in this JSON could be user IDs, or words that stand for 64 users each.")
    raise Problem(cause, _IDS_OR_WORDS)


def _read_ids(source: Source) -> Table:
    """An array is a list of users, and an object has one for each tag. Each ID counts as a line."""
    options, document = source.options, _parsed(source, **_AS_WRITTEN)
    arrays = list(document.values()) if isinstance(document, dict) else [document]
    if not all(isinstance(array, list) for array in arrays):
        raise Refusal(_("The JSON is not an array of IDs. Save a table as CSV."))
    columns = [[_cell(value) for value in chain.from_iterable(arrays)]]
    if headed := isinstance(document, dict):
        if len(arrays) > 1 and (options.tag is not None or options.is_log):
            raise Problem(_("The file names its own tags."), NO_TAG)
        if odd := next((tag for tag in document if re.search("[,;|，；、\ud800-\udfff]", tag)), ""):
            cause = _("The tag %s needs a file of its own, with only its array.")
            raise Refusal(cause % quoted(odd.encode(errors="replace").decode()))
        tags = ([tag] * len(array) for tag, array in document.items())
        columns.append(list(chain.from_iterable(tags)))

    def batches() -> Iterator[Batch]:
        for start in range(0, count := len(columns[0]), LOOSE_CELLS):
            end = min(start + LOOSE_CELLS, count)
            some = [pa.array(column[start:end], pa.string()) for column in columns]
            yield Batch(some, np.arange(start, end) + 1, end / count)

    head = zip(*(column[:HEAD_ROWS] for column in columns), strict=True)
    sample = [Row(line, list(cells)) for line, cells in enumerate(head, 1)]
    return Table(["user_id", "tags"] if headed else [""], headed, sample, batches)


def _like_ids(array: Any) -> bool:
    """Words are often zero, negative, very long or repeated."""
    sized = isinstance(array, list) and all(_ID_SIZED.fullmatch(str(value)) for value in array)
    return sized and len(set(array)) == len(array) > 1


def _cell(value: Any) -> str:
    if isinstance(value, str) and not _SURROGATE.search(value):
        return value
    if value is None:
        return "NULL"
    cause = _("The JSON array holds %s, which is not an ID. Save a table as CSV.")
    raise Refusal(cause % quoted(json.dumps(value)))


def _read_words(source: Source, tag: str | None, locate: Locate) -> dict[str, Bitmap]:
    """The users of each tag in the file."""
    document = _parsed(source)
    if not isinstance(document, list | dict):
        raise Refusal(_("int64 JSON is an array or an object of words, and this file is neither."))
    values = document.values() if isinstance(document, dict) else ()
    by_tag = any(isinstance(value, list | dict) for value in values)
    if tag is not None:
        if by_tag:
            raise Problem(_("The file names its own tags."), NO_TAG)
        return {tag: _bitmap(tag, document)}
    if isinstance(document, list) or (document and not by_tag):
        raise Problem(_("The file holds the users of one tag, without its name."), TAG)
    if len(document) > MAX_NAMES:
        raise Refusal(_("The file has over %s tags. Split it.") % f"{MAX_NAMES:,}")
    return {name: _bitmap(name, words) for name, words in document.items()}


def _parsed(source: Source, **parsers: Any) -> Any:
    source.check_size()
    with text.opened(source) as file:
        whole = file.whole()
    try:
        return json.loads(whole, object_pairs_hook=_without_repeats, **parsers)
    except json.JSONDecodeError as error:
        cause = _("On line %(line)s, at character %(at)s: This is not valid JSON (%(reason)s).")
        details = {"line": error.lineno, "at": error.colno, "reason": error.msg}
        raise Refusal(cause % details) from None
    except (ValueError, RecursionError):
        raise Refusal(_("The JSON is nested too deeply, or has a number far too long.")) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen = set()
    for name, _value in pairs:
        if (key := name_key(name)) in seen:
            raise Refusal(_("The key %s occurs twice in one object. Keep one.") % quoted(name))
        seen.add(key)
    return dict(pairs)


def _bitmap(tag: str, words: Any) -> Bitmap:
    if not isinstance(words, list | dict):
        raise Refusal(_("The tag %s needs an array or an object of words.") % quoted(tag))
    pairs = enumerate(words) if isinstance(words, list) else words.items()
    checked = ((_number(tag, number), _word(tag, number, word)) for number, word in pairs)
    filled = np.sort(np.fromiter(checked, [("number", "<i8"), ("word", "<i8")]))
    chunks = {}
    for chunk, run in runs(filled["number"] // WORDS):
        octets = filled["word"][run].copy().view(np.uint8)
        bits = np.flatnonzero(np.unpackbits(octets, bitorder="little"))
        chunks[chunk] = Bits.of((filled["number"][run] % WORDS)[bits >> 6] * 64 + (bits & 63))
    return Bitmap(chunks)


def _number(tag: str, number: int | str) -> int:
    if (isinstance(number, int) or _WORD_NUMBER.fullmatch(number)) and int(number) < _WORD_LIMIT:
        return int(number)
    raise Refusal(
        _("In %(tag)s, %(number)s is not a word number from 0 to %(last)s (user IDs below 2^32).")
        % {"tag": quoted(tag), "number": quoted(str(number)), "last": _WORD_LIMIT - 1}
    )


def _word(tag: str, number: int | str, word: Any) -> int:
    whole = type(word) is int or (isinstance(word, str) and _DECIMAL.fullmatch(word.strip()))
    if whole and -(2**63) <= int(word) < 2**63:
        return int(word)
    raise Refusal(
        _(
            "In %(tag)s, word %(number)s is %(word)s. Write a whole number from -2^63 to"
            " 2^63 - 1, best as a decimal string."
        )
        % {"tag": quoted(tag), "number": number, "word": quoted(json.dumps(word).strip('"'))}
    )


def _write_words(out: BinaryIO, chunks: Chunks, large_ids: LargeIds) -> None:
    out.write(b"{")
    for index, (number, bits) in enumerate(chunks):
        words = json.dumps(signed_words(bits, number * WORDS))[1:-1]
        out.write(f"{', ' if index else ''}{words}".encode())
    out.write(b"}\n")


ID_ARRAY = Format(
    name="json",
    import_label=gettext_lazy("A JSON array of IDs"),
    options=("encoding",),
    recognises=_holds_ids,
    read=_read_ids,
)
INT64_WORDS = Format(
    name="int64-json",
    ids_below=2**32,
    import_label=gettext_lazy("int64 JSON"),
    options=("encoding",),
    recognises=_is_json,  # It is listed after `ID_ARRAY`, and gets the JSON that is left.
    read_sets=_read_words,
    export_label=gettext_lazy("int64 JSON"),
    hint=gettext_lazy("64 users a word, for programs"),
    extension="json",
    write_set=_write_words,
)
