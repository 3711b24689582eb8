"""Each limit in the manual, tried just past its value in processes with little to spend."""

import gzip
import http.client
import io
import json
import re
import sys
import zipfile
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from pyroaring import BitMap, BitMap64

from tests.site import COMMAND, Site
from tests.tags.imports.books import workbook

MB = 1 << 20
CAPPED = """
import os, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
os.execv(sys.argv[1], sys.argv[1:])
"""
UPLOAD_REFUSED = "An upload may have 2 MB. Gzip or split the file"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    command = [sys.executable, "-c", CAPPED, *COMMAND]
    site = Site(tmp_path_factory.mktemp("limits"), command, BITSIFT_MAX_UPLOAD_MB="2")
    with site.migrated().serving("--workers", "0"):
        site.api("POST", "/tags/a/members", {"add": list(range(10_001))})
        site.api("POST", "/events/e", {"events": [{"user": 1}]})
        site.api("POST", "/rooms/r/events", gifts(1))
        yield site
    assert "Traceback" not in site.log.read_text()


def send(site, method, path, body, headers):
    connection = http.client.HTTPConnection(urlsplit(site.url).netloc, timeout=120)
    try:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers
    finally:
        connection.close()


def call(site, method, route, body=None, **headers):
    data = body if body is None or isinstance(body, bytes) else json.dumps(body)
    headers["Authorization"] = f"Bearer {site.token}"
    status, text, _ = send(site, method, f"/api/v1{route}", data, headers)
    return status, json.loads(text)


@pytest.fixture(scope="module")
def post_form(site):
    """As the admin, in a browser that runs no scripts."""
    cookies = {}

    def request(method, path, body=None):
        jar = "; ".join(f"{name}={value}" for name, value in cookies.items())
        headers = {"Cookie": jar, "Content-Type": MULTIPART_CONTENT}
        status, text, answered = send(site, method, path, body, headers)
        cookies.update(c.split(";")[0].split("=", 1) for c in answered.get_all("Set-Cookie", []))
        return status, text

    def post(path, **fields):
        fields["csrfmiddlewaretoken"] = cookies["bitsift_csrf"]
        return request("POST", path, encode_multipart(BOUNDARY, fields))

    request("GET", "/sign-in/")
    assert post("/sign-in/", username="admin", password=site.password)[0] == 302
    return post


def count(query):
    return "POST", "/count", {"query": query}


def gifts(amount, times=1):
    return {"events": [{"type": "gift", "user": amount, "id": amount, "amount": amount}] * times}


def report(name, days, **more):
    first = date(2020, 1, 1)
    asked = {"from": first, "to": first + timedelta(days - 1), "by": "day", **more}
    return "GET", f"/events/e/{name}?{urlencode(asked)}"


def number(digits):
    return "POST", "/users", {"users": [{"id": 1, "attributes": {"n": 10**digits - 1}}]}


def draw(seed):
    return "POST", "/snapshots", {"name": str(seed), "query": "a", "size": 1, "seed": seed}


