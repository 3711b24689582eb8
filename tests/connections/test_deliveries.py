"""Whom deliveries send, once, and whom they leave out."""

import json
from collections import Counter
from datetime import timedelta

import pyarrow.parquet
import pytest
from django.core.management import CommandError
from django.utils import timezone

from accounts.models import Token
from connections import scheduler
from connections.deliveries import payloads, sending
from connections.models import Delivery, Run
from connections.systems import base
from tags.events import sendings
from tags.store import days
from tests.connections.helpers import lines, run, stops, untag
from tests.helpers import bitsift, count, give, tag, who, write_texts
from tests.tags.exports import pages

SENT = "times(bitsift_sent[delivery = welcome])"


@pytest.fixture(autouse=True)
def users(api):
    tag("vip", 1, 2, 3)
    tag("quiet", 9)
    api.ok("PATCH", "/tags/quiet", {"suppress": True})


def retire_all_but(outside, *kept):
    (path := outside / "all.txt").write_text("\n".join(map(str, ["id", *kept])))
    bitsift("import", path, "--retire-absent")


def test_a_message_is_signed_and_has_the_columns(hook, deliver):
    write_texts(1, email="a@example.com")
    give(1, spend=5)
    deliver(columns=["Email", "spend", "vip"], send="all")
    run("welcome")
    [message] = hook.taken
    assert (message.type, message.data["delivery"]) == ("audience.members", "welcome")
    assert message.data["users"][:2] == [
        {"id": "1", "Email": "a@example.com", "spend": "5", "vip": True},
        {"id": "2", "Email": None, "spend": None, "vip": True},
    ]


def test_each_entrant_goes_once_for_each_time_they_enter(hook, deliver):
    tag("quiet", 2)
    deliver()
    assert run("welcome") == {"matched": 3, "suppressed": 1, "sent": 2}
    untag("vip", 1)
    assert run("welcome") == {"matched": 1, "suppressed": 1}
    tag("vip", 1, "ann")
    untag("quiet", 2)
    run("welcome")
    assert (hook.users(), who(f"{SENT} = 2")) == (["1", "3", "1", "2", "ann"], ["1"])


def test_without_backfill_only_later_entrants_go(api, hook, deliver):
    deliver(backfill=False)
    assert run("welcome") == {}
    tag("vip", 4)
    run("welcome")
    tag("other", 4, 5)
    api.ok("PUT", "/segments/other", {"query": "other"})
    deliver(backfill=False, segment="other")
    assert (run("welcome"), hook.users()) == ({}, ["4"])


def test_each_delivery_has_its_own_memory_and_batches(hook, deliver):
    tag("vip", *range(10, 2208))
    deliver()
    deliver("other")
    run("welcome", "other")
    assert [len(each.data["users"]) for each in hook.taken] == [1000, 1000, 201] * 2
    assert len({each.id for each in hook.taken}) == 6


def test_changes_mirror_a_list(hook, deliver, outside):
    for user in (1, 2, 3):
        write_texts(user, email=f"{user}@example.com")
        give(user, plan="pro")
    asked = {"send": "changes", "columns": ["email", "plan"]}
    deliver(**asked)
    deliver("file", connection="drop", path="{run}.csv", **asked)
    run("welcome", "file")
    untag("vip", 1)
    tag("quiet", 2)
    tag("vip", 4)
    retire_all_but(outside, 1, 2, 4)
    assert run("welcome", "file") == {"matched": 1, "sent": 1, "left": 3}
    assert hook.taken[1].data["users"] == [
        {"id": "1", "email": "1@example.com", "plan": "pro"},
        {"id": "2", "email": "2@example.com"},
        {"id": "3", "email": "3@example.com"},
    ]
    assert lines(outside / "2.csv") == [
        "user_id,email,plan,change",
        *("1,1@example.com,pro,left", "2,2@example.com,,left", "3,3@example.com,,left"),
        "4,,,entered",
    ]
    assert (run("welcome"), count("did(bitsift_sent)")) == ({"matched": 1, "suppressed": 1}, 0)


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "xlsx", "txt", "roaring"])
def test_a_file_has_the_format_of_its_name(deliver, outside, ending):
    more = (
        {"variants": {"a": 1}, "send": "changes"} if ending in ("parquet", "jsonl", "xlsx") else {}
    )
    deliver(connection="drop", path=f"in/{{date}}-{{run}}.{ending}", **more)
    run("welcome")
    run("welcome")
    first, empty = (outside / f"in/{days.today()}-{n}.{ending}" for n in (1, 2))
    bitsift("import", first, "--tag", "back", *["--format", ending] * (ending == "roaring"))
    assert (who("back"), empty.exists()) == (["1", "2", "3"], True)
    if ending == "parquet":
        assert pyarrow.parquet.read_schema(empty) == pyarrow.parquet.read_schema(first)


