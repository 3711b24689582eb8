"""Integers come first and ascend, whether they are their own positions or in the dictionary."""

import dataclasses
import json
import zipfile

import openpyxl
import pytest
from django.core.management import CommandError
from pyroaring import BitMap, BitMap64

from core.errors import Conflict
from tags.bitmaps.bits import SPAN
from tags.campaigns import snapshots
from tags.catalogue import suppression, tagging
from tags.erasure import requests
from tags.exports import cells, columns, create, files, merging
from tags.exports.incremental import ExportOptions
from tags.formats import writable
from tags.models import Export, Tag
from tags.segments import saved
from tags.store.catalogue import parse
from tags.users import records
from tests.helpers import ADMIN, bitsift, run_jobs, tag
from tests.tags.exports.pages import lines
from tests.tags.scattered import TEXTS, mixed

AS_JOB = dataclasses.replace(writable()["txt"], cells_at_once=0)


@pytest.fixture(autouse=True)
def short_batches(monkeypatch):
    monkeypatch.setattr(cells, "CELLS_PER_BATCH", 20)
    monkeypatch.setattr(merging, "RUN_BYTES", 1000)


@pytest.fixture
def exported(tmp_path):
    def exported(query, format="txt", *flags):
        bitsift("export", query, "--format", format, "--output", tmp_path / "out", *flags)
        data = (tmp_path / "out").read_bytes()
        return data.decode().split() if format == "txt" else data

    return exported


def test_every_cell_stays_with_its_user(engine):
    listed = mixed()
    tag("odd", *listed[1::2])
    Tag.objects.filter(name="odd").update(group="g")
    cells = {user: (f"c{n % 7}", f"{n}.5") for n, user in enumerate(listed) if n % 5}
    edits = [records.Edit(u, attributes={"city": c, "n": float(n)}) for u, (c, n) in cells.items()]
    records.edit(ADMIN, edits)
    wanted = [*map(columns.named, ("odd", "g=mask", "city", "n"))]
    rows = [
        [user, ["no", "yes"][n % 2], str(n % 2), *cells.get(user, ("", ""))]
        for n, user in enumerate(listed)
    ]
    text, book = (create.start(ADMIN, parse("t"), writable()[f], wanted) for f in ("csv", "xlsx"))
    assert [line.split(",") for line in lines(text)[1:]] == rows
    with files.opened(book) as file:
        sheet = list(openpyxl.load_workbook(file).active.values)
    assert [[cell or "" for cell in row] for row in sheet[1:]] == rows


def test_the_files_of_a_zip_follow_one_another(store):
    listed = mixed()
    export = create.start(ADMIN, parse("t"), writable()["txt"], (), ExportOptions(rows_per_file=40))
    with zipfile.ZipFile(files.path_of(export)) as archive:
        parts = [archive.read(name).decode().split() for name in archive.namelist()]
    assert parts == [listed[:40], listed[40:80], listed[80:]]


def test_the_bit_is_the_id(store, exported):
    listed = mixed(below=64 * SPAN)
    tag("texts", *TEXTS)
    tag("large", 2**32)
    numbers = [int(user) for user in listed[: -len(TEXTS)]]
    assert list(BitMap.deserialize(exported("NOT texts", "roaring"))) == numbers
    wide = exported("large OR NOT texts", "roaring64")
    assert list(BitMap64.deserialize(wide)) == [*numbers, 2**32]
    string, words = bytearray(numbers[-1] // 8 + 1), {}
    for number in numbers:
        string[number // 8] |= 0x80 >> number % 8
        words[number // 64] = words.get(number // 64, 0) | 1 << number % 64
    assert exported("NOT texts", "redis-bitmap") == string
    written = json.loads(exported("NOT texts", "int64-json"), object_pairs_hook=list)
    assert [(int(at), int(word) % 2**64) for at, word in written] == list(words.items())
    with pytest.raises(CommandError, match="“zoe”"):
        exported("t", "roaring")


def test_entrants_leavers_and_snapshots_ascend_without_the_suppressed(store, exported):
    listed = mixed("known")
    tag("t", *listed[::2])
    tag("out", listed[10], listed[11])
    suppression.mark(ADMIN, Tag.objects.get(name="out"), True)
    evens, odds = ([u for u in listed[n::2] if u not in listed[10:12]] for n in (0, 1))
    saved.save(ADMIN, "s", "t")
    assert exported("segment(s)") == evens
    snapshots.take(ADMIN, "then", parse("t"))
    tagging.edit_members(ADMIN, "t", listed[1::2], listed[::2])
    assert exported("segment(s)", "txt", "--only", "entered") == odds
    assert exported("segment(s)", "txt", "--only", "left") == evens
    assert exported("snapshot(then)") == evens


def test_a_file_written_later_is_of_the_moment_it_was_asked_for(store):
    listed = mixed()
    tag("other", 3_000_000_001)
    export = create.start(ADMIN, parse("t"), AS_JOB)
    tagging.edit_members(ADMIN, "t", ["3000000002", "ann"], listed[20:30])
    requests.erase(ADMIN, ["3000000001"])
    run_jobs()
    assert lines(Export.objects.get(pk=export.pk)) == listed


def test_an_erased_user_is_in_no_file_and_returns_to_their_place(store, exported):
    listed = mixed()
    export = create.start(ADMIN, parse("t"), AS_JOB)
    requests.erase(ADMIN, [listed[40]])
    run_jobs()
    with pytest.raises(Conflict, match="erased"):
        lines(Export.objects.get(pk=export.pk))
    assert exported("ALL") == listed[:40] + listed[41:]
    tag("t", listed[40])
    assert exported("t") == listed
