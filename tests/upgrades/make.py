"""Stores what today's code writes, for every later version to open.

Run `python -m tests.upgrades.make NAME` when a release changes the schema or a stored form.
Never change or remove a folder that is already here.
"""

import gzip
import json
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.site import Site

QUESTIONS = [
    *(
        ("POST", "/count", {"query": query})
        for query in (
            "ALL",
            "dense AND NOT vip",
            "json AND dense",
            "plan = gold",
            "spent BETWEEN -2.5 AND 100",
            "joined < 2024-02-01",
            "did(login, 2024-03) AND streak(login, 2024-03-01..2024-03-31) >= 2",
            'segment("paying vips")',
        )
    ),
    *(("POST", "/members", {"query": q}) for q in ("vip", 'snapshot("draw")', 'holdout("draw")')),
    ("GET", "/users/ann%40example.com", None),
    ("GET", "/users/007", None),
    ("GET", "/events/login/users/1?from=2024-01-01&to=2024-12-31", None),
    ("GET", "/segments/paying%20vips", None),
    ("GET", "/rooms/live/board?view=all", None),
    ("GET", "/rooms/live", None),
]
USERS = """id,tags,plan,spent,joined
1,vip,gold,99.95,2024-01-15
2,"vip,opted out",free,-2.5,2024-03-01
4000000000,vip,gold,1000000.000000001,1999-12-31
007,vip,金卡,0,2024-02-29
ann@example.com,vip,gold,12,2024-01-31
gone@example.com,vip,gold,5,2024-01-01
"""


def fill(site):
    """Returns a change that can still be undone."""
    (site.folder / "users.csv").write_text(USERS, "utf-8")
    site.run("import", "users.csv")
    site.api("POST", "/tags/dense/members", {"add": list(range(0, 120_000, 3))})
    site.api("POST", "/tags/dense/members", {"add": [1]})  # Stored as a patch.
    (site.folder / "list.txt").write_text("1\n2\n3\n")
    Site(site.folder, BITSIFT_CODEC="int64-json").run("import", "list.txt", "--tag", "json")
    site.api("PATCH", "/tags/opted%20out", {"suppress": True})
    days = ["2024-02-29", "2024-03-01", "2024-03-02", "2024-03-09"]
    site.api("POST", "/events/login", {"events": [{"user": 1, "at": f"{d}T23:30"} for d in days]})
    site.api("PUT", "/segments/paying%20vips", {"query": "vip AND spent > 0"})
    gifts = [
        {"type": "gift", "id": n, "user": user, "amount": 5 + n, "at": "2024-03-01T12:00:00Z"}
        for n, user in enumerate([1, "ann@example.com", "gone@example.com", 1])
    ]
    site.api("POST", "/rooms/live/events", {"events": [*gifts, {"type": "refund", "gift": 3}]})
    site.run("erase", "gone@example.com")
    site.api("POST", "/snapshots", {"name": "draw", "query": "vip", "size": 2, "holdout": 1})
    return site.api("POST", "/tags/vip/members", {"remove": ["007"]})["change"]


def main(name):
    (folder := Path(__file__).with_name(name)).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        with Site(scratch, BITSIFT_TIME_ZONE="Asia/Shanghai").serving() as site:
            change = fill(site)
            answers = [[*question, site.api(*question)] for question in QUESTIONS]
            site.run("backup", folder / "backup.bak")
        with closing(sqlite3.connect(Path(scratch, "data/bitsift.sqlite3"))) as database:
            database.execute("VACUUM INTO ?", [f"{scratch}/whole"])
        whole = Path(scratch, "whole").read_bytes()
    (folder / "bitsift.sqlite3.gz").write_bytes(gzip.compress(whole))
    expected = {"token": site.token, "password": site.password, "undo": change, "answers": answers}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
