"""What a query function is: one frozen dataclass, whose fields are its arguments.

Its text, the names it uses and the queries it holds all follow from its `arguments`.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from typing import (
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Protocol,
    get_args,
    get_origin,
    get_type_hints,
)

from tags.query import printer, tree, values
from tags.query.circuit import Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError, Words
from tags.query.errors import gettext_noop as _
from tags.query.occurrence_sources import Measure, Selection, SequenceSource
from tags.query.sentences import Sentence
from tags.query.tree import Condition, Named, Polarity, Query


class Word(NamedTuple):
    """A name or value in a query's text, without its quotes."""

    text: str
    position: int = 0

    def whole_number(self, least: int = 0) -> int:
        digits = values.plain(self.text)
        if not re.fullmatch("[0-9]{1,6}", digits) or int(digits) < least:
            message = _("A whole number from %(least)s to 999999 belongs here.")
            raise QueryError(message, self.position, least=least)
        return int(digits)


# Those of the first kind name something, and follow renames.
Naming = Literal["name", "event", "property", "start", "step", "measure"]
Syntax = Naming | Literal["value", "window", "duration", "size", "query", "test"]


class Argument(NamedTuple):
    """How one field of a function is written. A "test" follows the brackets, as in `… >= 3`."""

    syntax: Syntax
    text: Callable[[Any], str]
    read: Callable[[Any], Any] = lambda parsed: parsed  # A name or a value comes as a `Word`.
    many: bool = False  # It takes all that remain, as a tuple.
    missing: str = _("%(word)s(…) needs more in its brackets.")  # Empty if it may be left out.
    own: bool = False  # The function is itself such a node, and has all its fields.


NAME = Argument("name", printer.spelled, lambda word: word.text)  # The `name` of a `Named`.
EVENT = Argument("event", printer.event_text, own=True)  # The `name` of a `tree.Event`.
PROPERTY = Argument("property", printer.event_text, own=True)  # That of a `tree.EventProperty`.
TAG = Argument("name", printer.to_text, lambda word: tree.HasTag(word.text, position=word.position))
WHOLE_NUMBER = Argument("value", str, Word.whole_number)
WINDOW = Argument("window", printer.window_text, missing="")
QUERY = Argument("query", printer.to_text)
TEST = Argument("test", printer.comparison_text)


class Offer(NamedTuple):
    """An entry under "+ Condition". Without a condition, it opens an attribute's values."""

    label: str
    condition: Condition | None
    size: int | None = None
    prefix: str = ""  # Words before the label.
    owner: str = ""  # A name before the label.
    note: str = ""

    @property
    def text(self) -> str:
        return printer.to_text(self.condition) if self.condition else ""


# What "+ Condition" searches, in the order of its sections. A group comes as its first tag.
LISTS = ("tag", "attribute", "event", "value", "segment", "snapshot", "group")


class Menu(NamedTuple):
    """Under `heading`, an offer for each row that the search finds in one of `LISTS`."""

    heading: str
    lists: str
    offer: Callable[[Any], Offer | None]


class Moment(NamedTuple):
    day: date
    text: str  # With the time of day, if it has one.


class Chain(NamedTuple):
    """One start of a sequence, and what came of it."""

    start: Moment
    steps: list[Moment]  # One for each later step, or none unless they all came in time.
    deadline: Moment
    is_over: bool


class Occurred(NamedTuple):
    times: int
    first: Moment
    last: Moment


class Figures(Protocol):
    """One user's occurrences, for Why. Numbers are as pages show them."""

    def occurred(self, selection: Selection) -> Occurred | None: ...

    def number(self, measure: Measure) -> str | None: ...

    def chain(self, source: SequenceSource) -> Chain | None:
        """From the latest start that puts the user in, or else the latest. None without any."""

    def cut(self, top: Query) -> tuple[int, str] | None:
        """How many are in a `top`, and the lowest number among them."""


class Explanation(Protocol):
    """What Why knows about one user, and what it says about them."""

    today: int
    catalogue: Catalogue

    @property
    def figures(self) -> Figures: ...

    def parts(self, named: Named) -> list[int]:
        """Those of a tag, attribute or snapshot that have the user."""

    def days(self, event: Named) -> list[date]:
        """Those on which the user did it, ascending."""

    def tags_in_group(self, tag: Named) -> list[str]:
        """The user's tags in the group of this one."""

    def say(
        self,
        words: Words,
        details: object = (),
        about: Named | None = None,
        day: date | None = None,
    ) -> None:
        """Add `words % details`, with what last changed `about` or, of an event, that `day`."""

    def say_value(self, named: Named) -> None:
        """Add whether the user has a tag, or their value of an attribute."""


class Reading(NamedTuple):
    """An event in a window, or up to `reach` days after what another one finds in it."""

    event: tree.Event
    window: tree.Window
    needs_rows: bool  # Whether its days alone would give another answer.
    after: Named | None = None
    reach: int = 0


