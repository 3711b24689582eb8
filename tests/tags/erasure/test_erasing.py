import random
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.utils import timezone

from core import stored_data
from core.errors import Conflict
from tags import changes
from tags.bitmaps import codecs
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.campaigns import snapshots
from tags.catalogue import suppression, tagging, targets
from tags.erasure import requests
from tags.history import entries as history
from tags.history import undo
from tags.models import Blob, Change, Choice, Chunk, Identifier, Receipt, Tag, Tombstone
from tags.store import ids, tombstones, upkeep
from tags.store.catalogue import parse
from tags.store.drafts import Draft
from tags.users import records
from tests.helpers import ADMIN, bitsift, count, give, tag, who

either_kind = pytest.mark.parametrize("user", ["4711", "gone@example.com"])


def erase(*user_ids):
    return requests.erase(ADMIN, user_ids)


def gift(api, key, user, amount=5):
    body = {"events": [{"type": "gift", "id": key, "user": user, "amount": amount}]}
    return api.ok("POST", "/rooms/r/events", body)


def board(api):
    entries = api.ok("GET", "/rooms/r/board?view=all")["entries"]
    return [(entry["user"], entry["contribution"]) for entry in entries]


@either_kind
def test_a_user_who_comes_back_has_nothing_left(engine, api, user):
    tag("vip", 1, user)
    tag("deleted", user)
    give(user, plan="gold", spent=-12)
    api.ok("POST", "/events/login", {"events": [{"user": user}, {"user": 1}]})
    snapshots.take(ADMIN, "s", parse("ALL"))
    deletion = targets.delete(ADMIN, Tag.objects.get(key="deleted")).change
    everything = 'vip OR deleted OR plan IS SET OR spent IS SET OR did(login) OR snapshot("s")'
    assert count("vip AND did(login)") == 2

    assert erase(user, "nobody")[:2] == (1, 1)
    assert (who("ALL"), Tag.objects.get().size) == (["1"], 1)
    undo.undo(ADMIN, deletion)
    records.edit(ADMIN, [records.Edit(user)])
    assert (who("ALL"), who(everything)) == (["1", user], ["1"])


@either_kind
def test_no_undo_brings_them_back(user):
    first = tag("vip", user).change
    tag("vip", 1)
    removal = tagging.edit_members(ADMIN, "vip", remove=[user]).change
    retiring = Draft()
    retiring.name_users(ids.assigned(["1"]))
    retiring.retires_others = True
    retirement = changes.apply(retiring, ADMIN, "imported", name="all").change
    erasure = erase(user).change
    for change in (retirement, removal, first):
        undo.undo(ADMIN, change)
        assert who("ALL") == who("vip") == ["1"]
    with pytest.raises(Conflict, match="erasure"):
        undo.undo(ADMIN, erasure)


def test_no_stored_bytes_have_them_not_even_the_base_of_a_patch():
    tag("vip", *range(0, 20_000, 2))
    tag("far", SPAN + 7)
    tagging.edit_members(ADMIN, "vip", remove=["4710"])
    assert Blob.objects.exclude(base=None).exists()
    erase("4710")
    remembered = set(Chunk.objects.filter(target=tombstones.ERASED.target).values_list("digest"))
    for digest, codec, data in Blob.objects.values_list("digest", "codec", "data"):
        assert (digest,) in remembered or 4710 not in codecs.decode(codecs.Encoded(codec, data))
    assert count("vip") == 9999


def test_the_same_bytes_in_another_chunk_stay():
    tag("vip", 7, SPAN + 7)
    erase("7")
    assert who("vip") == [str(SPAN + 7)]


@either_kind
def test_the_history_and_the_values_no_longer_name_them(api, user):
    give(user, note="only theirs", plan="gold")
    give("1", plan="gold")
    gift(api, "g", user)
    api.ok("PATCH", f"/rooms/r/users/{user}", {"hidden": True})
    assert sum(user in history.sentence(change) for change in Change.objects.all()) == 2
    erase(user)
    said = [history.sentence(change) for change in Change.objects.all()]
    assert not any(user in sentence for sentence in said) and "Edited user “1”" in said
    assert [choice.name for choice in Choice.objects.all()] == ["gold"]


