"""Which bodies a real server stores, and where."""

import json
import select
import socket
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.programs import wait_for
from tests.site import Site

MB = 1 << 20
UPLOAD = {"Content-Type": "multipart/form-data; boundary=edge"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("admission")).migrated().serving("--workers", "0") as site:
        tokens = {"admin": site.token, "app": site.run("token", "app", "--role", "app")}
        site.bearer = {role: {"Authorization": f"Bearer {token}"} for role, token in tokens.items()}
        yield site
    assert "Traceback" not in site.log.read_text()


def connect(site):
    return closing(HTTPConnection(site.url.removeprefix("http://"), timeout=30))


@contextmanager
def announced(site, path, length, headers):
    """A request of which only the headers have been sent."""
    with connect(site) as server:
        server.request("POST", path, None, {"Content-Length": str(length), **headers})
        yield server


def open_files(site):
    if not (folder := Path(f"/proc/{site.server.pid}/fd")).exists():
        pytest.skip("needs Linux's /proc")
    found = []
    for link in folder.iterdir():
        with suppress(FileNotFoundError):
            found.append(link.readlink())
    return found


@pytest.mark.parametrize(
    ("path", "role", "headers", "status"),
    [
        ("/api/v1/imports", None, UPLOAD, 401),
        ("/api/v1/imports", None, {"Authorization": "Bearer bs_wrong", **UPLOAD}, 401),
        ("/api/v1/imports", None, {"Expect": "100-continue", **UPLOAD}, 401),
        ("/api/v1/imports", "app", UPLOAD, 403),
        ("/api/v1/count", "admin", {"Content-Type": "application/json"}, 413),
        ("/import/", None, {"Cookie": "bitsift_session=" + "a" * 32, **UPLOAD}, 302),
        ("/sign-in/", "admin", UPLOAD, 302),
    ],
)
def test_a_body_is_refused_before_it_is_sent(site, path, role, headers, status):
    with announced(site, path, 3000 * MB, headers | site.bearer.get(role, {})) as server:
        assert server.getresponse().status == status


def test_a_client_that_sends_anyway_reads_the_answer(site):
    for body in (bytes(40 * MB), iter([bytes(MB)] * 40)):  # The second goes in chunks.
        with connect(site) as server:
            server.request("POST", "/api/v1/imports", body, UPLOAD)
            assert "valid token" in json.load(server.getresponse())["error"]


def test_a_proxy_is_answered_after_its_last_byte(site):
    with announced(site, "/api/v1/imports", MB, {"X-Forwarded-For": "192.0.2.1"}) as server:
        server.send(bytes(MB - 1))
        site.get("/healthz")
        assert not select.select([server.sock], [], [], 0)[0]
        server.send(b"x")
        assert server.getresponse().status == 401


def test_a_refused_body_is_not_taken_for_further_requests(site):
    head = b"POST /api/v1/count HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\n"
    with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2]))) as server:
        server.sendall(head + b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
        assert server.makefile("rb").read().count(b"HTTP/1.1 ") == 1


def test_an_upload_is_spooled_in_the_data_folder_and_leaves_no_trace(site):
    def spooled():
        return [path for path in open_files(site) if path.name.endswith("(deleted)")]

    before = spooled()  # Those inherited from the test runner.
    with announced(site, "/api/v1/imports", 100 * MB, UPLOAD | site.bearer["admin"]) as server:
        server.send(bytes(40 * MB))
        [path] = wait_for(lambda: set(spooled()) - set(before))
        assert path.parent == site.folder / "data"
    wait_for(lambda: spooled() == before)
