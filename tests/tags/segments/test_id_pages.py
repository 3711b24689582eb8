import pytest

from core.errors import Refusal
from tags.bitmaps.bits import SPAN
from tags.erasure import requests
from tags.segments import id_pages
from tags.store import blobs
from tags.store.catalogue import parse
from tests.helpers import ADMIN, tag
from tests.tags.scattered import mixed

LISTED = [*map(str, (0, 9, 10, SPAN - 1, SPAN, 7 * SPAN, 2**32 - 1)), "0071", "ann"]


def paged(text, limit):
    """The IDs of each page, which must be the same on the way back."""
    query = parse(text)
    pages = [id_pages.page(query, limit)]
    while pages[-1].next is not None:
        pages.append(id_pages.page(query, limit, after=pages[-1].next))
    back = [pages[-1]]
    while back[-1].previous is not None:
        back.append(id_pages.page(query, limit, before=back[-1].previous))
    assert back[::-1] == pages
    return [page.ids for page in pages]


@pytest.mark.parametrize("limit", [1, 3, 4, 9, 10])
def test_pages_cover_the_audience_forwards_and_backwards(engine, limit):
    tag("vip", *reversed(LISTED))
    tag("other", 5, 3 * SPAN, "zoe")
    assert paged("vip", limit) == [LISTED[n : n + limit] for n in range(0, 9, limit)]


def test_a_deep_page_reads_only_its_own_chunks(store, monkeypatch):
    tag("vip", *(number * SPAN + offset for number in range(8) for offset in range(3)))
    loads, load = [], blobs.load
    monkeypatch.setattr(blobs, "load", lambda refs: loads.append(refs) or load(refs))
    assert id_pages.page(parse("vip"), 1, after=5 * SPAN).ids == [str(5 * SPAN + 1)]
    assert len(loads) == 1


def test_an_empty_installation_has_an_empty_page(engine):
    assert id_pages.page(parse("ALL"), 5) == id_pages.IdPage([], None, None)


@pytest.mark.parametrize("text", ["x", "-1", "1.5", "9" * 19, "٣"])
def test_what_is_no_cursor(text):
    with pytest.raises(Refusal, match="not a cursor"):
        id_pages.read_cursor(text)


@pytest.mark.parametrize("limit", [1, 19, 95, 96])
def test_integers_ascend_wherever_they_are_kept(engine, limit):
    listed = mixed()
    tag("other", 7, 3_000_000_001, "ann")
    assert paged("t", limit) == [listed[n : n + limit] for n in range(0, len(listed), limit)]


def test_writes_between_pages_miss_and_repeat_nobody(store):
    listed = mixed()
    first = id_pages.page(parse("t"), 30)
    behind, ahead = int(listed[20]) + 1, int(listed[29]) + 1
    tag("t", behind, ahead, "ann")
    requests.erase(ADMIN, [listed[29], listed[50]])
    rest = id_pages.page(parse("t"), 100, after=first.next)
    assert first.ids == listed[:30]
    assert rest.ids == [str(ahead), *listed[30:50], *listed[51:], "ann"]
    assert id_pages.page(parse("t"), 3, before=rest.previous).ids == listed[26:29]


def test_the_api_and_the_builder_list_them_alike(api, admin):
    listed = mixed()
    first = api.ok("POST", "/members", {"query": "t", "limit": 50})
    second = api.ok("POST", "/members", {"query": "t", "cursor": first["next"]})
    assert (first, second["ids"]) == ({"ids": listed[:50], "next": listed[49]}, listed[50:])
    assert admin.get("/builder/", {"q": "t", "after": listed[49]}).context["ids"].ids == listed[50:]
