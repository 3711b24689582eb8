"""The Chinese catalogue is whole, and each page, error and job speaks its reader's language."""

import ast
import re
import shutil
from collections import Counter
from contextlib import chdir
from datetime import date, timedelta
from html.parser import HTMLParser
from pathlib import Path

import pytest
from babel.messages import Message
from babel.messages.mofile import read_mo
from babel.messages.pofile import read_po
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.test import Client
from django.utils import timezone, translation

from accounts import audit, staff
from core.environment import BASE_DIR
from dashboard import frame
from dashboard.demo import install, population, shop
from jobs import running
from jobs.models import Job
from leaderboard.models import Room
from tags.catalogue import conversions
from tags.events import timeline
from tags.models import Attribute, Event, Segment, Tag
from tags.views import reports
from tags.views.links import builder_url
from tests.helpers import ADMIN, run_jobs, tag, who
from tests.programs import require

CHINESE = {"Accept-Language": "zh-CN,zh;q=0.9,en;q=0.8"}
PRODUCTS = (
    "Bitsift API ID CSV Excel ODS Parquet JSON Lines int Roaring Redis SQLite PostgreSQL Django"
    " gzip ZIP RFM"
)
CODES = "UTC UTF GBK Shift JIS EUC KR JP KOI Windows Mac GETBIT ALL sha times sum"

PO = Path("core/locale/zh_Hans/LC_MESSAGES/django.po")
SOURCES = "config dashboard connections leaderboard tags jobs accounts core templates"
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sdr%]|%|\{[\w-]*\}")
MARKUP = re.compile(r"</?[a-z][^>]*>|&\w+;|`[^`]*`|--[a-z][a-z-]*")  # Also `commands` and --flags.


def catalogue(path):
    with path.open("rb") as file:
        return (read_mo if path.suffix == ".mo" else read_po)(file)


def texts(message):
    """English and Chinese. Chinese has one form for any number, which is held to the plural."""
    if message.pluralizable:
        return message.id[-1], message.string[0]
    return message.id, message.string


def fault(message):
    english, chinese = texts(message)
    if message.fuzzy or not chinese:
        return "Untranslated"
    for name, pattern in (("Placeholders", PLACEHOLDER), ("Markup", MARKUP)):
        if Counter(pattern.findall(english)) != Counter(pattern.findall(chinese)):
            return name
    # One could end an HTML attribute.
    return "Straight quotes" if chinese.count('"') > english.count('"') else None


@pytest.fixture(scope="module")
def committed():
    return catalogue(BASE_DIR / PO)


@pytest.fixture
def chinese(admin):
    admin.defaults["HTTP_ACCEPT_LANGUAGE"] = CHINESE["Accept-Language"]
    return admin


def test_the_catalogue_has_just_the_strings_in_use(committed, tmp_path, settings):
    require("the catalogue's strings", "xgettext")
    for folder in SOURCES.split():
        shutil.copytree(
            BASE_DIR / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.pyc")
        )
    settings.LOCALE_PATHS = [tmp_path / "core/locale"]
    with chdir(tmp_path):
        call_command("makemessages", "--locale=zh_Hans", "--extension=py,html", verbosity=0)
    in_use = {(m.context, m.id) for m in catalogue(tmp_path / PO)}
    assert {(m.context, m.id) for m in committed} == in_use, "Run `make messages`."
    assert not committed.obsolete


def test_no_text_is_marked_where_xgettext_misses_it():
    """That is inside an f-string, or around one."""

    def is_marker(node):
        name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        return name == "_" or "gettext" in name

    missed = []
    for path in (path for folder in SOURCES.split() for path in (BASE_DIR / folder).rglob("*.py")):
        if "gettext" not in (source := path.read_text("utf-8")):
            continue
        for node in ast.walk(ast.parse(source)):
            inside = isinstance(node, ast.JoinedStr) and any(map(is_marker, ast.walk(node)))
            around = is_marker(node) and any(isinstance(a, ast.JoinedStr) for a in node.args)
            if inside or around:
                missed.append(f"{path}:{node.lineno}")
    assert missed == []


def test_every_string_is_translated_with_its_placeholders_and_markup(committed):
    assert {m.id: fault(m) for m in committed if m.id and fault(m)} == {}


def test_the_compiled_catalogue_is_current(committed):
    compiled = catalogue(BASE_DIR / PO.with_suffix(".mo"))
    written, used = (sorted(texts(m) for m in each if m.id) for each in (committed, compiled))
    assert written == used, "Run `make messages`."


