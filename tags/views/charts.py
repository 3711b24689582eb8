"""Lays out the charts that `templates/charts/` draws. Places are percentages, so they scale."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from django.contrib.humanize.templatetags.humanize import intcomma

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


class Mark(NamedTuple):
    value: Value
    top: str
    height: str


class Slot(NamedTuple):
    point: Point
    left: str
    middle: str
    bar_left: str
    marks: list[Mark]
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
        if amount >= size:
            return f"{amount / size:g}{suffix}"
    return intcomma(round(amount))


def chart(
    title: str,
    points: Sequence[Point],
    series: Sequence[str] = (),
    tick: Callable[[float], str] = short,
) -> Chart:
    """Of one point or more."""
    ticks = _ticks(max(sum(value.amount for value in point.values) for point in points))
    width, every = 100 / len(points), math.ceil(len(points) / _MOST_LABELS)
    bar = min(0.72 * width, 9)
    slots, corners = [], []
    for index, point in enumerate(points):
        heights = [100 * value.amount / ticks[-1] for value in point.values]
        marks = [
            Mark(value, _percent(100 - reached), _percent(height))
            for value, height, reached in zip(
                point.values, heights, accumulate(heights), strict=True
            )
        ]
        middle = (index + 0.5) * width
        left, centre, bar_left = map(_percent, (index * width, middle, middle - bar / 2))
        slots.append(Slot(point, left, centre, bar_left, marks, index % every == every // 2))
        corners.append(f"{middle:.3f},{100 - sum(heights):.3f}")
    strokes = {False: "", True: ""}
    for at in range(1, len(points)):
        strokes[points[at - 1].partial or points[at].partial] += f"M{corners[at - 1]}L{corners[at]}"
    return Chart(
        title,
        series,
        [(_percent(100 - 100 * amount / ticks[-1]), tick(amount)) for amount in ticks],
        slots,
        _percent(width),
        _percent(bar),
        solid=strokes[False],
        dashed=strokes[True],
        area=f"M{width / 2:.3f},100L{'L'.join(corners)}V100Z",
    )


def shade(part: float, most: float) -> int:
    """For the classes `shade-0`, which is for nothing, to `shade-8`."""
    return min(math.ceil(_SHADES * part / most), _SHADES) if most else 0


def _ticks(greatest: float) -> list[int]:
    """Round whole numbers, from zero to the first that is not below `greatest`."""
    power = 10 ** max(math.floor(math.log10(max(greatest, 1) / 5)), 0)
    step = next(power * factor for factor in (1, 2, 5, 10) if 5 * power * factor >= greatest)
    return [step * index for index in range(max(math.ceil(greatest / step), 1) + 1)]


def _percent(number: float) -> str:
    return f"{number:.3f}%"
