import io
from datetime import date

import pytest
from django.core.management import CommandError, call_command

from core.database import execute
from tags.bitmaps.periods import ROWS
from tags.bitmaps.valued import BLOCK_SPAN, BLOCKS, BUCKETS
from tags.events.recording import Occurrence
from tags.segments import saved
from tags.store import blobs, folding
from tests.helpers import ADMIN, bitsift, give, tag, write_texts
from tests.tags.events import writes

VIP = "(SELECT id FROM tags_target WHERE name = 'vip')"
ITS_BYTES = f"digest IN (SELECT digest FROM tags_chunk WHERE target = {VIP})"


@pytest.fixture
def filled(api):
    tag("vip", 1, 2, 3)
    give("ann", plan="gold")
    give("2", plan="free")
    saved.save(ADMIN, "s", "vip")
    api.ok("POST", "/events/login", {"events": [{"user": 1}]})
    folding.fold()
    gift = {"type": "gift", "id": "g", "user": 1, "amount": 5}
    api.ok("POST", "/rooms/r/events", {"events": [gift]})
    assert bitsift("verify") == "No faults found.\n"


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (f"UPDATE tags_blob SET codec = 'words' WHERE {ITS_BYTES}", "are altered"),
        (f"DELETE FROM tags_blob WHERE {ITS_BYTES}", "are missing"),
        (f"UPDATE tags_chunk SET span = 9 WHERE target = {VIP}", "stored size is wrong"),
        ("UPDATE tags_target SET size = 9", "not that of its chunks"),
        ("DELETE FROM tags_choice WHERE name = 'gold'", "“plan”, chunk 4096: its parts disagree"),
        ("DELETE FROM tags_chunk WHERE part > 20000000", "“login”, chunk 0: its parts disagree"),
        ("DELETE FROM tags_identifier", "some users have no ID"),
        ("UPDATE tags_segment SET query = 'gone'", "“gone”"),
        ("UPDATE leaderboard_room SET viewers = 2", "The room “r”"),
        ("UPDATE leaderboard_gift SET amount = 6", "The room “r”"),
    ],
)
def test_each_kind_of_damage_is_named(filled, damage, said):
    execute(damage)
    with pytest.raises(CommandError, match="Faults found"):
        call_command("verify", stdout=(out := io.StringIO()))
    assert said in out.getvalue()


BLOCK = f"digest IN (SELECT digest FROM tags_chunk WHERE part = {BLOCKS[0]})"
EARLIER = f"SELECT digest FROM tags_trace WHERE part = {BLOCKS[0]}"
A_BUCKET = f"part = (SELECT MAX(part) FROM tags_chunk WHERE part < {BUCKETS.stop})"
DISAGREE = "“email”, chunk 0: its parts disagree"


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (f"UPDATE tags_blob SET data = substr(data, 1, 30) WHERE {BLOCK}", "are altered"),
        (f"DELETE FROM tags_blob WHERE {BLOCK}", "“email”, chunk 0: it cannot be read"),
        (f"DELETE FROM tags_blob WHERE digest IN ({EARLIER})", "are missing"),
        (f"DELETE FROM tags_chunk WHERE part = {BLOCKS[0]}", DISAGREE),
        (f"UPDATE tags_chunk SET part = {BLOCKS[5]} WHERE part = {BLOCKS[1]}", DISAGREE),
        (f"UPDATE tags_chunk SET digest = ({EARLIER}) WHERE part = {BLOCKS[0]}", DISAGREE),
        (f"DELETE FROM tags_chunk WHERE {A_BUCKET}", DISAGREE),
        (f"UPDATE tags_chunk SET part = {BUCKETS[-1]} WHERE {A_BUCKET}", DISAGREE),
    ],
)
def test_damage_to_texts_and_their_index_is_named(store, damage, said):
    for user, name in [(1, "old"), (1, "ann"), (BLOCK_SPAN, "bo")]:
        write_texts(user, email=f"{name}@example.com")
    assert bitsift("verify") == "No faults found.\n"
    execute(damage)
    with pytest.raises(CommandError, match="Faults found"):
        call_command("verify", stdout=(out := io.StringIO()))
    assert said in out.getvalue()


def test_a_damaged_chunk_is_an_error_and_never_a_count(filled, engine, api):
    execute(f"UPDATE tags_blob SET data = substr(data, 1, 18) WHERE {ITS_BYTES}")
    blobs.forget_cached()
    query = "vip AND NOT plan = free"
    assert "bitsift verify" in api.refused(500, "POST", "/count", {"query": query})
    with pytest.raises(CommandError, match="bitsift verify"):
        bitsift("count", query)


def test_a_retired_user_needs_an_id_too(filled, tmp_path):
    (tmp_path / "all.csv").write_text("id\n1\n")
    bitsift("import", tmp_path / "all.csv", "--retire-absent")
    execute("DELETE FROM tags_identifier")
    with pytest.raises(CommandError, match="Faults found: 1"):
        bitsift("verify")


DAY = date(2024, 3, 1).toordinal()
EVENT = "“buy”, chunk 0: its parts disagree"


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (f"DELETE FROM tags_chunk WHERE part = {ROWS + DAY}", EVENT),
        (f"DELETE FROM tags_chunk WHERE part = {DAY}", EVENT),
        (f"UPDATE tags_chunk SET part = part + 1 WHERE part = {ROWS + DAY}", "of another day"),
        ("UPDATE tags_chunk SET part = part + 1 WHERE number < 0", "of another day"),
        ("UPDATE tags_chunk SET size = 9 WHERE number < 0", "2024-03-01: its stored size is wrong"),
        ("UPDATE tags_chunk SET target = 999999 WHERE number < 0", "it belongs to nothing"),
        ("DELETE FROM tags_blob WHERE codec = 'tail' AND base IS NULL", "are missing"),
        ("DELETE FROM tags_blob WHERE codec = 'rows'", "2024-03-01: it cannot be read"),
        ("DELETE FROM tags_chunk WHERE number < 0", "belong to no event"),
        ("DELETE FROM tags_keyplace", "some keys are not in the index"),
        ("DELETE FROM tags_property WHERE key = 'late'", "no such property as “late”"),
        ("UPDATE tags_property SET holds = 'text'", "no such property as “amount”"),
    ],
)
def test_damage_to_occurrences_is_named(store, damage, said):
    order = Occurrence("1", date.fromordinal(DAY), "k", {"amount": 5})
    writes.load("buy", order)
    for user in "23":
        writes.send("buy", order._replace(user=user, key=user, properties={"late": "yes"}))
    assert bitsift("verify") == "No faults found.\n"
    execute(damage)
    with pytest.raises(CommandError, match="Faults found"):
        call_command("verify", stdout=(out := io.StringIO()))
    assert said in out.getvalue()
