"""`identify` messages: what they set, their order, and opt-outs."""

from datetime import timedelta
from itertools import permutations

import pytest
from django.utils import timezone

from tags.catalogue import suppression, tagging
from tags.erasure import requests
from tags.history import undo
from tags.models import Attribute, Change, Identified, Installation, Tag
from tags.tracking import traits
from tags.users import records
from tests.helpers import ADMIN, count, declare, retire_all_but, tag, who, write_texts
from tests.tags.tracking.conftest import Sender


def identify(user="u1", second=0, key=None, **given):
    at = f"2024-03-01T12:00:{second:02}Z"
    message = key or f"{user}-{second}-{given}"
    return {"type": "identify", "userId": user, "timestamp": at, "messageId": message} | {
        "traits": given
    }


def now(message):
    return message | {"timestamp": (timezone.now() + timedelta(milliseconds=1)).isoformat()}


def held(user="u1"):
    profile = records.profile(user)
    return {t.name: True for t in profile.tags} | {a.name: v for a, v in profile.attributes}


@pytest.fixture
def opt_outs(store):
    tag("unsubscribed")
    suppression.mark(ADMIN, Tag.objects.get(), True)


def test_what_traits_become(send):
    Installation.objects.update(event_zone="America/New_York")
    given = {"vip": True, "trial": False, "plan": "pro", "logins": 5, "email": "a@example.org"}
    given |= {"address": {"city": "Oslo"}, "likes": ["x"], "id": "u1", "gone": None}
    given |= {"birthday": "1990-05-01T00:00:00.000Z", "createdAt": "2024-03-01T02:00:00Z"}
    assert send(identify(**given)) == (1, 0, 0)
    assert held() == {
        **{"vip": True, "plan": "pro", "logins": "5", "email": "a@example.org"},
        **{"address.city": "Oslo", "likes": '["x"]'},
        **{"birthday": "1990-05-01", "createdAt": "2024-02-29"},
    }
    assert [each.name for each in Attribute.objects.all() if each.is_private] == ["email"]
    assert who("logins > 4 AND NOT trial AND birthday < 1991-01-01") == ["u1"]
    inside = {"context": {"traits": {"vip": None, "plan": "", "trial": "yes"}}}
    send(identify(second=1) | inside, context={"traits": {"plan": "x", "logins": 6}})
    assert who("trial AND logins = 6 AND NOT vip AND NOT plan IS SET") == ["u1"]
    undo.undo(ADMIN, Change.objects.latest("pk").pk)
    assert who("vip AND logins = 5") == ["u1"]


def test_a_bad_trait_costs_no_opt_out(send, opt_outs):
    declare(age="number", born="date")
    bad = {"age": "old", "born": "soon", "": 1, "bio": "x" * 1001, "n": 1e30, "plan": "pro"}
    many = {f"t{n}": True for n in range(traits.MOST_NEW)}
    first = identify(**bad, **many, unsubscribed="TRUE") | {"timestamp": "never"}
    assert send(first, identify("u2", unsubscribed=1), identify("u3", unsubscribed="?"))[:2] == (
        3,
        0,
    )
    assert who("unsubscribed") == ["u1", "u2"]
    assert who("plan = pro") == ["u1"]
    assert send.faults() == {
        **{("not_a_number", "age"): 1, ("not_a_date", "born"): 1, ("bad_name", ""): 1},
        **{("not_a_text", ""): 1, ("not_a_number", ""): 1, ("too_many", ""): 3},
        ("not_yes_or_no", "unsubscribed"): 1,
    }


@pytest.mark.parametrize("role", ["app", "admin"])
def test_no_message_lifts_an_opt_out(opt_outs, role):
    send = Sender(role)
    send(identify(unsubscribed=True), identify(second=1, unsubscribed=False))
    send(identify("u2", 9, unsubscribed=False))
    send(identify("u2", 1, unsubscribed=True))  # Late, and it still counts.
    for value in (False, None, "", "no", 0):
        assert send(now(identify(unsubscribed=value, plan="pro"))) == (1, 0, 1)
    assert who("unsubscribed") == ["u1", "u2"]
    assert who("plan = pro") == ["u1"]


