"""Texts are stored for as long as something needs them, and no longer."""

from datetime import timedelta

import numpy as np
import pyarrow as pa
from django.utils import timezone

from core import stored_data
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.catalogue import targets
from tags.history import undo
from tags.models import Attribute, Blob, Change, Identifier, Installation, Target
from tags.store.drafts import Draft
from tests.helpers import ADMIN, write_texts
from tests.tags.store import stored


def much_later():
    long_ago = timezone.now() - timedelta(days=400)
    Change.objects.update(at=long_ago)
    Target.objects.exclude(deleted_at=None).update(deleted_at=long_ago)
    Installation.objects.update(orphans_marked_at=long_ago)
    stored_data.expire()
    stored.assert_sound()


def test_earlier_texts_and_a_deleted_attributes_go_with_the_record(store):
    write_texts(1, email="old@example.com")
    write_texts(1, email="new@example.com")
    assert stored.texts() == {"old@example.com", "new@example.com"}
    much_later()
    targets.delete(ADMIN, Attribute.objects.get())
    assert stored.texts() == {"new@example.com"}
    much_later()
    assert not Blob.objects.filter(codec__startswith="text").exists()


def test_the_id_of_a_user_with_a_text_is_no_orphan(store):
    write_texts("ann", email="ann@example.com")
    undo.undo(ADMIN, write_texts("bo", email="bo@example.com").change)
    much_later()
    much_later()
    assert [row.text for row in Identifier.objects.all()] == ["ann"]
    assert stored.texts() == {"ann@example.com"}


def test_undoing_many_new_texts_is_large_work(store):
    draft, users = Draft(), np.arange(250_000)
    draft.name_users(Bitmap.of(users))
    for name in ("email", "phone"):
        draft.write_texts(name, users, pa.repeat("x", len(users)))
    many, one = changes.apply(draft, ADMIN, "users_edited"), write_texts(1, email="y")
    assert [undo.is_large(undo.find(each.change)) for each in (many, one)] == [True, False]
