import subprocess

import pytest
import redis

from tests import programs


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
