"""Each entry into a segment is exported once, whatever happens to the exports."""

import dataclasses
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.management import CommandError
from django.db import connection
from django.utils import timezone

from jobs import running
from tags.catalogue import suppression, tagging
from tags.erasure import requests
from tags.exports import create
from tags.exports.incremental import ExportOptions, Since
from tags.exports.stored_data import Exports
from tags.formats import writable
from tags.history import undo
from tags.models import Export, Hold, Tag
from tags.segments import saved as segments
from tags.store.catalogue import parse
from tests.helpers import ADMIN, bitsift, give, run_jobs, tag
from tests.site import Site
from tests.tags.exports.pages import Dialog, again, lines

SLOW = dataclasses.replace(writable()["txt"], cells_at_once=0)


@pytest.fixture
def send(store, tmp_path):
    def export(*flags, query=("segment(s)",)):
        bitsift("export", *query, "--output", tmp_path / "out.txt", *flags)
        return (tmp_path / "out.txt").read_text().split()

    return export


@pytest.fixture
def entered(send):
    return lambda: send("--only", "entered")


@pytest.fixture
def segment(send):
    """1 has been sent, and 2 and 3 have entered since."""
    tag("vip", 1)
    tag("out", 99)
    suppression.mark(ADMIN, Tag.objects.get(key="out"), True)
    saved = segments.save(ADMIN, "s", "vip")
    assert send() == ["1"]
    tag("vip", 2, 3)
    return saved


def untag(name, user):
    tagging.edit_members(ADMIN, name, remove=[str(user)])


def as_job(segment, since=Since.ENTERED):
    return create.start(ADMIN, parse("vip"), SLOW, options=ExportOptions(segment, since))


@pytest.mark.parametrize("marking", [False, True])
@pytest.mark.parametrize("way", ["command", "dialog", "admin"])
def test_an_export_of_everyone_uses_up_entrants_only_if_asked(
    segment, send, entered, admin, way, marking
):
    untag("vip", 1)
    ticked = {"mark_sent": "on"} if marking else {}
    if way == "command":
        send(*["--mark-sent"] * marking)
    elif way == "dialog":
        Dialog(admin, f"segment={segment.pk}").export(**ticked)
    else:
        action = {"action": "export_txt", "_selected_action": segment.pk, "index": 0}
        assert b"".join(admin.post("/admin/tags/segment/", action | ticked)) == b"2\n3\n"
    assert (entered(), send("--only", "left")) == (([], []) if marking else (["2", "3"], ["1"]))


def test_only_a_segment_can_be_marked(segment, send):
    with pytest.raises(CommandError, match="Only a segment"):
        send("--mark-sent", query=["vip"])


@pytest.mark.parametrize("flags", [[], ["--mark-sent"], ["--only", "entered"], ["--only", "left"]])
def test_opting_out_and_in_again_is_no_new_entry(segment, send, entered, flags):
    assert entered() == ["2", "3"]
    tag("out", 2)
    assert "2" not in send(*flags)
    untag("out", 2)
    assert entered() == []


def test_an_export_under_way_keeps_its_users_from_the_next(segment, send, entered):
    first = as_job(segment)
    tag("vip", 4)
    assert entered() == ["4"]
    run_jobs()
    first.refresh_from_db()
    assert (lines(first), entered()) == (["2", "3"], [])


def test_a_leaver_who_returns_while_being_told_is_sent_once(segment, entered):
    untag("vip", 1)
    entered()
    as_job(segment, Since.LEFT)
    tag("vip", 1)
    sent = entered()
    run_jobs()
    assert sent + entered() == ["1"]


def test_a_cancelled_export_gives_its_users_back(segment, entered, admin):
    cancelled = as_job(segment)
    running.cancel(cancelled.job)
    assert "Failed" in admin.get("/exports/").text
    assert again(admin, cancelled) == ["2", "3"]
    assert entered() == []


def test_an_erasure_that_stops_an_export_loses_nobody_else(segment, entered):
    as_job(segment)
    requests.erase(ADMIN, ["2"])
    run_jobs()
    assert entered() == ["3"]


