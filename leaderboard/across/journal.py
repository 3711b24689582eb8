"""Reading the postings of one board.

`+ 0` and `|| ''` keep the planner from an index that would be the slower one.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from core.database import execute, execute_in
from leaderboard import postings
from leaderboard.across.scopes import Ranks, Scope
from leaderboard.models import Finalisation

ERASED = "\x01"  # No ID has it. It begins the random name that an erased user's postings take.
_ALL = "FROM leaderboard_posting WHERE"


class Line(NamedTuple):
    number: int
    subject: str  # The giver, or on a board of hosts the host.
    position: int
    name: str
    at: int
    amount: int


def finalisation_of(scope: Scope) -> Finalisation | None:
    if scope.first_day is None:
        return None
    return Finalisation.objects.filter(period=scope.period, first_day=scope.first_day).first()


def last_counted(finalisation: Finalisation | None) -> int:
    return finalisation.last_posting if finalisation else postings.last()


def first(scope: Scope) -> int | None:
    """It may read the index of the whole period. An earlier number would do as well."""
    if scope.host:
        where, values = _where(scope, "at + 0")
        sql = f"SELECT id {_ALL} {where} ORDER BY id LIMIT 1"
        return next((number for (number,) in execute(sql, values)), None)
    if scope.first_day is None:
        return 1
    return execute(f"SELECT MIN(id + 0) {_ALL} at >= %s AND at < %s", scope.bounds)[0][0]


def between(scope: Scope, after: int, until: int, most: int) -> tuple[list[Line], int]:
    """So many at most, and the number up to which they are all there are."""
    where, values = _where(scope, "at + 0")
    sql = f"{_lines(scope)} {where} AND id > %s AND id <= %s ORDER BY id LIMIT %s"
    rows = execute(sql, [*values, after, until, most])
    return list(map(Line._make, rows)), rows[-1][0] if len(rows) == most else until


def first_gifts(scope: Scope, subjects: Iterable[str], until: int) -> dict[str, int]:
    """The time of each one's earliest gift that counted after the posting `until`."""
    subject, (where, values) = _subject(scope), _where(scope, "at + 0", "host || ''")
    if scope.ranks is Ranks.GIVERS:
        where += f" AND {postings.in_any_volume()}"
    sql = (
        f"SELECT {subject}, MIN(at) FROM (SELECT {subject}, at {_ALL} {where} AND id + 0 <= %s"
        f" AND {subject} IN ({{}}) GROUP BY {subject}, at"
        " HAVING SUM(CASE WHEN amount > 0 THEN 1 WHEN amount < 0 THEN -1 END) > 0) counted"
        f" GROUP BY {subject}"
    )
    return dict(execute_in(sql, subjects, *values, until))


def net_after(scope: Scope, after: int) -> list[Line]:
    """For each whose contribution has changed since that posting, their last one with the sum."""
    (where, values), number = _where(scope, "at"), "id" if scope.host else "id + 0"
    net: dict[str, Line] = {}
    sql = f"{_lines(scope)} {where} AND {number} > %s"
    for line in map(Line._make, sorted(execute(sql, [*values, after]))):
        earlier = net[line.subject].amount if line.subject in net else 0
        net[line.subject] = line._replace(amount=earlier + line.amount)
    return [line for line in net.values() if line.amount]


def subjects_of(scope: Scope, numbers: Iterable[int]) -> dict[int, str]:
    return dict(execute_in(f"SELECT id, {_subject(scope)} {_ALL} id IN ({{}})", numbers))


def _lines(scope: Scope) -> str:
    columns = "host, -1, ''" if scope.ranks is Ranks.HOSTS else "user_id, position, name"
    return f"SELECT id, {columns}, at, amount {_ALL}"


def _subject(scope: Scope) -> str:
    return "host" if scope.ranks is Ranks.HOSTS else "user_id"


def _where(scope: Scope, at: str, host: str = "host") -> tuple[str, list[Any]]:
    where = f"{at} >= %s AND {at} < %s"
    if scope.host:
        return f"{where} AND {host} = %s", [*scope.bounds, scope.host]
    return where + (" AND host <> ''" if scope.ranks is Ranks.HOSTS else ""), [*scope.bounds]
