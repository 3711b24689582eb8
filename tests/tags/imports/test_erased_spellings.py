"""An erased ID stays out, and its opt-out is kept, however and whenever a file names it."""

import pytest
from blake3 import blake3
from django.core.files.uploadedfile import SimpleUploadedFile

from core import stored_data
from jobs.models import Job
from tags.catalogue import suppression
from tags.imports import uploads
from tags.imports.options import Options
from tags.models import Tag, Tombstone, TombstoneKey
from tags.store import tombstones
from tags.users import pasted
from tests.helpers import ADMIN, bitsift, run_jobs, tag, who
from tests.tags.imports.test_opt_outs import each_shape, exported

LOOKALIKES = [("00123", "123"), ("123", "00123"), ("0aB-7c", "AB-7C"), ("BOB", "bob")]


@pytest.fixture
def optout(store):
    tag("optout")
    return suppression.mark(ADMIN, Tag.objects.get(), True)


@pytest.mark.parametrize("stored", ["1001.0", '="0123"', "'0123"])
def test_a_wrapped_id_does_not_return_unwrapped(load, optout, stored):
    tag("optout", stored)
    bitsift("erase", stored)
    report = load(f"id,city\n{stored},Paris\n")
    assert (report["erased"], who("ALL")) == (1, [])
    load(f"id,city\n{stored},Paris\n", "--allow-erased")
    assert (len(who("ALL")), exported()) == (1, [])


def test_erasing_a_wrapped_id_spares_the_user_of_the_bare_one(store):
    tag("all", "7.0", "7", "'08", "08")
    bitsift("erase", "7.0", "'08")
    assert who("all") == ["7", "08"]


@pytest.mark.parametrize("one_by_one", [0, 20_000])
def test_an_integer_that_was_stored_with_an_invisible_end(load, monkeypatch, one_by_one):
    monkeypatch.setattr(tombstones, "ONE_BY_ONE", one_by_one)
    tag("all", 7)
    bitsift("erase", "7")
    Tombstone.objects.update(position=2**32)  # Where release 0.1 had put it.
    assert load("id,city\n7,Paris\n")["erased"] == 1


@pytest.mark.parametrize(("stored", "written"), LOOKALIKES)
def test_a_pasted_lookalike_is_the_erased_user_only_if_said_so(store, stored, written):
    tag("all", stored)
    bitsift("erase", stored)
    same, unsaid = (pasted.compared([written], "t", answer) for answer in ("same", ""))
    assert (same.ids, same.erased, same.lookalikes.count) == ([stored], 1, 0)
    assert (unsaid.strangers, unsaid.undecided) == ([written], False)


def test_an_address_that_the_first_release_erased(load):
    tag("all", "Ann@x.org")
    bitsift("erase", "Ann@x.org")
    key = bytes(TombstoneKey.objects.get().key)
    Tombstone.objects.update(digest=blake3(b"Ann@x.org", key=key).digest(16))
    assert (load("id,city\nAnn@x.org,Paris\n")["erased"], who("ALL")) == (1, [])


@each_shape
def test_a_first_opt_out_list_reaches_the_erased(load, user):
    tag("all", user, 2)
    bitsift("erase", user)
    load(f"id,optout,vip\n{user},yes,yes\n")
    suppression.mark(ADMIN, Tag.objects.get(name="optout"), True)
    tag("all", user)
    assert (who("optout"), who("vip"), exported()) == ([user], [], ["2"])
    assert not Tombstone.new_tags.through.objects.exists()


def test_other_tags_of_the_erased_are_soon_forgotten(load, monkeypatch):
    bitsift("erase", "1")
    load("id,vip\n1,yes\n")
    stored_data.expire()
    assert Tombstone.new_tags.through.objects.count() == 1
    monkeypatch.setattr(tombstones, "NEW_TAG_LIFE", -tombstones.NEW_TAG_LIFE)
    stored_data.expire()
    load("id,vip\n1,yes\n")
    assert not Tombstone.new_tags.through.objects.exists()


def test_a_later_import_keeps_no_sample_of_the_erased(store, monkeypatch):
    monkeypatch.setattr(uploads, "AT_ONCE_BYTES", 0)
    bitsift("erase", "gone@x.org")
    file = SimpleUploadedFile("a.csv", b"id,city\ngone@x.org,Ulm\n2,Rome\n")
    upload = uploads.receive(ADMIN, file)
    run_jobs()
    uploads.start(upload, Options(), ADMIN)
    run_jobs()
    assert who("ALL") == ["2"]
    kept = str(list(Job.objects.values()))
    assert "gone@" not in kept and "Ulm" not in kept