@pytest.mark.parametrize(
    "body",
    [
        {"backfill": None},
        {"segment": "missing"},
        {"columns": ["missing"]},
        {"path": "a.csv"},
        {"holdout": 100},
        {"variants": {"a": 0}},
        {"channel": "e-mail"},
        {"tag": "quiet"},
        {"segment": None, "tag": "vip"},
        *({"connection": "drop", "path": p} for p in ("a.csv", "../{run}", "/{run}", "{day}{run}")),
        {"connection": "drop", "format": "roaring", "columns": ["vip"]},
    ],
)
def test_what_cannot_work_is_refused(api, hook, deliver, body):
    deliver(channel="email")
    usual = {"segment": "welcome", "connection": "hook", "send": "entered", "backfill": True}
    api.refused(400, "PUT", "/deliveries/other", usual | body)


def test_a_retry_has_the_same_id_and_lacks_whoever_has_since_opted_out(hook, deliver):
    tag("vip", 4)

    def fail():
        tag("quiet", 2)
        bitsift("erase", 3)
        return 500

    hook.script = [fail, "lose"]
    deliver()
    assert run("welcome") == {"matched": 4, "suppressed": 2, "sent": 2}
    assert [len(each.data["users"]) for each in hook.attempts] == [4, 2, 2]
    assert (len({each.id for each in hook.attempts}), who(f"{SENT} = 1")) == (1, ["1", "4"])
    untag("quiet", 2)
    run("welcome")
    assert hook.users() == ["1", "4", "2"]


@pytest.mark.parametrize("send", ["entered", "changes"])
def test_someone_who_may_have_arrived_is_not_sent_anew(hook, deliver, send):
    hook.script = [lambda: tag("quiet", 2) and "lose"]
    deliver(send=send)
    run("welcome")
    if send == "entered":
        untag("quiet", 2)
    run("welcome")
    assert (hook.users(), hook.users("left")) == (["1", "3"], ["2"] * (send == "changes"))


def test_suppression_is_checked_for_each_batch(hook, deliver, monkeypatch):
    monkeypatch.setattr(sending, "BATCH_USERS", 1)
    hook.script = [lambda: tag("quiet", 2) and 200]
    deliver()
    assert (run("welcome")["suppressed"], hook.users()) == (1, ["1", "3"])


def test_an_opt_out_while_a_file_is_made_is_not_in_it(deliver, outside, monkeypatch):
    write = payloads.write
    monkeypatch.setattr(payloads, "write", lambda *given: (write(*given), tag("quiet", 2)))
    deliver(connection="drop")
    run("welcome")
    assert lines(outside / "welcome-1.csv") == ["user_id", "1", "3"]


def test_a_receiver_that_hangs_is_tried_again(hook, deliver, monkeypatch):
    monkeypatch.setattr(base, "SECONDS_TO_ANSWER", 0.2)
    hook.script = ["hang"]
    deliver()
    assert (run("welcome")["sent"], len(hook.attempts) > 1, hook.users()) == (
        3,
        True,
        ["1", "2", "3"],
    )


def test_a_failed_run_waits_as_long_as_it_is_told_to(api, hook, deliver):
    hook.script = [(429, {"retry-after": "120"})]
    deliver(schedule="* * * * *")
    assert "429" in stops("welcome")
    [shown] = api.ok("GET", "/deliveries/welcome/runs")["runs"]
    assert (shown["state"], shown["owed"], shown["sent"]) == ("failed", 3, 0)
    assert Run.objects.get().retry_at > timezone.now() + timedelta(seconds=100)
    Delivery.objects.update(next_at=timezone.now())
    scheduler.ask_due()
    assert Run.objects.get().state == "failed"
    Run.objects.update(retry_at=timezone.now())
    scheduler.ask_due()
    assert Run.objects.get().state == "waiting"


def test_a_run_that_is_asked_for_again_is_as_patient_as_at_first(hook, deliver):
    hook.script = [(503, {"retry-after": "120"}), 500, 500]
    deliver()
    stops("welcome")
    Run.objects.update(failures=15)
    run("welcome")
    assert (len(hook.attempts), hook.users()) == (4, ["1", "2", "3"])


@pytest.mark.parametrize(("send", "later"), [("entered", ["4"]), ("all", [])])
def test_what_is_owed_goes_first_and_once(hook, deliver, impatient, send, later):
    hook.script = [500]
    deliver(send=send)
    stops("welcome")
    tag("vip", 4)
    run("welcome")
    assert hook.users("members" if send == "all" else send) == ["1", "2", "3", *later]
    assert hook.attempts[0].id == hook.attempts[1].id


