import pytest

from config.errors import Refusal
from tags import audiences
from tags.bitmaps.bits import SPAN
from tags.models import Identifier
from tags.store import blobs
from tags.store.catalogue import parse
from tests.helpers import count, tag

LISTED = [*map(str, (0, 9, 10, SPAN - 1, SPAN, 7 * SPAN, 2**32 - 1)), "0071", "ann"]


@pytest.mark.parametrize("limit", [1, 3, 4, 9, 10])
def test_pages_cover_the_audience_forwards_and_backwards(engine, limit):
    tag("vip", *reversed(LISTED))
    tag("other", 5, 3 * SPAN, "zoe")
    query = parse("vip")
    pages = [audiences.page(query, limit)]
    while pages[-1].next is not None:
        pages.append(audiences.page(query, limit, after=pages[-1].next))
    assert [page.ids for page in pages] == [LISTED[n : n + limit] for n in range(0, 9, limit)]
    back = [pages[-1]]
    while back[-1].previous is not None:
        back.append(audiences.page(query, limit, before=back[-1].previous))
    assert back[::-1] == pages


def test_a_deep_page_reads_only_its_own_chunks(store, monkeypatch):
    tag("vip", *(number * SPAN + offset for number in range(20) for offset in range(3)))
    loads, load = [], blobs.load
    monkeypatch.setattr(blobs, "load", lambda refs: loads.append(refs) or load(refs))
    assert audiences.page(parse("vip"), 1, after=15 * SPAN).ids == [str(15 * SPAN + 1)]
    assert len(loads) == 1


def test_an_empty_installation(engine):
    assert count("ALL") == count("NOT ALL") == 0
    assert audiences.page(parse("ALL"), 5) == audiences.IdPage([], None, None)
    assert audiences.check(parse("ALL"), []) == []


def test_an_unknown_id_is_in_no_audience_and_gets_no_position(engine):
    tag("vip", 1)
    tag("other", 2)
    asked = ["2", "1", "3", "ann", "2", "02"]
    assert audiences.check(parse("NOT vip"), asked) == [True, False, False, False, True, False]
    assert not Identifier.objects.exists()


@pytest.mark.parametrize("text", ["x", "-1", "1.5", "9" * 19, "٣"])
def test_what_is_no_cursor(text):
    with pytest.raises(Refusal, match="not a cursor"):
        audiences.read_cursor(text)
