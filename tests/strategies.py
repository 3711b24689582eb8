"""Hypothesis strategies for chunks, IDs, names and queries."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
from hypothesis import strategies as st

from tags.bitmaps.bits import SPAN
from tags.query import functions, tree
from tags.query.functions.anniversaries import Anniversary
from tags.query.functions.measures import ANY, Avg, Distinct, Max, Measure, Min, Sum, Times
from tags.query.functions.rankings import Top
from tags.query.functions.sequences import FollowedBy, NotFollowedBy
from tags.query.functions.texts import TEXT_FUNCTIONS

# Either side of where a chunk changes form: in memory, and then in storage.
SIZES = [0, 1, 50, 2047, 2048, SPAN // 32, SPAN // 32 + 1]
EDGE_OFFSETS = [0, 1, 7, 8, 63, 64, 65_535, 65_536, SPAN - 64, SPAN - 1]
PLAIN_IDS = [
    str(number)
    for number in (0, 1, 63, 64, 71, SPAN - 1, SPAN, SPAN + 1, 3 * SPAN - 1, 2**31, 2**32 - 1)
]
# In more ranges than may be direct, so together they go to the dictionary.
SCATTERED_IDS = [str(3_900_000_001 - 123_456_789 * number) for number in range(12)]
TEXT_IDS = [
    *(str(number) for number in (2**32, 2**32 + 1, 2**64, -1)),
    *("0071", "00", "+71", "7.0", "７１", "٧١", "aB", "ab", "a b", "用户", "é", "e\u0301", "🙂"),
    *("ann@example.com", "o'neil", "100%", "{0}", "x" * 255),
]


@st.composite
def offset_sets(draw):
    """The offsets of one chunk: scattered, in one run, or at the edges of words."""
    size = draw(st.sampled_from(SIZES))
    if draw(st.booleans()):
        random = np.random.default_rng(draw(st.integers(0, 3)))
        within = draw(st.sampled_from([40_000, SPAN]))
        offsets = random.choice(within, size, replace=False).tolist()
    else:
        start = draw(st.sampled_from([0, 1, 20_000, SPAN - size]))
        offsets = range(start, start + size)
    return {*offsets, *draw(st.lists(st.sampled_from(EDGE_OFFSETS), max_size=2))}


def _run(start, size, step):
    return [str(number) for number in range(start, start + size * step, step)]


user_ids = st.sampled_from(PLAIN_IDS + TEXT_IDS)
_few = st.lists(user_ids, max_size=8, unique=True)
_runs = st.builds(
    _run,
    st.sampled_from([0, SPAN - 1500, 2**32 - 40]),
    st.sampled_from([100, 3000]),
    st.sampled_from([1, 2, 3]),
)
_dense = st.builds(_run, st.sampled_from([0, 500]), st.just(SPAN // 32 + 5), st.just(1))
id_lists = st.one_of(_few, _few, _few, _runs, _runs, _dense)

awkward_names = st.one_of(
    st.sampled_from(
        ["and", "Not", "ALL", "ＯＲ", "in", "is", "between", "set", "segment", "did", "_"]
    ),
    st.text(" \\\"“”„＂()（）,，=!'%a7_会é\u0301\u200b\n", max_size=6),
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=6),
)


def conditions(tags, attributes, values, segments):
    """Each argument is a strategy for that kind of name."""
    some_values = st.lists(values, min_size=1, max_size=4).map(tuple)
    return st.one_of(
        st.builds(tree.HasTag, tags),
        st.builds(tree.HasValue, attributes, some_values),
        st.builds(tree.HasValue, attributes, st.tuples(values), st.booleans()),
        st.builds(tree.IsSet, attributes, st.booleans()),
        st.builds(functions.InSegment, segments),
        st.just(tree.Everyone()),
    )


def text_parts(attributes, needles):
    return st.one_of(st.builds(kind, attributes, needles) for kind in TEXT_FUNCTIONS.values())


def tests(values, order=None, comparisons=tuple(tree.Comparison)):
    def build(comparison, *ends):
        between = comparison is tree.Comparison.BETWEEN
        return tree.Test(comparison, tuple(sorted(ends, key=order)) if between else ends[:1])

    return st.builds(build, st.sampled_from(comparisons), values, values)


def ranges(names, values, order=None):
    ordering = [each for each in tree.Comparison if each not in ("=", "!=")]
    return st.one_of(
        st.builds(tree.InRange, names, tests(values, order, ordering)),
        st.builds(tree.HasValue, names, st.tuples(values), st.booleans()),
        st.builds(tree.HasValue, names, st.tuples(values, values)),
    )


_counts = tests(st.sampled_from(["-1", "0", "1", "2", "2.5", "3", "4", "7", "8", "33"]), float)
_shorter = st.one_of(
    st.builds(tree.Duration, st.sampled_from([1, 30, 90, 1440]), st.just(tree.Unit.MINUTE)),
    st.builds(tree.Duration, st.sampled_from([1, 2, 23, 24, 25, 72]), st.just(tree.Unit.HOUR)),
)
durations = _shorter | st.builds(tree.Duration, st.integers(1, 9), st.just(tree.Unit.DAY))


def day_windows(days, order=None):
    spans = st.tuples(days, days).map(lambda ends: tree.DayRange(*sorted(ends, key=order)))
    lengths = st.integers(1, 400)
    return spans | st.builds(tree.LastDays, lengths) | st.builds(tree.NextDays, lengths)


def windows(days, order=None):
    return st.none() | day_windows(days, order) | st.builds(tree.LastTime, _shorter)


def behaviours(names, days, order=None):
    """Those that the day bitmaps answer."""
    return _on_days(names, st.none() | day_windows(days, order), st.none())


def _on_days(names, windows, passing):
    return st.one_of(
        *(
            st.builds(kind, names, windows, filter=passing)
            for kind in (functions.Did, functions.First, functions.Latest)
        ),
        *(
            st.builds(kind, names, windows, _counts, filter=passing)
            for kind in (functions.Days, functions.Streak)
        ),
    )


def filters(number_properties, numbers, text_properties, texts, needles, order=Decimal):
    """`numbers` are texts too, as a query writes them."""
    comparisons = st.one_of(
        ranges(number_properties, numbers, order),
        st.builds(tree.HasValue, text_properties, st.tuples(texts), st.booleans()),
        st.builds(tree.HasValue, text_properties, st.tuples(texts, texts)),
        st.builds(tree.IsSet, number_properties | text_properties, st.booleans()),
        text_parts(text_properties, needles),
    )

    def around(inner):
        groups = st.builds(tree.Group, st.sampled_from(tree.Joiner), st.tuples(inner, inner))
        return groups | st.builds(tree.Not, inner)

    return st.recursive(comparisons, around, max_leaves=3)


def measures(names, windows, filters, number_properties, text_properties, amounts):
    """Conditions from `did` to `max`. `amounts` are the tests of a sum, an average and so on."""
    passing = st.none() | filters
    number, text = (st.builds(tree.Property, each) for each in (number_properties, text_properties))
    return st.one_of(
        _on_days(names, windows, passing),
        st.builds(Times, names, windows, _counts, filter=passing),
        st.builds(Distinct, names, windows, _counts, filter=passing, of=number | text),
        *(
            st.builds(kind, names, windows, amounts, filter=passing, of=number)
            for kind in (Sum, Avg, Min, Max)
        ),
    )


def sequences(names, windows, filters, date_attributes):
    events = st.builds(tree.Event, names, filter=st.none() | filters)
    starts = events | st.builds(tree.Attribute, date_attributes)
    later = st.just(()) | st.lists(events, min_size=1, max_size=3).map(tuple)
    return st.one_of(
        st.builds(kind, starts, events, durations, windows, later)
        for kind in (FollowedBy, NotFollowedBy)
    )


def rankings(measures, number_attributes, among):
    sizes = st.sampled_from(["1", "2", "5", "1000000", "0.1%", "10%", "33.4%", "50%", "100%"])
    alone = measures.filter(lambda m: isinstance(m, Measure)).map(lambda m: replace(m, test=ANY))
    by = alone | st.builds(tree.Attribute, number_attributes)
    return st.builds(Top, sizes, by, st.none() | among)


def anniversaries(date_attributes, days, order=None):
    return st.builds(Anniversary, date_attributes, day_windows(days, order))


def queries(leaves):
    def around(inner):
        parts = st.lists(inner, min_size=2, max_size=4).map(tuple)
        groups = st.builds(tree.Group, st.sampled_from(tree.Joiner), parts)
        return (
            groups
            | st.builds(tree.Not, inner)
            | st.builds(functions.AtLeast, st.integers(0, 4), parts)
        )

    return st.recursive(leaves, around, max_leaves=10)


_literals = st.sampled_from(["-5", "70.5", "2024-03", "2024-03-01", "today-30", "1.2.3", "2024-3"])
_days = st.sampled_from(["2024-02-29", "2024-03", "today-3", "yesterday"])
_properties = awkward_names | st.sampled_from(["a.b", "a.0.b", "a.in", "a.", "1.5", "7", "date"])
_events = awkward_names | st.sampled_from(["2024", "today", "date", "a.b"])
_filters = filters(_properties, _literals, _properties, awkward_names, awkward_names, None)
_measures = measures(_events, windows(_days), _filters, _properties, _properties, tests(_literals))
awkward_occurrence_conditions = st.one_of(
    _measures,
    sequences(_events, windows(_days), _filters, awkward_names),
    rankings(_measures, awkward_names, _measures | conditions(*[awkward_names] * 4)),
    anniversaries(awkward_names, _days),
)
awkward_queries = queries(
    conditions(*[awkward_names] * 4)
    | text_parts(awkward_names, awkward_names | _literals)
    | ranges(awkward_names, awkward_names | _literals)
    | behaviours(awkward_names, _days)
    | st.builds(functions.Only, st.tuples(*[st.builds(tree.HasTag, awkward_names)] * 2))
)
