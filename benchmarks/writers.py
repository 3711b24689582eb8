"""Single events from many callers, against one caller of a version that commits each alone."""

import http.client
import importlib.metadata
import json
import random
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from packaging.requirements import Requirement

from benchmarks import harness
from tests.site import ROOT, Site

BASELINE = "ece23f3"
USERS = 5_000_000
CALLERS = 64
ROUNDS, SECONDS = 5, 1.5
# Whom an event names, and whether it has an Idempotency-Key.
KINDS: dict[str, tuple[Callable[[], object], bool]] = {
    "known integers": (lambda: random.randrange(USERS), False),
    "new text IDs, with keys": (lambda: secrets.token_hex(16), True),
}
# An editable install would lend an older tree today's modules for those that it lacks.
_HIDE_CHECKOUT = """import sys
sys.meta_path[:] = [each for each in sys.meta_path if "__editable__" not in each.__module__]
"""


class Feed:
    """Sends events to one server, and keeps what was acknowledged."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._before = site.count("did(login)")
        self._answers: list[tuple[object, bool, int]] = []

    def rate(self, callers: int, kind: str, seconds: float) -> float:
        start = time.perf_counter()
        with ThreadPoolExecutor(callers) as pool:
            calls = [pool.submit(self._call, kind, start + seconds) for _ in range(callers)]
        return sum(call.result() for call in calls) / (time.perf_counter() - start)

    def _call(self, kind: str, end: float) -> int:
        (draw, keyed), sent = KINDS[kind], 0
        headers = {"Authorization": f"Bearer {self._site.token}"}
        with closing(http.client.HTTPConnection(self._site.url.removeprefix("http://"))) as link:
            while time.perf_counter() < end:
                user, key = draw(), {"Idempotency-Key": secrets.token_hex(8)} if keyed else {}
                body = json.dumps({"events": [{"user": user}]}).encode()
                link.request("POST", "/api/v1/events/login", body, headers | key)
                answer = json.load(response := link.getresponse())
                assert response.status == 200, answer
                self._answers.append((user, answer["first"][0], answer["change"]))
                sent += 1
        return sent

    def check(self, had: range, day: str) -> None:
        """Every acknowledged event is counted, with a change of its own and the right `first`."""
        assert len({change for *_, change in self._answers}) == len(self._answers)
        seen, same_day = set(), day == _today()
        for user, first, _change in sorted(self._answers, key=lambda answer: answer[2]):
            known = user in seen or (isinstance(user, int) and user in had)
            assert first != known or not same_day, user
            if not known:
                seen.add(user)
        assert self._site.count("did(login)") == self._before + len(seen)


def _today() -> str:
    return str(datetime.now(UTC).date())


@contextmanager
def baseline(commit: str = BASELINE) -> Iterator[Site]:
    """That commit's tree. Those of its pins that are not installed here go beside it."""
    with tempfile.TemporaryDirectory(prefix="bitsift-bench-") as folder:
        tree, own = Path(folder, "tree"), Path(folder, "packages")
        tree.mkdir()
        own.mkdir()
        (own / "sitecustomize.py").write_text(_HIDE_CHECKOUT)
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=tree, check=True)
        lines = (tree / "requirements.txt").read_text().splitlines()
        pins = [Requirement(pin) for line in lines if (pin := line.partition("#")[0].strip())]
        if lacking := [str(pin) for pin in pins if not _is_met(pin)]:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            subprocess.run([*pip, "--target", str(own), *lacking], check=True)
        command = [sys.executable, str(tree / "manage.py")]
        yield Site(folder, command, BITSIFT_TIME_ZONE="UTC", PYTHONPATH=str(own))


def _is_met(pin: Requirement) -> bool:
    installed = importlib.metadata.distributions(name=pin.name)
    needless = pin.marker is not None and not pin.marker.evaluate()
    return needless or any(each.version in pin.specifier for each in installed)


def _seed(site: Site, active: range, day: str) -> None:
    for users, flags in (
        (range(USERS), ["--tag", "member"]),
        (active, ["--event", "login", "--day", day]),
    ):
        (path := site.folder / "users.csv").write_text("id\n" + "\n".join(map(str, users)))
        site.run("import", path, *flags)


def run() -> None:
    active, day = range(0, USERS, 20), _today()
    print(f"  {USERS:,} users, of whom {len(active):,} have logged in today", flush=True)
    with baseline() as old, harness.installation() as new:
        for site in (old, new):
            _seed(site, active, day)
        with old.serving(), new.serving():
            before, now = Feed(old), Feed(new)
            contenders = {
                f"one caller on {BASELINE}": (before, 1),
                "one caller": (now, 1),
                f"{CALLERS} callers": (now, CALLERS),
            }
            for kind in KINDS:
                rates = defaultdict(list)
                for seconds in (SECONDS / 4, *[SECONDS] * ROUNDS):  # The first round warms up.
                    for name, (feed, callers) in contenders.items():
                        rates[name].append(feed.rate(callers, kind, seconds))
                medians = {name: statistics.median(each[1:]) for name, each in rates.items()}
                for name, rate in medians.items():
                    print(f"  {kind}, {name}: {rate:,.0f} events a second")
                was, one, many = medians.values()
                harness.goal(
                    f"{CALLERS} callers against one before, {kind}", many / was, at_least=3
                )
                print(f"  one caller against one before, {kind}: {one / was:.2f}")
            for feed in (before, now):
                feed.check(active, day)
