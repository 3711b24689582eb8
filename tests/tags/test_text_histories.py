"""Random histories of texts give what plain dictionaries give, and leave no other text stored."""

import csv
import io
import random
from datetime import timedelta

import pytest
from django.utils import timezone

from core import stored_data
from tags import changes
from tags.bitmaps.bits import SPAN
from tags.bitmaps.valued import BLOCK_SPAN
from tags.erasure import requests
from tags.exports import create, files
from tags.formats import writable
from tags.history import entries, undo
from tags.imports import importing
from tags.imports.options import Options
from tags.models import Attribute, Change, Choice
from tags.query.printer import in_quotes
from tags.store import growth, merging, upkeep
from tags.store.catalogue import parse
from tags.store.writer import Writer
from tags.users import lookup, records
from tests.helpers import ADMIN, bitsift, declare, direct, who
from tests.oracle import key
from tests.tags.store import stored

pytestmark = pytest.mark.slow

EDGES = (2, BLOCK_SPAN, SPAN)
USERS = [*(str(edge + step) for edge in EDGES for step in (-2, -1, 0, 1)), "ann", "3900000001"]
NAMES = ["email", "note"]
# Some differ only in case or width, and some only in what the index leaves out.
SHARED = ["a@example.com", "A@Example.com", "a@exam.plecom", "Straße 1", "STRASSE 1", "李", "ａ-b"]
SHARED += ["a-b", "ab", "?!", 'say "hi",\nAnn']
TESTS = {"contains": str.__contains__, "starts": str.startswith, "ends": str.endswith}
STEPS = 30


class History:
    """Each step acts on Bitsift, and then on `writes`."""

    holds, shared = "text", SHARED

    def __init__(self, seed, folder):
        self.random, self.folder = random.Random(seed), folder
        self.writes = {0: {}}  # By change, user and attribute. Change 0 stands for the expired.
        self.erased, self.forgotten, self.undoing = set(), set(), set()

    def users(self):
        found = {}
        for _change, rows in sorted(self.writes.items()):
            for user, values in rows.items():
                found[user] = found.get(user, {}) | values
        return found

    def rows(self, users):
        def value():
            own = f"own{self.random.randrange(10**6)}@example.org"
            return self.random.choice([None, None, own, own, own, *self.shared])

        names, now = self.random.sample(NAMES, self.random.randint(1, 2)), self.users()
        chosen = self.random.sample(users, self.random.randint(1, len(users)))
        return {
            user: {n: self.random.choice([value(), now.get(user, {}).get(n)]) for n in names}
            for user in chosen
        }

    def wrote(self, change, rows):
        self.writes[change] = {user: row for user, row in rows.items() if user not in self.erased}

    def edit(self):
        rows = self.rows(self.random.sample([u for u in USERS if u not in self.erased], 4))
        edits = [records.Edit(user, attributes=row) for user, row in rows.items()]
        self.wrote(records.edit(ADMIN, edits).change, rows)

    def load(self):
        rows, path = self.rows(USERS), self.folder / "users.csv"
        with path.open("w", newline="", encoding="utf-8") as out:
            writer = csv.DictWriter(out, ["id", *next(iter(rows.values()))])
            writer.writeheader()
            writer.writerows({"id": user, **row} for user, row in rows.items())
        file, options = importing.File(path, path.name), Options(blank="clear")
        with importing.applying(file, options, ADMIN) as report:
            self.wrote(report.outcome.change, rows)

    def take_back(self):
        if standing := sorted(self.writes.keys() - self.undoing - {0}):
            self.undoing.add(change := self.random.choice(standing))
            undo.undo(ADMIN, change)
            del self.writes[change]

    def erase(self):
        """Mostly someone who was often written, and so has earlier texts in the record."""
        written = [user for rows in self.writes.values() for user in rows]
        if len(self.erased) < len(USERS) // 2:
            requests.erase(ADMIN, [user := self.random.choice([*USERS, *written * 3])])
            self.erased.add(user)
            for rows in self.writes.values():
                self.forgotten.update(rows.pop(user, {}).values())
            kept = (row.values() for rows in self.writes.values() for row in rows.values())
            self.forgotten.difference_update(self.shared, *kept)

    def expire(self):
        Change.objects.update(at=timezone.now() - timedelta(days=400))
        entries.History().expire()
        self.writes = {0: self.users()}

    def restore(self):
        bitsift("backup", self.folder / "b.bak")
        upkeep.empty()
        assert not stored.texts()
        bitsift("restore", self.folder / "b.bak")

    def step(self):
        steps = {self.edit: 8, self.load: 8, self.take_back: 6, self.erase: 1}
        self.random.choices([*steps], [*steps.values()])[0]()

    def check(self):
        users, name, asked = self.users(), *map(self.random.choice, (NAMES, self.shared))
        export = create.start(ADMIN, parse("ALL"), writable()["csv"], Attribute.objects.all())
        text = files.path_of(export).read_bytes().decode("utf-8-sig")
        assert {row.pop("user_id"): row for row in csv.DictReader(io.StringIO(text))} == {
            user: {each: row.get(each) or "" for each in NAMES} for user, row in users.items()
        }
        held = {user: key(row[name]) for user, row in users.items() if row.get(name)}
        if Attribute.objects.get(key=name).holds == "text":  # A choice refuses an unknown value.
            values = sorted({asked, *held.values()})
            found = lookup.ids_having(lookup.attribute_named(name), values)
            assert list(map(set, found)) == [{u for u in held if held[u] == key(v)} for v in values]
            others = {user for user in users if held.get(user) != key(asked)}
            assert set(who(f"{name} != {in_quotes(asked)}")) == others
        for word, passes in TESTS.items():
            needle = self.random.choice(["a", "1", "李", "own", ".com"])
            expected = {user for user in held if passes(held[user], needle)}
            assert set(who(f'{word}({name}, "{needle}")')) == expected
        written = (row for rows in self.writes.values() for row in rows.values())
        assert stored.texts() <= {text for row in written for text in row.values()}
        assert not self.forgotten & set(Choice.objects.values_list("name", flat=True))


