from datetime import timedelta

import pytest

from core import stored_data
from tags.catalogue import targets
from tags.models import Segment, SegmentSize
from tags.segments import saved
from tags.store import days
from tests.helpers import ADMIN, tag


@pytest.fixture
def segment(store):
    tag("vip", 1, 2, 3)
    tag("paid", 3, 4)
    return saved.save(ADMIN, "Best", "vip")


def test_before_saving_one_sees_who_moves_and_what_depends(admin, segment):
    outer = saved.save(ADMIN, "Outer", "NOT segment(best)")
    shown = admin.get(f"/builder/save/?q=paid&segment={segment.edition}").context
    assert (tuple(shown["movement"].values()), shown["dependants"]) == ((3, 2, 1, 2), [outer])


def test_two_editors_do_not_silently_overwrite_each_other(admin, segment):
    builder = admin.get(admin.get(segment.get_absolute_url()).context["edit_url"])
    saved.put(ADMIN, "Best", "vip AND paid")
    edit = {"outline": builder.context["outline"], "edit": "negate:0:", "segment": segment.edition}
    assert f"segment={segment.edition}" in admin.post("/builder/", edit).context["url"]

    url = f"/builder/save/?q=paid&segment={segment.edition}"
    assert "Replace their version" in admin.post(url, {"name": "Best"}).text
    saved.put(ADMIN, "Best", "vip OR paid")
    admin.post(url, {"name": "Best", "replaces": 2})
    assert Segment.objects.get().query == "vip OR paid"
    admin.post(url, {"name": "Best", "replaces": 3})
    assert Segment.objects.get().query == "paid"


def test_an_earlier_definition_is_restored_under_todays_names(admin, segment):
    for query in ("paid", "paid"):
        saved.put(ADMIN, "Best", query)
    targets.describe(ADMIN, targets.named("tag", "vip"), "top", "", "")
    [(_, restore_url)] = admin.get(segment.get_absolute_url()).context["earlier"]
    admin.post(restore_url.replace("/builder/", "/builder/save/"), {"name": "Best"})
    assert [each.query for each in segment.definitions.all()] == ["top", "paid", "top"]


def test_the_worker_records_each_days_size_once(admin, segment, monkeypatch):
    today = days.today()
    assert "<polyline" not in admin.get("/segments/").text
    for ago, newcomer in ((2, 10), (2, 11), (1, 12)):
        monkeypatch.setattr(days, "today", lambda ago=ago: today - timedelta(ago))
        stored_data.expire()
        tag("vip", newcomer)
    monkeypatch.undo()
    assert list(SegmentSize.objects.order_by("day").values_list("size", flat=True)) == [3, 5]
    slots = admin.get(segment.get_absolute_url()).context["chart"].slots
    assert [slot.point.values[0].amount for slot in slots] == [3, 5, 6]
    assert 'points="0.0,19.0 50.0,7.0 100.0,1.0"' in admin.get("/segments/").text
