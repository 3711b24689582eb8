import pytest
from django.core.management import CommandError

from accounts.roles import Actor
from core.errors import Conflict, Forbidden, Refusal
from tags.catalogue import conversions, targets
from tags.catalogue.conversions import Wish
from tags.history import entries, undo
from tags.models import Change, Segment, Tag, Target
from tags.segments import saved
from tags.store.catalogue import parse
from tags.store.upkeep import Bitmaps
from tags.users import records
from tests.helpers import ADMIN, bitsift, give, tag, who
from tests.tags.measures import keep_only, measure
from tests.tags.store.stored import assert_sound

FAR = 2**20 + 1


@pytest.fixture(autouse=True)
def data(store):
    tag("vip", 1, FAR)
    tag("paid", 1, 2)
    for user, level in {1: "10", 2: "2.50", 3: "n/a", FAR: "-3"}.items():
        give(user, level=level, news="Yes" if user < 3 else "no")
    measure("day", "number", {1: "20240229", 2: "19691231"})


def convert(name, to, **wish):
    return conversions.convert(ADMIN, targets.named_of_any_kind(name), Wish(to, **wish))


def test_values_that_do_not_fit_are_named_and_nothing_changes():
    changes = Change.objects.count()
    with pytest.raises(Refusal, match=r"number cannot hold these values: “n/a” \(1\)"):
        convert("level", "number")
    assert who('level = "n/a"') == ["3"] and Change.objects.count() == changes


def test_a_conversion_is_one_change_that_keeps_name_and_description():
    old, changes = targets.named_of_any_kind("level"), Change.objects.count()
    Target.objects.filter(pk=old.pk).update(description="Rank")
    plan = conversions.preview(old, Wish("number"))
    new, number = convert("level", "number", drop=True)
    old.refresh_from_db()
    assert (plan.kept, plan.dropped, Change.objects.count()) == (3, 1, changes + 1)
    assert (new.name, new.description, old.key, old.converted) == ("level", "Rank", None, True)
    assert who("level < 3") == ["2", str(FAR)] and who("level IS NOT SET") == ["3"]
    assert entries.sentence(Change.objects.get(pk=number)) == "Converted “level” to number"
    assert_sound()


@pytest.mark.parametrize(
    ("name", "kinds", "fill", "query", "users"),
    [
        ("vip", ["choice"], False, "vip IS SET", [1, FAR]),
        ("vip", ["choice"], True, "vip = no", [2, 3]),
        ("vip", ["number"], True, "vip = 0", [2, 3]),
        ("vip", ["number", "tag"], True, "vip", [1, FAR]),
        ("news", ["tag"], False, "news", [1, 2]),
        ("day", ["date"], False, "day < 1970-01-01", [2]),
        ("day", ["date", "choice"], False, "day = 2024-02-29", [1]),
        ("day", ["date", "choice", "date", "number"], False, "day = 19691231", [2]),
    ],
)
def test_each_way(name, kinds, fill, query, users):
    for kind in kinds:
        convert(name, kind, fill=fill)
    assert who(query) == list(map(str, users))


def test_retired_users_keep_their_value_and_stay_retired():
    keep_only(1)
    convert("news", "tag")
    assert who("ALL") == ["1"]
    tag("back", 2)
    assert who("news") == ["1", "2"]


@pytest.mark.parametrize(
    ("name", "to", "before", "after"),
    [
        ("vip", "choice", "paid AND NOT vip", "paid AND NOT vip = yes"),
        ("vip", "number", "atleast(1, vip, paid)", "atleast(1, vip = 1, paid)"),
        ("vip", "choice", "only(paid)", "only(paid) AND NOT vip = yes"),
        ("vip", "choice", "only(paid, vip)", "only(paid) AND vip = yes"),
        ("vip", "choice", "only(vip)", "vip = yes AND NOT paid"),
        ("news", "tag", "news != yes", "NOT news"),
        ("day", "date", "day >= 20000101", "day >= 2000-01-01"),
        ("day", "choice", "day = 20240229.0", "day = 20240229"),
    ],
)
def test_segments_are_reworded_and_undoing_restores_them(name, to, before, after):
    Tag.objects.update(group="kinds")
    segment, users = saved.save(ADMIN, "s", before), who(before)
    new, change = convert(name, to)
    assert (Segment.objects.get().query, who("segment(s)")) == (after, users)
    assert new in segment.targets.all()
    undo.undo(ADMIN, change)
    assert (Segment.objects.get().query, who("segment(s)")) == (before, users)
    assert new not in segment.targets.all()


