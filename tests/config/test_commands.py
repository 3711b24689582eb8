"""The commands as real processes, outside the checkout."""

import json
import os
import signal
import socket
from pathlib import Path
from urllib.request import Request

import pytest

from tests import programs
from tests.site import DIRECT, Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def children_of(process):
    listed = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    if not listed.exists():
        pytest.skip("needs Linux's /proc")
    return [Path("/proc", pid) for pid in listed.read_text().split()]


def refusal(site, *arguments):
    done = site.attempt(*arguments)
    assert done.returncode and not done.stdout and "Traceback" not in done.stderr
    return done.stderr


def test_import_count_and_export(site):
    (site.folder / "users.csv").write_text("id,vip,city\n10,yes,Paris\n9,yes,Lyon\nab,no,Paris\n")
    assert json.loads(site.run("import", "users.csv", "--json"))["new_users"] == 3
    assert site.run("count", "city = paris") == "2"
    assert site.run("export", "vip", "--column", "city") == "user_id,city\n9,Lyon\n10,Paris"
    site.run("export", "NOT vip", "--output", "out.txt")
    assert (site.folder / "out.txt").read_text() == "ab\n"

    assert "vip" in refusal(site, "count", "vpi")
    assert "“ab”" in refusal(site, "export", "ALL", "--format", "int64-json", "--output", "out.txt")
    assert (site.folder / "out.txt").read_text() == "ab\n"
    assert "has data" in refusal(site, "demo", "--users", 10)


def test_the_password_is_shown_once_and_ctrl_c_stops_the_worker_too(site):
    with site.serving():
        assert len(site.password) == 16
        [worker] = programs.wait_for(lambda: children_of(site.server))
        site.server.send_signal(signal.SIGINT)
        site.server.wait(30)
        assert not worker.exists()
    assert "Traceback" not in site.log.read_text()
    with site.serving():
        assert "Password" not in site.log.read_text()
        assert b"--accent" in site.get("/static/bitsift/app.css")


def test_a_local_redis_is_started_used_and_stopped(site):
    programs.require("real Redis", "redis-server")
    with site.migrated().serving("--local-redis"):
        site.api("POST", "/tags/vip/members", {"add": [1, 2]})
        assert site.api("POST", "/count", {"query": "vip"})["count"] == 2
        started = programs.wait_for(lambda: children_of(site.server))
        assert "redis-server\n" in [(child / "comm").read_text() for child in started]
    assert not any(child.exists() for child in started)
    assert "Redis cannot be used" not in site.log.read_text()


def test_a_taken_port_is_named(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal(site.migrated(), "serve", "--port", taken.getsockname()[1])


@pytest.mark.parametrize(
    "name",
    ["DATABASE_URL", "REDIS_URL", "BITSIFT_CODEC", "BITSIFT_TIME_ZONE", "BITSIFT_CACHE_MB"],
)
def test_a_wrong_setting_is_named(tmp_path, name):
    assert name in refusal(Site(tmp_path, **{name: "nonsense"}), "count", "ALL")


def test_results_are_utf_8_whatever_the_locale(tmp_path):
    (tmp_path / "list.txt").write_text("张三\n", "utf-8")
    site = Site(tmp_path, PYTHONIOENCODING="ascii").migrated()
    assert "“t”" in site.run("import", "list.txt", "--tag", "t", "--format", "txt")
    assert site.run("ids", "list.txt", "--format", "txt") == "张三"


def test_the_translation_is_installed(tmp_path):
    with Site(tmp_path).migrated().serving("--workers", "0") as site:
        asked = Request(f"{site.url}/sign-in/", headers={"Accept-Language": "zh-CN"})
        with DIRECT.open(asked) as response:
            assert "初始密码" in response.read().decode()


def test_a_signal_to_the_servers_group_reaches_its_worker(tmp_path):
    with Site(tmp_path).migrated().serving() as site:
        children = programs.wait_for(lambda: children_of(site.server))
        assert {os.getpgid(int(c.name)) for c in children} == {os.getpgid(site.server.pid)}
