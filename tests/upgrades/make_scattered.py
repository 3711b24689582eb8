"""Stores account numbers with release 0.1 (commit ece23f3), and what it went on to answer.

Run `python -m tests.upgrades.make_scattered TREE`, where TREE is a copy of that commit.
"""

import gzip
import json
import random
import sys
import tempfile
from pathlib import Path

from tests.site import Site

FOLDER = Path(__file__).with_name("0.1-scattered")
ACCOUNTS = [*random.Random(1).sample(range(10**8, 2**32), 40), 2**32 - 1]
USERS = [1, 2, 3, *ACCOUNTS, "ann@example.com", "007", 2**32 + 5, f"{ACCOUNTS[1]}.0"]
ERASED = [ACCOUNTS[30], ACCOUNTS[31], 3, "gone@example.com"]
LATE, STRANGER = 3_333_333_333, 2_222_222_222  # A user who came last, and an ID that is no user's.
TWIN = 1_111_111_111  # No user either, but has opted out as `1111111111.0`.
CONSECUTIVE = range(10, 70_000)
QUEUE_AN_EXPORT = """
from config.accounts.roles import Actor
from tags.exports import columns, files, formats, sending
from tags.store.catalogue import parse
import dataclasses
slow = dataclasses.replace(formats.FORMATS["csv"], cells_at_once=0)
query, segment = sending.segment_in(parse('segment("queued")'))
files.start(Actor.at_shell(), query, slow, [columns.named("spent")], "", sending.Sending(segment))
"""


def table(users, shift):
    plans = "gold", "free"
    rows = (
        f"{user},{'vip' * ((n + shift) % 3 > 0)},{plans[n % (2 + shift) > 0]},{n + shift}"
        for n, user in enumerate(users)
    )
    return "\n".join(["id,tags,plan,spent", *rows, ""])


def fill(site):
    """Returns the changes that can be undone."""
    changes = []

    def load(text, *flags):
        (site.folder / "in.csv").write_text(text, "utf-8")
        changes.append(json.loads(site.run("import", "in.csv", "--json", *flags))["change"])

    def listed(users):
        return "id\n" + "".join(f"{user}\n" for user in users)

    def edit(tag, **body):
        changes.append(site.api("POST", f"/tags/{tag}/members", body)["change"])

    site.api("POST", "/tags/vip/members", {"add": [USERS[-1]]})  # A file would read it as a number.
    load(table([*USERS[:-1], "gone@example.com"], 0))
    edit("optout", add=[ACCOUNTS[2], ACCOUNTS[31], f"{TWIN}.0", 2])
    site.api("PATCH", "/tags/optout", {"suppress": True})
    load(listed(USERS[:20]), "--event", "login", "--day", "2024-03-01")
    days = [{"user": u, "at": f"2024-03-0{d}T12:00"} for u in USERS[15:24] for d in (1, 2)]
    site.api("POST", "/events/login", {"events": days})
    site.api("PUT", "/segments/sent", {"query": "vip"})
    site.api("PUT", "/segments/queued", {"query": "plan = gold"})
    site.run("export", 'segment("sent")')
    load(table(USERS[10:30], 1))
    load(listed(USERS[5:35:2]), "--tag", "vip", "--mode", "replace")
    load(listed([*USERS[:38], *USERS[41:-1], "gone@example.com"]), "--retire-absent")
    site.api(
        "POST", "/snapshots", {"name": "draw", "query": "ALL", "size": 9, "holdout": 5, "seed": 7}
    )
    gifts = [
        {"type": "gift", "id": n, "user": user, "amount": 5 + n, "at": "2024-03-01T12:00:00Z"}
        for n, user in enumerate([1, "007", *ACCOUNTS[:8], ACCOUNTS[30]])
    ]
    site.api("POST", "/rooms/live/events", {"events": gifts})
    edit("vip", add=[LATE, ACCOUNTS[0]], remove=[ACCOUNTS[4], STRANGER + 2**21])
    edit("many", add=list(CONSECUTIVE))
    edit("lone", add=[ACCOUNTS[30]])
    site.run("erase", *ERASED, STRANGER)
    site.run("shell", "-c", QUEUE_AN_EXPORT)
    edit("optout", add=[ACCOUNTS[7]])
    return changes


def steps(changes):
    """Each is a call of the API, or a command with the text of its file. Later ones write."""
    few = "NOT many"
    questions = [
        *(
            ["POST", "/members", {"query": query}]
            for query in (few, "vip", "spent > 20", "did(login, 2024-03-01)", "did(login, 2024-03)")
        ),
        *(["POST", "/count", {"query": query}] for query in ("ALL", "optout", "plan = gold")),
    ]
    columns = ["--column", "plan", "--column", "spent", "--column", "vip"]
    yield from questions
    for query in ('snapshot("draw")', 'holdout("draw")'):
        yield ["POST", "/members", {"query": query}]
    yield ["POST", "/members", {"query": few, "limit": 5, "cursor": str(sorted(ACCOUNTS)[37])}]
    yield ["POST", "/check", {"query": "vip", "ids": [*USERS, STRANGER]}]
    yield ["GET", f"/users/{ACCOUNTS[14]}", None]
    yield ["GET", "/rooms/live/board?view=all&query=vip", None]
    yield ["export", few, *columns]
    yield ["export", "did(login, 2024-03)", "--format", "roaring"]
    for only in ("entered", "left", "entered"):
        yield ["export", 'segment("sent")', "--only", only]
    yield [
        "POST",
        "/snapshots",
        {"name": "again", "query": few, "size": 9, "holdout": 5, "seed": 7},
    ]
    for query in ('snapshot("again")', 'holdout("again")'):
        yield ["POST", "/members", {"query": query}]
    for change in changes:
        yield ["GET", f"/changes/{change}/undo", None]
    for change in [changes[at] for at in (4, 3, 5, 2, 8, 6, 1)]:
        yield ["POST", f"/changes/{change}/undo", None]
        yield from questions[:1]
        yield ["export", few, *columns]


def answer(step, ask, run, file):
    if step[0] != "export":
        return ask(*step)
    run(*step, "--output", file)
    return file.read_bytes().decode("latin-1")


def main(tree):
    FOLDER.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(scratch, [sys.executable, f"{tree}/manage.py"], PYTHONPATH=tree)
        site.environment["BITSIFT_SECRET_KEY"] = "a key for the upgrade test"
        with site.serving("--workers", "0"):
            changes = fill(site)
            site.run("backup", FOLDER / "backup.bak")
            with site.database() as database:
                database.execute("VACUUM INTO ?", [f"{scratch}/whole"])
            file = Path(scratch, "out.csv")
            answers = [[step, answer(step, site.api, site.run, file)] for step in steps(changes)]
        whole = Path(scratch, "whole").read_bytes()
    (FOLDER / "bitsift.sqlite3.gz").write_bytes(gzip.compress(whole))
    expected = {"token": site.token, "changes": changes, "answers": answers}
    (FOLDER / "answers.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode()))


if __name__ == "__main__":
    main(*sys.argv[1:])
