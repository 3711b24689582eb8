from tags.erasure import finish, requests
from tags.exports import create
from tags.models import Export
from tags.query import parser
from tags.store.catalogue import parse
from tests.helpers import ADMIN, give, who


def test_a_query_that_was_recorded_past_the_length_limit(monkeypatch):
    give("gone", login="gone")
    text = "login IN (gone,b,c,d,e,f)"
    monkeypatch.setattr(parser, "MAX_LENGTH", len(text))
    create.record_page(ADMIN, parse(text), [], 1, continued=False)
    requests.erase(ADMIN, ["gone"])
    assert (who("ALL"), finish.unfinished()) == ([], [])
    assert Export.objects.get().query == 'login IN ("…", b, c, d, e, f)'
