"""Adding a board's postings up, and storing that. No writer of gifts waits for it."""

from collections.abc import Collection
from datetime import date
from operator import itemgetter
from time import monotonic
from zoneinfo import ZoneInfo

from core.database import execute_in, insert, write_if_possible
from leaderboard import postings
from leaderboard.across import journal, scores
from leaderboard.across.bands import Bands
from leaderboard.across.scopes import Period, Ranks, Scope
from leaderboard.across.scores import Changes, Score
from leaderboard.ledger import CHECKSUM_MODULUS, mark
from leaderboard.models import OFFLINE, Tally
from tags.store.lock import writing

PER_TRANSACTION = 25_000  # Far fewer would rewrite as many pages of a large board.
_PASSED_PER_TRANSACTION = 200_000  # Postings of any board.


def of(scope: Scope) -> Tally:
    """The stored one, or else an empty one that is not saved."""
    which = scope.which | {"first_day": scope.first_day or date.min, "zone": str(scope.zone)}
    if tally := Tally.objects.filter(**which).first():
        return tally
    last = postings.last()  # Read first, so that no posting can come between unseen.
    before = (journal.first(scope) or last + 1) - 1
    return Tally(**which, began_after=before, last_posting=before)


def scope_of(tally: Tally) -> Scope:
    first_day = None if tally.period == Period.ALL else tally.first_day
    return Scope(
        Ranks(tally.ranks), Period(tally.period), first_day, ZoneInfo(tally.zone), tally.host
    )


def catch_up(scope: Scope, seconds: float = float("inf")) -> None:
    """With all that was posted before the call, unless the time is up or nothing can be written."""
    goal, end = journal.last_counted(journal.finalisation_of(scope)), monotonic() + seconds
    tally = of(scope)
    with write_if_possible():
        while tally.last_posting < goal:
            with writing(ahead=True):
                tally, until = of(scope), journal.last_counted(journal.finalisation_of(scope))
                if tally.last_posting < (goal := min(goal, until)):
                    _step(scope, tally, until)
            if monotonic() > end:
                break


def _step(scope: Scope, tally: Tally, until: int) -> None:
    if not scope.host:  # A host's postings have an index of their own.
        until = min(until, tally.last_posting + _PASSED_PER_TRANSACTION)
    lines, reached = journal.between(scope, tally.last_posting, until, PER_TRANSACTION)
    changes = scores.after(scope, tally, lines)
    tally.last_posting = reached
    store(tally, changes)


def store(tally: Tally, changes: Changes, erased: Collection[bytes] = ()) -> None:
    """Saves the tally too."""
    old, new = changes
    tally.size += changes.size
    tally.total_digits = str(tally.total + changes.total)
    marks = sum(map(mark_of, new.values())) - sum(map(mark_of, old.values()))
    tally.checksum = (tally.checksum + marks) % CHECKSUM_MODULUS
    tally.save()
    sql = "DELETE FROM leaderboard_score WHERE tally_id = %s AND subject IN ({})"
    execute_in(sql, old.keys() - new.keys(), tally.pk)
    insert(
        f"INSERT INTO leaderboard_score (tally_id, subject, {scores.COLUMNS}) VALUES {{}}"
        " ON CONFLICT (tally_id, subject) DO UPDATE SET key = excluded.key, name = excluded.name",
        # In order, so that each page of the larger index is written once.
        ((tally.pk, subject, *score) for subject, score in sorted(new.items(), key=itemgetter(1))),
    )
    if old or new or erased:
        gone, added = ([score.key for score in each.values()] for each in changes)
        Bands(tally).follow(gone, added, erased)


def mark_of(score: Score) -> int:
    return mark(score.subject, score.contribution, score.first_gift, OFFLINE)
