"""`contains(name, "li")`, `starts(…)` and `ends(…)`: a part of a text, or of a choice's name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from tags.query import pasted_lists, printer
from tags.query.circuit import Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.names import folded
from tags.query.program import TextSource
from tags.query.sentences import Sentence
from tags.query.spec import NAME, Argument, Explanation, Function
from tags.query.tree import Condition, HasValue, IsSet, Named, Polarity, Query, TextTest

_NEEDLE = Argument(
    "value",
    printer.in_quotes,
    lambda word: word.text,
    missing=_('Put the text to look for after the name, as in %(word)s(name, "li").'),
)


@dataclass(frozen=True)
class HasText(Function, Named):
    needle: str

    arguments = (NAME, _NEEDLE)
    refers_to, polarity, points_at_name, menu = "attribute", Polarity.SAME, True, None
    test: ClassVar[TextTest]
    words: ClassVar[str]

    @property
    def key(self) -> str:
        """Values are trimmed, so a space counts unless it would have to begin or end one."""
        return folded(self.needle)

    def keys(self) -> tuple[str, ...]:
        if not self.key:
            raise QueryError(_("The text to look for is empty. Fill it in."), self.position)
        return (self.key,)

    def not_text(self) -> QueryError:
        message = _("%(word)s(…) takes text or choices. Compare “%(name)s” with =, < or >.")
        return QueryError(message, self.position, word=self.word, name=self.name)

    def compile(self, compiler: Compiler) -> Wire:
        catalogue = compiler.catalogue
        kind = catalogue.type(self)
        if not (kind.keeps_text or kind.lists_values):
            raise self.not_text()
        source = TextSource(catalogue.target(self), self.test, self.keys())
        if kind.keeps_text:
            return compiler.circuit.load(source)
        return compiler.circuit.union(catalogue.choices_passing(source))

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        return text_sentence(self, sentence, catalogue)

    def explain(self, user: Explanation) -> None:
        user.say_value(self)

    def converted(self, name: str, group: Sequence[str], tagged: Sequence[Query]) -> list[Query]:
        return [self]


class Contains(HasText):
    word, test, words = "contains", TextTest.CONTAINS, _("contains")


class Starts(HasText):
    word, test, words = "starts", TextTest.STARTS, _("starts with")

    @property
    def key(self) -> str:
        return super().key.lstrip()


class Ends(HasText):
    word, test, words = "ends", TextTest.ENDS, _("ends with")

    @property
    def key(self) -> str:
        return super().key.rstrip()


TEXT_FUNCTIONS: dict[str, type[HasText]] = {each.word: each for each in (Contains, Starts, Ends)}


def text_sentence(condition: Named, sentence: Sentence, catalogue: Catalogue) -> Condition:
    """The line of any condition on text, or of one on a choice that lists no values."""
    name, options = condition.name, {word: each.words for word, each in TEXT_FUNCTIONS.items()}
    if catalogue.knows(condition) and catalogue.type(condition).keeps_text:
        options = {"=": _("is"), "in": _("is one of"), **options}
    texts: tuple[str, ...]
    match condition:
        case HasText():
            usual, texts = condition.word, (condition.needle,)
        case HasValue(values=texts):
            usual = "in" if texts[1:] or "\n" in texts[0] else "="
        case _:
            usual, texts = "set", ()
    sentence.name(name)
    chosen = sentence.select("test", {**options, "set": _("has a value")}, _("Comparison"), usual)
    first = texts[0] if texts else ""
    match chosen:
        case "set":
            return IsSet(name)
        case "in":
            return HasValue(name, sentence.pasted(texts))
        case "=":
            return HasValue(name, (sentence.text(first, pasted_lists.one),))
    return TEXT_FUNCTIONS[chosen](name, sentence.text(first, str))
