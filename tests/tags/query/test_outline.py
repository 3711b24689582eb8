import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tags.query import outline, tree
from tags.query.parser import parse
from tags.query.printer import to_text
from tests import strategies
from tests.oracle import Oracle

_names = st.sampled_from("ab")


@settings(max_examples=80)
@given(strategies.queries(strategies.conditions(_names, st.just("x"), _names, st.nothing())))
def test_an_outline_means_what_its_query_means_even_after_a_trip_through_a_form(query):
    oracle = Oracle()
    oracle.tag("a", range(0, 12, 2))
    oracle.tag("b", [n for n in range(12) if n % 4 < 2])
    for start, value in enumerate(["a", "b", None]):
        oracle.give("x", range(4 * start, 4 * start + 4), value)
    sent = json.dumps(outline.to_json(outline.outline_of(query)))
    back = outline.from_json(json.loads(sent)).query() or tree.Everyone()
    assert oracle.who(back) == oracle.who(query)


@pytest.mark.parametrize(
    ("verb", "path", "argument", "expected"),
    [
        ("add", [], "b", "a AND x = p AND b"),
        ("add-group", [], "", "a AND x = p"),
        ("remove", [0], "", "x = p"),
        ("raise", [1], "", "x = p AND a"),
        ("raise", [0], "", "a AND x = p"),
        ("negate", [1], "", "a AND x != p"),
        ("negate", [], "", "NOT (a AND x = p)"),
        ("mode", [], "none", "NOT (a OR x = p)"),
        ("add-value", [1], "q", "a AND x IN (p, q)"),
        ("add-value", [1], "P", "a AND x = P"),
        ("remove-value", [1], "p", "a AND x = p"),
    ],
)
def test_edits(verb, path, argument, expected):
    root = outline.outline_of(parse("a AND x = p"))
    outline.edit(root, verb, path, argument)
    assert to_text(root.query()) == expected


def test_running_queries_pass_over_empty_groups():
    root = outline.from_json(["all", False, 2, "a", ["any", False, 2], "NOT b"])
    assert list(root.running()) == [parse("a"), None, parse("a AND NOT b")]
