"""Short ways to write to and read the boards across rooms. Tests run in Shanghai's days."""

from datetime import date

from leaderboard.across import boards
from leaderboard.across.scopes import Period, Ranks, Scope
from tags.store.catalogue import parse


def gave(key, user, amount, at="2024-03-05T12:00:00", **more):
    return {"type": "gift", "id": key, "user": user, "amount": amount, "at": at, **more}


def scope(period="all", on="2024-03-05", host="", ranks="givers"):
    return Scope.of(Ranks(ranks), Period(period), date.fromisoformat(on), host)


def board(*args, query=None, **kwargs):
    with boards.opened(scope(*args, **kwargs), query and parse(query)) as opened:
        return [(entry.user_id, entry.contribution) for _rank, entry in opened.page(0, 10_000)]
