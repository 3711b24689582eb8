"""How ranges, windows and functions are written, and what is said when they are written wrong."""

import pytest

from core.errors import Conflict
from tags.catalogue import targets
from tags.events import recording
from tags.query.printer import to_text
from tags.segments import saved
from tags.store.catalogue import BadQuery, parse, program_for
from tests.helpers import ADMIN, give, tag, who


@pytest.fixture
def known(store):
    tag("a", 1)
    tag("b", 1, 2)
    give(1, n=5, city="Paris")
    recording.record(ADMIN, "login", [recording.Occurrence("1")])


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("DID （login，LAST 7 Days）", "did(login, last 7 days)"),
        ("did(login,2024-03 .. Today - 3)", "did(login, 2024-03..today-3)"),
        ("n≥-5 and n＜70.5", "n >= -5 AND n < 70.5"),
        ("n between -5 and 7 and did", "n BETWEEN -5 AND 7 AND did"),
        ("days(login)between 2 and 3", "days(login) BETWEEN 2 AND 3"),
        ("atleast(1, a or b, not(first))", "atleast(1, a OR b, NOT first)"),
    ],
)
def test_spellings(typed, printed):
    assert to_text(parse(typed)) == printed


@pytest.mark.parametrize(
    ("query", "position", "said"),
    [
        ("did(login, 2023-02-29)", 12, "not a day"),
        ("did(login, last week)", 12, "last 7 days"),
        ("did(login, last 0 days)", 17, "from 1"),
        ("did(login, 2024-03..2024-02)", 5, "Swap"),
        ("did(login, today..yesterday)", 5, "Swap"),
        ("did(logon)", 5, "“login”"),
        ("login", 1, "did(login)"),
        ("did(login) > 2", 1, "days(…)"),
        ("streak(login)", 1, "Compare it"),
        ("days(login) > many", 6, "not a number"),
        ("n > 1,000", 6, "separators"),
        ("n == 1", 4, "Compare with"),
        ("n = today", 1, "not a number"),
        ("n BETWEEN 1 OR 2", 13, "two values"),
        ("n BETWEEN 2 AND 1", 1, "Swap"),
        ("city > 1", 1, "convert"),
        ("atleast(2)", 1, "List the conditions"),
        ("only(a)", 6, "group"),
    ],
)
def test_faults(known, query, position, said):
    with pytest.raises(BadQuery) as caught:
        program_for([parse(query)])
    assert caught.value.position == position and said in caught.value.reason


def test_a_moving_end_may_pass_a_fixed_one(known):
    assert who("did(login, today-30..2001-01-01)") == []


def test_segments_follow_renames_and_keep_their_groups(known):
    for name in "ab":
        targets.describe(ADMIN, targets.named("tag", name), name, "flags", "")
    saved.put(ADMIN, "s", "atleast(1, only(a, b), days(login) > 1)")
    targets.describe(ADMIN, targets.named("tag", "a"), "c", "flags", "")
    targets.describe(ADMIN, targets.named("event", "login"), "visit", "", "")
    assert saved.named("s").query == "atleast(1, only(c, b), days(visit) > 1)"
    with pytest.raises(Conflict, match="“s”"):
        targets.describe(ADMIN, targets.named("tag", "c"), "c", "other", "")
    assert who("segment(s)") == ["1"]
