"""An audience as a table, and the columns that its export is offered."""

import hashlib
import html
import re

import pytest

from dashboard import backups
from tags.campaigns import snapshots
from tags.catalogue import conversions, targets
from tags.history import undo
from tags.models import Attribute, Segment, SegmentColumn, Tag
from tags.segments import saved
from tags.store import upkeep
from tags.store.catalogue import parse
from tags.views import user_table
from tags.views.columns import TableColumns
from tests.helpers import ADMIN, give, tag
from tests.tags.exports.pages import Dialog, lines
from tests.tags.exports.texts import write


@pytest.fixture
def keys(store):
    write("email", {1: "<b>ann</b>@example.com", "bo": "bo@example.com"})
    give(2, code="7")
    tag("vip", 1, 2, "bo")
    return {target.name: target.pk for target in targets.tags_and_attributes()}


@pytest.fixture
def segment(keys, admin):
    made = saved.save(ADMIN, "VIPs", "vip")
    admin.post(f"/segments/{made.pk}/columns/", {"column": ["", keys["email"], keys["code"]]})
    return made


def shown(page):
    if not (table := page.context["table"]):
        return None
    rows = [[user, *(cell.text for cell in cells)] for user, cells in table.rows]
    return [[head.text for head in table.heads], *rows]


def offered(client, asked):
    return [offer.name for offer in Dialog(client, asked).page.context["chosen"]]


def blanks(page):
    return re.findall(r"(?:Every user|<strong>\d+</strong>) [^<]*value in [^<]*", page.text)


def test_the_builder_lists_users_with_the_columns_in_its_url(keys, admin):
    page = admin.get(f"/builder/?q=vip&column=&column={keys['email']}+{keys['vip']}+99999+x")
    assert shown(page) == [
        ["email", "vip"],
        ["1", "<b>ann</b>@example.com", "yes"],
        ["2", "", "yes"],
        ["bo", "bo@example.com", "yes"],
    ]
    assert "<b>ann" not in page.text
    assert page.context["url"] == f"/builder/?q=vip&column={keys['email']}+{keys['vip']}"


def test_the_tabs_lead_back_to_the_same_columns(keys, admin):
    asked = f"?q=vip&amp;column={keys['email']}"
    assert f"/builder/profile/{asked}" in admin.get(f"/builder/?q=vip&column={keys['email']}").text
    assert f"/builder/{asked}" in admin.get(f"/builder/profile/?q=vip&column={keys['email']}").text


def test_a_snapshot_lists_its_audience(keys, admin):
    url = snapshots.take(ADMIN, "May", parse("code IS SET")).snapshot.get_absolute_url()
    assert shown(admin.get(f"{url}?column={keys['code']}")) == [["code"], ["2", "7"]]


def test_a_viewer_gets_no_value(keys, segment, signed_in):
    viewer, asked = signed_in("viewer"), f"column={keys['email']}"
    snapshot = snapshots.take(ADMIN, "May", parse("vip")).snapshot
    for url in ("/builder/", segment.get_absolute_url(), snapshot.get_absolute_url()):
        page = viewer.get(f"{url}?{asked}")
        assert page.status_code == 200
        assert "example.com" not in page.text


def test_a_page_has_few_rows_and_columns_and_cuts_long_values(admin, monkeypatch):
    monkeypatch.setattr(user_table, "MOST_COLUMNS", 1)
    write("note", dict.fromkeys(range(60), "a\nb " + "x" * 900))
    write("more", {1: "unseen"})
    asked = "+".join(str(each.pk) for each in Attribute.objects.order_by("pk"))
    page = admin.get(f"/builder/?column={asked}&limit=100")
    assert shown(page) == [["note"], *([str(n), f"a b {'x' * 115}…"] for n in range(50))]
    assert "Only the first 1 columns" in page.text
    assert len(shown(admin.get(f"/builder/?column={asked}&after=49"))) == 1 + 10


