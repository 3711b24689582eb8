"""The controls in a builder's sentence, and the condition that their values make.

Every control has a value even while it is not shown, so choosing another kind of comparison or
window always gives a whole condition.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, NamedTuple

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from config.errors import Refusal
from tags.query import tree, values
from tags.query.tree import Comparison
from tags.store import days

PRESETS = ("7", "14", "30", "90")
MOST_VALUES = 1000
EVENT_CONDITIONS: dict[str, Any] = {**tree.HAPPENED, **tree.MEASURED}

Options = Mapping[str, Any]
VERBS: Options = {
    "did": gettext_lazy("Did"),
    "first": gettext_lazy("First did"),
    "latest": gettext_lazy("Last did"),
    "days": gettext_lazy("Number of days with"),
    "streak": gettext_lazy("Longest streak of"),
}
NUMBER_TESTS: Options = {
    ">=": gettext_lazy("is at least"),
    ">": gettext_lazy("is more than"),
    "<=": gettext_lazy("is at most"),
    "<": gettext_lazy("is less than"),
    "=": gettext_lazy("is"),
    "BETWEEN": gettext_lazy("is between"),
}
DATE_TESTS: Options = {
    "7": gettext_lazy("is within the last 7 days"),
    "14": gettext_lazy("is within the last 14 days"),
    "30": gettext_lazy("is within the last 30 days"),
    "90": gettext_lazy("is within the last 90 days"),
    "last": gettext_lazy("is within the last…"),
    "next": gettext_lazy("is within the next…"),
    "=": gettext_lazy("is"),
    "<": gettext_lazy("is before"),
    "<=": gettext_lazy("is on or before"),
    ">": gettext_lazy("is after"),
    ">=": gettext_lazy("is on or after"),
    "BETWEEN": gettext_lazy("is between"),
}
WINDOWS: Options = {
    "ever": gettext_lazy("at any time"),
    "today": gettext_lazy("today"),
    "yesterday": gettext_lazy("yesterday"),
    "7": gettext_lazy("in the last 7 days"),
    "14": gettext_lazy("in the last 14 days"),
    "30": gettext_lazy("in the last 30 days"),
    "90": gettext_lazy("in the last 90 days"),
    "last": gettext_lazy("in the last…"),
    "date": gettext_lazy("on the date"),
    "month": gettext_lazy("in the month"),
    "range": gettext_lazy("between"),
}
DAY_KINDS: Options = {
    "date": gettext_lazy("the date"),
    "month": gettext_lazy("the month"),
    "today": gettext_lazy("today"),
    "yesterday": gettext_lazy("yesterday"),
    "ago": gettext_lazy("days ago"),
    "ahead": gettext_lazy("days from now"),
}


class Control(NamedTuple):
    name: str
    value: str
    options: Options | None = None


class Day(NamedTuple):
    """How a day is given, and the field for it if that way needs one."""

    kind: Control
    field: Control | None

    def text(self) -> str:
        if not self.field:
            return self.kind.value
        if sign := {"ago": "-", "ahead": "+"}.get(self.kind.value):
            return f"today{sign}{whole_number(self.field.value, 0)}"
        return _day_text(self.field)


@dataclass
class Controls(ABC):
    """`prefix` starts the name of each, and `state` has their values by the rest of the name."""

    template: ClassVar[str]
    name: str
    prefix: str
    state: dict[str, str]

    @abstractmethod
    def condition(self) -> tree.Condition: ...

    def field(self, name: str, usual: str) -> Control:
        return Control(self.prefix + name, self.state.get(name, usual))

    def choice(self, name: str, options: Options) -> Control:
        chosen = self.state.get(name, "")
        return Control(
            self.prefix + name, chosen if chosen in options else next(iter(options)), options
        )

    def day(self, name: str, back: int = 0) -> Day:
        kind, usual = self.choice(name, DAY_KINDS), str(days.today() - timedelta(back))
        fields = {"date": usual, "month": usual[:7], "ago": "30", "ahead": "30"}
        if kind.value not in fields:
            return Day(kind, None)
        return Day(kind, self.field(f"{name}.{kind.value}", fields[kind.value]))

    @property
    def length(self) -> Control:
        return self.field("length", "30")

    def numbers(self, count: int) -> list[Control]:
        first = self.state.get("0", "1")
        return [self.field(str(index), first) for index in range(count)]


class RangeControls(Controls):
    """What conditions on numbers and on dates share."""

    tests: Options
    template = "tags/controls.html#range"

    @property
    def test(self) -> Control:
        return self.choice("test", {**self.tests, "set": _("has a value")})

    @property
    def size(self) -> int:
        """How many values the comparison takes."""
        if self.test.value == "=":
            listed = self.state.get("listed", "")
            return int(listed) if re.fullmatch("[1-9][0-9]{0,2}|1000", listed) else 1
        return 2 if self.test.value == "BETWEEN" else int(self.test.value in NUMBER_TESTS)

    @abstractmethod
    def texts(self) -> tuple[str, ...]: ...

    def add_value(self) -> None:
        self.state["listed"] = str(min(self.size + 1, MOST_VALUES))

    def remove_value(self, index: int) -> None:
        kept = {"listed": str(max(self.size - 1, 1)), "test": "="}
        for name, value in self.state.items():
            number, dot, rest = name.partition(".")
            if number.isdecimal() and int(number) != index:
                kept[f"{int(number) - (int(number) > index)}{dot}{rest}"] = value
        self.state = kept

    def condition(self) -> tree.Condition:
        if self.test.value == "set":
            return tree.IsSet(self.name)
        if self.test.value == "=":
            return tree.HasValue(self.name, self.texts())
        comparison = Comparison(self.test.value) if self.size else Comparison.BETWEEN
        return tree.InRange(self.name, tree.Test(comparison, self.texts()))


class NumberControls(RangeControls):
    tests = NUMBER_TESTS

    @property
    def operands(self) -> list[Control]:
        return self.numbers(self.size)

    def texts(self) -> tuple[str, ...]:
        return _number_texts(self.operands)


class DateControls(RangeControls):
    tests = DATE_TESTS

    @property
    def operands(self) -> list[Day]:
        return [self.day(str(index), 0 if index else 29) for index in range(self.size)]

    def texts(self) -> tuple[str, ...]:
        if self.size:
            return tuple(day.text() for day in self.operands)
        test = self.test.value
        further = whole_number(test if test in PRESETS else self.length.value, 1) - 1
        if test == "next":
            return "today", f"today+{further}"
        return f"today-{further}", "today"


class EventControls(Controls):
    template = "tags/controls.html#event"

    @property
    def verb(self) -> Control:
        return self.choice("verb", VERBS)

    @property
    def test(self) -> Control | None:
        options = {**NUMBER_TESTS, "!=": _("is not")}
        return self.choice("test", options) if self.verb.value in tree.MEASURED else None

    @property
    def operands(self) -> list[Control]:
        return self.numbers(2 if self.test and self.test.value == "BETWEEN" else 1)

    @property
    def window(self) -> Control:
        return self.choice("window", WINDOWS)

    @property
    def single(self) -> Control:
        """The window's one date or month."""
        today, kind = str(days.today()), self.window.value
        return self.field(f"start.{kind}", today[:7] if kind == "month" else today)

    @property
    def ends(self) -> list[Day]:
        return [self.day("start", 29), self.day("end")]

    def condition(self) -> tree.Condition:
        arguments: list[Any] = [self.name, self._window()]
        if self.test:
            arguments.append(tree.Test(Comparison(self.test.value), _number_texts(self.operands)))
        return EVENT_CONDITIONS[self.verb.value](*arguments)

    def _window(self) -> tree.Window:
        match kind := self.window.value:
            case "ever":
                return None
            case "today" | "yesterday":
                return tree.DayRange(kind, kind)
            case "date" | "month":
                return tree.DayRange(_day_text(self.single), _day_text(self.single))
            case "range":
                return tree.DayRange(*(day.text() for day in self.ends))
        return tree.LastDays(whole_number(kind if kind in PRESETS else self.length.value, 1))


def whole_number(text: str, least: int) -> int:
    if not re.fullmatch("[0-9]{1,5}", values.plain(text)) or int(values.plain(text)) < least:
        raise Refusal(_("Enter a whole number from %s to 99999.") % least)
    return int(values.plain(text))


def _number_texts(fields: Sequence[Control]) -> tuple[str, ...]:
    if not all(field.value.strip() for field in fields):
        raise Refusal(_("Enter a number."))
    return tuple(field.value.strip() for field in fields)


def _day_text(field: Control) -> str:
    if not field.value.strip():
        raise Refusal(_("Choose a date."))
    return field.value.strip()
