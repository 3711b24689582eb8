"""A condition as a line of the builder: words and controls, which a template draws.

One pass writes the line and reads its controls. Each method adds pieces, and returns what the user
has chosen in them:

    sentence.chip("login")
    window = sentence.window(LastDays(30))  # [in the last 30 days ▾], or whatever was chosen since

Every control has a value even while it is not shown, so choosing another kind of comparison or
window always gives a whole condition. Labels and words are English, and the template translates.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from typing import NamedTuple

from tags.query import pasted_lists, tree, values
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.tree import Comparison

PRESETS = ("7", "14", "30", "90")
MOST_VALUES = 1000
LONGEST_LIST = 90_000  # In characters. It leaves a tenth of a query for other conditions.

NUMBER_TESTS = {
    ">=": _("is at least"),
    ">": _("is more than"),
    "<=": _("is at most"),
    "<": _("is less than"),
    "=": _("is"),
    "BETWEEN": _("is between"),
}
_WINDOWS = {
    "ever": _("at any time"),
    "today": _("today"),
    "yesterday": _("yesterday"),
    "7": _("in the last 7 days"),
    "14": _("in the last 14 days"),
    "30": _("in the last 30 days"),
    "90": _("in the last 90 days"),
    "last": _("in the last…"),
    "date": _("on the date"),
    "month": _("in the month"),
    "range": _("between"),
}
_DAY_KINDS = {
    "date": _("the date"),
    "month": _("the month"),
    "today": _("today"),
    "yesterday": _("yesterday"),
    "ago": _("days ago"),
    "ahead": _("days from now"),
}


class Piece(NamedTuple):
    """Its `kind` picks the markup in builder/conditions.html. `text` is never translated."""

    kind: str
    text: str = ""
    words: str = ""
    field: str = ""
    options: Collection[str] = ()


class Sentence:
    """`state` has the controls' values by name. It outlasts each pass, as the page's fields do."""

    def __init__(self, today: int, functions: Collection[type]) -> None:
        self.today, self.functions = today, functions
        self.state: dict[str, str] = {}
        self.pieces: list[Piece] = []
        self.fault: QueryError | None = None  # Of the first control that cannot be read.
        self._first_pass = True

    def restart(self) -> None:
        self._first_pass = not self.pieces
        self.pieces, self.fault = [], None

    def prefill(self, state: Mapping[str, str]) -> None:
        """Start controls, shown or not, at these values unless the page has sent others."""
        if self._first_pass:
            self.state = {**state, **self.state}

    # Words.

    def say(self, words: str) -> None:
        if words:
            self.pieces.append(Piece("words", words=words))

    def name(self, name: str, otherwise: str = "") -> None:
        self.pieces.append(Piece("name", name, "" if name else otherwise))

    def chip(self, name: str) -> None:
        self.pieces.append(Piece("chip", name))

    def tags(self, names: Sequence[str], group: str = "") -> None:
        """Each with a button that removes it, and a picker for more if they have a group."""
        self.pieces.append(Piece("tags", group, options=names))

    @contextmanager
    def together(self) -> Iterator[None]:
        """Keeps pieces on one row."""
        self.pieces.append(Piece("start"))
        yield
        self.pieces.append(Piece("end"))

    # Single controls.

    def select(self, field: str, options: Mapping[str, str], label: str, usual: str = "") -> str:
        chosen = self._chosen(field, options, usual)
        self.pieces.append(Piece("select", chosen, label, field, options))
        return chosen

    def input(self, field: str, kind: str, label: str, usual: str, if_empty: str = "") -> str:
        """`kind` is its HTML type: text, number, date or month."""
        text = self.state.get(field, usual)
        self.pieces.append(Piece(kind, text, label, field))
        if if_empty and not text.strip():
            self.fault = self.fault or QueryError(if_empty)
        return text.strip()

    def whole_number(self, field: str, label: str, usual: int, least: int) -> int:
        try:
            return whole_number(self.input(field, "number", label, str(usual)), least)
        except QueryError as fault:
            self.fault = self.fault or fault
            return least

    # Comparisons. Their values are the fields 0, 1 and so on.

    def number(self, index: int, kind: str = "number") -> str:
        usual = self.state.get("0", "1")
        return self.input(str(index), kind, _("Number"), usual, _("Enter a number."))

    def test(self, comparison: str, operand: Callable[[int], str]) -> tree.Test:
        texts = [operand(0)]
        if comparison == Comparison.BETWEEN:
            self.pieces.append(Piece("and"))
            texts.append(operand(1))
        return tree.Test(Comparison(comparison), tuple(texts))

    def count(self, usual: tree.Test) -> tree.Test:
        """Any comparison with a number, as in "is at least 3"."""
        self.prefill(numbered(usual.values))
        options = {**NUMBER_TESTS, "!=": _("is not")}
        comparison = self.select("test", options, _("Comparison"), usual.comparison)
        return self.test(comparison, self.number)

    def one_of(self, operand: Callable[[int], str]) -> tuple[str, ...]:
        """A list of values, with buttons for `add_value` and `remove_value`."""
        texts = []
        for index in range(listed := self._listed()):
            self.say(_("or") if index else "")
            texts.append(operand(index))
            self.pieces += [Piece("unlist", str(index))] if listed > 1 else []
        self.pieces.append(Piece("list", str(listed), field="listed"))
        return tuple(texts)

    def add_value(self) -> None:
        self.state["listed"] = str(min(self._listed() + 1, MOST_VALUES))

    def remove_value(self, index: int) -> None:
        kept = {"listed": str(max(self._listed() - 1, 1)), "test": "="}
        for field, value in self.state.items():
            number, dot, rest = field.partition(".")
            if number.isdecimal() and int(number) != index:
                kept[f"{int(number) - (int(number) > index)}{dot}{rest}"] = value
        self.state = kept

    # Text.

    def text(self, usual: str, clean: Callable[[str], str]) -> str:
        """A browser drops a field's line breaks, which alone must not change the condition."""
        shown = re.sub("[\r\n]", "", usual)
        typed = self.state.get("text", shown)
        self.pieces.append(Piece("search", typed, _("Text"), "text"))
        # A long list survives a look at the other comparisons.
        kept = self.state.get("values", self.state.get("kept", ""))
        is_list = len(pasted_lists.read(kept[:LONGEST_LIST])) > 1
        self.pieces.append(Piece("hidden", kept if is_list else "", field="kept"))
        if not (text := usual if typed == shown else clean(typed)):
            self.fault = self.fault or QueryError(_("Enter the text to look for."))
        return text

    def pasted(self, usual: tuple[str, ...]) -> tuple[str, ...]:
        """A box for a list of texts, and how many it holds."""
        shown = re.sub("\r\n?", "\n", pasted_lists.written(usual))
        typed = self.state.setdefault("values", self.state.get("kept") or shown)
        texts = usual if typed == shown else pasted_lists.read(typed[: LONGEST_LIST + 1])
        if texts != usual and max(len(typed), sum(len(t) + 4 for t in texts)) > LONGEST_LIST:
            too_long = _(
                "A list may have %(limit)s characters, or about 3,000 addresses. Import a longer"
                " one as a tag."
            )
            self.fault, texts = QueryError(too_long, limit=f"{LONGEST_LIST:,}"), ()
        elif not texts:
            self.fault = QueryError(_("Paste or type the values."))
        self.pieces.append(Piece("pasted", typed, _("Values"), "values", texts))
        return texts

    # Days.

    def day(self, field: str, days_back: int) -> str:
        """A date, a month or a day counted from today, as a query writes it."""
        with self.together():
            text = kind = self._chosen(field, _DAY_KINDS)
            if sign := {"ago": "-", "ahead": "+"}.get(kind):
                days = self.whole_number(f"{field}.{kind}", _("Days"), 30, 0)
                text = f"today{sign}{days}"
            self.select(field, _DAY_KINDS, _("Kind of day"))
            if kind in ("date", "month"):
                text = self._date(field, kind, days_back)
        return text

    def length(self, chosen: str) -> int:
        """A number of days: one of `PRESETS`, or else a field for it."""
        if chosen in PRESETS:
            return int(chosen)
        with self.together():
            length = self.whole_number("length", _("Days"), 30, 1)
            self.say(_("days"))
        return length

    def window(self, usual: tree.Window) -> tree.Window:
        self.prefill(_window_state(usual))
        match kind := self.select("window", _WINDOWS, _("When")):
            case "ever":
                return None
            case "today" | "yesterday":
                return tree.DayRange(kind, kind)
            case "date" | "month":
                day = self._date("start", kind, 0)
                return tree.DayRange(day, day)
            case "range":
                start = self.day("start", 29)
                self.pieces.append(Piece("and"))
                return tree.DayRange(start, self.day("end", 0))
        return tree.LastDays(self.length(kind))

    def _date(self, field: str, kind: str, days_back: int) -> str:
        label = _("Month") if kind == "month" else _("Date")
        usual = _padded(self.today - days_back, kind)
        return self.input(f"{field}.{kind}", kind, label, usual, _("Choose a date."))

    def _chosen(self, field: str, options: Mapping[str, str], usual: str = "") -> str:
        chosen = self.state.get(field, usual)
        return chosen if chosen in options else next(iter(options))

    def _listed(self) -> int:
        listed = self.state["listed"]
        return int(listed) if re.fullmatch("[1-9][0-9]{0,2}|1000", listed) else 1


