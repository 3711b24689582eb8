"""Telling what a JSON file holds: a row a line, a document of rows or IDs, or a bitmap's words."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.errors import quoted
from tags.formats import headers, json_rows, json_stream
from tags.formats.json_rows import Object
from tags.formats.json_stream import Stream
from tags.formats.source import Problem, Remedy, Source
from tags.formats.table import LOOSE_CELLS

_LINES_ENDINGS = (".jsonl", ".ndjson")
_START = re.compile(r'\s*(\[\s*(-?\d+|"[^"\n]*")\s*(,|\]\s*$)|(\[\s*)?\{\s*"[^"\n]*"\s*:)')
WRAPS_OBJECTS = re.compile(r'"\s*:\s*\[\s*\{')
_NUMBER = re.compile(r"\s*-?[0-9]+(\.[0-9]+)?\s*")
_ID_SIZED = re.compile(r"[1-9][0-9]{2,14}")
_IDS_OR_WORDS = Remedy(
    "format",
    gettext_lazy("Use --format json if they are IDs, or --format int64-json for a bitmap's words."),
    gettext_lazy("Under “Format”, choose “JSON” or “int64 JSON”."),
)
_ROW_OR_WRAPPER = Remedy(
    "format",
    gettext_lazy("Use --format jsonl for the first, or --format json for the second."),
    gettext_lazy("Under “Format”, choose “JSON Lines” for the first, or “JSON” for the second."),
)


def is_json(source: Source) -> bool:
    return source.suffix == ".json" or bool(
        _START.match(source.head) and not source.starts_with_user()
    )


def is_lines(source: Source) -> bool:
    """Spark and BigQuery name such files .json, so it goes by content too."""
    if source.suffix in _LINES_ENDINGS:
        return True
    if not (is_json(source) and source.head.lstrip().startswith("{")):
        return False
    source.findings.format = "json"  # What it is taken for if it cannot be parsed.
    first, alone = first_object(source)
    if first is None or not (alone and names_user(first, source)):
        return not alone
    if key := key_of_objects(first):
        source.findings.format = ""
        cause = _("This JSON could be one user, or a wrapper around the users in %s.")
        raise Problem(cause % quoted(key), _ROW_OR_WRAPPER)
    return True


def is_document(source: Source) -> bool:
    """Whether it holds rows or IDs. It asks about `[5, 1]`, which could be IDs or words."""
    if not is_json(source):
        return False
    source.findings.format = "json"
    with json_stream.opened(source) as stream:
        if stream.peek() == "[":
            if not _all_numbers(stream.elements()):
                return True
        elif stream.peek() != "{":
            return False
        elif WRAPS_OBJECTS.search(source.head) or is_by_column(source):
            return True
        elif (like_ids := _arrays_like_ids(stream)) is not None:
            return like_ids
    source.findings.format = ""
    cause = _("The numbers in this JSON could be user IDs, or words that stand for 64 users each.")
    raise Problem(cause, _IDS_OR_WORDS)


def _all_numbers(items: Iterator[Any]) -> bool:
    return all(map(_is_number, chain([next(items, None)], items)))


def _is_number(value: Any) -> bool:
    return type(value) is bytes or (type(value) is str and bool(_NUMBER.fullmatch(value)))


def _arrays_like_ids(stream: Stream) -> bool | None:
    """None if they could be either. Words are often zero, negative, very long or repeated."""
    either: list[bool] = []
    for _key in stream.members():
        if stream.peek() != "[":
            return False
        count, sized, seen = 0, True, set()
        for item in stream.elements():
            if not _is_number(item):
                return type(item) is str
            count, text = count + 1, json_rows.plain(item)
            sized = sized and bool(_ID_SIZED.fullmatch(text)) and text not in seen
            if sized and count < LOOSE_CELLS:
                seen.add(text)
        either.append(sized and count > 1)
    return None if either and all(either) else False


def first_object(source: Source) -> tuple[Object | None, bool]:
    """None if it is too long for a row. And whether it may be all that the file holds."""
    with json_stream.opened(source) as stream:
        try:
            return stream.value(), not stream.peek()
        except json_stream.TooLong:
            return None, True


def names_user(members: Object, source: Source) -> bool:
    """Whether it has a single value under a key such as `user_id` or `email`."""
    return any(
        type(value) in (str, bytes) and headers.rank(key, source.options) > headers.Rank.PEOPLE
        for key, value in members.items()
    )


def key_of_objects(members: Object) -> str | None:
    for key, value in members.items():
        if type(value) is list and value and type(value[0]) is dict:
            return key
    inner = (key_of_objects(value) for value in members.values() if type(value) is dict)
    return next(filter(None, inner), None)


def is_by_column(source: Source) -> bool:
    """As pandas writes a table unless told otherwise: `{"user_id": {"0": 1001}, "age": …}`."""
    with json_stream.opened(source) as stream:
        for count, key in enumerate(stream.members(), 1):
            if (opening := stream.peek()) not in ("[", "{"):
                return False
            if headers.is_id_name(key) and (opening == "{" or count > 1):
                return True
            try:
                stream.value()
            except json_stream.TooLong:
                return False
            if headers.is_id_name(key):
                return stream.peek() == ","
    return False
