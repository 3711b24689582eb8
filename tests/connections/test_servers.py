"""A source or a delivery through each real server."""

import psycopg
import pytest
import redis
from django.core.management import CommandError

from connections.models import Connection
from connections.systems import addresses, database
from tags.models import Tag
from tests import programs, servers
from tests.connections.helpers import lines, run, stops
from tests.helpers import bitsift, count, tag, who


@pytest.fixture(scope="module")
def postgres():
    with programs.postgres() as server, psycopg.connect(server.url, autocommit=True) as own:
        yield server.url, own.execute


@pytest.fixture(scope="module")
def mariadb():
    with servers.mariadb() as (url, root):
        yield url, root.query


@pytest.fixture(params=["postgres", "mariadb"])
def sql(request, outside):
    url, execute = request.getfixturevalue(request.param)
    bitsift("connection", "db", url, "--test")
    execute("DROP TABLE IF EXISTS u")
    execute(
        "CREATE TABLE u (id bigint, name varchar(20), paid boolean, spend decimal(20, 2),"
        " born date, seen timestamp NULL, zip varchar(5))"
    )
    execute(
        "INSERT INTO u VALUES (1, '李: 5%', true, 0.1, '1990-02-03', '2024-03-01 10:00', '01234'),"
        " (9007199254740993, NULL, false, 123456789012345678.25, NULL, '2024-03-05 10:00', NULL)"
    )
    return execute


def test_a_database_is_read_exactly_and_only_read(api, sql, monkeypatch):
    monkeypatch.setattr(database, "_FIRST_ROWS", 1)
    query = "SELECT * FROM u WHERE name IS NULL OR name LIKE '%: 5%' ;"
    api.ok("PUT", "/sources/users", {"connection": "db", "sql": query, "cursor": "seen"})
    run("users")
    assert who('paid AND spend = 0.1 AND born = 1990-02-03 AND zip = "01234"') == ["1"]
    assert who("spend = 123456789012345678.25") == ["9007199254740993"]
    sql("INSERT INTO u (id, seen) VALUES (3, '2024-03-05 09:30')")
    assert (run("users")["rows"], count("ALL")) == (2, 3)
    for writing in (
        "DELETE FROM u RETURNING id",
        "SELECT 1; COMMIT; DROP TABLE u",
        "DROP TABLE u",
        "SELECT 1) TO STDOUT --",
    ):
        api.ok("PUT", "/sources/bad", {"connection": "db", "sql": writing})
        stops("bad")
    assert run("users")["rows"] == 2


def test_a_database_elsewhere_must_show_a_certificate(api, sql, monkeypatch):
    monkeypatch.setattr(addresses, "is_loopback", lambda host: False)
    assert "certificate or its encryption" in api.refused(502, "POST", "/connections/db/test")


def test_postgresql_has_more_types(api, outside, postgres):
    bitsift("connection", "db", postgres[0])
    query = (
        "SELECT md5('a')::uuid AS id, ARRAY['x', NULL, 'y, \"z\"'] AS tags,"
        " '{\"a\": 1}'::jsonb AS extra,"
        " '2024-03-01 23:00-05'::timestamptz AS seen, '1 day'::interval AS wait,"
        " '10.0.0.1'::inet AS ip, 1 / 3.0 AS share, 'NaN'::numeric AS odd"
    )
    api.ok("PUT", "/sources/users", {"connection": "db", "sql": query})
    run("users")
    assert {tag.name for tag in Tag.objects.all()} == {"x", 'y, "z"'}
    assert who("x AND seen = 2024-03-02 AND share > 0.33") == [
        "0cc175b9-c0f1-b6a8-31c3-99e269772661"
    ]


@pytest.mark.parametrize(
    ("fault", "said"),
    [("pg_terminate_backend(pg_backend_pid())", "terminating"), ("1 / (id - 5000) > 0", "by zero")],
)
def test_a_query_that_fails_mid_result_changes_nothing(api, outside, postgres, fault, said):
    bitsift("connection", "db", postgres[0])
    query = f"SELECT id, CASE WHEN id = 5000 THEN {fault} END AS x FROM generate_series(1, 9000) id"
    api.ok("PUT", "/sources/users", {"connection": "db", "sql": query})
    assert (said in stops("users"), count("ALL")) == (True, 0)


def test_a_wrong_password_and_a_missing_right_are_named(api, mariadb):
    api.ok("PUT", "/connections/db", {"url": mariadb[0].replace("s3cr", "hunter2")})
    assert "the password" in api.refused(502, "POST", "/connections/db/test")
    api.ok("PUT", "/connections/db", {"url": mariadb[0][:-4] + "mysql"})
    assert "Permission" in api.refused(502, "POST", "/connections/db/test")


def there_and_back(api, deliver):
    """Two runs leave two files, which a source takes once."""
    tag("vip", 1, 2)
    deliver(connection="far", path="out/é-{run}.csv")
    api.ok(
        "PUT", "/sources/back", {"connection": "far", "path": "out/*.csv", "options": {"tag": "b"}}
    )
    run("welcome")
    tag("vip", 3)
    run("welcome")
    assert (run("back")["files"], run("back"), who("b")) == (2, {}, ["1", "2", "3"])


def test_s3(api, outside, deliver):
    with servers.s3() as (url, client):
        api.ok("PUT", "/connections/far", {"url": url.replace("s3cr", "hunter2")})
        assert "the password" in api.refused(502, "POST", "/connections/far/test")
        bitsift("connection", "far", url, "--test")
        there_and_back(api, deliver)
        body = client.get_object(Bucket="shop", Key="team/out/é-2.csv")["Body"].read()
        assert body.split() == [b"user_id", b"3"]


def test_sftp(api, admin, outside, deliver):
    with servers.sftp() as server:
        wrong = f"{server.url}?host_key=SHA256:{'A' * 43}"
        for url, said in ((wrong, "has changed"), (server.url, "host key is")):
            with pytest.raises(CommandError, match=said):
                bitsift("connection", "far", url, "--private-key", server.key, "--test")
        page = f"/manage/connections/{Connection.objects.get(name='far').pk}/test/"
        assert f'value="{server.fingerprint}"' in admin.post(page).text
        assert "It works" in admin.post(page, {"trust": server.fingerprint}).text
        there_and_back(api, deliver)
        assert lines(server.folder / "out/é-2.csv") == ["user_id", "3"]
        assert len([*(server.folder / "out").iterdir()]) == 2


def test_redis(api, outside, deliver, redis_url):
    bitsift("connection", "cache", redis_url, "--test")
    tag("vip", 1, 10)
    deliver(connection="cache", send="all", path="app:vip")
    run("welcome")
    assert redis.Redis.from_url(redis_url).getdel("app:vip") == bytes([0b01000000, 0b00100000])
    tag("vip", "ann")
    assert "“ann”" in stops("welcome")