@either_kind
@pytest.mark.parametrize("finalised", [True, False])
def test_a_repeated_gift_does_not_bring_them_back_but_a_new_one_does(engine, api, user, finalised):
    gift(api, "g", user, 9)
    gift(api, "h", "1")
    assert board(api) == [(user, 9), ("1", 5)]
    api.ok("PATCH", "/rooms/r", {"finalised": finalised})
    erase(user)
    assert board(api) == [("1", 5)] and api.ok("GET", "/rooms/r")["contribution"] == 5
    api.ok("PATCH", "/rooms/r", {"finalised": False})
    assert gift(api, "g", user, 9)["duplicates"] == 1
    api.ok("POST", "/rooms/r/events", {"events": [{"type": "refund", "gift": "g"}]})
    assert (board(api), who("ALL")) == ([("1", 5)], ["1"])
    gift(api, "i", user, 2)
    assert (board(api), who("ALL")) == ([("1", 5), (user, 2)], ["1", user])
    assert list(stored_data.faults()) == []


def test_redis_keeps_no_copy(redis_client, api):
    tag("a", 5, 6, SPAN, SPAN + 1)
    tag("b", 5, SPAN)
    gift(api, "g", "5")
    assert count("a AND b") == 2 and board(api)
    erase("5")
    assert {key.split(b":")[2] for key in redis_client.scan_iter()} == {b"{1}"}


@either_kind
def test_a_write_that_was_under_way_leaves_them_out(user):
    tag("old", user)
    draft = Draft()
    draft.name_users(listed := ids.assigned(["1", user]))
    draft.tag("new", add=listed)
    erase(user)
    assert changes.apply(draft, ADMIN, "imported", name="late").new_users == 1
    assert who("ALL") == who("new") == ["1"]
    assert not Identifier.objects.exists()


def test_an_audience_read_before_the_erasure_leaves_them_out():
    tag("old", 1, 2)
    erase("2")
    draft = Draft()
    draft.tag("new", add=Bitmap.of([1, 2]))
    changes.apply(draft, ADMIN, "audience_tagged", name="new")
    tag("back", 2)
    assert who("new") == ["1"]


def test_their_positions_expire_and_their_digests_stay():
    erase("7", "gone@example.com")
    Change.objects.update(at=timezone.now() - upkeep.HOLD_LIFE - timedelta(minutes=1))
    later = erase("8").change
    stored_data.expire()
    left = Chunk.objects.filter(target=tombstones.ERASED.target).values_list("part", "size")
    assert (sorted(left), Tombstone.objects.count()) == ([(0, 1), (later, 1)], 3)


@pytest.mark.parametrize("seed", range(5))
def test_random_writes_undos_and_erasures_against_plain_sets(seed):
    """The model replays the writes that stand, each without the users erased after it."""
    chance, people = random.Random(seed), ["1", "2", str(SPAN), "ann", "bo"]
    writes = {}
    for _ in range(40):
        some, step = set(chance.sample(people, 2)), chance.random()
        if step < 0.6:
            name, adding = chance.choice("ab"), chance.random() < 0.7
            lists = {"add" if adding else "remove": list(some)}
            writes[tagging.edit_members(ADMIN, name, **lists).change] = (name, adding, some)
        elif step < 0.8 and writes:
            undo.undo(ADMIN, number := chance.choice(list(writes)))
            del writes[number]
        else:
            erase(*some)
            writes = {n: (name, add, who_ - some) for n, (name, add, who_) in writes.items()}
        model = {"ALL": set(), "a": set(), "b": set()}
        for name, adding, listed in writes.values():
            model[name] = model[name] | listed if adding else model[name] - listed
            model["ALL"] |= listed if adding else set()
        for name in ("ALL", *Tag.objects.values_list("name", flat=True)):
            assert set(who(name)) == model[name]


