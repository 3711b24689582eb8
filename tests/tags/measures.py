"""A short way to give users numbers and dates."""

import numpy as np

from tags import changes
from tags.attribute_types import TYPES
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.planes import Numbers
from tags.store.drafts import Draft
from tests.helpers import ADMIN


def measure(name, holds, by_user):
    positions, draft = np.array(list(by_user), np.int64), Draft()
    draft.name_users(Bitmap.of(positions))
    numbers = Numbers.of(TYPES[holds].read(text) for text in by_user.values())
    draft.measure(name, holds, positions, numbers)
    changes.apply(draft, ADMIN, "demo")


def keep_only(*positions):
    """Retire every other user."""
    draft = Draft()
    draft.name_users(Bitmap.of(positions))
    draft.retires_others = True
    changes.apply(draft, ADMIN, "demo")
