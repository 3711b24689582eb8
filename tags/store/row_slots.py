"""Where an event's rows are kept: for each day and chunk, its block and those in the record."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from core.database import execute
from tags.bitmaps import periods
from tags.bitmaps.periods import ROWS


class Slot(NamedTuple):
    day: int
    number: int


@dataclass
class Held:
    stored: bytes | None = None
    # By change and part, in order. Minus the rows' part is what it wrote, and plus what was there.
    recorded: dict[tuple[int, int], bytes] = field(default_factory=dict)


def of_event(event: int, first: int = 1, last: int = periods.LAST_DAY) -> dict[Slot, Held]:
    """Of the days from `first` to `last`, ascending."""
    found: dict[Slot, Held] = defaultdict(Held)
    parts = [ROWS + first, ROWS + last]
    sql = "SELECT part, number, digest FROM tags_chunk WHERE target = %s AND part BETWEEN %s AND %s"
    for part, number, digest in execute(sql, [event, *parts]):
        found[Slot(part - ROWS, number)].stored = digest
    sql = (
        "SELECT change_id, part, number, digest FROM tags_trace"
        " WHERE target = %s AND part BETWEEN %s AND %s"
    )
    recorded = execute(sql, [event, *parts]) + execute(sql, [event, -parts[1], -parts[0]])
    for change, part, number, digest in sorted(recorded):
        found[Slot(abs(part) - ROWS, number)].recorded[change, part] = digest
    return dict(sorted(found.items()))