@pytest.mark.parametrize(
    ("name", "to", "query"),
    [("day", "choice", "day > 5"), ("level", "number", "level IS SET"), ("vip", "date", "vip")],
)
def test_a_segment_that_would_change_refuses_it(name, to, query):
    saved.save(ADMIN, "Keep me", query)
    users = who(query)
    with pytest.raises(Conflict, match="“Keep me”"):
        convert(name, to, drop=True)
    assert who('segment("Keep me")') == users and not Target.objects.filter(converted=True)


def test_undoing_is_refused_after_a_later_write():
    change = convert("vip", "choice")[1]
    give(3, vip="maybe")
    with pytest.raises(Conflict, match="changed since"):
        undo.undo(ADMIN, change)
    assert who("vip IS SET") == ["1", "3", str(FAR)]


def test_refusals():
    tag("news", 1)
    measure("many", "number", {n: str(n) for n in range(1001)})
    Tag.objects.filter(name="paid").update(suppress=True)
    for name, to, reason in [
        ("news", "tag", "both named"),
        ("vip", "tag", "already"),
        ("many", "choice", "more than 1,000"),
        ("paid", "choice", "out of exports"),
    ]:
        with pytest.raises(Refusal, match=reason):
            convert(name, to)


def test_the_command():
    assert "converted: 3." in bitsift("convert", "level", "number", "--dry-run")
    with pytest.raises(CommandError, match="n/a"):
        bitsift("convert", "level", "number")
    assert int(bitsift("convert", "level", "number", "--drop")) == Change.objects.latest("pk").pk
    assert who("level = 2.5") == ["2"]


@pytest.mark.parametrize("staged_from", [1, 10**6])
def test_the_routes(api, monkeypatch, staged_from):
    monkeypatch.setattr("tags.changes.STAGE_FROM_CHUNKS", staged_from)
    route, key = "/attributes/level/convert", {"Idempotency-Key": "a"}
    assert "one of: tag" in api.refused(400, "POST", route, {"to": "colour"})
    assert "“n/a” (1)" in api.refused(400, "POST", route, {"to": "number"})
    first = api.ok("POST", route, {"to": "text"}, **key)
    assert api.ok("POST", route, {"to": "text"}, **key) == first
    assert targets.named_of_any_kind("level").holds == "text"
    api.ok("POST", route, {"to": "number", "drop": True})
    api.ok("POST", "/tags/paid/convert", {"to": "choice", "fill": True})
    assert who("level = 2.5") == ["2"] and who("paid = no") == ["3", str(FAR)]
    assert_sound()


def test_undoing_does_not_count_the_values_as_cleared():
    change = convert("level", "text")[1]
    assert undo.preview(change).totals["removed"] == 0 == undo.undo(ADMIN, change).totals["removed"]
    assert who("level IS SET") == ["1", "2", "3", str(FAR)]


def test_the_page(admin, signed_in):
    url = f"/catalogue/{targets.named_of_any_kind('level').pk}/convert/"
    assert signed_in("viewer").post(url, {"to": "number", "drop": "on"}).status_code == 403
    assert "<strong>3 users</strong>" in admin.get(url, {"preview": "", "to": "number"}).text
    refused = admin.post(url, {"to": "number"}).text
    assert "“n/a” (1)" in refused and 'name="drop"' in refused and "checked>Number" in refused
    done = admin.post(url, {"to": "number", "drop": "on"}, follow=True)
    assert "converted to number" in done.text and done.context["histogram"].least == "-3"


def texts(name, values):
    edits = [records.Edit(str(user), attributes={name: text}) for user, text in values.items()]
    records.edit(ADMIN, edits, new_holds="text")


