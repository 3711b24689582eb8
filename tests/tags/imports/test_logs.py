"""Dates, as attributes and in logs."""

from datetime import date, datetime

import pytest

from tags.models import Installation
from tests.helpers import count, who
from tests.tags.imports.books import workbook


@pytest.fixture
def zone(store, settings):
    def choose(name):
        settings.BITSIFT_TIME_ZONE = name
        assert Installation.get().zone.key == name

    return choose


@pytest.mark.parametrize(
    "written",
    [
        *("2024-04-25", "2024/4/25 9:30", "2024.04.25", "2024年4月25日", "2024年4月25日 下午3:05"),
        *("25.04.2024", "25.04.24", "25/04/2024 23:59:59", "4/25/2024 1:05 PM", "4/25/24"),
        *("25 Apr 2024", "25-Apr-24", "April 25th, 2024", "Thu, 25 Apr 2024 10:00:00 GMT"),
        *("20240425", "20240425103000", "2024-04-25T23:59:59.999", "2024-04-24T16:00:00Z"),
        *("2024-04-24 12:00:00-04", "2024-04-26T00:30:00+0900", "4/24/2024 4:00 PM UTC"),
        *("1713974400", "1714060799.5", "1713974400000"),
        *("2024042510", "25.4.24", "2024年4月25日 9时30分", "2024年4月25日9时5分10秒"),
    ],
)
def test_spellings_of_one_day(load, zone, written):
    zone("Asia/Shanghai")
    content = f'id,signup_date\n1,"{written}"\n'
    load(content, "--event", "e")
    load(content + "2,N/A\n")
    assert who("did(e, 2024-04-25) AND signup_date = 2024-04-25") == ["1"]


def test_days_follow_the_clock_change(load, zone):
    zone("America/New_York")
    load(
        "id,at\n1,2024-03-10T04:59:59Z\n2,2024-03-11T03:59:59Z\n3,2024-03-11T04:00Z\n", "--event=e"
    )
    assert [who(f"did(e, 2024-03-{day})") for day in ("09", "10", "11")] == [["1"], ["2"], ["3"]]


def test_digits_are_dates_only_under_such_a_name(load):
    kinds = load("id,birthday,serial\n1,19970101,19970101\n")["columns"]
    assert (kinds["birthday"], kinds["serial"]) == ("date", "number")


def test_one_late_value_settles_the_order(load, blocks):
    load("id,date\n1,03/04/2024\n2,05/04/2024\n3,05/24/2024\n", "--event", "e")
    assert who("did(e, 2024-03-04)") == ["1"]


@pytest.mark.parametrize("flags", [[], ["--event", "e"]])
@pytest.mark.parametrize("written", ["03/04/2024", "03.04.2024", "24/04/03"])
def test_day_and_month_are_never_guessed(refused, flags, written):
    message = refused(f"id,date\n1,2024-01-30\n2,{written}\n", *flags)
    assert all(part in message for part in ("line 3", written, "--date-order"))


def test_a_named_order_is_followed(load):
    load("id,date\n1,03/04/2024\n", "--date-order", "mdy")
    assert who("date = 2024-03-04") == ["1"]


def test_a_workbooks_dates_and_numbers(load):
    rows = [["id", "day", "n"], [1, date(2024, 3, 4), 1.234], [2, datetime(2024, 3, 5, 23), "7,5"]]
    load(workbook(Log=rows), "--event", "e", "--column", "n=sum", name="log.xlsx")
    assert (who("did(e, 2024-03-04) AND n = 1.234"), who("did(e, 2024-03-05) AND n = 7.5")) == (
        ["1"],
        ["2"],
    )


def test_a_mixed_log_with_amounts(load, blocks):
    content = (
        "uid,what,time,paid,shop\nx,Buy,2024-03-01 10:00,0.1,a\n2,login,2024-03-01 11:00,,b\n"
        "x,buy,2024-03-02 10:00,0.2,c\nx,buy,2024-03-02 11:00,,c\n"
    )
    report = load(content, "--event-column", "what", "--column", "paid=sum")
    assert list(report["columns"].values()) == ["id", "event", "when", "sum", "text-property"]
    assert (report["rows"], report["users"], report["repeats"]) == (4, 2, 2)
    assert (who("streak(buy) = 2 AND paid = 0.3"), who("did(login)")) == (["x"], ["2"])


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("2,e,", "not a date"),
        ("2,e,2023-02-29", "“2023-02-29”"),
        ("2,e,1899-12-31", "1900"),
        ("2,,2024-01-01", "no event"),
    ],
)
def test_a_bad_row_in_a_log(load, refused, row, said):
    content = f"id,event,date\n1,e,2024-01-01\n{row}\n"
    message = refused(content, "--event-column", "event")
    assert "line 3" in message
    assert said in message
    assert load(content, "--event-column", "event", "--skip-bad-rows")["rejected"] == 1
    assert who("ALL") == who("did(e)") == ["1"]


def test_the_date_column_is_asked_for(load, refused):
    content = "id,ordered,shipped\n1,2024-01-01,2024-01-05\n"
    assert "--date-column" in refused(content, "--event", "e")
    load(content, "--event", "e", "--date-column", "shipped")
    assert count("did(e, 2024-01-05)") == 1


def test_a_list_or_a_bitmap_for_one_day(load, refused):
    load("7\n8\n", "--event", "e", "--day", "2024-03-01", name="list.txt")
    bitmap = [b"\x44\x40", "--event", "e", "--format", "redis-bitmap"]
    assert "--day" in refused(*bitmap)
    assert "not a day" in refused(*bitmap, "--day", "March")
    load(*bitmap, "--day", "2024-03-01")
    assert who("did(e, 2024-03-01)") == ["1", "5", "7", "8", "9"]


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (
            "number",
            "lifetime_value playtime_ms 日活 total_time signup_bonus candidate update_count",
        ),
        ("date", "createdAt createtime event_time_ms date_of_birth orderdate last_login 注册时间"),
    ],
)
def test_which_names_are_a_dates(load, kind, names):
    header = names.split()
    kinds = load(f"id,{','.join(header)}\n1{',1713974400' * len(header)}\n")["columns"]
    assert kinds == {"id": "id"} | dict.fromkeys(header, kind)


def test_a_phone_number_is_not_a_logs_date(load, refused):
    assert "--date-column" in refused("uid,phone\n1,2125550123\n", "--event", "e")
    load("id,order,paid\n1,1713974400,2024-03-01\n", "--event", "e")
    assert who("did(e, 2024-03-01)") == ["1"]


def test_a_version_is_not_a_date(load):
    assert load("id,app\n1,25.4.24\n")["columns"]["app"] == "choice"


def test_a_short_year_is_asked_about_with_both_readings(refused):
    assert "2024-04-25 or 2025-04-24" in refused("id,date\n1,25/04/24\n")
