from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from core import stored_data
from tags.catalogue import tagging
from tags.models import Blob, Change, Chunk, Event, Hold, Trace
from tags.models.catalogue import OWN_EVENTS
from tags.query.program import ALL_USERS
from tags.segments import saved
from tags.store import blobs, chunks, ids, pins, upkeep
from tests.helpers import ADMIN, count, give, tag, who
from tests.tags.store.stored import assert_sound, digests, everything

pytestmark = pytest.mark.usefixtures("store")


def pinned_users(hold):
    blobs.forget_cached()
    [bits] = blobs.load(chunks.manifest([ALL_USERS], hold=hold)[0])
    return bits.offsets().tolist()


def test_pinned_bytes_stay_until_their_last_hold_is_released():
    tag("vip", 1)
    tag("vip", 2)
    [pinned] = digests(Chunk)
    first, second = pins.pin_present([ALL_USERS]), pins.pin_present([ALL_USERS, ALL_USERS])
    tag("vip", 3)
    pins.release(first)
    stored_data.expire()
    assert pinned_users(second) == [1, 2]
    pins.release(second)
    assert pinned not in digests(Blob)
    assert_sound()


def test_an_abandoned_hold_expires():
    tag("vip", 1)
    tag("vip", 2)
    pins.pin_present([ALL_USERS])
    tag("vip", 3)
    Hold.objects.update(created_at=timezone.now() - upkeep.HOLD_LIFE)
    stored_data.expire()
    assert not Hold.objects.exists()
    assert_sound()


def test_shared_bytes_outlive_one_of_their_users():
    for name in "ab":
        tag(name, 1)
        tag(name, 2)
    tag("a", 3)
    blobs.forget_cached()
    assert who("b") == ["1", "2"]


def test_the_record_expires_and_only_peoples_changes_stay_in_the_history():
    old = tag("vip", 1).change
    tagging.edit_members(replace(ADMIN, via="api"), "vip", ["2"])
    Change.objects.update(at=timezone.now() - timedelta(days=31))
    recent = tag("vip", 3).change
    Change.objects.filter(pk=recent).update(at=timezone.now() - timedelta(days=29))
    stored_data.expire()
    assert set(Trace.objects.values_list("change", flat=True)) == {recent}
    assert set(Change.objects.values_list("pk", flat=True)) == {old, recent}
    assert count("vip") == 3
    assert_sound()


def test_emptying_keeps_only_pins_and_positions():
    tag("vip", 1, "ann")
    give(2, city="Paris")
    saved.put(ADMIN, "s", "vip")
    hold, position = pins.pin_present([ALL_USERS]), ids.find(["ann"])[0]
    upkeep.empty()
    assert (count("ALL"), pinned_users(hold)) == (0, [1, 2])
    pins.release(hold)
    assert Event.objects.filter(key__in=OWN_EVENTS).delete()[1]["tags.Event"] == len(OWN_EVENTS)
    assert not any(everything().values())
    assert ids.assign(["bob"])[0] > position
