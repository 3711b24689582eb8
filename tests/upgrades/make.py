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

from tests.servers import Receiver
from tests.site import Site

SECRET_KEY = "only for the stored test data, which holds no real secret"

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
            'ends(email, "@example.org")',
            "sum(buy[item = shoes].amount) = 30.5",
            "times(buy) = 2",
            "did(bitsift_sent[delivery = welcome])",
        )
    ),
    *(("POST", "/members", {"query": q}) for q in ("vip", 'snapshot("draw")', 'holdout("draw")')),
    ("GET", "/users/ann%40example.com", None),
    ("GET", "/users/007", None),
    ("GET", "/events/login/users/1?from=2024-01-01&to=2024-12-31", None),
    ("GET", "/segments/paying%20vips", None),
    ("GET", "/rooms/live/board?view=all", None),
    ("GET", "/rooms/live", None),
    ("POST", "/members", {"query": "did(buy)", "columns": ["email", "sum(buy.amount)"]}),
    ("POST", "/lookup", {"attribute": "email", "values": ["Bo@example.org"]}),
    ("GET", "/boards/hosts?period=day&on=2024-04-01", None),
    ("GET", "/boards/givers?period=day&on=2024-04-01&host=mei", None),
    ("GET", "/boards/givers/late?period=day&on=2024-04-01", None),
    ("GET", "/segments/buyers", None),
    ("GET", "/sources/orders", None),
    ("GET", "/deliveries/welcome", None),
    ("GET", "/deliveries/welcome/users/11", None),
    ("GET", "/deliveries/welcome/users/12", None),
    ("GET", "/deliveries/welcome/users/13", None),
    ("PUT", "/connections/hook", {"alerts": False}),  # Refused, unless its URL can be decrypted.
]
USERS = """id,tags,plan,spent,joined
1,vip,gold,99.95,2024-01-15
2,"vip,opted out",free,-2.5,2024-03-01
4000000000,vip,gold,1000000.000000001,1999-12-31
007,vip,金卡,0,2024-02-29
ann@example.com,vip,gold,12,2024-01-31
gone@example.com,vip,gold,5,2024-01-01
"""


CONTACTS = "id,email,no mail\n11,al@example.org,no\n12,bo@example.org,yes\n13,cy@example.org,no\n"
ORDERS = """no,user_id,time,amount,item
a,11,2024-04-01 10:00,30.5,shoes
b,12,2024-04-02 11:00,7,books
"""


def fill_daily_loop(site):
    """Contact fields, occurrences, a source, and a delivery that has sent one of two."""
    for name, content in {"contacts.csv": CONTACTS, "orders.csv": ORDERS}.items():
        (site.folder / name).write_text(content)
    site.run("import", "contacts.csv")
    site.run("import", "orders.csv", "--event", "buy", "--key-column", "no")
    site.api("PUT", "/channels/email", {"cap": 2, "days": 7})
    site.api("PATCH", "/tags/no%20mail", {"suppress": True, "channels": ["email"]})
    site.api("PUT", "/segments/buyers", {"query": "did(buy)"})
    site.api("PATCH", "/segments/buyers", {"locked": True})
    site.run("connection", "shop", "postgresql://reader:secret@127.0.0.1:9/shop")
    source = {"connection": "shop", "sql": "SELECT * FROM orders", "cursor": "time"}
    source |= {"options": {"event": "buy", "key_column": "no"}, "schedule": "0 5 * * *"}
    site.api("PUT", "/sources/orders", source | {"paused": True})
    with Receiver() as receiver:
        receiver.secret = site.run("connection", "hook", receiver.url)
        delivery = {"segment": "buyers", "connection": "hook", "send": "entered", "backfill": True}
        delivery |= {"columns": ["email"], "channel": "email", "variants": {"a": 1, "b": 1}}
        site.api("PUT", "/deliveries/welcome", delivery)
        site.run("run", "welcome")
    order = {"at": "2024-04-03T09:00:00", "properties": {"amount": 1, "item": "toys"}}
    orders = [order | {"user": 13, "id": "c"}, order | {"user": 11}]
    site.api("POST", "/events/buy", {"events": orders})  # With no worker, they stay in the tail.


def fill_boards(site):
    """A finalised day, and a gift that came too late for it."""
    gift = {"type": "gift", "amount": 9, "at": "2024-04-01T04:00:00Z"}
    events = "POST", "/rooms/stage/events"
    site.api(*events, {"host": "mei", "events": [gift | {"id": 1, "user": 11}]})
    site.api("PATCH", "/boards/periods/day/2024-04-01", {"finalised": True})
    site.api(*events, {"events": [gift | {"id": 2, "user": 12}]})


def fill(site):
    """Returns a change that can still be undone."""
    (site.folder / "users.csv").write_text(USERS, "utf-8")
    site.run("import", "users.csv")
    site.api("POST", "/tags/dense/members", {"add": list(range(0, 120_000, 3))})
    site.api("POST", "/tags/dense/members", {"add": [1]})  # Stored as a patch.
    (site.folder / "list.txt").write_text("1\n2\n3\n")
    Site(site.folder, BITSIFT_CODEC="int64-json").run("import", "list.txt", "--tag", "json")
    site.api("PATCH", "/tags/opted%20out", {"suppress": True})
    (site.folder / "one.txt").write_text("1\n")
    for day in ("2024-02-29", "2024-03-01", "2024-03-02", "2024-03-09"):  # Days without detail.
        site.run("import", "one.txt", "--event", "login", "--day", day)
    site.api("PUT", "/segments/paying%20vips", {"query": "vip AND spent > 0"})
    gifts = [
        {"type": "gift", "id": n, "user": user, "amount": 5 + n, "at": "2024-03-01T12:00:00Z"}
        for n, user in enumerate([1, "ann@example.com", "gone@example.com", 1])
    ]
    site.api("POST", "/rooms/live/events", {"events": [*gifts, {"type": "refund", "gift": 3}]})
    fill_boards(site)
    site.run("erase", "gone@example.com")
    site.api("POST", "/snapshots", {"name": "draw", "query": "vip", "size": 2, "holdout": 1})
    fill_daily_loop(site)
    return site.api("POST", "/tags/vip/members", {"remove": ["007"]})["change"]


def main(name):
    (folder := Path(__file__).with_name(name)).mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        site = Site(scratch, BITSIFT_TIME_ZONE="Asia/Shanghai", BITSIFT_SECRET_KEY=SECRET_KEY)
        with site.serving("--workers", "0"):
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
