"""Markup, quotes and formulas in names and IDs stay text, wherever they are shown or saved."""

import csv
import io
import re
import zipfile
from collections import deque
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import openpyxl
import pytest
import xlsxwriter
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import resolve, reverse

from accounts import tokens
from leaderboard.models import Room, Standing
from tags.catalogue import targets
from tags.models import Kind, Target
from tags.segments import saved
from tests import markup
from tests.helpers import ADMIN, bitsift, run_jobs
from tests.markup import NAMES, QUERY, in_query

EACH_KIND_OF_URL = 4
DOWNLOAD = r'attachment; filename="[\w-]+\.(csv|xlsx|zip)"'


class Page(HTMLParser):
    """What a browser would make of a response."""

    def __init__(self, html):
        super().__init__()
        self.injected, self.links, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        if (tag == "script" and "src" not in attributes) or attributes.get("src") == "x":
            self.injected.append(self.get_starttag_text())
        self.injected += [name for name in attributes if re.search(r"^on|[^\w:.-]", name)]
        self.links += [
            (attributes[a], a != "href") for a in ("href", "hx-get") if attributes.get(a)
        ]
        self.texts += [attributes.get(name) or "" for name in ("value", "title", "aria-label")]

    def handle_data(self, data):
        self.texts.append(data)


def read(response):
    """The page, once it is known that nothing in it or in its headers was injected."""
    where = response.request["PATH_INFO"], response.request.get("QUERY_STRING")
    assert response.status_code < 500, where
    for name, value in response.headers.items():
        assert name != "X-Injected" and not re.search("[\r\n<>]", value), where
    page = Page(response.text if "html" in response.get("Content-Type", "") else "")
    assert page.injected == [], where
    text = "\n".join(page.texts)
    assert not re.search(r"onerror='1337|&lt;|&quot;|&#x27;", text), where  # Run, or escaped twice.
    return page


def book():
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"strings_to_formulas": False}) as made:
        sheet = made.add_worksheet(NAMES["sheet"])
        rows = [["id", NAMES["column"]], [NAMES["user"], NAMES["choice"]], ["", NAMES["choice"]]]
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        made.add_worksheet("Other").write(0, 0, "x")
    return SimpleUploadedFile(NAMES["file"], out.getvalue())


@pytest.fixture
def filled(api, admin, tmp_path):
    """An admin's client, on an installation in which every name is markup."""
    api.token = tokens.issue(NAMES["token"], "admin")
    markup.fill(api.ok)
    (tmp_path / "dates.csv").write_text(markup.dates_csv())
    bitsift("import", tmp_path / "dates.csv")
    tag = targets.named(Kind.TAG, NAMES["tag"])
    targets.describe(ADMIN, tag, tag.name, NAMES["group"], NAMES["description"])
    segment = saved.named(NAMES["segment"])
    saved.save(ADMIN, segment.name, QUERY, NAMES["description"], segment.pk)
    return admin


def export(client, **fields):
    columns = Target.objects.filter(kind__in=[Kind.TAG, Kind.ATTRIBUTE]).order_by("pk")
    fields["column"] = [*(target.pk for target in columns), f"mask:{NAMES['group']}"]
    query = fields.pop("q", f"segment({in_query('segment')})")
    return client.post(f"/exports/new/?{urlencode({'q': query})}", fields).url.partition("#")[0]


def imported(client, api):
    """The page of a finished import with a rejected row."""
    fields = {"file": book(), "skip_bad_rows": True}
    headers = {"Authorization": f"Bearer {api.token}"}
    key = api.client.post("/api/v1/imports", fields, headers=headers).json()["id"]
    run_jobs()
    return f"/import/{key}/"


