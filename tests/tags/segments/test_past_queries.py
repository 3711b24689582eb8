"""Past queries and column choices go on meaning what they meant."""

import importlib
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from core.errors import Conflict
from tags.campaigns import snapshots
from tags.catalogue import conversions, targets
from tags.erasure import requests
from tags.history import undo
from tags.models import Change, Definition, Draw, Export
from tags.segments import saved as segments
from tags.store.catalogue import parse
from tests.helpers import ADMIN, bitsift, give, tag, who
from tests.tags.exports.pages import Dialog, again


@pytest.fixture(autouse=True)
def data(store):
    tag("vip", 1, 2)
    tag("paid", 2, 3)
    give(1, level="7", member="Y")
    give(2, level="8", member="N")


def record(text, *columns):
    """An export, a snapshot and an earlier definition of this query."""
    name = f"r{Export.objects.count()}"
    flags = [flag for column in columns for flag in ("--column", column)]
    bitsift("export", text, "--output", "/dev/null", *flags)
    draw = snapshots.take(ADMIN, name, parse(text))
    definition = segments.put(ADMIN, name, text).definitions.get()
    segments.put(ADMIN, name, "ALL")
    return Export.objects.latest("pk"), draw, definition


def reads(records):
    """What all of them say now."""
    fresh = [type(each).objects.get(pk=each.pk) for each in records]
    [said] = {each.lost or each.query for each in fresh}
    return said


def last_change():
    return Change.objects.latest("pk").pk


def rename(name, new, kind="tag", group=None):
    target = targets.named(kind, name)
    targets.describe(ADMIN, target, new, target.group if group is None else group, "")
    return last_change()


def convert(name, to, **more):
    wish = conversions.Wish(to, **more)
    return conversions.convert(ADMIN, targets.named_of_any_kind(name), wish)[1]


def delete(name):
    return targets.delete(ADMIN, targets.named("tag", name)).change


def test_renames_of_every_kind(api, admin):
    api.ok("POST", "/events/login", {"events": [{"user": 1}]})
    snapshots.take(ADMIN, "May", parse("vip"))
    inner = segments.put(ADMIN, "inner", "vip")
    text = 'vip AND level = 7 AND did(login) AND snapshot("May") AND segment("inner")'
    records = record(text, "vip", "level")
    made = [
        rename("vip", "gold"),
        rename("level", "rank", "attribute"),
        rename("login", "visit", "event"),
        rename("May", "June", "snapshot"),
    ]
    segments.save(ADMIN, "core", "gold", pk=inner.pk)
    made.append(last_change())
    newcomer = tag("vip", 3).change
    assert reads(records) == (
        'gold AND rank = 7 AND did(visit) AND snapshot("June") AND segment("core")'
    )
    assert again(admin, records[0]) == ["user_id,gold,rank", "1,yes,7"]
    for change in [newcomer, *made]:
        undo.undo(ADMIN, change)
    assert reads(records) == text


def test_a_deleted_tag_is_not_its_namesake(admin):
    records = export, draw, _definition = record("vip")
    deleted = delete("vip")
    tag("vip", 3)
    for page in (f"/exports/{export.pk}/", draw.snapshot.get_absolute_url()):
        assert "“vip” has been deleted" in admin.get(page).text
    assert admin.post(f"/exports/new/?again={export.pk}").status_code == 409
    rename("vip", "other")
    undo.undo(ADMIN, deleted)
    assert reads(records) == "vip"


def test_a_tag_that_takes_the_name_of_a_deleted_one_in_the_same_query():
    records = record("vip AND NOT paid")
    deleted = delete("vip")
    rename("paid", "vip")
    assert "has been deleted" in reads(records)
    rename("vip", "bought")
    undo.undo(ADMIN, deleted)
    assert reads(records) == "vip AND NOT bought"


def test_a_conversion_and_its_undo(admin):
    before = record("vip AND NOT paid", "vip")
    live = segments.put(ADMIN, "live", "vip OR paid")
    converted = convert("vip", "choice", fill=True)
    since = record("vip = no", "vip")
    rename("paid", "bought")
    assert reads(before) == "vip = yes AND NOT bought"
    assert again(admin, before[0]) == ["user_id,vip", "1,yes"]
    undo.undo(ADMIN, converted)
    live.refresh_from_db()
    assert (reads(before), reads(since)) == ("vip AND NOT bought", "NOT vip")
    assert (live.query, again(admin, since[0])) == ("vip OR bought", ["user_id,vip", "3,no"])


