"""What cells mean, in the first file and in the next."""

import pytest

from tags.attribute_types.vocabulary import is_code_name
from tests.helpers import bitsift, give, tag, who
from tests.tags.imports.test_numbers import column, held


def kind(load, *cells, name="n"):
    return load(column(*cells, name=name), "--dry-run")["columns"][name]


def test_t_and_f_are_answers_where_both_occur_or_the_tag_exists(load, blocks):
    report = load("id,consent,sex\n1,t,f\n2,t,f\n3,f,F\n4,\\N,f\n")
    assert report["columns"] == {"id": "id", "consent": "tag", "sex": "choice"}
    load("id,consent\n5,t\n")
    load("id,consent\n1,F\n")
    assert who("consent") == ["2", "5"]


def test_a_choice_of_t_and_f_stays_one_until_it_is_converted(load):
    give(1, consent="t")
    load("id,consent\n2,f\n3,t\n")
    assert who("consent = f") == ["2"]
    bitsift("convert", "consent", "tag")
    assert who("consent") == ["1", "3"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["WAHR", "FALSCH"], "tag"),
        (["TRUE", "FALSE", "NA"], "tag"),
        (["NO", "NA"], "choice"),
        (["yes", "no", "unknown"], "choice"),
        (["ja", "en"], "choice"),
        (["F"] * 19 + ["M"], "choice"),
        (["NULL", "\\N"], "skip"),
        (["/  /", "  /  /    "], "skip"),
    ],
)
def test_words_that_may_be_answers(load, cells, expected):
    assert kind(load, *cells) == expected


@pytest.mark.parametrize("null", ["NULL", "null", "\\N", "#N/A"])
def test_a_null_is_blank_in_any_column(load, refused, null):
    head, flags = "id,vip,plan,n,day,tags,bits\n", ["--column", "bits=mask:b"]
    load(f"{head}1,yes,gold,5,2024-03-01,a;{null},1\n2{f',{null}' * 6}\n", *flags)
    anything = "vip OR plan IS SET OR n IS SET OR day IS SET OR a OR b"
    assert who(anything) == ["1"]
    report = load(f"{head}1{f',{null}' * 6}\n", *flags, "--blank", "clear")
    assert {e["name"] for e in report["effects"]} == {"vip", "plan", "n", "day", "b"}
    assert who("vip OR plan IS SET OR n IS SET OR day IS SET OR b") == []
    assert "no event" in refused(f"id,what,day\n1,{null},2024-03-01\n", "--event-column", "what")


def test_na_and_none_are_values_of_a_choice(load):
    load("id,country,plan\n1,NA,None\n2,FR,gold\n")
    assert who('country = NA AND plan = "None"') == ["1"]


@pytest.mark.parametrize(
    ("good", "bad", "expected"),
    [
        (["yes", "no", "no"], "yse", "tag"),
        (["t", "f", "f"], "tt", "tag"),
        (["5", "7.5", "1200"], "12O0", "number"),
        (["1.5", "2.5", "3.5"], "2,5", "number"),
        (["2024-03-01", "2024-03-02", "2024-03-03"], "2024-02-30", "date"),
        (["25/03/2024", "26/03/2024", "27/03/2024"], "03/25/2024", "date"),
    ],
)
def test_one_mistake_in_ten_is_a_bad_row(load, refused, blocks, good, bad, expected):
    content = column(bad, *good * 3, "", "NULL")
    message = refused(content)
    assert "line 2" in message and bad in message
    report = load(content, "--skip-bad-rows")
    assert (report["columns"]["n"], report["rejected"]) == (expected, 1)


def test_more_mistakes_or_a_repeated_value_make_a_choice(load):
    assert kind(load, *["yes", "no"] * 4, "yse") == "choice"
    assert kind(load, *["Yes", "No"] * 98, *["No phone service"] * 3) == "choice"
    assert kind(load, *range(1500), *["on request"] * 20) == "text"
    rare = column(*["Yes", "No"] * 99, "yse", "yse")
    assert load(rare, "--skip-bad-rows")["rejected"] == 2


def test_many_different_mistakes_are_still_mistakes(load, monkeypatch):
    monkeypatch.setattr("tags.imports.columns.cells.MAX_TRACKED", 3)
    report = load(column(*range(90), *(f"x{n}" for n in range(10))), "--skip-bad-rows")
    assert (report["columns"]["n"], report["rejected"]) == ("number", 10)


