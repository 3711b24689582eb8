"""The demo data's room."""

import random

from leaderboard import feed, simulation, times
from tags import audiences
from tags.query import tree

KEY = "Friday night live"
_VIEWERS = 600
_VIPS = 15
_SECONDS_PLAYED = 180


def furnish(users: int) -> None:
    """Add the demo room, whose viewers are among users 1 to `users`."""
    chance = random.Random(0)
    vips = audiences.members(tree.HasTag("vip")).positions()
    regulars = [vips[at] for at in chance.sample(range(len(vips)), min(len(vips), _VIPS))]
    others = chance.sample(range(1, users + 1), min(users, _VIEWERS))
    crowd = list(dict.fromkeys(map(str, [*regulars, *others])))
    simulation.create_room(KEY, crowd)
    last = times.now() // 1000 - 1
    broadcast = simulation.Broadcast(crowd, seed="demo")
    feed.receive(KEY, broadcast.delivered(last - _SECONDS_PLAYED, last))