@pytest.mark.parametrize(("fault", "again"), [(500, ["1", "2", "3"]), ("lose", [])])
def test_giving_up_keeps_those_who_were_not_sent(api, hook, deliver, impatient, fault, again):
    hook.script = [fault]
    deliver()
    stops("welcome")
    api.refused(
        409,
        "PUT",
        "/deliveries/welcome",
        {"segment": "welcome", "connection": "hook", "send": "all"},
    )
    api.ok("POST", f"/deliveries/welcome/runs/{Run.objects.get().pk}/cancel")
    hook.taken.clear()
    run("welcome")
    assert hook.users() == again


def test_it_stops_when_its_owner_may_no_longer_export(api_as, hook, deliver, monkeypatch):
    monkeypatch.setattr(sending, "BATCH_USERS", 1)
    body = deliver()
    body = {name: body[name] for name in ("segment", "connection", "send", "backfill")}
    api_as("operator", may_export=True).ok("PUT", "/deliveries/welcome", body)
    hook.script = [lambda: Token.objects.filter(role="operator").update(may_export=False) and 200]
    assert ("may no longer export" in stops("welcome"), hook.users()) == (True, ["1"])
    assert Run.objects.get().retry_at is None
    deliver()
    run("welcome")
    assert hook.users() == ["1", "2", "3"]


def test_an_entrant_over_the_cap_waits(api, hook, deliver, monkeypatch):
    api.ok("PUT", "/channels/email", {"cap": 1, "days": 2})
    tag("first", 1)
    deliver(channel="Email", priority=2)
    deliver("gift", "first", channel="email", priority=1)
    assert run("gift", "welcome") == {"matched": 3, "capped": 1, "sent": 2}
    assert api.ok("GET", "/deliveries/welcome/users/1")["last_run"] == "capped"
    now = timezone.now()
    for later, counts in ((1, {"capped": 1}), (2, {"sent": 1})):
        monkeypatch.setattr(timezone, "now", lambda later=later: now + timedelta(days=later))
        monkeypatch.setattr(hook.RequestHandlerClass, "do_POST", lambda self: self._answer(200))
        assert run("welcome") == {"matched": 1, **counts}


def test_what_is_owed_counts_towards_the_cap(api, hook, deliver, impatient):
    api.ok("PUT", "/channels/email", {"cap": 2, "days": 1})
    for name in "abc":
        deliver(name, channel="email")
    hook.script = [200, 500]
    stops("a", "b")
    assert (run("c"), run("b")) == ({"matched": 3, "capped": 3}, {})
    assert count("times(bitsift_sent[channel = email]) = 2") == 3


def test_an_opt_out_of_one_channel(api, hook, deliver):
    tag("no_email", 1)
    api.ok("PATCH", "/tags/no_email", {"suppress": True, "channels": ["email"]})
    for channel, users in (("email", "2 3"), ("sms", "1 2 3"), ("", "2 3")):
        deliver(f"by {channel}".strip(), channel=channel or None)
        assert run(f"by {channel}")["sent"] == len(users.split())
    assert api.ok("GET", "/deliveries/by/users/1")["suppressed_by"] == ["no_email"]
    with pytest.raises(CommandError, match="there is “email”"):
        bitsift("export", "vip", "--channel", "emial")
    api.refused(409, "DELETE", "/channels/email")
    api.ok("PATCH", "/tags/no_email", {"suppress": True})
    assert api.ok("GET", "/deliveries/by sms/users/1")["suppressed_by"] == ["no_email"]


def test_an_export_for_a_channel(api, admin, outside):
    tag("no_email", 1)
    api.ok("PATCH", "/tags/no_email", {"suppress": True, "channels": ["email"]})
    for channel, users in (("email", "2 3"), ("sms", "1 2 3"), ("", "2 3")):
        bitsift("export", "vip", "--channel", channel, "--output", outside / "a.txt")
        assert lines(outside / "a.txt") == users.split()
        dialog = pages.Dialog(admin, f"q=vip&channel={channel}")
        assert "channel=push" in dialog.page.text
        assert dialog.page.context["sizes"][0].exportable == len(users.split())
        export = dialog.export(format="txt")
        assert pages.lines(export) == pages.again(admin, export) == users.split()


def test_a_block_list_gets_the_suppressed(api, api_as, hook, outside):
    write_texts(9, email="a@example.com")
    retire_all_but(outside, 1)
    body = {"tag": "quiet", "connection": "hook", "send": "changes", "backfill": True}
    api_as("operator", may_export=True).refused(403, "PUT", "/deliveries/block", body)
    api.refused(400, "PUT", "/deliveries/block", body | {"columns": ["vip"]})
    api.ok("PUT", "/deliveries/block", body | {"columns": ["email"]})
    run("block")
    assert hook.taken[0].data["users"] == [{"id": "9", "email": "a@example.com"}]
    assert count("did(bitsift_sent)") == 0


