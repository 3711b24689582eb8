"""The controls for a condition, filled in so that they say it."""

from collections.abc import Sequence
from datetime import date

from tags.models import Holds
from tags.query import tree, values
from tags.query.errors import QueryError
from tags.views.controls import (
    DAY_KINDS,
    EVENT_CONDITIONS,
    MOST_VALUES,
    PRESETS,
    WINDOWS,
    Controls,
    DateControls,
    EventControls,
    NumberControls,
)


def controls_for(condition: tree.Condition, holds: str) -> Controls | None:
    """`holds` is the kind of the attribute that it names, if it names one."""
    if isinstance(condition, tree.OnEvent):
        return EventControls(condition.name, "", _event_state(condition))
    if holds not in (Holds.NUMBER, Holds.DATE):
        return None
    match condition:
        case tree.InRange(name, test):
            comparison, texts = str(test.comparison), test.values
        case tree.HasValue(name, texts) if len(texts) <= MOST_VALUES:
            comparison = "="
        case tree.IsSet(name):
            comparison, texts = "set", ()
        case _:
            return None
    state = {"test": comparison, "listed": str(len(texts) if comparison == "=" else 1)}
    if holds == Holds.NUMBER:
        return NumberControls(name, "", state | _numbered(texts))
    for index, text in enumerate(texts):
        state |= _day_state(str(index), text)
    return DateControls(name, "", state | _within(state) if comparison == "BETWEEN" else state)


def _numbered(texts: Sequence[str]) -> dict[str, str]:
    return {str(index): text for index, text in enumerate(texts)}


def _day_state(name: str, text: str) -> dict[str, str]:
    text = values.plain(text)
    if values.is_relative(text):
        if text in DAY_KINDS:
            return {name: text}
        kind, text = "ago" if "-" in text else "ahead", text[len("today-") :]
    else:
        kind = "month" if text.count("-") == 1 else "date"
        try:  # Date pickers take only the padded spelling.
            text = str(date.fromordinal(values.span(text, 0, 0)[0]))[: 7 if kind == "month" else 10]
        except QueryError:
            return {name: "date", f"{name}.date": ""}
    return {name: kind, f"{name}.{kind}": text}


def _within(state: dict[str, str]) -> dict[str, str]:
    """A range of dates with today at one end is said as a number of days."""
    if state["1"] == "today" and state["0"] == "ago":
        length = str(int(state["0.ago"]) + 1)
        return {"test": length if length in PRESETS else "last", "length": length}
    if state["0"] == "today" and state["1"] == "ahead":
        return {"test": "next", "length": str(int(state["1.ahead"]) + 1)}
    return {}


def _event_state(condition: tree.OnEvent) -> dict[str, str]:
    state = {"verb": next(v for v, kind in EVENT_CONDITIONS.items() if kind is type(condition))}
    if isinstance(condition, tree.Measured):
        state |= {"test": str(condition.test.comparison), **_numbered(condition.test.values)}
    match condition.window:
        case tree.LastDays(length):
            state["window"] = str(length) if str(length) in PRESETS else "last"
            state["length"] = str(length)
        case tree.DayRange(start, end):
            state |= _day_state("start", start) | _day_state("end", end)
            single = start == end and state["start"] in WINDOWS
            state["window"] = state["start"] if single else "range"
    return state
