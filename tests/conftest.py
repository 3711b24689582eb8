import gc
from collections import Counter
from unittest.mock import Mock, patch

import fakeredis
import pytest
import redis
from django.db import connection, transaction
from django.test import Client
from django.test.utils import setup_databases, teardown_databases
from django.utils import timezone
from hypothesis import HealthCheck, is_hypothesis_test
from hypothesis import settings as hypothesis_settings

from accounts import tokens
from accounts.models import Account
from core import commands
from core.database import execute
from tags import engines
from tags.engines import embedded, redis_connection
from tags.models import Installation
from tags.store import blobs
from tests import programs
from tests.helpers import Api
from tests.site import Site

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
hypothesis_settings.load_profile("seeded")
# Other values of these parameters send no other SQL, so PostgreSQL does not repeat them.
ON_POSTGRESQL = {
    "engine": "embedded",
    "redis_client": "real-redis",
    "blocks": "one block",
    "visitor": "admin",
}
QUICK_CASES = 4
CONSTANT_TABLES = {"auth_permission", "django_content_type"}


def pytest_addoption(parser):
    parser.addoption("--database-only", action="store_true", help="what PostgreSQL runs again")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes seconds, so `make test-quick` leaves it out")
    config.addinivalue_line(
        "markers", "migrates: its commands look for migrations, as real ones do"
    )
    Site.patience = 300
    gc.set_threshold(50_000)  # As the product's command does.
    embedded.EmbeddedEngine.operations_before_compiling = 0  # As in the server.


def pytest_collection_modifyitems(config, items):
    if config.getoption("--database-only"):
        items[:] = filter(runs_on_postgresql, items)
    if programs.QUICK:
        shorten(items)


def runs_on_postgresql(item):
    case = item.callspec.params if hasattr(item, "callspec") else {}
    usual = all(case.get(name, value) == value for name, value in ON_POSTGRESQL.items())
    return usual and "store" in item.fixturenames and item.path.name != "test_servers.py"


def shorten(items):
    """Tests of real programs leave themselves out, in `programs.require` and `Site`."""
    cases = Counter()
    for item in items:
        stores = "store" in item.fixturenames
        cases[item.function] += stores
        if item.get_closest_marker("slow") or (stores and is_hypothesis_test(item.function)):
            what = "long runs"
        elif cases[item.function] > QUICK_CASES:
            what = f"cases after a test's first {QUICK_CASES}"
        else:
            continue
        item.add_marker(pytest.mark.skip(f"{programs.LEFT_OUT}{what} (the quick form)"))


def pytest_collection_finish():
    gc.freeze()


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", [])
    reasons = Counter(report.longrepr[2].removeprefix("Skipped: ") for report in skipped)
    for reason, tests in sorted(reasons.items()):
        if reason.startswith(programs.LEFT_OUT):
            terminalreporter.write_line(f"{reason}: {tests}", yellow=True)


@pytest.fixture(scope="session")
def emptying(django_test_environment, django_db_modify_db_settings, django_db_blocker):
    """Makes the test database, and gives the SQL that empties it.

    Django's own flush takes longer than most tests: it makes every permission again.
    """
    with django_db_blocker.unblock():
        made = setup_databases(verbosity=0, interactive=False, serialized_aliases=[])
        tables = set(connection.introspection.django_table_names()) - CONSTANT_TABLES
    yield [f'DELETE FROM "{table}"' for table in sorted(tables)]
    with django_db_blocker.unblock():
        teardown_databases(made, verbosity=0)


@pytest.fixture
def store(request, emptying, django_db_blocker, settings, tmp_path):
    """An empty installation with real transactions, a cold cache and its own data folder."""
    settings.DATA_DIR = tmp_path
    blobs.forget_cached()
    # Each command looks for migrations, which takes as long as a small import.
    prepare = commands.prepare_database if request.node.get_closest_marker("migrates") else Mock()
    with django_db_blocker.unblock(), patch.object(commands, "prepare_database", prepare):
        with transaction.atomic():
            for statement in emptying:
                execute(statement)
            Installation.objects.create(pk=1)
        yield
        timezone.deactivate()  # A command leaves its installation's zone on the thread.
        if connection.vendor == "postgresql" and connection.is_usable():
            execute("RESET ALL")  # A new session would have to load the catalogue again.
            connection.init_connection_state()
        else:
            connection.close()


@pytest.fixture(scope="session")
def redis_url():
    with programs.redis_server() as url:
        yield url


@pytest.fixture(scope="session")
def cluster_url():
    with programs.redis_cluster() as nodes:
        yield f"redis://127.0.0.1:{min(nodes)}"


def _use(name, request, settings, monkeypatch):
    if name == "uncompiled":
        monkeypatch.setattr(embedded.EmbeddedEngine, "operations_before_compiling", float("inf"))
    if name in ("embedded", "uncompiled"):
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
    redis_connection.connection_to.cache_clear()
    engines.engine_for.cache_clear()
    in_use = redis_connection.connection_to(settings.REDIS_URL)
    in_use.client.flushall()
    yield in_use.client
    # Falling back gives right answers too, so it could hide a Redis path that never works.
    assert in_use.failures == 0 or request.node.get_closest_marker("redis_fails")


@pytest.fixture(params=["embedded", "uncompiled", "fakeredis", "real-redis", "redis-cluster"])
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
