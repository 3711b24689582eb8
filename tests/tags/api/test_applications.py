"""What an application asks on each of its requests."""

from functools import partial
from urllib.parse import quote

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts import tokens
from accounts.models import Token
from tags.bitmaps.bits import SPAN
from tags.models import Segment
from tags.query import compiler
from tags.segments import saved
from tags.store.id_ranges import DENSE
from tags.store.lock import writing
from tests.helpers import ADMIN, give, tag
from tests.strategies import SCATTERED_IDS
from tests.tags.measures import keep_only
from tests.tags.store.test_concurrency import in_threads


@pytest.fixture
def app(api_as):
    return api_as("app")


def segments(app, user):
    return app.ok("GET", f"/users/{quote(str(user), safe='')}/segments")["segments"]


def test_a_users_segments_are_those_that_check_finds(app):
    tag("vip", 1, "a/b", "Ann@example.com")
    tag("paid", 1, 2)
    give(2, city="Paris", spend=40)
    queries = {
        "Vip": "vip",
        "Paid": "paid",
        "Either": "segment(Vip) XOR segment(Paid)",
        "Rest": "NOT vip",
        "Big": "city = Paris AND spend BETWEEN 30 AND 50",
        "Nobody": "vip AND NOT vip",
    }
    for name, query in queries.items():
        saved.put(ADMIN, name, query)
    expected = {
        1: ["Paid", "Vip"],
        2: ["Big", "Either", "Paid", "Rest"],
        "a/b": ["Either", "Vip"],
        "ann@example.com": ["Either", "Vip"],
        3: [],
        "nobody": [],
    }
    assert {user: segments(app, user) for user in expected} == expected
    for name in queries:
        body = {"query": f"segment({name})", "ids": list(expected)}
        assert app.ok("POST", "/check", body)["members"] == [name in s for s in expected.values()]
    keep_only(1)
    assert segments(app, 2) == []
    assert "control character" in app.refused(400, "GET", "/users/a%0Ab/segments")


def test_one_id_is_found_as_in_a_batch(app):
    known = [*SCATTERED_IDS, "7", "07", "Ann@example.com", "9007199254740993"]
    tag("vip", *known)
    tag("vip", *range(5 * SPAN, 5 * SPAN + DENSE))
    known += [str(5 * SPAN), "\u200b7", f"{known[0]}\u200b", "ANN@example.com"]
    unknown = ["8", "007", "3900000002", str(6 * SPAN - 1), "bob"]
    expected = [True] * len(known) + [False] * len(unknown)
    ask = partial(app.ok, "POST", "/check")
    assert ask({"query": "vip", "ids": known + unknown})["members"] == expected
    assert [
        ask({"query": "vip", "ids": [one]})["members"][0] for one in known + unknown
    ] == expected


def test_a_segment_that_no_longer_works_is_refused_by_name(app, admin):
    tag("vip", 1)
    saved.put(ADMIN, "Fine", "vip")
    saved.put(ADMIN, "Broken", "vip")
    Segment.objects.filter(name="Broken").update(query="gone")
    app.refused(400, "POST", "/check", {"query": "segment(Broken)", "ids": [1]})
    error = app.refused(400, "GET", "/users/1/segments")
    assert "“Broken”" in error and "“gone”" in error
    page = admin.get("/users/?id=1")
    assert page.status_code == 200 and error in page.text and "Add tag" in page.text
    saved.put(ADMIN, "Broken", "NOT vip")
    assert segments(app, 1) == ["Fine"]


def test_segments_may_together_be_larger_than_one_query(app, monkeypatch):
    monkeypatch.setattr(compiler, "MAX_STEPS", 10)
    for number in range(12):
        tag(f"t{number}", number % 2)
        saved.put(ADMIN, f"S{number:02}", f"t{number}")
    assert segments(app, 1) == [f"S{number:02}" for number in range(1, 12, 2)]


@pytest.mark.parametrize("users", [[1, 2, 3], ["ann", "bob", "cy"]])
def test_statements_are_few_while_others_write(app, users):
    tag("vip", *users[:2])
    for number in range(20):
        saved.put(ADMIN, f"S{number}", "vip")

    def ask(user):
        [member] = app.ok("POST", "/check", {"query": "segment(S0)", "ids": [user]})["members"]
        return member, len(segments(app, user))

    assert ask(users[0]) == (True, 20)
    tag("vip", users[2])
    assert ask(users[1]) == (True, 20)
    tag("vip", 4)
    with CaptureQueriesContext(connection) as statements:
        assert ask(users[2]) == (True, 20)
    assert len(statements) <= 2 * 3  # The token, the position and the digests.


def test_a_revoked_token_is_refused_at_once(app):
    assert segments(app, 1) == []
    tokens.revoke(Token.objects.get(), by=ADMIN)
    app.refused(401, "GET", "/users/1/segments")


def test_a_tokens_last_use_waits_for_no_writer(app, caplog):
    with writing():
        Token.objects.update(name="held")  # PostgreSQL locks only rows.
        assert in_threads(lambda: segments(app, 1)) == [[]]
    assert Token.objects.get().last_used_at is None and not caplog.records
    segments(app, 1)
    assert Token.objects.get().last_used_at
    if connection.vendor == "sqlite":
        assert connection.cursor().execute("PRAGMA busy_timeout").fetchone()[0] > 0
