"""Conditions on occurrences, made and edited through their controls."""

import html
import re
from datetime import date, datetime

import pytest
from django.utils import timezone

from tags.events.recording import Occurrence
from tags.query import completion
from tags.query.functions import FUNCTIONS
from tags.query.sentences import Sentence
from tests.helpers import tag
from tests.tags.events.writes import load, send
from tests.tags.measures import measure
from tests.tags.views.test_controls import act, opened

SHOES = {"amount": 60, "category": "shoes", "shipping.city": 'Le "Mans"', "email": "a@example.com"}


@pytest.fixture(autouse=True)
def data(store, monkeypatch):
    monkeypatch.setattr(timezone, "localdate", lambda **zone: date(2024, 3, 10))
    measure("age", "number", {1: "17", 2: "30.5"})
    measure("signup", "date", {1: "2024-03-09", 2: "2023-12-31"})
    tag("vip", 1)
    load("cart", Occurrence("1", datetime(2024, 3, 9, 8)))
    load("buy", Occurrence("1", datetime(2024, 3, 9, 9), properties=SHOES))
    send("buy", Occurrence("2", date(2024, 3, 10), properties={"category": "<b>oks", "items": 2}))


def words(response):
    """The first line, as it reads."""
    line = response.text.split('class="line condition"')[1].split('<p class="error')[0]
    line = re.sub(
        r"(?s)<details.*?</details>|<button.*?</button>|<option[^>]*\">.*?</option>", "", line
    )
    line = re.sub(r'<input class="typed[^>]* value="([^"]*)"[^>]*>', r" \1 ", line)
    return " ".join(html.unescape(re.sub("^[^>]*>|<[^>]*>", " ", line)).split())


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("times(buy, last 2 hours) >= 3", "Number of times buy in the last… 2 hours is at least 3"),
        ("did(buy, last 90 minutes)", "Did buy in the last… 90 minutes"),
        ("did(BUY, next 3 days)", "Did BUY in the next… 3 days"),
        ("sum(buy.Amount) > -0.5", "Total amount in buy at any time is more than -0.5"),
        ("avg(buy.items, today) != 2", "Average items in buy today is not 2"),
        ("min(buy.amount) BETWEEN 1 AND 2", "Lowest amount in buy at any time is between 1 and 2"),
        (
            "distinct(buy.shipping.city) = 1",
            "Number of different shipping.city in buy at any time is 1",
        ),
        (
            'max(buy[category IN (shoes, "<b>oks") AND amount > 5 AND items != 2].amount) < 9',
            "Highest amount in buy at any time is less than 9 where category is shoes or <b>oks"
            " and amount is more than 5 and items is not 2",
        ),
        (
            'first(buy[NOT category = shoes OR NOT ends(category, "s") OR items IS NOT SET])',
            "First did buy at any time where category is not shoes or category does not end with s"
            " or items has no value",
        ),
        (
            "days(buy[NOT amount > 5 AND (items = 1 OR items = 2) AND NOT items != 3]) > 0",
            "Number of days with buy at any time is more than 0 where NOT amount > 5"
            " and items = 1 OR items = 2 and NOT items != 3",
        ),
        ("did(buy[items IN (1, 2)])", "Did buy at any time where items is 1 or 2"),
        ("did(buy[items = 1 XOR ALL])", "Did buy at any time where items = 1 XOR ALL"),
        (
            "not_followed_by(cart, buy[category IS SET], 129600 minutes, last 7 days)",
            "Did cart in the last 7 days not followed by buy within 129600 minutes"
            " buy where category has a value",
        ),
        (
            "followed_by(buy[items = 1], cart, buy[items = 2], 2 days)",
            "Did buy at any time followed by cart and then buy within 2 days"
            " buy (1) where items is 1 buy (3) where items is 2",
        ),
        (
            "not_followed_by(signup, buy, 7 days, 2024-03)",
            "signup is not followed by buy within 7 days if the date is in the month 2024-03",
        ),
        (
            "followed_by(date(signup), buy, 1 day)",
            "signup is followed by buy within 1 days if the date is at any time",
        ),
        ("top(1, age)", "age is in the top 1 users of those who have any"),
        (
            "top(2.5%, sum(buy[items = 2].amount, today), vip AND (age > 1 OR NOT vip))",
            "Total amount in buy today is in the top 2.5 percent of those who have any and match"
            " vip and age > 1 OR NOT vip where items is 2",
        ),
        ("anniversary(signup, next 7 days)", "signup has its anniversary in the next… 7 days"),
        ("anniversary(signup, last 3 days)", "signup has its anniversary in the last… 3 days"),
    ],
)
def test_a_typed_query_is_a_sentence_that_gives_it_back(admin, query, said):
    shown = opened(admin, query)
    assert words(shown) == said
    again = act(admin, shown)
    assert again.context["text"] == query
    assert again.context["count"] == shown.context["count"]


