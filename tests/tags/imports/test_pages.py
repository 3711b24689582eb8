import os
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from jobs.models import Job
from jobs.running import Attempt, Superseded
from tags.history import undo
from tags.imports import uploads
from tags.models import Change, Upload
from tests.helpers import ADMIN, count, run_jobs, tag, who
from tests.tags.imports.books import workbook

TABLE = "id,vip,city\n1,yes,Paris\n2,no,Lyon\n"


class Visit:
    """One upload's page, with the controls as they were last set."""

    def __init__(self, client, content, name="users.csv"):
        file = SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
        self.client, self.controls = client, {}
        self.url = client.post("/import/", {"file": file}).url
        self.look()

    def look(self):
        run_jobs()
        self.page = self.client.get(self.url)
        return self.page.text

    def choose(self, **controls):
        self.controls |= controls
        self.client.post(self.url, self.controls)
        return self.look()

    def press_import(self, **unseen):
        seen = {"seen": self.page.context["seen"], "start": ""}
        self.client.post(self.url, self.controls | seen | unseen)


@pytest.fixture(params=["at once", "by a job"])
def previewed(request, monkeypatch):
    if request.param == "by a job":
        monkeypatch.setattr(uploads, "AT_ONCE_BYTES", 0)


def test_from_upload_to_result(signed_in, previewed):
    visit = Visit(signed_in("operator"), TABLE)
    assert "Import 2 users" in visit.page.text
    assert count("ALL") == 0
    visit.press_import()
    assert "<progress" in visit.client.get(visit.url).text
    assert "Imported as change" in visit.look()
    assert who("vip AND city = Paris") == ["1"]
    assert (Change.objects.get().actor, Change.objects.get().via) == ("operator", "page")
    assert not uploads.path_of(Upload.objects.get()).exists()


def test_a_large_file_is_not_read_by_the_web_server(admin, monkeypatch):
    monkeypatch.setattr(uploads, "AT_ONCE_BYTES", 10)
    file = SimpleUploadedFile("users.csv", TABLE.encode())
    assert "Reading the file" in admin.post("/import/", {"file": file}, follow=True).text


@pytest.mark.parametrize("role", ["viewer", "app"])
def test_only_operators_and_admins(admin, signed_in, role):
    url, other = Visit(admin, TABLE).url, signed_in(role)
    answers = [other.get("/import/"), other.get(url), other.post(url), other.post(f"{url}discard/")]
    assert [answer.status_code for answer in answers] == [403] * 4


@pytest.mark.parametrize(
    ("content", "option", "remedy"),
    [
        ("who,what\n1,x\n", "id_column", {"id_column": "who"}),
        ("id,city\n1,Paris\n1,Lyon\n", "repeats", {"repeats": "last"}),
        ("1\n", "tag", {"read_as": "list", "tag": "t"}),
        ("id,vip\n1,perhaps\n", "columns", {"column": "vip=skip"}),
        ("id,\n1,\1\2\3\n", "encoding", {"encoding": "utf-8"}),
    ],
)
def test_an_error_is_shown_once_and_its_control_settles_it(
    admin, previewed, content, option, remedy
):
    tag("vip", 9)
    visit = Visit(admin, content)
    summary = visit.page.context["summary"]
    assert summary["error_option"] == option
    assert "--" not in summary["error"]
    assert visit.page.text.count('id="problem"') == 1
    assert 'name="start"' not in visit.page.text
    assert "Import 1 user" in visit.choose(**remedy)


def test_replacing_says_how_many_lose_the_tag(admin):
    tag("vip", 1, 7, 8)
    visit = Visit(admin, TABLE)
    page = visit.choose(read_as="list", tag="vip", mode="replace", column="city=tag")
    assert "takes 2 tags or values away" in page
    visit.press_import()
    run_jobs()
    assert who("vip") == ["1", "2"]


