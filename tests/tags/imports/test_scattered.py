"""Files of integers that are consecutive, scattered, or both."""

import json
import random

import pytest
from pyroaring import BitMap

from tags.bitmaps.bits import SPAN
from tags.catalogue import suppression
from tags.formats import text
from tags.models import Chunk, Identifier, IdRange, Tag, Trace
from tags.store import id_ranges
from tests.helpers import ADMIN, bitsift, count, tag, who
from tests.strategies import SCATTERED_IDS
from tests.tags.imports.test_opt_outs import exported

PLENTY = 40
RANGES = range(5, 5 + 2 * (id_ranges.MOST_SPARSE + 2), 2)  # None is next to another.
FILLED = [str(number * SPAN + offset) for number in RANGES for offset in range(PLENTY)]
SAMPLE = FILLED[::PLENTY]


@pytest.fixture(autouse=True)
def small_scale(monkeypatch):
    monkeypatch.setattr(id_ranges, "DENSE", PLENTY)
    monkeypatch.setattr(text, "BLOCK", 600)


def table(user_ids):
    return "id,n\n" + "".join(f"{user_id},{len(user_id)}\n" for user_id in user_ids)


def as_file(user_ids, format):
    """The content and flags that give these users the tag `t`."""
    numbers = sorted(map(int, user_ids))
    if format == "roaring":
        content = BitMap(numbers).serialize()
    elif format == "int64-json":
        words = {}
        for number in numbers:
            words[number // 64] = words.get(number // 64, 0) | 1 << number % 64
        content = json.dumps({at: str(word - (word >> 63 << 64)) for at, word in words.items()})
    else:
        content = "".join(f"{user_id}\n" for user_id in user_ids)
    return content, "--format", format, "--tag", "t"


each_format = pytest.mark.parametrize("format", ["txt", "roaring", "int64-json"])


def rows():
    return set(Identifier.objects.values_list("text", flat=True))


def chunks():
    return set(Chunk.objects.values_list("number", flat=True))


@each_format
def test_scattered_ids_go_to_the_dictionary_and_a_preview_decides_nothing(load, format):
    foreseen = load(*as_file(SCATTERED_IDS, format), "--dry-run")
    assert not (IdRange.objects.exists() or rows())
    assert load(*as_file(SCATTERED_IDS, format))["effects"] == foreseen["effects"]
    assert set(who("t")) == rows() == set(SCATTERED_IDS) and len(chunks()) == 1
    for flags in (["--dry-run"], []):
        assert load(*as_file(SCATTERED_IDS, format), *flags)["new_users"] == 0
    load(*as_file([*SCATTERED_IDS[1:], "77000000"], format), "--mode", "remove")
    assert who("t") == SCATTERED_IDS[:1] and rows() == set(SCATTERED_IDS)


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_few_bytes_cannot_ask_for_millions_of_rows(refused, monkeypatch, flags):
    monkeypatch.setattr(id_ranges, "DENSE", SPAN // 16)
    runs = BitMap()
    for number in range(1, 4001):
        runs.add_range(number * SPAN, number * SPAN + 60_000)
    runs.run_optimize()
    message = refused(runs.serialize(), "--format", "roaring", "--tag", "t", *flags)
    assert "240,000,000 new scattered IDs" in message
    assert not (rows() or chunks())


@pytest.mark.parametrize("others", [[], ["ann"]])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_file_is_judged_as_a_whole(load, shuffled, others):
    user_ids = [*FILLED, str((RANGES[-1] + 1) * SPAN)]
    if shuffled:
        random.Random(0).shuffle(user_ids)
    load(table(others + user_ids))
    assert rows() == set(others) and set(who("n > 3")) == set(user_ids)


def test_repeats_in_a_log_do_not_fill_a_range(load):
    lines = [f"{user_id},2024-03-01\n" for user_id in SCATTERED_IDS] * PLENTY
    load("id,date\n" + "".join(lines), "--event", "login")
    assert set(who("did(login)")) == rows() == set(SCATTERED_IDS)


@each_format
def test_a_thin_list_before_the_full_table_keeps_only_its_own_rows(load, format):
    tag("optout", *SAMPLE)
    suppression.mark(ADMIN, Tag.objects.get(), True)
    bitsift("erase", SAMPLE[0])
    for flags in (["--dry-run"], []):
        report = load(*as_file(FILLED, format), *flags)
        assert (report["new_users"], report["erased"]) == (len(FILLED) - len(SAMPLE), 1)
    assert rows() == set(SAMPLE[1:])
    assert load(*as_file(FILLED, format), "--allow-erased")["new_users"] == 1
    assert rows() == set(who("t AND optout")) == set(SAMPLE)
    assert exported() == [user_id for user_id in FILLED if user_id not in SAMPLE]


@each_format
def test_known_only_finds_users_wherever_they_are_and_stores_no_stranger(load, format):
    tag("all", *SCATTERED_IDS[1:], 7)
    report = load(*as_file([*SCATTERED_IDS, "7", "8"], format), "--known-only")
    assert report["rejected"] == 2 and who("t") == who("ALL")
    assert rows() == set(SCATTERED_IDS[1:])


@each_format
def test_lookalikes_are_found_in_both_directions(load, format):
    first, second, *rest = SCATTERED_IDS
    tag("all", f"0{first}", second, *rest)
    load(*as_file([first], format), "--lookalikes", "same")
    load(*as_file([f"0{second}"], "txt"), "--lookalikes", "same")
    assert set(who("t")) == {f"0{first}", second} and count("ALL") == len(SCATTERED_IDS)


@pytest.mark.parametrize("flags", [["--dry-run"], []])
def test_rows_that_conflict_are_skipped_on_the_second_pass(load, flags):
    content = table(SCATTERED_IDS) + f"{SCATTERED_IDS[0]},1\n"
    report = load(content, "--skip-bad-rows", *flags)
    assert (report["rejected"], report["new_users"]) == (2, len(SCATTERED_IDS) - 1)


def test_a_rejected_row_spares_its_user_from_retiring(load):
    load(table(SCATTERED_IDS))
    content = table(SCATTERED_IDS[2:]) + f"{SCATTERED_IDS[1]},1,surplus\n"
    load(content, "--skip-bad-rows", "--retire-absent")
    assert set(who("ALL")) == set(SCATTERED_IDS[1:])


@pytest.mark.slow
def test_the_demo_uses_the_rows_that_are_left_from_before(store):
    IdRange.objects.create(number=1, direct=False, listed=1)
    bitsift("undo", tag("old", SPAN).change)
    bitsift("demo", "--users", SPAN + 1)
    assert rows() >= {str(SPAN)} and tag("new", SPAN, SPAN + 1).new_users == 0


def test_a_preview_of_new_ids_with_choices_says_what_the_import_does(load):
    content = "id,city\n" + "".join(f"{user_id},Rome\n" for user_id in [*SCATTERED_IDS, "ann"])
    assert load(content, "--dry-run")["effects"] == load(content)["effects"]


@each_format
def test_removing_an_unknown_id_records_nothing_that_its_erasure_would_miss(load, format):
    tag("t", 1)
    load(*as_file(["1", SCATTERED_IDS[0]], format), "--mode", "remove")
    assert who("t") == []
    assert set(Trace.objects.values_list("number", flat=True)) == {0}
