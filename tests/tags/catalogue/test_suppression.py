"""No export path lets a suppressed user out, and no operator lets them back in."""

import dataclasses
import zipfile

import fakeredis
import pytest
import redis

from accounts.roles import Actor
from core.errors import Conflict, Forbidden
from leaderboard import feed
from leaderboard.models import Room
from tags import changes
from tags.catalogue import conversions, suppression, tagging, targets
from tags.exports import create, files
from tags.exports.stored_data import Exports
from tags.formats import writable
from tags.history import undo
from tags.models import Change, Export, Tag
from tags.segments import saved
from tags.store.catalogue import parse
from tags.store.drafts import Draft
from tags.users import records
from tests.helpers import ADMIN, bitsift, run_jobs, tag, who

OPERATOR = Actor("op", "operator", "page")


@pytest.fixture(autouse=True)
def opted_out(store):
    tag("vip", 1, 2, 7777)
    tag("out", 7777)
    return suppression.mark(ADMIN, Tag.objects.get(key="out"), True)


def read_back(path, format):
    bitsift("import", path, "--tag", "read", "--mode", "replace", "--format", format)
    return who("read")


@pytest.mark.parametrize("format", writable())
def test_no_format_by_any_way_in(admin, tmp_path, format):
    segment = saved.save(ADMIN, "s", "vip")
    bitsift("export", "vip", "--format", format, "--output", tmp_path / "file")
    admin.post("/exports/new/?q=vip", {"format": format})
    action = f"export_{writable()[format].extension}"
    admin.post("/admin/tags/segment/", {"action": action, "_selected_action": segment.pk})
    create.start(ADMIN, parse("vip"), dataclasses.replace(writable()[format], cells_at_once=0))
    run_jobs()
    assert list(Export.objects.values_list("count", "suppressed")) == [(2, 1)] * 4
    for path in [tmp_path / "file", *map(files.path_of, Export.objects.order_by("pk")[1:])]:
        assert read_back(path, format) == ["1", "2"]


def test_members_counts_and_the_copied_page(api, admin):
    assert api.ok("POST", "/members", {"query": "vip OR out"})["ids"] == ["1", "2"]
    assert api.ok("POST", "/count", {"query": "vip"}) == {"count": 3, "total": 3, "exportable": 2}
    assert api.ok("POST", "/check", {"query": "vip", "ids": [7777]})["members"] == [True]
    page = admin.get("/builder/?q=vip")
    assert page.context["withheld"] == {"7777"} and "1 suppressed, 2 exportable" in page.text


def test_a_zip_and_a_published_key(admin, monkeypatch):
    admin.post("/exports/new/?q=vip", {"format": "txt", "split": 1})
    archive = zipfile.ZipFile(files.path_of(Export.objects.get()))
    assert list(map(archive.read, archive.namelist())) == [b"1\n", b"2\n"]
    server = fakeredis.FakeRedis()
    monkeypatch.setattr(redis.Redis, "from_url", lambda *given, **more: server)
    bitsift("publish", "vip", "vips", "--redis", "redis://127.0.0.1:1")
    assert server.get("vips") == b"\x60"


def test_standings_keep_their_ranks_and_are_withheld_too(admin):
    gifts = [{"type": "gift", "id": f"g{n}", "user": n, "amount": n} for n in (1, 2, 7777)]
    feed.receive("r", gifts)
    page = admin.post(f"/rooms/{Room.objects.get().pk}/export/").url.removesuffix("#start")
    lines = b"".join(admin.get(f"{page}download/")).splitlines()
    assert [line[:4] for line in lines[1:]] == [b"2,2,", b"1,3,"]
    tag("out", 1)
    assert admin.get(f"{page}download/").status_code == 409
    assert "/export/" in admin.get(page).text


@pytest.mark.parametrize("retired", [False, True])
def test_a_stored_file_is_withheld_and_can_be_taken_again(admin, retired):
    admin.post("/exports/new/?q=vip", {"format": "txt"})
    first = Export.objects.get()
    tag("out", 99)
    assert admin.get(f"/exports/{first.pk}/download/").status_code == 200
    tag("out", 2)
    if retired:
        draft = Draft()
        draft.retires_others = True
        changes.apply(draft, ADMIN, "imported", name="nobody")
    Exports().expire()
    assert admin.get(f"/exports/{first.pk}/download/").status_code == 409
    assert f"?again={first.pk}" in admin.get(f"/exports/{first.pk}/").text
    assert admin.get(f"/exports/new/?again={first.pk}").context["format"].name == "txt"
    admin.post(f"/exports/new/?again={first.pk}", {"format": "txt"})
    assert files.path_of(Export.objects.last()).read_bytes() == (b"" if retired else b"1\n")


def replace_all(actor):
    draft = Draft()
    draft.clear_others("tag", "OUT")
    changes.apply(draft, actor, "imported", name="empty")


WAYS_OUT = {
    "by ID": lambda actor: tagging.edit_members(actor, "out", remove=["7777"]),
    "by audience": lambda actor: tagging.tag_audience(actor, "out", parse("vip"), remove=True),
    "by user": lambda actor: records.edit(actor, [records.Edit("7777", remove_tags=["out"])]),
    "by import": replace_all,
    "by undo": lambda actor: undo.undo(
        actor, Change.objects.get(details__name="out", action="tag_edited").pk
    ),
    "by deleting": lambda actor: targets.delete(actor, Tag.objects.get(key="out")),
}


@pytest.mark.parametrize("way", WAYS_OUT)
def test_only_an_admin_takes_users_out_and_on_record(way):
    with pytest.raises(Forbidden):
        WAYS_OUT[way](OPERATOR)
    assert who("out") == ["7777"]
    WAYS_OUT[way](ADMIN)
    assert Change.objects.last().details["unsuppressed"] == ["out"]


def test_an_operator_cannot_unmark_rename_or_convert_but_may_add(opted_out, api_as, signed_in):
    api_as("operator").refused(403, "PATCH", "/tags/out", {"suppress": False})
    assert signed_in("operator").post(f"/tags/{opted_out.pk}/suppress/").status_code == 403
    with pytest.raises(Forbidden):
        targets.describe(OPERATOR, opted_out, "old", "", "")
    with pytest.raises(Conflict):
        conversions.convert(OPERATOR, opted_out, conversions.Wish("choice"))
    tagging.edit_members(OPERATOR, "out", add=["1"], remove=["2"])
    api_as("app").ok("POST", "/tags/out/members", {"remove": [7777]})
    assert who("out") == ["1"]


def test_an_admin_is_shown_the_count_first(admin, opted_out):
    added = Change.objects.get(details__name="out", action="tag_edited").pk
    for response in (
        admin.get(f"/catalogue/{opted_out.pk}/delete/"),
        admin.get(f"/history/{added}/undo/"),
        admin.post("/builder/tag/?q=ALL", {"tag": "out", "mode": "remove"}),
        admin.post("/tags/paste/", {"tag": "out", "mode": "remove", "ids": "7777"}),
    ):
        assert "takes 1 user out of it" in response.text
    assert admin.get(f"/tags/{opted_out.pk}/suppress/").context["count"] == 1
    admin.post(f"/tags/{opted_out.pk}/suppress/")
    assert Change.objects.last().action == "tag_unsuppressed"
