"""Measures as columns."""

import csv
import html
import json
import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.core.management import CommandError
from django.utils import timezone

from tags import formats
from tags.catalogue import targets
from tags.erasure import requests
from tags.events.recording import Occurrence
from tags.exports import cells, columns, create
from tags.models import Event, Export, Property, SegmentColumn
from tags.segments import saved
from tags.store import folding
from tags.store.catalogue import parse
from tests.helpers import ADMIN, bitsift, give, run_jobs, tag
from tests.tags.events.writes import load, send
from tests.tags.exports.pages import Dialog, again, lines

FAR = str(2**31)
HUGE = "999999999999999999.999999999"


def order(user, day, amount=None, **more):
    amount = None if amount is None else Decimal(amount)
    return Occurrence(str(user), datetime(2024, 3, day, 10), properties={"amount": amount, **more})


@pytest.fixture(autouse=True)
def orders(store):
    tag("vip", 4, "ann")
    load(
        "buy",
        order(1, 1, "60.10", category="shoes", email="one@example.com"),
        order(1, 2, "40.20", category="books"),
        order(2, 5, "-0.000000001", category="books", phone=13800138000),
        order(FAR, 6, category="shoes"),
    )
    send("buy", order(1, 9, "0.05", category="Shoes"), order(2, 5, "0"), order("ann", 7, "7"))


@pytest.fixture
def export(tmp_path):
    def run(*specs, name="out.csv"):
        bitsift("export", "ALL", "--output", tmp_path / name, *(f"--column={s}" for s in specs))
        return tmp_path / name

    return run


def read(path):
    return list(csv.reader(path.read_text().splitlines()))


def field(spec):
    return columns.field_of(columns.named(spec))


@pytest.mark.parametrize("size", [2, 1000])
def test_every_measure(export, monkeypatch, size):
    monkeypatch.setattr(cells, "CELLS_PER_BATCH", size)
    expected = {
        "user_id": ["1", "2", "4", FAR, "ann"],
        "times(buy)": ["3", "2", "0", "1", "1"],
        "days(buy)": ["3", "1", "0", "1", "1"],
        "streak(buy)": ["2", "1", "0", "1", "1"],
        "distinct(buy.category)": ["2", "1", "0", "1", "0"],
        "sum(buy.amount)": ["100.35", "-0.000000001", "0", "0", "7"],
        "avg(buy.amount)": ["33.45", "-0.000000001", "", "", "7"],
        "min(buy.amount)": ["0.05", "-0.000000001", "", "", "7"],
        "max(buy.amount)": ["60.1", "0", "", "", "7"],
        "sum(buy[category = shoes].amount, 2024-03-02..today)": ["0.05", "0", "0", "0", "0"],
        "times(buy, 2020-01)": ["0"] * 5,
        "avg(buy.amount, 2020-01)": [""] * 5,
    }
    found = zip(*read(export(*list(expected)[1:])), strict=True)
    assert {name: rest for name, *rest in found} == expected


def test_types_and_sums_past_64_bits(export):
    load("buy", *[order(4, 3, HUGE)] * 20, order(4, 3, "1"))
    specs = ["times(buy)", "sum(buy.amount)", "avg(buy.amount)"]
    figures = ["21", "20000000000000000000.99999998", "952380952380952380.999999999"]
    table = pq.read_table(export(*specs, name="out.parquet"))
    assert table.schema.types == [pa.string(), pa.int64(), *[pa.decimal128(38, 9)] * 2]
    assert list(table.to_pylist()[2].values()) == ["4", *map(Decimal, figures)]
    rows = export(*specs, name="out.jsonl").read_text().splitlines()
    rows = [list(json.loads(row, parse_float=Decimal).values()) for row in rows]
    assert rows[2:4] == [["4", *map(Decimal, figures)], [FAR, 1, 0, None]]
    sheet = openpyxl.load_workbook(export(*specs, name="out.xlsx")).active
    assert [cell.value for cell in sheet[4]] == ["4", *figures]


