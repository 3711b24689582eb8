"""Writers whose effects are known exactly, each with the check that a reader makes of them."""

import random
import time
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from drills.caller import Caller, Refused

CHUNK = 2**20


def scattered(number: int) -> int:
    """A different integer from 2^31 to 2^32 for each number, as account numbers are."""
    return 2**31 + number * 2_654_435_761 % 2**31


class Stream(ABC):
    """Numbered writes, one after the other. A reader must see the state after exactly n of them."""

    def __init__(self, lane: int) -> None:
        self.lane = lane  # Streams of one kind write at once, each to names of its own.
        self.acknowledged = 0

    def user(self, number: int) -> int | str:
        """Consecutive, scattered and text IDs in turn. Each is in every stream, so they meet."""
        return (2 * CHUNK + number, scattered(number), f"guest-{number}")[number % 3]

    def write(self, call: Caller) -> None:
        self.send(call, self.acknowledged)
        self.acknowledged += 1

    def check(self, call: Caller) -> None:
        least, seen = self.acknowledged, self.read(call)
        possible = [self.after(n) for n in range(least, self.acknowledged + 2)]  # One is in flight.
        assert seen in possible, f"{type(self).__name__}: {seen} is none of {possible}"

    def conclude(self, call: Caller) -> None:
        assert self.read(call) == self.after(self.acknowledged), type(self).__name__

    @abstractmethod
    def send(self, call: Caller, number: int) -> None: ...

    @abstractmethod
    def read(self, call: Caller) -> object: ...

    @abstractmethod
    def after(self, writes: int) -> object: ...


