"""A log's rows as occurrences: their times, properties and keys."""

import io
import json
import re
import shlex
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet
import pytest

from tags.bitmaps.bits import SPAN
from tags.events import recording
from tags.formats import text
from tags.imports import disk_sort
from tags.imports.columns import base, logs
from tags.imports.columns.moments import Moments
from tags.models import Attribute, Event, Property
from tags.store import days
from tests.helpers import bitsift, direct, who
from tests.tags.imports.books import workbook
from tests.tags.store import stored

BUY = ("--event", "buy")
KEYED = (*BUY, "--key-column", "ref")


def rows():
    """Each occurrence's key and properties."""
    found = [(key or "", held) for *_, key, held in stored.occurrences()]
    return sorted(found, key=lambda row: (row[0], str(sorted(row[1].items()))))


def values(name):
    return sorted(held[name] for _key, held in rows() if name in held)


def times():
    moments = sorted(at for _event, _user, _day, at, *_ in stored.occurrences())
    start = datetime(1970, 1, 1)
    return [(start + timedelta(milliseconds=at)).isoformat(" ", "milliseconds") for at in moments]


def one_column(name, *cells):
    lines = (f'{user},2024-03-01,"{cell}"' for user, cell in enumerate(cells, 1))
    return "\n".join([f"id,day,{name}", *lines, ""])


def advised(message):
    """The flags that a refusal spells out."""
    return [
        ["--column", *shlex.split(f)] for f in re.findall(r"--column (\S+?)[,.]?(?: |$)", message)
    ]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024-04-25", "2024-04-24 16:00:00.000"),
        ("2024-04-25 10:30", "2024-04-25 02:30:00.000"),
        ("2024-04-25T10:30:05.1239", "2024-04-25 02:30:05.123"),
        ("2024-04-25 10:30:05.123456789Z", "2024-04-25 10:30:05.123"),
        ("2024-04-25T10:30:05,5-04:30", "2024-04-25 15:00:05.500"),
        ("2024-04-25T10:30:05+0900", "2024-04-25 01:30:05.000"),
        ("2016-12-31T23:59:60Z", "2016-12-31 23:59:59.999"),
        ("1969-12-31 23:59:59.9995Z", "1969-12-31 23:59:59.999"),
        ("4/25/2024 12:05:09 AM", "2024-04-24 16:05:09.000"),
        ("25 Apr 2024 at 1:05 p.m. UTC", "2024-04-25 13:05:00.000"),
        ("2024年4月25日 下午3:05", "2024-04-25 07:05:00.000"),
        ("2024年4月25日9时5分10秒", "2024-04-25 01:05:10.000"),
        ("2024年4月25日 9点", "2024-04-25 01:00:00.000"),
        ("20240425103007", "2024-04-25 02:30:07.000"),
        ("20240425T1030Z", "2024-04-25 10:30:00.000"),
        ("2024042510", "2024-04-25 02:00:00.000"),
        ("1713974401", "2024-04-24 16:00:01.000"),
        ("1713974401.25", "2024-04-24 16:00:01.250"),
        ("1713974401007", "2024-04-24 16:00:01.007"),
        ("1713974401007999", "2024-04-24 16:00:01.007"),
        ("1713974401007999999", "2024-04-24 16:00:01.007"),
    ],
)
@pytest.mark.parametrize("beside", [[], ["n/a"]], ids=["alone", "beside a blank"])
def test_a_time_is_read_to_the_millisecond(written, meant, beside):
    moments = Moments(pa.array([written, *beside]), ZoneInfo("Asia/Shanghai"))
    way = "mdy" if "/" in written else "dmy"
    expected = datetime.fromisoformat(meant).replace(tzinfo=UTC)
    read = moments.days[way][0], moments.instants(way)[0], moments.timed[0]
    assert read == (*recording.moment(expected, moments._zone)[:2], written != "2024-04-25")


@pytest.mark.parametrize(
    ("name", "day"),
    [
        ("America/New_York", date(2024, 3, 10)),
        ("America/New_York", date(2024, 11, 3)),
        ("Australia/Lord_Howe", date(2024, 4, 7)),
        ("America/Santiago", date(2024, 9, 8)),
        ("America/Santiago", date(2024, 4, 7)),
        ("Pacific/Apia", date(2011, 12, 30)),
    ],
)
@pytest.mark.parametrize("offset", [None, UTC])
def test_a_clock_change_is_read_as_the_api_reads_it(name, day, offset):
    start, zone = datetime.fromordinal(day.toordinal() - 1).replace(tzinfo=offset), ZoneInfo(name)
    given = [start + timedelta(minutes=15 * n, seconds=-n % 2) for n in range(300)]
    given.append(start - timedelta(days=4000))
    moments = Moments(pa.array([each.isoformat() for each in given]), zone)
    read = zip(moments.days["dmy"], moments.instants("dmy"), moments.timed, strict=True)
    assert list(read) == [recording.moment(each, zone) for each in given]


