"""Columns beside a page of IDs, for the API and the audience's table."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from core.database import reading
from core.errors import Refusal, TooLarge, quoted
from tags.attribute_types.base import Texts
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.exports import columns
from tags.exports.columns import Column, Wanted
from tags.models import Kind
from tags.store import ids

MAX_CELLS = 1_000_000
MAX_BYTES = 64 << 20
ID = "id"

Value = str | bool | None  # Of a tag, whether the user has it. Numbers are strings, as IDs are.


def asked(specs: Sequence[str], rows: int) -> dict[str, Wanted]:
    """The columns for a page of so many rows, each as the caller spells it."""
    if ID in specs:
        cause = _("“id” is each user’s own ID. For a tag or attribute of that name, write %s.")
        raise Refusal(cause % quoted(ID.upper()))
    if len(specs) * rows > MAX_CELLS:
        cause = _("A page may have %s values. Lower “limit”, or ask for fewer columns.")
        raise TooLarge(cause % f"{MAX_CELLS:,}")
    return {spec: columns.named(spec) for spec in specs}


def values(user_ids: Sequence[str], wanted: Sequence[Wanted]) -> list[list[Value]]:
    """A row for each user. Call in the `reading` block that listed them."""
    from tags.exports import cells  # Late: every command loads this module, and few need pyarrow.

    found: dict[int, list[Value]] = {}
    nbytes = 0
    with reading():
        read, positions = [*map(Column.of, wanted)], ids.find(user_ids)
        for number, users in Bitmap.of(positions).chunks.items():
            here = positions_of(number, users)
            for run, make in cells.in_batches(read, number, users):
                arrays = make()
                if (nbytes := nbytes + sum(array.nbytes for array in arrays)) > MAX_BYTES:
                    cause = _("A page may have %s MB. Lower “limit”, or ask for fewer columns.")
                    raise TooLarge(cause % (MAX_BYTES >> 20))
                lists = map(_plain, read, arrays)
                found |= {at: row for at, *row in zip(here[run].tolist(), *lists, strict=True)}
    return [found[position] for position in positions.tolist()]


def _plain(column: Column, array: Texts) -> list[Value]:
    texts = array.cast("string").to_pylist()
    return [text == column.labels[1] for text in texts] if column.kind == Kind.TAG else texts
