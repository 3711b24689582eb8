"""Faults in sources and deliveries, while users enter, leave and opt out. It has two workers."""

import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import psycopg

from drills.stage import Process, Stage
from tests import programs, servers
from tests.programs import wait_for

AT_THE_RECEIVER = ["fail", "lose its answer", "ask to wait", "hang", "fail, and one opts out"]
AT_THE_RECEIVER += ["lose its answer, and one opts out"]
KILLS = ["kill the workers in mid-message", "kill the workers at any time"]
DROP = "the source drops in mid-result"
FAULTS = [*AT_THE_RECEIVER * 2, *KILLS, DROP, DROP]
_USERS_A_ROUND, _FAULTS_A_ROUND = 1100, 5
_QUERY = (
    "SELECT id, vip, fan, quiet, 'end' AS last, version FROM users WHERE CASE WHEN version ="
    " (SELECT at FROM trap) THEN pg_terminate_backend(pg_backend_pid()) ELSE true END"
)
_DELIVERIES: dict[str, dict[str, Any]] = {
    "gift": {"segment": "vip", "channel": "email", "priority": 1},
    "news": {"segment": "fan", "channel": "email", "priority": 2},
    "mirror": {"segment": "fan", "send": "changes"},
    "file": {"segment": "vip", "connection": "drop", "columns": ["last"]},
}


