"""The pages of boards across rooms, and of hosts."""

import re
from dataclasses import replace
from html import unescape

import pytest
from django.test import Client

from leaderboard import exports, rooms
from leaderboard.across import actions
from leaderboard.models import Room
from tags.catalogue import suppression, targets
from tags.erasure import requests
from tags.exports import files
from tags.formats import writable
from tags.models import Export, Kind
from tests.helpers import ADMIN, run_jobs, tag, who
from tests.leaderboard.across import board, gave, scope
from tests.leaderboard.helpers import send
from tests.leaderboard.test_pages import HTMX, shown

WEEK = "?on=2024-03-05"


def moves(response):
    return re.findall(r'class="since[^>]*>(.*?)</span>', response.text)


def test_a_board_shows_each_move_since_the_period_before(week, tallied, admin, signed_in):
    page = admin.get(f"/boards/givers/{WEEK}")
    assert (shown(page), moves(page)) == (["Émile", "bob", "cy"], ["▲1", "▼1", "New"])
    assert "2024-03-04 to 2024-03-10" in page.text and 'href="?on=2024-02-26"' in page.text
    masked = signed_in("viewer").get(f"/boards/givers/{WEEK}")
    assert (shown(masked), moves(masked)) == (["Émile", "•••b", "•••y"], moves(page))
    assert moves(admin.get(f"/boards/hosts/{WEEK}")) == ["=", "New"]
    tag("vip", "cy", "bob")
    filtered = admin.get(f"/boards/givers/{WEEK}&q=vip")
    assert (shown(filtered), moves(filtered)) == (["bob", "cy"], [])
    assert '<option value="vip">' in filtered.text
    assert "There is no tag" in admin.get(f"/boards/givers/{WEEK}&q=vpi").text


def test_a_hosts_page_has_their_rooms_totals_and_fans(week, admin):
    [link] = re.findall(r'href="([^"]*host=mei[^"]*)"', admin.get("/boards/hosts/?period=all").text)
    page = admin.get(unescape(link))
    assert shown(page) == ["bob", "Émile"] and "All their rooms: 2" in page.text
    assert re.search(r"All time</dt><dd>90 <span[^>]*>Rank 1<", page.text)
    assert [room.key for room in admin.get("/rooms/?host=lan").context["page"]] == ["wed"]
    assert "No room has this host" in admin.get("/boards/givers/?host=nobody").text


@pytest.mark.parametrize(
    ("asked", "rank"), [("givers/?find=bob", 2), ("givers/?find=emile", 1), ("hosts/?find=LA", 2)]
)
def test_finding(week, admin, asked, rank):
    page = admin.get(f"/boards/{asked}&period=all", follow=True)
    assert f">Rank {rank}</span>" in page.text


def test_a_viewer_finds_no_id_by_spelling_out_a_name(shanghai, signed_in):
    send(gave(1, "13800138000", 5, name="User 13800138000"))
    viewer = signed_in("viewer")
    assert "Nobody with" in viewer.get("/boards/givers/?period=all&find=80013").text
    assert "13800138000" not in viewer.get("/boards/givers/?period=all&find=user", follow=True).text
    assert viewer.get("/boards/givers/?q=ALL").status_code == 403


def test_news_is_empty_until_a_gift_and_a_new_period_reloads_the_page(week, admin):
    page = admin.get(f"/boards/givers/{WEEK}").text
    news = unescape(re.search(r'id="poll" hidden hx-get="([^"]*)"', page)[1])
    news += "&seen=" + re.search(r'name="seen" value="(\w+)"', page)[1]
    assert admin.get(news, headers=HTMX).status_code == 204
    send(gave(3, "cy", 100), room="wed")
    assert shown(admin.get(news, headers=HTMX))[0] == "cy"
    assert admin.get(news.replace("on=2024-03-05", ""), headers=HTMX)["HX-Refresh"] == "true"


def test_finalising_and_tagging_the_winners(week, admin):
    assert "not finalised" in admin.get(f"/boards/givers/tag/{WEEK}").text
    assert "<strong>3 givers</strong>" in admin.get(f"/boards/hosts/finalise/{WEEK}").text
    for _twice in range(2):
        assert admin.post(f"/boards/hosts/finalise/{WEEK}").url == f"/boards/hosts/{WEEK}"
    send(gave(3, "cy", 100), room="wed")
    requests.erase(ADMIN, ["bob"])
    page = admin.get(f"/boards/givers/{WEEK}")
    assert shown(page) == ["Émile", "cy"] and page.text.count("Erased user") == 2
    assert ">+100<" in page.text
    admin.post(f"/boards/givers/tag/{WEEK}", {"tag": "won", "top": 2})
    assert who("won") == ["ann"]
    admin.post(f"/boards/givers/finalise/{WEEK}", {"reopen": 1})
    assert board("week")[0] == ("cy", 105)
    assert "has ended" in admin.post("/boards/givers/finalise/").text


def test_an_export_keeps_ranks_is_in_local_time_and_is_taken_again_alike(week, admin):
    tag("opted out", "ann")
    suppression.mark(ADMIN, targets.named(Kind.TAG, "opted out"), True)
    page = admin.post(f"/boards/givers/export/{WEEK}&host=mei&q=ALL", {"format": "csv"}).url
    assert files.path_of(Export.objects.get()).read_text("utf-8-sig").splitlines() == [
        "user_id,rank,name,contribution,first_gift_at",
        "bob,1,,50,2024-03-05T12:00:00.000+08:00",
    ]
    again = unescape(re.search(r'hx-get="(/boards[^"]*)"', admin.get(page).text)[1])
    assert again == "/boards/givers/export/?on=2024-03-04&host=mei&format=csv&q=ALL"


def test_a_large_board_is_written_by_a_job(week):
    export = exports.start_board(
        ADMIN, scope("week"), None, replace(writable()["csv"], cells_at_once=1)
    )
    assert export.job
    run_jobs()
    assert len(files.path_of(export).read_text().splitlines()) == 4


def test_the_hosts_are_exported_as_text(week, admin):
    send(gave(1, "ann", 1), room="other", host="=1+1")
    file = admin.post(f"/boards/hosts/export/{WEEK}", {"format": "csv"}, follow=True)
    lines = b"".join(file.streaming_content).decode("utf-8-sig").splitlines()
    assert [line.rpartition(",")[0] for line in lines] == [
        *("host,rank,contribution", "mei,1,80", "lan,2,45", "'=1+1,3,1")
    ]


def test_a_screen_follows_its_board_until_it_is_revoked(week, admin):
    share = f"/boards/givers/share/{WEEK}&host=mei"
    [link] = {admin.post(share).context["link"] for _twice in range(2)}
    assert re.findall("<bdi>(.*?)</bdi>", Client().get(link).text) == ["•••b", "Émile"]
    actions.set_screen(ADMIN, scope("week", host="mei"), None, True)
    current = admin.get("/boards/givers/share/?host=mei").context["link"]
    assert "<bdi>" not in Client().get(current).text
    admin.post(share, {"revoke": 1})
    assert [Client().get(each).status_code for each in (link, current)] == [404, 200]


def test_a_rooms_host_and_deletion(week, admin):
    room = rooms.named("wed").get_absolute_url()
    admin.post(f"{room}host/", {"host": " mei "})
    assert board(ranks="hosts") == [("mei", 135)] and "Host: mei" in admin.get(room).text
    assert "<strong>2 viewers</strong>" in admin.get(f"{room}delete/").text
    assert admin.post(f"{room}delete/").url == "/rooms/"
    assert admin.get(f"{room}news/", headers=HTMX)["HX-Refresh"] and Room.objects.count() == 2
