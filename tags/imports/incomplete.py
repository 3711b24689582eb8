"""Users with a rejected row, where a column of tags is to be the whole truth.

Their other rows are rejected with it. Either part alone would take away the other's tags.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from tags.imports.identity import Ids
from tags.imports.rows import mask
from tags.store.spellings import match_key


class Incomplete:
    def __init__(self) -> None:
        self._known: set[str] = set()  # From the earlier readings of the file.
        self._found: set[str] = set()

    def note(self, ids: Ids, rejected: Iterable[int]) -> None:
        rows = np.zeros(len(ids.own_positions), np.bool_)
        rows[list(rejected)] = True
        self._found.update(map(match_key, ids.written(rows).to_pylist()))

    def grew(self) -> bool:
        """Call after a reading. If it did, the file must be read again."""
        before, self._known = self._known, {*self._found}
        return before != self._known

    def reasons(self, ids: Ids) -> dict[int, str]:
        if not self._known:
            return {}
        written = ids.written(np.ones(len(ids.own_positions), np.bool_))
        known = pc.utf8_lower(pa.array(self._known, pa.string()))
        near = np.flatnonzero(mask(pc.is_in(pc.utf8_lower(written), known))).tolist()
        reason = _("Another row of this user is rejected, and their tags are replaced all at once.")
        return {row: reason for row in near if match_key(written[row].as_py()) in self._known}
