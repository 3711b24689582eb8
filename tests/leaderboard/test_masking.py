"""What the viewer role, and an app, get of users' IDs."""

import html
import re

import pytest

from leaderboard import actions, rooms
from leaderboard.masking import masked_name
from tags.campaigns import snapshots
from tags.segments import saved
from tags.store.catalogue import parse
from tests.helpers import ADMIN, give, tag
from tests.leaderboard.helpers import gift, leave, send

PHONE, MAIL, PLAIN, CHEAT, GONE = IDS = (
    "13800138000",
    "ada.byron@example.com",
    "90817263",
    "cheater-77",
    "left-early",
)


@pytest.fixture
def room(store):
    send(
        gift(1, PHONE, 50, name="User 138-0013-8000"),
        gift(2, MAIL, 40, name="Ada"),
        gift(3, PLAIN, 30),
        gift(4, CHEAT, 99, name="Adam"),
        gift(5, GONE, 10, name="Adaline"),
        leave(GONE, 1),
    )
    actions.set_hidden(ADMIN, rooms.named("r"), CHEAT, True)
    tag("vip", *IDS)
    return rooms.named("r")


@pytest.mark.parametrize(
    ("user_id", "name", "shown"),
    [
        (PHONE, PHONE, "13•••00"),
        (PHONE, f"用户{PHONE}", "用户13•••00"),
        (PHONE, "+86 138 0013 8000", "13•••00"),
        (PHONE, "１３８００１３８０００", "13•••00"),
        (PHONE, "13800\u200b138000", "13•••00"),
        (PHONE, "1380013800x", "13•••00"),
        (f"+86{PHONE}", PHONE, "+8•••00"),
        (MAIL, MAIL.upper(), "ad•••om"),
        (MAIL, "Ada.Byron", "ad•••om"),
        ("k" + "xy" * 100, "k" + "xy" * 49, "kx•••xy"),
        ("000071", "Guest 71", "0•••71"),
        ("42", "user42", "•••2"),
        ("ann", "ANN", "•••n"),
        ("--", "--", "•••-"),
        (PHONE, "Fan 8000", "Fan 8000"),
        (PHONE, "", ""),
        (MAIL, "Ada Byron", "Ada Byron"),
        ("alice@example.com", "Alice", "Alice"),
        ("42", "Born 1942", "Born 1942"),
        ("ann", "Joanna", "Joanna"),
        ("0", "🎉", "🎉"),
    ],
)
def test_a_name_that_gives_the_id_away_is_masked(user_id, name, shown):
    assert masked_name(name, user_id) == shown


def test_a_viewers_token_gets_masks_and_no_filter(engine, room, api_as):
    viewer = api_as("viewer")
    masks = [("13•••00", "13•••00"), ("ad•••om", "Ada"), ("90•••63", None)]
    board = viewer.ok("GET", "/rooms/r/board")["entries"]
    assert [(entry["user"], entry["name"]) for entry in board] == masks
    assert viewer.ok("GET", f"/rooms/r/users/{PLAIN}")["around"] == board
    for query in ("ALL", "vip", "unknown", ""):
        assert "may not filter" in viewer.refused(403, "GET", f"/rooms/r/board?query={query}")


def test_a_viewers_token_cannot_tell_who_is_a_user_or_hidden(room, api_as):
    tag("vip", "elsewhere")
    viewer = api_as("viewer")
    answers = [viewer.ok("GET", f"/rooms/r/users/{id}") for id in ("elsewhere", "nobody", CHEAT)]
    assert answers == [{"rank": None, "contribution": 0, "online": False, "around": []}] * 3


@pytest.mark.parametrize("role", ["app", "operator"])
def test_other_tokens_get_ids_and_filters(room, api_as, role):
    entries = api_as(role).ok("GET", "/rooms/r/board?query=vip")["entries"]
    assert [entry["user"] for entry in entries] == [PHONE, MAIL, PLAIN]


def test_an_address_is_found_and_hidden_in_any_case(room, api, admin):
    assert api.ok("GET", f"/rooms/r/users/{MAIL.upper()}")["rank"] == 2
    assert "10 behind rank 1" in admin.get(room.get_absolute_url(), {"find": MAIL.upper()}).text
    assert api.ok("PATCH", f"/rooms/r/users/{MAIL.upper()}", {"hidden": True})["rank"] is None


def test_asking_again_for_a_screen_link_keeps_it(room, admin):
    links = {admin.post(f"{room.get_absolute_url()}share/").context["link"] for _ in range(2)}
    assert len(links) == 1


def test_a_viewer_cannot_filter_the_page_or_get_an_operators_drawing(room, signed_in):
    url, operator, viewer = room.get_absolute_url(), signed_in("operator"), signed_in("viewer")
    for path in (url, f"{url}news/"):
        assert PHONE in operator.get(path, {"q": "vip"}).text
        assert viewer.get(path, {"q": "vip"}).status_code == 403
        assert PHONE in operator.get(path).text
        assert PHONE not in viewer.get(path).text
    assert 'name="q"' not in viewer.get(url).text


def test_a_viewer_finds_only_by_what_is_shown(room, signed_in):
    viewer = signed_in("viewer")

    def find(text):
        return viewer.get(room.get_absolute_url(), {"find": text}, follow=True)

    assert "Nobody with the ID or name" in find("138-0013").text
    assert "Nobody with the ID or name" in find(CHEAT).text
    assert [each.user_id for each, _ in find("ada").context["namesakes"]] == ["ad•••om", "le•••ly"]
    one = find("adaline")
    assert "Offline, so ranked only" in one.text
    assert GONE not in one.text + str(one.redirect_chain)


def test_no_page_that_a_viewer_can_reach_has_an_id(room, signed_in, api):
    give(PHONE, city="Paris", spend=5)
    api.ok("POST", "/events/login", {"events": [{"user": id} for id in IDS]})
    saved.save(ADMIN, "Best", "vip")
    snapshots.take(ADMIN, "Push", parse("vip"), 2, 1, 1)
    viewer, seen = signed_in("viewer"), {}
    waiting = ["/", "/search/?find=1380", "/builder/?q=vip&after=1", f"/rooms/{room.pk}/?find=a"]
    while waiting:
        path, _, query = waiting.pop().partition("?")
        shape = (path, *sorted(re.findall(r"(\w+)=", query)), "standing" in query and query)
        if shape in seen:
            continue
        seen[shape] = text = viewer.get(f"{path}?{query}", follow=True).text
        assert not [id for id in (*IDS, "ada.byron", "0013-8000") if id in text], (path, query)
        for link in map(html.unescape, re.findall(r'(?:href|hx-get)="([/?][^"#]*)', text)):
            if not link.startswith(("/static/", "/api/")):
                waiting.append(path + link if link.startswith("?") else link)
    assert sum("Viewer found" in text for text in seen.values()) >= 4
    assert {"/tags/", "/segments/snapshots/", "/activity/"} <= {shape[0] for shape in seen}
