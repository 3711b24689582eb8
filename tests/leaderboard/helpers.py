"""Short ways to write events, and the board that a plain sort makes of them."""

from datetime import datetime

from leaderboard import boards, feed, rooms, times
from leaderboard.ranking.base import View
from tags.store.catalogue import parse

START = 1_800_000_000_000


def at(seconds):
    return times.iso(START + round(seconds * 1000))


def enter(user, seconds=0, **more):
    return {"type": "enter", "user": user, "at": at(seconds), **more}


def leave(user, seconds=0):
    return {"type": "leave", "user": user, "at": at(seconds)}


def gift(key, user, amount, seconds=0, **more):
    return {"type": "gift", "id": key, "user": user, "amount": amount, "at": at(seconds), **more}


def refund(key):
    return {"type": "refund", "gift": key}


def send(*events, room="r", host=""):
    return feed.receive(room, events, host)


def entries(view="online", query=None, room="r"):
    with boards.opened(rooms.named(room), View(view), query and parse(query)) as board:
        return [entry for rank, entry in board.page(0, 100_000)]


def order(*args, **kwargs):
    return [entry.user_id for entry in entries(*args, **kwargs)]


def standings(*args, **kwargs):
    return [(e.user_id, e.contribution, e.entered_at) for e in entries(*args, **kwargs)]


def plain_sort(events, view):
    refunded = {e["gift"] for e in events if e["type"] == "refund"}
    gifts = {e["id"]: e for e in events if e["type"] == "gift" and e["id"] not in refunded}
    seen, left = {}, {}
    for event in events:
        if event["type"] != "refund":
            when = round(datetime.fromisoformat(event["at"]).timestamp() * 1000)
            (left if event["type"] == "leave" else seen).setdefault(event["user"], []).append(when)
    rows = [
        (user, sum(g["amount"] for g in gifts.values() if g["user"] == user), min(when))
        for user, when in seen.items()
        if view == "all" or max(when) > max(left.get(user, [0]))
    ]
    return sorted(rows, key=lambda row: (-row[1], row[2], row[0]))
