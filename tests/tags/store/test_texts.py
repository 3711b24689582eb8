"""Text attributes in the store, against plain dictionaries."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.database import execute, reading
from tags import changes
from tags.bitmaps import valued
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.engines import current_engine
from tags.history import undo
from tags.models import Attribute
from tags.query import text_keys
from tags.query.circuit import Circuit
from tags.query.names import name_key
from tags.query.program import TextSource
from tags.query.tree import TextTest
from tags.segments import audiences
from tags.store import chunk_lists, texts
from tags.store.catalogue import parse
from tags.store.drafts import Draft
from tags.store.upkeep import Bitmaps
from tags.store.writer import Writer
from tags.users import records
from tests.helpers import ADMIN, count, direct, give, who


def write(values, *, clear=()):
    draft = Draft()
    draft.name_users(Bitmap.of(list(values)))
    draft.choose("email", {}, Bitmap.of(list(clear)))
    draft.write_texts("email", np.array(list(values), np.int64), pa.array(values.values(), "utf8"))
    return changes.apply(draft, ADMIN, "users_edited")


def stored(positions):
    with reading():
        found = texts.of_users(Attribute.objects.get().pk, Bitmap.of(list(positions)))
        return {at: t for ats, ts in found for at, t in zip(ats, ts.to_pylist(), strict=True)}


def scanned(test, key):
    circuit = Circuit()
    program = circuit.program([circuit.load(TextSource(Attribute.objects.get().pk, test, (key,)))])
    return current_engine().totals(program, chunk_lists.current(program.sources, None))[0]


@given(st.lists(st.text(st.characters(codec="utf-8") | st.sampled_from(" Aß李\t"), max_size=6)))
def test_keys_are_those_of_names(given):
    keys = text_keys.keys(pa.array(given, pa.string()))
    assert keys.to_pylist() == list(map(name_key, given))
    alone = [text_keys.hashes(keys[at : at + 1])[0] for at in range(len(given))]
    assert text_keys.hashes(keys).tolist() == alone
    assert text_keys.hashes(pa.array(given, pa.string()), folded=False).tolist() == alone


def test_every_common_letter_has_the_key_that_it_has_in_a_name():
    letters = [f"a{chr(code)}" for code in range(0xD800)]
    assert text_keys.keys(pa.array(letters)).to_pylist() == list(map(name_key, letters))


@given(st.lists(st.text("ab李", max_size=5)), st.text("ab李", min_size=1, max_size=4))
def test_many_keys_pass_as_each_would_alone(keys, wanted):
    chunked = pa.chunked_array([keys[:2], keys[2:]], pa.string())
    for test in (TextTest.CONTAINS, TextTest.STARTS, TextTest.ENDS):
        expected = list(map(TextSource(1, test, (wanted,)).passes, keys))
        assert text_keys.passing(chunked, test, wanted).tolist() == expected


@given(*[st.sets(st.sampled_from([*range(4090, 4100), 0, 9000, 9001]), min_size=1)] * 2)
def test_several_blocks_give_the_texts_of_any_users(held, wanted):
    held, wanted = np.array(sorted(held)), np.array(sorted(wanted))
    texts = pa.array(["李" * (at % 3) + str(at) for at in held])
    blocks = [block for _number, _part, block in valued.blocks(held, texts)]
    expected = dict(zip(held, texts.to_pylist(), strict=True))
    assert valued.texts_at(blocks, wanted).to_pylist() == list(map(expected.get, wanted))


@pytest.mark.parametrize("whole", ["abcdefghijklmnopqrstuvwxyz0123", "李a明@例子例子例子.中国"])
def test_tails_tell_an_ending_of_any_length_that_fits(whole):
    endings = [whole[at:] for at in range(len(whole))]
    altered = [f"{whole[:at]}#{whole[at + 1 :]}" for at in range(len(whole))]
    # Side by side, a key and the one before it spell an ending that neither has.
    keys = ["", *endings, *altered, whole[:9], whole[9:], ""]
    keys += [""] * (-len(keys) % 8)
    tails = [text_keys.tails(pa.array(keys[at : at + 8])) for at in range(0, len(keys), 8)]
    fitting = list(filter(text_keys.fits_tail, [*endings, "\0" + whole[-1]]))
    assert fitting == [ending for ending in endings if len(ending.encode()) <= 24]
    for wanted in fitting:
        assert text_keys.ending(tails, wanted).tolist() == [key.endswith(wanted) for key in keys]


def test_the_stored_hash_stays_and_leaves_out_punctuation():
    spellings = ["123456789", "+1 (234) 56-78.9", "\u202a123\u2013456789\u202c"]
    assert text_keys.hashes(pa.array(spellings)).tolist() == [0x839F93F2] * 3


@pytest.mark.parametrize("form", ["{}", "1380000{:05}", "user{}@example.com", "李{}" + "x" * 99])
def test_similar_texts_spread_over_the_index(form):
    hashes = text_keys.hashes(pa.array(map(form.format, range(25_600)), pa.string()))
    places, fingerprints = valued.split_hashes(hashes)
    assert np.bincount(places).max() < 150  # Of 100 on average.
    assert len(set(zip(places, fingerprints, strict=True))) > 25_550  # Chance joins about 20.


def test_text_is_kept_as_written_and_compared_as_a_name(engine):
    write({1: "Ann@Example.com", 2: "STRASSE 1\nKöln", 5000: " ann@example.com"})
    give(3, email="ann@exam.plecom")
    assert who('email = "ANN@example.com"') == ["1", "5000"]
    assert who('email IN ("straße 1\nköln", nobody)') == ["2"]
    assert who('email != "ann@example.com"') == ["2", "3"]
    assert audiences.check(parse('email = "ann@example.com"'), ["5000"]) == [True]
    assert audiences.check(parse('email = "ann@example.com"'), ["3"]) == [False]
    assert [text for _attribute, text in records.profile("2").attributes] == ["STRASSE 1\nKöln"]


def test_a_scan_follows_each_write(engine):
    write({at: f"u{at}@example.{'org' if at % 3 else 'com'}" for at in range(9000)})
    assert scanned(TextTest.ENDS, ".com") == 3000
    write({1: "x@example.com"}, clear=range(8192, 9000))
    assert scanned(TextTest.ENDS, ".com") == 2732
    assert scanned(TextTest.STARTS, "u81") == 1 + 10 + 92
    assert scanned(TextTest.CONTAINS, "x@") == 1


@pytest.mark.parametrize("users", [50, 60_000])
def test_undo_gives_back_earlier_texts_but_keeps_later_ones(store, users):
    direct([1])
    everyone = range(SPAN - users // 2, SPAN + users // 2)
    first = {at: f"first.{at}@example.com" for at in everyone}
    second = {at: f"second.{at}@example.com" if at % 7 == 0 else first[at] for at in everyone[9:]}
    third = dict.fromkeys(everyone[::11], "third@example.com")
    made = [write(first), write(second, clear=everyone[:3]), write(third)]
    effect = made[1].effects[0]
    assert (effect.added, effect.removed) == (sum(at % 7 == 0 for at in second), 3)
    undo.undo(ADMIN, made[1].change)
    assert stored(everyone) == first | third
    assert count('email = "third@example.com"') == len(third)
    assert not list(Bitmaps().faults())
    undo.undo(ADMIN, made[2].change)
    assert stored(everyone) == first
    assert not list(Bitmaps().faults())
    undo.undo(ADMIN, made[0].change)
    assert not execute("SELECT 1 FROM tags_blob WHERE codec LIKE 'text%%'", [])


@pytest.mark.parametrize("seed", range(6))
def test_a_staged_write_redoes_only_the_blocks_that_changed_meanwhile(store, monkeypatch, seed):
    random = np.random.default_rng(seed)

    def drawn(users, count):
        chosen = random.choice(users, count, replace=False).tolist()
        return {at: f"u{random.integers(500)}@example.com" for at in chosen}

    first, large, racing = drawn(20_000, 9000), drawn(20_000, 9000 * (seed > 0)), drawn(4096, 60)
    cleared = set(drawn(20_000, 3000)) - large.keys()
    racing |= {at: large[at] for at in list(racing)[:20] if at in large}
    write(first)
    stage, hashed, hashes = Writer.stage, [], text_keys.hashes

    def overtaken(writer, writes):
        stage(writer, writes)
        monkeypatch.undo()
        write(racing)
        monkeypatch.setattr(text_keys, "hashes", lambda t, **k: hashed.append(t) or hashes(t, **k))

    monkeypatch.setattr(changes, "STAGE_FROM_CHUNKS", 1)
    monkeypatch.setattr(Writer, "stage", overtaken)
    made = write(large, clear=cleared)
    assert len(hashed) in (1, 2)  # What one block loses, and gains.
    expected = first | racing | large
    assert stored(range(20_000)) == {at: t for at, t in expected.items() if at not in cleared}
    assert not list(Bitmaps().faults())
    undo.undo(ADMIN, made.change)
    assert stored(range(20_000)) == first | racing
    assert not list(Bitmaps().faults())
