"""Whatever happens, no suppressed user goes out, and each entry into a segment goes out once.

Random histories are played on Bitsift and on plain sets. The sets know only the documented rules.
"""

import dataclasses
import os
import random
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from unittest.mock import patch

import pytest
from django.db import connection
from django.utils import timezone

from accounts.roles import Actor
from core.errors import Forbidden
from jobs import running
from jobs.models import Job
from tags.catalogue import suppression
from tags.erasure import finish, requests
from tags.erasure.finish import Scrubber
from tags.exports import create, files, writers
from tags.exports.incremental import ExportOptions, Since
from tags.exports.stored_data import Exports
from tags.formats import writable
from tags.history import undo
from tags.models import Change, Export, Tag
from tags.segments import saved
from tags.store import blobs, id_ranges, tombstones
from tags.store.catalogue import parse
from tests.helpers import ADMIN, bitsift, tag, who
from tests.programs import QUICK
from tests.tags.exports.pages import Dialog, again, lines

USERS = ["1", "2", "3", str(2**20 + 1), "3900000001", "ann@example.com", "bob"]
OPERATOR = Actor("op", "operator", "page")
STEPS = 60


class Killed(BaseException):
    """Nothing handles it, as nothing handles a kill."""


@contextmanager
def killed_in(owner, function):
    with patch.object(owner, function, side_effect=Killed), pytest.raises(Killed):
        yield


@contextmanager
def killed_while_marking():
    """In the transaction that marks an export's users as sent."""

    def watch(execute, sql, *rest):
        if sql.startswith('UPDATE "tags_segment" SET "exported_at"'):
            raise Killed
        return execute(sql, *rest)

    with connection.execute_wrapper(watch), pytest.raises(Killed):
        yield


@dataclass
class Write:
    named: set[str] = field(default_factory=set)
    tags: dict[str, dict[str, bool]] = field(default_factory=dict)
    retires_others: bool = False
    change: int | None = None  # If it can be undone.


class Model:
    """The data is what the writes that have not been undone make of it."""

    def __init__(self):
        self.writes = []
        self.ever_erased = set()
        self.entry = Counter()  # How often each user has been seen outside the segment.
        self.sent = set()  # Users with the number of their entry.
        self.sent_as_entrants = set()
        self.to_tell = set()  # Those who were sent, and whose leaving no export has told.

    @property
    def users(self):
        found = set()
        for write in self.writes:
            found = write.named | (set() if write.retires_others else found)
        return found

    @property
    def erased(self):
        return self.ever_erased.difference(*(write.named for write in self.writes))

    def tagged(self, name):
        values = {}
        for write in self.writes:
            values |= write.tags.get(name, {})
        return {user for user, value in values.items() if value}

    @property
    def members(self):
        return self.tagged("vip") & self.users

    @property
    def suppressed(self):
        return self.tagged("out")

    def suppress_for_good(self, users):
        self.writes.append(Write(tags={"out": dict.fromkeys(users, True)}))

    def erase(self, user):
        suppressed = self.suppressed & {user}
        for write in self.writes:
            write.named.discard(user)
            for values in write.tags.values():
                values.pop(user, None)
        self.suppress_for_good(suppressed)
        self.ever_erased.add(user)
        self.entry[user] += 1
        self.to_tell.discard(user)

    def due(self, since):
        entered = {user for user in self.members if (user, self.entry[user]) not in self.sent}
        left = (self.to_tell & self.users) - self.members
        return {"": self.members, "entered": entered, "left": left}[since] - self.suppressed

    def deliver(self, since, users):
        """An export that marks its users as sent has ended well."""
        self.entry.update(set(USERS) - self.members)
        if since == "left":
            self.entry.update(users)
            self.to_tell -= users
            return
        entries = {(user, self.entry[user]) for user in users}
        if since:
            assert not entries & self.sent_as_entrants, "sent twice"
            self.sent_as_entrants |= entries
        self.sent |= entries
        if not since:
            self.to_tell = {user for user in self.to_tell if (user, self.entry[user]) in self.sent}
        self.to_tell |= users


