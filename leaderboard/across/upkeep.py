"""What the worker does every few seconds, so that readers of boards find little left to do."""

from time import monotonic

from django.conf import settings

from core.database import reading
from leaderboard.across import tallies
from leaderboard.across.ranking import TallyRanking
from leaderboard.across.scopes import Period, Ranks, Scope
from leaderboard.models import Posting, Tally
from leaderboard.ranking import in_redis

_SECONDS = 1  # For each board. Its other duties wait meanwhile.


def run() -> None:
    if not Posting.objects.exists():
        return
    for ranks in Ranks:
        for period in Period:
            current = Scope.of(ranks, period)
            for scope in filter(None, (current, current.neighbour(-1))):  # Pages compare the two.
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
