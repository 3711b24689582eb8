import random

import pytest

from accounts.roles import Actor
from tags import changes
from tags.bitmaps.bits import SPAN
from tags.catalogue import targets
from tags.store import ids
from tags.store.drafts import Draft
from tags.users import records
from tests.helpers import ADMIN

CITIES = ["Paris", "Lyon", "New York"]


class Crowd:
    """Users in a dense chunk, a thin one and the dictionary, with plain sets to check against."""

    def __init__(self):
        chance = random.Random(1).random
        names = [*range(6000), *range(SPAN, SPAN + 9000, 30), *(f"u{n}" for n in range(200))]
        self.users = set(map(str, names))
        ordered = sorted(self.users)
        vip = {user for user in ordered if chance() < 0.4}

        def leaning(inside, outside):
            return {user for user in ordered if chance() < (inside if user in vip else outside)}

        self.tags = {
            "vip": vip,
            "paid": leaning(0.8, 0.2),
            "rare": leaning(0.06, 0.005),
            "lapsed": leaning(0.05, 0.6),
            "even": {user for group in (vip, self.users - vip) for user in sorted(group)[::2]},
        }
        paris, housed = leaning(0.6, 0.2), leaning(0.9, 0.9)
        self.city = {u: CITIES[0 if u in paris else 1 + (chance() < 0.5)] for u in sorted(housed)}
        self.age = {user: 18 + int(chance() * 60) for user in sorted(leaning(0.7, 0.7))}
        records.edit(
            ADMIN,
            [
                records.Edit(
                    user,
                    [name for name, members in self.tags.items() if user in members],
                    attributes={"city": self.city.get(user), "age": self.age.get(user)},
                )
                for user in ordered
            ],
        )
        for name in ("paid", "lapsed"):
            targets.describe(ADMIN, targets.named("tag", name), name, "Billing", "")

    def living_in(self, city):
        return {user for user, value in self.city.items() if value == city}


def keep_only(user_ids):
    """Retire everyone else."""
    draft = Draft()
    draft.name_users(ids.assigned([str(user) for user in user_ids]))
    draft.retires_others = True
    changes.apply(draft, Actor.at_shell(), "users_edited")


@pytest.fixture(params=["nobody retired", "some retired"])
def crowd(request, store):
    made = Crowd()
    if request.param == "some retired":
        # The dense chunk is left an unbroken run, and the others get gaps.
        made.users -= {f"u{n}" for n in range(0, 200, 7)} | set(map(str, range(5000, 6000)))
        made.users -= set(map(str, range(SPAN, SPAN + 9000, 90)))
        keep_only(made.users)
    return made
