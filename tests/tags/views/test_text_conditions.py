"""Conditions on text in the builder, and a text attribute on the pages that list attributes."""

import html
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from tags.models import Attribute, Segment
from tags.segments import saved
from tests.helpers import ADMIN, declare, give, tag, who

HTMX = {"HX-Request": "true"}
_FIELDS = re.compile(
    r'<input[^>]* name="(c[0-9-]+\.[^"]+|outline)"[^>]* value="([^"]*)"'
    r'|<select name="([^"]+)".*?<option value="([^"]*)" selected'
    r'|<textarea class="typed" name="([^"]+)"[^>]*>\n([^<]*)'
)


@pytest.fixture(autouse=True)
def data(store):
    declare(email="text", name="text")
    give(1, email="Ann@example.com", name="Li, Ann", city="Paris")
    give(2, email="bo@example.org", name="Bo\nWu", city="Parma")
    tag("vip", 1, 3)


def act(client, response, edit="chosen::", **changed):
    """Post the controls as a browser would, with those of the first line changed."""
    found = (filter(None, groups) for groups in _FIELDS.findall(response.text))
    form = {next(field): html.unescape(next(field, "")) for field in found}
    form |= {f"c0.{name}": value for name, value in changed.items()}
    return client.post("/builder/", form | {"edit": edit}, headers=HTMX)


def opened(client, query):
    return client.get("/builder/", {"q": query})


def fault(response):
    return response.context["lines"].children[0].fault


@pytest.mark.parametrize(
    "query",
    [
        *('email = "ann@example.com"', 'email != "<b>"', "email IS NOT SET", "city IS SET"),
        *('name = "Li, Ann"', 'name = "Bo\nWu"', 'name IN ("Li, Ann", "\\"", a, A, " b\r")'),
        *('contains(name, " ann")', 'contains(name, "o\nw")', 'NOT starts(city, "par")'),
    ],
)
def test_the_controls_say_what_the_text_says(admin, query):
    shown = opened(admin, query)
    again = act(admin, shown)
    assert 'name="c0.test"' in shown.text and not fault(again)
    assert (again.context["text"], again.context["count"]) == (query, shown.context["count"])


@pytest.mark.parametrize(
    ("query", "changed", "text", "users"),
    [
        ("email IS SET", {"test": "ends", "text": ".ORG"}, 'ends(email, ".ORG")', 1),
        ("email IS NOT SET", {"test": "starts", "text": "a"}, 'NOT starts(email, "a")', 2),
        ("name = li", {"test": "contains"}, 'contains(name, "li")', 1),
        ("name = li", {"text": " li, ann\u200e"}, 'name = "li, ann"', 1),
        ("contains(name, li)", {"test": "in"}, "name = li", 0),
        ("name IN (a, b)", {"values": "li, ann\nx\n"}, 'name IN ("li, ann", x)', 1),
        ("name IN (a, b)", {"test": "set"}, "name IS SET", 2),
        ("city IS SET", {"test": "contains", "text": "ar"}, 'contains(city, "ar")', 2),
    ],
)
def test_controls_write_the_text(admin, query, changed, text, users):
    answer = act(admin, opened(admin, query), **changed)
    assert (answer.context["text"], answer.context["count"]) == (text, users)


def test_a_list_survives_a_look_at_other_comparisons(admin):
    shown = opened(admin, "name IN (a, b)")
    for test in ("contains", "=", "in"):
        shown = act(admin, shown, test=test)
    assert shown.context["text"] == "name IN (a, b)" and "2 values" in shown.text


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"test": "contains"}, "Enter the text"),
        ({"test": "starts", "text": " "}, "is empty"),
        ({"test": "=", "text": "a\0"}, "is not text"),
        ({"test": "=", "text": "a" * 100_000}, "100,000 characters"),
        ({"test": "in", "values": " ,\n"}, "Paste or type"),
        ({"test": "in", "values": "ann@example.com\n" * 6000}, "90,000 characters"),
        ({"test": "in", "values": "\n".join(map(str, range(14_000)))}, "90,000 characters"),
    ],
)
def test_a_fault_shows_no_count_and_can_be_mended(admin, changed, said):
    answer = act(admin, opened(admin, "email IS SET"), **changed)
    assert said in fault(answer) and 'id="count"' not in answer.text
    assert act(admin, answer, test="set").context["count"] == 2


def test_three_thousand_addresses_fit(admin):
    pasted = "\n".join([*(f"someone.{n}@example.com" for n in range(2999)), "BO@example.org"])
    answer = act(admin, opened(admin, "email IS SET"), "typed::", test="in", values=pasted)
    assert "3,000 values" in answer.text
    assert admin.get(answer.context["url"]).context["count"] == 1


def test_the_picker_offers_parts_of_choices_and_no_texts(admin):
    def offered(**asked):
        found = admin.get("/builder/pick/", asked).text
        return list(map(html.unescape, re.findall('value="add::(.*)"', found)))

    parts = [f'{word}(city, "ris")' for word in ("contains", "starts", "ends")]
    assert offered(attribute="city", search="ris") == ["city = Paris", *parts]
    assert offered(search="mail") == ["email IS SET"]
    assert offered(search="ann") == offered(attribute="email", search="ann") == []
    assert not admin.get("/suggest/", {"attribute": "email", "value": "a"}).text.strip()


def test_why_shows_the_users_text(admin):
    asked = {"q": 'ends(email, ".org") OR contains(city, ris)', "id": "1"}
    lines = admin.get("/builder/why/", asked).context["reasons"].lines[1:]
    said = [(line.passed, line.facts[0].value) for line in lines]
    assert said == [(False, "Ann@example.com"), (True, "Paris")]


def test_pages_count_who_has_a_text(admin):
    rows = admin.get("/attributes/").context["rows"]
    assert [(a.name, a.size, values) for a, values, _more in rows[1:]] == [
        ("email", 2, []),
        ("name", 2, []),
    ]
    page = admin.get(Attribute.objects.get(key="email").get_absolute_url())
    assert page.context["count"] == 2 and "Texts are not listed" in page.text
    assert admin.get("/builder/profile/", {"q": "vip"}).context["by"] == "attribute:city"
    split = admin.get("/builder/profile/", {"q": "ends(email, com) OR vip", "by": "attribute:name"})
    found = [(r.part.label, r.part.inside.hits, r.part.overall.hits) for r in split.context["rows"]]
    assert found == [("Any value", 1, 2), ("No value", 1, 1)]


def test_the_admin_lists_and_exports_segments_of_long_lists(admin):
    listed = ", ".join(f'"someone.{n}@example.com"' for n in range(2000))
    saved.put(ADMIN, "listed", f'email IN ({listed}, "bo@example.org")')
    saved.put(ADMIN, "anns", "contains(name, ann)")
    assert "someone.1999" not in admin.get("/admin/tags/segment/").text
    chosen = list(Segment.objects.values_list("pk", flat=True))
    form = {"action": "export_with_columns", "_selected_action": chosen}
    url = admin.post("/admin/tags/segment/", form).url
    assert who(parse_qs(urlsplit(url).query)["q"][0]) == ["1", "2"]


@pytest.mark.parametrize(
    ("attribute", "typed"), [("email", "Li, Ann <ann@example.com> "), ("name", "Li, Ann")]
)
def test_one_value_is_read_as_an_address_book_gives_it(admin, attribute, typed):
    assert act(admin, opened(admin, f'{attribute} = "x"'), text=typed).context["count"] == 1
