from django.db import connection
from django.test.utils import CaptureQueriesContext

from tags.imports import id_resolver
from tests.helpers import bitsift, count, tag, who


def table(numbers):
    return "id,spend\n" + "".join(f"user{n}@example.org,{n}.5\n" for n in numbers)


def test_a_large_table_and_the_next_night(load, monkeypatch):
    monkeypatch.setattr(id_resolver, "RANGE_PAGES", 5)
    assert load(table(range(20_000)))["new_users"] == 20_000
    bitsift("erase", "user12345@example.org")
    tonight = table(range(20_400, 400, -1)).replace("user7", "User7")
    with CaptureQueriesContext(connection) as statements:
        preview = load(tonight, "--dry-run")
    assert len([each for each in statements if "tags_identifier" in each["sql"]]) < 60
    for report in (preview, load(tonight)):
        assert (report["new_users"], report["erased"]) == (401, 1)
    assert count("ALL") == 20_400
    assert who("spend = 777.5") == ["user777@example.org"]
    assert who("spend > 20400") == ["user20400@example.org"]


def test_lookalikes_count_once_in_accepted_and_rejected_rows(load, blocks):
    tag("old", "AB1", "ab2", "AB3")
    load("id,spend\nAB1,1\n")
    content = "id,spend\nab1,1\nab1,x\nAB2,x\nab3,2\nab3,2\nab4,x\nAB1,3\n"
    assert load(content, "--skip-bad-rows", "--lookalikes", "new")["lookalikes"] == 3


def test_the_erased_stay_out_of_a_file_shorter_or_longer_than_their_list(load):
    erased = ["ann", "Bo@x.org", "cy"]
    tag("old", *erased)
    bitsift("erase", *erased)
    assert load("id\nBO@x.org\n", "--tag", "t")["erased"] == 1
    assert load("id\nann\nbo@X.org\ncy\ndee\neve\n", "--tag", "t")["erased"] == 3
    assert who("ALL") == ["dee", "eve"]
