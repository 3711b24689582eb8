import html
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from tags.campaigns import snapshots
from tags.catalogue import suppression, targets
from tags.events import recording
from tags.models import Draw, Snapshot
from tags.segments import saved
from tags.store.catalogue import parse
from tags.users import records
from tests.helpers import ADMIN, count, give, tag, who

MARKUP = '<b id="x">&'


def query_of(url):
    return parse_qs(urlsplit(url).query)["q"][0]


@pytest.fixture
def shop(store):
    tag("vip", *range(100))
    tag("paid", *range(20, 120))
    tag("others", *range(120, 400))
    give(1, city="Paris")


def test_a_profile_row_adds_its_condition(shop, admin):
    editing = saved.put(ADMIN, "Best", "vip")
    [bar] = admin.get(f"/segments/{editing.pk}/profile/").context["over"]
    assert query_of(bar.url) == 'segment("Best") AND paid'
    shown = admin.get("/builder/profile/", {"q": "vip AND NOT others", "segment": editing.pk})
    [bar] = shown.context["over"]
    assert query_of(bar.url) == "vip AND NOT others AND paid" and "segment=" in bar.url
    assert [query_of(bar.url) for bar in admin.get("/builder/profile/").context["rows"]] == [
        "city = Paris",
        "city IS NOT SET",
    ]
    assert "no attribute" in admin.get("/builder/profile/?by=attribute:town").text
    assert admin.get("/builder/profile/?q=vap").status_code == 400


def test_overlap_keeps_what_was_typed_and_its_regions_open_in_the_builder(shop, admin):
    shown = admin.get("/builder/overlap/", {"q": "vip", "with": ["paid", "vip"], "add": "vap"})
    assert 'value="vap"' in shown.text and "nearest name" in shown.text
    areas = [(area.users, query_of(area.url)) for area in shown.context["areas"]]
    assert areas == [(20, "vip AND NOT paid"), (20, "paid AND NOT vip"), (80, "vip AND paid")]
    many = [f"city = c{n}" for n in range(8)]
    shown = admin.get("/builder/overlap/", {"q": "vip", "with": ["paid", *many]})
    assert "Up to 8" in shown.text and len(shown.context["pairs"]) == 8
    assert shown.context["pairs"][1][1][0].users == 80


def test_who_may_open_what(shop, signed_in):
    snapshot = snapshots.take(ADMIN, "May", parse("vip"), 10, 5).snapshot
    viewer, operator = signed_in("viewer"), signed_in("operator")
    for path in ("/builder/profile/", "/builder/overlap/", snapshot.get_absolute_url()):
        text = viewer.get(path).text
        assert "users" in text and "/why/" not in text and "/builder/snapshot/" not in text
    for path in ("/builder/why/?id=1", "/builder/snapshot/"):
        assert (viewer.get(path).status_code, operator.get(path).status_code) == (403, 200)
    assert "Export the" not in operator.get(snapshot.get_absolute_url()).text


def test_names_stay_text(shop, admin):
    records.edit(ADMIN, [records.Edit(MARKUP, [MARKUP, "vip"], attributes={MARKUP: MARKUP})])
    tag(MARKUP, *range(50))
    recording.record(ADMIN, MARKUP, [recording.Occurrence("1")])
    quoted = '"<b id=\\"x\\">&"'
    segment = saved.put(ADMIN, MARKUP, f"vip AND {quoted} IS SET OR vip")
    snapshot = snapshots.take(ADMIN, MARKUP, parse(quoted), 5, 5).snapshot
    pages = {
        f"/segments/{segment.pk}/profile/": {"by": f"attribute:{MARKUP}"},
        f"/segments/{segment.pk}/overlap/": {"with": quoted, "add": MARKUP},
        f"/segments/{segment.pk}/why/": {"id": MARKUP},
        "/segments/snapshots/": {},
        snapshot.get_absolute_url(): {"outcome": MARKUP},
    }
    for path, parameters in pages.items():
        text = admin.get(path, parameters).text
        assert "<b id" not in text and html.escape(MARKUP) in text, path


def test_a_bad_id_is_refused_beside_its_field(shop, admin):
    shown = admin.get("/builder/why/", {"q": "vip", "id": "x" * 300})
    assert shown.context["error"] and f'value="{"x" * 300}"' in shown.text


def test_taking_renaming_and_deleting_a_snapshot(shop, admin):
    tag("out", 1, 2)
    suppression.mark(ADMIN, targets.named("tag", "out"), True)
    url, fields = "/builder/snapshot/?q=vip", {"name": "May", "holdout": "８", "seed": "7"}
    assert "98 users" in admin.get(url).text and "2 more are suppressed" in admin.get(url).text
    for size, words in {"1,000": "98 to draw from", "1.5": "not a whole", "-1": "not a"}.items():
        text = admin.post(url, fields | {"size": size}).text
        assert words in text and f'value="{size}"' in text and 'value="May"' in text
    assert not Snapshot.objects.exists()

    page = admin.post(url, fields).url
    draw = Draw.objects.get()
    assert (count("snapshot(May)"), count("holdout(May)"), draw.seed) == (90, 8, 7)
    assert "already" in admin.post(url, fields).text
    assert admin.post(f"/catalogue/{draw.pk}/describe/", {"name": "June"}).url == page
    assert "June" in admin.get("/segments/snapshots/").text
    assert admin.post(f"/catalogue/{draw.pk}/delete/").url == "/segments/snapshots/"
    assert admin.get(page).status_code == 404


@pytest.mark.parametrize(
    ("hits", "held_hits", "words"),
    [
        (100, 20, "did this more than the holdout. About 60 more"),
        (20, 60, "did this less than the holdout. About 100 fewer"),
        (42, 20, "No clear difference"),
        (0, 0, "Nobody in either group"),
    ],
)
def test_an_outcome_is_put_in_words(shop, admin, hits, held_hits, words):
    page = snapshots.take(ADMIN, "May", parse("ALL"), 200, 100).snapshot.get_absolute_url()
    buyers = [*who("snapshot(May)")[:hits], *who("holdout(May)")[:held_hits], "stranger"]
    recording.record(ADMIN, "purchase", [recording.Occurrence(user) for user in buyers])
    [(_, outcome)] = admin.get(page).context["offers"]
    text = re.sub("<.*?>", "", admin.get(page, {"outcome": outcome}).text)
    assert words in text and f"{hits / 2:.2f}%" in text and f"{held_hits} of 100" in text
    assert "nearest name" in admin.get(page, {"outcome": "did(purchse)"}).text


def test_the_builder_offers_and_shows_snapshots(shop, admin):
    snapshots.take(ADMIN, "May", parse("vip"), 10, 5)
    snapshots.take(ADMIN, "Mayday", parse("vip"))
    offered = re.findall('value="add::(.*?)"', admin.get("/builder/pick/?search=may").text)
    assert list(map(html.unescape, offered)) == [
        'snapshot("May")',
        'holdout("May")',
        'snapshot("Mayday")',
    ]
    text = admin.get("/builder/", {"q": "snapshot(Mayday) AND NOT holdout(May)"}).text
    assert "In snapshot" in text and "In the holdout of" in text
