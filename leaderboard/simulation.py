"""A believable broadcast, as a third party's callbacks would report it."""

import random
import secrets
from collections.abc import Iterator, Sequence
from typing import Any

from django.utils.translation import gettext as _

from core.database import batches
from core.errors import Conflict, quoted
from leaderboard import feed, rooms, times
from leaderboard.models import Room, Standing
from tags.store.lock import writing

Callback = dict[str, Any]

EVENTS_PER_SECOND = 10
_LATEST_DELIVERY = 5  # Seconds.
_PRICES = {1: 30, 5: 22, 10: 18, 52: 12, 99: 9, 199: 5, 520: 3, 1314: 1}  # And how common each is.
REGULARS = 25  # The first of a crowd give most.
_FIRST_WORDS = "Amber Blue Cosmic Dusty Electric Golden Happy Lucky Misty Neon Quiet Velvet Wild"
_LAST_WORDS = "Badger Comet Falcon Fox Koala Lynx Mango Maple Otter Panda Pixel Robin Tiger Willow"
_OTHER_NAMES = ("小雨", "阿杰", "星星点灯", "さくら", "민준", "Zoë", "João", "Priya")


def create_room(key: str, crowd: Sequence[str], host: str = "") -> Room:
    """A room that the crowd has been drifting into for half an hour."""
    key = rooms.clean_key(key)
    with writing():
        if Room.objects.filter(key=key).exists():
            raise Conflict(_("The room %s exists already. Choose another key.") % quoted(key))
        room = Room.objects.create(key=key, host=host, simulated=True)
    chance, now = random.Random(key), times.now()
    for some in batches(crowd, feed.MAX_EVENTS):
        arrivals = [
            _callback("enter", user, now - chance.randrange(600_000, 1_800_000)) for user in some
        ]
        feed.receive(key, arrivals)
    return room


def past_broadcast(key: str, fans: Sequence[str], began: int, gifts: int) -> list[Callback]:
    """Two hours in which the first of the fans give most, and after which all have left."""
    chance, ended, sent = random.Random(key), began + 7_200_000, list[Callback]()
    for number in range(gifts):
        user = fans[int(len(fans) * chance.random() ** 2.5)]
        [price] = chance.choices(list(_PRICES), list(_PRICES.values()))
        gift = {"id": str(number), "amount": price * chance.choice([1, 1, 2, 5])}
        sent += [_callback("gift", user, chance.randrange(began, ended)) | gift]
    givers = dict.fromkeys(each["user"] for each in sent)
    return sent + [_callback("leave", user, ended) for user in givers]


def crowd_of(room: Room, most: int | None = None) -> list[str]:
    """In the order in which `create_room` was given them."""
    standings = Standing.objects.filter(room=room).order_by("pk")
    return list(standings.values_list("user_id", flat=True)[:most])


class Broadcast:
    """What happens in a second depends on the seed alone, so playing needs no memory."""

    def __init__(self, crowd: Sequence[str], rate: int = EVENTS_PER_SECOND, seed: str = "") -> None:
        self._crowd, self._rate, self._seed = crowd, rate, seed or secrets.token_hex(4)

    def delivered(self, first: int, last: int) -> list[Callback]:
        """The callbacks that arrive in these seconds since 1970: some late, and some twice."""
        batch = []
        for second in range(first - _LATEST_DELIVERY, last + 1):
            chance = random.Random(f"{self._seed} {second}")
            for callback in self._happening(second, chance):
                late = chance.randint(1, _LATEST_DELIVERY)
                delays = chance.choices([[0], [late], [0, late]], [80, 12, 8])[0]
                batch += [callback for delay in delays if first <= second + delay <= last]
        random.Random(f"{self._seed} {last} order").shuffle(batch)
        return batch

    def _happening(self, second: int, chance: random.Random) -> Iterator[Callback]:
        crowd = self._crowd
        for number in range(self._rate if crowd else 0):
            at, draw = second * 1000 + chance.randrange(1000), chance.random()
            if draw < 0.65:
                yield _callback("enter" if draw < 0.4 else "leave", chance.choice(crowd), at)
                continue
            regular = draw > 0.85
            user = chance.choice(crowd[:REGULARS] if regular else crowd)
            [price] = chance.choices(list(_PRICES), list(_PRICES.values()))
            amount = price * (chance.choice([1, 2, 5]) if regular else 1)
            gift = f"{self._seed}-{second}-{number}"
            yield _callback("gift", user, at) | {"id": gift, "amount": amount}
            if chance.random() < 0.01:
                yield {"type": "refund", "gift": gift}


def _callback(kind: str, user: str, at: int) -> Callback:
    return {"type": kind, "user": user, "at": times.iso(at), "name": _name_of(user)}


def _name_of(user: str) -> str | None:
    chance = random.Random(user)
    first, last = chance.choice(_FIRST_WORDS.split()), chance.choice(_LAST_WORDS.split())
    number = chance.randrange(10, 100)
    other = f"{chance.choice(_OTHER_NAMES)} {number}"
    names = [f"{first} {last}", f"{last.lower()}{number}", other, None]
    return chance.choices(names, [55, 25, 12, 8])[0]
