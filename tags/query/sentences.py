"""A condition as a line of the builder: words and controls, which a template draws.

One pass writes the line and reads its controls. Each method adds pieces, and returns what the user
has chosen in them:

    sentence.chip("login")
    window = sentence.window(LastDays(30))  # [in the last 30 days ▾], or whatever was chosen since

Every control has a value even while it is not shown, so choosing another kind of comparison or
window always gives a whole condition. Labels and words are English, and the template translates.
Where another language may want the controls in another order, they are the slots of a `phrase`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any, NamedTuple

from tags.query import pasted_lists, tree, values
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.names import name_key
from tags.query.tree import Comparison, Unit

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
    "next": _("in the next…"),
    "date": _("on the date"),
    "month": _("in the month"),
    "range": _("between"),
}
_UNITS = {"day": _("days"), "hour": _("hours"), "minute": _("minutes")}
_LENGTHS = {"day": _("Days"), "hour": _("Hours"), "minute": _("Minutes")}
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
    options: Collection[Any] = ()


class Ending(NamedTuple):
    """One more entry among a line's comparisons, and what writes the rest of the line for it."""

    words: str
    write: Callable[[], tree.Condition]


Click = tuple[str, str, Any]  # "add" or "remove", the field, and what.


class Sentence:
    """`state` has the controls' values by name. It outlasts each pass, as the page's fields do."""

    def __init__(
        self,
        today: int,
        functions: Mapping[str, Any],
        translate: Callable[[str], str],
        sees_private: bool,
    ) -> None:
        self.today, self.functions, self.sees_private = today, functions, sees_private
        self._translate = translate
        self.state: dict[str, str] = {}
        self.clicks: list[Click] = []  # On its buttons and pickers, as they were last drawn.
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

    @contextmanager
    def part(self, name: str) -> Iterator["Sentence"]:
        """A sentence inside this one, whose fields have this before their names."""
        inner = Sentence(self.today, self.functions, self._translate, self.sees_private)
        prefix, inner._first_pass = f"{name}.", self._first_pass
        own = {
            field: field.removeprefix(prefix) for field in self.state if field.startswith(prefix)
        }
        inner.state = {short: self.state[field] for field, short in own.items()}
        inner.clicks = [
            (verb, field.removeprefix(prefix), what)
            for verb, field, what in self.clicks
            if field.startswith(prefix)
        ]
        yield inner
        self.state |= {prefix + field: value for field, value in inner.state.items()}
        self.pieces += [p._replace(field=p.field and prefix + p.field) for p in inner.pieces]
        self.fault = self.fault or inner.fault

    @contextmanager
    def aside(self) -> Iterator[list[Piece]]:
        """Moves what is written meanwhile to a list, for the caller to add in its place."""
        start, moved = len(self.pieces), list[Piece]()
        yield moved
        moved += self.pieces[start:]
        del self.pieces[start:]

    # Words.

    @contextmanager
    def phrase(self, words: str) -> Iterator[None]:
        """Each `%(name)s` in the words is what is written after `slot(name)`."""
        with self.aside() as written:
            yield
        slots, name = defaultdict(list), ""
        for piece in written:
            if piece.kind == "slot":
                name = piece.text
            else:
                slots[name].append(piece)
        for index, text in enumerate(re.split(r"%\((\w+)\)s", self._translate(words))):
            if index % 2:
                self.pieces += slots[text]
            elif text.strip():
                self.pieces.append(Piece("words", text.strip()))

    def slot(self, name: str) -> None:
        self.pieces.append(Piece("slot", name))

    def say(self, words: str) -> None:
        if words:
            self.pieces.append(Piece("words", words=words))

    def name(self, name: str, otherwise: str = "") -> None:
        self.pieces.append(Piece("name", name, "" if name else otherwise))

    def chip(self, name: str) -> None:
        self.pieces.append(Piece("chip", name))

    def code(self, text: str) -> None:
        """What has no controls, as a query writes it."""
        self.pieces.append(Piece("code", text))

    def tags(self, names: Sequence[str], group: str = "") -> None:
        """Each with a button that removes it, and a picker for more if they have a group."""
        self.pieces.append(Piece("tags", group, options=names))

    @contextmanager
    def together(self, style: str = "") -> Iterator[None]:
        """Keeps pieces on one row."""
        self.pieces.append(Piece("start", style))
        yield
        self.pieces.append(Piece("end"))

    # Parts that come and go. A click is carried out in a pass of its own, which is not drawn.

    def added(self, field: str) -> list[Any]:
        return [what for *click, what in self.clicks if click == ["add", field]]

    def removed(self, field: str, which: str) -> bool:
        return ("remove", field, which) in self.clicks

    def adds(self, field: str, words: str) -> bool:
        """A button, and whether it was pressed."""
        self.pieces.append(Piece("add", words=words, field=field))
        return bool(self.added(field))

    def removes(self, field: str, which: str, label: str) -> bool:
        """Likewise."""
        self.pieces.append(Piece("remove", which, label, field))
        return self.removed(field, which)

    def picker(self, field: str, words: str, route: str, asked: Sequence[tuple[str, str]]) -> None:
        """It searches with that page. What is chosen in it comes as `added`."""
        self.pieces.append(Piece("picker", route, words, field, asked))

    def values(self, field: str, usual: Sequence[str]) -> tuple[str, ...]:
        """Each with a button that removes it, unless it is the last."""
        self.pieces.append(Piece("values", field=field, options=usual))
        kept = [text for at, text in enumerate(usual) if not self.removed(field, str(at))]
        for text in self.added(field):
            kept += [] if name_key(text) in map(name_key, kept) else [text]
        return tuple(kept or usual[-1:])

    # Single controls.

    def select(self, field: str, options: Mapping[str, str], label: str, usual: str = "") -> str:
        chosen = self._chosen(field, options, usual)
        self.pieces.append(Piece("select", chosen, label, field, options.items()))
        return chosen

    def one_name(self, field: str, names: Collection[str], label: str, usual: str) -> str:
        """A select of users' own names. `usual` is among them, and keeps its spelling."""
        options = {name_key(name): name for name in names}
        options.setdefault(own := name_key(usual), usual)
        chosen = self.state.get(field, own)
        chosen = chosen if chosen in options else own
        self.pieces.append(Piece("names", chosen, label, field, options.items()))
        return usual if chosen == own else options[chosen]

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

    def count(self, usual: tree.Test | str, kind: str, more: Mapping[str, str]) -> tree.Test | str:
        """Any comparison with a number, as in "is at least 3", or else a key of `more`."""
        if isinstance(usual, tree.Test):
            self.prefill(numbered(usual.values))
            usual = usual.comparison
        options = {**NUMBER_TESTS, "!=": _("is not"), **more}
        chosen = self.select("test", options, _("Comparison"), usual)
        return chosen if chosen in more else self.test(chosen, lambda at: self.number(at, kind))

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

    def duration(self, field: str, usual: tree.Duration) -> tree.Duration:
        with self.together():
            unit = self._chosen(f"{field}.unit", _UNITS, usual.unit)
            count = self.whole_number(field, _LENGTHS[unit], usual.count, 1)
            self.select(f"{field}.unit", _UNITS, _("Unit"), unit)
        return tree.Duration(count, Unit(unit))

    def window(self, usual: tree.Window, *, of_days: bool = False) -> tree.Window:
        """If it must be `of_days`, it is neither all time nor hours."""
        self.prefill(_window_state(usual))
        options = {key: words for key, words in _WINDOWS.items() if key != "ever" or not of_days}
        match kind := self.select("window", options, _("When")):
            case "last" if not of_days:
                length = self.duration("length", tree.Duration(30, Unit.DAY))
                in_days = length.unit is Unit.DAY
                return tree.LastDays(length.count) if in_days else tree.LastTime(length)
            case "next":
                return tree.NextDays(self.length(kind))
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
    if not re.fullmatch("[0-9]{1,6}", values.plain(text)) or int(values.plain(text)) < least:
        raise QueryError(_("Enter a whole number from %s to 999999."), 0, least)
    return int(values.plain(text))


def words_of(endings: Mapping[str, Ending]) -> dict[str, str]:
    return {key: ending.words for key, ending in endings.items()}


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
    match window:
        case None:
            return {}
        case tree.LastDays(days):
            return length_state("window", days)
        case tree.NextDays(days):
            return {"window": "next", "length": str(days)}
        case tree.LastTime(length):
            return {"window": "last", "length": str(length.count), "length.unit": length.unit}
    state = day_state("start", window.start) | day_state("end", window.end)
    single = window.start == window.end and state["start"] in _WINDOWS
    return state | {"window": state["start"] if single else "range"}


def _padded(day: int, kind: str) -> str:
    """The only spelling that a browser's date and month pickers take."""
    return str(date.fromordinal(day))[: 7 if kind == "month" else 10]
