"""A segment's sizes, laid out as a chart and as a sparkline."""

from datetime import date

from django.utils import dateformat
from django.utils.translation import gettext as _

from tags.views import charts

CHART_DAYS, SPARKLINE_DAYS = 180, 30


def chart(sizes: dict[date, int]) -> charts.Chart | None:
    """No point is a link, since only the count is kept of an earlier day."""
    points = [
        charts.Point(
            dateformat.format(day, _("M j")), str(day), [charts.Value(size, f"{size:,}", "")]
        )
        for day, size in sizes.items()
    ]
    return charts.chart(_("Users by day"), points) if len(points) > 1 else None


def sparkline(sizes: dict[date, int]) -> str:
    """Points in a box of 100 by 20. A change of under 2% does not fill its height."""
    first, last, low, high = min(sizes), max(sizes), min(sizes.values()), max(sizes.values())
    if first == last:
        return ""
    middle, reach = (low + high) / 2, max(high - low, high / 50, 1)
    return " ".join(
        f"{100 * (day - first) / (last - first):.1f},{10 - 18 * (size - middle) / reach:.1f}"
        for day, size in sizes.items()
    )