def test_days_on_either_side_of_a_clock_change(settings, load):
    settings.BITSIFT_TIME_ZONE = "America/New_York"
    load("id,day\n1,2024-01-01 10:00\n1,2024-06-01 10:00\n", *BUY)
    assert times() == ["2024-01-01 15:00:00.000", "2024-06-01 14:00:00.000"]


@pytest.mark.parametrize(
    ("head", "cells", "meant"),
    [
        ("created (UTC)", "2024-04-25 22:30", "2024-04-25 22:30"),
        ("createdAtUtc", "25.04.2024 22:30", "2024-04-25 22:30"),
        ("Date,Time (GMT)", "2024-04-25,22:30", "2024-04-25 22:30"),
        ("created_utc", "2024-04-26", "2024-04-25 16:00"),
        ("time (UTC+8)", "2024-04-26 06:30", "2024-04-25 22:30"),
        ("date,time", "2024-04-26 00:00:00,06:30", "2024-04-25 22:30"),
        ("date,time", "2024-04-26T00:00:00.000,06:30", "2024-04-25 22:30"),
        ("date,time", "4/26/2024 12:00:00 AM,6:30 AM", "2024-04-25 22:30"),
    ],
)
def test_a_header_may_say_utc_and_a_day_may_carry_its_midnight(settings, load, head, cells, meant):
    settings.BITSIFT_TIME_ZONE = "Asia/Shanghai"
    load(f"id,{head}\n1,{cells}\n", *BUY)
    assert (times(), who("did(buy, 2024-04-26)")) == ([f"{meant}:00.000"], ["1"])


def test_a_header_in_utc_holds_for_attributes_and_properties_too(settings, load):
    settings.BITSIFT_TIME_ZONE = "Asia/Shanghai"
    load("id,signup_utc\n1,2024-04-25 22:30\n")
    load(one_column("sent_utc", "2024-04-25 22:30"), *BUY, "--date-column", "day")
    assert (who("signup_utc = 2024-04-26"), values("sent_utc")) == (["1"], ["2024-04-26 06:30:00"])


def test_a_time_of_day_in_a_column_of_its_own(load, refused):
    content = "id,Date,Time,length\n1,25.04.2024,9:30 PM,10:00\n1,26.04.2024,,11:00\n"
    assert list(load(content, *BUY)["columns"].values()) == ["id", "when", "time", "text-property"]
    assert times() == ["2024-04-25 21:30:00.000", "2024-04-26 00:00:00.000"]
    message = refused(bad := content + "1,27.04.2024,9:30,1\n1,27.04.2024,late,1\n", *BUY)
    assert "line 5" in message
    assert load(bad, "--event", "other", *advised(message)[0])["occurrences"]["added"] == 4


@pytest.mark.parametrize(
    ("name", "cells", "kept"),
    [
        ("paid", ["$1,200.50", "(3.00)", "n/a", "0.1"], [-3, Decimal("0.1"), Decimal("1200.5")]),
        ("paid", ["1.200,5 €", "7,25"], [Decimal("7.25"), Decimal("1200.5")]),
        ("share", ["45%", "0.1234567896"], [Decimal("0.12345679"), Decimal("0.45")]),
        ("count", ["1", "0", ""], [0, 1]),
        ("sku", ["7", "007"], ["007", "7"]),
        ("StockCode", ["85123", "22423.0"], ["22423", "85123"]),
        ("order_id", ["12"], ["12"]),
        ("商品编号", ["12"], ["12"]),
        ("order_number", ["12"], [12]),
        ("zip", ["10115", "80331.0"], ["10115", "80331"]),
        ("serial", ["1234567890123456789"], ["1234567890123456789"]),
        ("size", ["38", "XL"], ["38", "XL"]),
        ("gift", ["TRUE", "False", "yes", "NULL"], ["false", "true", "yes"]),
        ("country", ["NA", " de "], ["NA", "de"]),
        ("sent", ["25/04/2024", "03/04/2024 9:30", "-"], ["2024-04-03 09:30:00", "2024-04-25"]),
        ("ship_date", ["20240425"], ["2024-04-25"]),
    ],
)
def test_a_column_is_judged_as_an_attribute_would_be(load, blocks, name, cells, kept):
    load(one_column(name, *cells), *BUY, "--date-column", "day")
    assert values(name.lower()) == kept


