"""Which integers are their own positions, and that none ever has two."""

from datetime import timedelta

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from tags import changes
from tags.bitmaps.bits import SPAN
from tags.catalogue import suppression
from tags.erasure import requests
from tags.models import Chunk, Identifier, IdRange, Tag, Twin
from tags.store import dictionary, id_ranges, ids, integers, orphans, upkeep
from tags.store.drafts import Draft
from tags.store.id_ranges import DENSE, MOST_SPARSE
from tags.store.lock import writing
from tests.helpers import ADMIN, bitsift, tag, who
from tests.strategies import SCATTERED_IDS

pytestmark = pytest.mark.usefixtures("store")
ACCOUNT = SCATTERED_IDS[0]


def run(start, size):
    return [str(number) for number in range(start, start + size)]


def fill_range_of(user_id):
    """Makes it direct, as a write that names many of its IDs does."""
    named = np.zeros(id_ranges.RANGES, np.int64)
    named[int(user_id) // SPAN] = DENSE
    id_ranges.decide(named)


def suppressed():
    return set(ids.ids_at(suppression.everyone().positions()))


@pytest.fixture
def optout(store):
    tag("optout")
    suppression.mark(ADMIN, Tag.objects.get(), True)


def test_scattered_ids_share_one_chunk():
    tag("vip", *SCATTERED_IDS)
    assert sorted(who("vip")) == sorted(SCATTERED_IDS)
    assert set(Chunk.objects.values_list("number", flat=True)) == {2**32 // SPAN}


def test_sent_one_at_a_time_they_make_only_a_few_ranges_direct():
    for user_id in SCATTERED_IDS:
        tag("vip", user_id)
    assert sorted(who("vip")) == sorted(SCATTERED_IDS)
    assert Chunk.objects.values("number").distinct().count() == MOST_SPARSE + 1


@pytest.mark.parametrize("start", [1, 10_000_000, 10 * SPAN - 2, 2**32 - 4])
def test_consecutive_ids_sent_one_at_a_time_need_no_rows(start):
    for user_id in run(start, 4):
        tag("vip", user_id)
    assert who("vip") == run(start, 4) and not Identifier.objects.exists()


def test_they_run_on_from_a_dense_range_when_no_more_sparse_ones_are_allowed():
    tag("vip", *SCATTERED_IDS[:MOST_SPARSE])
    tag("vip", *run(10 * SPAN - DENSE, DENSE))
    tag("vip", 10 * SPAN)
    assert not Identifier.objects.exists()
    tag("vip", 11 * SPAN)
    assert Identifier.objects.get().text == str(11 * SPAN)


def test_a_range_that_has_listed_enough_becomes_direct_for_the_rest(monkeypatch):
    monkeypatch.setattr(id_ranges, "DENSE", 3)
    ids.assign(SCATTERED_IDS)
    neighbours = run(int(ACCOUNT), 5)
    positions = [int(ids.assign([user_id])[0]) for user_id in neighbours]
    assert [at >= 2**32 for at in positions] == [True, True, True, False, False]
    assert ids.find(neighbours).tolist() == ids.assign(neighbours).tolist() == positions


def test_finding_decides_nothing():
    assert set(ids.find(SCATTERED_IDS[:2]).tolist()) == {ids.UNKNOWN}
    assert not IdRange.objects.exists()


@pytest.mark.parametrize(("user_id", "statements"), [("71", 0), ("10000000", 1)])
def test_a_direct_id_takes_at_most_one_statement(user_id, statements):
    ids.assign([user_id])
    for locate in (ids.find, ids.assign):
        with CaptureQueriesContext(connection) as made:
            assert locate([user_id]).tolist() == [int(user_id)]
        assert len(made) == statements


def test_invisible_ends_do_not_make_another_user():
    tag("vip", *SCATTERED_IDS)
    assert tag("vip", f"\u200b{ACCOUNT}").new_users == 0


@pytest.mark.parametrize("rival", ["lists it", "makes it direct"])
def test_a_writer_that_comes_between_deciding_and_listing_is_followed(monkeypatch, rival):
    decide, theirs = id_ranges.decide, []

    def interrupted(named):
        decide(named)
        monkeypatch.setattr(id_ranges, "decide", decide)
        if rival == "lists it":
            ids.assign(SCATTERED_IDS)
        fill_range_of(ACCOUNT)
        theirs.extend(ids.assign([ACCOUNT]))

    monkeypatch.setattr(id_ranges, "decide", interrupted)
    assert ids.assign(SCATTERED_IDS)[0] == theirs[0] == ids.find([ACCOUNT])[0]
    assert (theirs[0] == int(ACCOUNT)) == (rival == "makes it direct")


@pytest.mark.parametrize("direct", [False, True])
def test_an_erased_id_returns_to_its_position_and_its_suppression(optout, direct):
    tag("optout", *SCATTERED_IDS)
    position = ids.find([ACCOUNT])[0]
    requests.erase(ADMIN, [ACCOUNT])
    assert int(ACCOUNT) not in integers.listed() and ACCOUNT not in who("ALL")
    if direct:
        fill_range_of(ACCOUNT)
    assert ids.find_or_former([ACCOUNT])[0] == position
    tag("vip", ACCOUNT)
    assert who("vip AND optout") == [ACCOUNT] and ids.find([ACCOUNT])[0] == position


def test_a_write_that_began_before_the_erasure_does_not_bring_it_back():
    tag("vip", *SCATTERED_IDS)
    draft = Draft()
    requests.erase(ADMIN, [ACCOUNT])
    fill_range_of(ACCOUNT)
    draft.name_users(ids.assigned([ACCOUNT], draft.began))
    changes.apply(draft, ADMIN, "users_edited")
    assert ACCOUNT not in who("ALL") and not Identifier.objects.filter(text=ACCOUNT).exists()


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize("twin_first", [False, True])
def test_an_integer_is_suppressed_through_its_twin(optout, direct, twin_first):
    if twin_first:
        tag("optout", f"{ACCOUNT}.0")
    if direct:
        fill_range_of(ACCOUNT)
    tag("vip", *SCATTERED_IDS)
    tag("optout", f"{ACCOUNT}.0")
    pair = ids.find([ACCOUNT, f"{ACCOUNT}.0"]).tolist()
    assert set(suppression.everyone().positions().tolist()) == set(pair)
    assert {twin.position for twin in Twin.objects.all()} == set(pair)
    requests.erase(ADMIN, [ACCOUNT, f"{ACCOUNT}.0"])
    assert not Twin.objects.exists()
    tag("vip", ACCOUNT)
    assert suppressed() == {ACCOUNT}


def test_unused_rows_go_unless_a_twin_is_linked_to_them(optout):
    tag("optout", f"{ACCOUNT}.0")
    ids.assign(SCATTERED_IDS)
    for _ in range(2):
        orphans.tidy(timezone.now() + timedelta(seconds=1))
    assert integers.listed().tolist() == [int(ACCOUNT)]
    fill_range_of(ACCOUNT)
    tag("vip", *SCATTERED_IDS)
    assert suppressed() == {ACCOUNT, f"{ACCOUNT}.0"}
    bitsift("verify")


def test_an_unused_row_stays_as_long_as_its_twins_does(optout):
    later = timezone.now() + timedelta(hours=1)
    ids.assign(SCATTERED_IDS)
    orphans.tidy(later)
    ids.assign([f"{ACCOUNT}.0"])
    orphans.tidy(later)
    fill_range_of(ACCOUNT)
    tag("optout", f"{ACCOUNT}.0")
    tag("vip", ACCOUNT)
    assert suppressed() == {ACCOUNT, f"{ACCOUNT}.0"}


def test_an_erased_integer_finds_its_twin_after_the_installation_is_emptied():
    tag("vip", *SCATTERED_IDS, f"{ACCOUNT}.0")
    requests.erase(ADMIN, [ACCOUNT])
    upkeep.empty()
    fill_range_of(ACCOUNT)
    tag("optout", f"{ACCOUNT}.0")
    suppression.mark(ADMIN, Tag.objects.get(), True)
    tag("vip", ACCOUNT)
    assert suppressed() == {ACCOUNT, f"{ACCOUNT}.0"}


@pytest.fixture
def padded(store):
    """Release 0.1 stored an ID with its invisible ends."""
    text = f"\ufeff{ACCOUNT}"
    with writing():
        dictionary.store([text], np.array([dictionary.reserve(1)]))
    tag("old", text)
    return text


def test_an_integer_is_not_taken_for_an_id_that_was_stored_with_invisible_ends(padded):
    tag("vip", *SCATTERED_IDS)
    assert sorted(who("vip")) == sorted(SCATTERED_IDS)


def test_nor_does_it_move_to_where_that_was_erased(padded):
    tag("vip", *SCATTERED_IDS[1:], int(ACCOUNT) + 1)
    fill_range_of(ACCOUNT)
    tag("vip", ACCOUNT)
    requests.erase(ADMIN, [padded])
    assert ids.assign([ACCOUNT])[0] == ids.find_or_former([ACCOUNT])[0] == int(ACCOUNT)
