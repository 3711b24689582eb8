"""A table that is imported again and again costs what changed, and undo keeps its meaning."""

import random

import pytest

from core import stored_data
from core.database import execute
from tags.bitmaps import codecs
from tags.erasure import requests
from tags.history import undo
from tags.models import Blob, Change, Chunk, Trace
from tags.store import blobs, change_record, tombstones
from tests.helpers import ADMIN, bitsift, who
from tests.tags.store.stored import assert_sound, bits_of

pytestmark = pytest.mark.usefixtures("store")
USERS = 12_000
CITIES = ["Paris", "Rome", "Oslo"]


class Nights:
    """Each night 2% of the rows are drawn again, and a few users join. A blank writes nothing."""

    def __init__(self, folder):
        self.file, self.random, self.imported = folder / "users.csv", random.Random(1), {}
        self.rows = {user: self.drawn() for user in range(USERS)}

    def drawn(self):
        pick = self.random.choice
        return pick([*CITIES, ""]), str(self.random.randrange(1024)), pick(["yes", "no"])

    def run(self, nights):
        for _ in range(nights):
            lines = (f"{user},{','.join(row)}\n" for user, row in self.rows.items())
            self.file.write_text("id,city,spend,vip\n" + "".join(lines))
            bitsift("import", self.file)
            self.imported[Change.objects.latest("pk").pk] = dict(self.rows)
            redrawn = self.random.sample(sorted(self.rows), USERS // 50)
            for user in (*redrawn, *range(len(self.rows), len(self.rows) + 5)):
                self.rows[user] = self.drawn()

    def undo(self, change):
        undo.undo(ADMIN, change)
        del self.imported[change]

    def check(self, erased=()):
        cities, rest = {}, {}
        for rows in self.imported.values():
            cities |= {user: row[0] for user, row in rows.items() if row[0]}
            rest |= rows
        expected = {
            "ALL": set(rest),
            "vip": {user for user, row in rest.items() if row[2] == "yes"},
            **{
                f"spend < {n}": {u for u, row in rest.items() if int(row[1]) < n}
                for n in (341, 682)
            },
            **{f"city = {c}": {user for user in cities if cities[user] == c} for c in CITIES},
        }
        blobs.forget_cached()
        for query, users in expected.items():
            assert set(map(int, who(query))) == users - set(erased), query


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)


def stored_bytes():
    return execute("SELECT SUM(LENGTH(data)) FROM tags_blob")[0][0]


def test_a_night_adds_a_small_share_and_the_same_table_again_nothing(nights):
    nights.run(1)
    first = stored_bytes()
    nights.run(10)
    assert stored_bytes() < 1.5 * first
    bitsift("import", nights.file)
    before = stored_bytes()
    bitsift("import", nights.file)
    assert stored_bytes() == before


@pytest.mark.parametrize("order", [(5, 4, 3, 2, 1), (0, 1, 2, 3, 4), (2, 0, 4, 3, 5)])
def test_nights_can_be_undone_in_any_order(nights, order):
    nights.run(6)
    assert {"patch", "subset"} <= set(Blob.objects.values_list("codec", flat=True))
    numbers = list(nights.imported)
    for night in order:
        nights.undo(numbers[night])
        nights.check()
    nights.run(2)
    nights.check()
    assert_sound()


def test_an_erasure_reaches_every_base_and_keeps_the_record_small(nights):
    nights.run(6)
    size, first, last = stored_bytes(), *list(nights.imported.values())[::5]
    erased = [user for user in first if first[user] != last[user]][::20]
    requests.erase(ADMIN, list(map(str, erased)))
    remembered = Chunk.objects.filter(target=tombstones.ERASED.target).values("digest")
    for blob in Blob.objects.exclude(digest__in=remembered):
        own = codecs.decode(codecs.Encoded(blob.codec, bytes(blob.data)))
        assert not [user for user in erased if user in own or user in bits_of(blob)]
    assert stored_bytes() < 1.05 * size
    for change in list(nights.imported)[:0:-1]:
        nights.undo(change)
        nights.check(erased)
    assert_sound()


def test_a_chain_of_patches_ends_and_goes_with_its_last_record(nights, monkeypatch, settings):
    monkeypatch.setattr(change_record, "LONGEST_CHAIN", 3)
    nights.run(7)
    bases = {bytes(b.digest): b.base and bytes(b.base) for b in Blob.objects.all()}
    lengths = []
    for digest in bases:
        chain = [digest]
        while base := bases[chain[-1]]:
            chain.append(base)
        lengths.append(len(chain))
    assert max(lengths) == 3
    settings.BITSIFT_HISTORY_DAYS = 0
    stored_data.expire()
    assert not Trace.objects.exists()
    assert not Blob.objects.filter(codec="subset").exists()
    assert_sound()
    nights.check()


def test_damage_to_an_earlier_record_does_not_fail_an_import_that_has_taken_effect(nights):
    nights.run(2)
    lone = Trace.objects.filter(part=Trace.WRITTEN, digest__in=Blob.objects.exclude(base=None))
    assert Blob.objects.filter(digest__in=lone.values("digest")).update(data=b"")
    blobs.forget_cached()
    nights.run(1)
    nights.check()