def test_a_column_that_is_called_text_stays_as_written(load, refused):
    content, flags = one_column("size", "10/11/12"), (*BUY, "--date-column", "day")
    assert "--date-order" in refused(content, *flags)
    load(content, *flags, "--column", "size=text-property")
    assert (values("size"), Attribute.objects.count()) == (["10/11/12"], 0)


def test_a_column_that_is_nearly_numbers_says_why_it_is_text(load):
    [note] = load(one_column("amount", 1, 2, "about 3"), *BUY)["notes"]
    assert "kept as text, since “about 3”" in note


def test_one_days_rows_have_a_limit(refused, monkeypatch):
    monkeypatch.setattr(logs, "MOST_BLOCK_BYTES", 100)
    assert "one event on one day" in refused(one_column("note", "x" * 200), *BUY)


def test_a_log_is_the_same_in_every_format(load):
    names = ["user_id", "time", "amount", "gift", "note", "sent"]
    data = [
        [1, datetime(2024, 3, 1, 10, 0, 5, 250_000), 60.1, True, "007", date(2024, 3, 4)],
        [2, datetime(2024, 3, 2, 11), 5, False, None, None],
    ]
    saved = ";".join(names) + "\n1;01.03.2024 10:00:05,25;60,10;True;007;04.03.2024\n"
    load(saved + "2;02.03.2024 11:00;5,00;False;;\n", *BUY, "--date-order", "dmy")
    records, parquet = [dict(zip(names, row, strict=True)) for row in data], io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), parquet)
    files = {
        "log.parquet": parquet.getvalue(),
        "log.xlsx": workbook(Log=[names, *data]),
        "log.json": json.dumps(records, default=str),
    }
    for name, content in files.items():
        report = load(content, *BUY, name=name)
        assert report["occurrences"] == {"added": 0, "already_there": 2, "corrected": 0}, name
    held = {"amount": "number", "gift": "text", "note": "text", "sent": "text"}
    assert report["properties"] == {"buy": held}


def test_each_event_has_the_properties_that_its_rows_fill(load, blocks):
    content = (
        "id,event,day,value,page\n1,buy,2024-03-01,5,\n1,search,2024-03-01,shoes,home\n"
        "2,Buy,2024-03-01,7.5,\n2,search,2024-03-01,38,\n3,login,2024-03-01,,\n"
    )
    report = load(content, "--event-column", "event")
    assert report["properties"] == {
        "buy": {"value": "number"},
        "search": {"value": "text", "page": "text"},
    }
    assert who("sum(buy.value) > 7 AND did(search[value = 38])") == ["2"]


def test_a_stored_property_decides_how_the_next_log_is_read(load, refused):
    load("id,day,amount,code,gone\n1,2024-03-01,5,a1,x\n", *BUY)
    Property.objects.filter(key="gone").update(deleted=True)
    content = "id,day,amount,code,gone\n2,2024-03-01,lots,12.50,x\n"
    message = refused(content, *BUY)
    assert re.search("line 2: The property “amount” of “buy” holds a number.*“lots”", message)
    assert "already holds a number" in refused(content, *BUY, "--column", "amount=text-property")
    report = load(content, *BUY, *advised(message)[0])
    assert (report["columns"]["gone"], values("code")) == ("skip", ["12.50", "a1"])


@pytest.mark.parametrize(
    ("cells", "said", "ways"),
    [
        ([*range(1, 20), "lots"], "“lots” is not a number", 2),
        (["$5", "€5"], "mixes currencies", 2),
        (["x" * 1001], "over 1,000 characters", 1),
    ],
)
def test_a_column_that_cannot_be_kept_names_the_flags_that_help(load, refused, cells, said, ways):
    message = refused(content := one_column("x", *cells), *BUY)
    assert (said in message, len(advised(message))) == (True, ways)
    for number, flags in enumerate(advised(message)):
        assert load(content, "--event", f"e{number}", *flags)["applied"] == len(cells)


def test_too_many_columns_name_those_to_leave_out(load, refused):
    content = f"id,day,{','.join(f'p{n}' for n in range(102))}\n1,2024-03-01{',x' * 102}\n"
    flags = [part for flag in advised(refused(content, *BUY)) for part in flag]
    assert len(load(content, *BUY, *flags)["properties"]["buy"]) == 100


def test_columns_that_cannot_be_named_are_left_out(load):
    report = load(f"id,day,a,A,,{'x' * 256},empty,b\n1,2024-03-01,1,2,3,4,,5\n", *BUY)
    assert report["properties"] == {"buy": {"b": "number"}}