def test_the_command_takes_ids_and_a_file(tmp_path):
    tag("vip", 1, 2, 3, "ann", "bo")
    (tmp_path / "gone.csv").write_text("reason;user_id\r\nasked;ann\r\nasked;2\r\n")
    asked = ("erase", "1", "--file", tmp_path / "gone.csv")
    assert bitsift(*asked, "--dry-run") == "Users who would be erased: 3.\n" and count("ALL") == 5
    assert bitsift(*asked) == "Users erased: 3.\n" and who("ALL") == ["3", "bo"]
    with pytest.raises(CommandError, match="at least one"):
        bitsift("erase")


def test_the_route(api):
    tag("vip", 1, "ann")
    answer = api.ok("POST", "/erasures", {"ids": ["ann", 2]}, **{"Idempotency-Key": "k"})
    assert (answer["erased"], answer["unknown"], who("ALL")) == (1, 1, ["1"])


def test_the_page_says_how_many_first(admin):
    tag("opted out", "a,b", 1, 2)
    suppression.mark(ADMIN, Tag.objects.get(), True)
    file = SimpleUploadedFile("gone.txt", b"1\n99\n")
    asked = admin.post("/users/erase/", {"ids": "a,b", "file": file})
    assert asked.context["erasure"][:3] == (2, 1, 2) and count("ALL") == 3
    admin.post("/users/erase/", {"counted": "\r\n".join(asked.context["named"].ids), "confirm": 1})
    assert who("ALL") == ["2"]


def test_a_value_that_they_had_long_ago_goes_too():
    give("1", mail="gone@example.com")
    give("1", mail=None)
    Change.objects.update(at=timezone.now() - timedelta(days=31))
    stored_data.expire()
    erase("1")
    assert not Choice.objects.exists()


def test_no_stored_answer_names_them(api):
    gift(api, "g", "gone@example.com")
    key = {"Idempotency-Key": "k"}
    api.ok("PATCH", "/rooms/r/users/gone@example.com", {"hidden": False}, **key)
    assert "gone" not in str(Receipt.objects.values().get())


@either_kind
@pytest.mark.parametrize("tagged", [True, False])
def test_a_retired_user_counts_as_erased(user, tagged, tmp_path):
    tag("vip", user) if tagged else records.edit(ADMIN, [records.Edit(user)])
    (tmp_path / "all.csv").write_text("id\n1\n")
    bitsift("import", tmp_path / "all.csv", "--retire-absent")
    assert erase(user, "99")[:2] == (1, 1)
    assert erase(user)[:2] == (0, 1)


def test_an_address_is_erased_in_any_letter_case(api):
    give("Gone@Example.com", plan="gold")
    give("GONE@example.com", plan="silver")
    gift(api, "g", "gone@EXAMPLE.com")
    assert erase("gone@example.com", "gone@example.COM", "a@b.cd", "A@b.cd")[:2] == (1, 1)
    assert (who("ALL"), board(api)) == ([], [])
    assert "gone" not in str(list(Change.objects.values())).lower()


def test_a_confirmation_that_is_sent_twice_gets_the_same_answer(admin):
    tag("vip", 1)
    key = admin.post("/users/erase/", {"ids": "1"}).context["key"]
    for _ in range(2):
        answer = admin.post(
            "/users/erase/", {"counted": "1", "key": key, "confirm": 1}, follow=True
        )
        assert "Users erased: 1." in answer.text
    assert Change.objects.filter(action="erased").count() == 1


def test_an_unclear_file_is_asked_about_in_each_places_own_terms(admin, tmp_path):
    tag("vip", 1, 2, "a")
    content = b"a,b\n1,2\n"
    page = admin.post("/users/erase/", {"file": SimpleUploadedFile("gone.csv", content)})
    assert "Name its ID column here" in page.text and "--id-column" not in page.text
    (tmp_path / "gone.csv").write_bytes(content)
    bitsift("erase", "--file", tmp_path / "gone.csv", "--header", "no", "--id-column", "column 1")
    assert who("ALL") == ["2"]
