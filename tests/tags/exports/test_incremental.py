import dataclasses
import io
import zipfile

import openpyxl
import pytest
from django.core.management import CommandError

from core import stored_data
from core.errors import Refusal
from tags.catalogue import suppression, tagging
from tags.exports import cells, create, files, writers
from tags.exports.incremental import ExportOptions, Since
from tags.exports.stored_data import Exports
from tags.formats import writable
from tags.history import undo
from tags.models import Chunk, Export, Tag
from tags.segments import saved
from tags.store import system_bitmaps
from tags.store.catalogue import parse
from tests.helpers import ADMIN, bitsift, run_jobs, tag


@pytest.fixture
def segment(store):
    tag("vip", 1, 2, "ann")
    return saved.save(ADMIN, "s", "vip")


@pytest.fixture
def send(segment, tmp_path):
    def export(*only):
        bitsift(
            "export", "segment(s)", "--output", tmp_path / "out.txt", *(only and ("--only", *only))
        )
        return (tmp_path / "out.txt").read_text().split()

    return export


def move(enter=(), leave=()):
    tagging.edit_members(ADMIN, "vip", list(enter), list(leave))


def test_entrants_and_leavers_are_each_told_once_in_either_order(send):
    assert (send("left"), send("entered"), send("entered")) == ([], ["1", "2", "ann"], [])
    move(enter="3", leave="1")
    assert (send("entered"), send("left"), send("left")) == (["3"], ["1"], [])
    move(enter="1", leave="2")
    assert (send("left"), send("entered")) == (["2"], ["1"])
    move(leave="3")
    assert send("entered") == []
    move(enter="3")
    assert (send("entered"), send("left")) == (["3"], [])
    move(enter="4", leave="1")
    assert (send(), send("entered"), send("left")) == (["3", "4", "ann"], ["4"], ["1"])


def test_someone_suppressed_is_new_once_they_no_longer_are(send):
    tag("out", 2)
    suppression.mark(ADMIN, Tag.objects.get(key="out"), True)
    assert send() == ["1", "ann"]
    suppression.mark(ADMIN, Tag.objects.get(key="out"), False)
    assert send("entered") == ["2"]


def test_an_export_that_fails_loses_nobody(segment, send, monkeypatch):
    slow = dataclasses.replace(writable()["txt"], cells_at_once=0)
    create.start(ADMIN, parse("vip"), slow, options=ExportOptions(segment, Since.ENTERED))
    with monkeypatch.context() as patch:
        patch.delattr(writers, "write")
        run_jobs()
    assert Export.objects.get().job.state == "failed"
    assert send("entered") == ["1", "2", "ann"]


def test_new_users_whose_file_is_withheld_can_still_be_sent(segment, send, admin):
    send()
    move(enter="345")
    url = f"/exports/new/?segment={segment.pk}"
    assert [row.exportable for row in admin.get(url).context["sizes"]] == [6, 3, 0]
    admin.post(url, {"format": "txt", "since": "entered"})
    tag("out", 4)
    suppression.mark(ADMIN, Tag.objects.get(key="out"), True)
    move(enter="6")
    admin.post(f"/exports/new/?again={Export.objects.last().pk}", {"format": "txt"})
    assert files.path_of(Export.objects.last()).read_text() == "3\n5\n"
    assert send("entered") == ["6"]


def test_only_a_segment_has_a_last_export(segment):
    with pytest.raises(CommandError, match="Only a segment"):
        bitsift("export", "vip", "--only", "entered")


def test_what_is_remembered_goes_with_the_segment_but_not_before_undo_could(
    segment, send, settings
):
    send()
    deleted = saved.delete(ADMIN, segment)
    stored_data.expire()
    undo.undo(ADMIN, deleted)
    assert send("entered") == []
    saved.delete(ADMIN, segment)
    settings.BITSIFT_HISTORY_DAYS = 0
    stored_data.expire()
    Exports().expire()
    assert not Chunk.objects.filter(target__in=system_bitmaps.OF_SEGMENTS).exists()


@pytest.mark.parametrize("size", [1, 4, 7, 21, 100])
def test_parts_have_the_header_and_every_row_once(store, monkeypatch, size):
    monkeypatch.setattr(cells, "CELLS_PER_BATCH", 5)
    everyone = [*map(str, range(2**20 - 10, 2**20 + 10)), "ann"]
    tag("vip", *everyone)
    export = create.start(
        ADMIN, parse("vip"), writable()["csv"], options=ExportOptions(rows_per_file=size)
    )
    archive = zipfile.ZipFile(files.path_of(export))
    parts = [archive.read(name).decode().split() for name in sorted(archive.namelist())]
    assert parts == [["\ufeffuser_id", *everyone[at : at + size]] for at in range(0, 21, size)]
    assert files.download_name(export).endswith(".zip")


@pytest.mark.parametrize(("query", "lengths"), [("vip", [3, 2]), ("NOT vip", [1])])
def test_workbooks_in_parts(segment, query, lengths):
    export = create.start(
        ADMIN, parse(query), writable()["xlsx"], options=ExportOptions(rows_per_file=2)
    )
    archive = zipfile.ZipFile(files.path_of(export))
    books = [openpyxl.load_workbook(io.BytesIO(archive.read(name))) for name in archive.namelist()]
    assert [book.active.max_row for book in books] == lengths


@pytest.mark.parametrize(("format", "size"), [("roaring", 5), ("csv", 0), ("csv", 1)])
def test_what_cannot_be_split(store, format, size):
    tag("many", *range(10_001))
    with pytest.raises(Refusal):
        create.start(
            ADMIN, parse("many"), writable()[format], options=ExportOptions(rows_per_file=size)
        )
    assert not Export.objects.exists()


def test_what_is_new_waits_for_a_job_that_has_yet_to_list_its_users(segment, send):
    slow = dataclasses.replace(writable()["txt"], cells_at_once=0)
    create.start(ADMIN, parse("vip"), slow, options=ExportOptions(segment))
    Export.objects.update(listed=False)  # As release 0.1 queued it.
    with pytest.raises(CommandError, match="still being written"):
        send("entered")
    run_jobs()
    assert send("entered") == []


def test_the_builders_export_of_a_segment_counts_as_its_last(segment, send, admin):
    admin.post("/exports/new/?q=segment(S)")
    assert send("entered") == []
