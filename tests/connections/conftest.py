import sqlite3
import subprocess
from contextlib import closing
from datetime import timedelta

import pytest
import redis

from connections.deliveries import sending
from connections.sources import files
from tests import programs, servers
from tests.helpers import bitsift


@pytest.fixture(scope="package")
def url():
    """Of an application's own Redis."""
    with programs.redis_server() as url:
        yield url


@pytest.fixture
def theirs(url, store):
    with redis.Redis.from_url(url) as client:
        client.flushall()
        yield client


@pytest.fixture
def account(url, theirs):
    """Makes an account with these rights, and gives its URL."""

    def account(*rights):
        theirs.execute_command("ACL", "SETUSER", "guest", "reset", "on", ">s3cret", *rights)
        return url.replace("//", "//guest:s3cret@")

    return account


@pytest.fixture
def cluster_url(store, tmp_path):
    """Of one of two nodes that share the slots."""
    program = programs.require("real Redis", "redis-server")
    nodes = [(programs.free_port(), programs.free_port()) for _ in range(2)]
    servers = []
    try:
        for port, bus in nodes:
            settings = {"bind": "127.0.0.1", "port": port, "cluster-port": bus, "save": ""}
            settings |= {"cluster-enabled": "yes", "cluster-config-file": f"{port}.conf"}
            flags = [word for name, value in settings.items() for word in (f"--{name}", str(value))]
            run = subprocess.Popen([program, *flags], cwd=tmp_path, stdout=subprocess.DEVNULL)
            servers.append(run)
            programs.wait_for(lambda port=port: programs.listening(port))
        clients = [redis.Redis("127.0.0.1", port) for port, _bus in nodes]
        for half, client in enumerate(clients):
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", 8192 * half, 8192 * half + 8191)
        clients[0].execute_command("CLUSTER", "MEET", "127.0.0.1", *nodes[1])
        programs.wait_for(lambda: all(c.cluster("info")["cluster_state"] == "ok" for c in clients))
        yield f"redis://127.0.0.1:{nodes[0][0]}"
    finally:
        for server in servers:
            server.kill()
            server.wait()


@pytest.fixture
def outside(store, tmp_path_factory, monkeypatch):
    """A folder that is not in the data folder, as the connection `drop`."""
    monkeypatch.setattr(files, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(sending, "FIRST_WAIT", timedelta(seconds=0.01))
    monkeypatch.setattr(sending, "PATIENCE", timedelta(seconds=5))
    folder = tmp_path_factory.mktemp("outside")
    bitsift("connection", "drop", folder.as_uri())
    return folder


@pytest.fixture
def shop(outside):
    """Runs SQL in the database of the connection `shop`."""
    bitsift("connection", "shop", f"sqlite:///{outside}/shop.db")
    with closing(sqlite3.connect(outside / "shop.db")) as database:
        yield database.executescript


@pytest.fixture
def hook(outside):
    with servers.Receiver() as receiver:
        receiver.secret = bitsift("connection", "hook", receiver.url).strip()
        yield receiver


@pytest.fixture
def impatient(outside, monkeypatch):
    """A delivery's first failure ends its run."""
    monkeypatch.setattr(sending, "PATIENCE", timedelta())


@pytest.fixture
def deliver(api):
    """Saves a delivery of the tag `vip`."""

    def save(name="welcome", query="vip", **body):
        api.ok("PUT", f"/segments/{name}", {"query": query})
        usual = {"segment": name, "connection": "hook", "send": "entered", "backfill": True}
        return api.ok("PUT", f"/deliveries/{name}", usual | body)

    return save