class Drill:
    def __init__(self, stage: Stage, stack: ExitStack) -> None:
        self.site, self.out = stage.site, stage.site.folder.resolve() / "out"
        self.site.token, self._ids = stage.token, count(1)
        self.workers = [stage.worker, Process([*self.site.command, "worker"], self.site)]
        stack.callback(self.workers[1].kill)
        url = stack.enter_context(programs.postgres_server())
        self.shop = stack.enter_context(psycopg.connect(url, autocommit=True))
        self.receiver = stack.enter_context(servers.Receiver())
        self.receiver.behave = self._behave
        self.pending: list[str] = []
        self.felt: Counter[str] = Counter()
        self.barred: dict[str, set[str]] = defaultdict(set)  # By delivery, whom it must not send.
        self.opted_out: set[str] = set()
        self.wrong: list[str] = []
        self.seen: dict[Path, set[bytes]] = defaultdict(set)
        self._lock, self._killing = threading.Lock(), threading.Lock()
        self._set_up(url)

    def _set_up(self, url: str) -> None:
        api = self.site.api
        self.shop.execute(
            "CREATE TABLE users (id int, vip bool, fan bool, quiet bool, version serial);"
            " CREATE TABLE trap AS SELECT 0 AS at"
        )
        api("PUT", "/connections/shop", {"url": url})
        self.receiver.secret = api("PUT", "/connections/hook", {"url": self.receiver.url})["secret"]
        self.site.run("connection", "drop", self.out.as_uri())
        api("PUT", "/sources/users", {"connection": "shop", "sql": _QUERY, "cursor": "version"})
        self._change_users()
        self.site.run("run", "users")
        api("PATCH", "/tags/quiet", {"suppress": True})
        api("PUT", "/channels/email", {"cap": 1, "days": 7})
        for name in ("vip", "fan"):
            api("PUT", f"/segments/{name}", {"query": name})
        usual = {"connection": "hook", "send": "entered", "backfill": True, "hold_users": 10**9}
        for name, own in _DELIVERIES.items():
            api("PUT", f"/deliveries/{name}", usual | own)

    def _change_users(self) -> None:
        new = list(islice(self._ids, _USERS_A_ROUND))
        self.shop.execute(
            "INSERT INTO users SELECT id, id %% 2 = 0, id %% 5 > 0, id %% 13 = 0"
            " FROM unnest(%s::int[]) id",
            [new],
        )
        self.shop.execute("UPDATE users SET fan = false, version = DEFAULT WHERE random() < 0.002")

    def _behave(self, message: Any) -> Any:
        name, users = message.data["delivery"], [user["id"] for user in message.data["users"]]
        with self._lock:
            fault = self.pending.pop() if self.pending else ""
            self.felt.update([fault] if fault else [])
        if message.type != "audience.left":
            self.wrong += [u for u in users if int(u) % 13 == 0 or u in self.barred[name]]
        if fault.endswith("opts out"):
            self.site.api("POST", "/tags/quiet/members", {"add": [user := random.choice(users)]})
            self.barred[name].add(user)  # Another delivery's batch may be on its way already.
            self.opted_out.add(user)
        if fault in KILLS:
            self._kill()
        if fault.startswith(("lose", "kill")):
            return "lose"
        answers = {"": 200, "hang": "hang", "ask to wait": (429, {"retry-after": "1"})}
        return answers.get(fault, 500)

    def _kill(self) -> None:
        with self._killing:
            for worker in self.workers:
                worker.kill()
                worker.start()

    def round(self, faults: list[str]) -> None:
        self.pending += [fault for fault in faults if fault not in (KILLS[1], DROP)]
        self._change_users()
        for _drop in range(faults.count(DROP)):
            self.shop.execute("UPDATE trap SET at = (SELECT max(version) - 20 FROM users)")
            before = self.site.count("ALL")
            self.site.api("POST", "/sources/users/runs")
            error = wait_for(lambda: self._ended("sources/users"), 120)["error"]
            assert "terminating" in error and self.site.count("ALL") == before, error
            self.shop.execute("UPDATE trap SET at = 0")
            self.felt[DROP] += 1
        routes = ["sources/users", *(f"deliveries/{name}" for name in _DELIVERIES)]
        for route in routes:
            self.site.api("POST", f"/{route}/runs")
        for _kill in range(faults.count(KILLS[1])):
            wait_for(lambda: any(self._last(route)["state"] != "waiting" for route in routes))
            time.sleep(random.random() * 1.5)
            self._kill()
            self.felt[KILLS[1]] += 1
        wait_for(lambda: all(map(self._ended, routes)), 180)

    def _last(self, route: str) -> dict[str, Any]:
        return self.site.api("GET", f"/{route}")["last_run"]

    def _ended(self, route: str) -> dict[str, Any] | None:
        return None if (run := self._last(route))["state"] in ("waiting", "running") else run

    def watch_files(self, over: threading.Event) -> None:
        while not over.wait(0.002):
            for path in sorted(self.out.glob("*.csv"), key=lambda p: (len(p.name), p.name))[-2:]:
                self.seen[path].add(path.read_bytes())

    def conclude(self) -> None:
        self.site.run("run", "users", *_DELIVERIES)
        vips, fans = (self._users(f"{tag} AND NOT quiet") for tag in ("vip", "fan"))
        assert not self.wrong, f"Suppressed users were sent: {self.wrong[:5]}"
        under: dict[str, set[str]] = defaultdict(set)  # Each user's webhook IDs on the channel.
        mirror: set[str] = set()
        for message in self.receiver.taken:
            users = {user["id"] for user in message.data["users"]}
            if message.data["delivery"] == "mirror":
                mirror = mirror - users if message.type == "audience.left" else mirror | users
            for user in users if message.data["delivery"] != "mirror" else ():
                under[user].add(message.id)
        assert max(map(len, under.values())) == 1, "Someone came twice, or passed the cap."
        assert under.keys() >= vips | fans, "An entrant was missed."
        assert self.site.count("did(bitsift_sent[channel = email])") == len(under)
        assert mirror == fans, f"The mirror differs: {[*mirror ^ fans][:5]}"
        rows = Counter(row for path in self.out.iterdir() for row in path.read_bytes().split()[1:])
        filed = {row.removesuffix(b",end").decode() for row in rows}
        assert max(rows.values()) == 1 and vips <= filed <= vips | self.opted_out
        for path, versions in self.seen.items():  # A retry may lack those who opted out since.
            lacking = {
                row for each in versions for row in {*each.split()} ^ {*path.read_bytes().split()}
            }
            assert lacking <= {f"{user},end".encode() for user in self.opted_out}, path
        for name in _DELIVERIES:
            for run in self.site.api("GET", f"/deliveries/{name}/runs")["runs"]:
                parts = (run[part] for part in ("suppressed", "capped", "held_out", "sent"))
                assert run["state"] != "done" or run["matched"] == sum(parts), run
        print(f"  {len(under):,} users came once each, in {len(self.receiver.attempts):,} attempts")
        print(f"  the mirror has its {len(mirror):,}, and {len(self.seen)} files were whole")
        print("  verify:", self.site.run("verify"), flush=True)

    def _users(self, condition: str) -> set[str]:
        rows = self.shop.execute(f"SELECT id FROM users WHERE {condition}")
        return {str(user) for (user,) in rows} - self.opted_out


def drill(stage: Stage, faults: int) -> Counter[str]:
    """Returns how often each fault was felt."""
    planned, over = list(islice(cycle(FAULTS), faults)), threading.Event()
    random.shuffle(planned)
    with ExitStack() as stack:
        own = Drill(stage, stack)
        (watcher := threading.Thread(target=own.watch_files, args=[over])).start()
        stack.callback(watcher.join)
        stack.callback(over.set)
        while planned or own.pending:
            own.round(planned[:_FAULTS_A_ROUND])
            del planned[:_FAULTS_A_ROUND]
        own.conclude()
    assert own.felt.total() == faults
    return own.felt
