"""What `verify` checks: postings and occurrences against the gifts, and tallies against those."""

from collections.abc import Iterator
from contextlib import closing

from core.database import reading
from leaderboard import postings
from leaderboard.across import journal, scores, tallies
from leaderboard.across.bands import Bands
from leaderboard.across.ranking import TallyRanking
from leaderboard.across.scopes import Scope
from leaderboard.ledger import CHECKSUM_MODULUS
from leaderboard.models import Posting, Room, Tally
from tags.bitmaps import periods
from tags.query.names import GIFT
from tags.store import days, own_occurrences


def postings_agree() -> bool:
    balance = occurrences = 0
    with reading():
        end = periods.midnight(periods.LAST_DAY + 1, days.zone())
        for room in Room.objects.filter(posted=True):
            for some in postings.counted(room):
                balance += sum(hash((g.user_id, room.host, g.at)) * g.amount for g in some)
                occurrences += sum(gift.at < end for gift in some)
        posted = Posting.objects.values_list("user_id", "host", "at", "amount")
        balance -= sum(hash(row[:-1]) * row[-1] for row in posted.iterator(10_000))
        return not balance and occurrences == own_occurrences.count(GIFT)


def wrong_tallies() -> Iterator[Scope]:
    for pk in list(Tally.objects.values_list("pk", flat=True)):
        with reading():
            wrong = [tally for tally in Tally.objects.filter(pk=pk) if not _is_right(tally)]
        yield from map(tallies.scope_of, wrong)


def _is_right(tally: Tally) -> bool:
    scope = tallies.scope_of(tally)
    lines, _reached = journal.between(scope, tally.began_after, tally.last_posting, 2**62)
    due = scores.after(scope, Tally(), lines)
    with closing(TallyRanking(scope, tally).scan("key, position")) as scan:
        stored = [row for rows in scan for row in rows]
    checksum = sum(map(tallies.mark_of, due.new.values())) % CHECKSUM_MODULUS
    return (
        stored == sorted(score[:2] for score in due.new.values())
        and (tally.size, tally.total, tally.checksum) == (due.size, due.total, checksum)
        and Bands(tally).are_right(key for key, _position in stored)
    )
