import pytest

from tags.campaigns import snapshots
from tags.catalogue import conversions, tagging
from tags.erasure import requests
from tags.exports import create
from tags.formats import writable
from tags.history import undo
from tags.models import Attribute, Change, Definition, Draw, Export, Segment
from tags.segments import saved
from tags.store.catalogue import parse
from tests.helpers import ADMIN, give, who

GONE = "gone@example.com"


def export(query):
    return create.start(ADMIN, parse(query), writable()["csv"])


def everything():
    return str([list(m.objects.values()) for m in (Change, Definition, Draw, Export, Segment)])


@pytest.mark.parametrize("user", [GONE, "u_77", 'say "hi"\\', "987654"])
def test_no_stored_query_keeps_the_id(user):
    give(user, login=user)
    give("1", login="one")
    spelled = user.upper().replace("\\", "\\\\").replace('"', '\\"')
    query = f'login IN ("{spelled}", one)'
    export(query)
    snapshots.take(ADMIN, "s", parse(query))
    tagging.tag_audience(ADMIN, "t", parse(query))
    segment = saved.save(ADMIN, "both", query)
    saved.save(ADMIN, "both", f"{query} AND ALL", pk=segment.pk)
    saving = Change.objects.latest("pk").pk
    telling = max(user.upper().replace("@", '"').split('"'), key=len)
    assert telling in everything()

    requests.erase(ADMIN, [user])
    assert telling not in everything()
    assert Export.objects.get().query == 'login IN ("…", one)'
    undo.undo(ADMIN, saving)
    assert Segment.objects.get().query == "login = one"


@pytest.mark.parametrize(
    ("query", "after"),
    [
        (f'mail != "{GONE}"', ["1", "2"]),
        (f'mail = "{GONE}"', []),
        (f'NOT mail = "{GONE}"', ["1", "2"]),
    ],
)
def test_a_segment_finds_the_same_other_users(query, after):
    give(GONE, mail=GONE)
    give("1", mail="one@example.com")
    give("2", plan="gold")
    saved.save(ADMIN, "s", query)
    requests.erase(ADMIN, [GONE])
    assert who('segment("s")') == after and GONE not in everything()


def test_a_segment_keeps_a_value_that_others_still_have():
    give("1", referrer=GONE)
    saved.save(ADMIN, "s", f'referrer = "{GONE}"')
    export(f'referrer = "{GONE}"')
    requests.erase(ADMIN, [GONE])
    assert who('segment("s")') == ["1"] and GONE not in Export.objects.get().query


def test_a_number_that_merely_equals_the_id_stays():
    give("42", age=42, uid=42)
    give("1", age=42, uid=1)
    assert Attribute.objects.get(key="uid").holds == "number"
    query = "age = 42 OR uid >= 42 OR uid = 42"
    export(query)
    saved.save(ADMIN, "s", query)
    requests.erase(ADMIN, ["42"])
    assert Export.objects.get().query == 'age = 42 OR uid >= 42 OR uid = "…"'
    assert Segment.objects.get().query == "age = 42 OR uid >= 42 OR NOT ALL"


def test_a_conversion_keeps_no_id_and_can_still_be_undone():
    give("987654", login="x")
    give("987654", login="987654")
    give("1", login="1")
    saved.save(ADMIN, "s", "login IN (987654, 1)")
    _new, change = conversions.convert(ADMIN, Attribute.objects.get(), conversions.Wish("number"))
    requests.erase(ADMIN, ["987654"])
    assert "987654" not in everything()
    undo.undo(ADMIN, change)
    assert who('segment("s")') == ["1"]
