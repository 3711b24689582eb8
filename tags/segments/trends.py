"""The size of each segment and of all users, day by day."""

from collections import defaultdict
from datetime import date, timedelta

from core.errors import Refusal
from tags.models import Segment, SegmentSize, UserTotal
from tags.query import functions
from tags.segments import audiences
from tags.store import chunks, days
from tags.store.lock import writing


def record_today() -> None:
    """Count the segments that have no size for today yet. The worker calls this often."""
    today = days.today()
    if total := chunks.total():
        UserTotal.objects.get_or_create(day=today, defaults={"size": total})
    for segment in Segment.objects.exclude(sizes__day=today):
        try:
            size = audiences.count(functions.InSegment(segment.name))
        except Refusal:  # Renamed or deleted just now.
            continue
        with writing():
            if Segment.objects.filter(pk=segment.pk).exists():
                segment.sizes.get_or_create(day=today, defaults={"size": size})


def recent(current: dict[int, int], length: int) -> dict[int, dict[date, int]]:
    """Each segment's sizes over the last `length` days. `current` has today's, by segment."""
    today = days.today()
    found: dict[int, dict[date, int]] = defaultdict(dict)
    rows = SegmentSize.objects.filter(segment__in=current, day__gt=today - timedelta(length))
    for segment, day, size in rows.order_by("day").values_list("segment", "day", "size"):
        found[segment][day] = size
    return {segment: found[segment] | {today: size} for segment, size in current.items()}


def of_everyone(current: int, length: int) -> dict[date, int]:
    today = days.today()
    rows = UserTotal.objects.filter(day__range=(today - timedelta(length - 1), today))
    return dict(rows.order_by("day").values_list("day", "size")) | {today: current}
