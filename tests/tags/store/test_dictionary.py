import random
from collections import defaultdict

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from core.errors import Conflict
from tags.models import Identifier
from tags.store import dictionary, twins
from tags.store.lock import writing
from tags.store.match_keys import keys_of, match_key, plain, plains_of, trimmed

FORMS = [
    *("u{}", "U{}", "'u{}", '"u{}"', '="u{}"', "`u{}", "u{}\u200b", "\xa0u{}", "u {}", "u\\{}"),
    *("a{}@x.org", "A{}@X.org", "A{}@x.org\ufeff", "'A{}@x.org", "A{}@x", "A {}@x.org"),
    *("É{}@x.org", "é{}@x.org", "-{}", "-{}.0", "-{},00", "-{}.000", "😀{}", "u{}%s", "u{}'"),
]


def assign(texts):
    return dictionary.assign(texts, None, keep_erased=False).tolist()


@pytest.mark.parametrize("form", FORMS, ids=ascii)
def test_many_keys_are_those_of_each_id(form):
    for texts in ([form.format(7)], ["b", form.format(7)], [form.format(7), "b@x.org"]):
        assert keys_of(texts) == [match_key(text) for text in texts]
        assert plains_of(keys_of(texts)) == [plain(text) for text in texts]


@pytest.mark.parametrize("size", [7, 20_000])
def test_rounds_of_ids_agree_with_one_id_at_a_time(store, monkeypatch, size):
    monkeypatch.setattr(dictionary, "PER_TRANSACTION", size)
    chance, stored = random.Random(size), {}
    for _round in range(3):
        texts = [chance.choice(FORMS).format(chance.randrange(20)) for _ in range(300)]
        known = [stored.get(match_key(text), (None, -1))[1] for text in texts]
        assert dictionary.find(texts).tolist() == known
        for text, position in zip(texts, assign(texts), strict=True):
            assert stored.setdefault(match_key(text), (trimmed(text), position))[1] == position
    spellings, positions = map(list, zip(*stored.values(), strict=True))
    assert sorted(positions) == list(range(2**32, 2**32 + len(stored)))
    assert dictionary.texts_at(np.array(positions)) == spellings
    families = defaultdict(list)
    for text, position, simple in Identifier.objects.values_list("text", "position", "plain"):
        assert (simple or text) == plain(text) and simple != text
        families[plain(text)].append(position)
    expected = [sorted(family) for family in families.values() if len(family) > 1]
    assert sorted(twins.families()) == sorted(expected)


def test_an_exact_spelling_comes_first_and_then_the_earliest(store):
    earlier = ["Ann@x.org", "ANN@x.org", "bo@x.org", "Bo@x.org"]
    with writing():  # As release 0.1 stored them.
        dictionary.store(earlier, 2**33 + np.arange(4))
    asked = [*earlier, "ann@x.org", "aNN@x.org", "ANN@x.org\u200b", "BO@x.org"]
    assert (dictionary.find(asked) - 2**33).tolist() == [0, 1, 2, 3, 0, 0, 1, 2]
    assert dictionary.exact(asked[3:5]).tolist() == [2**33 + 3, -1]


@pytest.mark.parametrize("stored", ["u100@x.org", "U100@x.org", "u299@x.org", "U299@x.org"])
def test_one_stored_id_is_found_at_either_end_of_many_new_ones(store, stored):
    [position] = assign([stored])
    texts = [f"u{number}@x.org" for number in range(100, 300)]
    assert assign(texts)[texts.index(stored.lower())] == position
    assert Identifier.objects.count() == len(texts)


@pytest.mark.parametrize("text", ["ann", "Bo@x.org", "nobody", "nobody@x.org"])
def test_one_id_takes_one_statement(store, text):
    assign(["ann", "Bo@x.org"])
    with CaptureQueriesContext(connection) as statements:
        dictionary.find([text])
    assert len(statements) == 1


def test_a_position_without_a_row_has_no_text(store):
    [position] = assign(["ann"])
    with pytest.raises(Conflict):
        dictionary.texts_at(np.array([position, position + 1]))


def test_ids_that_another_writer_stores_after_they_were_sought(store, monkeypatch):
    theirs, usual = [], dictionary.in_short_transactions

    def interrupted(count, place):
        monkeypatch.setattr(dictionary, "in_short_transactions", usual)
        theirs.extend(assign(["ANN@x.org", "bo", "'cy"]))
        return usual(count, place)

    monkeypatch.setattr(dictionary, "in_short_transactions", interrupted)
    ann, bo, cy = assign(["Ann@x.org", "bo", "cy"])
    assert [ann, bo] == theirs[:2]
    assert twins.families() == [[theirs[2], cy]]