def crawl(client, starts):
    """The text of each route that links lead to, as a page and as htmx would ask for it."""
    waiting, seen, texts = deque((url, False) for url in starts), {}, {}
    while waiting:
        url, by_htmx = waiting.popleft()
        parts = urlsplit(url)
        if parts.netloc or parts.path.startswith(("/static/", "/api/")):
            continue
        route = resolve(parts.path)
        alike = seen.setdefault((route.route, *sorted(dict(parse_qsl(parts.query)))), set())
        if url in alike or (parts.query and url not in starts and len(alike) >= EACH_KIND_OF_URL):
            continue
        alike.add(url)
        for headers in [{"HX-Request": "true"}, *([] if by_htmx else [{}])]:
            response = client.get(url, headers=headers)
            if response.streaming:
                response.close()
                continue
            page = read(response)
            if response.status_code == 200:
                texts[route.url_name] = texts.get(route.url_name, "") + "\n".join(page.texts)
            links = [*page.links, (response.get("Location", url), by_htmx)]
            waiting += [(urljoin(url, link).partition("#")[0], hx) for link, hx in links]
    return texts


# Where each name must be seen whole, which also shows that the crawl got there.
SHOWN = {
    "builder": "tag attribute choice number date event user",
    "pick": "tag attribute event segment",
    "suggest": "choice",
    "tags": "tag group",
    "tag": "tag description user",
    "attribute": "attribute choice number date column",
    "segment": "segment description",
    "user": "user tag choice",
    "profile": "attribute",
    "why": "user",
    "snapshot": "snapshot",
    "new-export": "tag group",
    "export": "segment",
    "upload": "file sheet column",
    "history": "token",
    "room": "room viewer",
    "board": "host viewer",
    "room-host": "host",
    "room-gifts": "gift",
    "room-screen": "viewer",
    "tokens": "token",
    "audit": "token",
}


@pytest.mark.slow
def test_every_page_and_fragment(filled, api):
    room = Room.objects.get()
    filled.post(reverse("room-share", args=[room.pk]))
    room.refresh_from_db()
    asked = {"q": QUERY, "id": NAMES["user"], "user": NAMES["user"]}
    starts = [
        *("/", "/admin/", "/builder/pick/", "/exports/columns/", "/history/api/"),
        f"/suggest/?attribute={markup.in_path('attribute')}&value=",
        *(f"/{path}/?{urlencode(asked)}" for path in ("builder", "builder/why", "users")),
        f"/builder/?{urlencode({'q': in_query('viewer')})}",
        *(
            f"/{path}/?{urlencode({'search': markup.MARKUP})}"
            for path in ("tags", "attributes", "segments", "rooms", "activity", "builder/pick")
        ),
        "/boards/givers/?period=all",
        reverse("room-screen", args=[room.screen_key]),
        filled.post("/import/", {"file": book()}).url,
        imported(filled, api),
        export(filled, format="csv"),
    ]
    texts = crawl(filled, starts)
    missing = [
        (route, kind)
        for route, kinds in SHOWN.items()
        for kind in kinds.split()
        if NAMES[kind].splitlines()[0] not in texts.get(route, "")
    ]
    assert missing == []
    assert {"histogram", "overlap", "convert", "undo", "room-hide", "room-news"} <= set(texts)


