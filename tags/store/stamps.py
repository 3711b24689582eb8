"""Stamps say whether what a process remembers is still true.

A stamp is a random number, which the database's triggers replace in the transaction that changes
what it stands for. So no write can forget to. Remember a thing under its stamp only if one
statement or `reading` block read both, and never in a write: it may not be committed.
"""

import json
from collections.abc import Sequence
from datetime import date
from functools import cache, lru_cache
from typing import Any, NamedTuple

from django.db import connection
from django.utils import timezone

from core.database import execute
from tags.models import Installation

# How to join texts, how to spell a digest, and how to make rows of `_as_json`.
_DIALECTS = {
    "sqlite": (
        "group_concat",
        "hex(digest)",
        "SELECT key AS source, CAST(key AS integer) AS t,"
        " CAST(substr(key, instr(key, ' ')) AS integer) AS p, value AS known FROM json_each(%s)",
    ),
    "postgresql": (
        "string_agg",
        "encode(digest, 'hex')",
        "SELECT key AS source, split_part(key, ' ', 1)::bigint AS t,"
        " split_part(key, ' ', 2)::bigint AS p, value::bigint AS known FROM json_each_text(%s)"
        # No limit, but it expects fewer rows, and so does not stop to compile a costly plan.
        " LIMIT (SELECT NULL::bigint)",
    ),
}


class State(NamedTuple):
    """All that a query's program depends on."""

    names: int  # The stamp of what names mean, and of which tags suppress.
    parts: int  # Of which choices there are, and which days and planes have users.
    today: date


class Outdated(Exception):
    """Something remembered no longer holds, so the read must begin again in a transaction."""


def current() -> State:
    return _read("NULL", None)[0]


def confirm(state: State | None) -> None:
    """Raise `Outdated` unless this state, if there is one, still holds."""
    if state:
        _read("NULL", state)


def each(
    select: str, sources: Sequence[tuple[int, ...]], state: State | None, *parameters: Any
) -> list[str]:
    """For each source, the one value that `select` gives, as text without commas, or else "".

    In `select`, {source} is the condition on a row, {join} joins texts, and {hex} is the digest.
    The source is `t` and `p`, and a number after those is `known`.

    It also confirms `state`. All is one statement, so one moment, and one row, since fetching each
    row gives up the GIL.
    """
    sql, (keys, wanted) = _each_sql(select, connection.vendor), _as_json(tuple(sources))
    cells = iter(_read(sql, state, [*parameters, wanted])[1].split(","))
    by_key = dict(zip(cells, cells, strict=True))  # SQL promises no order.
    return list(map(by_key.__getitem__, keys))


@lru_cache(maxsize=32)
def _as_json(sources: tuple[tuple[int, ...], ...]) -> tuple[list[str], str]:
    """Each source's key, and a flat object with those keys. Nested arrays are slower to read."""
    keys = [f"{source[0]} {source[1]}" for source in sources]
    return keys, json.dumps({key: source[-1] for key, source in zip(keys, sources, strict=True)})


@cache
def _each_sql(select: str, vendor: str) -> str:
    """The sources are a parameter: SQLite would keep a large statement for each list of them."""
    join, hexadecimal, wanted = _DIALECTS[vendor]
    value = select.format(source="target = t AND part = p", join=join, hex=hexadecimal)
    return (
        f"(SELECT {join}(source || ',' || COALESCE(CAST(({value}) AS text), ''), ',')"
        f" FROM ({wanted}) AS wanted)"
    )


def _read(also: str, expected: State | None, parameters: Sequence[Any] = ()) -> tuple[State, Any]:
    [(names, parts, time_zone, event_zone, found)] = execute(
        f"SELECT names, parts, time_zone, event_zone, {also}"
        " FROM tags_catalogue_stamp, tags_installation LIMIT 1",
        parameters,
    )
    today = timezone.localdate(timezone=_installation(time_zone, event_zone).zone)
    state = State(names, parts, today)
    if expected not in (None, state):
        raise Outdated
    return state, found


@lru_cache(maxsize=4)
def _installation(time_zone: str, event_zone: str) -> Installation:
    return Installation(time_zone=time_zone, event_zone=event_zone)
