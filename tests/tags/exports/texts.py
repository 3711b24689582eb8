"""Giving users text, whatever an import or the API would guess it to be."""

import pyarrow as pa

from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.store import ids
from tags.store.drafts import Draft
from tests.helpers import ADMIN


def write(name, values):
    draft, positions = Draft(), ids.assign(list(map(str, values)))
    draft.name_users(Bitmap.of(positions))
    draft.write_texts(name, positions, pa.array(values.values(), pa.string()))
    return changes.apply(draft, ADMIN, "users_edited")