@pytest.mark.parametrize(
    ("text", "name", "to", "becomes"),
    [
        ("member = Y", "member", "tag", "member"),
        ("level IN (7, 8)", "level", "number", "level IN (7, 8)"),
        ("only(vip, paid)", "vip", "number", "only(paid) AND vip = 1"),
        ("only(paid)", "vip", "choice", "only(paid) AND NOT vip = yes"),
        ("member IS SET", "member", "tag", "“member” has been converted since"),
    ],
)
def test_what_a_conversion_makes_of_it(text, name, to, becomes):
    for each in ("vip", "paid"):
        rename(each, each, group="roles")
    records = record(text)
    converted = convert(name, to)
    assert reads(records).startswith(becomes)
    undo.undo(ADMIN, converted)
    assert reads(records) == text


def test_a_mask_keeps_its_bits_and_a_deleted_column_is_named(admin):
    tag("old", 1)
    for each in ("vip", "paid"):
        rename(each, each, group="roles")
    export = record("ALL", "roles=mask:paid,vip", "old")[0]
    for each in ("vip", "paid"):
        rename(each, each, group="ranks")
    rename("old", "old", group="roles")
    stale = Dialog(admin, f"again={export.pk}")
    delete("old")
    tag("old", 2)
    assert "deleted or converted meanwhile" in stale.post().text
    assert "“old” has been deleted" in Dialog(admin, f"again={export.pk}").page.text
    assert again(admin, export) == ["user_id,ranks", "1,2", "2,3", "3,1"]


def test_what_an_import_remembers(tmp_path):
    path = tmp_path / "users.csv"
    path.write_text("id,lv\n1,5\n")
    bitsift("import", path, "--into", "lv=level", "--column", "lv=choice")
    rename("level", "rank", "attribute")
    convert("rank", "number")
    path.write_text("id,lv\n1,9\n")
    bitsift("import", path, "--as-before")
    assert who("rank > 8") == ["1"]


def test_an_exclusion_that_an_erasure_blanked_is_not_taken_again(admin):
    give("ann@example.com", referrer="nobody")
    give(1, referrer="ann@example.com")
    export = record('referrer != "ann@example.com"')[0]
    requests.erase(ADMIN, ["ann@example.com"])
    assert admin.post(f"/exports/new/?again={export.pk}").status_code == 400


def test_a_definition_of_a_deleted_tag_is_not_restored(admin):
    definition = record("vip")[2]
    saved = last_change()
    delete("vip")
    tag("vip", 3)
    page = admin.get(definition.segment.get_absolute_url()).text
    assert "“vip” has been deleted" in page and "Restore…" not in page
    with pytest.raises(Conflict, match="has been deleted"):
        undo.undo(ADMIN, saved)


def test_what_was_stored_without_its_subjects(admin):
    tag("old", 1)
    asked = {"vip": ["vip", "level"], "paid": ["paid"], "old": []}
    renamed, converted, deleted = (record(text, *columns) for text, columns in asked.items())
    rename("vip", "gold")
    convert("paid", "choice")
    delete("old")
    tag("vip", 3)
    tag("old", 3)
    # Release 0.1 rewrote only definitions, and those only for renames.
    for text, (export, draw, _) in zip(asked, (renamed, converted, deleted), strict=True):
        Export.objects.filter(pk=export.pk).update(query=text, subjects={}, form={})
        Draw.objects.filter(pk=draw.pk).update(query=text, subjects={})
    Definition.objects.update(subjects={})
    Definition.objects.filter(pk=converted[2].pk).update(query="paid")
    migration = importlib.import_module("tags.migrations.0009_earlier_records")
    migration.upgrade(apps, SimpleNamespace(connection=connection))
    assert (reads(renamed), reads(converted)) == ("gold", "paid = yes")
    assert "“old” has been deleted" in reads(deleted)
    assert again(admin, renamed[0]) == ["user_id,gold,level", "1,yes,7", "2,yes,8"]
    assert again(admin, converted[0]) == ["user_id,paid", "2,yes", "3,yes"]
