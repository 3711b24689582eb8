"""The Chinese catalogue is whole, and each page, error and job speaks its reader's language."""

import re
from datetime import timedelta
from html.parser import HTMLParser

import pytest
from babel.messages import Catalog
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone, translation

from config import demo, site
from config.accounts import audit, staff
from config.jobs import running
from config.jobs.models import Job
from leaderboard.models import Room
from tags import converting
from tags import demo as demo_users
from tags.models import Attribute, Event, Segment, Tag
from tags.views.links import builder_url
from tests.helpers import ADMIN, run_jobs, tag, who
from translations import catalogue, sources

CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}
PRODUCTS = "Bitsift API ID CSV Excel JSON int Roaring Redis SQLite PostgreSQL Django gzip ZIP"
CODES = "UTC UTF GBK Shift JIS EUC KR JP KOI Windows Mac GETBIT ALL"


@pytest.fixture(scope="module")
def committed():
    return catalogue.read()


@pytest.fixture
def chinese(admin):
    admin.defaults["HTTP_ACCEPT_LANGUAGE"] = CHINESE["Accept-Language"]
    return admin


def test_the_catalogue_has_just_the_strings_in_use(committed):
    current = catalogue.updated(committed, sources.marked())
    assert {(m.context, m.id) for m in committed} == {(m.context, m.id) for m in current}, (
        "Run `make messages`."
    )
    assert not committed.obsolete


def test_every_string_is_translated_with_its_placeholders_and_markup(committed):
    assert list(catalogue.faults(committed)) == []


def test_the_compiled_catalogue_is_current(committed):
    is_current = catalogue.MO.read_bytes() == catalogue.as_mo(committed)
    assert is_current, "Run `make messages`."


@pytest.mark.parametrize(
    ("english", "chinese", "fault"),
    [
        ("Users", "", "Untranslated"),
        ("%(n)s users", "%(m)s 个用户", "Placeholders"),
        ("%s of them", "%s 个，占 5%", "Placeholders"),
        ("<strong>All</strong>", "<strong>全部", "Markup"),
        ("Check --tag.", "请检查 --标签。", "Markup"),
        ("Open “All”", '打开"全部"', "Straight quotes"),
    ],
)
def test_a_faulty_translation_is_found(english, chinese, fault):
    faulty = Catalog()
    faulty.add(english, chinese)
    [found] = catalogue.faults(faulty)
    assert found.startswith(fault)


@pytest.mark.parametrize(
    ("accepted", "language"),
    [
        ("", "en"),
        ("zh", "zh-hans"),
        ("zh-CN", "zh-hans"),
        ("zh-Hans-CN", "zh-hans"),
        ("fr,zh;q=0.5", "zh-hans"),
        ("en-GB,zh;q=0.5", "en"),
        ("zh;q=0", "en"),
        ("zh-TW", "en"),
        ("de", "en"),
    ],
)
def test_the_browser_chooses(store, accepted, language):
    page = Client().get("/sign-in/", headers={"Accept-Language": accepted}).text
    assert f'<html lang="{language}">' in page
    assert ("<h1>登录</h1>" in page) == (language == "zh-hans")


def test_the_switch_overrides_the_browser_and_returns_to_the_page(store):
    client, url = Client(headers=CHINESE), "/sign-in/?next=/builder/%3Fq%3Dvip"
    for wanted in ("en", "zh-hans"):
        form = re.search(r'<form class="language".*?</form>', client.get(url).text, re.S)[0]
        fields = dict(re.findall(r'name="(\w+)" value="([^"]*)"', form))
        assert client.post("/language/", fields).url == url
        assert f'<html lang="{wanted}">' in client.get(url).text


def test_error_pages(chinese, signed_in, monkeypatch):
    assert "这里没有内容" in chinese.get("/nowhere/").text
    assert "“查看者”角色无权" in signed_in("viewer").get("/manage/", headers=CHINESE).text
    monkeypatch.setattr(site, "menu", lambda request: 1 / 0)
    chinese.raise_request_exception = False
    assert "<h1>出错了</h1>" in chinese.get("/tags/").text


@pytest.mark.parametrize(
    ("body", "english", "chinese"),
    [
        ({"query": "(ALL"}, "A bracket is never closed", "有括号没有闭合"),
        ({"query": "城市 IN (北京, 上海)"}, "There is no attribute", "属性“城市”不存在"),
        ({}, "query: Field required", "query：此项必填。"),
        ({"query": 1}, "query: Input should be", "query：必须是字符串。"),
    ],
)
def test_the_api_is_english_unless_asked(api, body, english, chinese):
    assert chinese in api.refused(400, "POST", "/count", body, **CHINESE)
    assert english in api.refused(400, "POST", "/count", body)


def fail(attempt):
    raise RuntimeError


