"""Reading a board across rooms. Everything read inside one `opened` block is one moment."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from django.db import connection

from core.database import reading
from leaderboard.across import journal, scores, tallies
from leaderboard.across.journal import ERASED
from leaderboard.across.ranking import CurrentRanking, TallyRanking
from leaderboard.across.scopes import Ranks, Scope
from leaderboard.boards import Board
from leaderboard.masking import masked_entry
from leaderboard.models import OFFLINE
from leaderboard.ranking.base import Entry
from tags.query.tree import Query
from tags.store.ids import UNKNOWN

# A reader stores a tally's changes only beyond these: the board's own postings, and any.
MOST_PENDING, MOST_PASSED = 300, 10_000
_ANY_NUMBER = 2**62


class Late(NamedTuple):
    """`entry.contribution` is the difference that reopening would make."""

    entry: Entry
    finalised: int


class _Behind(Exception):
    pass


class PeriodBoard(Board):
    """On a finalised one an erased user keeps their rank, with an empty ID, so no prize moves."""

    def __init__(
        self, scope: Scope, query: Query | None, *, masked: bool, however_far: bool = True
    ) -> None:
        self.scope, self.finalisation = scope, journal.finalisation_of(scope)
        tally, until = tallies.of(scope), journal.last_counted(self.finalisation)
        if until - tally.last_posting > MOST_PASSED and not however_far:
            raise _Behind
        most = _ANY_NUMBER if however_far else MOST_PENDING + 1
        lines, _reached = journal.between(scope, tally.last_posting, until, most)
        if len(lines) == most:
            raise _Behind
        changes = scores.after(scope, tally, lines)
        self.total = tally.total + changes.total
        self.current = current = CurrentRanking(TallyRanking(scope, tally), changes)
        super().__init__(current, current, query, masked=masked and scope.ranks is Ranks.GIVERS)

    def shown(self, entries: list[Entry]) -> list[Entry]:
        return [
            entry._replace(user_id="")
            if entry.user_id.startswith(ERASED)
            else masked_entry(entry)
            if self.masked
            else entry
            for entry in entries
        ]

    def _with_names(self) -> Generator[list[Entry], None, None]:
        with closing(self.listing.entries()) as scan:
            for some in scan:
                hosts = self.scope.ranks is Ranks.HOSTS
                yield [entry._replace(name=entry.user_id) for entry in some] if hosts else some

    def ranks_of(self, subjects: list[str]) -> dict[str, int]:
        """Of those who are on it, whatever the query."""
        found = self.listing.find(subjects)
        return {subject: self.current.rank(entry) for subject, entry in found.items()}

    def late(self, most: int, offset: int = 0) -> tuple[int, list[Late]]:
        """For how many something has changed since it was finalised, and the largest changes."""
        if not self.finalisation:
            return 0, []
        net = journal.net_after(self.scope, self.finalisation.last_posting)
        largest = sorted(net, key=lambda line: (-abs(line.amount), line.subject))[offset:][:most]
        had = self.listing.find(line.subject for line in largest)
        entries = [
            Entry(n.number, n.subject, n.name, n.amount, 0, OFFLINE, UNKNOWN) for n in largest
        ]
        given = [had[n.subject].contribution if n.subject in had else 0 for n in largest]
        return len(net), list(map(Late, self.shown(entries), given))


def prepare(scope: Scope) -> None:
    """So that a `PeriodBoard` made inside another's block has little to add up."""
    with opened(scope):
        pass


@contextmanager
def opened(
    scope: Scope, query: Query | None = None, *, masked: bool = False
) -> Iterator[PeriodBoard]:
    """Not for use while `reading`. Where nothing can be written, it adds up in memory."""
    for however_far in (False, True):
        with reading():
            try:
                board = PeriodBoard(scope, query, masked=masked, however_far=however_far)
            except _Behind:
                pass
            else:
                yield board
                break
        tallies.catch_up(scope)
    if not connection.in_atomic_block:
        board.current.stored.ask_for_redis()