def test_a_segment_remembers_its_columns_and_offers_them(segment, admin):
    assert shown(admin.get(segment.get_absolute_url()))[0] == ["email", "code"]
    assert shown(admin.get(f"/builder/?q=vip&segment={segment.pk}"))[0] == ["email", "code"]
    assert lines(Dialog(admin, f"segment={segment.pk}").export())[0] == "user_id,email,code"
    assert saved.columns_of(saved.duplicate(ADMIN, segment)) == saved.columns_of(segment)
    admin.post(f"/segments/{segment.pk}/columns/", {"column": ""})
    assert shown(admin.get(segment.get_absolute_url())) is None


@pytest.mark.parametrize(
    ("asked", "fields", "expected"),
    [
        ("", {}, ["email", "code"]),
        ("", {"as-new": "", "name": "Other"}, ["email", "code"]),
        ("&column={vip}", {}, ["vip"]),
        ("&column=", {}, []),
    ],
)
def test_saving_keeps_the_columns_that_the_builder_shows(
    keys, segment, admin, asked, fields, expected
):
    url = f"/builder/save/?q=ALL&segment={segment.pk}{asked.format(**keys)}"
    answer = admin.post(url, {"name": "VIPs"} | fields)
    assert offered(admin, f"segment={answer.url.split('/')[2]}") == expected


def test_its_columns_follow_renames_conversions_deletions_and_their_undoing(segment, admin):
    def now():
        return [(column.name, column.holds) for column in TableColumns.of(segment).wanted]

    targets.describe(ADMIN, Attribute.objects.get(name="email"), "mail", "", "")
    _new, converted = conversions.convert(
        ADMIN, Attribute.objects.get(name="code"), conversions.Wish("number")
    )
    deleted = targets.delete(ADMIN, Attribute.objects.get(name="mail")).change
    assert now() == [("code", "number")]
    assert offered(admin, f"segment={segment.pk}") == ["code"]
    undo.undo(ADMIN, deleted)
    undo.undo(ADMIN, converted)
    assert now() == [("mail", "text"), ("code", "choice")]


def test_a_table_takes_every_column_that_an_export_does(keys, segment, admin):
    tag("new", 2)
    Tag.objects.update(group="flags")
    fields = [f"sha256:{keys['code']}", f"bits:{keys['vip']},{Tag.objects.get(name='new').pk}"]
    admin.post(f"/segments/{segment.pk}/columns/", {"column": fields})
    conversions.convert(ADMIN, Attribute.objects.get(name="code"), conversions.Wish("text"))
    heads, digest = ["sha256(code)", "flags"], hashlib.sha256(b"7").hexdigest()
    rows = [["1", "", "1"], ["2", digest, "3"], ["bo", "", "1"]]
    page = admin.get(segment.get_absolute_url())
    assert shown(page) == [heads, *rows]
    written = lines(Dialog(admin, f"segment={segment.pk}").export())
    assert [line.split(",") for line in written] == [["user_id", *heads], *rows]
    taking = html.unescape(re.findall(r'hx-get="([^"]+)">Snapshot', page.text)[0])
    assert shown(admin.post(taking, {"name": "May"}, follow=True)) == [heads, *rows]


def test_its_columns_are_backed_up(segment, tmp_path):
    backups.back_up(ADMIN, tmp_path / "backup")
    upkeep.empty()
    assert not SegmentColumn.objects.exists()
    backups.restore(ADMIN, tmp_path / "backup")
    assert [c.name for c in TableColumns.of(Segment.objects.get()).wanted] == ["email", "code"]


def test_the_export_dialog_counts_those_of_the_file_who_have_no_value(keys, segment, admin):
    tag("vip", 3, 4)
    tag("out", 4)
    Tag.objects.filter(name="out").update(suppress=True)
    dialog = Dialog(admin, f"segment={segment.pk}")
    assert blanks(dialog.page) == ["<strong>2</strong> users have no value in “email”."]
    export = dialog.export()
    assert "Text that left" in admin.get(f"/exports/{export.pk}/").text
    write("email", {5: "cy@example.com"})
    tag("vip", 5)
    asked = f"/exports/blanks/?segment={segment.pk}&column=sha256:{keys['email']}&since=entered"
    assert blanks(admin.get(asked)) == ["Every user has a value in “sha256(email)”."]