@pytest.mark.parametrize(
    ("english", "chinese", "found"),
    [
        ("Users", "", "Untranslated"),
        ("%(n)s users", "%(m)s 个用户", "Placeholders"),
        ("%s of them", "%s 个，占 5%", "Placeholders"),
        ("<strong>All</strong>", "<strong>全部", "Markup"),
        ("Check --tag.", "请检查 --标签。", "Markup"),
        ("Open “All”", '打开"全部"', "Straight quotes"),
    ],
)
def test_a_faulty_translation_is_found(english, chinese, found):
    assert fault(Message(english, chinese)) == found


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
    monkeypatch.setattr(frame, "current_engine", lambda: 1 / 0)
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


def test_a_job_fails_in_the_language_it_was_started_in(store, settings):
    settings.JOBS = {"fail": ("Fail", f"{__name__}.fail")}
    with translation.override("zh-hans"):
        failing, abandoned = running.start("fail"), running.start("fail")
    english = running.start("fail")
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
    install.fill(ADMIN, 300, lambda share: None)
    conversions.convert(ADMIN, Tag.objects.get(name="cooking"), conversions.Wish("number"))
    staff.create("mei", "operator", by=ADMIN)
    file = SimpleUploadedFile("名单.csv", "用户ID,城市,备注\n1,北京,\n2,上海,\n".encode())
    upload = chinese.post("/import/", {"file": file}).url
    run_jobs()

    segment, room = Segment.objects.get(name="Win back"), Room.objects.get(simulated=True)
    event = Event.objects.get(name="login").get_absolute_url()
    query = builder_url("vip AND age > 18 AND plan = Free AND streak(login, last 7 days) > 1")
    reports = ("active", "new", "stickiness", "retention", "streaks", "totals", "rfm")
    pages = [
        *("/", "/search/?find=vip"),
        *("/segments/", "/segments/snapshots/", "/tags/", "/attributes/", "/activity/"),
        *("/users/", "/users/?id=1", "/users/erase/", "/import/", upload, "/exports/"),
        *("/history/", "/history/api/", "/rooms/", f"/rooms/{room.pk}/", "/password/"),
        *("/boards/hosts/?period=month", "/boards/givers/?host=Mei+Sings&on=2024-03-01"),
        *("/manage/accounts/", "/manage/tokens/", "/manage/audit/", "/sign-in/"),
        *(query, "/exports/new/?q=vip", "/builder/snapshot/?q=vip", "/builder/save/?q=vip"),
        *(f"/segments/{segment.pk}/{tab}" for tab in ("", "profile/", "overlap/", "why/?id=1")),
        "/activity/funnel/?step=signup&step=cart&step=purchase",
        *(f"{event}?view={report}" for report in reports),
        Tag.objects.get(name="vip").get_absolute_url(),
        *(attribute.get_absolute_url() for attribute in Attribute.objects.all()),
    ]
    data = [
        *(f"{t.name} {t.group} {t.description}" for t in Tag.objects.all()),
        *(f"{t.name} {t.description}" for t in [*Event.objects.all(), *Attribute.objects.all()]),
        *(f"{s.name} {s.description}" for s in Segment.objects.all()),
        *(*population.COUNTRIES, *shop.CATEGORIES, *shop.CHANNELS, "amount category channel"),
        *(f"{each.key} {each.host} bitsift_gift room host" for each in Room.objects.all()),
        "Free Monthly Yearly iOS Android Web admin tester mei csv user id yes no",
    ]
    allowed = latin(" ".join([*data, PRODUCTS, CODES, "English"]))
    left = {}
    for url in pages:
        response = chinese.get(url)
        assert response.status_code == 200, url
        if words := Wording(response.text).words - allowed:
            left[url] = words
    assert left == {}


def test_password_rules_admin_names_and_weeks_are_in_chinese(chinese):
    short = {"old_password": "x", "new_password1": "x1", "new_password2": "x1"}
    assert "至少需要 8 个字符" in chinese.post("/password/", short).text
    assert not re.search(r">(Segments|Exports)<", chinese.get("/admin/").text)
    weeks = [timeline.Period.around(date(2025, 1, day), timeline.Unit.WEEK) for day in (1, 8)]
    with translation.override("zh-hans"):
        titles = list(map(reports._title, weeks))
    assert titles == ["2024年12月30日 – 2025年1月5日", "2025年1月6日 – 1月12日"]
