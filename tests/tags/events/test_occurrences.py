import pytest

from tags.events import recording
from tags.models import Identifier
from tags.store import ids
from tests.helpers import ADMIN, bitsift, tag, who

WRITES = {
    "event": lambda user: recording.record(ADMIN, "login", [recording.Occurrence(user)]),
    "tag": lambda user: tag("paid", user),
}


@pytest.mark.parametrize("write", WRITES)
def test_an_id_erased_during_a_write_is_not_stored_again(store, monkeypatch, write):
    tag("vip", "gone@x.org", 2)

    def erase_first(*arguments, **options):
        monkeypatch.setattr(ids, "assign", assign)
        bitsift("erase", "gone@x.org")
        return assign(*arguments, **options)

    assign = ids.assign
    monkeypatch.setattr(ids, "assign", erase_first)
    WRITES[write]("gone@x.org")
    assert (who("ALL"), Identifier.objects.count()) == (["2"], 0)
