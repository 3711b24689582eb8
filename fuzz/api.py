"""Schemathesis against a server of its own: `python -m fuzz.api api RUNS SEED`."""

import json
import os
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import django
import hypothesis
import requests
import schemathesis
from hypothesis import strategies
from ninja.responses import NinjaJSONEncoder

from tests.site import Site

_GIFT = {"type": "gift", "user": "2", "id": "g2", "amount": 1}
_TASKS = [  # With no worker, neither ever runs.
    ("PUT", "/sources/draw", {"connection": "db", "sql": "SELECT 1"}),
    ("PUT", "/deliveries/best", {"connection": "hook", "segment": "best", "send": "all"}),
]
# By field. Most requests get some of these, or nearly all would end at an unknown name.
_REAL: dict[str, list[Any]] = {
    "tag": ["vip", "paid"],
    "name": ["best", "draw", "amount"],
    "event": ["login", "buy"],
    "room": ["stage"],
    "host": ["mei"],
    "on": ["2024-03-01", "1969-12-31", "9999-01-01"],
    "id": ["1", "ann"],
    "user": ["1", "ann"],
    "change": [1, 2, 5, 9],
    "query": ["ALL", "vip OR age > 5", "days(login, last 9999 days) > 1"],
    "from": ["2024-03-01", "0001-01-01", "9999-12-01"],
    "to": ["2024-03-09", "0001-01-09", "9999-12-31"],
    "attribute": ["age", "city", "joined"],
    "group": ["status"],
    "connection": ["hook", "db"],
    "segment": ["best"],
    "period": ["day", "week", "month"],
    "run": [1, 2],
    "events": [[_GIFT], [{"user": "2"}]],
}


def main(runs: int, seed: int) -> None:
    from config.api import api
    from fuzz import installation

    token = installation.fill()
    described = json.dumps(api.get_openapi_schema(), cls=NinjaJSONEncoder)
    schema = schemathesis.openapi.from_dict(json.loads(described))
    site = Site(Path.cwd(), BITSIFT_DATA=os.environ["BITSIFT_DATA"], BITSIFT_TIME_ZONE="UTC")
    statuses: Counter[int] = Counter()
    with site.serving("--workers", "0"), requests.Session() as session:
        session.trust_env = False  # No proxy: requests go to this server alone.
        session.headers["Authorization"] = f"Bearer {token}"
        root = f"{site.url}/api/v1"
        upload = session.post(f"{root}/imports", files={"file": ("a.csv", "id\n1\n")})
        _REAL["key"] = [upload.json()["id"]]
        for found in schema.get_all_operations():
            if found.ok().path.endswith("/test"):  # It would connect to whatever was generated.
                continue
            for name, url in {"hook": "http://127.0.0.1:9", "db": "mysql://127.0.0.1:9/a"}.items():
                session.put(f"{root}/connections/{name}", json={"url": url})
            for method, route, body in (*installation.requests(), *_TASKS):
                session.request(method, root + route, json=body)
            statuses += _exercise(found.ok(), site, session, runs, seed)
    if faults := sum(count for status, count in statuses.items() if status >= 500):
        causes = [line for line in site.log.read_text().splitlines() if line[:1].strip()]
        sys.exit("\n".join([*dict.fromkeys(causes), f"Server errors: {faults}"]))
    if statuses[200] < statuses.total() / 5:
        sys.exit(f"Too few requests were accepted for this to show anything: {statuses}")
    print(f"Done {statuses.total()} requests ({statuses[200]} accepted)")


def _exercise(
    operation: Any, site: Site, session: requests.Session, runs: int, seed: int
) -> Counter[int]:
    statuses: Counter[int] = Counter()
    modes = schemathesis.GenerationMode
    cases = strategies.one_of([operation.as_strategy(generation_mode=mode) for mode in modes])

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=runs,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(cases, strategies.randoms(use_true_random=True))
    def send(case: Any, chance: Any) -> None:
        for fields in (case.path_parameters, case.query, case.body):
            for name in sorted(_REAL.keys() & fields) if isinstance(fields, dict) else ():
                if chance.random() < 0.75:
                    fields[name] = chance.choice(_REAL[name])
        request = case.as_transport_kwargs(base_url=site.url)
        request["headers"].pop("Authorization", None)
        response = session.request(**request, allow_redirects=False, timeout=120)
        statuses[response.status_code] += 1
        if response.status_code >= 500:
            print(f"{response.status_code}: {case.method} {response.url} {case.body!r}"[:600])

    send()
    return statuses


if __name__ == "__main__":
    django.setup()
    main(int(sys.argv[2]), int(sys.argv[3]))