@pytest.mark.parametrize(
    ("query", "changed", "text"),
    [
        ("did(buy[items = 2], today)", {"verb": "sum"}, "sum(buy[items = 2].amount, today) >= 1"),
        ("distinct(buy.category) > 2", {"verb": "avg"}, "avg(buy.amount) > 2"),
        ("sum(buy.items) > 2", {"verb": "distinct"}, "distinct(buy.items) > 2"),
        ("sum(buy.items) > 2", {"property": "amount"}, "sum(buy.amount) > 2"),
        ("did(cart)", {"verb": "sum"}, "did(cart)"),
        ("did(buy, last 5 days)", {"length_unit": "hour"}, "did(buy, last 5 hours)"),
        ("times(buy) > 2", {"test": "top"}, "top(10%, times(buy))"),
        ("top(5%, times(buy))", {"size_unit": "users", "verb": "days"}, "top(5, days(buy))"),
        ("top(5%, times(buy))", {"test": "<"}, "times(buy) < 1"),
        ("top(5%, times(buy))", {"verb": "did"}, "did(buy)"),
        ("age > 3", {"test": "top"}, "top(10%, age)"),
        ("top(3, age)", {"test": "set"}, "age IS SET"),
        ("signup IS SET", {"test": "anniversary"}, "anniversary(signup, next 7 days)"),
        ("anniversary(signup, today)", {"test": "7"}, "signup BETWEEN today-6 AND today"),
        ("signup IS SET", {"test": "followed_by"}, "followed_by(date(signup), buy, 7 days)"),
        (
            "followed_by(cart, buy[items = 2], 1 day)",
            {"step0": "cart", "outcome": "not_followed_by", "limit_unit": "hour"},
            "not_followed_by(cart, cart, 1 hour)",
        ),
        ("did(buy[items = 2])", {"where0_0_test": "-set"}, "did(buy[items IS NOT SET])"),
        ("did(buy[category = shoes])", {"where0_0_test": "-in"}, "did(buy[category != shoes])"),
        ("did(buy[category = s])", {"where0_0_test": "starts"}, 'did(buy[starts(category, "s")])'),
        (
            "did(buy[items = 2 AND amount > 1 AND items = 3])",
            {"where0_joiner": "OR", "where0_1_0": "7.5"},
            "did(buy[items = 2 OR amount > 7.5 OR items = 3])",
        ),
    ],
)
def test_any_choice_gives_a_whole_condition(admin, query, changed, text):
    changed = act(admin, opened(admin, query), **changed)
    assert changed.context["text"] == act(admin, changed).context["text"] == text


@pytest.mark.parametrize(
    ("query", "clicks", "text"),
    [
        ("did(buy)", ["add-clause:0:where0.clauses:amount >= 0"], "did(buy[amount >= 0])"),
        (
            "did(buy[items = 1 AND items = 2 AND items = 3])",
            ["remove-part:0:where0.clauses:0", "remove-part:0:where0.clauses:1"],
            "did(buy[items = 3])",
        ),
        ("times(buy[items = 1]) > 1", ["remove-part:0:where0.clauses:0"], "times(buy) > 1"),
        (
            "did(buy[category != shoes])",
            ["add-part:0:where0.0.values:<b>oks", "add-part:0:where0.0.values:SHOES"],
            'did(buy[NOT category IN (shoes, "<b>oks")])',
        ),
        (
            "did(buy[category IN (a, b)])",
            ["remove-part:0:where0.0.values:0", "remove-part:0:where0.0.values:1"],
            "did(buy[category = b])",
        ),
        (
            "NOT did(cart, today)",
            ["add-part:0:steps:"],
            "NOT followed_by(cart, buy, 24 hours, today)",
        ),
        (
            "followed_by(cart, buy, 1 day)",
            ["add-part:0:steps:"],
            "followed_by(cart, buy, buy, 1 day)",
        ),
        (
            "followed_by(cart, cart, buy[items = 2], 1 day)",
            ["remove-part:0:steps:0"],
            "followed_by(cart, buy[items = 2], 1 day)",
        ),
        (
            "followed_by(signup, cart, buy, 1 day)",
            ["remove-part:0:steps:1", "add-clause:0:where1.clauses:items = 2"],
            "followed_by(signup, cart, 1 day)",
        ),
        (
            "followed_by(buy[items = 2], cart, 1 day)",
            ["remove-part:0:steps:0"],
            "did(buy[items = 2])",
        ),
        ("top(1, age)", ["add-clause:0:among:vip"], "top(1, age, vip)"),
        ("top(1, age, vip AND age > 3)", ["remove-part:0:among:0"], "top(1, age, age > 3)"),
    ],
)
def test_clicks(admin, query, clicks, text):
    clicked = act(admin, opened(admin, query), clicks)
    assert clicked.context["text"] == act(admin, clicked).context["text"] == text