def test_another_sheet_forgets_the_choices_about_columns(admin):
    book = workbook(May=[["id", "a"], [1, "x"]], June=[["uid"], [2], [3]])
    visit = Visit(admin, book, "book.xlsx")
    visit.choose(id_column="id", column="a=skip")
    assert "Import 2 users" in visit.choose(sheet="June")


def test_only_what_was_previewed_is_imported(admin):
    visit = Visit(admin, TABLE)
    visit.press_import(read_as="list", tag="t")
    assert "What will change" in visit.look()
    assert count("ALL") == 0


def test_a_double_click_imports_once(admin):
    visit = Visit(admin, TABLE)
    visit.press_import()
    visit.press_import()
    run_jobs()
    visit.press_import()
    run_jobs()
    assert Change.objects.count() == 1


def test_an_attempt_that_lost_its_job_leaves_nothing(admin):
    Visit(admin, TABLE).press_import()
    job = Job.objects.get()
    with pytest.raises(Superseded):
        uploads.import_as_job(Attempt(job), **job.arguments)
    assert count("ALL") == 0
    run_jobs()
    assert (count("ALL"), Change.objects.count()) == (2, 1)


def test_a_failed_import_keeps_the_file_for_another_try(admin):
    visit = Visit(admin, TABLE)
    visit.press_import()
    tag("city", 9)
    assert "nothing was changed" in visit.look()
    visit.choose(column="city=skip")
    visit.press_import()
    assert "Imported as change" in visit.look()


def test_the_files_text_stays_text(admin, previewed):
    visit = Visit(admin, 'id,<b>"x</b>,note\n1,<script>,a\0b\n', "<i>.csv")
    visit.choose(encoding="utf-8")
    page = visit.choose(column="note=skip")
    assert "&lt;script&gt;" in page
    assert not any(markup in page for markup in ("<b>", "<i>", "<script>"))


def test_no_file_and_an_empty_one(admin):
    assert "Choose a file" in admin.post("/import/").text
    assert "is empty" in Visit(admin, "").page.text


def test_discarding_removes_the_file(admin):
    visit = Visit(admin, TABLE)
    path = uploads.path_of(Upload.objects.get())
    admin.post(f"{visit.url}discard/")
    assert not path.exists()
    assert admin.get(visit.url).status_code == 404


def test_old_uploads_expire_unless_they_are_being_imported(admin):
    *_, importing = [Visit(admin, TABLE) for _ in range(3)]
    importing.press_import()
    fresh, old, busy = Upload.objects.order_by("pk")
    long_ago = timezone.now() - uploads.KEEP - timedelta(hours=1)
    Upload.objects.exclude(pk=fresh.pk).update(created_at=long_ago)
    for upload in (old, busy):
        os.utime(uploads.path_of(upload), (0, long_ago.timestamp()))
    uploads.tidy()
    assert set(Upload.objects.all()) == {fresh, busy}
    assert [uploads.path_of(u).exists() for u in (fresh, old, busy)] == [True, False, True]


def test_a_log_with_a_sum_and_a_mask(admin):
    visit = Visit(admin, "id,date,paid,flags\n1,03/04/2024,2,3\n1,04/04/2024,3,3\n")
    assert "“Dates”" in visit.choose(read_as="log", event="buy")
    page = visit.choose(date_order="dmy", column=["paid=sum", "flags=mask"])
    assert 'name="bits:flags"' in page
    assert "2024-04-03 to 2024-04-04" in visit.choose(**{"bits:flags": "a, b"})
    visit.press_import()
    page = visit.look()
    assert f"/history/{Change.objects.get().pk}/undo/" in page
    assert who("streak(buy) = 2 AND paid = 5 AND only(a, b)") == ["1"]


def test_recalled_choices_are_shown_and_can_be_dropped(admin, previewed):
    choices = {"id_column": "ref", "column": "note=skip"}
    first = Visit(admin, "ref,note\n1,x\n")
    first.choose(**choices)
    first.press_import()
    run_jobs()
    second, third = Visit(admin, "ref,note\n2,y\n"), Visit(admin, "ref,note\n3,y\n")
    assert "Applied from the last file with these columns: IDs in “ref”" in second.page.text
    second.press_import(**choices)
    assert "Imported as change" in second.look()
    assert "No column is named like an ID" in third.choose(afresh="")


