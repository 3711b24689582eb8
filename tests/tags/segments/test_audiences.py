from tags.models import Identifier
from tags.segments import audiences
from tags.store.catalogue import parse
from tests.helpers import count, tag


def test_an_empty_installation(engine):
    assert count("ALL") == count("NOT ALL") == 0
    assert audiences.check(parse("ALL"), []) == []


def test_an_unknown_id_is_in_no_audience_and_gets_no_position(engine):
    tag("vip", 1)
    tag("other", 2)
    asked = ["2", "1", "3", "ann", "2", "02"]
    assert audiences.check(parse("NOT vip"), asked) == [True, False, False, False, True, False]
    assert not Identifier.objects.exists()
