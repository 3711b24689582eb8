"""A tally's order, cut into counted bands. So a rank, or a deep page, reads within one band."""

from bisect import bisect_right
from collections.abc import Collection, Iterable
from itertools import accumulate

from core.database import execute, execute_in, insert
from leaderboard.across.scores import SUBJECT_FROM
from leaderboard.models import Tally

LARGEST = 4096
_BEYOND = b"\xff" * SUBJECT_FROM  # No key reaches it, since no contribution is 0.
_SCORES = "FROM leaderboard_score WHERE tally_id = %s AND key >= %s"


class Bands:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally.pk
        sql = "SELECT low, size FROM leaderboard_band WHERE tally_id = %s ORDER BY low"
        self._stored: dict[bytes, int] = dict(execute(sql, [tally.pk]))
        self._lows, self._sizes = list(self._stored) or [b""], list(self._stored.values()) or [0]
        self._starts = [0, *accumulate(self._sizes[:-1])]

    def count_before(self, key: bytes) -> int:
        at = bisect_right(self._lows, key) - 1
        sql = f"SELECT COUNT(*) {_SCORES} AND key < %s"
        return self._starts[at] + execute(sql, [self._tally, self._lows[at], key])[0][0]

    def seek(self, offset: int, limit: int) -> tuple[bytes, bytes, int]:
        """The keys between which a page lies, and how many scores come before it there.

        Without an end, PostgreSQL sorts the whole of a tally that is newer than its statistics.
        """
        at, end = (bisect_right(self._starts, each) for each in (offset, offset + limit))
        high = self._lows[end] if end < len(self._lows) else _BEYOND
        return self._lows[at - 1], high, offset - self._starts[at - 1]

    def follow(
        self, gone: Iterable[bytes], added: Iterable[bytes], erased: Collection[bytes] = ()
    ) -> None:
        """Once the scores are stored. No band is left beginning with an `erased` ID."""
        for keys, step in ((gone, -1), (added, 1)):
            for key in keys:
                self._sizes[bisect_right(self._lows, key) - 1] += step
        last, joined = b"", {b"": self._sizes[0]}
        for low, size in zip(self._lows[1:], self._sizes[1:], strict=True):
            if not size or joined[last] + size <= LARGEST // 2 or low[SUBJECT_FROM:] in erased:
                joined[last] += size
            else:
                joined[last := low] = size
        bands = dict(each for low, size in joined.items() for each in self._split(low, size))
        sql = "DELETE FROM leaderboard_band WHERE tally_id = %s AND low IN ({})"
        execute_in(sql, self._stored.keys() - bands.keys(), self._tally)
        insert(
            "INSERT INTO leaderboard_band (tally_id, low, size) VALUES {}"
            " ON CONFLICT (tally_id, low) DO UPDATE SET size = excluded.size",
            ((self._tally, *band) for band in bands.items() - self._stored.items()),
        )

    def _split(self, low: bytes, size: int) -> Iterable[tuple[bytes, int]]:
        while size > LARGEST:
            yield low, (half := LARGEST // 2)
            sql = f"SELECT key {_SCORES} ORDER BY key LIMIT 1 OFFSET %s"
            [(low,)], size = execute(sql, [self._tally, low, half]), size - half
        yield low, size

    def are_right(self, keys: Iterable[bytes]) -> bool:
        found = [0] * len(self._lows)
        for key in keys:
            found[bisect_right(self._lows, key) - 1] += 1
        return found == self._sizes


def tallies_naming(subjects: Iterable[bytes]) -> set[int]:
    """Those with a band that begins with one of these."""
    sql = f"SELECT tally_id FROM leaderboard_band WHERE SUBSTR(low, {SUBJECT_FROM + 1}) IN ({{}})"
    return {tally for (tally,) in execute_in(sql, subjects)}
