"""Telling what a JSON file holds: a row a line, a document of rows or IDs, or a bitmap's words."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.errors import Refusal, quoted
from tags.formats import extended_json, headers, json_rows, json_stream
from tags.formats.json_rows import Object
from tags.formats.json_stream import Stream
from tags.formats.source import Problem, Remedy, Source
from tags.formats.table import LOOSE_CELLS

_LINES_ENDINGS = (".jsonl", ".ndjson")
_STRING = r'"(\\.?|[^"\\\n])*+'
_SCALAR = rf'(-?\d[\d.eE+-]*+|null|{_STRING}")'
# An array or an object, which may be empty, or cut off within its first item.
_START = re.compile(
    rf"\s*+(\[\s*+)++({_SCALAR}\s*+,|({_SCALAR}|{_STRING})?[\s\]]*+$)"
    rf'|\s*+(\[\s*+)?\{{\s*+({_STRING}"\s*+:|({_STRING}"?)?[\s\]}}]*+$)'
)
_ERROR_KEYS = ("error", "errors", "message", "errormessage", "detail")
WRAPS_OBJECTS = re.compile(r'"\s*:\s*\[\s*\{')
_KEYED_OBJECTS = re.compile(rf'\s*\{{\s*{_STRING}"\s*:\s*\{{\s*"[^\W\d]')  # Words have numbers.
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
    named, opening = source.suffix in _LINES_ENDINGS, source.head.lstrip()[:1]
    if opening in ("", "[") or not (named or is_json(source)):
        return named
    source.findings.format = "jsonl" if named else "json"  # If it cannot be parsed.
    first, alone = first_value(source)
    if type(first) is not dict or not alone:
        return named or not alone
    if not names_user(first, source):
        _refuse_error_message(first)
        return named
    if named:
        return True
    if key := key_of_objects(first):
        source.findings.format = ""
        cause = _("This JSON could be one user, or a wrapper around the users in %s.")
        raise Problem(cause % quoted(key), _ROW_OR_WRAPPER)
    return True


def _refuse_error_message(members: Object) -> None:
    """A download that failed would otherwise be a list of one user."""
    said = {key: value for key, value in members.items() if headers.squeezed(key) in _ERROR_KEYS}
    if any(value and type(value) in (list, dict) for k, value in members.items() if k not in said):
        return
    for key, value in said.items():
        if value and (type(value) is str or (type(value) is list and not _is_number(value[0]))):
            cause = _(
                "The JSON holds only a server's answer under %s, and no users. Fetch it again."
            )
            raise Refusal(cause % quoted(key))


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
        elif _KEYED_OBJECTS.match(source.head):
            cause = _(
                "The JSON has its rows under keys. Write an array with an object for each row, as"
                ' pandas does with orient="records".'
            )
            raise Refusal(cause)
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


def first_value(source: Source) -> tuple[Any, bool]:
    """None if it is too long for a row. And whether it may be all that the file holds."""
    with json_stream.opened(source) as stream:
        try:
            return stream.value(), not stream.peek()
        except json_stream.TooLong:
            return None, True


def names_user(members: Object, source: Source) -> bool:
    """Whether it has a single value under a key such as `user_id` or `email`."""
    return any(
        type(extended_json.unwrapped(value)) in (str, bytes)
        and headers.rank(key, source.options) > headers.Rank.PEOPLE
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
