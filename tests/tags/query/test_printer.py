import pytest
from hypothesis import given, settings

from tags.query.parser import parse
from tags.query.printer import to_text
from tests.strategies import awkward_queries


@settings(max_examples=200)
@given(awkward_queries)
def test_printing_and_parsing_round_trips(query):
    assert parse(to_text(query)) == query


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("a or b and not c", "a OR (b AND NOT c)"),
        ('"vip" xor “gift card” xor "Or"', 'vip XOR "gift card" XOR "Or"'),
        ("city in (Paris)", "city = Paris"),
        ("not（segment(x) and city is not set）", 'NOT (segment("x") AND city IS NOT SET)'),
    ],
)
def test_queries_are_printed_plainly(typed, printed):
    assert to_text(parse(typed)) == printed
