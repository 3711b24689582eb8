"""The order of a board across rooms: its stored tally, and laid over that, the latest postings."""

from bisect import bisect_left
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import cached_property, partial
from itertools import islice

import numpy as np

from core.database import Row, execute, write_unless_busy
from leaderboard.across import journal, scores
from leaderboard.across.bands import Bands
from leaderboard.across.scopes import Scope
from leaderboard.across.scores import COLUMNS, Changes, Score, key_for
from leaderboard.models import MAX_CONTRIBUTION, UNLISTED, Tally
from leaderboard.ranking import ranking_of
from leaderboard.ranking.base import Changed, Entry, Original, Ranking, View, in_batches
from tags.bitmaps.bits import Integers

MOST_LOADED_BY_READERS = 10_000  # Postings. SQL is as quick, so the worker gives Redis any more.


class _Scanned:
    """What follows from a board's scores in order."""

    def scan(self, columns: str) -> Generator[list[Row], None, None]:
        """`columns` are the first few of a score's."""
        raise NotImplementedError

    def shows(self, entry: Entry) -> bool:
        return True

    def positions(self) -> Generator[Integers, None, None]:
        with closing(self.scan("key, position")) as scan:
            yield from (np.fromiter((row[1] for row in rows), np.int64) for rows in scan)

    def entries(self) -> Generator[list[Entry], None, None]:
        with closing(self.scan(COLUMNS)) as scan:
            yield from ([Score._make(row).entry() for row in rows] for rows in scan)


class TallyRanking(_Scanned):
    """By SQL."""

    def __init__(self, scope: Scope, tally: Tally) -> None:
        self._scope, self._tally, self.size = scope, tally, tally.size
        self._lags_in_redis = False
        self._rows = f"FROM leaderboard_score WHERE tally_id = {tally.pk or 0:d}"

    @cached_property
    def bands(self) -> Bands:
        return Bands(self._tally)

    def page(self, offset: int, limit: int) -> list[Entry]:
        if not self.size:
            return []
        low, high, skip = self.bands.seek(offset, limit)
        rows = execute(
            f"SELECT {COLUMNS} {self._rows} AND key >= %s AND key < %s"
            " ORDER BY key LIMIT %s OFFSET %s",
            [low, high, limit, skip],
        )
        return [Score._make(row).entry() for row in rows]

    def rank(self, entry: Entry) -> int:
        return self.bands.count_before(key_for(entry)) + 1

    def find(self, user_ids: Iterable[str]) -> dict[str, Entry]:
        return {who: score.entry() for who, score in scores.stored(self._tally, user_ids).items()}

    def scan(self, columns: str) -> Generator[list[Row], None, None]:
        return in_batches(f"SELECT {columns} {self._rows} ORDER BY key")

    def quickest(self) -> Ranking:
        return ranking_of(self, self.original(for_reader=True)) if self.suits_redis else self

    @property
    def suits_redis(self) -> bool:
        """Its scores are floats."""
        return 0 < self._tally.total <= MAX_CONTRIBUTION

    def original(self, *, for_reader: bool) -> Original:
        tally, changed = self._tally, partial(self._changed, for_reader)
        return Original(tally.hash_tag, View.ALL, tally.last_posting, tally.checksum, changed)

    def _changed(
        self, for_reader: bool, revision: int, most: int
    ) -> tuple[list[Changed], int] | None:
        after, until = max(revision, self._tally.began_after), self._tally.last_posting
        if for_reader and until - after > MOST_LOADED_BY_READERS:
            self._lags_in_redis = not self._tally.wanted_in_redis
            return None
        lines, reached = journal.between(self._scope, after, until, most)
        found = self.find(subjects := {line.subject for line in lines})
        changed = [(e.user_id, e.contribution, e.entered_at, e.state) for e in found.values()]
        return changed + [(gone, 0, 0, UNLISTED) for gone in subjects - found.keys()], reached

    def ask_for_redis(self) -> None:
        """After its `reading` block."""
        if self._lags_in_redis:
            sql = "UPDATE leaderboard_tally SET wanted_in_redis = %s WHERE id = %s"
            write_unless_busy(sql, [True, self._tally.pk])


class CurrentRanking(_Scanned):
    """A tally as it is after some changes, which are not stored. So a read need not write."""

    def __init__(self, stored: TallyRanking, changes: Changes) -> None:
        self.stored, self._quickest, self._changes = stored, stored.quickest(), changes
        self._gone = sorted(score.key for score in changes.old.values())
        self._added = sorted(changes.new.values())
        self.size = stored.size + changes.size

    def _gained_before(self, key: bytes) -> int:
        return bisect_left(self._added, (key,)) - bisect_left(self._gone, key)

    def page(self, offset: int, limit: int) -> list[Entry]:
        if not (self._added or self._gone):
            return self._quickest.page(offset, limit)
        # Far enough either side, wherever the changes lie.
        start = max(0, min(offset - len(self._added), self.stored.size - 1))
        stored = self._quickest.page(start, offset - start + limit + len(self._gone))
        low = key_for(stored[0]) if start else b""
        added = islice(self._added, bisect_left(self._added, (low,)), None)
        merged = [entry for entry in stored if entry.user_id not in self._changes.old]
        merged += map(Score.entry, added)
        merged.sort(key=lambda entry: (-entry.contribution, entry.entered_at, entry.user_id))
        skip = offset - start - self._gained_before(low)
        return merged[skip : skip + limit]

    def rank(self, entry: Entry) -> int:
        ranking = self.stored if entry.user_id in self._changes.new else self._quickest
        return (ranking.rank(entry) or 0) + self._gained_before(key_for(entry))

    def find(self, user_ids: Iterable[str]) -> dict[str, Entry]:
        wanted, (old, new) = set(user_ids), self._changes
        found = self.stored.find(wanted - old.keys() - new.keys())
        return found | {who: new[who].entry() for who in wanted & new.keys()}

    def scan(self, columns: str) -> Generator[list[Row], None, None]:
        gone, done = set(self._gone), 0
        with closing(self.stored.scan(columns)) as scan:
            for rows in scan:
                due = self._added[done : (done := bisect_left(self._added, rows[-1][:1]))]
                kept = [row for row in rows if row[0] not in gone] if gone else rows
                yield sorted([*kept, *due]) if due else kept
        yield list(self._added[done:])