def test_a_job_fails_in_the_language_it_was_started_in(store):
    with translation.override("zh-hans"):
        failing, abandoned = running.start(fail), running.start(fail)
    english = running.start(fail)
    Job.objects.filter(pk=abandoned.pk).update(
        state=Job.State.RUNNING,
        attempts=running.MAX_ATTEMPTS,
        beat_at=timezone.now() - timedelta(hours=1),
    )
    running.requeue_abandoned()
    run_jobs()
    errors = dict(Job.objects.values_list("pk", "error"))
    assert errors[failing.pk].startswith("出错了")
    assert "内存不足" in errors[abandoned.pk]
    assert errors[english.pk].startswith("Something went wrong")


@pytest.mark.parametrize(
    ("language", "column"), [("zh", "column 2"), ("en", "第 2 列"), ("zh", "第 2 列")]
)
def test_a_column_without_a_name_is_found_in_either_language(api, language, column):
    file = SimpleUploadedFile("list.csv", b"1,7\n2,8\n")
    response = api.client.post(
        "/api/v1/imports",
        {"file": file, "tag": "vip", "header": "no", "id_column": column},
        headers={"Authorization": f"Bearer {api.token}", "Accept-Language": language},
    )
    assert response.status_code < 300, response.content
    run_jobs()
    assert who("vip") == ["7", "8"]


def test_the_audit_log_is_searched_in_either_language(store):
    with translation.override("zh-hans"):
        staff.create("mei", "operator", by=ADMIN)
    assert audit.entries("added operator").count() == 1
    assert audit.entries("添加了账号 运营人员").count() == 1


def test_numbers_keep_their_separators(chinese):
    tag("vip", *range(12_345))
    assert "12,345" in chinese.get("/tags/").text


class Wording(HTMLParser):
    """The Latin words that a reader sees or hears, outside code and viewers' names."""

    VERBATIM = ("code", "textarea", "bdi")

    def __init__(self, html):
        super().__init__()
        self.words, self.verbatim = set(), 0
        self.feed(html)

    def handle_starttag(self, name, attributes):
        self.verbatim += name in self.VERBATIM
        for attribute, value in attributes:
            if attribute in ("title", "placeholder", "aria-label", "alt"):
                self.handle_data(value)

    def handle_endtag(self, name):
        self.verbatim -= name in self.VERBATIM

    def handle_data(self, data):
        if not self.verbatim:
            self.words |= latin(data)


def latin(text):
    return set(re.findall(r"[A-Za-z]{2,}", text))


def test_the_main_pages_leave_no_english(chinese):
    demo.fill(ADMIN, 300, lambda share: None)
    converting.convert(ADMIN, Tag.objects.get(name="cooking"), converting.Wish("number"))
    staff.create("mei", "operator", by=ADMIN)
    file = SimpleUploadedFile("名单.csv", "用户ID,城市,备注\n1,北京,\n2,上海,\n".encode())
    upload = chinese.post("/import/", {"file": file}).url
    run_jobs()

    segment, room = Segment.objects.get(name="Win back"), Room.objects.get()
    event = Event.objects.get(name="login").get_absolute_url()
    query = builder_url("vip AND age > 18 AND plan = Free AND streak(login, last 7 days) > 1")
    reports = ("active", "new", "stickiness", "retention", "streaks")
    pages = [
        *("/", "/search/?find=vip"),
        *("/segments/", "/segments/snapshots/", "/tags/", "/attributes/", "/activity/"),
        *("/users/", "/users/?id=1", "/users/erase/", "/import/", upload, "/exports/"),
        *("/history/", "/history/api/", "/rooms/", f"/rooms/{room.pk}/", "/password/"),
        *("/manage/accounts/", "/manage/tokens/", "/manage/audit/", "/sign-in/"),
        *(query, "/exports/new/?q=vip", "/builder/snapshot/?q=vip", "/builder/save/?q=vip"),
        *(f"/segments/{segment.pk}/{tab}" for tab in ("", "profile/", "overlap/", "why/?id=1")),
        *(f"{event}?view={report}" for report in reports),
        Tag.objects.get(name="vip").get_absolute_url(),
        *(attribute.get_absolute_url() for attribute in Attribute.objects.all()),
    ]
    data = [
        *(f"{t.name} {t.group} {t.description}" for t in Tag.objects.all()),
        *(f"{t.name} {t.description}" for t in [*Event.objects.all(), *Attribute.objects.all()]),
        *(f"{s.name} {s.description}" for s in Segment.objects.all()),
        *demo_users.COUNTRIES,
        f"{room.key} Free Monthly Yearly iOS Android Web admin tester mei csv user id yes no",
    ]
    allowed = latin(" ".join([*data, PRODUCTS, CODES, "English"]))
    left = {}
    for url in pages:
        response = chinese.get(url)
        assert response.status_code == 200, url
        if words := Wording(response.text).words - allowed:
            left[url] = words
    assert left == {}