class Spec(tree.Call):
    """How a function is parsed, printed and compiled. All but `atleast` are also a `Function`."""

    __match_args__: ClassVar[tuple[str, ...]]  # The fields, which `dataclass` lists.
    word: ClassVar[str]
    arguments: ClassVar[tuple[Argument, ...]]  # One for each field.
    not_compared: ClassVar[str] = ""  # What to say if a comparison follows and none belongs.
    points_at_name: ClassVar[bool] = False  # Errors point at its first argument, not at its word.

    @property
    @abstractmethod
    def polarity(self) -> Polarity:
        """Decides whether an unknown value in its queries or segments would widen an audience."""

    @abstractmethod
    def compile(self, compiler: Compiler) -> Wire: ...

    @classmethod
    def read(cls, word: Word, given: Sequence[Any], test: tree.Test | None) -> Query:
        """From what the parser found in its brackets, and after them."""
        if test and cls.not_compared:
            raise QueryError(cls.not_compared, word.position, word=word.text)
        found = []
        for index, (field, argument) in enumerate(cls.fields()):
            if own := given[index:] if argument.syntax != "test" else [test] if test else []:
                found.append((field, argument, own))
            elif argument.missing:
                raise QueryError(argument.missing, word.position, word=word.text)
        read = {
            field: tuple(map(argument.read, own)) if argument.many else argument.read(own[0])
            for field, argument, own in found
        }
        for field, argument, _own in found:
            read |= vars(read[field]) if argument.own else {}
        if issubclass(cls, Condition):
            read["position"] = (given[0] if cls.points_at_name else word).position
        return cls(**read)

    @classmethod
    @cache
    def fields(cls, syntax: str = "") -> list[tuple[str, Argument]]:
        """Each with its argument: all of them, or those of one syntax. "name" is all naming."""
        every = zip(cls.__match_args__, cls.arguments, strict=True)
        wanted = get_args(Naming) if syntax == "name" else (syntax,)
        return [(field, each) for field, each in every if not syntax or each.syntax in wanted]

    def text(self) -> str:
        return " ".join([self.call_text(), *map(printer.comparison_text, self._given("test"))])

    def call_text(self) -> str:
        """Without the comparison that follows it."""
        inside: list[str] = []
        for field, argument in self.fields():
            value: Any = self if argument.own else getattr(self, field)
            if value is not None and argument.syntax != "test":
                inside += map(argument.text, value if argument.many else (value,))
        return f"{self.word}({', '.join(inside)})"

    @property
    def parts(self) -> tuple[Query, ...]:
        return self._given("query")

    def with_parts(self, parts: Sequence[Query]) -> Query:
        rest = iter(parts)
        return self._changed("query", lambda old: next(rest))

    def _given(self, syntax: str) -> tuple[Any, ...]:
        found: tuple[Any, ...] = ()
        for field, argument in self.fields(syntax):
            if (value := getattr(self, field)) is not None:
                found += value if argument.many else (value,)
        return found

    def _changed(self: Any, syntax: str, change: Callable[[Any], Any]) -> Any:
        changed = {
            field: tuple(map(change, value)) if argument.many else change(value)
            for field, argument in self.fields(syntax)
            if (value := getattr(self, field)) is not None
        }
        return replace(self, **changed)


class Function(Spec, Condition):
    """A function that is a line of the builder. One about a single name is also `Named`."""

    menu: ClassVar[Menu | None]  # None if another function's controls lead to it.

    @abstractmethod
    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        """Write its line of the builder, and return the condition that its controls now make."""

    @abstractmethod
    def explain(self, user: Explanation) -> None:
        """Say for Why what one user really has."""

    def readings(self, catalogue: Catalogue) -> Sequence[Reading]:
        """The days of events that it depends on."""
        return ()

    def converted(self, name: str, group: Sequence[str], tagged: Sequence[Query]) -> list[Query]:
        """Ways to say it once `name` is converted. With none, its segments block the conversion.

        Of a tag, `group` has its group's tags as they were, and `tagged` the ways to ask for it.
        """
        return []

    def names(self: Any) -> Sequence[Named]:
        return [self if isinstance(value, str) else value for value in self._given("name")]

    def renamed(self: Any, new_name: Callable[[Named], str]) -> Condition:
        return self._changed(
            "name", lambda old: new_name(self) if isinstance(old, str) else old.renamed(new_name)
        )

    def refiltered(self, instead: Callable[[tree.Event, Condition], Query]) -> Condition:
        if isinstance(self, Named):
            return super().refiltered(instead)
        return self._changed("name", lambda old: old.refiltered(instead))

    def relisted(self, change: Callable[[Sequence[str]], Sequence[str]]) -> Condition:
        [(field, argument)] = (pair for pair in self.fields() if pair[1].many)
        names = change([each.name for each in getattr(self, field)])
        return replace(self, **{field: tuple(argument.read(Word(name)) for name in names)})  # type: ignore[arg-type]


def table(*functions: type[Spec]) -> dict[str, type[Spec]]:
    """The functions by their words. One that lacks a part is refused here, at start-up."""
    found: dict[str, type[Spec]] = {}
    for function in functions:
        if lacking := _lacking(function):
            raise TypeError(f"The query function {function.__name__} lacks: {', '.join(lacking)}")
        if found.setdefault(function.word, function) is not function:
            raise TypeError(f"The query function {function.__name__} lacks: a word of its own")
    return found


def _lacking(function: type[Spec]) -> list[str]:
    hints = get_type_hints(function)
    declared = [part for part, hint in hints.items() if get_origin(hint) is ClassVar]
    unset = [part for part in declared if not hasattr(function, part)]
    if lacking := sorted([*function.__abstractmethods__, *unset]):
        return lacking
    if len(function.arguments) != len(function.__match_args__):
        return ["one argument for each field"]
    for field, argument in function.fields():
        # Any other name that is kept as plain text would not follow a rename.
        plain = argument.own or argument.read is NAME.read
        if plain != (field == "name" and issubclass(function, Named)):
            return [f"a name that follows renames, in {field}"]
    menu = getattr(function, "menu", None)
    return [f"a menu of one of {LISTS}"] if menu and menu.lists not in LISTS else []
