"""An erased user's texts go from everything that is stored, and nobody else's do."""

import pytest

from jobs.models import Job
from tags.bitmaps import valued
from tags.campaigns import snapshots
from tags.catalogue import conversions, tagging, targets
from tags.erasure import finish, requests
from tags.exports import create, files
from tags.formats import Format, writable
from tags.history import undo
from tags.imports import uploads
from tags.models import Attribute, Change, Choice, Export, Segment, Upload
from tags.segments import saved
from tags.store import blobs
from tags.store.catalogue import parse
from tags.users import records
from tests.helpers import ADMIN, bitsift, run_jobs, tag, who, write_texts
from tests.tags.erasure.test_stored_queries import everything, export
from tests.tags.erasure.test_unfinished import GONE, killed_after_the_first
from tests.tags.imports.test_api import send
from tests.tags.imports.test_upload_search import upload
from tests.tags.store import stored

ANN, OLD, BO = "ann@example.com", "ann.old@example.org", "bo@example.com"
PHONE = "+44 (20) 7946-0001"


@pytest.fixture
def people():
    """User 7 is to go. She shares her name with user 1, and user 2 has only a tag."""
    write_texts(7, email=OLD)
    write_texts(7, email=ANN, name="Li", phone=PHONE, nick="Annie")
    write_texts(1, email=BO, name="LI", phone="+44 20 7946 0002", nick="Anniebelle")
    tag("vip", 1, 2, 7)


def segment_after(query):
    saved.save(ADMIN, "s", query)
    others = [user for user in who(query) if user != "7"]
    changed = requests.erase(ADMIN, ["7"]).segments
    after = Segment.objects.get().query
    assert who('segment("s")') == others and bool(changed) == (after != query)
    return after


@pytest.mark.parametrize(
    ("query", "after"),
    [
        (f'email = "{ANN.upper()}"', "NOT ALL"),
        (f'email != "{OLD}"', "ALL"),
        (f'email IN ("{ANN}", "{BO}", "{OLD}")', f'email = "{BO}"'),
        (f'vip AND NOT contains(email, "{ANN}")', "vip AND NOT NOT ALL"),
        (f'starts(email, "{OLD}") OR ends(phone, "{PHONE}")', "NOT ALL OR NOT ALL"),
        ('phone = "442079460001"', "NOT ALL"),
        (f'nick = "{ANN}" OR nick = Annie', "NOT ALL OR NOT ALL"),
    ],
)
def test_a_segment_loses_their_texts(people, query, after):
    assert segment_after(query) == after
    assert not any(text in everything().lower() for text in (ANN, OLD, "7946-0001", "79460001"))


@pytest.mark.parametrize(
    "query", ["name = Li", "name != Li", 'starts(nick, "Annie")', 'ends(email, "@example.org")']
)
def test_what_is_not_theirs_alone_stays(people, query):
    export(query)
    assert segment_after(query) == Export.objects.get().query == query


def test_a_choice_that_is_spelled_like_their_text_stays(people):
    records.edit(ADMIN, [records.Edit("7", attributes={"show": "Annie"})], new_holds="choice")
    assert segment_after("show != Annie") == "show != Annie"


@pytest.mark.parametrize("away", ["retired", "edited"])
def test_no_undo_can_widen_a_segment(people, tmp_path, away):
    write_texts(2, email=ANN)
    (tmp_path / "all.csv").write_text("id\n1\n7\n")
    if away == "retired":
        bitsift("import", tmp_path / "all.csv", "--retire-absent")
    else:
        write_texts(2, email="two@example.com")
    change = Change.objects.latest("pk").pk
    segment_after(f'email != "{ANN}"')
    undo.undo(ADMIN, change)
    assert who('segment("s")') == ["1"]


def test_an_address_goes_with_the_last_users_who_share_it(people):
    write_texts(2, email=ANN)
    write_texts(3, email=ANN)
    assert segment_after(f'email = "{ANN}"') == f'email = "{ANN}"'
    requests.erase(ADMIN, ["2", "3"])
    assert ANN not in everything()


def test_records_of_the_past_lose_them_also_after_a_rename(people):
    query = parse(f'nick IN (Annie, Anniebelle) OR contains(email, "{OLD}")')
    create.start(ADMIN, query, writable()["csv"])
    snapshots.take(ADMIN, "s", query)
    tagging.tag_audience(ADMIN, "t", query)
    targets.describe(ADMIN, Attribute.objects.get(key="nick"), "alias", "", "")
    requests.erase(ADMIN, ["7"])
    assert OLD not in everything() and "Annie," not in everything()
    assert Export.objects.get().query == 'alias IN ("…", Anniebelle) OR contains(email, "…")'


def test_the_texts_of_a_deleted_attribute_count(people):
    export(f'email = "{ANN}"')
    deletion = targets.delete(ADMIN, Attribute.objects.get(key="email")).change
    requests.erase(ADMIN, ["7"])
    undo.undo(ADMIN, deletion)
    assert ANN not in everything() and stored.texts() & {ANN, OLD, BO} == {BO}