def test_answers_to_forms(filled):
    room, tag = Room.objects.get(), targets.named(Kind.TAG, NAMES["tag"])
    viewer = f"/rooms/{room.pk}/viewers/{Standing.objects.get(user_id=NAMES['user']).pk}"
    asked = urlencode({"q": QUERY})
    forms = [
        ("/builder/", {"q": QUERY}, "tag"),
        (f"/builder/save/?{asked}", {"name": NAMES["segment"]}, "segment"),
        (f"/builder/snapshot/?{asked}", {"name": NAMES["snapshot"]}, "snapshot"),
        (f"/builder/tag/?{asked}", {"tag": NAMES["tag"]}, "tag"),
        ("/tags/paste/", {"tag": NAMES["tag"], "ids": NAMES["user"]}, "tag"),
        (f"/catalogue/{tag.pk}/delete/", {}, "segment"),
        ("/users/erase/", {"ids": NAMES["user"]}, "user"),
        (f"{viewer}/gifts/", {"gift": NAMES["gift"]}, "gift"),
        (f"{viewer}/hide/", {}, "viewer"),
        (f"/rooms/{room.pk}/hidden/", {"user": NAMES["user"]}, "user"),
        (f"/rooms/{room.pk}/tag/", {"tag": NAMES["tag"]}, "tag"),
        ("/manage/tokens/new/", {"name": NAMES["token"], "role": "viewer"}, "token"),
        ("/manage/accounts/new/", {"name": NAMES["token"], "role": "viewer"}, "token"),
    ]
    for url, fields, kind in forms:
        page = read(filled.post(url, fields, follow=True))
        assert NAMES[kind][:60] in "".join(page.texts), url  # A message shortens a name.
        read(filled.post(url, fields, headers={"HX-Request": "true"}))


@pytest.mark.parametrize("html", ["<p>{}</p>", '<p title="{}">', "<p title='{}'>"])
def test_the_check_sees_a_name_that_is_not_escaped(html):
    assert Page(html.format(markup.MARKUP)).injected


def download(client, url):
    response = client.get(url)
    assert re.fullmatch(DOWNLOAD, response["Content-Disposition"])
    return b"".join(response.streaming_content)


def cells_of(content, format):
    """As a spreadsheet shows them, once it is known that it would run none."""
    if format == "xlsx":
        cells = [cell for row in openpyxl.load_workbook(io.BytesIO(content)).active for cell in row]
        assert {cell.data_type for cell in cells} <= {"s", "n"}
        return {str(cell.value) for cell in cells}
    cells = {cell for row in csv.reader(io.StringIO(content.decode("utf-8-sig"))) for cell in row}
    assert [cell for cell in cells if re.match(r"\s*[=+@-]", cell) and cell != "-5"] == []
    return {cell.removeprefix("'") for cell in cells}


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_exports(filled, format):
    kinds = ["user", "tag", "group", "attribute", "choice", "number", "date"]
    whole = download(filled, export(filled, format=format, q="ALL") + "download/")
    assert cells_of(whole, format) >= {
        *(NAMES[kind] for kind in kinds),
        *(f"{start}1" for start in markup.STARTS),
    }
    split = download(filled, export(filled, format=format, split=1) + "download/")
    with zipfile.ZipFile(io.BytesIO(split)) as archive:
        assert archive.namelist() == [f"part-1-of-1.{format}"]
        assert cells_of(archive.read(f"part-1-of-1.{format}"), format) >= {NAMES[k] for k in kinds}


@pytest.mark.parametrize("format", ["csv", "xlsx"])
def test_standings(filled, format):
    taken = filled.post(f"/rooms/{Room.objects.get().pk}/export/", {"format": format})
    content = download(filled, taken.url.replace("#start", "download/"))
    assert cells_of(content, format) >= {NAMES["user"], NAMES["viewer"], "=cmd()"}


def test_rejected_rows(filled, api):
    content = download(filled, imported(filled, api) + "rejected/")
    assert cells_of(content, "csv") >= {NAMES["column"], NAMES["choice"]}


@pytest.mark.parametrize("kind", ["user", "tag", "segment", "event", "room"])
def test_a_name_cannot_hold_a_line_break(api, kind):
    name = "a%0D%0AX-Injected:%201"
    method, route, body = {
        "user": ("POST", "/users", {"ids": ["a\r\nb"]}),
        "tag": ("POST", f"/tags/{name}/members", {"add": [1]}),
        "segment": ("PUT", f"/segments/{name}", {"query": "ALL"}),
        "event": ("POST", f"/events/{name}", {"events": [{"user": 1}]}),
        "room": ("POST", f"/rooms/{name}/events", {"events": []}),
    }[kind]
    assert "control character" in api.refused(400, method, route, body)
