"""Names, addresses, phone numbers and other columns that become text."""

import csv
import io
import random

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tags.formats import text
from tags.imports import disk_sort
from tags.models import Attribute
from tags.users import records
from tests.helpers import bitsift, count, give, run_jobs, who
from tests.tags.imports.books import formatted


def table(name, *cells, ids=None):
    out = io.StringIO()
    rows = zip(ids or range(len(cells)), cells, strict=True)
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows([("user_id", name), *rows])
    return out.getvalue()


def held(users):
    found = (records.profile(str(user)).attributes for user in users)
    return [attributes[0][1] if attributes else None for attributes in found]


@pytest.mark.parametrize(
    ("name", "cells", "kind", "private"),
    [
        ("first_name", ["Ann", "Bo"], "text", True),
        ("姓名", ["王伟"], "text", True),
        ("login", ["", "", "guest", "a@example.com", "b@example.com"], "text", True),
        ("contact", ["+8613800138000", "+447700900123"], "text", True),
        ("mobile", ["13800138000", "13900139000"], "text", True),
        ("note", ["x" * 256], "text", True),
        ("order", [f"{n:06}" for n in range(1001)], "text", True),
        ("zip", [f"{n:05}" for n in range(1001)], "text", False),
        ("zip", ["02134"], "choice", False),
        ("product_name", ["Desk", "Lamp"], "choice", False),
        ("contact_method", ["email", "phone"], "choice", False),
        ("address", ["1", "2"], "number", False),
    ],
)
def test_what_a_new_column_becomes(load, name, cells, kind, private):
    assert load(table(name, *cells))["columns"][name] == kind
    assert Attribute.objects.get().is_private == private
    assert held([len(cells) - 1]) == cells[-1:]


def test_the_preview_says_why_a_column_is_text(admin):
    rows = "".join(f"{n},a{n}@example.com,note {n},{n:05}\n" for n in range(1001))
    file = SimpleUploadedFile("a.csv", f"id,login,note,zip\n{rows}".encode())
    url = admin.post("/import/", {"file": file}).url
    run_jobs()
    page = admin.get(url).text
    assert "It holds contact details, which viewers cannot see<" in page
    assert "long text, and viewers cannot see it<" in page
    assert "It has over 1,000 different values, or long text<" in page


def test_yes_and_no_under_a_contacts_name_are_a_tag(load):
    assert load(table("email", "yes", "no"))["columns"]["email"] == "tag"


def test_the_name_that_it_goes_into_counts_too(load):
    assert load(table("c3", "Ann"), "--into", "c3=first name")["columns"]["c3"] == "text"


def test_text_is_kept_as_written(load, blocks):
    cells = ["ANN  o'Neil", "12 High St\nLeeds\tUK", '"Bo", 李', "007", "é" * 1000, "😀" * 1000]
    load(table("x", *cells, " padded\u200b", '="0123"', "'=1+1"), "--column", "x=text")
    assert held(range(9)) == [*cells, "padded", "0123", "=1+1"]


def test_phone_numbers_keep_their_zeros_and_signs(load):
    load(table("phone", "007700", "+4477", "'+44 77", "'0123", "4477.0", "415.555.0100"))
    assert held(range(6)) == ["007700", "+4477", "+44 77", "0123", "4477", "415.555.0100"]


def test_a_workbooks_phone_numbers_are_read_as_they_look(load):
    rows = [["id", "phone"], [0, 8613800138000], [1, 7700900123], [2, 447700900123], [3, "+1 2"]]
    load(formatted(rows, formats={"B3": "00000000000", "B4": "+0"}), name="a.xlsx")
    assert held(range(4)) == ["8613800138000", "07700900123", "+447700900123", "+1 2"]


@pytest.mark.parametrize(
    ("name", "kept"),
    [("surname", ["Null", "None", "Na", "-"]), ("note", [None, "None", "Na", "-"]), ("email", [])],
)
def test_words_for_nothing(load, name, kept):
    cells = ["Null", "None", "Na", "-", "NULL", "null", "\\N", "#N/A", " ", '=" "', "  /  /"]
    load(table(name, *cells), "--column", f"{name}=text")
    assert held(range(11)) == kept + [None] * (11 - len(kept))


