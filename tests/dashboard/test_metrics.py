"""`/metrics` and `/healthz`."""

import re
from pathlib import Path
from urllib.request import Request, urlopen

from django.db import OperationalError
from django.test import Client
from prometheus_client.parser import text_string_to_metric_families

from accounts import tokens
from connections.models import Connection, Run, Source
from jobs.models import Job
from tags.models import Installation
from tests import programs
from tests.site import Site


def samples(text):
    families = text_string_to_metric_families(text)
    return [(s.name, s.labels, s.value) for family in families for s in family.samples]


def total(found, metric, **labels):
    matching = [
        v for name, has, v in found if name == f"bitsift_{metric}" and labels.items() <= has.items()
    ]
    assert matching, metric
    return sum(matching)


def test_it_tells_of_jobs_runs_feeds_and_redis(redis_client, api):
    api.ok("POST", "/events/a%22b%5C", {"events": [{"user": 1}]})
    Job.objects.create(function="undo")
    shop = Connection.objects.create(name="shop", key="shop")
    source = Source.objects.create(
        name="orders", key="orders", connection=shop, hold_users=1, minutes=1, hold_percent=1
    )
    Run.objects.create(source=source, state="held")
    headers = {"Authorization": f"Bearer {tokens.issue('watch', 'viewer')}"}
    for path in ("/metrics", "/api/v1/metrics"):
        found = samples(text := Client().get(path, headers=headers).text)
        assert total(found, "jobs", state="waiting") == total(found, "users") == 1
        assert (
            total(found, "run_state", name="orders", state="held") == total(found, "run_state") == 1
        )
        assert total(found, "feed_age_seconds", event='a"b\\') > 0
        assert (total(found, "redis_up"), total(found, "workers")) == (1, 0)
    guide = (Path(__file__).parents[2] / "docs/guides/monitoring.md").read_text()
    documented = {re.sub("_bucket$", "", name) for name in re.findall(r"bitsift_\w+", guide)}
    assert documented == set(re.findall(r"# TYPE (\w+)", text))
    assert Client().get("/metrics").status_code == 401
    app = {"Authorization": f"Bearer {tokens.issue('shop', 'app')}"}
    assert Client().get("/metrics", headers=app).status_code == 403


def test_any_process_answers_for_the_requests_of_all(tmp_path):
    with Site(tmp_path).migrated().serving("--processes", "2", "--workers", "0") as site:
        for _each in range(20):
            site.api("POST", "/users", {"ids": [1]})

        def all_counted():
            asked = Request(
                f"{site.url}/metrics", headers={"Authorization": f"Bearer {site.token}"}
            )
            with urlopen(asked) as answer:
                found = samples(answer.read().decode())
            processes = {has["process"] for name, has, _value in found if name == "bitsift_backlog"}
            return len(processes) == 2 and (
                total(found, "requests_total", kind="write", status="200"),
                total(found, "request_seconds_bucket", kind="write", le="+Inf"),
                total(found, "backlog", kind="write"),
            ) == (20, 20, 0)

        programs.wait_for(all_counted)


def test_the_health_check_fails_with_the_database(store, monkeypatch):
    def down():
        raise OperationalError("connection refused")

    assert Client().get("/healthz").status_code == 200
    monkeypatch.setattr(Installation, "get", down)
    assert Client().get("/healthz").status_code == 503
