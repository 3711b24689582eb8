import io
from dataclasses import replace

import pytest
from python_calamine import CalamineWorkbook

from accounts.roles import Actor
from core.errors import Forbidden
from leaderboard import actions, exports
from leaderboard.ranking.base import View
from tags.exports import files
from tags.formats import writable
from tags.models import Export
from tests.helpers import ADMIN, run_jobs, tag
from tests.leaderboard.helpers import at, gift, leave, send


def download(client, room, query="", **fields):
    page = client.post(f"{room.get_absolute_url()}export/?q={query}", fields).url
    assert "Standings of r" in client.get(page).text
    return b"".join(client.get(f"/exports/{Export.objects.last().pk}/download/").streaming_content)


def test_csv_is_in_board_order_and_recorded(admin, room):
    send(gift("e", "=1+1", 25, name="@x,y"), leave("bob", 1))
    actions.set_hidden(ADMIN, room, "cy", True)
    assert download(admin, room, view="all").decode().splitlines() == [
        "\ufeffuser_id,rank,name,contribution,entered_at,online",
        f"ann,1,Ann A.,30,{at(0)},yes",
        f"'=1+1,2,\"'@x,y\",25,{at(0)},yes",
        f"bob,3,,20,{at(0)},no",
        f"dee,4,,0,{at(0)},yes",
    ]
    export = Export.objects.get()
    assert (export.actor, export.count, export.format) == ("admin", 4, "csv")


def test_a_filtered_workbook_keeps_ids_as_text(admin, room):
    send(gift("e", "007", 25))
    tag("some", "007", "dee")
    book = CalamineWorkbook.from_filelike(io.BytesIO(download(admin, room, "some", format="xlsx")))
    rows = book.get_sheet_by_index(0).to_python()
    assert [row[:2] for row in rows[1:]] == [["007", 1], ["dee", 2]]
    assert (Export.objects.get().count, Export.objects.get().query) == (2, "some")


def test_an_empty_board_gives_a_header(admin, room):
    assert len(download(admin, room, "NOT ALL").splitlines()) == 1


def test_a_large_room_is_written_by_a_job(room):
    export = exports.start(ADMIN, room, View.ALL, None, replace(writable()["csv"], cells_at_once=1))
    assert not files.path_of(export).exists()
    run_jobs()
    assert len(files.path_of(export).read_text().splitlines()) == 5


def test_it_needs_the_right_to_export(signed_in, room):
    assert signed_in("operator").post(f"{room.get_absolute_url()}export/").status_code == 403
    with pytest.raises(Forbidden):
        exports.start(Actor("o", "operator", "page"), room, View.ALL, None, writable()["csv"])
    assert not Export.objects.exists()
    allowed = Actor("o", "operator", "page", may_export=True)
    assert exports.start(allowed, room, View.ALL, None, writable()["csv"]).count == 4


def test_taking_it_again_keeps_the_view_and_format_and_the_page_is_translated(admin, room):
    page = admin.post(f"{room.get_absolute_url()}export/", {"view": "all", "format": "xlsx"}).url
    dialog = admin.get(Export.objects.get().retake_url).text
    assert 'value="all" checked' in dialog and 'value="xlsx" checked' in dialog
    chinese = admin.get(page, headers={"Accept-Language": "zh-CN"}).text
    assert ">进入时间<" in chinese and ">name<" not in chinese