def test_a_file_written_later_has_the_moment_that_was_asked_for(monkeypatch):
    asked = timezone.now()
    send("buy", Occurrence("4", asked - timedelta(minutes=50), properties={"amount": 5}))
    wanted = [*map(columns.named, ["sum(buy.amount, last 1 hour)", "times(buy)"])]
    send("buy", Occurrence("4", date(2020, 1, 1)))  # A day that is new since it was chosen.
    slow = replace(formats.default(), cells_at_once=0)
    taken = create.start(ADMIN, parse("vip"), slow, wanted)
    assert taken.job
    send("buy", Occurrence("4", properties={"amount": 100}))
    folding.fold()
    monkeypatch.setattr(timezone, "now", lambda: asked + timedelta(minutes=30))
    run_jobs()
    taken.refresh_from_db()
    assert lines(taken)[1:] == ["4,5,2", "ann,0,1"]


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("sum(buy.amont)", "nearest name is “amount”"),
        ("times(bye)", "no event “bye”"),
        ("sum(buy.category)", "holds text"),
        ("did(buy)", "A measure belongs here"),
        ("times(buy) > 1", "Remove its comparison"),
        ("times(buy[category != shose])", "No occurrence has “shose”"),
        (f"times(buy[category = {'x' * 1000}])", "1,000 characters"),
    ],
)
def test_refusals(export, spec, said):
    with pytest.raises(CommandError, match=said):
        export(spec)


def test_an_attribute_stands_in_only_for_what_is_no_measure(export):
    give(1, **{"times(buy)": 99, "max(temp)": 40})
    assert read(export("TIMES( Buy )", "times(buy)", "max(temp)"))[:2] == [
        ["user_id", "times(buy)", "times(buy)", "max(temp)"],
        ["1", "3", "3", "40"],
    ]


def test_the_api_and_who_may_use_it(api, api_as):
    asked = {"query": "ALL", "limit": 2, "columns": ["Times(buy)", "max(buy.phone)"]}
    assert api.ok("POST", "/members", asked)["users"] == [
        {"id": "1", "Times(buy)": "3", "max(buy.phone)": None},
        {"id": "2", "Times(buy)": "2", "max(buy.phone)": "13800138000"},
    ]
    assert Export.objects.get().text_columns == ["buy.phone"]
    for role in ("viewer", "app"):
        api_as(role).refused(403, "POST", "/members", asked)


def test_the_dialog_offers_the_querys_measures_and_finds_others(admin):
    def offered(**asked):
        page = admin.get("/exports/columns/", asked).text
        return [*map(html.unescape, re.findall('">([^<]*) <span', page))]

    dialog = Dialog(admin, "q=top(1, avg(buy[category = shoes].amount, 2024-03))")
    first = dialog.page.context["offered"][0]
    assert lines(dialog.export(column=first.value)) == [f'user_id,"{first.name}"', "1,30.075"]
    assert offered() == ["vip", "times(buy)", "sum(buy.amount)"]
    assert offered(search="max amo", days="90") == ["max(buy.amount, last 90 days)"]
    assert offered(search="times(buy[amount > 5])") == ["times(buy[amount > 5])"]
    assert "nearest name" in admin.get("/exports/columns/", {"search": "sum(buy.amont)"}).text


@pytest.mark.parametrize("bad", ["measure:", "measure:1:", "measure:99:times(_)", "measure:2:%00"])
def test_a_field_that_is_none(bad):
    assert columns.from_field(bad) is None


def test_a_stored_column_follows_a_rename_and_goes_with_its_property(admin):
    spec = "sum(buy[category IN (shoes, books)].amount)"
    taken = Dialog(admin, "q=vip").export(column=[field(spec), field("times(buy)")])
    targets.describe(ADMIN, Event.objects.get(), "web order", "", "")
    send("buy", order("ann", 1, "1000"), order("ann", 2, "1000"))
    header, *rows = csv.reader(again(admin, taken))
    assert header[1:] == [spec.replace("buy", '"web order"'), 'times("web order")']
    assert rows == [["4", "0", "0"], ["ann", "0", "1"]]
    Property.objects.filter(key="category").update(deleted=True)
    assert Dialog(admin, f"again={taken.pk}").page.context["gone"] == [spec]


@pytest.fixture
def segment_with_an_address():
    segment = saved.put(ADMIN, "Buyers", "did(buy)")
    saved.choose_columns(segment, [field('times(buy[email != "one@example.com"])')])
    return segment


def test_a_viewer_gets_no_filter_in_a_link(segment_with_an_address, admin, signed_in):
    pk, viewer = segment_with_an_address.pk, signed_in("viewer")
    asked = f"?q=vip&segment={segment_with_an_address.edition}"
    for url in (f"/segments/{pk}/", f"/builder/{asked}", f"/builder/profile/{asked}"):
        assert "example.com" in admin.get(url).text
        page = viewer.get(url)
        assert page.status_code == 200 and "example.com" not in page.text


def test_an_erased_address_leaves_stored_columns(segment_with_an_address, admin):
    taken = Dialog(admin, f"segment={segment_with_an_address.edition}").export()
    requests.erase(ADMIN, ["1"])
    taken.refresh_from_db()
    assert "example" not in f"{taken.columns}{taken.form}{SegmentColumn.objects.get().field}"
    assert again(admin, taken)[1:] == ["2,2", f"{FAR},1", "ann,1"]
