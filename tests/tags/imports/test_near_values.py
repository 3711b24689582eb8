"""An opt-out reaches a user whose address or number is written another way, or the import asks."""

import pytest

from tags.catalogue import suppression, targets
from tags.history import undo
from tags.imports import matching
from tags.models import Tag
from tags.users import near_values
from tests.helpers import ADMIN, count, tag, who, write_texts
from tests.tags.imports.test_pages import Visit

SAME, NEW = ("--lookalikes", "same"), ("--lookalikes", "new")
STOP = ("--tag", "optout", "--match", "phone")


@pytest.fixture(autouse=True)
def optout(store):
    write_texts(9, email="zoe@example.com", phone="+33 6 12 34 56 78")
    tag("optout")
    suppression.mark(ADMIN, Tag.objects.get(key="optout"), True)


@pytest.mark.parametrize("name", ["optout", "a first list"])
@pytest.mark.parametrize(
    ("attribute", "stored", "given"),
    [
        ("phone", "07700 900456", "+447700900456"),
        ("phone", "+44 7700 900456", "07700 900456"),
        ("phone", "(212) 555-0100", "+12125550100"),
        ("phone", "212.555.0100 x12", "12125550100"),
        ("phone", "13800138000", "+86 138 0013 8000"),
        ("phone", "+353 85 123 4567", "085 123 4567"),
        ("phone", "07700 900456", "7700900456"),
        ("phone", "0044 7700 900456", "+447700900456"),
        ("phone", "+44 (0)7700 900456", "+447700900456"),
        ("phone", "０７７００ ９００４５６", "+447700900456"),
        ("phone", "020 7946 0001; 07700 900456", "07700900456"),
        ("phone", "13800138000", "13800138000.0"),
        ("email", "Bo Li <Bo@example.com>", "bo@example.com"),
        ("email", "mailto:bo@example.com", "BO@example.com"),
        ("email", "cy@example.com; bo@example.com", "Bo <bo@example.com>"),
        ("email", "bo@example.com", "bo@example.com;"),
        ("email", "bo@example.com", "cy@example.com / bo@example.com"),
    ],
)
def test_a_near_match_is_never_missed_in_silence(load, refused, name, attribute, stored, given):
    write_texts(1, **{attribute: stored})
    content = f'{attribute},reason\n"{given}",stop\nnobody,stop\n'
    flags = ("--tag", name, "--match", attribute)
    said = refused(content, *flags)
    assert f"missed: 1. One has “{stored}”, for “{given}”" in said and "--lookalikes same" in said
    assert load(content, *flags, *NEW)["unmatched"] == 2
    assert count(f'"{name}"') == 0
    assert load(content, *flags, *SAME)["unmatched"] == 1
    assert who(f'"{name}"') == ["1"]


@pytest.mark.parametrize(
    ("attribute", "stored", "given"),
    [
        ("phone", "+44 7700 900456", "+33 7700 900456"),
        ("phone", "+7 700 900 4567", "+447 700 900 4567"),
        ("phone", "(212) 555-0100", "(312) 555-0100"),
        ("phone", "555-0100", "(212) 555-0100"),
        ("phone", "none", "9" * 30),
        ("order_code", "0012345678", "12345678"),
        ("email", "Jo <joann@example.com>", "ann@example.com"),
        ("email", "o'ann@example.com", "ann@example.com"),
    ],
)
def test_other_people_raise_no_question(load, attribute, stored, given):
    write_texts(1, **{attribute: stored})
    for answer in ((), SAME):
        report = load(f'{attribute}\n"{given}"\n', "--tag", "optout", "--match", attribute, *answer)
        assert (report["unmatched"], count("optout")) == (1, 0)


def test_an_opt_out_that_matches_one_user_still_asks_about_another(load, refused):
    write_texts(1, phone="+44 7700 900456")
    write_texts(2, phone="07700 900456")
    content = "phone\n+447700900456\n"
    assert "missed: 1." in refused(content, *STOP)
    first = load(content, *STOP, *SAME)["change"]
    load(content, *STOP, *SAME, "--mode", "replace", "--lift-suppression")
    undo.undo(ADMIN, first)
    assert who("optout") == ["1", "2"]


def test_nobody_is_missed_whom_a_later_row_matches(load, blocks, monkeypatch):
    monkeypatch.setattr(matching, "_BYTES_AT_ONCE", 1)
    monkeypatch.setattr(near_values, "_TEXTS_AT_ONCE", 1)
    write_texts("c-1", phone="07700 900456")
    load("phone\n+447700900456\n07700900456\n", *STOP)
    assert who("optout") == ["c-1"]


def test_a_table_gives_its_row_to_those_who_nearly_match(load):
    write_texts(1, phone="07700 900456")
    load("phone,score\n+33612345678,5\n+447700900456,7\n", "--match", "phone", *SAME)
    assert (who("score = 5"), who("score = 7")) == (["9"], ["1"])


def test_the_import_page_asks(admin):
    write_texts(1, phone="07700 900456")
    visit = Visit(admin, "phone\n+447700900456\n")
    assert 'name="lookalikes"' in visit.choose(read_as="list", tag="optout", match="phone")
    visit.choose(lookalikes="same")
    visit.press_import()
    visit.look()
    assert who("optout") == ["1"]


def test_pasted_numbers_ask(admin):
    write_texts(1, phone="07700 900456")
    form = {"tag": "optout", "ids": "+447700900456"}
    assert admin.post("/tags/paste/", form).context["sign"].attribute == "phone"
    form["match"] = "phone"
    asked = admin.post("/tags/paste/", form | {"confirm": "existing"}).text
    assert "One has “07700 900456”" in asked and 'name="match" value="phone"' in asked
    assert count("optout") == 0
    form["lookalikes"] = "same"
    assert 'type="hidden" name="lookalikes" value="same"' in admin.post("/tags/paste/", form).text
    admin.post("/tags/paste/", form | {"confirm": "existing"})
    assert who("optout") == ["1"]


@pytest.mark.parametrize(
    ("given", "attribute"), [("+447700900456", "phone"), ("bo@example.com", "email")]
)
def test_near_matches_are_not_taken_for_ids(refused, given, attribute):
    tag("vip", "someone@example.org")
    write_texts(1, phone="07700 900456", email="Bo <bo@example.com>")
    assert f"--match {attribute}" in refused(f"{given}\n", "--tag", "optout", name="stop.txt")


@pytest.mark.parametrize("content", ["13900139000\n", "phone\n139 0013 9000\n13700137000\n"])
def test_phones_kept_as_numbers_are_not_taken_for_ids(load, refused, content):
    load("id,mobile\n4,13900139000\n", "--column", "mobile=number")
    for name in ("optout", "t"):
        assert "bitsift convert mobile text" in refused(content, "--tag", name)
    assert load("13500135000\n", "--tag", "optout")["new_users"] == 1


def test_phones_kept_as_choices_are_not_missed_for_a_country_code(load, refused):
    targets.delete(ADMIN, targets.named("attribute", "phone"))
    load("id,telephone\n4,07700 900456\n", "--column", "telephone=choice")
    said = refused("+447700900456\n", "--tag", "optout")
    assert "These are phone numbers" in said and "bitsift convert telephone text" in said
