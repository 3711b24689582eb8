import pytest
from hypothesis import given, settings

from tags.query.parser import parse
from tags.query.printer import to_text
from tests.strategies import awkward_occurrence_conditions, awkward_queries


@settings(max_examples=200)
@given(awkward_queries)
def test_printing_and_parsing_round_trips(query):
    assert parse(to_text(query)) == query


@settings(max_examples=200)
@given(awkward_occurrence_conditions)
def test_so_do_conditions_on_occurrences(query):
    assert parse(to_text(query)) == query


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("a or b and not c", "a OR (b AND NOT c)"),
        ('"vip" xor “gift card” xor "Or"', 'vip XOR "gift card" XOR "Or"'),
        (
            "SUM（buy【a.b in (1,2)】。c ,LAST 1 Hours)>5",
            "sum(buy[a.b IN (1, 2)].c, last 1 hour) > 5",
        ),
        ("max(buy.items.0.price) < 1", 'max(buy."items.0.price") < 1'),
        ('did(buy["a.b" = 1 and a.in.0 is set])', 'did(buy[a.b = 1 AND "a.in.0" IS SET])'),
        ("top(2.5 ％, days(a, next 1 days), b or c)", "top(2.5%, days(a, next 1 day), b OR c)"),
        ('followed_by(a,b,"2fa"[x=1],c,1 days)', 'followed_by(a, b, "2fa"[x = 1], c, 1 day)'),
        ("followed_by(DATE(a), date, 1 days)", "followed_by(date(a), date, 1 day)"),
        ("city in (Paris)", "city = Paris"),
        ("not（segment(x) and city is not set）", 'NOT (segment("x") AND city IS NOT SET)'),
    ],
)
def test_queries_are_printed_plainly(typed, printed):
    assert to_text(parse(typed)) == printed
