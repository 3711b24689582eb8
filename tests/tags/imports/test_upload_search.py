"""Which files an erasure deletes, and that it says so first."""

import gzip
import io

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from pyroaring import BitMap, BitMap64

from jobs.models import Job
from tags.erasure import requests
from tags.exports import create, files
from tags.formats import writable
from tags.imports import uploads
from tags.imports.options import Options
from tags.models import Upload
from tags.store.catalogue import parse
from tests.helpers import ADMIN, bitsift, count, run_jobs, tag
from tests.tags.erasure.conftest import sound_afterwards  # noqa: F401
from tests.tags.imports.test_api import send

GONE = "gone@example.com"


def upload(content, name="users.csv", **options):
    content = content.encode() if isinstance(content, str) else content
    stored = uploads.stored(ADMIN, SimpleUploadedFile(name, content), Options(**options))
    stored.save()
    return stored


def holds(content, user, name="users.csv", **options):
    return upload(content, name, **options) in requests.preview([user]).uploads


def workbook(*sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize("user", [GONE, "o'neil&co@例子.cn", "42", "张三"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda cell: f"id\n{cell}\n",
        lambda cell: f"id,城市\n{cell},北京\nann,上海\nbo,广州\n".encode("gb18030"),
        lambda cell: f"id\n{cell}\n".encode("utf-16"),
        lambda cell: gzip.compress(f"id\n{cell}\n".encode(), mtime=0),
        lambda cell: workbook([["id"], [int(cell) if cell.isdigit() else cell]]),
        lambda cell: workbook([["id"], ["ann"]], [["id"], [cell]]),
    ],
)
def test_ids_match_whole_however_the_file_is_saved(saved, user):
    assert holds(saved(user), user)
    assert not holds(saved(f"1{user}"), user) and not holds(saved(f"{user}0"), user)


@pytest.mark.parametrize(
    ("content", "user", "expected"),
    [
        ("id,age\n7,42\n", "42", False),
        ("id,age\n42,7\n", "42", True),
        ("a,b\n7,42\n", "42", True),  # Either column may be the IDs.
        ("42\n43\n", "42", True),
        ("id\n42.0\n", "42", True),
        ("id\n42.5\n", "42", False),
        ("id\n042\n", "42", False),
        ('id\n="0123"\n', "0123", True),
        ("id\n'0123\n", "0123", True),
        ("id\n \u200b42\n", "42", True),
        ("id\nGone@Example.COM\n", GONE, True),
        ("id\nANN\n", "ann", False),
        (f"id,referrer\n7,{GONE}\n", GONE, True),
        (f"id,note\n7,ask {GONE}.\n", GONE, True),
        (f"id,note\n7,ask long{GONE}\n", GONE, False),
        (f"Made for {GONE}\n\nid,a\n7,1\n", GONE, True),
        (f"id,a\n7,1\n8,2,{GONE}\n", GONE, True),
        ("", "42", False),
    ],
)
def test_what_counts_as_holding_a_user(content, user, expected):
    assert holds(content, user) is expected


def test_the_uploads_own_options_say_how_it_is_read():
    assert not holds("a,b\n7,42\n", "42", id_column="a")
    assert holds("id\n123\n", "00123", lookalikes="same")


@pytest.mark.parametrize(
    ("saved", "name", "user"),
    [
        (lambda n: BitMap([n]).serialize(), "a.roaring", 42),
        (lambda n: BitMap64([n]).serialize(), "a.roaring64", 2**40),
        (lambda n: f'{{"vip": {{"0": "{1 << n}"}}}}', "a.json", 42),
    ],
)
def test_a_bitmap_is_searched_too(saved, name, user):
    assert holds(saved(user), str(user), name) and not holds(saved(user + 1), str(user), name)


def test_a_file_that_cannot_be_read_may_hold_anyone():
    assert holds(gzip.compress(b"id\nanother\n")[:-9], GONE)
    assert holds(b"PK\x03\x04 cut off", GONE, "a.xlsx")


def test_rejected_rows_are_searched_by_their_ids_and_not_their_lines(api):
    send(api, "id,n\n7,x\n8,1\n", skip_bad_rows="true", column=["n=sum"])
    run_jobs()
    assert [len(requests.preview([user]).uploads) for user in "728"] == [1, 0, 0]


def test_a_preview_of_a_file_that_stays_keeps_its_cells(api):
    send(api, "id,age\n7,42\n", dry_run="true")
    run_jobs()
    before = Job.objects.get().result
    requests.erase(ADMIN, ["42"])
    assert Job.objects.get().result == before


def test_the_page_the_command_and_the_api_name_the_files_first(admin, api):
    tag("theirs", 42)
    tag("other", 1042)
    export, _other = (create.start(ADMIN, parse(q), writable()["csv"]) for q in ("theirs", "other"))
    theirs, other = upload("id\n42\n", "goes.csv"), upload("id\n1042\n", "stays.csv")
    page = admin.post("/users/erase/", {"ids": "42"}).text
    assert "goes.csv" in page and f"/exports/{export.pk}/" in page and "stays.csv" not in page
    assert bitsift("erase", "42", "--dry-run").splitlines() == [
        "Upload to be deleted: “goes.csv”",
        f"Export file to be deleted: “{files.download_name(export)}” (export {export.pk})",
        "Users who would be erased: 1.",
    ]
    named = {"uploads": [{"id": theirs.key, "name": "goes.csv"}], "exports": [export.pk]}
    answer = api.ok("POST", "/erasures", {"ids": [42], "dry_run": True})
    assert answer == {"erased": 1, "unknown": 0, "change": None, "segments": [], **named}
    assert count("ALL") == 2
    assert api.ok("POST", "/erasures", {"ids": [42]}).items() >= named.items()
    assert list(Upload.objects.all()) == [other] and not files.path_of(export).exists()


def test_a_further_sheet_whose_header_is_in_doubt_may_hold_anyone(store):
    first = [["id"], ["ann"]]
    assert holds(workbook(first, [["Unsubscribed"], [GONE], ["bo@example.com"]]), GONE, "a.xlsx")
    assert not holds(workbook(first, []), GONE, "a.xlsx")
