"""Rejected rows, once corrected, import as their original would have."""

import csv
import io
from datetime import date

import pytest
from django.utils import translation

from tests.helpers import tag, who
from tests.tags.imports.books import workbook


@pytest.fixture
def rejected(load, tmp_path):
    """Import a file, and return the text of its rejected rows."""

    def run(content, *flags, **more):
        load(content, "--skip-bad-rows", "--rejected", tmp_path / "out.csv", *flags, **more)
        return (tmp_path / "out.csv").read_text()

    return run


def cells(text):
    return list(csv.reader(io.StringIO(text), delimiter=text[text.index('"', 1) + 1]))


def saved(rows, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue()


GERMAN = "id;spend;joined\n1;2,5;25/04/2024\n;1.200;03/04/2024\n"
RIGHT = "spend = 1200 AND joined = 2024-04-03"


@pytest.mark.parametrize("language", ["en", "zh-hans"])
@pytest.mark.parametrize(
    "save",
    [
        saved,
        lambda rows: saved(rows, ";"),
        lambda rows: saved(rows, "\t").encode("utf-16"),
        lambda rows: saved(row[2:] for row in rows),
        lambda rows: workbook(S=rows),
    ],
)
def test_spellings_that_the_other_rows_settled(load, rejected, language, save):
    with translation.override(language):
        rows = cells(rejected(GERMAN))
    rows[1][2] = "2"
    assert list(load(save(rows))["columns"]) == ["id", "spend", "joined"]
    assert who(RIGHT) == ["2"]


@pytest.mark.parametrize("typed", [(1.2, date(2024, 3, 4)), (1200, date(2024, 4, 3))])
def test_cells_that_a_spreadsheet_retyped(load, rejected, typed):
    rows = cells(rejected(GERMAN))
    rows[1][2:] = [2, *typed]
    load(workbook(S=rows))
    assert who(RIGHT) == ["2"]


@pytest.mark.parametrize(("user", "retyped"), [("007", "7"), ("1234567890123456", "1.23457E+15")])
def test_an_id_and_a_date_that_a_spreadsheet_retyped(load, rejected, user, retyped):
    tag("vip", 1)
    rows = cells(rejected(f"id,vip,joined\n1,y,2024-01-01\n{user},yse,2024-04-03\n"))
    rows[1][2:] = [retyped, "yes", "4/3/2024"]
    load(saved(rows))
    assert who("vip AND joined = 2024-04-03") == [user]


def test_a_cell_that_was_changed_on_purpose_stays_changed(load, rejected):
    rows = cells(rejected(GERMAN))
    rows[1][2:] = ["2", "1.300", "04/03/2024"]
    load(saved(rows))
    assert who("spend = 1300 AND joined = 2024-03-04") == ["2"]


def test_a_workbooks_own_numbers_among_decimal_commas(load, rejected):
    rows = cells(rejected(workbook(S=[["id", "n"], [1, "2,5"], [None, 1.234]])))
    rows[1][2] = "2"
    load(saved(rows))
    assert who("n = 1.234") == ["2"]


def test_kinds_names_and_the_id_column_are_as_before(load, rejected):
    notes = "".join(f"{n},gold,note {n},{n % 5}\n" for n in range(10, 1100))
    flags = ["--id-column", "kunde", "--into", "plan=tier", "--dry-run"]
    rows = cells(rejected(f"kunde,plan,note,visits\n{notes},1,hello,1\n", *flags))
    rows[1][2] = "2"
    kinds = load(saved(rows))["columns"]
    assert kinds == {"kunde": "id", "plan": "choice", "note": "text", "visits": "number"}
    assert who('tier = "1" AND visits = 1') == ["2"]


def test_a_files_own_line_and_reason_twice_over(load, rejected):
    once = rejected("line;reason;id;spend\n4;moved;1;2,5\n5;left;;1.200\n")
    rows = cells(rejected(once))
    assert rows[0] == cells(once)[0]
    rows[1][4] = "2"
    load(saved(rows))
    assert who("line = 5 AND reason = left AND spend = 1200") == ["2"]


@pytest.mark.parametrize("flags", [[], ["--tag", "t", "--format", "txt", "--header", "no"]])
def test_a_list_without_a_header(load, rejected, flags):
    text = rejected("1\n7.3E+18\n3\n", "--tag", "t", name="a.txt")
    load(text.replace('"7.3E+18"', '"2"'), *flags)
    assert who("t") == who("ALL") == ["1", "2", "3"]


def test_a_log_stays_a_log(load, rejected):
    text = rejected("user_id,date\n1,25/04/2024\n2,soon\n", "--event", "buy")
    load(text.replace('"soon"', '"03/04/2024"'))
    assert who("did(buy, 2024-04-03)") == ["2"]


def test_rejected_rows_take_nothing_from_the_accepted(load, refused, rejected):
    flags = ["--tag", "t", "--mode", "replace"]
    text = rejected("id\n1\n7.3E+18\n", *flags).replace('"7.3E+18"', '"2"')
    assert "only the rows" in refused(text, *flags)
    assert "only the rows" in refused(text, "--retire-absent")
    load(text)
    assert who("t") == ["1", "2"]


def test_a_removal_must_be_asked_for_again(load, refused, rejected):
    tag("t", 1, 2, 3)
    flags = ["--tag", "t", "--mode", "remove"]
    text = rejected("id\n1\n7.3E+18\n", *flags).replace('"7.3E+18"', '"2"')
    assert "--mode remove" in refused(text)
    assert "--mode remove" in refused(text, "--tag", "t")
    load(text, *flags)
    assert who("t") == ["3"]


def test_a_cell_past_the_last_column_is_still_bad(refused, rejected):
    assert "beyond the last column" in refused(rejected("id,city\n1,Rome\n2,New,York\n"))


def test_rejected_rows_without_their_record_ask(load, refused):
    text = '"line","reason","id","spend"\n"3","The ID is blank.","2","1.200"\n'
    assert "--decimal" in refused(text)
    assert list(load(text, "--decimal", "comma")["columns"]) == ["id", "spend"]


def test_a_files_own_line_and_reason_are_attributes(load, rejected):
    rows = cells(rejected("line,reason,id\n4,Moved away.,1\n5,Left us.,\n"))
    rows[1][4] = "2"
    load(saved(row[2:] for row in rows))
    assert (who('reason = "Moved away."'), who("line = 5")) == (["1"], ["2"])


def test_a_bitmaps_strangers_remember_that_they_were_to_be_removed(refused, rejected):
    tag("t", 1)
    flags = ["--tag", "t", "--mode", "remove", "--known-only"]
    assert "--mode remove" in refused(rejected('{"0": 6}', *flags, name="a.json"))
