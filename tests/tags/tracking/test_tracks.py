"""Requests, and their `track` messages."""

import gzip
import json
from datetime import timedelta
from unittest.mock import patch

import pytest
from django.db import OperationalError
from django.utils import timezone

from core import stored_data
from tags.models import Event, MessageCount, Property
from tags.store import folding, properties
from tags.tracking import fates
from tests.helpers import count, who

NOON = "2024-03-01T12:00:00.000Z"


def order(user="u1", key="m1", at=NOON, **held):
    fields = {"userId": user, "messageId": key, "timestamp": at, "properties": held}
    return {"type": "track", "event": "Order Completed", **fields}


def ordered(filter=""):
    return who(f'did("Order Completed"{filter})')


def test_an_order_as_the_spec_has_it(send):
    products = [
        {"sku": f"S{n}", "category": "Games", "url": f"https://shop.test/{'p' * 99}{n}"}
        for n in range(20)
    ]
    held = {"revenue": "25.10", "order_id": 7, "gift": True, "coupon": None, "products": products}
    assert send(order(ship={"to": {"city": "Oslo"}}, tax=float("nan"), **held)) == (1, 0, 1)
    assert send(
        order(
            "u2", "m2", revenue=0.2, order_id="A-8", userId="u2", products=[{"category": "Books"}]
        )
    )
    assert who('sum("Order Completed".revenue, 2024-03) = 25.1') == ["u1"]
    assert ordered("[ship.to.city = Oslo AND gift = true AND order_id = 7]") == ["u1"]
    assert ordered('[contains(products.category, "book") AND order_id = "A-8"]') == ["u2"]
    assert ordered('[contains(products.sku, "S19")]') == ["u1"]
    assert send.faults() == {("not_a_text", "Order Completed"): 1}
    assert not Property.objects.filter(key__in=["coupon", "userid", "tax", "products.url"])


@pytest.mark.parametrize("folded", [False, True])
def test_a_retry_counts_nothing_twice(send, folded):
    first, second, page = order(total=5), order(key="m2", total=7), {"type": "page"}
    page["messageId"] = "m3"
    assert send(first, second, page, sentAt=NOON) == (2, 1, 0)
    if folded:
        folding.fold()
    assert send(first, second, page, sentAt="2024-03-01T12:00:09Z") == (2, 1, 0)
    assert send.faults() == {("other_type", "page"): 1}
    send(second, order(key="m4", total=1), first)  # Queued again, into another batch.
    assert who('times("Order Completed") = 3 AND sum("Order Completed".total) = 13') == ["u1"]


def test_without_a_message_id_each_is_new(send):
    for _ in range(2):
        send(order(key=None))
    assert who('times("Order Completed") = 2') == ["u1"]


def test_each_message_is_judged_alone(send):
    bad = {
        ("malformed", ""): [None, 3, order() | {"properties": "x"}],
        ("anonymous", ""): [order(None), order(""), order("undefined"), {"type": "identify"}],
        ("bad_user", ""): [order("x" * 256), order({"a": 1}), order(True), order("a\ud800")],
        ("bad_event", ""): [order() | {"event": name} for name in (None, " ", [], "a\0")],
        ("bad_key", ""): [order(key="k" * 256)],
        ("bad_time", ""): [order(at="yesterday"), order(at=1709294400)],
        ("far_time", ""): [order(at="2150-01-01T00:00:00Z"), order(at="1800-01-01")],
        ("other_type", "alias"): [{"type": "alias", "userId": "u1"}],
        ("other_type", ""): [{"type": "ann@example.org"}, {}],
        ("deletion", ""): [{"type": "delete", "userId": "u1"}],
    }
    every = [message for messages in bad.values() for message in messages]
    assert send(*every, order(12.0) | {"properties": []}) == (1, len(every), 0)
    assert send.faults() == {fate: len(messages) for fate, messages in bad.items()}
    assert who("ALL") == ordered() == ["12"]


