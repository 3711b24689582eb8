"""What the worker does every few seconds, so that readers of boards find little left to do."""

from dataclasses import dataclass
from time import monotonic

from django.conf import settings

from core.database import reading
from leaderboard import postings
from leaderboard.across import tallies
from leaderboard.across.ranking import TallyRanking
from leaderboard.across.scopes import Period, Ranks, Scope
from leaderboard.models import Tally
from leaderboard.ranking import in_redis

_SECONDS = 1  # For each board. Its other duties wait meanwhile.
_RUSH = 10_000  # With more postings than this since the last round, only one board gets a turn.


@dataclass
class _Round:
    last_posting: int = 0
    turn: int = 0


_latest = _Round()


def run() -> None:
    if not (last := postings.last()):
        return
    current = [Scope.of(ranks, period) for ranks in Ranks for period in Period]
    if last - _latest.last_posting > _RUSH and _latest.last_posting:
        _latest.turn += 1
        scopes = [current[_latest.turn % len(current)]]
    else:  # Pages compare each with the period before.
        scopes = [*current, *filter(None, (scope.neighbour(-1) for scope in current))]
    _latest.last_posting = last
    for scope in scopes:
        tallies.catch_up(scope, _SECONDS)
    if settings.REDIS_URL:
        for pk in list(Tally.objects.filter(wanted_in_redis=True).values_list("pk", flat=True)):
            _fill_redis(pk)


def _fill_redis(pk: int) -> None:
    """Until the time is up. A reader who finds it still behind asks again."""
    end, whole = monotonic() + 2 * _SECONDS, False
    Tally.objects.filter(pk=pk).update(wanted_in_redis=False)
    while not whole and monotonic() < end:
        with reading():
            tally = Tally.objects.get(pk=pk)
            stored = TallyRanking(tallies.scope_of(tally), tally)
            copy = in_redis(stored, stored.original(for_reader=False))
            whole = not stored.suits_redis or copy.fill()
