"""What the worker does every few seconds, so that readers of boards find little left to do."""

from collections import deque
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
_RUSH = 10_000  # With more postings than this since the last round, the lock is left to writers.
_seen: deque[int] = deque(maxlen=2)  # The last posting at this round and the one before.


def run() -> None:
    _seen.append(last := postings.last())
    if not last or last - _seen[0] > _RUSH:
        return
    current = [Scope.of(ranks, period) for ranks in Ranks for period in Period]
    before = filter(None, (scope.neighbour(-1) for scope in current))  # Pages compare with those.
    for scope in (*current, *before):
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
