import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.db import OperationalError, connection
from django.test import Client
from django.utils import timezone

from config.api import api as routes
from core import stored_data
from tags.models import Receipt
from tags.store import days, ids
from tests.helpers import Api, bitsift, count, who

CHECK_IN = ("POST", "/events/checkin", {"events": [{"user": 1}]})


def at_once(api, times, *request, **headers):
    barrier = threading.Barrier(times)

    def call(_):
        barrier.wait()
        try:
            return Api(Client(), api.token).ok(*request, **headers)
        finally:
            connection.close()

    with ThreadPoolExecutor(times) as pool:
        return list(pool.map(call, range(times)))


@pytest.mark.parametrize("user", [1, "new@example.com"])
def test_fifty_simultaneous_check_ins_have_one_first(api, user):
    answers = at_once(api, 50, "POST", "/events/checkin", {"events": [{"user": user}]})
    assert sorted(answer["first"] for answer in answers) == [[False]] * 49 + [[True]]


def test_simultaneous_retries_get_one_answer(api):
    answers = at_once(api, 10, *CHECK_IN, **{"Idempotency-Key": "k"})
    assert answers == [{"first": [True], "change": answers[0]["change"]}] * 10


def test_a_key_belongs_to_one_request_and_one_token_for_a_day(api, api_as):
    key = {"Idempotency-Key": "k"}
    api.refused(400, "POST", "/events/checkin", {"events": [{"user": ""}]}, **key)
    assert api.ok(*CHECK_IN, **key)["first"] == [True]
    assert api_as("app").ok(*CHECK_IN, **key)["first"] == [False]
    api.refused(409, "POST", "/events/checkin", {"events": [{"user": 2}]}, **key)
    api.refused(409, "POST", "/events/other", CHECK_IN[2], **key)
    Receipt.objects.update(at=timezone.now() - timedelta(hours=25))
    assert api.ok(*CHECK_IN, **key)["first"] == [False]
    stored_data.expire()
    assert Receipt.objects.count() == 1


def test_a_retried_write_is_not_done_again_and_a_count_is_never_stored(api):
    key = {"Idempotency-Key": "k"}
    first = api.ok("POST", "/tags/vip/members", {"add": [1]}, **key)
    assert api.ok("POST", "/count", {"query": "vip"}, **key)["count"] == 1
    api.ok("POST", "/tags/vip/members", {"remove": [1]})
    assert api.ok("POST", "/tags/vip/members", {"add": [1]}, **key) == first
    assert api.ok("POST", "/count", {"query": "vip"}, **key)["count"] == 0


def test_every_write_takes_a_key():
    reads = {"/count", "/check", "/members", "/explain", "/profile", "/lookup"}
    unguarded = {
        path
        for _, router in routes._routers
        for path, view in router.path_operations.items()
        for operation in view.operations
        if operation.methods != ["GET"] and not hasattr(operation.view_func, "is_write")
    }
    assert unguarded == reads | {"/connections/{escaped:name}/test"}


def test_one_users_days(api):
    def ago(n):
        return str(days.today() - timedelta(n))

    sent = [{"user": "a/b", "at": f"{ago(n)}T12:00:00"} for n in (9, 8, 7, 2, 1, -1)]
    api.ok("POST", "/events/log%2Fin", {"events": sent})
    route = "/events/log%2Fin/users/a%2Fb"
    assert api.ok("GET", f"{route}?from={ago(8)}&to={ago(2)}") == {
        "days": 3,
        "first": ago(8),
        "latest": ago(2),
        "longest_streak": 2,
        "current_streak": 2,
    }
    assert api.ok("GET", f"{route}?to=2000-01-01")["first"] is None
    assert "from" in api.refused(400, "GET", f"{route}?from=soon")
    api.refused(404, "GET", "/events/log%2Fin/users/nobody")
    api.refused(404, "GET", "/events/logout/users/a%2Fb")


@pytest.mark.parametrize(
    "at", ["soon", 1700000000, "2024-02-30T00:00", "0024-03-01", "0001-01-01T00:00+05:00"]
)
def test_a_bad_time_stops_the_batch(api, at):
    api.refused(400, "POST", "/events/login", {"events": [{"user": 1}, {"user": 2, "at": at}]})
    assert count("ALL") == 0


def test_the_first_event_fixes_the_time_zone(api, settings):
    settings.BITSIFT_TIME_ZONE = "Asia/Shanghai"
    api.ok("POST", "/events/login", {"events": [{"user": 1, "at": "2024-03-09T16:00:00Z"}]})
    settings.BITSIFT_TIME_ZONE = "Europe/Paris"
    with pytest.raises(CommandError, match="cut into days in Asia/Shanghai"):
        bitsift("count", "ALL")
    settings.BITSIFT_TIME_ZONE = ""
    api.ok("POST", "/events/login", {"events": [{"user": 2, "at": "2024-03-09T16:00:00Z"}]})
    assert who("did(login, 2024-03-10)") == ["1", "2"]


def test_a_large_keyed_write_holds_the_lock_only_from_its_change_on(api, monkeypatch):
    assign, open_afterwards = ids.assign, []

    def watched(*arguments, **more):
        positions = assign(*arguments, **more)
        open_afterwards.append(connection.in_atomic_block)
        return positions

    monkeypatch.setattr(ids, "assign", watched)
    users = [f"user-{n}" for n in range(1000)]
    api.ok("POST", "/tags/vip/members", {"add": users}, **{"Idempotency-Key": "a"})
    events = [{"user": f"other-{user}"} for user in users]
    api.ok("POST", "/events/seen", {"events": events}, **{"Idempotency-Key": "b"})
    assert open_afterwards and not any(open_afterwards)


@pytest.mark.parametrize("size", [1, 1000])
def test_a_write_whose_answer_cannot_be_kept_is_not_made(api, size):
    def full(execute, sql, *rest):
        if sql.startswith("INSERT INTO tags_receipt"):
            raise OperationalError("database or disk is full")
        return execute(sql, *rest)

    request = ("POST", "/events/checkin", {"events": [{"user": n} for n in range(size)]})
    with connection.execute_wrapper(full):
        api.refused(503, *request, **{"Idempotency-Key": "k"})
    for _ in range(2):
        assert api.ok(*request, **{"Idempotency-Key": "k"})["first"] == [True] * size


def test_simultaneous_retries_of_a_deletion_all_succeed(api):
    api.ok("POST", "/tags/vip/members", {"add": [1]})
    answers = at_once(api, 10, "DELETE", "/tags/vip", **{"Idempotency-Key": "k"})
    assert answers == [{"change": answers[0]["change"]}] * 10
