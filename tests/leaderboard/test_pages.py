import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from leaderboard import actions, masking, rooms
from leaderboard.models import Room, Standing
from leaderboard.views import drawings
from tags.segments import saved
from tests.helpers import ADMIN, tag, who
from tests.leaderboard.helpers import enter, gift, leave, order, send

HTMX = {"HX-Request": "true"}


def shown(response, part="viewer"):
    assert response.status_code == 200
    return re.findall(f'id="{part}-\\d+"[^>]*><bdi>(.*?)</bdi>', response.text)


def seen(response):
    return re.search('name="seen" value="(\\w+)"', response.text)[1]


def test_rooms_are_listed_busiest_first_with_finished_ones_apart(admin, clock):
    assert "No rooms yet" in admin.get("/rooms/").text
    for key, viewers in {"small": 1, "big": 2, "silent": 3, "old": 4, "over": 5}.items():
        send(*map(enter, range(viewers)), room=key)
    actions.set_timeout(ADMIN, rooms.named("silent"), 10)
    actions.set_finalised(ADMIN, rooms.named("over"), True)
    Room.objects.filter(key="old").update(last_event_at=timezone.now() - timedelta(days=2))
    clock(20)

    def keys(**parameters):
        return [room.key for room in admin.get("/rooms/", parameters).context["page"]]

    assert keys() == ["big", "small", "silent"]
    assert keys(finished=1) == ["over", "old"]
    assert keys(search="O") == ["over", "old"]


def test_the_board_pages_switches_and_filters(engine, admin):
    send(*(gift(n, n, 500 - n) for n in range(120)), leave(0, 1))
    tag("odd", *range(1, 120, 2))
    saved.save(ADMIN, "Even", "NOT odd")
    url = rooms.named("r").get_absolute_url()
    assert shown(admin.get(url)) == [str(n) for n in range(1, 101)]
    assert shown(admin.get(url, {"page": 2, "view": "all"})) == [str(n) for n in range(100, 120)]
    assert shown(admin.get(url, {"q": "segment(Even)"})) == [str(n) for n in range(2, 120, 2)]
    assert "does not reach this far" in admin.get(url, {"page": 999_999_999_999}).text
    assert len(shown(admin.get(url, {"page": "x", "view": "y"}))) == 100


def test_a_bad_filter_is_explained_and_kept(admin, room):
    text = admin.get(room.get_absolute_url(), {"q": "nope"}).text
    assert "There is no tag “nope”" in text
    assert 'name="q" value="nope"' in text


def test_finding_a_viewer(admin, room):
    send(enter("eve", 1, name="Annette"), enter("gone"), leave("gone", 1))

    def find(text):
        return admin.get(room.get_absolute_url(), {"find": text}, follow=True)

    assert shown(find("cy"), "near") == ["Ann A.", "bob", "cy", "dee", "Annette"]
    assert "10 behind rank 2" in find("cy").text
    assert "In the lead" in find("ann").text
    assert "Level with rank 4" in find("nette").text
    assert "Which one?" in find("Ann").text
    assert "Offline, so ranked only" in find("gone").text
    assert "Nobody with the ID or name" in find("x\0" * 300).text


def test_tags_are_for_those_who_may_see_users(signed_in, room):
    for size, name in enumerate(["rarest", "rare", "usual", "commonest"]):
        tag(name, "ann", *range(size))
    url = room.get_absolute_url()
    chips = re.findall('"chip">(\\w+)<', signed_in("operator").get(url).text)
    assert chips == ["rarest", "rare", "usual"]
    viewer = signed_in("viewer")
    for response in (viewer.get(url), viewer.get(f"{url}news/"), viewer.get(url, {"find": "ann"})):
        assert shown(response)
        assert "rare" not in response.text


def test_users_text_stays_text(admin):
    send(gift("<i>g", '<i>"&', 1, name="<i>n"), room="<i>r")
    room = Room.objects.get()
    url, viewer = room.get_absolute_url(), Standing.objects.get().pk
    actions.set_screen(ADMIN, room, True)
    screen = f"/screen/{Room.objects.get().screen_key}/"
    forms = [f"{url}viewers/{viewer}/{form}/" for form in ("gifts", "hide")]
    for path in ("/rooms/", "/history/", screen, f"{url}?find=<i>n", f"{url}tag/?q=<i>", *forms):
        text = admin.get(path, follow=True).text
        assert "&lt;i&gt;" in text
        assert "<i>" not in text


def test_an_unchanged_board_costs_an_empty_answer(admin, room):
    url = room.get_absolute_url()
    asking = {"seen": seen(admin.get(url))}
    send(enter("ann", 5))
    tag("unrelated", "stranger")
    response = admin.get(f"{url}news/", asking, headers=HTMX)
    assert (response.status_code, response.content) == (204, b"")
    tag("vip", "ann")
    assert "vip" in admin.get(f"{url}news/", asking, headers=HTMX).text
    send(gift("d", "dee", 99))
    assert shown(admin.get(f"{url}news/", asking, headers=HTMX))[0] == "dee"