REQUESTS = {
    "id": (255, lambda n: ("POST", "/check", {"query": "a", "ids": ["x" * n]})),
    "name": (255, lambda n: ("POST", f"/tags/{'x' * n}/members", {"add": [1]})),
    "room key": (255, lambda n: ("POST", f"/rooms/{'x' * n}/events", gifts(1))),
    "digits": (18, number),
    "query length": (100_000, lambda n: count("a".ljust(n))),
    "conditions": (1_000, lambda n: count(" OR ".join("a" * n))),
    "nesting": (40, lambda n: count("NOT " * n + "a")),
    "window": (999_999, lambda n: count(f"streak(e, last {n} days) > 5")),
    "periods": (1_000, lambda n: report("active", n)),
    "cohorts": (100, lambda n: report("retention", n)),
    "later periods": (60, lambda n: report("retention", 1, later=n)),
    "batch": (1_000_000, lambda n: ("POST", "/tags/a/members", {"add": [1] * n})),
    "page of ids": (100_000, lambda n: ("POST", "/members", {"query": "a", "limit": n})),
    "room batch": (100_000, lambda n: ("POST", "/rooms/r/events", gifts(1, n))),
    "board page": (10_000, lambda n: ("GET", f"/rooms/r/board?limit={n}")),
    "board offset": (10**12, lambda n: ("GET", f"/rooms/r/board?offset={n}")),
    "timeout": (604_800, lambda n: ("PATCH", "/rooms/r", {"timeout": n})),
    "seed": (2**63 - 1, draw),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_is_taken_at_its_limit_and_refused_past_it(site, name):
    limit, request = REQUESTS[name]
    status, answer = call(site, *request(limit + 1))
    assert status in (400, 413)
    assert re.search(rf"\b({limit}|{limit:,})\b", answer["error"]), answer
    status, answer = call(site, *request(limit))
    assert status == 200, answer


def test_erasure(site, post_form):
    status, answer = call(site, "POST", "/erasures", {"ids": ["x"] * 1_000_001})
    assert status == 413 and "1,000,000" in answer["error"]
    ids = "\n".join(map(str, range(50_001)))
    assert "erases 50,000 IDs at a time" in post_form("/users/erase/", ids=ids)[1]


def test_gift(site):
    assert site.api("POST", "/rooms/r/events", gifts(2**53 - 1))["accepted"] == 1
    [rejected] = site.api("POST", "/rooms/r/events", gifts(2**53))["rejected"]
    assert "9,007,199,254,740,991" in rejected["error"]


def test_brackets_nested_as_deep_as_the_length_allows(site):
    status, answer = call(site, *count("(a OR NOT " * 9_000 + "a" + ")" * 9_000))
    assert status == 400 and "40 deep" in answer["error"]


def test_levels_of_segments(site):
    site.api("PUT", "/segments/s0", {"query": "a"})
    for level in range(1, 5):
        site.api("PUT", f"/segments/s{level}", {"query": "NOT " * 36 + f"segment(s{level - 1})"})
    assert call(site, *count("NOT segment(s4)"))[0] == 200
    status, answer = call(site, *count("NOT NOT segment(s4)"))
    assert status == 400 and "150 levels" in answer["error"]


def test_operations_of_segments(site):
    days = (date(2020, 1, 1) + timedelta(n) for n in range(1_000))
    site.api("POST", "/events/daily", {"events": [{"user": 1, "at": f"{d}T12:00Z"} for d in days]})
    streaks = [f"streak(daily) >= {n}" for n in range(10, 60)]
    site.api("PUT", "/segments/short", {"query": " XOR ".join(streaks[:5])})
    status, answer = call(site, *count(" XOR ".join([*streaks[5:], "segment(short)"])))
    assert status == 400 and "100,000 operations" in answer["error"]


def test_request_size(site):
    body = b'{"query": "a"}'.ljust(32 * MB)
    assert call(site, "POST", "/count", body)[0] == 200
    refused = 413, {"error": "A request may have 32 MB. Send it in parts."}
    assert call(site, "POST", "/count", body + b" ") == refused


def upload(size):
    return SimpleUploadedFile("a.csv", b"id\n".ljust(size, b"\n"))


def upload_to_api(site, size):
    body = encode_multipart(BOUNDARY, {"file": upload(size)})
    return call(site, "POST", "/imports", body, **{"Content-Type": MULTIPART_CONTENT})


def test_an_upload_of_just_the_limit_is_taken(site, post_form):
    assert upload_to_api(site, 2 * MB)[0] == 200
    assert post_form("/import/", file=upload(2 * MB))[0] == 302


@pytest.mark.parametrize("size", [2 * MB + 1, 50 * MB])
def test_an_oversized_upload_is_explained(site, post_form, size):
    status, answer = upload_to_api(site, size)
    assert status == 413 and UPLOAD_REFUSED in answer["error"]
    page = post_form("/import/", file=upload(size))[1]
    assert UPLOAD_REFUSED in page and "<nav" in page


def test_a_client_that_asks_first_need_not_send_its_upload(site):
    headers = {"Content-Length": str(10**12), "Expect": "100-continue"}
    status, answer = call(
        site, "POST", "/imports", **headers, **{"Content-Type": MULTIPART_CONTENT}
    )
    assert status == 413 and UPLOAD_REFUSED in answer["error"]


def edited_workbook(old, new, rows=(["id"], [1])):
    out = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(Users=rows))) as book,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as edited,
    ):
        assert old in book.read("xl/worksheets/sheet1.xml")
        for name in book.namelist():
            edited.writestr(name, book.read(name).replace(old, new))
    return out.getvalue()


def in_sheet(xml, **more):
    return edited_workbook(b"</sheetData>", xml + b"</sheetData>", **more)


def spreadsheet_of_repeats():
    """OpenDocument, which Calamine reads under any name."""
    cell = '<table:table-cell table:number-columns-repeated="90" office:value-type="float"'
    row = f'<table:table-row table:number-rows-repeated="1000000">{cell} office:value="1"/>'
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        table = f'<table:table table:name="Users">{row}</table:table-row></table:table>'
        book.writestr("content.xml", table)
    return out.getvalue()


def roaring(kind, start, size):
    users = kind()
    users.add_range(start, start + size)
    users.run_optimize()
    return users.serialize()


def columns(n):
    return "id" + "".join(f",c{c}" for c in range(n - 1)) + "\n1" + "," * (n - 1)


def tags(n, columns=1):
    rows = (",".join(["1", *(f"t{c}_{t}" for c in range(columns))]) for t in range(n))
    return "\n".join([",".join(["id", "tags", "tag"][: columns + 1]), *rows])


def late(line):
    """Below the rows that are read to find the header."""
    return "id,note\n" + "1,x\n" * 500 + line + "\n"


