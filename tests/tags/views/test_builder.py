import re

import pytest

from tags.models import Target
from tests.helpers import give, tag

HTMX = {"HX-Request": "true"}


@pytest.fixture(autouse=True)
def users(store):
    tag("vip", 1, 2, 3)
    tag("paid", 3, 4)
    tag("lost", 5)
    give(1, city="Paris")
    give(2, city="Lyon")


def clicked(client, query, *edits):
    response = client.get("/builder/", {"q": query})
    for edit in edits:
        form = {"outline": response.context["outline"], "edit": edit}
        response = client.post("/builder/", form, headers=HTMX)
    return response


@pytest.mark.parametrize(
    ("query", "edits", "text"),
    [
        ("", ["add::vip", "add::paid", "negate:1:"], "vip AND NOT paid"),
        ("vip", ["add-group::", "add:1:paid", "add:1:lost"], "vip AND (paid OR lost)"),
        ("vip", ["add-group::"], "vip"),
        ("vip AND paid", ["mode::none"], "NOT (vip OR paid)"),
        ("vip AND paid", ["negate::"], "NOT (vip AND paid)"),
        ("vip AND paid AND lost", ["raise:2:", "remove:0:"], "lost AND paid"),
        ("city = Paris", ["add-value:0:Lyon"], "city IN (Paris, Lyon)"),
        ("city IN (Paris, Lyon)", ["remove-value:0:paris", "negate:0:"], "city != Lyon"),
    ],
)
def test_clicks_write_the_text_and_the_url(admin, query, edits, text):
    response = clicked(admin, query, *edits)
    assert response.context["text"] == text
    assert admin.get(response.context["url"]).context["count"] == response.context["count"]


def test_each_line_has_its_own_count_and_what_remains(admin):
    lines = clicked(admin, "vip AND NOT city = Paris AND lost AND paid").context["lines"].children
    found = [(line.count, line.remaining, line.empties) for line in lines]
    assert found == [(3, 3, False), (4, 2, False), (1, 0, True), (2, 0, False)]


def test_a_fault_keeps_what_was_typed_and_shows_no_count(admin):
    response = clicked(admin, "vip AND <b>")
    assert "Position 9" in response.text and "vip AND &lt;b&gt;</textarea>" in response.text
    assert 'id="count"' not in response.text


@pytest.mark.parametrize("edit", ["remove:7:", "negate:x:", "what", "mode::few", "add-value:0:x"])
def test_a_click_that_fits_nothing_is_refused(admin, edit):
    assert clicked(admin, "vip", edit).status_code == 400


def test_ids_page_both_ways(admin):
    tag("many", *range(1000, 1120))
    first = clicked(admin, "many").context["ids"]
    second = admin.get("/builder/", {"q": "many", "after": first.next}).context["ids"]
    back = admin.get("/builder/", {"q": "many", "before": second.previous}).context["ids"]
    assert second.ids == [str(n) for n in range(1050, 1100)] and back == first


def test_the_picker_stays_short_and_puts_the_closest_first(admin):
    names = [f"old vip {n}" for n in range(500)]
    Target.objects.bulk_create(Target(kind="tag", name=name, key=name) for name in names)
    found = admin.get("/builder/pick/", {"search": "VIP"}).text
    options = re.findall('value="add::(.*)"', found)
    assert (options[0], len(options)) == ("vip", 30) and "There are more" in found
    assert "city = Lyon" in admin.get("/builder/pick/", {"search": "ly"}).text
    assert "city IS SET" in admin.get("/builder/pick/", {"attribute": "city"}).text
    assert "Nothing has that name" in admin.get("/builder/pick/", {"search": "%"}).text


@pytest.mark.parametrize(
    ("query", "retyped", "edits", "text"),
    [
        ("vip AND paid AND lost", "", ["remove:0:", "negate:1:"], "NOT paid AND lost"),
        ("vip AND paid", "", ["remove:0:", "remove:0:", "negate:0:"], "paid"),
        ("vip AND (paid OR lost)", "", ["remove:1:", "add:1:vip"], "vip"),
        ("vip AND paid AND lost", "", ["raise:2:", "raise:2:"], "lost AND vip AND paid"),
        ("age IN (1, 2, 3)", "", ["unlist:0:0", "unlist:0:0", "unlist:0:1"], "age = 3"),
        ("age > 1", "", ["replace:0:age = 5", "negate:0:"], "age != 5"),
        ("vip AND paid", "lost AND vip AND paid", ["remove:0:"], "lost AND paid"),
        ("age > 1", "age > 10", ["negate:0:"], "NOT age > 10"),
        ("age > 1 AND age < 9", "age < 9", ["remove:0:"], "age < 9"),
        ("vip AND paid", "lost AND paid", ["remove:0:"], "lost AND paid"),
        ("vip OR paid", "(vip OR paid) AND lost", ["mode::none"], "NOT (vip OR paid) AND lost"),
    ],
)
def test_clicks_mean_the_lines_as_they_were_drawn(admin, query, retyped, edits, text):
    give(1, age=30)
    form = {"outline": clicked(admin, query).context["outline"], "edit": edits}
    form |= {"q": retyped, "retyped": "yes"} if retyped else {}
    assert admin.post("/builder/", form, headers=HTMX).context["text"] == text


@pytest.mark.parametrize("shape", ["{}", "atleast(500, {})"])
def test_a_thousand_conditions_are_counted_line_by_line(admin, shape):
    give(1, age=600)
    joiner = " AND " if shape == "{}" else ", "
    query = shape.format(joiner.join(f"age > {n}" for n in range(1000)))
    lines = admin.get("/builder/", {"q": query}).context["lines"].children
    matched = [n for n, line in enumerate(lines) if line.remaining]
    assert matched == list(range(600) if shape == "{}" else range(499, 1000))
