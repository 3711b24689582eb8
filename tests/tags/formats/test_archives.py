"""A ZIP of one file, and standard input."""

import gzip
import io
import json
import sys
import zipfile

import pytest
from django.core.management import CommandError
from pyroaring import BitMap

from tags.formats import source
from tests.helpers import bitsift, who
from tests.tags.formats.test_parquet import written
from tests.tags.imports.books import workbook

CSV = b"id,vip\n1,yes\n2,no\n"
FILES = {
    "a.csv": CSV,
    "a.csv.gz": gzip.compress(CSV, mtime=0),
    "a.jsonl": b'{"id": 1, "vip": true}\n{"id": 2}\n',
    "a.json": b'[{"id": 1, "vip": true}, {"id": 2}]',
    "words.json": b'{"vip": {"0": "2"}, "other": {"0": "4"}}',
    "a.parquet": written({"id": [1, 2], "vip": [True, False]}),
    "a.xlsx": workbook(S=[["id", "vip"], [1, True], [2, False]]),
}
LITTER = dict.fromkeys(["d/", "__MACOSX/d/._a", "d/.DS_Store", "d\\Thumbs.db", "d/_SUCCESS"], b"")
LITTER |= {"d/_committed_71": b"{}", "d/_started_71": b""}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


@pytest.fixture
def piped(store, monkeypatch):
    def run(content, *flags):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return json.loads(bitsift("import", "-", "--json", *flags))

    return run


@pytest.mark.parametrize("name", FILES)
def test_a_zip_of_any_file(load, name):
    load(zipped(LITTER | {f"d/{name}": FILES[name]}), name="a.zip")
    assert (who("vip"), who("ALL")) == (["1"], ["1", "2"])


def test_the_name_inside_says_the_format(load):
    load(zipped({"a.roaring": BitMap([5]).serialize()}), "--tag", "t", name="a.zip")
    load(zipped({"a": b"\x40"}), "--tag", "t", "--format", "redis-bitmap", name="a.zip")
    assert who("t") == ["1", "5"]


def test_a_zip_is_refused_by_cause(refused, monkeypatch):
    one = zipped({"a.csv": CSV}, zipfile.ZIP_STORED)
    flags = one.rindex(b"PK\x01\x02") + 8
    causes = {
        zipped({"a.csv": CSV, "b.csv": CSV}): "holds 2 files: “a.csv”, “b.csv”",
        zipped(LITTER): "holds no file",
        zipped({}): "holds no file",
        zipped({"a.csv": b""}): "“a.csv” is empty",
        one[:-30]: "ZIP file “a.zip” is cut off",
        one.replace(b"2,no", b"3,no"): "ZIP file “a.zip” is cut off",
        one[:flags] + b"\x01" + one[flags + 1 :]: "password",
        zipped({"a.csv": CSV}, zipfile.ZIP_BZIP2): "Deflate",
        zipped({"a.zip": zipped({"b.zip": one})}): "over and over",
        zipped({"a.csv": b"1\n" * 500_000}): "100 times",
        zipped({"a.gz": gzip.compress(b"1\n" * 500_000)}): "100 times",
    }
    monkeypatch.setattr(source, "EXPANSION_FLOOR", 1000)
    for content, cause in causes.items():
        assert cause in refused(content, name="a.zip")


@pytest.mark.parametrize("name", [*FILES, "a.zip"])
def test_standard_input_is_recognised_by_content(piped, name, settings):
    piped(FILES.get(name) or zipped({"a.csv": CSV}))
    assert (who("vip"), who("ALL")) == (["1"], ["1", "2"])
    assert not list(settings.DATA_DIR.glob("bitsift-scratch-*"))


def test_standard_input_may_be_roaring(piped):
    piped(BitMap([5, 70_000]).serialize(), "--tag", "t")
    assert who("t") == ["5", "70000"]


def test_a_pipe_that_brought_nothing_empties_no_tag(piped):
    piped(b"1\n2\n", "--tag", "t")
    with pytest.raises(CommandError, match="“standard input” is empty"):
        piped(b"", "--tag", "t", "--mode", "replace")
    assert who("t") == ["1", "2"]


def test_zips_joined_end_to_end_are_refused(refused):
    joined = zipped({"a.csv": CSV}) + zipped({"b.csv": b"id,vip\n3,yes\n"})
    assert "joined end to end" in refused(joined, name="piped")