class History:
    """Each public method is a step."""

    def __init__(self, seed, folder, app, api, admin):
        self._random, self._folder = random.Random(seed), folder
        self._app, self._api, self._admin = app, api, admin
        self._model, self._queued, self._delivered = Model(), [], {}
        tag("vip", 1)
        tag("out", 2)
        self._model.writes.append(Write({"1", "2"}, {"vip": {"1": True}, "out": {"2": True}}))
        suppression.mark(ADMIN, Tag.objects.get(key="out"), True)
        self._segment = saved.save(ADMIN, "s", "vip")
        self._model.deliver("", self._command("segment(s)"))

    def _some(self):
        return set(self._random.sample(USERS, self._random.randint(1, 4)))

    def _chance(self, share):
        return self._random.random() < share

    def _last_change(self):
        return Change.objects.latest("pk").pk

    def _import(self, text, users, tags, *flags, retires_others=False, removes=False):
        model, path = self._model, self._folder / "in.csv"
        allow_erased, lift = self._chance(0.25), self._chance(0.2)
        flags += ("--allow-erased",) * allow_erased + ("--lift-suppression",) * lift
        flags += ("--retire-absent",) * retires_others
        print(" ", repr(text), *flags)
        path.write_text(text)
        if self._chance(0.1):
            with killed_in(tombstones, "note_return"):  # Its users are written by then.
                bitsift("import", path, *flags)
            return
        bitsift("import", path, *flags)
        left_out = set() if allow_erased and not removes else model.erased
        model.suppress_for_good(user for user in left_out if tags.get("out", {}).get(user))
        written = {
            name: {
                user: value
                for user, value in values.items()
                if user not in left_out and (value or name != "out" or lift or removes)
            }
            for name, values in tags.items()
        }
        named = set() if removes else users - left_out  # A removal makes nobody a user.
        model.writes.append(Write(named, written, retires_others, self._last_change()))

    def import_table(self):
        users = sorted(self._some())
        tags = {
            name: {u: self._chance(p) for u in users} for name, p in (("vip", 0.6), ("out", 0.2))
        }
        rows = [[u, *("yes" if values[u] else "no" for values in tags.values())] for u in users]
        text = "".join(",".join(row) + "\n" for row in [["user_id", *tags], *rows])
        self._import(text, set(users), tags, retires_others=self._chance(0.25))

    def import_list(self):
        name, users = self._random.choice(["vip", "vip", "out"]), self._some()
        mode = self._random.choice(["add", "remove", "replace"])
        values = dict.fromkeys(USERS if mode == "replace" else (), False)
        values |= dict.fromkeys(users, mode != "remove")
        flags = ["--tag", name, "--mode", mode, "--format", "txt"]
        self._import(
            "\n".join(sorted(users)), users, {name: values}, *flags, removes=mode == "remove"
        )

    def write_through_the_api(self):
        name, user = self._random.choice(["vip", "out"]), self._random.choice(USERS)
        how = self._random.choice(["add", "remove"])
        print(" ", name, how, user)
        change = self._app.ok("POST", f"/tags/{name}/members", {how: [user]})["change"]
        if how == "add":
            self._model.writes.append(Write({user}, {name: {user: True}}, change=change))
        elif user not in self._model.erased:
            self._model.writes.append(Write(tags={name: {user: False}}, change=change))

    def erase(self):
        print(" ", user := self._random.choice(USERS))
        if self._chance(0.3):
            with killed_in(Scrubber, "look_ahead"):
                requests.erase(ADMIN, [user])
            assert user not in self._command("ALL")
            finish.resume()
        else:
            requests.erase(ADMIN, [user])
        self._model.erase(user)
        for users in self._delivered.values():
            users.discard(user)
        for export, users in self._queued:
            if user in users:
                export.withdrawn = True
                users.remove(user)

    def undo(self):
        model = self._model
        if not (undoable := [w for w in model.writes[-8:] if w.change and any(w.tags.values())]):
            return
        write, actor = self._random.choice(undoable), self._random.choice([ADMIN, OPERATOR])
        print(" ", actor.role, write)
        before = model.suppressed
        with suppress(Forbidden):
            undo.undo(actor, write.change)
            model.writes.remove(write)
        assert actor is ADMIN or before <= model.suppressed

    def _command(self, *arguments):
        bitsift("export", *arguments, "--output", self._folder / "out.txt")
        return set((self._folder / "out.txt").read_text().split())

    def _due(self, since):
        under_way = [users for _export, users in self._queued] if since else []
        return self._model.due(since).difference(*under_way)

    def _finished(self, export, users):
        self._model.deliver(export.since, users)
        if export.since:
            self._delivered[export.pk] = set(users)

    def export(self):
        since, mark = self._random.choice(["", "entered", "entered", "left"]), self._chance(0.3)
        print(" ", since, mark)
        due = self._due(since)
        if self._chance(0.5):
            flags = ["--only", since] if since else ["--mark-sent"] * mark
            assert self._command("segment(s)", *flags) == due
        else:
            dialog = Dialog(self._admin, f"segment={self._segment.pk}")
            for _click in range(self._random.randint(1, 2)):
                export = dialog.export(since=since, format="txt", mark_sent="on" * mark)
                assert set(lines(export)) == due
        if since or mark:
            self._finished(Export.objects.latest("pk"), due)

    def export_and_die(self):
        with self._random.choice([killed_in(writers, "write"), killed_while_marking()]):
            self._command("segment(s)", "--only", self._random.choice(["entered", "left"]))

    def queue_export(self):
        print(" ", since := self._random.choice([Since.ENTERED, Since.ENTERED, Since.LEFT]))
        slow = dataclasses.replace(writable()["txt"], cells_at_once=-1)
        due = self._due(since)
        export = create.start(
            ADMIN, parse("vip"), slow, options=ExportOptions(self._segment, since)
        )
        self._queued.append((export, due))

    def end_queued_export(self):
        if not self._queued:
            return
        export, due = self._queued.pop(self._random.randrange(len(self._queued)))
        if self._chance(0.2):
            running.cancel(export.job)
            return
        if not export.withdrawn and self._chance(0.4):
            with killed_while_marking():
                running.run_job.call(export.job_id)
            self.restart()
        running.run_job.call(export.job_id)
        if not export.withdrawn:
            assert set(files.path_of(export).read_text().split()) == due
            self._finished(export, due)

    def restart(self):
        blobs.forget_cached()
        Job.objects.update(beat_at=timezone.now() - 2 * running.SILENCE)
        running.requeue_abandoned()
        Exports().expire()

    def fetch_an_earlier_export(self):
        if not self._delivered:
            return
        pk, users = self._random.choice(list(self._delivered.items()))
        free = (users & self._model.users) - self._model.suppressed
        assert set(again(self._admin, Export.objects.get(pk=pk), format="txt")) == free
        download = self._admin.get(f"/exports/{pk}/download/")
        if download.status_code == 200:
            assert set(b"".join(download).decode().split()) <= users - self._model.suppressed

    def _check(self):
        model = self._model
        assert (set(who("ALL")), set(who("segment(s)"))) == (model.users, model.members)
        listed = self._api.ok("POST", "/members", {"query": "ALL"})["ids"]
        assert set(listed) == model.users - model.suppressed

    def _conclude(self):
        """Once everyone has opted in, the last export has whoever was still owed."""
        while self._queued:
            self.end_queued_export()
        model, users = self._model, self._model.users
        if users:
            self._app.ok("POST", "/tags/out/members", {"remove": sorted(users)})
            model.writes.append(Write(tags={"out": dict.fromkeys(users, False)}))
        model.deliver("entered", self._command("segment(s)", "--only", "entered"))
        assert {(user, model.entry[user]) for user in model.members} <= model.sent


WEIGHTS = {
    History.import_table: 4,
    History.import_list: 3,
    History.write_through_the_api: 4,
    History.erase: 1.5,
    History.undo: 3,
    History.export: 5,
    History.export_and_die: 1,
    History.queue_export: 1.5,
    History.end_queued_export: 1.5,
    History.restart: 0.5,
    History.fetch_an_earlier_export: 1,
}


HISTORIES = int(os.environ.get("TEST_HISTORIES", "1" if QUICK else "12"))


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_a_random_history(seed, tmp_path, api_as, api, admin, monkeypatch):
    """A failure's output lists the steps."""
    monkeypatch.setattr(id_ranges, "MOST_SPARSE", 1)  # One large integer at least gets a row.
    history = History(seed, tmp_path, api_as("app"), api, admin)
    for step in random.Random(seed).choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
        print(step.__name__)
        step(history)
        history._check()
    history._conclude()
