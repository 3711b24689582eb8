"""What the overview shows."""

from datetime import date, timedelta
from typing import NamedTuple

from tags import activity, audiences, timeline, trends
from tags.models import Event, Segment
from tags.query import tree
from tags.query.printer import to_text
from tags.store import chunks, days
from tags.views.links import builder_url
from tags.views.trends import SPARKLINE_DAYS, sparkline

WEEK = timedelta(days=7)
_EVENTS, _SEGMENTS = 3, 12


class Figure(NamedTuple):
    name: str
    url: str
    now: int
    then: int | None = None
    since: date | None = None  # The day of `then`.
    trend: str = ""
    stopped_after: date | None = None  # The last day of an event whose feed has stopped.
    missing: bool = False  # No data for the day, which is not the same as no users.

    @property
    def change(self) -> str:
        if self.then is None:
            return ""
        gained = self.now - self.then
        share = f" ({gained / self.then:+.1%})" if self.then and gained else ""
        return f"{gained:+,}{share}".replace("-", "−") if gained else "±0"


def all_users() -> Figure:
    return _over_time("", builder_url("ALL"), trends.of_everyone(chunks.total(), SPARKLINE_DAYS))


def actives() -> list[Figure]:
    """Yesterday's users of the largest events, against the same day a week before."""
    yesterday, figures = days.today() - timeline.DAY, []
    for event in Event.objects.order_by("-size", "key")[:_EVENTS]:
        asked = [tree.Did(event.name, timeline.window(d, d)) for d in (yesterday, yesterday - WEEK)]
        now, then = audiences.count_each(asked).counts
        if now:
            url = builder_url(to_text(asked[0]))
            figures.append(Figure(event.name, url, now, then, yesterday - WEEK))
        else:
            extent, url = activity.extent_of(event), event.get_absolute_url()
            last = extent.latest if extent and extent.silent_days else None
            figures.append(Figure(event.name, url, 0, stopped_after=last, missing=True))
    return figures


def pinned_segments() -> list[Figure]:
    pinned = list(Segment.objects.filter(pinned=True)[:_SEGMENTS])
    counts = {segment.pk: audiences.count(tree.InSegment(segment.name)) for segment in pinned}
    sizes = trends.recent(counts, SPARKLINE_DAYS)
    return [_over_time(s.name, s.get_absolute_url(), sizes[s.pk]) for s in pinned]


def _over_time(name: str, url: str, sizes: dict[date, int]) -> Figure:
    """Against the recorded day that is nearest to a week ago."""
    today = max(sizes)
    since = min(sizes.keys() - {today}, key=lambda day: abs(today - WEEK - day), default=None)
    return Figure(name, url, sizes[today], sizes[since] if since else None, since, sparkline(sizes))