def test_watchers_share_a_drawing_but_a_page_load_is_current(admin, room, monkeypatch):
    monkeypatch.setattr(drawings, "SHARED_SECONDS", 1)
    url = room.get_absolute_url()
    admin.get(url)
    send(gift("d", "dee", 99))
    with CaptureQueriesContext(connection) as queries:
        assert shown(admin.get(f"{url}news/"))[0] == "Ann A."
    assert not any("leaderboard" in query["sql"] for query in queries)
    assert shown(admin.get(url))[0] == "dee"
    send(gift("c2", "cy", 999))
    monkeypatch.setattr(drawings, "monotonic", lambda: 1)
    assert shown(admin.get(f"{url}news/"))[0] == "cy"


def test_operators_forms(admin, room):
    url, bob = room.get_absolute_url(), Standing.objects.get(user_id="bob").pk

    def post(form, **fields):
        assert admin.get(f"{url}{form}/", headers=HTMX).status_code == 200
        assert admin.post(f"{url}{form}/?view=all", fields).url == f"{url}?view=all"

    post(f"viewers/{bob}/gifts", gift="b1")
    assert order() == ["ann", "cy", "bob", "dee"]
    post(f"viewers/{bob}/hide")
    assert "Hidden from" in admin.get(url, {"find": "bob"}).text
    post("tag", tag="top", top="3")
    assert sorted(who("top")) == ["ann", "cy", "dee"]
    post("hidden", user="bob")
    assert "bob" in order()
    post("timeout", seconds="90")
    post("finalise")
    assert (rooms.named("r").timeout, "data-finalised" in admin.get(url).text) == (90, True)
    post("finalise", reopen="1")
    assert rooms.named("r").finalised_at is None


@pytest.mark.parametrize(
    ("form", "fields", "said"),
    [
        ("timeout", {"seconds": "soon"}, "whole number"),
        ("timeout", {"seconds": "99999999"}, "604,800"),
        ("tag", {"tag": "kept", "top": "0"}, "how many"),
        ("tag", {"tag": " ", "top": "7"}, "empty"),
    ],
)
def test_a_refused_form_keeps_what_was_typed(admin, room, form, fields, said):
    text = admin.post(f"{room.get_absolute_url()}{form}/", fields).text
    assert said in text
    assert all(f'value="{value}"' in text for value in fields.values())


def test_a_viewer_may_only_look(signed_in, room):
    client, url, one = signed_in("viewer"), room.get_absolute_url(), Standing.objects.first().pk
    forms = ["hidden", "finalise", "timeout", "tag", "export", "share", "play"]
    for form in (*forms, f"viewers/{one}/gifts", f"viewers/{one}/hide"):
        assert client.get(f"{url}{form}/").status_code == 403
        assert client.post(f"{url}{form}/").status_code == 403
    assert Client().get(f"{url}news/").status_code == 302
    assert client.get("/rooms/999999999999999999999/").status_code == 404


def test_the_big_screen_shows_names_or_masks_until_it_is_revoked(admin):
    key, ada, bo = "secret-room", "ada@example.com", "13800138000"
    send(gift(1, ada, 30, name="Ada"), gift(2, bo, 20, name=bo), enter("cheat"), room=key)
    tag("whale", ada)
    room, visitor = rooms.named(key), Client()
    actions.set_hidden(ADMIN, room, "cheat", True)
    share = f"{room.get_absolute_url()}share/"
    link = admin.post(share).context["link"]

    text = visitor.get(link, {"q": "whale", "find": ada}).text.replace("whale", "", 1)
    assert re.findall("<bdi>(.*?)</bdi>", text) == ["Ada", "13•••00"]
    assert not any(secret in text for secret in (key, ada, bo, "whale", "cheat", "/rooms/", "<nav"))
    assert visitor.get(link, {"top": 1}).text.count("<bdi>") == 1
    assert visitor.get(link, {"seen": seen(visitor.get(link))}, headers=HTMX).status_code == 204

    admin.post(share, {"revoke": "1"})
    assert visitor.get(link).status_code == visitor.get("/screen/%00/").status_code == 404
    assert visitor.get(link, headers=HTMX)["HX-Refresh"] == "true"
    assert admin.post(share).context["link"] != link


@pytest.mark.parametrize(
    ("user_id", "mask"), [("7", "•••"), ("71", "•••1"), ("12345", "1•••5"), ("x" * 99, "xx•••xx")]
)
def test_a_mask_hides_at_least_half(user_id, mask):
    assert masking.masked(user_id) == mask


def test_find_knows_hidden_viewers_any_case_and_when_it_stops(admin, signed_in, room):
    send(enter("e", name="ÉMILE"), *(enter(n, name=f"Fox {n}") for n in range(13)))
    actions.set_hidden(ADMIN, room, "ann", True)

    def find(client, text):
        return client.get(room.get_absolute_url(), {"find": text}, follow=True).text

    assert "Hidden from this room" in find(admin, "ann a")
    assert "“ann a” is on this board" in find(signed_in("viewer"), "ann a")
    assert "<h2><bdi>ÉMILE" in find(admin, "émile") and "<h2><bdi>ÉMILE" in find(admin, "Emile")
    assert "only the 12 highest" in find(admin, "fox") and "only the" not in find(admin, "fox 1")


@pytest.mark.parametrize("dialog", ["tag", "export"])
def test_a_dialog_counts_only_those_who_match_the_filter(admin, room, dialog):
    send(leave("bob", 1))
    tag("some", "ann", "bob")
    page = admin.get(f"{room.get_absolute_url()}{dialog}/?q=some")
    assert re.findall(r'<span class="muted small">(\d+)<', page.text) == ["1", "2"]