def test_a_column_with_a_kind_is_an_attribute_too_and_contacts_are_private(load):
    content = "id,day,paid,to,ip\n1,2024-03-01,5,a@example.com,x\n1,2024-03-02,6,a@example.com,y\n"
    load(content, *BUY, "--column", "paid=sum", "--into", "paid=spend", "--column", "ip=skip")
    assert who("spend = 11 AND max(buy.paid) = 6") == ["1"]
    assert dict(Property.objects.values_list("key", "personal")) == {"paid": False, "to": True}


def test_rows_in_any_order_come_together_from_disk(load, monkeypatch, blocks):
    monkeypatch.setattr(disk_sort, "TABLE_BYTES", 500)
    monkeypatch.setattr(disk_sort, "_PAGE_BYTES", 50)
    direct([1])
    users, events = [1, SPAN + 1, "ann"], ["a", "b"]
    lines = [f"{users[n % 3]},{events[n % 2]},2024-03-0{n % 5 + 1},1," for n in range(30)]
    keyed = [f"{line}k{n}" for n, line in enumerate(lines)]
    content = "\n".join(["id,event,day,n,ref", *lines, *keyed, *lines, *keyed])
    flags = "--event-column", "event", "--key-column", "ref"
    assert load(content, *flags)["occurrences"]["added"] == 90
    assert len(who("sum(a.n) = 15 AND times(b) = 15 AND days(b) = 5")) == 3
    assert load(content, *flags)["occurrences"]["already_there"] == 90
    stored.assert_sound()


@pytest.mark.parametrize(
    ("last", "kept"),
    [
        ("2024-03-01,007", "007"),
        ("2024-03-01,$7", 7),
        ("25/03/2024,7", 7),
        ("2024-03-01,7.25", 7.25),
    ],
)
def test_first_rows_that_mislead_do_not_decide(load, monkeypatch, last, kept):
    monkeypatch.setattr(base, "TELLING_ROWS", 2)
    monkeypatch.setattr(text, "BLOCK", 7)
    load("id,day,n\n" + "1,2024-03-01,8\n" * 4 + f"2,{last}\n", *BUY)
    assert values("n") == [kept, *[type(kept)(8)] * 4]


def test_a_late_cell_that_two_ways_could_read_still_asks(refused, monkeypatch):
    monkeypatch.setattr(base, "TELLING_ROWS", 2)
    monkeypatch.setattr(text, "BLOCK", 7)
    head = "id;day;n\n" + "1;2024-03-01;8\n" * 4
    assert "--decimal" in refused(head + "2;2024-03-01;1.234\n", *BUY)
    assert "--date-order" in refused(head + "2;03/04/2024;1\n", *BUY)


def test_a_key_corrects_and_its_undo_restores(load):
    head = "id,time,ref,amount\n1,2024-03-01 10:00,1001,5\n"
    load(head + "1,2024-03-01 11:00,1002,6\n2,2024-03-02 10:00,1003,7\n", *KEYED)
    before = rows()
    later = "1,2024-03-01 11:00,1002.0,0\n3,2024-03-05 10:00,1003,7\n3,2024-03-05 11:00,NULL,1\n"
    report = load(head + later, *KEYED)
    assert report["occurrences"] == {"added": 1, "already_there": 1, "corrected": 2}
    assert (report["columns"]["ref"], values("amount")) == ("key", [0, 1, 5, 7])
    assert who("did(buy)") == ["1", "3"]
    assert "Occurrences removed: 1. Set back: 2." in bitsift("undo", report["change"])
    assert (rows(), who("did(buy)")) == (before, ["1", "2"])


def test_rows_of_one_key_that_differ_ask(load, refused, blocks):
    lines = ["1,2024-03-01,a,5", "1,2024-03-01,b,1", "1,2024-03-01,b,1", "2,2024-03-09,a,6"]
    content = "\n".join(["id,day,ref,amount", *lines])
    assert re.search("line 5.*line 2.*--repeats last", refused(content, *KEYED))
    report = load(content, *KEYED, "--skip-bad-rows")
    assert (report["rejected"], rows()) == (2, [("b", {"amount": 1})])
    load(content, *KEYED, "--repeats", "last", "--column", "amount=sum")
    assert rows() == [("a", {"amount": 6}), ("b", {"amount": 1})]
    assert (who("amount = 1"), who("amount = 6 AND did(buy, 2024-03-09)")) == (["1"], ["2"])


