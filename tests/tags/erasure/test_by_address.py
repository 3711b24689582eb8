"""Naming the users to erase by a text attribute."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from tags.models import Upload
from tags.segments import saved
from tests.helpers import ADMIN, bitsift, who, write_texts
from tests.tags.imports.test_upload_search import upload
from tests.tags.store import stored

ANN, FAMILY = "ann@example.com", "family@example.com"


@pytest.fixture(autouse=True)
def people(store):
    write_texts(1, email=ANN, phone="+44 20 7946 0001", name="Lee, Ann")
    write_texts(2, email=FAMILY, phone="013800138000")
    write_texts("three", email=FAMILY)


@pytest.mark.parametrize(
    ("match", "value"), [("email", ANN.upper()), ("phone", "442079460001"), ("name", "lee, ann")]
)
def test_the_command_finds_them_and_is_safe_to_repeat(match, value):
    assert "would be erased: 1" in bitsift("erase", value, "--match", match, "--dry-run")
    assert "erased: 1" in bitsift("erase", value, "--match", match)
    assert "erased: 0" in bitsift("erase", value, "--match", match)
    assert who("ALL") == ["2", "three"]


@pytest.mark.parametrize(
    ("match", "content", "left"),
    [
        ("email", f"{ANN}\n", "2"),
        ("email", f"id,email\n2,{ANN}\n", "2"),
        ("phone", "ticket,phone\n2,+44 20 7946 0001\n", "2"),
        ("phone", "phone\n013800138000\n", "1"),
        ("phone", "+44 20 7946 0001\n", "2"),
        ("phone", "phone\n442079460001\n", "2"),
        ("name", 'ticket,name\n2,"Lee, Ann"\n', "2"),
    ],
)
def test_a_file_gives_the_column_of_that_name(tmp_path, match, content, left):
    (tmp_path / "asked.csv").write_text(content)
    bitsift("erase", "--file", tmp_path / "asked.csv", "--match", match)
    assert who("ALL") == [left, "three"]


def test_a_retired_user_is_found(tmp_path):
    (tmp_path / "all.csv").write_text("id\n2\nthree\n")
    bitsift("import", tmp_path / "all.csv", "--retire-absent")
    assert "erased: 1" in bitsift("erase", ANN, "--match", "email") and ANN not in stored.texts()


def test_a_shared_address_stops_and_asks():
    with pytest.raises(CommandError, match=r"2 users, such as “2”, “three”.*--all-matches"):
        bitsift("erase", ANN, FAMILY, "--match", "email")
    assert len(who("ALL")) == 3
    bitsift("erase", FAMILY, "--match", "email", "--all-matches")
    assert who("ALL") == ["1"]


def test_an_address_is_not_taken_for_an_unknown_id():
    with pytest.raises(CommandError, match="--match email"):
        bitsift("erase", "2", ANN)
    assert "erased: 0" in bitsift("erase", ANN, "--match", "id")
    write_texts(1, referrer="three")
    assert ["erased: 1" in bitsift("erase", "three") for _time in "12"] == [True, False]


def test_an_address_beside_its_users_id_raises_no_doubt():
    assert "erased: 2" in bitsift("erase", "1", ANN, "2", FAMILY)
    assert who("ALL") == ["three"]


def test_an_address_of_no_user_goes_from_the_files():
    upload("email\nstranger@example.com\n")
    bitsift("erase", "stranger@example.com", "--match", "email")
    assert not Upload.objects.exists() and "stranger" not in stored.all_but_blobs()


def test_the_route_repeats_its_answer(api):
    saved.save(ADMIN, "s", f'email != "{ANN}"')
    body, key = {"ids": [ANN, "nobody"], "match": "email"}, {"Idempotency-Key": "k"}
    assert "--match email" in api.refused(409, "POST", "/erasures", {"ids": [ANN]})
    first = api.ok("POST", "/erasures", body, **key)
    assert (first["erased"], first["unknown"], first["segments"]) == (1, 1, ["s"])
    assert api.ok("POST", "/erasures", body, **key) == first
    assert ANN not in stored.all_but_blobs()


def test_the_page_says_whom_it_found_before_it_erases(admin):
    def asked(**fields):
        return admin.post("/users/erase/", fields)

    assert '<option value="email">' in admin.get("/users/erase/").text
    assert "is no user&#x27;s ID" in asked(ids=ANN).text
    assert "No user has any" in asked(ids="Lee", match="name").text
    assert asked(ids="Lee, Ann\r\n", match="name").context["named"].ids == ["1"]
    both = asked(ids=f'"Lee, Ann" <{ANN}>; {FAMILY}', match="email")
    assert both.context["named"].ids == ["1", "2", "three"]
    page = asked(
        file=SimpleUploadedFile("a.csv", f"id,email\n1,{FAMILY}\n".encode()), match="email"
    )
    assert "All of them will be erased" in page.text and len(who("ALL")) == 3
    asked(confirm="1", match="email", counted="\n".join(page.context["named"].ids), key="k")
    assert who("ALL") == ["1"]


@pytest.mark.parametrize("match", [(), ("--match", "email")])
def test_an_address_that_only_an_order_holds_asks(tmp_path, match):
    log = tmp_path / "orders.csv"
    log.write_text(
        "id,day,to\n2,2024-03-01,Bo@example.com\n1,2024-03-01,\n1,2024-03-01,x@y.example\n"
    )
    bitsift("import", log, "--event", "buy")
    with pytest.raises(CommandError, match=r"“to” of occurrences of the user “2”.*--all-matches"):
        bitsift("erase", "bo@example.com", *match)
    assert "would be erased: 1" in bitsift("erase", "bo@example.com", "2", "--dry-run")
    assert "erased: 1" in bitsift("erase", "bo@example.com", *match, "--all-matches")
    assert (who("ALL"), who("did(buy)")) == (["1", "three"], ["1"])