class Outgrowing(History):
    """Its attributes begin as choices, which keep one spelling of each value."""

    holds, shared = "choice", ["a@example.com", "李"]


@pytest.fixture(params=["as few users", "as many"])
def play(store, tmp_path, request, monkeypatch):
    monkeypatch.setattr(merging, "_FEW_USERS", 0 if request.param == "as many" else len(USERS))

    def played(history, **at_step):
        direct([1])
        declare(**dict.fromkeys(NAMES, history.holds))
        for number in range(STEPS):
            history.step()
            if number % 8 == 7:
                history.erase()
            for action, step in at_step.items():
                if step == number:
                    getattr(history, action)()
            history.check()
        assert list(stored_data.faults()) == []
        stored.assert_sound()

    return played


@pytest.mark.parametrize("codec", ["binary", "int64-json"])
def test_through_a_backup_and_the_records_expiry(play, tmp_path, settings, codec):
    settings.BITSIFT_CODEC = codec
    play(History(codec, tmp_path), restore=STEPS // 3, expire=2 * STEPS // 3)


def test_on_each_engine(play, tmp_path, engine, request):
    play(History(request.node.name, tmp_path))


def test_through_choices_that_become_text(play, tmp_path, monkeypatch):
    monkeypatch.setattr(growth, "MOST_VALUES", 5)
    play(Outgrowing(0, tmp_path))
    assert Change.objects.filter(details__has_key="outgrown").exists()


@pytest.mark.parametrize("seed", range(2))
def test_with_other_steps_between_the_staging_and_the_commit(play, tmp_path, monkeypatch, seed):
    history, stage, racing = History(seed, tmp_path), Writer.stage, []

    def overtaken(writer, writes):
        stage(writer, writes)
        if not racing and Attribute.objects.exists():
            racing.append(writer)
            history.step()
            racing.clear()

    monkeypatch.setattr(changes, "STAGE_FROM_CHUNKS", 0)
    monkeypatch.setattr(undo, "_STAGE_FROM_TRACES", 0)
    monkeypatch.setattr(Writer, "stage", overtaken)
    play(history)
