"""Number columns, totals and masks."""

import random
from decimal import Decimal

import pytest

from tags.imports import disk_sort
from tags.models import Tag
from tags.users import records
from tests.helpers import count, tag, who
from tests.tags.imports.books import workbook


def column(*cells, name="n", between=";"):
    rows = "".join(f'{at}{between}"{cell}"\n' for at, cell in enumerate(cells, 1))
    return f"id{between}{name}\n{rows}"


def held(name="n"):
    return [
        {a.name: v for a, v in records.profile(user).attributes}.get(name) for user in who("ALL")
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,50", "7,5", "1.000"], ["1234.5", "7.5", "1000"]),
        (["1,234.50", "1,000", "12,34,567"], ["1234.5", "1000", "1234567"]),
        (["1 234,5", "1\u00a0234", "1'234,0"], ["1234.5", "1234", "1234"]),
        (["$5", "-$5.50", "$-2", "($1,200.00)"], ["5", "-5.5", "-2", "-1200"]),
        (["5,50 €", "EUR 3", "7-", "−0,25"], ["5.5", "3", "-7", "-0.25"]),
        (["１２", "¥3", "4元", "+5", ".5", "-0"], ["12", "3", "4", "5", "0.5", "0"]),
        (["1.5E+03", "2e-3", "N/A", "-", "null", "7"], ["1500", "0.002", None, None, None, "7"]),
        (["$-", " $ -   ", "#DIV/0!", "$  5"], ["0", "0", None, "5"]),
        (["5,-", "1.200,- €", "- €"], ["5", "1200", "0"]),
        (["-999999999999999999", "123456789012345.678"], None),
    ],
)
def test_spellings(load, blocks, cells, values):
    assert load(column(*cells))["columns"]["n"] == "number"
    assert held() == (values or cells)


@pytest.mark.parametrize("odd", ["01234", "+8613800138000", "12E45", "1" * 19, "1,2,3", "1%2"])
def test_what_is_not_a_number(load, odd):
    assert load(column(5, 6, odd))["columns"]["n"] == "choice"


def test_a_column_of_nearly_numbers_says_why_it_is_not(load):
    [note] = load(column(5, 6, "seven"))["notes"]
    assert "“seven” on line 4" in note


@pytest.mark.parametrize(("mark", "value"), [("point", "1234"), ("comma", "1.234")])
def test_an_unsettled_mark_is_asked_for(load, refused, mark, value):
    assert "--decimal" in refused(column(5, "1,234"))
    load(column(5, "1,234"), "--decimal", mark)
    assert held() == ["5", value]


def test_a_comma_file_has_decimal_points(load):
    load(column("1,234", "1.234", between=","))
    assert held() == ["1234", "1.234"]


def test_a_value_against_the_named_mark_is_a_bad_row(refused):
    assert "line 3" in refused(column("1,5", "2.5"), "--decimal", "comma")


def test_rounding_is_reported(load):
    notes = load(column("0.30000000000000004", "-0.9999999995", "$1", "$2.50000000000"))["notes"]
    assert held() == ["0.3", "-1", "1", "2.5"]
    assert "decimals: 2, such as “0.30000000000000004”" in notes[0]


def test_differing_rows_name_the_ways_out(refused):
    message = refused("id,n\n1,2.5\n1,2.50\n1,3\n")
    assert all(part in message for part in ("line 4", "--repeats last", "sum, min or max"))


@pytest.mark.parametrize(("kind", "fold"), [("sum", sum), ("min", min), ("max", max)])
def test_totals_agree_with_decimals(load, blocks, monkeypatch, kind, fold):
    monkeypatch.setattr(disk_sort, "STRIDE", 2)
    monkeypatch.setattr(disk_sort, "RANGE_ROWS", 20)
    draw, amounts = random.Random(1), {}
    rows = [
        (
            draw.choice([str(draw.randrange(9) * 500_000), f"u{draw.randrange(9)}"]),
            Decimal(draw.randrange(-(10**17), 10**17)).scaleb(-draw.choice([1, 9])),
        )
        for _ in range(80)
    ]
    for user, amount in rows:
        amounts.setdefault(user, []).append(amount)
    load("id,n\n" + "".join(f"{user},{n:f}\n" for user, n in rows), "--column", f"n={kind}")
    found = dict(zip(who("ALL"), map(Decimal, held()), strict=True))
    assert found == {user: fold(some) for user, some in amounts.items()}


def test_a_sum_too_large_is_refused(refused):
    assert "18 digits" in refused("id,n\n" + f"1,{'9' * 18}\n" * 20, "--column", "n=sum")


def test_a_column_that_no_longer_fits_points_to_converting(load, refused):
    load("id,level,kids\n1,5,1\n")
    assert "bitsift convert level choice" in refused("id,level\n1,high\n")
    assert "bitsift convert kids number" in refused("id,kids\n1,2\n")
    assert "bitsift convert level date" in refused("id,level\n1,5\n", "--column", "level=date")


def test_a_mask_sets_and_clears_a_group(load, refused):
    tag("b", 1, 3)
    flags = ["--column", "flags=mask:a,b,c"]
    load("id,flags\n1,5\n2,0x2\n3,\n", *flags)
    assert (who("only(a, c)"), who("b")) == (["1"], ["2", "3"])
    assert set(Tag.objects.values_list("group", flat=True)) == {"flags"}
    assert "from 0 to 7" in refused("id,flags\n1,8\n", *flags)
    assert "mask:" in refused("id,flags\n1,1\n", "--column", "flags=mask:a,A")
    assert count("ALL") == 3


def test_outside_semicolon_files_another_column_settles_the_mark(load, refused):
    assert "--decimal" in refused(workbook(S=[["id", "n"], [1, "1.200"]]))
    assert "--decimal" in refused("id;n;m\n1;1.200;7,5\n")
    load("id\tn\tm\n1\t1.200\t7,5\n")
    assert held() == ["1200"]


def test_a_spreadsheets_day_numbers_ask(load, refused):
    content = "id,signup\n1,45355\n"
    assert "format the column as dates" in refused(content, "--event", "e")
    assert "format them as dates" in refused(content)
    load(content, "--column", "signup=number")
    assert load(content)["columns"]["signup"] == "number"


def test_a_decimal_comma_in_a_comma_file(load, refused):
    assert "--decimal" in refused('id,n,m\n1,"1,250","7,5"\n')
    load(column("1,250", "7,5", between=","))
    assert held() == ["1.25", "7.5"]