class Edits(Stream):
    def send(self, call: Caller, number: int) -> None:
        ids = [number, CHUNK + number, scattered(number), f"user-{number}"]
        tags = [f"all{self.lane}", f"even{self.lane}"][: 2 - number % 2]
        call("POST", "/users", {"users": [{"id": each, "add_tags": tags} for each in ids]})

    def read(self, call: Caller) -> object:
        return _counts(call, f"all{self.lane} AND NOT even{self.lane}")

    def after(self, writes: int) -> object:
        return [4 * (writes // 2), 4 * writes, 4 * (writes - writes // 2)]


class Contacts(Stream):
    """Moves a few users to a new address in turn. Imports write others in the same blocks."""

    USERS = [3 * CHUNK + 1000, 3 * CHUNK + 1001, 9 * CHUNK + 5000, scattered(5000), "contact"]

    def send(self, call: Caller, number: int) -> None:
        given = {"email": f"moved{number}@example.org"}
        call("POST", "/users", {"users": [{"id": self._user(number), "attributes": given}]})

    def read(self, call: Caller) -> object:
        asked = {"query": 'starts(email, "moved")', "columns": ["email"]}
        return {user["id"]: user["email"] for user in call("POST", "/members", asked)["users"]}

    def after(self, writes: int) -> object:
        latest = range(writes)[-len(self.USERS) :]
        return {self._user(number): f"moved{number}@example.org" for number in latest}

    def conclude(self, call: Caller) -> None:
        super().conclude(call)
        values = [f"moved{number}@example.org" for number in range(self.acknowledged)][-100:]
        found = call("POST", "/lookup", {"attribute": "email", "values": values})["ids"]
        holders = {id: value for value, ids in zip(values, found, strict=True) for id in ids}
        assert holders == self.after(self.acknowledged), "The index is not that of the texts."

    def _user(self, number: int) -> str:
        return str(self.USERS[number % len(self.USERS)])


class Members(Stream):
    """Beside each write goes one that is refused, and must take no other with it."""

    def send(self, call: Caller, number: int) -> None:
        route, user = f"/tags/member{self.lane}/members", self.user(number)
        assert call("POST", route, {"add": [user]})["added"] == 1, "A retry lost its first answer."
        with suppress(Refused):
            call("POST", route, {"add": [user, "never"], "remove": [user]})

    def read(self, call: Caller) -> object:
        return _counts(call, f"member{self.lane}")[0]

    def after(self, writes: int) -> object:
        return writes


class Checkins(Stream):
    def send(self, call: Caller, number: int) -> None:
        answer = call(
            "POST", f"/events/visit{self.lane}", {"events": [{"user": self.user(number)}]}
        )
        assert answer["first"] == [True], "A retry lost its first answer."

    def read(self, call: Caller) -> object:
        return _counts(call, f"did(visit{self.lane})")[0]

    def after(self, writes: int) -> object:
        return writes


class Orders(Stream):
    """Each write adds two orders to a tail. Every fourth also gives a key another user and day."""

    USERS = 6
    DAYS = ("2024-03-01", "2024-03-02")

    def __init__(self, lane: int) -> None:
        super().__init__(lane)
        self._event = f"order{lane}"
        # After each write: by user and day, how many orders there are, and their cents.
        self._times: list[Counter[tuple[str, str]]] = [Counter()]
        self._cents: list[Counter[tuple[str, str]]] = [Counter()]
        self._keyed: dict[str, _Order] = {}
        self._foresee()

    def send(self, call: Caller, number: int) -> None:
        self._foresee()
        events = [
            {"user": each.user, "at": each.at, "id": each.key, "properties": each.properties}
            for each in self._orders(number)
        ]
        call("POST", f"/events/{self._event}", {"events": events})

    def read(self, call: Caller) -> object:
        times = {day: f"times({self._event}, {day})" for day in self.DAYS}
        sums = {day: f"sum({self._event}.amount, {day})" for day in self.DAYS}
        asked = {"query": f"did({self._event})", "columns": [*times.values(), *sums.values()]}
        return {
            (user["id"], day): (int(user[times[day]]), int(Decimal(str(user[sums[day]])) * 100))
            for user in call("POST", "/members", asked)["users"]
            for day in self.DAYS
            if int(user[times[day]])
        }

    def after(self, writes: int) -> object:
        return {
            at: (times, self._cents[writes][at]) for at, times in (+self._times[writes]).items()
        }

    def conclude(self, call: Caller) -> None:
        super().conclude(call)
        for day in self.DAYS:
            users = sum(on == day for _user, on in +self._times[self.acknowledged])
            assert _counts(call, f"did({self._event}, {day})")[0] == users, "A day is not its rows."

    def _orders(self, number: int) -> list["_Order"]:
        keys = [f"o{number}", None, *[f"o{number - 3}"] * (number % 4 == 3)]
        return [
            _Order(
                str(self.user((number + n) % self.USERS)), self.DAYS[number % 2], key, number + n
            )
            for n, key in enumerate(keys)
        ]

    def _foresee(self) -> None:
        """A write ahead, since a reader allows for the one in flight."""
        times, cents = self._times[-1].copy(), self._cents[-1].copy()
        for order in self._orders(len(self._times) - 1):
            for each, sign in ((self._keyed.get(order.key or ""), -1), (order, 1)):
                if each:
                    times[each.user, each.day] += sign
                    cents[each.user, each.day] += sign * each.cents
            self._keyed |= {order.key: order} if order.key else {}
        self._cents.append(cents)
        self._times.append(times)


class _Order(NamedTuple):
    user: str
    day: str
    key: str | None
    cents: int

    @property
    def at(self) -> str:
        return f"{self.day}T12:00:00Z"

    @property
    def properties(self) -> dict[str, Any]:
        return {"amount": self.cents / 100}


class Messages(Stream):
    """Segment's protocol. Each batch also repeats an earlier one's messages, as a late retry."""

    def send(self, call: Caller, number: int) -> None:
        answer = call.track(self._messages(number) + self._messages(number // 2))
        assert (answer["accepted"], answer["skipped"]) == (4, 0), answer

    def read(self, call: Caller) -> object:
        columns = [f"step{self.lane}", f"times(paid{self.lane})", f"sum(paid{self.lane}.total)"]
        [user] = call("POST", "/members", {"query": f"did(paid{self.lane})", "columns": columns})[
            "users"
        ]
        return [int(user[column]) for column in columns]

    def after(self, writes: int) -> object:
        return [writes - 1, writes, sum(range(writes))]

    def _messages(self, number: int) -> list[dict[str, Any]]:
        at = datetime(2024, 3, 1, tzinfo=UTC) + timedelta(minutes=number)
        common = {"userId": self.user(self.lane), "timestamp": at.isoformat()}
        track = {"type": "track", "event": f"paid{self.lane}", "properties": {"total": number}}
        identify = {"type": "identify", "traits": {f"step{self.lane}": number}}
        return [
            common | each | {"messageId": f"{each['type']}{number}"} for each in (track, identify)
        ]


class Gifts(Stream):
    VIEWERS = 5

    def send(self, call: Caller, number: int) -> None:
        gift = {"type": "gift", "id": number, "user": f"fan-{number % self.VIEWERS}", "amount": 1}
        # The latest to give entered first, so the order changes with every gift.
        gift["at"] = f"2024-03-01T12:00:0{self.VIEWERS - number % self.VIEWERS}Z"
        batch = {"events": [gift], "host": f"host{self.lane}"}
        assert not call("POST", f"/rooms/live{self.lane}/events", batch)["rejected"]

    def read(self, call: Caller) -> object:
        """The room's board and its host's fans at random, since they must be alike."""
        routes = f"/rooms/live{self.lane}/board?view=all", f"/boards/givers?host=host{self.lane}"
        entries = call("GET", random.choice(routes))["entries"]
        return [(entry["contribution"], entry["user"]) for entry in entries]

    def after(self, writes: int) -> object:
        given = [(len(range(n, writes, self.VIEWERS)), f"fan-{n}") for n in range(self.VIEWERS)]
        return sorted((entry for entry in given if entry[0]), reverse=True)


class Imports:
    """Each gives the same users its own tag and addresses, and flips two tags. It is staged."""

    USERS = [number * CHUNK + offset for number in range(3, 63) for offset in range(300)]
    USERS += map(scattered, range(1000))

    def __init__(self) -> None:
        self.jobs: list[dict[str, Any]] = []

    def write(self, call: Caller) -> None:
        number = len(self.jobs)
        flags, domain = ("yes,no", "heads") if number % 2 else ("no,yes", "tails")
        rows = "".join(
            f"{user},{flags},import {number},{user % 7},{user}.{number}@{domain}.example.com\n"
            for user in self.USERS
        )
        self.jobs.append(call.upload(f"id,heads,tails,tags,score,email\n{rows}"))
        # One whose worker was killed is taken up again much later, so the next does not wait.
        for _try in range(30):
            time.sleep(0.1)
            if self._ended(call, len(self.jobs) - 1):
                break

    def check(self, call: Caller) -> None:
        for number in range(len(self.jobs))[-2:]:
            self._check_one(call, number)

    def conclude(self, call: Caller) -> str:
        began = time.monotonic()
        for number in range(len(self.jobs)):
            deadline = time.monotonic() + 120  # For each, since a busy machine leaves a long queue.
            while not self._ended(call, number):
                assert time.monotonic() < deadline, f"This job never ended: {self.jobs[number]}"
                time.sleep(0.5)
            self._check_one(call, number)
        states = Counter(job["state"] for job in self.jobs)
        assert states["done"] and all(job["error"] for job in self.jobs if job["state"] != "done")
        return (
            f"{states['done']:,} imports done and {states['failed']:,} failed with a message,"
            f" the last {time.monotonic() - began:.0f} s after the faults"
        )

    def _ended(self, call: Caller, number: int) -> bool:
        self.jobs[number] = call("GET", f"/imports/{self.jobs[number]['id']}")
        return self.jobs[number]["state"] not in ("waiting", "running")

    def _check_one(self, call: Caller, number: int) -> None:
        state, everyone, seen = self.jobs[number]["state"], len(self.USERS), None
        with suppress(Refused):  # Its tag does not exist until it has taken effect.
            addressed = 'ends(email, "@heads.example.com")'
            seen = _counts(call, f'"import {number}" AND (heads OR tails OR {addressed})')
        whole = [[everyone, everyone, heads, everyone - heads, heads] for heads in (0, everyone)]
        possible = {"done": whole, "failed": [None]}.get(state, [None, *whole])
        assert seen in possible, f"Import {number} is {state}, and a reader saw {seen}"


def _counts(call: Caller, query: str) -> list[int]:
    """Of the query and of each condition, at one moment."""
    answer = call("POST", "/count", {"query": query, "clauses": True})
    return [answer["count"], *(clause["count"] for clause in answer["clauses"])]