def test_a_bad_property_costs_no_order(send):
    odd = {"": 1, "a\0": 1, "big": 1e30, "note": "x" * 1001, "Size": "M", "size": "L"}
    spelled = order("u3", "m3", weight="n/a") | {"event": "order completed"}
    assert send(order(weight=2), spelled, order("u2", "m2", weight=3, **odd)) == (3, 0, 6)
    assert ordered("[size = M AND weight = 3]") == ["u2"]
    wide = {f"p{n}": n for n in range(properties.MOST)}
    assert send(order("u4", "m4", **wide, weight=4)) == (1, 0, 2)
    assert ordered("[weight = 4]") == ["u4"]
    assert send.faults()["not_a_number", "order completed.weight"] == 1
    assert send.faults()["too_many", "Order Completed"] == 2
    assert (Event.objects.count(), len(ordered())) == (1, 4)


def test_times(send):
    ahead = (timezone.now() + timedelta(days=5)).isoformat()
    untimed = {"timestamp": None, "originalTimestamp": NOON}
    send(order("late") | untimed, sentAt="2024-03-01T12:00:01Z")
    send(order("piped", "m2", "2024-03-02T00:30:00+01:00") | {"originalTimestamp": ahead})
    send(order("go", "m3", "2024-03-01T12:00:00.123456789Z"), order("day", "m4", "2024-03-01"))
    send(order("fast", "m5", ahead), order("now", "m6", None), sentAt=ahead)
    assert sorted(who('did("Order Completed", 2024-03-01)')) == ["day", "go", "late", "piped"]
    assert who('did("Order Completed", last 5 minutes)') == ["fast", "now"]


def test_the_shapes_of_a_request(send):
    untyped = {"userId": "a", "event": "Order Completed"}
    asked = [
        ("track", untyped, None),
        ("track", order("b", "b") | {"writeKey": send.key}, {}),
        ("identify", order("c", "c"), {"Authorization": f"Bearer {send.key}"}),
        ("batch", [order("d", "d")], None),
        ("batch", order("e", "e"), None),
        ("import/", gzip.compress(json.dumps({"batch": [order("f", "f")]}).encode()), None),
    ]
    for route, body, headers in asked:
        assert send.post(route, body, headers).json()["accepted"] == 1
    assert ordered() == list("abcdef")


def test_refusals_are_as_clients_read_them(send):
    padded = gzip.compress(json.dumps(order() | {"writeKey": send.key}).encode() + b" " * (1 << 20))
    refused = [
        (401, order() | {"writeKey": "bs_\ud800"}, {}),
        (401, order(), {"Authorization": "Basic é"}),
        (400, b"{", None),
        (400, b"1e9999999999999999999999", None),
        (400, b"[" * 100_000, None),
        (400, {"batch": 1}, None),
        (400, padded[:-20], None),
        (413, padded, {}),
        (413, gzip.compress(bytes(11 << 20)), None),
        (413, [{}] * 10_001, None),
    ]
    for status, body, headers in refused:
        answer = send.post("batch", body, headers)
        assert (answer.status_code, answer.json()["code"]) == (status, status)
        assert answer.json()["message"]
    assert send.post("other", {}).json()["code"] == 404
    assert count("ALL") == 0
    assert send.post("batch", padded).json()["accepted"] == 1


def test_a_failed_request_leaves_nothing_and_is_retried(send):
    batch = {"batch": [order(), {"type": "identify", "userId": "u2", "messageId": "m2"}]}
    with patch.object(fates, "keep", side_effect=OperationalError("disk full")):
        assert send.post("batch", batch).status_code == 503
    assert count("ALL") == 0
    assert send(*batch["batch"]) == (2, 0, 0)
    assert who('times("Order Completed") = 1') == ["u1"]


def test_the_tokens_page(send, admin):
    page = f"/manage/tokens/{send.token.pk}/"
    assert "No messages" in admin.get(page).text
    marked = {"event": "<b>sale"}
    send(order(n=1) | marked, order(key="m2", n="ann@example.org") | marked, order(None))
    assert "1 message skipped" in admin.get("/manage/tokens/").text
    shown = admin.get(page).text
    assert "It has no userId." in shown and "&lt;b&gt;sale.n" in shown
    assert "ann@" not in shown
    MessageCount.objects.filter(skipped=True).update(day=timezone.localdate() - timedelta(30))
    stored_data.expire()
    assert MessageCount.objects.count() == 2
