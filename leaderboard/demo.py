"""The demo data's room."""

import random

from leaderboard import feed, simulation, times
from tags import audiences
from tags.store.catalogue import parse

KEY = "Friday night live"
_VIEWERS = 600
_SECONDS_PLAYED = 180


def furnish(users: int) -> None:
    """Add the demo room, whose viewers are among users 1 to `users`."""
    chance = random.Random(0)
    vips = audiences.page(parse("vip AND active AND NOT banned"), 10_000).ids
    regulars = chance.sample(vips, min(len(vips), simulation.REGULARS))
    others = chance.sample(range(1, users + 1), min(users, _VIEWERS))
    crowd = list(dict.fromkeys(map(str, [*regulars, *others])))
    simulation.create_room(KEY, crowd)
    last = times.now() // 1000 - 1
    broadcast = simulation.Broadcast(crowd, seed="demo")
    feed.receive(KEY, broadcast.delivered(last - _SECONDS_PLAYED, last))
