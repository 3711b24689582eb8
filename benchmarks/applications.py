"""What an application asks on each request: one user's `/check`, and their segments out of 200."""

import random
import uuid
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np

from benchmarks import empty_view, harness

USERS = 200_000
SEGMENTS = 200
ROUNDS = 300
TAGS = [f"tag{n}" for n in range(40)]
CHOICES = {"city": 60, "plan": 4, "channel": 8}
NUMBERS = {"spend": 5000, "age": 80, "orders": 40}
EVENTS = {"login": 0.25, "purchase": 0.03}
DAYS = 60
CHECKED = "Segment 004"  # Of the kind that nests two others.
SHAPES: dict[str, Callable[[int], str]] = {
    "consecutive": str,
    "scattered": lambda user: str(user * 2_654_435_761 % 2**32),
    "text": lambda user: str(uuid.UUID(int=random.Random(user).getrandbits(128))),
}


class Population:
    """Each user's values, from which the right answers are worked out."""

    def __init__(self, users: int, today: date) -> None:
        dice = np.random.default_rng(1)
        self.users, self.today = users, today
        self.tags = {tag: dice.random(users) < 0.6 * 0.87**n for n, tag in enumerate(TAGS)}
        self.values = {
            name: dice.integers(n, size=users) for name, n in (CHOICES | NUMBERS).items()
        }
        self.days = {  # Today first.
            event: np.array([dice.random(users) < share for _ago in range(DAYS)])
            for event, share in EVENTS.items()
        }

    @cached_property
    def segments(self) -> dict[str, tuple[str, np.ndarray]]:
        """Each one's query and users."""
        draw, found = random.Random(1), []
        for number in range(SEGMENTS):
            (a, a_has), (b, b_has), (c, c_has) = draw.sample(list(self._conditions(draw)), 3)
            if number % 5 == 4:
                i, j = draw.sample(range(number), 2)
                query = f'(segment("Segment {i:03}") OR {a}) AND NOT segment("Segment {j:03}")'
                found.append((query, (found[i][1] | a_has) & ~found[j][1]))
            elif number % 2:
                found.append((f"({a} OR {b}) AND {c}", (a_has | b_has) & c_has))
            else:
                found.append((f"{a} AND {b} AND NOT {c}", a_has & b_has & ~c_has))
        return {f"Segment {number:03}": segment for number, segment in enumerate(found)}

    def _conditions(self, draw: random.Random) -> Iterator[tuple[str, np.ndarray]]:
        for tag in draw.sample(TAGS, 2):
            yield tag, self.tags[tag]
        name = draw.choice(list(CHOICES))
        picked = draw.sample(range(CHOICES[name]), draw.randint(1, 3))
        listed = ", ".join(f"{name}{value}" for value in picked)
        yield f"{name} IN ({listed})", np.isin(self.values[name], picked, kind="sort")
        name = draw.choice(list(NUMBERS))
        (low, high), values = sorted(draw.sample(range(NUMBERS[name]), 2)), self.values[name]
        yield f"{name} BETWEEN {low} AND {high}", (low <= values) & (values <= high)
        event, last, least = draw.choice(list(EVENTS)), draw.choice([7, 14, 30]), draw.randint(1, 4)
        days = self.days[event][:last].sum(axis=0, dtype=np.uint8)
        since = f"{event}, {self.today - timedelta(last - 1)}..today"
        yield f"did({since})" if least == 1 else f"days({since}) >= {least}", days >= least


def seed(users: int, today: date, shape: str) -> None:
    # These need Django, which only the seeding process sets up.
    from accounts.roles import Actor
    from tags import changes
    from tags.attribute_types import TYPES, Values
    from tags.bitmaps.bitmap import Bitmap
    from tags.segments import saved
    from tags.store import ids
    from tags.store.drafts import Draft

    population, draft = Population(users, today), Draft()
    positions = ids.assign(list(map(SHAPES[shape], range(users))))
    draft.name_users(Bitmap.of(positions))
    for tag, has in population.tags.items():
        draft.tag(tag, add=Bitmap.of(positions[has]))
    for name, size in (CHOICES | NUMBERS).items():
        kind, prefix = (TYPES["choice"], name) if name in CHOICES else (TYPES["number"], "")
        distinct = [kind.read(f"{prefix}{value}") for value in range(size)]
        kind.write(draft, name, Values(positions, population.values[name], distinct))
    for event, days in population.days.items():
        for ago, did in enumerate(days):
            draft.happened(event, today.toordinal() - ago, Bitmap.of(positions[did]))
    changes.apply(draft, Actor.at_shell(), "users_edited")
    for name, (query, _users) in population.segments.items():
        saved.put(Actor.at_shell(), name, query)


def measure(api: harness.Client, population: Population, shape: str, *, writing: bool) -> None:
    """Every call is about another user, and its answer is checked afterwards."""
    users = random.sample(range(population.users), 2 * ROUNDS + 2)
    asked = iter([(user, SHAPES[shape](user)) for user in users])
    newcomers = map(SHAPES[shape], count(population.users))
    checks: dict[int, list[bool]] = {}
    lists: dict[int, list[str]] = {}
    query = f'segment("{CHECKED}")'

    def check() -> None:
        user, text = next(asked)
        checks[user] = api("POST", "/check", {"query": query, "ids": [text]})["members"]

    def segments() -> None:
        user, text = next(asked)
        lists[user] = api("GET", f"/users/{text}/segments")["segments"]

    def write() -> None:
        user, values = next(newcomers), {"city": f"city{random.randrange(60)}", "age": 30}
        api("POST", "/users", {"users": [{"id": user, "add_tags": TAGS[:3], "attributes": values}]})
        api("POST", f"/events/{random.choice(list(EVENTS))}", {"events": [{"user": user}]})

    empty = partial(api, "POST", empty_view.ROUTE, {"query": query, "ids": ["1"]})
    contenders: dict[str, Callable[[], Any]] = {}
    for name, call in {"empty view": empty, "/check": check, "segments": segments}.items():
        contenders |= {f"writes before {name}": write, name: call} if writing else {name: call}
    seconds = harness.race(contenders, ROUNDS // 4 if writing else ROUNDS, agree=False)
    truth = {name: has for name, (_query, has) in population.segments.items()}
    if any(found != [truth[CHECKED][user]] for user, found in checks.items()) or any(
        found != [name for name, has in truth.items() if has[user]] for user, found in lists.items()
    ):
        raise AssertionError("An answer is wrong.")
    case = f"{shape} IDs, {'each after a write' if writing else 'idle'}"
    ratio = seconds["/check"] / seconds["empty view"]
    harness.goal(f"/check, times an empty view ({case})", ratio, at_most=3)
    ratio = seconds["segments"] / seconds["/check"]
    harness.goal(f"A user's segments, times /check ({case})", ratio, at_most=5)


def run() -> None:
    population = Population(USERS, datetime.now(UTC).date())
    for shape in SHAPES:
        with harness.installation() as site:
            harness.inside(site, seed, population.users, population.today, shape)
            site.command = empty_view.COMMAND
            with site.serving():
                api = harness.Client(site)
                for writing in (False, True):
                    measure(api, population, shape, writing=writing)
