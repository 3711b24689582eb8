"""Servers that answer, but are not what a PING suggests."""

import pytest
import redis
from django.utils.html import strip_tags

from tags import engines
from tags.engines import redis_connection
from tags.engines.redis_connection import is_cluster_node
from tests import programs
from tests.helpers import count, current_link, tag

ACCOUNT = "ACL SETUSER guest reset on >s3cret"


@pytest.fixture
def server(store, settings, monkeypatch):
    monkeypatch.setattr(redis_connection, "RETRY_SECONDS", 0)
    with programs.redis_server() as url, redis.Redis.from_url(url) as server:
        server.execute_command(*f"{ACCOUNT} ~* +@all".split())
        settings.REDIS_URL = url.replace("//", "//guest:s3cret@")
        yield server


@pytest.mark.parametrize(
    ("command", "state"),
    [
        ("CONFIG SET maxmemory 1", "Out of memory"),
        ("REPLICAOF 127.0.0.1 {closed}", "Read-only"),
        ("CONFIG SET min-replicas-to-write 1", "Read-only"),
        ("ACL SETUSER guest -@scripting", "Without scripting"),
        ("ACL SETUSER guest resetkeys ~theirs:*", "Refusing commands"),
        ("ACL SETUSER guest resetpass >another", "Password refused"),
    ],
)
def test_status_says_why_redis_is_not_used(server, admin, caplog, command, state):
    tag("vip", 1, 2)
    server.execute_command(*command.format(closed=programs.free_port()).split())
    page = " ".join(strip_tags(admin.get("/manage/").text).split())
    assert f"Embedded engine (Redis: {state})" in page and f"Redis {state} 127.0.0.1" in page
    assert count("vip") == 2
    assert "s3cret" not in page + caplog.text


def test_a_server_without_hello_does_not_get_the_password_shown(server, admin, caplog, monkeypatch):
    def refuse(connection, *given, **more):
        raise redis.ResponseError("unknown command 'HELLO', with args beginning with: 's3cret'")

    monkeypatch.setattr(redis.Connection, "on_connect_check_health", refuse)
    said = admin.get("/manage/").text + caplog.text
    assert "HELLO" in said and "s3cret" not in said


def test_a_lone_server_that_answers_keyslot_is_used(server, monkeypatch):
    """As Valkey 9.1 does."""
    execute = redis.Redis.execute_command

    def answering(client, *command, **more):
        return 0 if "KEYSLOT" in str(command) else execute(client, *command, **more)

    monkeypatch.setattr(redis.Redis, "execute_command", answering)
    assert engines.current_engine().describe() == "Redis engine" and not server.keys()


@pytest.mark.parametrize("protocol", [2, 3])
def test_an_account_with_no_rights_can_tell_a_cluster(server, cluster_url, settings, protocol):
    with redis.Redis.from_url(cluster_url) as node:
        for each in (server, node):
            each.execute_command(*ACCOUNT.split())
    urls = settings.REDIS_URL, cluster_url.replace("//", "//guest:s3cret@")
    told = [is_cluster_node(redis.Redis.from_url(url, protocol=protocol)) for url in urls]
    assert told == [False, True]


def test_any_full_node_of_a_cluster_is_noticed(store, settings, cluster_url, monkeypatch):
    monkeypatch.setattr(redis_connection, "RETRY_SECONDS", 0)
    settings.REDIS_URL = cluster_url
    redis_connection.connection_to.cache_clear()
    for node in current_link().client.get_primaries():
        assert current_link().fault() is None
        node.redis_connection.config_set("maxmemory", 1)
        fault = current_link().fault()
        node.redis_connection.config_set("maxmemory", 0)
        assert fault.state == "Out of memory"
