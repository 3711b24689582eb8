"""The importer's own entries: a table that comes from no file, and what a refusal carries."""

from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from tags.formats.table import Table
from tags.imports import importing, reports
from tags.imports.options import Options
from tags.models import Change
from tests.helpers import ADMIN, bitsift, who

pytestmark = pytest.mark.usefixtures("store")

# As text, each of these columns would be guessed to be something else, or asked about.
CUSTOMERS = {
    "user_id": ["1", "NULL", "Total"],
    "orders": pa.array([1, 0, None], pa.int8()),
    "spend": [Decimal("1.234"), Decimal("2.500"), Decimal("-0.125")],
    "joined": [date(2024, 3, 4), None, date(1999, 12, 31)],
    "vip": [True, False, None],
    "size": ["007", "1,234", "12"],
    "answer": ["yes", "no", "NULL"],
}


def typed(columns):
    data = pa.table(columns)
    return Table.from_arrow(data.schema, lambda: data.to_batches(max_chunksize=2))


def imported(table, **options):
    with importing.applying(table, Options(**options), ADMIN, name="customers") as report:
        return report


def test_typed_values_are_not_guessed_again():
    report = imported(typed(CUSTOMERS))
    kinds = [column.kind for column in report.layout.columns]
    assert kinds == ["id", "number", "number", "date", "tag", "choice", "choice"]
    assert (report.counts.rows, report.notes) == (3, [])
    assert Change.objects.get().details["name"] == "customers"
    assert who("ALL") == ["1", "NULL", "Total"]
    assert who('orders = 1 AND spend = 1.234 AND joined = 2024-03-04 AND size = "007"') == ["1"]
    assert who("vip") == who("answer = yes") == ["1"]
    assert who('orders = 0 AND spend = 2.5 AND size = "1,234"') == ["NULL"]
    assert who('spend = -0.125 AND answer = "NULL" AND NOT orders IS SET') == ["Total"]


def test_options_about_spelling_leave_typed_values_alone():
    imported(typed(CUSTOMERS), decimal="comma", date_order="dmy")
    assert who("spend = 1.234 AND joined = 2024-03-04") == ["1"]


def test_a_preview_says_what_the_import_then_does():
    table = typed(CUSTOMERS)
    previewed = reports.for_programs(importing.preview(table, Options()))
    assert who("ALL") == []
    assert previewed == reports.for_programs(imported(table)) | {"change": None}


def test_a_typed_log():
    times = [datetime(2024, 3, 1, 12), datetime(2024, 3, 2, 12), datetime(2024, 3, 2, 13)]
    log = typed({"user_id": [1, 1, 2**40], "at": times, "paid": [0.5, 1.25, 3.0]})
    imported(log, event="order", columns={"paid": "sum"})
    assert who("days(order) = 2 AND paid = 1.75") == ["1"]
    assert who("paid = 3") == [str(2**40)]


def test_a_typed_table_is_read_again_without_its_conflicts():
    table = typed({"user_id": [1, 2, 1], "age": [30, 40, 31]})
    assert imported(table, skip_bad_rows=True).counts.rejected == 2
    assert who("age IS SET") == ["2"]


def test_a_failure_in_the_block_cancels_the_import():
    with pytest.raises(KeyError), importing.applying(typed(CUSTOMERS), Options(), ADMIN):
        raise KeyError
    assert (who("ALL"), Change.objects.count()) == ([], 0)


@pytest.mark.parametrize(
    ("content", "option", "kinds"),
    [
        ("name,city\nAnn,Rome\n", "id_column", ["", ""]),
        ("id,vip,day\n1,yes,03/04/2024\n", "date_order", ["id", "tag", "date"]),
        ("id,age\n1,30\n1,31\n", "repeats", ["id", "number"]),
        ("id,tags\n1,new\n", "tags", ["id", "tags"]),
    ],
)
def test_a_refusal_carries_what_was_found_by_then(tmp_path, content, option, kinds):
    (path := tmp_path / "users.csv").write_text("id,tags\n1,old\n")
    bitsift("import", path)
    path.write_text(content)
    with pytest.raises(reports.Refused) as caught:
        importing.preview(importing.File(path, path.name), Options(tags="ask"))
    report = caught.value.report
    assert (caught.value.refusal.option, report.file.format) == (option, "csv")
    assert [column.kind for column in report.layout.columns] == kinds
