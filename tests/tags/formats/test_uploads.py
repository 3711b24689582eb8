"""Parquet, JSON and ZIP files by the page and the API, and when a user is erased."""

import gzip
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from jobs.models import ANYTHING
from tags.imports import footprints, importing
from tags.imports.options import Options
from tests.helpers import run_jobs, who
from tests.tags.formats.test_archives import zipped
from tests.tags.formats.test_json import lines
from tests.tags.formats.test_parquet import written
from tests.tags.imports.test_upload_search import GONE, holds

SAVED = {
    "JSON Lines": lambda rows: lines(*rows).encode(),
    "JSON": lambda rows: json.dumps({"data": rows}, indent=1).encode(),
    "Parquet": lambda rows: written({key: [row[key] for row in rows] for key in rows[0]}),
}
each_format = pytest.mark.parametrize("label", SAVED)


@each_format
def test_the_page_previews_it_and_the_api_imports_it(store, admin, api, label):
    content = zipped({"a": SAVED[label]([{"id": 7, "city": "Lyon"}])})
    upload = SimpleUploadedFile("a.zip", content)
    page = admin.post("/import/", {"file": upload}, follow=True).text
    assert f"{label} – automatic" in page and "Lyon" in page
    file, headers = SimpleUploadedFile("a", content), {"Authorization": f"Bearer {api.token}"}
    api.client.post("/api/v1/imports", {"file": file}, headers=headers)
    run_jobs()
    assert who("city = Lyon") == ["7"]


@each_format
def test_an_erasure_finds_its_user_anywhere_in_it(store, label):
    row = {"id": 42, "age": 7, "by": {"mail": GONE}, "friends": ["x", "张三"]}
    content = SAVED[label]([row | {"orders": [{"to": "u-1"}]}] * 2)
    found = {user: holds(content, user, "a") for user in ("42", GONE, "张三", "u-1", "7", "u-2")}
    assert [user for user, held in found.items() if not held] == ["7", "u-2"]


def test_an_erasure_searches_a_wrapper_too(store):
    content = json.dumps({"data": [{"id": 1}], "asked": {"by": [GONE]}})
    assert holds(content, GONE, "a.json") and not holds(content, "2", "a.json")


def test_large_json_may_change_anything_and_parquet_only_its_columns(store, tmp_path, monkeypatch):
    def footprint(content):
        (tmp_path / "a").write_bytes(content)
        return footprints.of(importing.File(tmp_path / "a", "a"), Options())

    monkeypatch.setattr(footprints, "SMALL_BYTES", 10)
    monkeypatch.setattr(footprints, "_HEAD_BYTES", 100)
    late = lines(*[{"id": 1, "city": "Rome"}] * 20, {"id": 2, "optout": True}).encode()
    assert footprint(late) == footprint(gzip.compress(late)) == ANYTHING
    parquet = SAVED["Parquet"]([{"id": 1, "city": "Rome"}])
    assert footprint(parquet) == footprint(b"id,city\n1,Rome\n") != ANYTHING
