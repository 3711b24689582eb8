"""What a preview must not leave unsaid."""

import openpyxl
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.helpers import give, who


def preview(admin, content):
    url = admin.post("/import/", {"file": SimpleUploadedFile("file.csv", content.encode())}).url
    return admin.get(url)


def test_it_counts_the_values_that_are_replaced(admin):
    give(1, city="Rome", age=30)
    give(2, city="Oslo", age=40)
    page = preview(admin, "id,city,age\n1,Oslo,31\n2,Oslo,40\n3,Oslo,50\n")
    effects = page.context["summary"]["effects"]
    assert [(e["added"], e["replaced"]) for e in effects] == [(2, 1), (2, 1)]
    assert "this replaces: 2." in page.text


def test_a_column_of_events_is_chosen_for_a_log(admin):
    page = preview(admin, "id,Event,date\n1,login,2024-03-01\n")
    assert page.context["log"][0].value() == "Event" and page.context["read_as"] == "table"


def test_a_cover_sheet_that_ends_in_an_id_is_passed_over(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Report"])
    book.active.append(["ID", "R-2026-12"])
    data = book.create_sheet("Data")
    for row in (["user_id", "city"], [7, "Rome"]):
        data.append(row)
    book.save(tmp_path / "saved.xlsx")
    load((tmp_path / "saved.xlsx").read_bytes(), name="report.xlsx")
    assert who("ALL") == ["7"]


def test_a_list_behind_a_cover_sheet_needs_no_question(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported for the spring campaign"])
    data = book.create_sheet("Data")
    for row in (["user_id"], [7]):
        data.append(row)
    book.save(tmp_path / "saved.xlsx")
    load((tmp_path / "saved.xlsx").read_bytes(), "--tag", "t", name="list.xlsx")
    assert who("t") == ["7"]