def values_of(name):
    profiles = map(records.profile, who(f"{name} IS SET"))
    return [value for p in profiles for each, value in p.attributes if each.name == name]


@pytest.mark.parametrize(
    ("name", "expected", "private"),
    [
        ("level", ["10", "2.50", "n/a", "-3"], False),
        ("day", ["20240229", "19691231"], True),
        ("vip", ["yes", "yes"], True),
    ],
)
def test_anything_becomes_text_and_only_a_choice_stays_public(name, expected, private):
    assert convert(name, "text")[0].is_private == private
    assert values_of(name) == expected and not list(Bitmaps().faults())


@pytest.mark.parametrize(
    ("to", "fitting", "misfits"),
    [
        (
            "number",
            {"-0": "0", "-0.50": "-0.5", " 7 ": "7", "007": "7", "45%": "0.45", "1e3": "1000"}
            | {"9" * 18: "9" * 18, ".1234567895": "0.12345679"},
            ["9" * 19, "1.2.3", "one", "１"],
        ),
        ("date", {"20240229": "2024-02-29", "1969-12-31\n": "1969-12-31"}, ["2023-02-29", "soon"]),
        ("choice", {"Rome": "Rome", " ROME": "Rome"}, ["two\nlines", "x" * 256]),
    ],
)
def test_what_fits_of_text(to, fitting, misfits):
    texts("note", {5000 * n: text for n, text in enumerate([*fitting, *misfits])})
    plan = conversions.preview(targets.named_of_any_kind("note"), Wish(to))
    assert (plan.kept, plan.dropped, set(plan.misfits)) == (len(fitting), len(misfits), {*misfits})
    change = convert("note", to, drop=True)[1]
    assert values_of("note") == list(fitting.values())
    undo.undo(ADMIN, change)
    assert values_of("note") == [*fitting, *misfits]


def test_text_becomes_a_tag():
    texts("agreed", {1: "Yes", 2: "no", FAR: "1"})
    convert("agreed", "tag")
    assert who("agreed") == ["1", str(FAR)]


def test_segments_keep_their_wording_between_choice_and_text():
    query = 'level != 10 AND NOT starts(level, "N") OR level IN (10, gone)'
    users = who(saved.save(ADMIN, "s", query).query)
    for to in ("text", "choice"):
        convert("level", to)
        assert (parse(Segment.objects.get().query), who("segment(s)")) == (parse(query), users)


def test_many_different_texts_are_no_choice_and_few_of_them_are_kept_in_mind():
    texts("email", {n: f"u{n}@example.com" for n in range(10_001)})
    with pytest.raises(Refusal, match="more than 10,000"):
        convert("email", "choice")
    plan = conversions.preview(targets.named_of_any_kind("email"), Wish("number"))
    assert (plan.dropped, len(plan.misfits)) == (10_001, 1000)
    assert conversions.misfits(plan, Wish("number")).endswith("and many more.")


def test_only_an_admin_reveals_private_values():
    operator = Actor("olga", "operator", "page")
    texts("pin", {1: "1234"})
    with pytest.raises(Forbidden, match="Only an admin"):
        conversions.convert(operator, targets.named_of_any_kind("pin"), Wish("number"))
    for to in ("choice", "text"):
        assert conversions.convert(operator, targets.named_of_any_kind("pin"), Wish(to))[
            0
        ].is_private
    assert "will be able to read" in bitsift("convert", "pin", "number", "--dry-run")
    assert not convert("pin", "number")[0].is_private
    change = convert("pin", "text")[1]
    with pytest.raises(Forbidden, match="Only an admin"):
        undo.undo(operator, change)
    undo.undo(ADMIN, change)
    assert who("pin > 1000") == ["1"]


def test_a_choice_of_contacts_becomes_private_and_an_undo_keeps_it_so():
    Target.objects.filter(key="level").update(name="surname", key="surname")
    new, change = convert("surname", "text")
    undo.undo(ADMIN, change)
    back = targets.named_of_any_kind("surname")
    assert (new.is_private, back.holds, back.is_private) == (True, "choice", True)
