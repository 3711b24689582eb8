import re
from html import unescape
from urllib.parse import parse_qs

import pytest

from tags.models import Event
from tags.users import records
from tags.views import reports
from tests.helpers import count, give, tag, who

SEEN = {1: ["2023-12-31", "2024-02-28", "2024-02-29", "2024-03-01"], 2: ["2024-02-28"]}


@pytest.fixture
def url(api):
    events = [{"user": user, "at": f"{day}T12:00"} for user, on in SEEN.items() for day in on]
    api.ok("POST", "/events/login", {"events": events})
    tag("vip", 1, 3)
    api.ok("PUT", "/segments/Best", {"query": "vip"})
    return Event.objects.get().get_absolute_url()


def linked(response):
    """Each query that a plain figure links to, with that figure."""
    links = re.findall(r'href="/builder/\?([^"]+)"[^>]*>(?:\w+: )?(\d+)<', response.text)
    return [(parse_qs(unescape(link))["q"][0], int(shown)) for link, shown in links]


def test_with_no_events_the_page_says_what_to_do(admin):
    assert "Import a log" in admin.get("/activity/").text


def test_an_old_log_opens_on_its_data_and_says_that_it_ends(url, signed_in):
    viewer = signed_in("viewer")
    assert "2024-03-01" in viewer.get("/activity/").text
    response = viewer.get(url)
    assert "There is no data after 2024-03-01" in response.text
    assert ("did(login, 2024-02-28)", 2) in linked(response)
    assert "Credit a day" not in response.text
    assert viewer.post(f"{url}credit/", {"day": "2024-01-01", "q": "ALL"}).status_code == 403
    assert viewer.post(f"{url}credit/user/?id=1", {"day": "2024-01-01"}).status_code == 403


@pytest.mark.parametrize("by", ["day", "week", "month"])
def test_each_figure_opens_as_many_users_as_it_shows(url, admin, by):
    for view in reports.VIEWS:
        asked = {"view": view, "by": by, "segment": "Best", "q": "vip OR NOT vip"}
        figures = linked(admin.get(url, asked))
        assert figures and all(count(query) == shown <= 1 for query, shown in figures)


def test_bad_input_is_explained_and_kept(url, admin):
    for asked, words in [
        ({"q": "<b>vipp"}, 'value="&lt;b&gt;vipp"'),
        ({"segment": "Bes"}, "“Bes”"),
        ({"from": "soon"}, "is not a date"),
        ({"from": "2024-03-02", "to": "2024-03-01", "view": "streaks"}, "Swap"),
        ({"from": "1950-01-01"}, "1,000 periods"),
        ({"to": "0001-01-01"}, "between 1900 and 2199"),
    ]:
        text = admin.get(url, asked).text
        assert words in text and 'class="error"' in text


def test_a_range_without_data_shows_zeros(url, admin):
    for view in reports.VIEWS:
        response = admin.get(url, {"view": view, "from": "2020-01-01", "to": "2020-01-01"})
        assert response.status_code == 200 and 'class="error"' not in response.text


def test_crediting_an_audience_says_first_whom_it_touches(url, admin):
    form = {"day": "2024-02-29", "segment": "Best"}
    asked = admin.post(f"{url}credit/", form)
    assert asked.context["impact"][:2] == (1, 1) and who("did(login, 2024-02-29)") == ["1"]
    assert admin.post(f"{url}credit/", form | {"confirm": 1}).url == url
    assert who("did(login, 2024-02-29)") == ["1", "3"]


def test_a_credit_needs_an_audience_and_a_day_that_has_come(url, admin):
    assert "write ALL" in admin.post(f"{url}credit/", {"day": "2024-02-29", "confirm": 1}).text
    assert "not come yet" in admin.post(f"{url}credit/", {"day": "2199-01-01", "q": "ALL"}).text
    assert "no user" in admin.post(f"{url}credit/user/?id=9", {"day": "2024-02-29"}).text
    assert count("did(login)") == 2


def test_a_calendar_has_the_users_days_of_one_year(url, admin):
    def done(response):
        return re.findall(r'class="done"><title>(.+?)<', response.text)

    assert done(admin.get("/users/?id=1")) == SEEN[1][1:]
    assert done(admin.get("/users/?id=1&year=2023")) == SEEN[1][:1]
    credited = admin.post(f"{url}credit/user/?id=1", {"day": "2024-02-27"}, follow=True)
    assert done(credited) == ["2024-02-27", *SEEN[1][1:]]
    assert "Longest streak</dt><dd>4<" in credited.text


def test_a_number_is_edited_on_the_users_page(admin):
    give(1, spend=5)
    assert "not a number" in admin.post("/users/?id=1", {"attribute": "spend", "value": "x"}).text
    admin.post("/users/?id=1", {"attribute": "spend", "value": "-0.25"})
    assert [value for _, value in records.profile("1").attributes] == ["-0.25"]


def test_an_event_is_renamed_and_deleted_like_a_tag(url, admin):
    pk = Event.objects.get().pk
    assert admin.post(f"/catalogue/{pk}/describe/", {"name": "<i>visit"}).url == url
    assert "<i>visit" not in admin.get(url).text and count('did("<i>visit")') == 2
    assert admin.post(f"/catalogue/{pk}/delete/").url == "/activity/"
    assert admin.get(url).status_code == 404