def whole_number(text: str, least: int) -> int:
    if not re.fullmatch("[0-9]{1,5}", values.plain(text)) or int(values.plain(text)) < least:
        raise QueryError(_("Enter a whole number from %s to 99999."), 0, least)
    return int(values.plain(text))


def numbered(texts: Sequence[str]) -> dict[str, str]:
    return {str(index): text for index, text in enumerate(texts)}


def day_state(field: str, text: str) -> dict[str, str]:
    """The values with which `Sentence.day` says this day."""
    text = values.plain(text)
    if values.is_relative(text):
        if text in _DAY_KINDS:
            return {field: text}
        kind, text = "ago" if "-" in text else "ahead", text[len("today-") :]
    else:
        kind = "month" if text.count("-") == 1 else "date"
        try:
            text = _padded(values.span(text, 0, 0)[0], kind)
        except QueryError:
            kind, text = "date", ""
    return {field: kind, f"{field}.{kind}": text}


def length_state(field: str, days: int) -> dict[str, str]:
    """The values with which a select and `Sentence.length` say "the last so many days"."""
    return {field: str(days) if str(days) in PRESETS else "last", "length": str(days)}


def _window_state(window: tree.Window) -> dict[str, str]:
    if not isinstance(window, tree.DayRange):
        return length_state("window", window.days) if isinstance(window, tree.LastDays) else {}
    state = day_state("start", window.start) | day_state("end", window.end)
    single = window.start == window.end and state["start"] in _WINDOWS
    return state | {"window": state["start"] if single else "range"}


def _padded(day: int, kind: str) -> str:
    """The only spelling that a browser's date and month pickers take."""
    return str(date.fromordinal(day))[: 7 if kind == "month" else 10]