def test_an_offer_is_taken(admin):
    tag("newsletter", 9)
    visit = Visit(admin, "id,news letter\n1,yes\n")
    assert 'name="into:news letter" value="newsletter"' in visit.page.text
    visit.choose(**{"into:news letter": "newsletter"})
    visit.press_import()
    run_jobs()
    assert who("newsletter") == ["1", "9"]


def test_rejected_rows_download_before_and_after(admin, previewed):
    tag("vip", 8, 9)
    visit = Visit(admin, TABLE + ",yes,Nice\n")
    page = visit.choose(skip_bad_rows="on", retire_absent="on")
    assert "Download 1 rejected row" in page
    assert "2 users are not in the file, and will retire" in page
    before = admin.get(f"{visit.url}rejected/").getvalue()
    visit.press_import()
    assert "2 users have retired" in visit.look()
    assert admin.get(f"{visit.url}rejected/").getvalue() == before
    assert before.startswith("\ufeff".encode())
    assert b"Nice" in before


def test_a_cancelled_import_can_be_started_again(admin):
    visit = Visit(admin, TABLE)
    visit.press_import()
    admin.post(f"{visit.url}cancel/")
    assert "was cancelled" in visit.look()
    assert count("ALL") == 0
    visit.press_import()
    assert "Imported as change" in visit.look()


def test_a_name_typed_since_the_preview_is_imported_at_one_press(admin, previewed):
    visit = Visit(admin, TABLE)
    visit.choose(read_as="list", tag="users", mode="replace")
    visit.press_import(tag="May draw")
    assert "Imported as change" in visit.look()
    assert who('"May draw"') == ["1", "2"]


@pytest.mark.parametrize(
    ("shown", "typed"),
    [
        ({"read_as": "list", "tag": "users", "mode": "replace"}, {"tag": "old"}),
        ({"column": "flags=mask", "bits:flags": "a"}, {"bits:flags": "old"}),
    ],
)
def test_a_typed_name_that_takes_a_tag_away_is_previewed_first(admin, shown, typed):
    tag("old", 1, 7)
    visit = Visit(admin, "id,flags\n1,0\n")
    visit.choose(**shown)
    visit.press_import(**typed)
    page = visit.look()
    assert "Nothing is imported yet" in page and "takes 1 tag" in page
    assert who("old") == ["1", "7"]


def test_an_undone_import_says_so(admin, api):
    visit = Visit(admin, TABLE)
    visit.press_import()
    run_jobs()
    undo.undo(ADMIN, Change.objects.get().pk)
    page = visit.look()
    assert "was undone by" in page and "Imported as" not in page and "Undo…" not in page
    assert "Undone" in admin.get("/import/").text
    followed = api.ok("GET", f"/imports/{Upload.objects.get().key}")
    assert followed["state"] == "undone"


def test_a_changed_log_asks_for_its_key_with_no_choice_made(admin, load):
    log = "id,day,ref,n\n1,2024-03-01,a,{0}\n2,2024-03-01,b,{0}\n"
    load(log.format(1), "--event", "buy")
    visit = Visit(admin, log.format(2))
    page = visit.choose(read_as="log", event="buy")
    assert "under “Key column”" in page and '<option value="" selected>Choose…' in page
    page = visit.choose(key_column="ref", column="n=number-property")
    assert "<dt>Corrected</dt><dd>2</dd>" in page and "Properties: n." in page
    visit.press_import()
    assert "<dt>Corrected</dt><dd>2</dd>" in visit.look()
    assert who("sum(buy.n) = 2") == ["1", "2"]
    undoing = admin.get(reverse("undo", args=[Change.objects.latest("pk").pk])).text
    assert "<dt>Occurrences set back</dt><dd>2</dd>" in undoing
    assert "Import 2 users" in Visit(admin, log.format(2)).choose(column="n=number-property")
