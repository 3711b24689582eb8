"""How stale 200 open room pages get while one writer offers 1,000 events a second."""

import http.client
import itertools
import random
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import harness, rooms

BOARDS, SECONDS, BATCH, BATCHES_PER_SECOND = 200, 20, 100, 10
VARIANTS = ("", "view=all", "q=vip", "view=all&find=500")
LEAD = 777_000_000  # The leader gives 1 more with each batch, so a page shows how far it has got.


def sign_in() -> str:
    from django.conf import settings
    from django.test import Client

    from accounts.models import Account

    client = Client()
    client.force_login(Account.objects.create(username="watcher", role="operator"))
    return f"{settings.SESSION_COOKIE_NAME}={client.cookies[settings.SESSION_COOKIE_NAME].value}"


def run() -> None:
    with harness.installation() as site:
        harness.inside(site, rooms.fill, rooms.SMALL)
        cookie = harness.inside(site, sign_in)
        with site.serving(), ThreadPoolExecutor(BOARDS) as pool:
            client, route = harness.Client(site), f"/rooms/{rooms.SMALL}/events"
            client("POST", "/tags/vip/members", {"add": ["leader", *range(0, rooms.SMALL, 3)]})
            lead = {"type": "gift", "user": "leader", "amount": 1}
            client("POST", route, {"events": [lead | {"id": "lead", "amount": LEAD}]})
            acknowledged: list[float] = []
            chance, start = random.Random(0), time.monotonic() + 1
            pages = [
                pool.submit(_watch, site.url, cookie, variant, start + n / BOARDS, acknowledged)
                for n, variant in zip(range(BOARDS), itertools.cycle(VARIANTS))
            ]
            while time.monotonic() < start + SECONDS:
                _sleep_until(start + len(acknowledged) / BATCHES_PER_SECOND)
                batch = rooms.callbacks(rooms.SMALL, BATCH - 1, chance)
                batch.append(lead | {"id": f"lead-{len(acknowledged)}"})
                client("POST", route, {"events": batch})
                acknowledged.append(time.monotonic())
            peaks = [peak for page in pages for peak in page.result()]
    print(f"  events a second achieved: {BATCH * len(acknowledged) / SECONDS:,.0f}")
    print(f"  age of the oldest event not shown, just before each of {len(peaks):,} updates:")
    print(f"  median {statistics.median(peaks):.2f} s, worst {max(peaks):.2f} s")
    harness.goal("staleness, 99th percentile, s", statistics.quantiles(peaks, n=100)[-1], at_most=2)


def _watch(url: str, cookie: str, variant: str, due: float, acked: list[float]) -> list[float]:
    """Asks as room.js does: a second after it last asked, or at once if the answer took longer."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    headers, end = {"Cookie": cookie, "HX-Request": "true"}, due + SECONDS - 1
    seen, shown, peaks = "", None, []
    while due < end:
        _sleep_until(due)
        due = time.monotonic() + 1
        connection.request("GET", f"/rooms/1/news/?{variant}&seen={seen}", headers=headers)
        response = connection.getresponse()
        html = response.read().decode()
        if shown is not None and shown < len(acked):
            peaks.append(time.monotonic() - acked[shown])
        if response.status != 204:
            seen = re.search('name="seen" value="(\\w+)"', html)[1]
            shown = int(re.search('"given">(777,[0-9,]+)', html)[1].replace(",", "")) - LEAD
    connection.close()
    return peaks


def _sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))
