"""Small writes that wait together commit together, and each ends as it would have alone."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest
from django.db import OperationalError, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.test import Client

from core.database import execute
from leaderboard.models import Standing
from tags.catalogue import suppression, tagging
from tags.history import undo
from tags.models import Change, Identifier, Receipt, Tag
from tags.store import group_commit, lock
from tags.store.writer import Writer
from tests.helpers import ADMIN, Api, bitsift, count, tag, who
from tests.programs import wait_for
from tests.tags.store.stored import assert_sound


def event(*users, name="login", at=None, **headers):
    return f"/events/{name}", {"events": [{"user": user, "at": at} for user in users]}, headers


def members(name, **body):
    return f"/tags/{name}/members", body, {}


def gift(key, user, amount=1, **headers):
    sent = {"type": "gift", "id": key, "user": user, "amount": amount}
    return "/rooms/live/events", {"events": [sent]}, headers


def keyed(key):
    return {"Idempotency-Key": key}


@pytest.fixture
def together(api, monkeypatch):
    """Lines requests up behind the lock, and gives their responses. A function runs in between."""
    api.ok("POST", "/count", {"query": "ALL"})  # A token's first use is a write too.
    monkeypatch.setattr(group_commit, "GROUP_SECONDS", 600)

    def post(route, body, headers):
        with closing(connection):
            return Api(Client(raise_request_exception=False), api.token)(
                "POST", route, body, **headers
            )

    def send(*steps):
        calls = []
        with ThreadPoolExecutor(len(steps)) as pool, lock.thread_queue.turn():
            for step in steps:
                if callable(step):
                    with monkeypatch.context() as patch:  # As another process would.
                        patch.setattr(lock.thread_queue, "turn", lambda: nullcontext(list))
                        step()
                else:
                    calls.append(pool.submit(post, *step))
                    wait_for(lambda: group_commit.waiting() == len(calls))
        return [call.result() for call in calls]

    return send


def calls_of(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or real(*given))
    return calls


def statuses(responses):
    return [response.status_code for response in responses]


def test_events_share_one_commit_and_one_merge(together, api, monkeypatch):
    api.ok("POST", *event(7)[:2])
    commits = calls_of(monkeypatch, BaseDatabaseWrapper, "commit")
    merges = calls_of(monkeypatch, Writer, "merge")
    responses = together(
        event(1, "ann@x.org", 1),
        event("Ann@X.org", 7, **keyed("a")),
        event(),
        event(1, name="Paid"),
        event(1, at="2024-03-01T12:00:00"),
        event(3_900_000_001, 1, name="PAID", **keyed("b")),
    )
    assert (len(commits), len(merges)) == (1, 1)
    answers = [response.json() for response in responses]
    firsts = [[True, True, False], [False, False], [], [True], [True], [True, False]]
    assert [answer["first"] for answer in answers] == firsts
    changes = list(Change.objects.order_by("pk"))[1:]
    assert answers.pop(2)["change"] is None
    assert [answer["change"] for answer in answers] == [change.pk for change in changes]
    assert [change.users for change in changes] == [2, 2, 1, 1, 2]
    assert [change.details["name"] for change in changes[2:]] == ["Paid", "login", "PAID"]
    assert (who("did(login)"), count("did(paid)")) == (["1", "7", "ann@x.org"], 2)
    assert_sound()


def test_each_kind_keeps_its_own_change_answer_and_undo(together, monkeypatch):
    commits = calls_of(monkeypatch, BaseDatabaseWrapper, "commit")
    first, given, second, again, other = together(
        members("vip", add=[1, "ann"]),
        gift("g", "bob", 5),
        members("vip", add=["ann", 2], remove=[1]),
        gift("g", "bob", 5),
        gift("g", "bob", 6, **{"Accept-Language": "zh-hans"}),
    )
    assert len(commits) == 1
    assert (first.json()["added"], second.json()["added"], second.json()["removed"]) == (2, 1, 1)
    assert (given.json()["accepted"], again.json()["duplicates"]) == (1, 1)
    assert "came before" not in other.json()["rejected"][0]["error"]
    undo.undo(ADMIN, second.json()["change"])
    assert who("vip") == ["1", "ann"]
    assert_sound()


def test_a_key_is_honoured_within_a_group_and_after_it(together, api):
    one, two = event(1, **keyed("k")), event(2, **keyed("k"))
    refused, retried = event(3, at="2199-01-01T00:00", **keyed("r")), event(3, **keyed("r"))
    responses = together(one, one, two, refused, retried)
    assert statuses(responses) == [200, 200, 409, 400, 200]
    assert responses[0].json() == responses[1].json() == together(event(4), one)[1].json()
    assert (who("did(login)"), Receipt.objects.count()) == (["1", "3", "4"], 2)


def test_a_write_that_is_refused_or_fails_takes_no_other_with_it(together, monkeypatch):
    def breaking(actor, name, *more, **options):
        outcome = edit_members(actor, name, *more, **options)
        if name == "broken":
            execute("SELECT * FROM no_such_table")
        return outcome

    edit_members = tagging.edit_members
    monkeypatch.setattr(tagging, "edit_members", breaking)
    responses = together(
        event("ann"),
        event("lost", at="2199-01-01T00:00"),
        members("broken", add=["gone"]),
        members("vip", add=[1], remove=[1]),
        members("vip", add=["bob"]),
        event("cy"),
    )
    assert [min(status, 500) for status in statuses(responses)] == [200, 400, 500, 400, 200, 200]
    assert (who("did(login)"), who("vip")) == (["ann", "cy"], ["bob"])
    assert (Identifier.objects.count(), Change.objects.count(), Tag.objects.count()) == (3, 3, 1)
    assert_sound()


def fail_to_commit(monkeypatch):
    def full(_connection):
        raise OperationalError("database or disk is full")

    monkeypatch.setattr(BaseDatabaseWrapper, "commit", full)


def lose_the_transaction(monkeypatch):
    def full(*_arguments, **_options):
        connection.connection.rollback()  # As SQLite does on a full disk.
        raise OperationalError("database or disk is full")

    monkeypatch.setattr(tagging, "edit_members", full)


@pytest.mark.parametrize("fault", [fail_to_commit, lose_the_transaction])
def test_nothing_is_acknowledged_unless_it_is_committed(together, monkeypatch, fault):
    requests = event(1, **keyed("k")), gift("g", 3), members("vip", add=[2])
    with monkeypatch.context() as patch:
        fault(patch)
        assert statuses(together(*requests)) == [503] * 3
    assert (count("ALL"), Change.objects.count(), Receipt.objects.count()) == (0, 0, 0)
    assert statuses(together(*requests)) == [200] * 3


def test_a_slow_group_leaves_the_rest_to_the_next(together, monkeypatch):
    monkeypatch.setattr(group_commit, "GROUP_SECONDS", -1)
    commits = calls_of(monkeypatch, BaseDatabaseWrapper, "commit")
    assert statuses(together(*(members("vip", add=[n]) for n in range(3)))) == [200] * 3
    assert (len(commits), count("vip")) == (3, 3)


@pytest.mark.parametrize(
    "write", [event, lambda user: members("paid", add=[user]), lambda user: gift(f"g{user}", user)]
)
def test_only_a_write_that_began_after_an_erasure_brings_its_user_back(together, write):
    tag("optout", "ann", "bob", 3)
    suppression.mark(ADMIN, Tag.objects.get(), True)
    together(write("ann"), write(3), lambda: bitsift("erase", "ann", "bob", 3), write("bob"))
    assert who("ALL") == who("optout") == ["bob"] and Identifier.objects.count() == 1
    assert {*Standing.objects.values_list("user_id", flat=True)} <= {"bob"}