@pytest.mark.parametrize("key", ["1.2E+15", "k" * 256])
def test_a_damaged_key_is_a_bad_row(refused, key):
    assert "line 3" in refused(one_column("ref", "a", key), *KEYED)


@pytest.mark.parametrize(("answer", "amounts"), [("ref", [7, 8]), ("none", [5, 6, 7, 8])])
def test_changed_rows_ask_for_a_key_which_is_remembered(load, refused, answer, amounts):
    content = "id,time,ref,amount\n1,2024-03-01 10:00,11,{}\n2,2024-03-01 11:00,12,{}\n"
    load(content.format(5, 6), *BUY)
    for flags in ([], ["--dry-run"]):
        assert "--key-column NAME" in refused(content.format(7, 8), *BUY, *flags)
    load(content.format(7, 8), *BUY, "--key-column", answer)
    assert values("amount") == amounts
    for flags in ([], BUY):
        load(content.format(7, 8), "--as-before", *flags)
    corrected = load(content.format(1, 2), "--as-before")["occurrences"]["corrected"]
    assert corrected == 2 * (answer == "ref")


def test_a_key_named_id_is_not_taken_for_the_user(load):
    log, flags = "id,user_id,day,n\n{},1,2024-03-01,5\n", (*BUY, "--key-column", "id")
    notes = [load(log.format(key), *flags)["notes"] for key in (7, 8)]
    assert (notes, who("times(buy) = 2")) == ([[], []], ["1"])


def test_a_key_says_so_where_it_cannot_correct_a_row_that_had_none(load):
    load("id,day,n\n1,2024-03-01,5\n", *BUY)
    [note] = load("id,day,n,ref\n1,2024-03-01,6,a\n", *KEYED)["notes"]
    assert "added beside a different one" in note


def test_a_log_that_lacks_its_usual_key_flag_asks(load, refused):
    load(content := one_column("ref", "a", "b"), *KEYED)
    assert "--key-column" in refused(content, *BUY)


def test_a_single_row_that_has_lost_its_key_asks(load, refused):
    load(one_column("ref", "a"), *KEYED)
    assert "--key-column" in refused(one_column("ref", *"abcdefghijklmnopqrstuvwxyz"), *BUY)


@pytest.mark.parametrize("clocks", [("", " 10:00"), (" 10:00", "")])
def test_the_same_orders_with_and_without_their_times_ask(load, refused, clocks):
    first, second = (f"id,day,n\n1,2024-03-01{c},5\n2,2024-03-01{c},6\n" for c in clocks)
    load(first, *BUY)
    assert "2 rows have the user and the time" in refused(second, *BUY)


def test_a_code_for_a_number_property_is_not_made_another_code(load, refused):
    load(one_column("sku", "123"), *BUY, "--column", "sku=number-property")
    assert "would lose its leading 0" in refused(one_column("sku", "123", "0123"), *BUY)


@pytest.mark.parametrize(("flags", "paid"), [(BUY, 50), (KEYED, 51)])
def test_an_overlapping_log_is_not_added_to_a_total_unasked(load, refused, flags, paid):
    log, adding = "id,day,ref,paid\n1,2024-03-01,a,{}\n", ("--column", "paid=sum", "--totals")
    load(log.format(50), *flags)
    load(log.format(50), *flags, *adding, "add")  # There is no total yet.
    later = log.format(paid) + "1,2024-03-02,b,10\n"
    assert "“paid” would count twice" in refused(later, *flags, *adding, "add")
    assert who("paid = 50 AND times(buy) = 1") == ["1"]
    load(later, *flags, *adding, "add-again")
    assert who(f"paid = {60 + paid}") == ["1"]


def test_rejected_rows_come_back_with_their_key(load, tmp_path):
    path = tmp_path / "rejected.csv"
    content = "id,day,ref,amount\n1,2024-03-01,a,5\n2,soon,b,6\n3,2024-03-01,c,7\n"
    load(content, *KEYED, "--skip-bad-rows", "--rejected", path)
    load(path.read_text().replace('"soon"', "2024-03-02"))
    assert [key for key, _held in rows()] == ["a", "b", "c"]


def test_rows_older_than_the_events_details_are_only_days(load):
    today = days.today()
    load(f"id,day,n\n9,{today},1\n", *BUY)
    Event.objects.update(detail_days=30)
    report = load(f"id,day,n\n1,{today - timedelta(30)},2\n2,{today - timedelta(29)},3\n", *BUY)
    assert (values("n"), who("times(buy) = 1")) == ([1, 3], ["1", "2", "9"])
    bitsift("undo", report["change"])
    assert who("did(buy)") == ["9"]
