"""A choice that passes its limit becomes text, and no write, segment or undo notices."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from accounts.roles import Actor
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.catalogue import conversions, search, targets
from tags.erasure import requests
from tags.history import entries, undo
from tags.models import Attribute, Change, Choice, Kind
from tags.segments import saved
from tags.store import growth, upkeep
from tags.store.drafts import Draft
from tags.store.upkeep import Bitmaps
from tags.users import records
from tests.helpers import ADMIN, bitsift, count, give, who
from tests.tags.imports.conftest import load  # noqa: F401
from tests.tags.store.stored import assert_sound, everything
from tests.tags.store.test_long_writes import staging  # noqa: F401

OPERATOR = Actor("olga", "operator", "page")
FAR = SPAN + 1
USERS = [1, 2, 3, 4, 5, FAR]


@pytest.fixture
def limit(store, monkeypatch):
    monkeypatch.setattr(growth, "MOST_VALUES", 3)


@pytest.fixture
def full(limit):
    """The change that gave `city` as many values as a choice may have."""
    return write({1: "Paris", 2: "Rome", 3: "Oslo", FAR: "Paris"}).change


def drafted(values):
    draft = Draft()
    draft.name_users(Bitmap.of(list(values)))
    for user, value in values.items():
        users = Bitmap.of([user])
        draft.choose("city", {value: users} if value else {}, users)
    return draft


def write(values):
    return changes.apply(drafted(values), ADMIN, "users_edited")


def city():
    return Attribute.objects.get(key="city")


def held():
    """Each user's value, from stored data that is sound."""
    assert not list(Bitmaps().faults())
    assert_sound()
    return {int(u): records.profile(u).attributes[0][1] for u in who("city IS SET")}


def test_the_value_past_the_limit_makes_it_text_and_segments_keep_their_users(engine, full):
    queries = ["city = PARIS", "city != Paris", "city IN (Rome, Oslo)", 'contains(city, "r")']
    for number, query in enumerate(queries):
        saved.save(ADMIN, f"s{number}", query)
    before, pk = [who(f"segment(s{n})") for n in range(4)], city().pk
    outcome = write({4: "Lima"})
    assert (city().pk, city().holds, city().is_private) == (pk, "text", False)
    assert [who(f"segment(s{n})") for n in range(4)] == [before[0], ["2", "3", "4"], *before[2:]]
    assert held() == {1: "Paris", 2: "Rome", 3: "Oslo", 4: "Lima", FAR: "Paris"}
    assert (outcome.outgrown, outcome.totals["added"], Choice.objects.count()) == (["city"], 1, 0)
    assert entries.sentence(Change.objects.latest("pk")).endswith("turned “city” into text")


def test_only_values_that_users_will_have_count(full):
    write({2: "Lima", 4: "PARIS"})
    replacing = drafted({1: "a", 2: "b", 3: "c"})
    replacing.clear_others(Kind.ATTRIBUTE, "city")
    changes.apply(replacing, ADMIN, "users_edited")
    assert (city().holds, held()) == ("choice", {1: "a", 2: "b", 3: "c"})


@pytest.mark.parametrize("others_too", [False, True])
def test_a_preview_says_what_the_change_does(full, others_too):
    draft = drafted({1: "Paris", 2: "Lima", 3: None, 4: "Bern", 5: "Riga"})
    if others_too:
        draft.clear_others(Kind.ATTRIBUTE, "city")
    before, expected = everything(), changes.preview(draft)
    assert everything() == before
    done = changes.apply(draft, ADMIN, "users_edited")
    for outcome in (expected, done):
        [effect] = outcome.effects
        counts = (effect.added, effect.replaced, effect.removed)
        assert (counts, outcome.outgrown) == ((3, 1, 1 + others_too), ["city"])


def test_a_cancelled_change_leaves_a_choice(full):
    before = everything()
    with pytest.raises(KeyError), changes.applying(drafted({4: "Lima"}), ADMIN, "users_edited"):
        raise KeyError
    assert everything() == before


def test_undoing_the_change_that_tipped_it_brings_the_choice_back(full):
    moved, before = write({1: "Rome"}).change, held()
    undo.undo(OPERATOR, write({1: "Lima", 4: "Bern"}).change)
    assert (city().holds, city().is_private, held()) == ("choice", False, before)
    undo.undo(OPERATOR, moved)
    assert who("city = Paris") == ["1", str(FAR)]


def test_changes_from_before_can_be_undone_after_later_writes(full):
    moved = write({1: "Rome", 2: "Oslo"}).change
    tipped = write({2: "Lima", 4: "Bern"}).change
    give(5, city="pARIS")
    assert not search.choices().exists()
    undo.undo(ADMIN, moved)
    undo.undo(ADMIN, tipped)
    assert held() == {1: "Paris", 2: "Rome", 3: "Oslo", 5: "pARIS", FAR: "Paris"}
    undo.undo(ADMIN, full)
    assert (city().holds, held()) == ("text", {5: "pARIS"})


