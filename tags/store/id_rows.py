"""Reading and adding the dictionary's rows, many at a time.

The IDs travel as one JSON array, since binding or fetching a value costs more than the database's
own work on it.
"""

import json
import operator
from collections.abc import Collection, Iterable
from itertools import compress, count
from typing import Any, NamedTuple

import numpy as np
from django.db import connection

from core.database import batches, execute, execute_in, insert
from tags.bitmaps.bits import Integers
from tags.store.id_ranges import UNKNOWN

RESPELLED = -2  # In place of a position: no row has this text, but some has it as its plain one.
_PER_STATEMENT = 20_000
_MANY = 100
_ESCAPED = ['"', "\\", *map(chr, range(32))]  # In JSON.
# Spelled as in the index identifier_folded, which holds only the IDs that folding changes.
_FOLDED = "ltrim(lower(text), '0')"
_UNFOLDED = f"FROM tags_identifier WHERE text <> {_FOLDED}"
# Given `plain = value`, PostgreSQL would read the whole table until it has statistics.
_POSITION = (
    "coalesce((SELECT position FROM tags_identifier WHERE text = value),"
    " CASE (SELECT plain FROM tags_identifier WHERE plain >= value ORDER BY plain LIMIT 1)"
    f" WHEN value THEN {RESPELLED} ELSE {UNKNOWN} END)"
)
_IS_FOLDED_TO = (
    f"(SELECT {_FOLDED} {_UNFOLDED} AND {_FOLDED} >= value ORDER BY {_FOLDED} LIMIT 1) = value"
)
_TEXT = "(SELECT text FROM tags_identifier WHERE position = CAST(value AS bigint))"


class _Dialect(NamedTuple):
    items: str  # A JSON array as rows of `key`, which counts from 0, and `value`.
    array: str  # The aggregate that does the reverse.


_DIALECTS = {
    "sqlite": _Dialect("json_each(%s)", "json_group_array({})"),
    "postgresql": _Dialect(
        "(SELECT ordinality - 1 AS key, value"
        " FROM json_array_elements_text(%s::json) WITH ORDINALITY) AS items",
        "json_agg({})::text",
    ),
}


def ascending(texts: list[str]) -> tuple[list[str], Integers]:
    """The distinct texts in the order of an index, and the place among them of each given one."""
    if all(map(operator.lt, texts, texts[1:])):
        return texts, np.arange(len(texts))
    distinct = sorted(dict.fromkeys(texts))
    places = dict(zip(distinct, count()))
    return distinct, np.fromiter(map(places.__getitem__, texts), np.int64, len(texts))


def look_up(texts: list[str]) -> Integers:
    """The position of each text just as it is spelled, or RESPELLED or UNKNOWN."""
    distinct, places = ascending(texts)
    positions = np.full(len(distinct), UNKNOWN)
    for at in range(0, len(distinct), _PER_STATEMENT):
        if _may_have(some := distinct[at : at + _PER_STATEMENT]):
            positions[at : at + len(some)] = _for_each(_POSITION, _json(some))
    return positions[places]


def _may_have(texts: list[str]) -> bool:
    """Spares a first import its lookups. Only SQLite is sure to order texts as Python does."""
    if len(texts) < _MANY or connection.vendor != "sqlite":
        return True
    sql = (
        "SELECT 1 FROM tags_identifier WHERE text BETWEEN %s AND %s"
        " UNION ALL SELECT 1 FROM tags_identifier WHERE plain BETWEEN %s AND %s LIMIT 1"
    )
    return bool(execute(sql, [texts[0], texts[-1]] * 2))


def texts_at(positions: Integers) -> list[str | None]:
    texts = []
    for at in range(0, len(positions), _PER_STATEMENT):
        texts += _for_each(_TEXT, json.dumps(positions[at : at + _PER_STATEMENT].tolist()))
    return texts


def add(texts: list[str], plains: list[str], positions: Integers) -> None:
    """Quickest for IDs in their plain spelling, at consecutive positions."""
    usual = positions == positions[:1] + np.arange(len(texts))
    if plains != texts:
        usual &= np.fromiter(map(operator.eq, texts, plains), np.bool_)
    if usual.any():
        # An empty text keeps the place of each that goes in below.
        listed = texts if usual.all() else list(map(operator.mul, texts, usual.tolist()))
        execute(
            "INSERT INTO tags_identifier (position, text) SELECT %s + key, value"
            f" FROM {_DIALECTS[connection.vendor].items} WHERE value <> ''",
            [int(positions[0]), _json(listed)],
        )
    if not usual.all():
        others = compress(zip(positions.tolist(), texts, plains, strict=True), (~usual).tolist())
        insert(
            "INSERT INTO tags_identifier (position, text, plain) VALUES {}",
            ((at, text, None if plain == text else plain) for at, text, plain in others),
        )


def spelled_otherwise(plains: Iterable[str]) -> list[tuple[str, str, int]]:
    """The rows that have these plain spellings but another text: spelling, text and position."""
    sql = "SELECT plain, text, position FROM tags_identifier WHERE plain IS NOT NULL"
    if not execute(f"{sql} ORDER BY plain LIMIT 1"):
        return []
    return execute_in(f"{sql} AND plain IN ({{}})", sorted(set(plains)))


def any_unfolded() -> bool:
    """Whether some ID has a capital letter or a leading zero."""
    return bool(execute(f"SELECT 1 {_UNFOLDED} AND {_FOLDED} >= '' LIMIT 1"))


def unfolded(keys: Collection[str]) -> list[tuple[str, str, int]]:
    """The rows that folding turns into these, each as the key, its text and its position."""
    wanted: list[str] = []  # Most have none.
    for some in batches(sorted(keys), _PER_STATEMENT):
        wanted += compress(some, _for_each(_IS_FOLDED_TO, _json(some)))
    sql = f"SELECT {_FOLDED}, text, position {_UNFOLDED} AND {_FOLDED} IN ({{}})"
    return execute_in(sql, wanted)


def _for_each(answer: str, values: str) -> list[Any]:
    """What the SQL `answer` comes to for each `value` of a JSON array, which is not empty."""
    items, array = _DIALECTS[connection.vendor]
    [row] = execute(f"SELECT {array.format('key')}, {array.format(answer)} FROM {items}", [values])
    keys, answers = map(json.loads, row)
    if keys == sorted(keys):  # As it always is, though SQL does not promise it.
        return answers
    return [each for _key, each in sorted(zip(keys, answers, strict=True))]


def _json(texts: list[str]) -> str:
    if len(texts) < _MANY or any(map("".join(texts).__contains__, _ESCAPED)):
        return json.dumps(texts, ensure_ascii=False)
    return '["' + '","'.join(texts) + '"]'  # In a third of the time.
