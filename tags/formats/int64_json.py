"""int64 JSON, which has 64 users to a signed word."""

import json
import re
from typing import Any, BinaryIO

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.errors import Refusal, quoted
from tags.bitmaps.bitmap import Bitmap, runs
from tags.bitmaps.bits import WORDS, Bits
from tags.bitmaps.codecs import signed_words
from tags.formats import Chunks, Format, LargeIds, Locate, json_shapes, json_stream, text
from tags.formats.source import NO_TAG, TAG, Problem, Source
from tags.formats.table import MAX_NAMES
from tags.query.names import name_key

_DECIMAL = re.compile("-?[0-9]{1,19}")
_WORD_NUMBER = re.compile("0|[1-9][0-9]{0,9}")
_WORD_LIMIT = 2**32 // 64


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


def _parsed(source: Source) -> Any:
    source.check_size()
    with text.opened(source) as file:
        whole = file.whole()
    try:
        return json.loads(whole, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise json_stream.invalid(error.lineno, error.colno, error.msg) from None
    except (ValueError, RecursionError):
        raise Refusal(_("The JSON is nested too deeply, or has a number far too long.")) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen = set()
    for name, _value in pairs:
        if (key := name_key(name)) in seen:
            raise json_stream.repeated_key(name)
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


INT64_WORDS = Format(
    name="int64-json",
    ids_below=2**32,
    import_label=gettext_lazy("int64 JSON"),
    options=("encoding",),
    recognises=json_shapes.is_json,  # Listed after the others, it gets the JSON that is left.
    read_sets=_read_words,
    export_label=gettext_lazy("int64 JSON"),
    hint=gettext_lazy("64 users a word, for programs"),
    extension="json",
    write_set=_write_words,
)
