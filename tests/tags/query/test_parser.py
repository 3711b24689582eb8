import pytest
from hypothesis import given
from hypothesis import strategies as st

from tags.query import functions, tree
from tags.query.errors import QueryError
from tags.query.parser import MAX_CONDITIONS, MAX_LENGTH, MAX_NESTING, parse, parse_measure
from tags.query.tree import Group, HasTag, HasValue, Joiner, Not


def refusal(text):
    with pytest.raises(QueryError) as caught:
        parse(text)
    return caught.value


def test_not_binds_tightest_then_and_then_xor_then_or():
    a, b, c, d = map(HasTag, "abcd")
    each = Group(Joiner.AND, (Not(c), d))
    assert parse("a or b Xor not c AND d") == Group(Joiner.OR, (a, Group(Joiner.XOR, (b, each))))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("all", tree.Everyone()),
        ('"all"', HasTag("all")),
        ("android", HasTag("android")),
        ("segment", HasTag("segment")),
        ("set", HasTag("set")),
        ("2024", HasTag("2024")),
        ("हिन्दी_会员", HasTag("हिन्दी_会员")),
        ("\ufeff((vip))\u3000\n", HasTag("vip")),
        (r'"a \"b\" \\ \c"', HasTag(r'a "b" \ \c')),
        ("“gift card”", HasTag("gift card")),
        ("„gift card“", HasTag("gift card")),
        ('"a “b”（c）"', HasTag("a “b”（c）")),
        ('SEGMENT("High value")', functions.InSegment("High value")),
        ("city != Paris", HasValue("city", ("Paris",), inverted=True)),
        ("城市 in（北京，“New York”）", HasValue("城市", ("北京", "New York"))),
        ("city is set", tree.IsSet("city")),
        ("city IS NOT SET", tree.IsSet("city", inverted=True)),
        ("NOT city = Paris", Not(HasValue("city", ("Paris",)))),
    ],
)
def test_what_text_means(text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize(
    ("text", "position", "said"),
    [
        (" ", 1, "empty"),
        ("a AND ", 6, "ends too soon"),
        ("city =", 7, "ends too soon"),
        ("city IS", 8, "ends too soon"),
        ("(a OR b", 8, "never closed"),
        ("city IN (a, b", 14, "never closed"),
        ("a AND ()", 8, "cannot be empty"),
        ("city IN ()", 10, "cannot be empty"),
        ("a)", 2, "closes nothing"),
        ("gift card", 6, "quotes around a name with spaces"),
        ("a AND OR b", 7, "put it in quotes"),
        ("between", 1, "put it in quotes"),
        ('a OR "b', 6, "quote is never closed"),
        ("会员🙂", 3, "'🙂' cannot stand here"),
        ("a % b", 3, "'%' cannot stand here"),
        ("plan = month-to-month", 13, "double quotes"),
        ("a OR vip(b)", 6, "not a function"),
        ("city IS Paris", 9, "SET or NOT SET"),
        ('city IS "New York"', 9, "SET or NOT SET"),
        ("(city IS NOT)", 13, "SET or NOT SET"),
        ("city IN Paris", 9, "in brackets"),
        ("site = example.com", 15, "'.' cannot stand here"),
        ("a.b = 1", 2, "double quotes"),
        ("sum(a.b) > 1 AND c.d = 1", 19, "double quotes"),
        ("did(a.b)", 6, "double quotes"),
        ("did(a[b = c.d])", 12, "double quotes"),
        ("buy[amount > 5]", 4, "as in did(purchase[amount > 50])"),
        ("did(buy[vip])", 9, "compares the event's properties"),
        ("did(buy[a = 1 AND did(b)])", 19, "compares the event's properties"),
        ("did(buy[atleast(1, a = 1)])", 9, "compares the event's properties"),
        ("did(buy[])", 9, "cannot be empty"),
        ("did(buy[a = 1)", 14, "filter is never closed"),
        ("did(buy[a = 1", 14, "filter is never closed"),
        ("a]", 2, "closes nothing"),
        ("sum(buy) > 1", 5, "Name a property"),
        ("sum(buy.amount)", 1, "Compare it"),
        ("times(buy)", 1, "Compare it"),
        ("did(buy, next 2 hours)", 10, "Write a window like"),
        ("did(buy, last 0 hours)", 15, "from 1"),
        ("followed_by(a, b)", 1, "two events and a time limit"),
        ("followed_by(a, b, c)", 19, "like 30 minutes"),
        ("followed_by(a, b, 24h, today)", 19, "like 30 minutes"),
        ("followed_by(a, b, c, d, e, f, 1 day)", 28, "up to 5 steps"),
        ("followed_by(a, b, 24h)", 19, "like 30 minutes"),
        ("followed_by(a, b, last 7 days)", 19, "like 30 minutes"),
        ("followed_by(a, b, 1 day) > 1", 1, "yes or no"),
        ("top(10)", 1, "top(10%, sum"),
        ("top(0, a)", 5, "from 1 up"),
        ("top(1.5, a)", 5, "from 1 up"),
        ("top(100.1%, a)", 5, "up to 100%."),
        ("top(5, did(a))", 8, "A measure belongs here"),
        ("top(5, times(a) > 1)", 8, "Remove its comparison"),
        ("anniversary(born)", 1, "on which days"),
        ('"a\0"', 3, "not text"),
        ('"a\ud800"', 3, "not text"),
    ],
    ids=ascii,
)
def test_an_error_gives_its_position_and_remedy(text, position, said):
    error = refusal(text)
    assert error.position == position
    assert said in str(error)


def test_the_length_limit():
    assert parse("a".ljust(MAX_LENGTH)) == HasTag("a")
    assert "100,000 characters" in str(refusal("a".ljust(MAX_LENGTH + 1)))


def test_the_first_condition_past_the_limit_is_pointed_at():
    most = f"({' OR '.join(['a'] * MAX_CONDITIONS)})"
    assert len(parse(most).queries) == MAX_CONDITIONS
    error = refusal(f"{most} AND b")
    assert "1,000 conditions" in str(error)
    assert error.position == len(most) + 6


@pytest.mark.parametrize("depth", [MAX_NESTING + 1, 5000])
def test_deep_nesting_is_refused_at_its_condition(depth):
    assert isinstance(parse("NOT " * MAX_NESTING + "a"), Not)
    error = refusal("NOT " * depth + "a")
    assert "nest 40 deep" in str(error)
    assert error.position == 4 * depth + 1


def test_a_filter_counts_towards_the_limits():
    many = " OR ".join(["a = 1"] * MAX_CONDITIONS)
    assert "1,000 conditions" in str(refusal(f"top(1, times(buy[{many}]))"))
    assert "nest 40 deep" in str(refusal(f"followed_by(a, b[{'NOT ' * 5000}c = 1], 1 day)"))


def test_a_measure_stands_alone_as_a_column():
    measure = parse_measure("SUM(buy[a = 1].amount,last 90 days)")
    assert measure.call_text() == "sum(buy[a = 1].amount, last 90 days)"
    for text in ("", "spend", "did(buy)", "times(buy) > 1", "times(buy) OR a", "times(buy[a])"):
        with pytest.raises(QueryError):
            parse_measure(text)


def test_the_names_in_a_filter_are_no_attributes():
    query = parse("top(1, sum(a[b = 1].c), followed_by(date(d), e[contains(f, x)], 1 day))")
    assert [(each.refers_to, each.name) for each in tree.named(query)] == [
        *(("event", "a"), ("attribute", "d"), ("event", "e"))
    ]
    assert [each.name for event in tree.events(query) for each in event.properties()] == [*"bcf"]


_PIECES = ["a", "AND", "NOT", "IN", "IS", "SET", "ALL", "segment", *'()=,"“\\!%', "!="]
_PIECES += ["sum(a", "top(1,", "followed_by(", "date(", ".5", *"[]."]


@given(st.lists(st.sampled_from(_PIECES), max_size=7).map(" ".join))
def test_any_text_is_a_query_or_an_error_placed_inside_it(text):
    try:
        assert list(tree.conditions(parse(text)))
    except QueryError as error:
        assert 1 <= error.position <= len(text) + 1
