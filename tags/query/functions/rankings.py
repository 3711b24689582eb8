"""`top(100, spend)` and `top(10%, sum(purchase.amount), vip)`: the users with the highest."""

import re
from dataclasses import dataclass
from fractions import Fraction

from tags.query import occurrence_sources as sources
from tags.query import printer, ranges, tree, values
from tags.query.circuit import NOBODY, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.functions import selections
from tags.query.functions.measures import Measure
from tags.query.program import TopSource
from tags.query.sentences import Sentence
from tags.query.spec import QUERY, Argument, Explanation, Function, Word
from tags.query.tree import Attribute, Condition, Polarity, Query

_USAGE = _("Say how many and by what, as in top(100, spend) or top(10%%, sum(purchase.amount)).")


def size_of(word: Word) -> str:
    """Such as `100` or `2.5%`."""
    text = values.plain(word.text)
    if re.fullmatch("[0-9]{1,10}", text) and int(text):
        return text
    if re.fullmatch(r"([0-9]{1,3}|[0-9]{0,3}\.[0-9]{1,9})%", text) and 0 < _share(text) <= 1:
        return text
    message = _("Give a number of users from 1 up, or a share above 0%% and up to 100%%.")
    raise QueryError(message, word.position)


def _share(text: str) -> Fraction:
    return Fraction(text.removesuffix("%")) / 100


def _by_text(by: Measure | Attribute) -> str:
    return by.call_text() if isinstance(by, Measure) else printer.spelled(by.name)


@dataclass(frozen=True)
class Top(Function):
    size: str
    by: Measure | Attribute
    among: Query | None = None

    word, menu = "top", None
    arguments = (
        Argument("size", str, size_of),
        Argument("measure", _by_text, missing=_USAGE),
        QUERY._replace(missing=""),
    )
    polarity = Polarity.MIXED  # Whoever joins the ranking may push another out.
    not_compared = _("%(word)s(…) is yes or no, so it takes no comparison.")

    def compile(self, compiler: Compiler) -> Wire:
        by = self._ranked_by(compiler.catalogue)
        among = compiler.program_within(self.among or tree.Everyone(), self.position)
        if not (by.parts if isinstance(by, sources.Planes) else by.selection.days):
            return NOBODY
        share = self.size.endswith("%")
        size = _share(self.size) if share else int(self.size)
        return compiler.circuit.load(TopSource(by, size, share, among))

    def _ranked_by(self, catalogue: Catalogue) -> sources.Measure | sources.Planes:
        if isinstance(self.by, Measure):
            return self.by.measure(catalogue)
        if not isinstance(catalogue.type(self.by).scale, ranges.Numbers):
            message = _("top(…) ranks by a number, and “%(name)s” holds none.")
            raise QueryError(message, self.by.position, name=self.by.name)
        return selections.planes_of(catalogue, self.by)

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        sentence.chip(self.text())
        return self

    def explain(self, user: Explanation) -> None:
        if isinstance(self.by, Attribute):
            user.say_value(self.by)