LIST = ["--tag", "t"]
MASK = ["--column", "m=mask:" + ",".join(f"t{n}" for n in range(64))]
FAR_CELL = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
SHARED = b'<row><c t="s"><v>1</v></c></row>'
# A name, the content or a size to fill with zeros, flags, and what the refusal says.
FILES = {
    "columns": ("a.csv", lambda: columns(5_001), [], "over 5,000 columns"),
    "cell": ("a.csv", lambda: late("2," + "x" * 131_073), [], "502: A cell has over 131,072"),
    "early cell": ("a.csv", lambda: "id,a\n1," + "x" * 131_073, [], "131,072 characters"),
    "cell of a list": ("a.txt", lambda: "1" * 131_073, LIST, "131,072 characters"),
    "cell of a sheet": (
        "a.xlsx",
        lambda: in_sheet(b'<row><c t="str"><v>%s</v></c></row>' % (b"x" * 131_073)),
        [],
        "line 3: A cell has over 131,072",
    ),
    "first line": ("a.csv", lambda: "x" * 10_000_001, [], "Line 1 has over 10,000,000"),
    "line": ("a.csv", lambda: late("," * 10_000_001), [], "Line 502 has over 10,000,000"),
    "tags": ("a.csv", lambda: tags(100_001), [], "100,000"),
    "tags of two columns": ("a.csv", lambda: tags(50_001, 2), [], "over 100,000 tags"),
    "tags in json": (
        "a.json",
        lambda: json.dumps({f"t{n}": [] for n in range(100_001)}),
        [],
        "over 100,000 tags",
    ),
    "mask": ("a.csv", lambda: "id,m\n1,1", MASK, "63 bits"),
    "gzip": ("a.gz", lambda: gzip.compress(bytes(64 * MB + 1)), [], "over 100 times its size"),
    "workbook": ("a.xlsx", lambda: in_sheet(b" " * 64 * MB), [], "over 100 times its size"),
    "far cell": ("a.xlsx", lambda: in_sheet(FAR_CELL), [], "“Users” spans over 100,000,000 cells"),
    "nearer cell": (
        "a.xlsx",
        lambda: in_sheet(FAR_CELL.replace(b"XFD", b"CA")),
        [],
        "“Users” takes over 1,024 MiB",
    ),
    "shared text": (
        "a.xlsx",
        lambda: in_sheet(SHARED * 40_000, rows=[["id"], ["x" * 32_000]]),
        [],
        "“Users” takes over 1,024 MiB",
    ),
    "repeated cells": ("a.xlsx", spreadsheet_of_repeats, [], "takes over 1,024 MiB"),
    "roaring users": ("a.roaring", lambda: roaring(BitMap, 0, 10**9 + 1), LIST, "1,000,000,000"),
    "large ids": ("a.roaring64", lambda: roaring(BitMap64, 2**32, 2_000_001), LIST, "2,000,000"),
    "string users": ("a.redis-bitmap", lambda: b"\xff" * 125_000_001, LIST, "1,000,000,000"),
    "roaring size": ("a.roaring", lambda: 600 * MB + 1, LIST, "600 MiB"),
    "json size": (
        "a",
        lambda: 600 * MB + 1,
        ["--format=int64-json", "--encoding=utf-8"],
        "600 MiB",
    ),
    "string size": ("a.redis-bitmap", lambda: 512 * MB + 1, LIST, "512 MiB"),
}
NO_NOTE = ["--column=note=skip"]  # A cell may be longer than a text.
ACCEPTED = {
    "columns": ("a.csv", lambda: columns(5_000), LIST),
    "cell": ("a.csv", lambda: late("2," + "é" * 131_072), NO_NOTE),
    "cell of spaces": ("a.csv", lambda: "id,note\n1,x" + " " * 131_070 + "x", NO_NOTE),
    "name of digits": ("a.csv", lambda: "id," + "1" * 131_071 + "x\n1,", LIST),
    "one line of json": (
        "a.json",
        lambda: "[1" + " " * 10_000_001 + "]",
        [*LIST, "--format=int64-json"],
    ),
    "declared size": ("a.xlsx", lambda: edited_workbook(b'"A1:A2"', b'"A1:XFD1048576"'), LIST),
}


def try_import(site, name, content, flags):
    path, made = Path(site.folder, name), content()
    with path.open("wb") as file:
        if isinstance(made, int):
            file.truncate(made)
        else:
            file.write(made.encode() if isinstance(made, str) else made)
    try:
        return site.attempt("import", path, "--dry-run", *flags)
    finally:
        path.unlink()


def refusal(done):
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr[-2000:]
    return done.stderr


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(site, name):
    *file, said = FILES[name]
    assert said in refusal(try_import(site, *file))


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_file_at_a_limit_is_read(site, name):
    done = try_import(site, *ACCEPTED[name])
    assert done.returncode == 0, done.stderr[-2000:]


def test_export(site):
    names = [f"c{n}" for n in range(501)]
    site.api("POST", "/users", {"users": [{"id": 1, "add_tags": names}]})
    flags = [f"--column={name}" for name in names]
    assert "500 columns" in refusal(site.attempt("export", "c0", *flags))
    assert site.run("export", "c0", *flags[:500]).splitlines()[0].count(",") == 500
    assert "10,000 files" in refusal(site.attempt("export", "a", "--split", 1))


def test_token_name(site):
    assert "150 characters" in refusal(site.attempt("token", "x" * 151, "--role", "viewer"))


def test_demo(site):
    assert "1,000,000,000" in refusal(site.attempt("demo", "--users", 10**9 + 1))