def test_deleting_the_segment_meanwhile_and_undoing_that_sends_nobody_twice(segment, entered):
    as_job(segment)
    deleted = segments.delete(ADMIN, segment)
    run_jobs()
    undo.undo(ADMIN, deleted)
    assert entered() == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk(segment, entered, admin):
    with pytest.raises(CommandError, match="No space"):
        bitsift("export", "segment(s)", "--only", "entered", "--output", "/dev/full")
    failed = Export.objects.latest("pk")
    assert "did not finish" in admin.get(f"/exports/{failed.pk}/").text
    assert (failed.state, entered()) == ("failed", ["2", "3"])
    assert not Hold.objects.exists()


def test_many_at_once_share_nobody(segment):
    def export(_number):
        try:
            how = ExportOptions(segment, Since.ENTERED)
            return lines(create.start(ADMIN, parse("vip"), writable()["txt"], options=how))
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(export, range(4))) == [[], [], [], ["2", "3"]]


def test_a_command_that_is_killed_or_loses_its_reader(tmp_path):
    site = Site(tmp_path, PYTHONUNBUFFERED="1").migrated()
    everyone = [str(n) for n in range(100_000)]
    (tmp_path / "ids.txt").write_text("\n".join(everyone))
    site.run("import", "ids.txt", "--tag", "vip")
    save = "from tags.segments import saved as segments; from accounts.roles import Actor;"
    site.run("shell", "-c", f"{save} segments.save(Actor.at_shell(), 's', 'vip')")
    entrants = ["export", "segment(s)", "--only", "entered", "--format", "txt"]

    def stuck():
        """It has begun to write, and waits for its reader."""
        command = [*site.command, *entrants]
        process = subprocess.Popen(command, env=site.environment, stdout=subprocess.PIPE)
        assert process.stdout.readline() == b"0\n"
        return process

    with stuck() as killed:
        assert site.run(*entrants) == ""
        killed.kill()
    with stuck() as cut_off:
        cut_off.stdout.close()
    assert cut_off.returncode == 141
    assert site.run(*entrants).split() == everyone


def test_a_repeated_request_lands_on_the_same_export(segment, entered, admin):
    dialog = Dialog(admin, f"segment={segment.pk}")
    first = dialog.export(since="entered")
    tag("vip", 4)
    assert dialog.export(since="entered") == first
    as_text = dialog.export(since="entered", format="txt")
    assert (lines(as_text), dialog.export(since="entered", format="txt")) == (["2", "3"], as_text)
    assert entered() == ["4"]


def test_a_second_tab_is_led_to_the_export_that_has_its_users(segment, admin):
    tabs = [Dialog(admin, f"segment={segment.pk}") for _ in range(2)]
    first, second = (tab.export(since="entered", format="txt") for tab in tabs)
    assert (lines(first), lines(second)) == (["2", "3"], [])
    assert f'href="/exports/{first.pk}/"' in admin.get(f"/exports/{second.pk}/").text


def test_entrants_can_be_taken_again_long_after(segment, send, entered, admin):
    tag("vip", 4, 5)
    assert entered() == ["2", "3", "4", "5"]
    taken = Export.objects.latest("pk")
    Export.objects.update(at=timezone.now() - timedelta(days=400))
    Exports().expire()
    untag("vip", 2)
    tag("out", 3)
    requests.erase(ADMIN, ["4"])
    tag("vip", 6)
    give(5, city="Oslo")
    assert f"?again={taken.pk}" in admin.get(f"/exports/{taken.pk}/").text
    assert again(admin, taken) == ["2", "5"]
    untag("out", 3)
    flags = ["--again", Export.objects.latest("pk").pk, "--format", "csv", "--column", "city"]
    assert send(*flags, query=[]) == ["user_id,city", "2,", "3,", "5,Oslo"]
    assert (entered(), send("--only", "left")) == (["6"], ["2"])


def test_the_dialog_exports_only_the_query_that_it_showed(segment, admin):
    dialog = Dialog(admin, f"segment={segment.pk}")
    segments.put(ADMIN, "s", "NOT vip")
    refused = dialog.post()
    assert "has changed" in refused.text and ">NOT vip</code>" in refused.text
    segments.delete(ADMIN, segment)
    assert dialog.post().status_code == 404
    assert Export.objects.count() == 1


def test_an_edited_query_is_not_the_segments(segment, entered, admin):
    export = Dialog(admin, f"segment={segment.edition}&q=ALL").export()
    assert (export.query, export.segment, entered()) == ("ALL", None, ["2", "3"])
