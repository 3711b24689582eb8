import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from core import files

KILLED_MIDWAY = """
import os, pathlib, sys
from core import files
if sys.argv[2] == "named":
    files.unnamed_file = lambda *given: None
with files.replacing(pathlib.Path(sys.argv[1])) as out:
    out.write(b"half" * 10_000)
    os._exit(9)
"""


def kill_midway(path, how):
    assert subprocess.run([sys.executable, "-c", KILLED_MIDWAY, path, how]).returncode == 9


@pytest.mark.skipif(sys.platform != "linux", reason="needs O_TMPFILE")
def test_a_killed_writer_leaves_only_the_earlier_file(tmp_path):
    (path := tmp_path / "monday.bak").write_text("earlier")
    kill_midway(path, "unnamed")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"


def test_a_named_leftover_goes_with_the_next_write_but_no_file_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "unnamed_file", lambda *given: None)
    (tmp_path / ".notes.partial").write_text("someone else's")
    kill_midway(tmp_path / "a", "named")
    assert len(list(tmp_path.iterdir())) == 2
    with files.replacing(tmp_path / "b") as slow:
        slow.write(b"b" * 10_000)
        with files.replacing(tmp_path / "c", 0o600) as out:
            out.write(b"c")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".notes.partial", "b", "c"]
    assert (tmp_path / "c").stat().st_mode & 0o777 == 0o600


def test_on_macos_the_drive_is_flushed(monkeypatch):
    calls = []
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform="darwin"))
    fcntl = SimpleNamespace(F_FULLFSYNC=51, fcntl=lambda *given: calls.append(given))
    monkeypatch.setattr(files, "fcntl", fcntl)
    monkeypatch.delattr(os, "fsync")
    files.sync(7)
    assert calls == [(7, 51)]
