"""Lays out the charts that `templates/charts/` draws. Places are percentages, so they scale."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from django.contrib.humanize.templatetags.humanize import intcomma
from django.utils import dateformat
from django.utils.translation import gettext as _

CHART_DAYS, SPARKLINE_DAYS = 180, 30
_MOST_LABELS = 8
_SHADES = 8


class Value(NamedTuple):
    amount: float
    text: str  # What it says when pointed at.
    url: str


class Point(NamedTuple):
    """One place along the axis, with a value for each series."""

    label: str
    title: str
    values: Sequence[Value]
    partial: bool = False


class Slot(NamedTuple):
    point: Point
    left: str
    middle: str
    bar_left: str
    marks: list[tuple[Value, str, str]]  # Each value, with its top and its height.
    labelled: bool


@dataclass
class Chart:
    """For `charts/line.html`, which draws one series, and `charts/columns.html`, which stacks."""

    title: str
    series: Sequence[str]
    ticks: list[tuple[str, str]]
    slots: list[Slot]
    slot_width: str
    bar_width: str
    solid: str  # The line's path between whole periods.
    dashed: str
    area: str

    @property
    def has_partial(self) -> bool:
        return any(slot.point.partial for slot in self.slots)


def short(amount: float) -> str:
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if abs(amount) >= size:
            return f"{amount / size:g}{suffix}"
    return intcomma(round(amount))


def amount(number: Fraction | float) -> str:
    """With two decimals unless it is whole, or as many as show three digits of a small one."""
    size = math.fabs(number) or 1
    places = 2 if size >= 1 else min(2 - math.floor(math.log10(size)), 9)
    rounded = Decimal(f"{round(Fraction(number) * 10**places)}e-{places}")
    whole, _point, decimals = f"{rounded:,f}".partition(".")
    return f"{whole}.{decimals.rstrip('0'):0<2}" if number % 1 else whole


def chart(
    title: str,
    points: Sequence[Point],
    series: Sequence[str] = (),
    tick: Callable[[float], str] = short,
) -> Chart:
    """Of one point or more. Amounts below zero are stacked downwards."""
    amounts = [[value.amount for value in point.values] for point in points]
    least = min(sum(min(amount, 0) for amount in each) for each in amounts)
    ticks = _ticks(least, max(sum(max(amount, 0) for amount in each) for each in amounts))
    scale = 100 / (ticks[-1] - ticks[0])
    zero = scale * ticks[-1]
    width, every = 100 / len(points), math.ceil(len(points) / _MOST_LABELS)
    bar = min(0.72 * width, 9)
    slots, corners = [], []
    for index, point in enumerate(points):
        heights = [scale * value.amount for value in point.values]
        tops, lengths = map(_percent, _tops(heights, zero)), map(_percent, map(abs, heights))
        marks = list(zip(point.values, tops, lengths, strict=True))
        middle = (index + 0.5) * width
        left, centre, bar_left = map(_percent, (index * width, middle, middle - bar / 2))
        slots.append(Slot(point, left, centre, bar_left, marks, index % every == every // 2))
        corners.append(f"{middle:.3f},{zero - sum(heights):.3f}")
    strokes = {False: "", True: ""}
    for at in range(1, len(points)):
        strokes[points[at - 1].partial or points[at].partial] += f"M{corners[at - 1]}L{corners[at]}"
    return Chart(
        title,
        series,
        [(_percent(zero - scale * amount), tick(amount)) for amount in ticks],
        slots,
        _percent(width),
        _percent(bar),
        solid=strokes[False],
        dashed=strokes[True],
        area=f"M{width / 2:.3f},100L{'L'.join(corners)}V100Z",
    )


def _tops(heights: Sequence[float], zero: float) -> Iterator[float]:
    above = below = zero
    for height in heights:
        above -= max(height, 0)
        yield below if height < 0 else above
        below -= min(height, 0)


def size_chart(sizes: dict[date, int]) -> Chart | None:
    """A segment's sizes. No point is a link, since only the count is kept of an earlier day."""
    points = [
        Point(dateformat.format(day, _("M j")), str(day), [Value(size, f"{size:,}", "")])
        for day, size in sizes.items()
    ]
    return chart(_("Users by day"), points) if len(points) > 1 else None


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


def shade(part: float, most: float) -> int:
    """For the classes `shade-0`, which is for nothing, to `shade-8`."""
    return min(math.ceil(_SHADES * part / most), _SHADES) if most else 0


def _ticks(least: float, greatest: float) -> list[int]:
    """Round whole numbers that reach both ends, between which lies zero."""
    reach = max(greatest - least, 1)
    power = 10 ** max(math.floor(math.log10(reach / 5)), 0)
    step = next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= reach)
    first = math.floor(least / step)
    return [step * index for index in range(first, max(math.ceil(greatest / step), first + 1) + 1)]


def _percent(number: float) -> str:
    return f"{number:.3f}%"