@pytest.mark.parametrize(("old", "new"), [("choice", "text"), ("text", "choice")])
def test_the_values_of_a_converted_attribute_count(old, new):
    for user, name in [("7", "Ann Old"), ("7", "Ann Smith"), ("1", "Bo")]:
        records.edit(ADMIN, [records.Edit(user, attributes={"who": name})], new_holds=old)
    saved.save(ADMIN, "s", 'who IN ("Ann Smith", "Ann Old", Bo)')
    _new, change = conversions.convert(ADMIN, Attribute.objects.get(), conversions.Wish(new))
    requests.erase(ADMIN, ["7"])
    assert "Ann" not in str([everything(), stored.texts(), *Choice.objects.values()])
    undo.undo(ADMIN, change)
    assert who('segment("s")') == ["1"]


def test_an_address_that_is_kept_as_a_choice_counts():
    for user, address in [("7", OLD), ("7", ANN), ("1", BO)]:
        records.edit(ADMIN, [records.Edit(user, attributes={"mail": address})], new_holds="choice")
    assert segment_after(f'mail IN ("{ANN}", "{OLD}", "{BO}")') == f'mail = "{BO}"'
    assert [choice.name for choice in Choice.objects.all()] == [BO]


@pytest.mark.parametrize(
    ("cell", "holds"),
    [
        (" ANN@example.com", True),
        (f"Ann <{OLD}>", True),
        ("annie", True),
        ("'+44 20 7946 0001", True),
        ("442079460001.0", True),
        ("tel:+44 20/79460001", True),
        ("020 7946 0001", True),
        ("00442079460001", True),
        ("+33 20 7946 0001", False),
        (f"jo{ANN}", False),
        ("Li", False),
        ("Annie Hall", False),
        ("+44 20 7946 0002", False),
    ],
)
def test_an_upload_that_has_their_text_but_not_their_id(people, cell, holds):
    theirs = upload(f"contact,reason\n{BO},moved\n{cell},spam\n")
    assert requests.erase(ADMIN, ["7"]).uploads == [theirs] * holds
    assert bool(uploads.files_of(theirs)) != holds


def test_an_upload_that_is_matched_by_address_may_also_have_their_id(people):
    theirs = upload("id,email\n7,mistyped@example.com\n", match="email")
    assert requests.erase(ADMIN, ["7"]).uploads == [theirs]


@pytest.mark.parametrize("text", ["Rose@example.com", "Flat 3\nRose Lane", "Rose Lane " * 20])
def test_a_report_that_quotes_their_text(api, text):
    write_texts(7, address=text)
    send(api, f'id,note\n9,"{text}"\n', column=["note=skip"])
    run_jobs()
    assert "Rose" in str(list(Job.objects.values("result")))
    requests.erase(ADMIN, ["7"])
    assert "Rose" not in str(list(Job.objects.values("result")))


def test_it_waits_for_an_export_that_has_pinned_their_block(people, api):
    slow = Format(**vars(writable()["csv"]) | {"cells_at_once": 0})
    others = parse(f'email != "{ANN}"')
    taken = create.start(ADMIN, others, slow, [Attribute.objects.get(key="email")])
    requests.erase(ADMIN, ["7"])
    [left] = api.ok("GET", "/erasures")["unfinished"]
    assert "keeps their texts" in left["left"] and ANN in stored.texts()
    run_jobs()
    assert BO in files.path_of(taken).read_text() and not finish.unfinished()
    assert ANN not in str([stored.texts(), *Job.objects.values()])


def test_an_erasure_that_is_cut_short_keeps_no_text_and_misses_none():
    addresses = [f"user{n}@example.org" for n in range(len(GONE))]
    for user, address in zip(GONE, addresses, strict=True):
        write_texts(user, email=address)
        saved.save(ADMIN, f"user {len(user)}", f'email = "{address}"')
        upload(f"email\n{address}\n")
    with killed_after_the_first():
        requests.erase(ADMIN, GONE)
    assert "example.org" not in stored.all_but_blobs() and stored.texts() == set(addresses[1:])
    finish.resume()
    assert not stored.texts() and not Upload.objects.exists() and not finish.unfinished()


def test_only_their_own_blocks_are_read(monkeypatch):
    for block in range(4):
        write_texts(block * valued.BLOCK_SPAN, email=f"user{block}@example.com")
    export('email = "user1@example.com"')
    read, stored_blobs = set(), blobs.stored

    def noting(digests):
        found = stored_blobs(digests)
        blocks = (each.data for each in found.values() if each.codec == valued.TextBlock.codec)
        read.update(*(valued.TextBlock.from_bytes(data).sparse for data in blocks))
        return found

    monkeypatch.setattr(blobs, "stored", noting)
    requests.erase(ADMIN, [str(valued.BLOCK_SPAN)])
    assert read == {valued.BLOCK_SPAN}
