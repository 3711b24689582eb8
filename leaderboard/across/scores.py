"""What a giver or host has on a board, and what postings make of that.

A key is the contribution's complement, the first gift's time and the ID in UTF-8. So keys sort as
the board does, in any database, and a contribution may outgrow 64 bits.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from core.database import execute_in
from leaderboard.across import journal
from leaderboard.across.journal import Line
from leaderboard.across.scopes import Scope
from leaderboard.models import OFFLINE, Tally
from leaderboard.ranking.base import Entry

_AMOUNT_BYTES, _TIME_BYTES = 12, 6
SUBJECT_FROM = _AMOUNT_BYTES + _TIME_BYTES
_MOST, _LATEST = 256**_AMOUNT_BYTES - 1, 256**_TIME_BYTES - 1
COLUMNS = "key, position, posting, name"


class Score(NamedTuple):
    key: bytes
    position: int
    posting: int
    name: str

    @property
    def contribution(self) -> int:
        return _MOST - int.from_bytes(self.key[:_AMOUNT_BYTES])

    @property
    def first_gift(self) -> int:
        return int.from_bytes(self.key[_AMOUNT_BYTES:SUBJECT_FROM])

    @property
    def subject(self) -> str:
        return self.key[SUBJECT_FROM:].decode()

    def entry(self) -> Entry:
        given, first = self.contribution, self.first_gift
        return Entry(self.posting, self.subject, self.name, given, first, OFFLINE, self.position)


class Changes(NamedTuple):
    """By subject. Whoever is only in `old` leaves the board."""

    old: dict[str, Score]
    new: dict[str, Score]

    @property
    def size(self) -> int:
        return len(self.new) - len(self.old)

    @property
    def total(self) -> int:
        before, after = (sum(score.contribution for score in each.values()) for each in self)
        return after - before


@dataclass(slots=True)
class _Running:
    given: int
    first: int
    position: int
    posting: int
    name: str

    @classmethod
    def of(cls, score: Score) -> "_Running":
        return cls(score.contribution, score.first_gift, *score[1:])


def key_of(subject: str, contribution: int, first_gift: int) -> bytes:
    numbers = (_MOST - contribution) << 8 * _TIME_BYTES | first_gift
    return numbers.to_bytes(SUBJECT_FROM) + subject.encode()


def key_for(entry: Entry) -> bytes:
    return key_of(entry.user_id, entry.contribution, entry.entered_at)


def stored(tally: Tally, subjects: Iterable[str]) -> dict[str, Score]:
    sql = f"SELECT subject, {COLUMNS} FROM leaderboard_score"
    sql += " WHERE tally_id = %s AND subject IN ({})"
    rows = execute_in(sql, subjects, tally.pk) if tally.size else []
    return {row[0]: Score._make(row[1:]) for row in rows}


def after(scope: Scope, tally: Tally, lines: Sequence[Line]) -> Changes:
    """`lines` are the postings that come next after the tally's."""
    old = stored(tally, {line.subject for line in lines})
    running = {subject: _Running.of(score) for subject, score in old.items()}
    doubtful = set()  # Their first gift may have ceased to count.
    for number, subject, position, name, at, amount in lines:
        if (held := running.get(subject)) is None:
            held = running[subject] = _Running(0, _LATEST, position, number, name)
        held.given += amount
        if name and amount >= 0:
            held.name = name
        if at <= held.first and amount > 0:
            held.first = at
        elif at <= held.first and amount:
            doubtful.add(subject)
    if doubtful := {subject for subject in doubtful if running[subject].given}:
        for subject, at in journal.first_gifts(scope, doubtful, lines[-1].number).items():
            running[subject].first = at
    new = {
        subject: Score(
            key_of(subject, each.given, each.first), each.position, each.posting, each.name
        )
        for subject, each in running.items()
        if each.given
    }
    return Changes(old, new)