@pytest.mark.parametrize(
    ("query", "changed", "fault"),
    [
        ("top(5%, age)", {"size": "200"}, "up to 100%"),
        ("did(buy[amount > 1])", {"where0_0_0": "1,5"}, "is not a number"),
        ("did(buy[category IS SET])", {"where0_0_test": "contains"}, "Enter the text"),
        ("followed_by(cart, buy, 1 day)", {"limit": "0"}, "whole number from 1"),
    ],
)
def test_a_fault_stands_beside_its_line_and_stops_the_count(admin, query, changed, fault):
    answer = act(admin, opened(admin, query), **changed)
    assert re.search(f'id="fault-0"[^>]*>[^<]*{fault}', answer.text)
    assert answer.context["text"] == query and 'id="count"' not in answer.text


@pytest.mark.parametrize(
    "query",
    [
        *("sum(gone[a = 1].b) > 1", "sum(buy.gone) > 1", "sum(buy.category) > 1", "top(1, vip)"),
        *("did(buy[gone = 1])", "did(buy[category > 1])", 'did(buy[ends(items, "1")])'),
        *("followed_by(age, buy, 1 day)", "followed_by(gone, lost, 1 day)", "top(1, signup)"),
        *("anniversary(age, today)", "did(buy, 2024-03..2024-01)"),
    ],
)
def test_a_condition_that_cannot_be_counted_is_kept(admin, query):
    again = act(admin, opened(admin, query))
    assert again.context["text"] == query and again.context["error"]


def test_a_translation_may_reorder_the_controls():
    sentence = Sentence(1, FUNCTIONS, lambda words: "在 %(b)s 内 %(a)s", True)
    with sentence.phrase("%(a)s within %(b)s"):
        for name in "ab":
            sentence.slot(name)
            sentence.chip(name)
    assert [piece.text for piece in sentence.pieces] == ["在", "b", "内", "a"]


def picked(client, **asked):
    page = client.get("/builder/pick/filter/", {"path": "0", "event": "buy"} | asked).text
    return [
        html.unescape(edit) for edit in re.findall(r'name="edit" value="[^:]*:0:([^"]*)"', page)
    ]


def test_the_picker_has_properties_and_their_values(admin):
    assert picked(admin, event=["cart", "buy"], search="am") == ["where1.clauses:amount >= 0"]
    assert picked(admin, property="category") == [
        f"where0.clauses:category {test}" for test in ("IS SET", '= "<b>oks"', "= shoes")
    ]
    assert picked(admin, property="category", field="v", search="HOE") == ["v:shoes", "v:HOE"]
    assert picked(admin, property="items", field="v", search="1.50") == ["v:1.5"]
    assert picked(admin, property="items", field="v", search="x") == []
    among = admin.get("/builder/pick/", {"path": "0", "field": "among"}).text
    assert re.findall('name="edit" value="(.*?)"', among) == ["add-clause:0:among:vip"]


def completed(client, before):
    page = client.get("/builder/complete/", {"before": before}).text
    return [html.unescape(value) for value in re.findall('value="(.*?)"', page)]


def test_a_viewer_is_offered_no_private_property(admin, signed_in):
    for client, sees in ((admin, True), (signed_in("viewer"), False)):
        assert bool(picked(client, property="email")) == sees
        assert bool(completed(client, "did(buy[email = ")) == sees
        assert (">email<" in opened(client, "distinct(buy.category) > 1").text) == sees
    refused = act(client, opened(client, "did(buy)"), "add-clause:0:where0.clauses:email IS SET")
    assert "is private" in refused.text and "count" not in refused.context


@pytest.mark.parametrize(
    ("before", "typed", "names"),
    [
        ("vip AND times(c", "c", ["cart"]),
        ("followed_by(cart, b", "b", ["buy"]),
        ("top(5, sum(buy.am", "am", ["amount"]),
        ('avg("BUY"[category = "a]"].it', "it", ["items", '"shipping.city"']),
        ("sum（buy。am", "am", ["amount"]),
        ("did(buy[items = 1 AND NOT (cat", "cat", ["category"]),
        ("did(buy[contains(cat", "cat", ["category"]),
        ("did(buy[category != s", "s", ["shoes", '"<b>oks"']),
        ('did(buy[shipping.city IN (x, "le ', '"le ', [r'"Le \"Mans\""']),
        ("did(buy[amount BETWEEN 1 AND ", None, []),
        ("did(buy[amount >= ", None, []),
        ("did(buy, l", None, []),
        ("did(buy) AND b", None, []),
        *((text, None, []) for text in ("", "(", "[", ")]", "sum(a) .", '"')),
    ],
)
def test_completion(admin, before, typed, names):
    assert getattr(completion.wanted(before), "typed", None) == typed
    assert completed(admin, before) == names
