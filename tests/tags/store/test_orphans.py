from datetime import timedelta

import pytest
from django.utils import timezone

from leaderboard import feed
from tags import changes
from tags.history import undo
from tags.models import Identifier, Trace
from tags.store import ids, orphans
from tags.store.drafts import Draft
from tests.helpers import ADMIN, tag

pytestmark = pytest.mark.usefixtures("store")


def two_days_later():
    orphans.tidy(timezone.now() + timedelta(seconds=1))
    return sorted(Identifier.objects.values_list("text", flat=True))


def test_unused_rows_are_marked_and_later_removed():
    tag("vip", "user")
    undo.undo(ADMIN, tag("vip", "undone").change)
    ids.assign(["failed"])
    assert two_days_later() == ["failed", "undone", "user"]
    orphans.tidy(timezone.now() - timedelta(days=2))
    assert Identifier.objects.count() == 3
    assert two_days_later() == ["user"]


def test_a_row_that_a_write_has_looked_up_meanwhile_stays():
    ids.assign(["wanted", "unwanted"])
    two_days_later()
    ids.assign(["wanted"])
    assert two_days_later() == ["wanted"]


def test_the_retired_keep_their_rows_while_a_tag_or_a_room_has_them():
    tag("vip", "tagged")
    feed.receive("r", [{"type": "enter", "user": "viewer", "at": "2024-03-01T12:00:00Z"}])
    draft = Draft()
    draft.name_users(ids.assigned(["1"]))
    draft.retires_others = True
    changes.apply(draft, ADMIN, "imported", name="all")
    Trace.objects.all()._raw_delete("default")
    two_days_later()
    assert two_days_later() == ["tagged", "viewer"]