@pytest.mark.parametrize("most_appended", [0, 5000], ids=["merged", "appended"])
def test_lots_depend_only_on_the_id_and_the_delivery(
    hook, deliver, outside, monkeypatch, most_appended
):
    monkeypatch.setattr(sendings, "MOST_APPENDED", most_appended)
    tag("vip", *range(10, 1000), *(f"u{n}" for n in range(1007)))
    deliver(send="all", holdout=20, variants={"b": 1, "a": 3})
    counts = run("welcome")
    first = {user["id"]: user["variant"] for each in hook.taken for user in each.data["users"]}
    assert 340 < counts["held_out"] == 2000 - len(first) == count("did(bitsift_held_out)") < 460
    assert 0.7 < Counter(first.values())["a"] / len(first) < 0.8
    assert {*who("did(bitsift_sent[variant = b])")} == {u for u, v in first.items() if v == "b"}
    untag("vip", *range(500))
    deliver(send="all", holdout=20, variants={"a": 3, "b": 1}, connection="drop", path="a.jsonl")
    run("welcome")
    again = {row["user_id"]: row["variant"] for row in map(json.loads, lines(outside / "a.jsonl"))}
    assert again == {u: v for u, v in first.items() if u[0] == "u" or int(u) >= 500}


def test_only_deliveries_write_their_events(api, hook, deliver, outside):
    deliver()
    api.ok("POST", "/count", {"query": "NOT did(bitsift_sent[delivery = welcome])"})
    api.refused(400, "POST", "/count", {"query": "NOT did(bitsift_sent[delivery = welcom])"})
    api.refused(400, "POST", "/events/Bitsift_Sent", {"events": [{"user": 1}]})
    api.refused(400, "DELETE", "/events/bitsift_sent/properties/channel")
    (path := outside / "a.csv").write_text("id,event,day\n1,bitsift_held_out,2024-03-01\n")
    with pytest.raises(CommandError, match="Bitsift's own"):
        bitsift("import", path, "--event-column", "event")


def test_what_a_delivery_needs_cannot_be_deleted(api, hook, deliver):
    tag("extra", 1)
    deliver(columns=["extra"])
    for route in ("/segments/welcome", "/tags/extra", "/connections/hook"):
        assert "“welcome”" in api.refused(409, "DELETE", route)
    run("welcome")
    api.ok("DELETE", "/deliveries/welcome")
    api.ok("DELETE", "/segments/welcome")
    assert (count(f"{SENT} = 1"), bitsift("verify") != "") == (3, True)


def test_a_preview_sends_and_remembers_nothing(api, hook, deliver):
    tag("quiet", 1)
    deliver()
    shown = api.ok("GET", "/deliveries/welcome/preview")
    assert (shown["matched"], shown["suppressed"], shown["sent"], hook.attempts) == (3, 1, 2, [])
    run("welcome")
    assert json.loads(shown["sample"])["data"] == hook.taken[0].data
    fates = [api.ok("GET", f"/deliveries/welcome/users/{user}") for user in (1, 2, "ann")]
    assert [(each["last_run"], each["next_run"]) for each in fates] == [
        ("suppressed", "suppressed"),
        ("sent", "already_sent"),
        (None, "not_matched"),
    ]


def test_results_count_from_each_users_own_time(api, hook, deliver):
    def buy(users, amount, at):
        sent = [{"user": u, "at": at.isoformat(), "properties": {"amount": amount}} for u in users]
        api.ok("POST", "/events/buy", {"events": sent})

    tag("vip", *range(10, 100))
    deliver(holdout=30)
    run("welcome")
    early = who("did(bitsift_sent)")
    buy([*early[:10], *range(100, 200)], 5, timezone.now())  # Before the later ones are sent.
    buy(early[:20], 100, timezone.now() + timedelta(hours=25))
    tag("vip", *range(100, 200))
    run("welcome")
    buy(who("did(bitsift_held_out)")[-2:], 1, timezone.now())
    held, sent = api.ok("GET", "/deliveries/welcome/result?event=buy&sum=amount&days=1")["groups"]
    assert (held["held_out"], held["reached"], sent["reached"]) == (True, 2, 10)
    assert (held["users"] + sent["users"], sent["mean"]) == (193, 50 / sent["users"])
    assert sent["mean_interval"][0] < sent["mean"] - held["mean"] < sent["mean_interval"][1]
    assert api.ok("GET", "/deliveries/welcome/result?event=buy")["groups"][1]["reached"] == 20
