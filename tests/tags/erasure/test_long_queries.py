from tags.erasure import erasing, finishing
from tags.exports import taking
from tags.models import Export
from tags.query import parser
from tags.store.catalogue import parse
from tests.helpers import ADMIN, give, who


def test_a_query_that_was_recorded_past_the_length_limit(monkeypatch):
    give("gone", login="gone")
    text = "login IN (gone,b,c,d,e,f)"
    monkeypatch.setattr(parser, "MAX_LENGTH", len(text))
    taking.record_page(ADMIN, parse(text), 1, continued=False)
    erasing.erase(ADMIN, ["gone"])
    assert (who("ALL"), finishing.unfinished()) == ([], [])
    assert Export.objects.get().query == 'login IN ("…", b, c, d, e, f)'
