"""Jobs that release 0.1 (commit ece23f3) left in its queue run after the upgrade.

Its worker was stopped. The users 1, 2, 4 and ann@example.com were imported, and 4 was then tagged
`vip`. Queued in this order: an export with a column of each type, a room's export, the undo of that
tagging, two imports that give users 1 and 5 the plan silver and then bronze, and a file's preview.
"""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.site import Site

RELEASE = Path(__file__).with_name("0.1-queued")


def test_every_queued_job_runs(tmp_path):
    data = tmp_path / "data"
    shutil.copytree(RELEASE / "uploads", data / "uploads")
    (data / "bitsift.sqlite3").write_bytes(
        gzip.decompress((RELEASE / "bitsift.sqlite3.gz").read_bytes())
    )
    site = Site(tmp_path, BITSIFT_HISTORY_DAYS="36500")
    assert site.run("count", "vip") == "4"
    site.run("db_worker", "--batch", "--no-startup-delay", "--no-reload")

    with closing(sqlite3.connect(data / "bitsift.sqlite3")) as database:
        jobs = database.execute(
            "SELECT function, state, error FROM jobs_job ORDER BY id"
        ).fetchall()
        queue = database.execute("SELECT DISTINCT status FROM django_tasks_database_dbtaskresult")
        assert queue.fetchall() == [("SUCCESSFUL",)]
        exports = database.execute("SELECT key, state FROM tags_export ORDER BY id").fetchall()
    names = ["export", "room-export", "undo", "import", "import", "import-preview"]
    assert jobs == [(name, "done", "") for name in names]
    assert [state for _key, state in exports] == ["done", "done"]
    audience, room = ((data / "exports" / key).read_text("utf-8-sig") for key, _state in exports)
    assert audience.splitlines() == [
        "user_id,plan,spent,joined,vip",
        "1,gold,99.95,2024-01-15,yes",
        "2,free,-2.5,2024-03-01,yes",
        "4,free,0,2023-12-31,yes",
        "ann@example.com,金卡,12,2024-01-31,yes",
    ]
    assert [row.split(",")[:2] for row in room.splitlines()[1:]] == [
        ["ann@example.com", "1"],
        ["1", "2"],
    ]
    assert site.run("count", "vip") == "3"
    assert site.run("count", "plan = bronze") == "2"
    assert site.run("count", "ALL") == "5"
    assert site.run("verify") == "No faults found."
