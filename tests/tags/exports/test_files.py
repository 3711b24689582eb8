import codecs
import csv
import dataclasses
import io
import json
import os

import openpyxl
import pytest

from core.errors import Refusal
from tags.campaigns import snapshots
from tags.catalogue import targets
from tags.exports import create, files
from tags.exports.stored_data import Exports
from tags.formats import workbooks, writable
from tags.models import Export, Hold, Kind
from tags.store.catalogue import parse
from tests.helpers import ADMIN, give, run_jobs, tag
from tests.tags.exports.pages import Dialog

AWKWARD = ["=1+1", "+cmd", "-5", "@sum", "'=x", 'a,"b"', "a;=b", "007", "<r>&</r>", "用户"]


def start(query, format, *columns, as_job=False):
    chosen = dataclasses.replace(writable()[format], cells_at_once=0 if as_job else 10**6)
    return create.start(ADMIN, parse(query), chosen, [*map(targets.named_of_any_kind, columns)])


def exported(query, format, *columns):
    return files.path_of(start(query, format, *columns)).read_bytes()


def test_csv_has_a_mark_and_the_chosen_columns(engine):
    tag("vip", 2**20, "a")
    give(3, city="Paris, TX")
    expected = 'user_id,vip,city\n3,no,"Paris, TX"\n1048576,yes,\na,yes,\n'
    assert exported("ALL", "csv", "vip", "city") == codecs.BOM_UTF8 + expected.encode()
    assert not Hold.objects.exists()


def test_csv_cells_are_never_formulas(store):
    tag("=tag", *AWKWARD)
    header, *rows = csv.reader(io.StringIO(exported("ALL", "csv", "=tag").decode("utf-8-sig")))
    assert header == ["user_id", "'=tag"]
    assert {row[0] for row in rows} == {"'=1+1", "'+cmd", "-5", "'@sum", "''=x", *AWKWARD[5:]}


def test_a_workbook_holds_text_and_goes_on_to_further_sheets(store, monkeypatch):
    monkeypatch.setattr(workbooks, "SHEET_ROWS", 5)
    tag("vip", 1, *AWKWARD)
    book = openpyxl.load_workbook(io.BytesIO(exported("vip", "xlsx")))
    sheets = [[row[0] for row in sheet.rows] for sheet in book]
    assert [(cells[0].value, len(cells)) for cells in sheets] == [("user_id", n) for n in (5, 5, 4)]
    cells = [cell for sheet in sheets for cell in sheet[1:]]
    assert {cell.value for cell in cells} == {"1", *AWKWARD}
    assert {cell.data_type for cell in cells} == {"s"}


def test_int64_words(store):
    tag("vip", 0, 63, 2**20 + 1)
    words = {"0": str(1 - 2**63), str(2**14): "2"}
    assert json.loads(exported("vip", "int64-json")) == words
    tag("vip", "007")
    with pytest.raises(Refusal, match=r"“007”.*csv"):
        exported("vip", "int64-json")
    assert not Hold.objects.exists() and Export.objects.count() == 1


@pytest.mark.parametrize(("format", "data"), [("txt", b""), ("int64-json", b"{}\n")])
def test_an_empty_audience(store, format, data):
    assert exported("NOT ALL", format) == data


def test_a_job_writes_the_users_counted_when_it_was_taken(engine):
    tag("vip", 1, 2)
    give(1, city="Paris")
    export = start("vip", "csv", "city", as_job=True)
    tag("vip", 3)
    give(1, city="Lyon")
    targets.delete(ADMIN, targets.named(Kind.TAG, "vip"))
    run_jobs()
    assert files.path_of(export).read_text("utf-8-sig") == "user_id,city\n1,Paris\n2,\n"
    assert (export.actor, export.query, export.count) == ("tester", "vip", 2)
    assert not Hold.objects.exists()


def test_old_files_expire_and_their_record_stays(admin):
    old, new = start("ALL", "txt"), start("ALL", "txt")
    os.utime(files.path_of(old), (0, 0))
    Exports().expire()
    assert [admin.get(f"/exports/{e.pk}/download/").status_code for e in (old, new)] == [404, 200]
    assert "This file is gone" in admin.get(f"/exports/{old.pk}/").text


def test_a_holdouts_file_says_that_it_is_one(admin):
    tag("vip", 1, 2)
    snapshots.take(ADMIN, "May", parse("vip"), holdout=1)
    for query, stem in (('snapshot("May")', "may-2"), ('holdout("May")', "holdout-of-may-2")):
        admin.post(f"/exports/new/?q={query}")
        assert files.download_name(Export.objects.latest("pk")).startswith(stem)


def test_a_faulty_split_is_shown_beside_its_field_unless_the_format_has_none(admin):
    tag("vip", 1)
    dialog = Dialog(admin, "q=vip")
    page = dialog.post(split="many", shown="another query").text
    assert 'id="split_error"' in page and 'value="many"' in page and "query has changed" in page
    assert dialog.export(format="roaring", split="many").rows_per_file is None
