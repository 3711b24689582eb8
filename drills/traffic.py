"""Writers whose effects are known exactly, each with the check that a reader makes of them."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from typing import Any

from drills.caller import Caller, Refused

CHUNK = 2**20


class Stream(ABC):
    """Numbered writes, one after the other. A reader must see the state after exactly n of them."""

    def __init__(self) -> None:
        self.acknowledged = 0

    def write(self, call: Caller) -> None:
        self.send(call, self.acknowledged)
        self.acknowledged += 1

    def check(self, call: Caller) -> None:
        least, seen = self.acknowledged, self.read(call)
        possible = [self.after(n) for n in range(least, self.acknowledged + 2)]  # One is in flight.
        assert seen in possible, f"{type(self).__name__}: {seen} is none of {possible}"

    def conclude(self, call: Caller) -> str:
        assert self.read(call) == self.after(self.acknowledged), type(self).__name__
        return f"{self.acknowledged:,} {type(self).__name__.lower()}"

    @abstractmethod
    def send(self, call: Caller, number: int) -> None: ...

    @abstractmethod
    def read(self, call: Caller) -> object: ...

    @abstractmethod
    def after(self, writes: int) -> object: ...


class Edits(Stream):
    def send(self, call: Caller, number: int) -> None:
        ids = [number, CHUNK + number, f"user-{number}"]
        tags = ["all three", "even"] if number % 2 == 0 else ["all three"]
        call("POST", "/users", {"users": [{"id": each, "add_tags": tags} for each in ids]})

    def read(self, call: Caller) -> object:
        return _counts(call, '"all three" AND NOT even')

    def after(self, writes: int) -> object:
        return [3 * (writes // 2), 3 * writes, 3 * (writes - writes // 2)]


class Checkins(Stream):
    def send(self, call: Caller, number: int) -> None:
        answer = call("POST", "/events/visit", {"events": [{"user": 2 * CHUNK + number}]})
        assert answer["first"] == [True], "A retry lost its first answer."

    def read(self, call: Caller) -> object:
        return _counts(call, "did(visit)")[0]

    def after(self, writes: int) -> object:
        return writes


class Gifts(Stream):
    VIEWERS = 5

    def send(self, call: Caller, number: int) -> None:
        gift = {"type": "gift", "id": number, "user": f"fan-{number % self.VIEWERS}", "amount": 1}
        # The latest to give entered first, so the order changes with every gift.
        at = f"2024-03-01T12:00:0{self.VIEWERS - number % self.VIEWERS}Z"
        assert not call("POST", "/rooms/live/events", {"events": [gift | {"at": at}]})["rejected"]

    def read(self, call: Caller) -> object:
        entries = call("GET", "/rooms/live/board?view=all")["entries"]
        return [(entry["contribution"], entry["user"]) for entry in entries]

    def after(self, writes: int) -> object:
        given = [(len(range(n, writes, self.VIEWERS)), f"fan-{n}") for n in range(self.VIEWERS)]
        return sorted((entry for entry in given if entry[0]), reverse=True)


class Imports:
    """Each gives the same users its own tag, and flips two others. It is large enough to stage."""

    USERS = [number * CHUNK + offset for number in range(3, 63) for offset in range(300)]

    def __init__(self) -> None:
        self.jobs: list[dict[str, Any]] = []

    def write(self, call: Caller) -> None:
        flags = "yes,no" if len(self.jobs) % 2 else "no,yes"
        rows = "".join(
            f"{user},{flags},import {len(self.jobs)},{user % 7}\n" for user in self.USERS
        )
        self.jobs.append(call.upload(f"id,heads,tails,tags,score\n{rows}"))
        # One whose worker was killed is taken up again much later, so the next does not wait.
        for _try in range(30):
            time.sleep(0.1)
            if self._ended(call, len(self.jobs) - 1):
                break

    def check(self, call: Caller) -> None:
        for number in range(len(self.jobs))[-2:]:
            self._check_one(call, number)

    def conclude(self, call: Caller) -> str:
        deadline = time.monotonic() + 180
        for number in range(len(self.jobs)):
            while not self._ended(call, number):
                assert time.monotonic() < deadline, f"This job never ended: {self.jobs[number]}"
                time.sleep(0.5)
            self._check_one(call, number)
        states = Counter(job["state"] for job in self.jobs)
        assert states["done"] and all(job["error"] for job in self.jobs if job["state"] != "done")
        return f"{states['done']:,} imports done and {states['failed']:,} failed with a message"

    def _ended(self, call: Caller, number: int) -> bool:
        self.jobs[number] = call("GET", f"/imports/{self.jobs[number]['id']}")
        return self.jobs[number]["state"] not in ("waiting", "running")

    def _check_one(self, call: Caller, number: int) -> None:
        state, everyone, seen = self.jobs[number]["state"], len(self.USERS), None
        with suppress(Refused):  # Its tag does not exist until it has taken effect.
            seen = _counts(call, f'"import {number}" AND (heads OR tails)')
        whole = [[everyone, everyone, heads, everyone - heads] for heads in (0, everyone)]
        possible = {"done": whole, "failed": [None]}.get(state, [None, *whole])
        assert seen in possible, f"Import {number} is {state}, and a reader saw {seen}"


def _counts(call: Caller, query: str) -> list[int]:
    """Of the query and of each condition, at one moment."""
    answer = call("POST", "/count", {"query": query, "clauses": True})
    return [answer["count"], *(clause["count"] for clause in answer["clauses"])]
