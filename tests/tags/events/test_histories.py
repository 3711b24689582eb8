"""Random histories of occurrences leave what replaying the standing writes in plain Python does."""

import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest
from django.utils import timezone

from core import stored_data
from tags import changes
from tags.bitmaps.bits import SPAN
from tags.erasure import requests
from tags.events import recording
from tags.events.recording import Occurrence
from tags.history import entries, undo
from tags.models import Change, KeyPlace
from tags.segments import audiences
from tags.store import folding, ids, upkeep
from tags.store.catalogue import parse
from tags.store.drafts import Draft
from tags.store.writer import Writer
from tests.helpers import ADMIN, bitsift, direct, who
from tests.tags.events import writes
from tests.tags.store import stored

USERS = ["1", "2", "3", str(SPAN + 1), "ann"]
DAYS = [date(2024, 2, 26), date(2024, 2, 29), date(2024, 3, 1)]
AMOUNTS = [None, Decimal("-0.5"), Decimal("999999999999999999.999999999")]
STEPS = 30


def content(each):
    return each.user, each.at, each.key, frozenset(each.properties.items())


class History:
    def __init__(self, seed):
        self.random, self.users = random.Random(seed), list(USERS)
        self.writes = []  # Each its change, its kind and its occurrences.
        self.undoable, self.racing = [], False

    def some(self):
        pick, found = self.random.choice, {}
        for index in range(self.random.randint(1, 6)):
            at = datetime.fromordinal(pick(DAYS).toordinal()).replace(tzinfo=UTC)
            key, amount = pick([None, None, "a", "b", "c"]), pick(AMOUNTS)
            given = {"amount": amount} if amount and key else {}
            # Those with a key never equal those without, which the directed tests cover.
            each = Occurrence(pick(self.users), at, key, given | {"kind": "k" if key else "x"})
            found[key or index] = each
        return [*found.values(), *(each for each in found.values() if pick([0, not each.key]))]

    def send(self):
        sent, had = self.some(), self.days()
        expected = []
        for each in sent:
            expected.append((each.user, each.at.date()) not in had)
            had.add((each.user, each.at.date()))
        first, change = writes.send("e", *sent)
        assert first == expected or self.racing
        self.writes.append((change, "send", sent))

    def load(self):
        logs = [rows for _change, kind, rows in self.writes if kind == "log"]
        again = logs and self.random.random() < 0.3
        rows = [r for r in self.random.choice(logs) if r.user in self.users] if again else []
        self.note(writes.load("e", *(rows := rows or self.some())).change, "log", rows)

    def credit(self):
        each, draft = self.some()[0], Draft()
        draft.name_users(users := ids.assigned([each.user]))
        draft.happened("e", each.at.toordinal(), users)
        self.note(changes.apply(draft, ADMIN, "imported", name="list").change, "bare", [each])

    def note(self, change, kind, rows):
        self.writes.append((change, kind, rows))
        self.undoable.append(change)

    def take_back(self):
        if self.undoable:
            change = self.undoable.pop(self.random.randrange(len(self.undoable)))
            [rows] = [rows for number, _kind, rows in self.writes if number == change]
            if any(each.user in self.users for each in rows):
                foreseen, done = undo.preview(change), undo.undo(ADMIN, change)
                assert foreseen.occurrences == done.occurrences or self.racing
                self.writes = [write for write in self.writes if write[0] != change]

    def erase(self):
        if self.users[3:] and (known := sorted({*who("ALL")} & {*self.users})):
            position = ids.locate(user := self.random.choice(known))
            requests.erase(ADMIN, [user])
            self.users.remove(user)
            assert position not in {row.place % 2**42 for row in KeyPlace.objects.all()}

    def expire(self):
        Change.objects.update(at=timezone.now() - timedelta(days=400))
        entries.History().expire()
        self.undoable = []

    def step(self, *, erasing=True):
        steps = {self.send: 6, self.load: 8, self.credit: 2, self.take_back: 7, folding.fold: 2}
        steps[self.erase] = erasing / 2
        self.random.choices([*steps], [*steps.values()])[0]()

    def occurrences(self):
        keyed, keyless = {}, Counter()
        for _change, kind, rows in sorted(self.writes, key=lambda write: write[0]):
            counted = Counter(content(each) for each in rows if not each.key)
            if kind != "bare":
                keyless = keyless + counted if kind == "send" else keyless | counted
                keyed |= {each.key: content(each) for each in rows if each.key}
        every = keyless + Counter(keyed.values())
        return Counter({row: n for row, n in every.items() if row[0] in self.users})

    def days(self):
        bare = [rows[0] for _change, kind, rows in self.writes if kind == "bare"]
        return {(u, at.date()) for u, at, *_ in [*self.occurrences(), *bare] if u in self.users}

    def check(self):
        found = Counter()
        for _event, position, day, at, key, held in stored.occurrences():
            [user] = ids.ids_at(np.array([position]))
            moment = datetime.fromtimestamp(at / 1000, UTC)
            assert moment.toordinal() == day
            found[user, moment, key, frozenset(held.items())] += 1
        assert found == self.occurrences()
        days = self.days()
        for window, inside in [("2024-02", DAYS[:2]), *((day, [day]) for day in DAYS)]:
            expected = {user for user, day in days if day in inside}
            assert set(who(query := f"did(e, {window})")) == expected
            assert audiences.count(parse(query)) == len(expected)
            assert audiences.check(parse(query), [USERS[3]]) == [USERS[3] in expected]
        twice = {user for user, n in Counter(user for user, _day in days).items() if n > 1}
        assert set(who("days(e) >= 2")) == twice
        assert set(who("did(e)")) == {user for user, _day in days}


@pytest.fixture
def play(store, tmp_path):
    def restore():
        bitsift("backup", tmp_path / "b.bak")
        upkeep.empty()
        bitsift("restore", tmp_path / "b.bak")

    def played(history, *, upkept=False):
        direct([1])
        history.send()
        for number in range(STEPS):
            history.step()
            if upkept and number in (10, 20):
                history.send()
                restore() if number == 10 else history.expire()
            history.check()
        assert list(stored_data.faults()) == []
        stored.assert_sound()

    return played


@pytest.mark.parametrize("seed", range(3))
def test_through_a_backup_and_the_records_expiry(play, seed):
    play(History(seed), upkept=True)


def test_on_each_engine(play, engine, request):
    play(History(request.node.name))


def test_when_every_send_is_large_or_every_tail_long(play, monkeypatch):
    monkeypatch.setattr(recording, "MOST_APPENDED", 3)
    monkeypatch.setattr(folding, "MOST_PIECES", 2)
    play(History("large"))


@pytest.mark.parametrize("seed", range(3))
def test_with_other_steps_between_the_staging_and_the_commit(play, monkeypatch, seed):
    history, stage, inside = History(f"race {seed}"), Writer.stage, []
    history.racing = True

    def overtaken(writer, staged):
        stage(writer, staged)
        if not (inside or changes.connection.in_atomic_block):
            inside.append(writer)
            history.step(erasing=False)
            inside.clear()

    monkeypatch.setattr(changes, "STAGE_FROM_CHUNKS", 0)
    monkeypatch.setattr(folding, "_STAGE_FROM_CHUNKS", 0)
    monkeypatch.setattr(undo, "_STAGE_FROM_TRACES", 0)
    monkeypatch.setattr(Writer, "stage", overtaken)
    play(history)
