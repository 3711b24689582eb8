"""A type needs only its module and its entry in the table to work everywhere."""

import html

import pytest
from django.core.management import CommandError

from core.errors import Refusal
from tags.attribute_types import TYPES
from tags.attribute_types.choice import ChoiceType
from tags.catalogue import targets
from tags.models import Attribute
from tags.users import records
from tests.helpers import ADMIN, bitsift, give, who
from tests.tags.attribute_types.duration import DURATION

ROWS = "user_id,wait\n1,0:45\n2,01:30\n3,12:00\n4,\n"


@pytest.fixture
def load(store, tmp_path):
    def run(text, *flags):
        (tmp_path / "users.csv").write_text(text)
        return bitsift("import", tmp_path / "users.csv", *flags)

    return run


@pytest.fixture
def wait(load, monkeypatch):
    monkeypatch.setitem(TYPES, DURATION.name, DURATION)
    load(ROWS, "--column", "wait=duration")
    return Attribute.objects.get(key="wait")


def values_of(user_id):
    return {attribute.name: value for attribute, value in records.profile(user_id).attributes}


def test_it_needs_no_migration(wait):
    assert wait.holds == "duration"
    assert "No changes" in bitsift("makemigrations", "--check", "--dry-run")


def test_it_is_imported(wait, load):
    assert [values_of(user) for user in "124"] == [{"wait": "0:45"}, {"wait": "1:30"}, {}]
    load("user_id,wait\n4,2:00\n4,02:00\n")  # The attribute says how its column is read.
    assert values_of("4") == {"wait": "2:00"}
    with pytest.raises(CommandError, match="line 3: “soon” is not a duration"):
        load("user_id,wait\n1,1:00\n2,soon\n")
    with pytest.raises(CommandError, match="has “2:00”, and the same user has “1:00”"):
        load("user_id,wait\n1,1:00\n1,2:00\n")
    bitsift("verify")


def test_it_is_queried(wait, engine):
    assert who('wait >= "1:30"') == ["2", "3"]
    assert who('wait IN ("0:45", "12:00")') == ["1", "3"]
    assert who('wait BETWEEN "0:46" AND "11:59"') == ["2"]
    assert who("NOT wait IS SET") == ["4"]
    with pytest.raises(Refusal, match="“90” is not a duration"):
        who("wait > 90")


def test_it_is_edited(wait, api, admin):
    api.ok("POST", "/users", {"users": [{"id": "1", "attributes": {"wait": "03:05"}}]})
    assert api.ok("GET", "/users/1")["attributes"] == {"wait": "3:05"}
    bad = {"users": [{"id": "1", "attributes": {"wait": 5}}]}
    assert "“5” is not a duration" in api.refused(400, "POST", "/users", bad)

    admin.post("/users/?id=2", {"set_value": wait.pk, "value": "0:10"})
    asked = admin.post("/users/?id=2", {"attribute": "nap", "value": "0:20"})
    assert '<option value="duration" selected>Duration' in asked.text
    admin.post("/users/?id=2", {"attribute": "nap", "value": "0:20", "holds": "duration"})
    assert values_of("2") == {"wait": "0:10", "nap": "0:20"}
    assert who('nap < "1:00"') == ["2"]


def test_it_is_shown(wait, admin):
    def page(url, **asked):
        return html.unescape(admin.get(url, asked).text)

    query = 'wait >= "1:30"'
    assert 'value="1:30"' in page("/users/", id="2")
    assert "Duration" in page("/attributes/")
    assert "<dt>Highest</dt><dd>12:00</dd>" in page(wait.get_absolute_url())
    assert 'value="1:30"' in page("/builder/", q=query)
    assert 'wait >= "0:00"' in page("/builder/pick/")
    assert "0:00 to 0:49" in page("/builder/profile/", q="ALL", by="attribute:wait")
    assert "0:45" in page("/builder/why/", q=query, id="1")


def test_it_is_exported(wait, tmp_path):
    bitsift("export", "ALL", "--column", "wait", "--output", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == ROWS.replace("01:30", "1:30")


def test_it_is_converted_both_ways_and_segments_follow(wait, api):
    api.ok("PUT", "/segments/long", {"query": 'wait > "1:00"'})
    change = bitsift("convert", "wait", "number")
    assert (values_of("2"), who("segment(long)")) == ({"wait": "90"}, ["2", "3"])
    bitsift("undo", change.strip())
    give(1, lunch="00:30")
    bitsift("convert", "lunch", "duration")
    assert values_of("1") == {"wait": "0:45", "lunch": "0:30"}


def test_a_type_may_list_its_values(load, monkeypatch):
    class Country(ChoiceType):
        name = label = "country"

        def read(self, text):
            return text.upper()

    monkeypatch.setitem(TYPES, Country.name, Country())
    load("user_id,home\n1,fr\n2,de\n", "--column", "home=country")
    records.edit(ADMIN, [records.Edit("3", attributes={"home": "it"})])
    assert targets.named("attribute", "home").holds == "country"
    assert (values_of("3"), who("home = FR")) == ({"home": "IT"}, ["1"])