def test_any_order_of_arrival_and_any_retry_ends_alike(send):
    for number, arrival in enumerate(permutations(range(3))):
        user = f"u{number}"
        sent = [
            identify(user, 1, newsletter=True, plan="free", city="Oslo"),
            identify(user, 2, newsletter=False, plan="pro"),
            identify(user, 3, plan=None),
        ]
        for index in arrival:
            send(sent[index])
        send(*sent[:2])
        assert held(user) == {"city": "Oslo"}


@pytest.mark.parametrize("timestamp", ["2024-03-01T12:00:00Z", None, "2150-01-01T00:00:00Z"])
def test_a_retry_is_known_where_times_say_nothing(send, timestamp):
    yes, no = (identify(newsletter=value) | {"timestamp": timestamp} for value in (True, False))
    send(yes)
    send(no)
    send(yes, identify("u2"))
    assert who("newsletter") == []
    send(now(identify(newsletter=True, key="anew")))
    assert who("newsletter") == ["u1"]


def test_a_late_message_does_not_put_back_whom_staff_took_out(send):
    tag("newsletter", "u1", "u2")
    tagging.edit_members(ADMIN, "newsletter", add=[], remove=["u1", "u2"])
    late = [identify(user, newsletter=True) for user in ("u1", "u3")]
    assert send(*late, now(identify("u2", newsletter=True))) == (3, 0, 1)
    assert who("newsletter") == ["u2", "u3"]


def test_an_opt_out_for_nobody_is_shown(send, opt_outs, admin):
    write_texts("u1", email="ann@example.org")
    lost = [identify(user, unsubscribed=True) for user in ("bo@example.org", None)]
    assert send(*lost, identify("u2", unsubscribed=True)) == (1, 2, 0)
    assert who("ALL") == ["u1", "u2"]
    shown = admin.get(f"/manage/tokens/{send.token.pk}/").text
    assert "2 opt-outs matched no user" in shown and "bo@" not in shown
    assert "opt-outs among them" in admin.get("/manage/tokens/").text


@pytest.mark.parametrize("stray", ["", "bo@example.org", "Ann@example.org"])
def test_an_opt_out_by_address_reaches_its_owners(send, opt_outs, stray):
    for user, email in {"u1": "ann", "u2": "ann", "u3": "cy"}.items():
        write_texts(user, email=f"{email}@example.org")
    if stray:
        send(identify(stray) | {"type": "track", "event": "buy"})
    for _retry in range(2):
        answer = send(identify("Ann@example.org", unsubscribed=True, plan="pro"))
        assert answer == ((1, 0, 0) if stray else (0, 1, 0))
    assert who("unsubscribed") == ["u1", "u2", *["Ann@example.org"] * bool(stray)]
    assert send.faults() == ({} if stray else {("by_contact", "unsubscribed"): 1})
    assert not stray or who("plan IS SET") == ["Ann@example.org"]


def test_an_opt_out_by_address_waits_for_its_retired_owner(send, opt_outs):
    write_texts("u1", email="ann@example.org")
    write_texts("u2", email="bo@example.org")
    retire_all_but("u2")
    send(identify("ann@example.org", unsubscribed=True))
    assert who("ALL") == ["u2"]
    tag("back", "u1")
    assert who("unsubscribed") == ["u1"]


@pytest.mark.parametrize("user", ["7", "ann", "9000000000"])
def test_only_a_later_message_brings_an_erased_user_back(send, opt_outs, user):
    send(identify(user, plan="pro"), identify("other", plan="free"))
    requests.erase(ADMIN, [user])
    assert Identified.objects.count() == 1
    track = identify(user) | {"type": "track", "event": "buy"}
    assert send(identify(user, plan="pro"), identify(user, 1, unsubscribed=True), track) == (
        0,
        3,
        0,
    )
    assert (count("ALL"), Identified.objects.count()) == (1, 1)
    assert send(now(identify(user, plan="free"))) == (1, 0, 0)
    assert held(user) == {"plan": "free", "unsubscribed": True}
