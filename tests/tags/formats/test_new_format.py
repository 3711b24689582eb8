"""A format needs its module and one line in the table, and is then offered everywhere."""

import json
import subprocess
import sys
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError

from tags import formats
from tags.exports import files
from tags.segments import saved
from tests.helpers import ADMIN, bitsift, give, tag, who
from tests.tags.exports.pages import Dialog, lines


@pytest.fixture
def toy(store, monkeypatch):
    monkeypatch.setattr(formats, "PATHS", [*formats.PATHS, "tests.tags.formats.toy.TOY"])
    tag("vip", 1, 2)
    give(1, city="Paris")


@pytest.mark.parametrize("flags", [(), ("--format", "toy")])
def test_the_commands_write_and_read_it(toy, tmp_path, flags):
    path = tmp_path / ("users" if flags else "users.toy")
    bitsift("export", "vip", "--column", "city", "--output", path, *flags)
    assert path.read_text() == 'TOY1\n["user_id", "city"]\n[1, "Paris"]\n[2, null]\n'
    bitsift("import", path, "--into", "city=town", *flags)
    assert who("town = Paris") == ["1"]


def test_refusals_name_it_among_the_formats_that_would_do(toy):
    with pytest.raises(
        CommandError, match=r"For columns use csv or xlsx or parquet or jsonl or toy\."
    ):
        bitsift("export", "vip", "--format", "txt", "--column", "city")
    with pytest.raises(
        CommandError, match="Only csv, xlsx, parquet, jsonl, toy and txt can be split"
    ):
        bitsift("export", "vip", "--split", "0")


def test_its_reader_need_not_pass_on_how_the_file_was_decoded(toy, tmp_path):
    (path := tmp_path / "users").write_text('TOY1\n["user_id"]\n[7]\n', "utf-16")
    [note] = json.loads(bitsift("import", path, "--json"))["notes"]
    assert note.startswith("The text is read as utf-16.")


def test_the_export_dialog_offers_and_splits_it(toy, admin):
    dialog = Dialog(admin, "q=vip")
    assert ">Toy <" in dialog.page.text and "For trying things" in dialog.page.text
    assert lines(dialog.export(format="toy")) == ["TOY1", '["user_id"]', "[1]", "[2]"]
    with zipfile.ZipFile(files.path_of(dialog.export(format="toy", split="1"))) as archive:
        assert archive.namelist() == ["part-1-of-2.toy", "part-2-of-2.toy"]


def test_the_import_page_recognises_it(toy, admin):
    upload = SimpleUploadedFile("users", b'TOY1\n["user_id", "city"]\n[7, "Lyon"]\n')
    page = admin.post("/import/", {"file": upload}, follow=True).text
    assert "Toy file – automatic" in page and "Lyon" in page and 'name="header"' not in page


def test_the_admin_site_has_an_action_for_it(toy, admin):
    chosen = {"action": "export_toy", "_selected_action": saved.save(ADMIN, "s", "vip").pk}
    assert admin.post("/admin/tags/segment/", chosen).getvalue().endswith(b"[1]\n[2]\n")


def test_starting_up_loads_no_format():
    code = "import django, sys; django.setup(); sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