def test_the_next_file_keeps_blanks_unless_told(load):
    load(table("name", "Ann", "Bo", "Cy"))
    effect = load(table("NAME", "", "12", "Cy"))["effects"][0]
    assert (held(range(3)), effect["added"], effect["replaced"]) == (["Ann", "12", "Cy"], 1, 1)
    load(table("name", "", "NULL"), "--blank", "clear")
    assert (held(range(3)), who("name IS SET")) == ([None, None, "Cy"], ["2"])


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("é" * 1001, "over 1,000 characters"),
        ("a\x7fb", "control character"),
        ("a\x9bb", "control character"),
        ("1.38001E+10", "has rounded"),
    ],
)
def test_a_bad_row_can_be_left_out_and_corrected(load, refused, tmp_path, cell, cause):
    content, out = table("phone", "+1 415", cell, "020"), tmp_path / "out.csv"
    message = refused(content)
    assert "line 3" in message
    assert cause in message
    assert load(content, "--skip-bad-rows", "--rejected", out)["rejected"] == 1
    assert who("ALL") == ["0", "2"]
    load(out.read_text().replace(cell, "+44 77"))
    assert held(range(3)) == ["+1 415", "+44 77", "020"]


def test_several_rows_for_one_user(load, refused, blocks):
    cells = ["Ann@example.com", "b@example.com", "", "ann@EXAMPLE.com", "c@example.com", ""]
    content = table("email", *cells, ids=[1, 2, 1, 1, 2, 2])
    assert "“c@example.com”, and the same user has “b@example.com” on line 3" in refused(content)
    assert load(content, "--skip-bad-rows")["rejected"] == 2
    assert held([1, 2]) == ["Ann@example.com", None]
    load(content, "--repeats", "last")
    assert held([1, 2]) == ["ann@EXAMPLE.com", "c@example.com"]


@pytest.mark.parametrize("spelled", ["{}", "u{}"])
def test_a_shuffled_file_comes_back_a_range_at_a_time(load, monkeypatch, tmp_path, spelled):
    monkeypatch.setattr(text, "BLOCK", 30_000)
    monkeypatch.setattr(disk_sort, "STRIDE", 16)
    monkeypatch.setattr(disk_sort, "RANGE_BYTES", 20_000)
    ids = [spelled.format(n) for n in random.Random(0).choices(range(9000), k=6000)]
    cells = [f"李{'x' * (row % 9)}{row}" * (row % 7 > 0) for row in range(6000)]
    load(table("note", *cells, ids=ids), "--repeats", "last")
    expected = dict.fromkeys(ids, "") | {i: c for i, c in zip(ids, cells, strict=True) if c}
    bitsift("export", "ALL", "--column", "note", "--output", out := tmp_path / "out.csv")
    exported = out.read_text().splitlines()[1:]
    assert dict(csv.reader(exported)) == expected


def test_a_log_makes_attributes_only_of_the_columns_that_are_named(load):
    content = "user_id,date,email,name\n1,2024-03-01,a@example.com,Ann\n"
    columns = load(content, "--event", "paid", "--column", "email=text")["columns"]
    assert (columns["name"], held([1])) == ("text-property", ["a@example.com"])


def test_only_a_chosen_skip_is_remembered(load):
    load("id,email,name\n1,,Ann\n", "--column", "name=skip")
    columns = load("id,email,name\n1,a@example.com,Ann\n", "--as-before")["columns"]
    assert columns == {"id": "id", "email": "text", "name": "skip"}


@pytest.fixture
def small_choices(monkeypatch):
    """A choice holds three values, and an import five names."""
    for module in ("tags.imports.columns.attributes", "tags.store.growth"):
        monkeypatch.setattr(f"{module}.MOST_VALUES", 3)
    monkeypatch.setattr("tags.imports.columns.cells.MAX_NAMES", 5)


def test_a_file_may_bring_a_choice_any_number_of_values(load, small_choices, blocks):
    give(99, sku="old")
    content = table("sku", *"abAcdefg", "h", "i", ids=[*range(8), 8, 8])
    assert load(content, "--dry-run", "--repeats", "last")["effects"][0]["added"] == 9
    report = load(content, "--skip-bad-rows")
    assert (report["columns"]["sku"], report["rejected"]) == ("text", 2)
    assert held([0, 2, 7, 99]) == ["a", "A", "g", "old"]
    assert not Attribute.objects.get().is_private


def test_a_script_that_asks_for_a_choice_goes_on_working(load, small_choices):
    assert load(table("sku", *"abcdef"), "--column", "sku=choice")["columns"]["sku"] == "text"
    assert not Attribute.objects.get().is_private
    assert load(table("sku", "z"), "--as-before")["columns"]["sku"] == "text"
    assert (who("sku = z"), count("sku IS SET")) == (["0"], 6)


def test_a_choice_within_its_limit_stays_one(load, refused, small_choices):
    assert load(table("sku", *"abcABC", ""), "--column", "sku=choice")["columns"]["sku"] == "choice"
    assert "bitsift convert sku text" in refused(table("sku", "a"), "--column", "sku=text")


def test_no_conversion_is_advised_for_what_text_cannot_hold(load, refused):
    load(table("email", "ann@example.com"))
    message = refused(table("email", "x" * 1001))
    assert "over 1,000 characters" in message and "convert" not in message
