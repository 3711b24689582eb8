import re

import fakeredis
import pytest
import redis
from django.test import Client
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from config.accounts import tokens
from config.accounts.models import Account
from tags import engines
from tags.engines import link
from tags.store import blobs
from tests import programs
from tests.helpers import Api

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--database-only", action="store_true", help="only tests that use the store")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--database-only"):
        items[:] = [
            i
            for i in items
            if "store" in i.fixturenames and not re.search("fakeredis|cluster", i.name)
        ]


def pytest_terminal_summary(terminalreporter):
    for what in sorted(programs.LEFT_OUT):
        terminalreporter.write_line(f"Left out: {what}", yellow=True)


@pytest.fixture
def store(transactional_db, settings, tmp_path):
    """An empty installation with real transactions, a cold cache and its own data folder."""
    settings.DATA_DIR = tmp_path
    blobs.forget_cached()


@pytest.fixture(scope="session")
def redis_url():
    with programs.redis_server() as url:
        yield url


@pytest.fixture(scope="session")
def cluster_url():
    with programs.redis_cluster() as nodes:
        yield f"redis://127.0.0.1:{min(nodes)}"


def _use(name, request, settings, monkeypatch):
    if name == "embedded":
        yield None
        return
    if name == "fakeredis":
        fake = fakeredis.FakeRedis()
        monkeypatch.setattr(redis.Redis, "from_url", lambda *args, **kwargs: fake)
        settings.REDIS_URL = "redis://fake"
    else:
        settings.REDIS_URL = request.getfixturevalue(
            "cluster_url" if "cluster" in name else "redis_url"
        )
    link.link_to.cache_clear()
    engines.engine_for.cache_clear()
    in_use = link.link_to(settings.REDIS_URL)
    in_use.client.flushall()
    yield in_use.client
    # Falling back gives right answers too, so it could hide a Redis path that never works.
    assert in_use.failures == 0 or request.node.get_closest_marker("redis_fails")


@pytest.fixture(params=["embedded", "fakeredis", "real-redis", "redis-cluster"])
def engine(request, store, settings, monkeypatch):
    """Runs the test on each engine. Its value is the Redis client, if there is one."""
    yield from _use(request.param, request, settings, monkeypatch)


@pytest.fixture(params=["fakeredis", "real-redis"])
def redis_client(request, store, settings, monkeypatch):
    yield from _use(request.param, request, settings, monkeypatch)


@pytest.fixture
def api_as(store):
    return lambda role, **more: Api(Client(), tokens.issue(f"{role}-token", role, **more))


@pytest.fixture
def api(api_as):
    return api_as("admin")


@pytest.fixture
def signed_in(store):
    def sign_in(role, **more):
        client = Client()
        client.force_login(Account.objects.create(username=role, role=role, **more))
        return client

    return sign_in


@pytest.fixture
def admin(signed_in):
    """A test client signed in as an admin."""
    return signed_in("admin")