WRITES = st.dictionaries(st.sampled_from(USERS), st.sampled_from([*"abcdef", None]), min_size=1)


@settings(max_examples=40)
@given(steps=st.lists(WRITES | st.integers(0, 5), min_size=3, max_size=8))
def test_any_writes_and_undos_give_what_the_remaining_writes_would(limit, steps):
    upkeep.empty()
    write(first := {1: "a", 2: "b", 3: "c"})
    standing = {}
    for step in steps:
        if isinstance(step, dict):
            standing[write(step).change] = step
        elif standing:
            undo.undo(ADMIN, change := list(standing)[step % len(standing)])
            del standing[change]
    expected = {user: value for each in (first, *standing.values()) for user, value in each.items()}
    assert held() == {user: value for user, value in expected.items() if value}


def test_a_contact_field_becomes_private_and_an_undo_reveals_nothing(full, monkeypatch):
    monkeypatch.setattr(growth.contacts, "SAMPLE", 2)
    wrong = {4: "ann@example.com", 5: "bo@example.com"}
    for actor, private in [(ADMIN, False), (OPERATOR, True)]:
        change = write(wrong).change
        assert city().is_private
        undo.undo(actor, change)
        assert (city().holds, city().is_private) == ("choice", private)
    write({4: "Lima"})
    assert (city().holds, city().is_private) == ("text", True)


def test_a_choice_that_is_already_past_the_limit_turns_at_its_next_write(store, monkeypatch):
    write({user: f"c{user}" for user in USERS})
    monkeypatch.setattr(growth, "MOST_VALUES", 3)
    undo.undo(ADMIN, give(1, city=None).change)
    assert (city().holds, held()) == ("text", {user: f"c{user}" for user in USERS})


def test_a_draft_outlives_a_conversion_either_way(full):
    as_choices, as_texts = drafted({2: "Bern", 3: None}), Draft()
    conversions.convert(ADMIN, city(), conversions.Wish("text"))
    changes.apply(as_choices, ADMIN, "users_edited")
    records.values.give(as_texts, "city", "text", {"1": "bern", "2": None}, {"1": 1, "2": 2})
    conversions.convert(ADMIN, city(), conversions.Wish("choice"))
    changes.apply(as_texts, ADMIN, "users_edited")
    assert (city().holds, held()) == ("choice", {1: "Bern", FAR: "Paris"})


@pytest.mark.parametrize(
    "meanwhile", [{1: "Rome"}, {5: "Riga"}, {2: None, 3: None}], ids=["edit", "tip", "shrink"]
)
def test_a_staged_write_takes_in_what_was_written_meanwhile(full, staging, meanwhile):  # noqa: F811
    expected = held() | meanwhile | {4: "Lima"}
    staging("stage", lambda: write(meanwhile))
    write({4: "Lima"})
    assert held() == {user: value for user, value in expected.items() if value}


def test_applications_tip_it_at_once(full, api_as):
    api = api_as("app")

    def post(user):
        try:
            api.ok("POST", "/users", {"users": [{"id": user, "attributes": {"city": f"c{user}"}}]})
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(post, range(10, 22)))
    assert held().items() >= {(1, "Paris"), *((user, f"c{user}") for user in range(10, 22))}
    assert Change.objects.filter(details__has_key="outgrown").count() == 1


def test_former_choices_go_with_their_user_or_their_record(full):
    write({2: "Lima", 3: "Bern"})
    write({4: "Riga"})
    assert set(Choice.objects.values_list("name", flat=True)) == {"Rome", "Oslo"}
    requests.erase(ADMIN, ["2"])
    assert Choice.objects.get().name == "Oslo"
    Change.objects.update(at=timezone.now() - timedelta(days=400))
    entries.History().expire()
    targets.Catalogue().expire()
    assert not Choice.objects.exists()


def test_a_file_tips_it_at_ten_thousand_and_the_next_goes_in_too(load):  # noqa: F811
    rows = "".join(f"{n},S{n}\n" for n in range(10_000))
    load(f"id,sku\n{rows}", "--column", "sku=choice")
    more = "id,sku\n10000,new\n", "--column", "sku=choice"
    assert "over 10,000 different values" in load(*more, "--dry-run")["notes"][0]
    assert Attribute.objects.get().holds == "choice"
    assert "becomes text" in load(*more)["notes"][0]
    later = load("id,sku\n7,other\n")["change"]
    assert (Attribute.objects.get().holds, count("sku IS SET")) == ("text", 10_001)
    bitsift("undo", later)
    assert who("sku IN (s7, NEW)") == ["7", "10000"]