def test_a_rare_two_makes_counts_and_a_wrong_day_stays_a_mistake(load, refused):
    assert kind(load, *[0, 1] * 10, 2) == "number"
    assert "20241301" in refused(column(*[20240301] * 9, 20241301, name="signup_date"))


def test_a_column_written_in_two_ways_asks(refused):
    content = column("25/03/2024", "26/03/2024", "03/27/2024", "03/04/2024")
    assert "--date-order" in refused(content, "--skip-bad-rows")
    assert "--decimal" in refused(column("1.5", "2.5", "3,5", "1,200", between=","))


@pytest.mark.parametrize(
    "name",
    [
        *("zip", "ZIP Code", "zip5", "billingPostcode", "postal_code", "PLZ", "code_postal", "CEP"),
        *("Código Postal", "邮编", "郵便番号", "индекс", "phone", "Phone 1 - Value", "phone_home"),
        *("mobileNumber", "tel", "Téléphone", "Telefonnummer", "手机号", "联系电话", "전화번호"),
    ],
)
def test_names_of_codes(name):
    assert is_code_name(name)


@pytest.mark.parametrize(
    "name", ["phone_calls", "sessions_mobile", "hotel", "market_cap", "zip_count", "iPhone"]
)
def test_names_of_amounts(name):
    assert not is_code_name(name)


def test_a_code_keeps_its_zero_in_the_next_file(load):
    rows = "".join(f"{n},{10_000 + n}\n" for n in range(1200))
    assert load(f"id,zip\n{rows}")["columns"]["zip"] == "text"
    load('id,zip\na,02134\nb,\'02134\nc,="02134"\nd,10001.0\n')
    assert (who('zip = "02134"'), who('zip = "10001"')) == (["a", "b", "c"], ["1", "d"])
    assert kind(load, 1, 0, name="phone") == "tag"


@pytest.mark.parametrize("cell", ["02134", "+4930123456"])
def test_a_code_that_is_stored_as_a_number_is_converted_first(load, refused, cell):
    rows = "".join(f"{n},{10_000 + n}\n" for n in range(1200))
    load(f"id,phone\n{rows}", "--column", "phone=number")
    assert "bitsift convert phone text" in refused(f"id,phone\na,{cell}\n")
    bitsift("convert", "phone", "text")
    load(f"id,phone\na,{cell}\n")
    assert (who(f'phone = "{cell}"'), who('phone = "10001"')) == (["a"], ["1"])
    assert cell in bitsift("convert", "phone", "number", "--dry-run")


def test_percentages(load, blocks):
    load(column("45%", "7,5 %", "-1.200,5%", "(5%)", "0%", "１００％", "%3", "0,5", "1E+2%"))
    assert held() == ["0.45", "0.075", "-12.005", "-0.05", "0", "1", "0.03", "0.5", "1"]


def test_a_choice_of_percentages_can_be_converted(store):
    give(1, n="45%")
    bitsift("convert", "n", "number")
    assert held() == ["0.45"]


@pytest.mark.parametrize("written", ["1713996000000000", "1713996000000000000", "999993600000000"])
def test_unix_microseconds(load, written):
    load(f"id,event_timestamp\n1,{written}\n", "--event", "e")
    load(f"id,created_us\n1,{written}\n")
    day = "2001-09-09" if written[0] == "9" else "2024-04-24"
    assert who(f"did(e, {day}) AND created_us = {day}") == ["1"]


@pytest.mark.parametrize("empty", ["/  /", "  .  .    ", "__/__/____", "-  -", "/  /     :  :"])
def test_an_empty_date_mask_is_blank(load, empty):
    assert load(column("2024-03-01", empty, empty))["columns"]["n"] == "date"
    assert held() == ["2024-03-01", None, None]


def test_mixed_currencies_are_not_taken_for_one(load, refused):
    content = column("$1", "€2")
    assert "--column NAME=number" in refused(content)
    assert "mixes currencies" in refused(content, "--column", "n=sum")
    load(content, "--column", "n=number")
    assert held() == ["1", "2"]


def test_a_lone_point_before_three_digits_asks(refused):
    assert "--decimal" in refused("id\tn\n1\t1.234\n")


def test_a_missing_answer_changes_nothing(load):
    tag("vip", 1)
    load("id,vip\n1,NA\n")
    assert who("vip") == ["1"]
