"""Reports and bills as their makers write them: wrapped cells, totals and remarks."""

import pytest

from tests.helpers import give, tag, who

BILL = """交易时间,用户标识,交易状态,金额,费率
`2024-03-01 10:00:00,`oUpF8a,`SUCCESS,`0.01,`0.60%
`2024-03-02 10:00:00,`oUpF8b,`SUCCESS,`12.50,`
"""


def test_a_payment_bill_is_a_log(load, blocks):
    content = BILL.replace("用户标识", "商户号,应用,用户标识").replace(",`oU", ",`1,`wx,`oU")
    flags = ("--event", "pay", "--id-column", "用户标识", "--column", "金额=sum")
    assert load(f"{content}总交易单数,总金额\n`2,`12.51\n", *flags)["rows"] == 2
    assert who("did(pay, 2024-03-02) AND 金额 = 12.5") == ["oUpF8b"]


@pytest.mark.parametrize("wrap", ["`{}", '="{}"', "\u200e{}\u200b"])
def test_values_are_unwrapped_as_ids_are(load, blocks, wrap):
    rows = [("1", "5", "2024-03-01", "yes", "007"), ("2", "", "2024-03-02", "no", "008")]
    lines = (",".join(map(wrap.format, row)) for row in rows)
    load("id,n,day,vip\u200b,code\n" + "\n".join(lines))
    assert who('n < 6 AND day < 2024-03-02 AND vip AND code = "007"') == who("n IS SET") == ["1"]


def test_a_value_that_only_looks_wrapped_stays(load):
    give(9, a='="x"', b="`y`", c="`z")
    load('id,a,b,c\n1,"\'=""x""",`y`,`z\n2,,,w\n')
    assert who('a = "=\\"x\\"" AND b = "`y`" AND c = "`z"') == ["1", "9"]


def test_a_text_file_of_formulas_is_a_list(load):
    load('="0123"\n="0456"\n', "--tag", "t", name="a.txt")
    assert who("t") == ["0123", "0456"]


@pytest.mark.parametrize("first", ["NULL", "\\N", "nan"])
def test_a_list_may_begin_with_a_missing_id(load, refused, first):
    content = f"{first}\n1001.0\n1002.0\n"
    assert "line 1: " in refused(content, "--tag", "t")
    assert load(content, "--tag", "t", "--skip-bad-rows")["rejected"] == 1
    assert who("t") == ["1001", "1002"]


@pytest.mark.parametrize(
    "ending",
    [
        *("Total Result,3", "TOTAL (all),3", "合計金額,3", "**Total**,3", "Total records: 2,"),
        "Total,3\n\nGenerated on 2024-03-01,\nConfidential: do not forward\n",
        "合计,3\n制表人：张三\n,3\n",
    ],
)
def test_totals_and_the_remarks_below_them_are_nobodys(load, blocks, ending):
    assert load(f"id,n\nann,1\nbob,2\n{ending}")["rows"] == 2
    assert who("ALL") == ["ann", "bob"]


def test_without_totals_a_last_row_is_no_remark(load, refused, blocks):
    load("id,n\nann,1\nBob Lee,\n")
    assert sorted(who("ALL")) == ["Bob Lee", "ann"]
    assert "line 3" in refused("id,n\nann,1\n,2\n")


@pytest.mark.parametrize(
    "rows", ["a@x.org,1\nTotal,1\nb@x.org,2", "ann,1\nSubtotal,1\nbob,2", "ann,1\n小计,1\nbob,2"]
)
def test_totals_among_the_rows_are_bad_rows(load, refused, blocks, rows):
    assert "line 3" in refused(f"id,n\n{rows}\n")
    assert load(f"id,n\n{rows}\n", "--skip-bad-rows")["new_users"] == 2


def test_a_remark_below_a_table_is_a_bad_row(load, refused, blocks):
    content = "id,n\n1.0,1\n2.0,2\n\nGenerated on 1 March\n制表人：张三,\n"
    assert "line 5" in refused(content)
    assert load(content, "--skip-bad-rows")["rejected"] == 2
    load("id,n\nAnn Lee,1\nBob van Dam,\n")
    assert who("ALL") == ["1", "2", "Ann Lee", "Bob van Dam"]


def test_a_rounded_phone_number_is_a_bad_row(refused):
    assert "line 3" in refused("id,phone\n1,13800138000\n2,1.38001E+10\n")


def test_a_lookalike_retires_nobody_unasked(load, refused):
    tag("old", "007")
    assert "--lookalikes" in refused("id\n7\n8\n9\n", "--retire-absent")
    load("id\n7\n8\n9\n", "--retire-absent", "--lookalikes", "same")
    assert who("old") == ["007"]


@pytest.mark.parametrize(
    ("content", "name", "advice"),
    [
        ("INSERT INTO `users` VALUES (1,'a'),(2,'b');\n", "a.sql", "CSV"),
        ("0    1001\n1    1002\n2    1003\nName: user_id, dtype: int64\n", "a.txt", "--format"),
        ("<div>\n1\n</div>\n", "a.xls", "XLSX"),
        ("<title>Users</title>\n1\n", "a.xls", "XLSX"),
    ],
)
def test_other_text_is_no_list_of_ids(refused, content, name, advice):
    assert advice in refused(content, "--tag", "t", name=name)


def test_many_phone_numbers_are_a_choice_only_when_asked(load):
    content = "id,phone\n" + "".join(f"{n},0{30_000_000 + n}\n" for n in range(1001))
    assert load(content, "--dry-run")["columns"]["phone"] == "text"
    assert load(content, "--column", "phone=choice")["columns"]["phone"] == "choice"
    load(content.replace("1000,", "last,"))
    assert who('phone = "030001000"') == ["1000", "last"]


def test_orders_with_an_id_of_their_own_are_offered_as_a_log(load, refused):
    def orders(*buyers):
        rows = (f"{9000 + n},{buyer}@x.org,2024-03-01\n" for n, buyer in enumerate(buyers))
        return "id,email,date\n" + "".join(rows)

    assert "--event" in refused(orders(*"abab"))
    assert load(orders(*"abc"), "--dry-run")["new_users"] == 3
    tag("buyer", "a@x.org", "b@x.org")
    assert "--event" in refused(orders(*"abc"))
    load(orders(*"abc"), "--id-column", "id")
    assert load(orders(*"abc"))["new_users"] == 0
