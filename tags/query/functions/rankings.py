"""`top(100, spend)` and `top(10%, sum(purchase.amount), vip)`: the users with the highest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from tags.query import occurrence_sources as sources
from tags.query import printer, ranges, tree, values
from tags.query.circuit import NOBODY, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError, ngettext
from tags.query.errors import gettext_noop as _
from tags.query.functions import selections
from tags.query.functions.measures import Measure
from tags.query.functions.predicates import Predicate, scale_of
from tags.query.program import TopSource
from tags.query.sentences import Sentence
from tags.query.spec import QUERY, Argument, Explanation, Reading, Word
from tags.query.tree import Attribute, Condition, Joiner, Named, Polarity, Query

_USAGE = _("Say how many and by what, as in top(100, spend) or top(10%%, sum(purchase.amount)).")
_SIZES = {"share": _("percent"), "users": _("users")}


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
class Top(Predicate):
    size: str
    by: Measure | Attribute
    among: Query | None = None

    word, comparison = "top", _("is in the top")
    arguments = (
        Argument("size", str, size_of),
        Argument("measure", _by_text, missing=_USAGE),
        QUERY._replace(missing=""),
    )
    polarity = Polarity.MIXED  # Whoever joins the ranking may push another out.
    not_compared = _("%(word)s(…) is yes or no, so it takes no comparison.")

    def compile(self, compiler: Compiler) -> Wire:
        by = self.ranked_by(compiler.catalogue)
        among = compiler.program_within(self.among or tree.Everyone(), self.position)
        if not (by.parts if isinstance(by, sources.Planes) else by.selection.days):
            return NOBODY
        share = self.size.endswith("%")
        size = _share(self.size) if share else int(self.size)
        return compiler.circuit.load(TopSource(by, size, share, among))

    def ranked_by(self, catalogue: Catalogue) -> sources.Measure | sources.Planes:
        if isinstance(self.by, Measure):
            return self.by.measure(catalogue)
        if not isinstance(catalogue.type(self.by).scale, ranges.Numbers):
            message = _("top(…) ranks by a number, and “%(name)s” holds none.")
            raise QueryError(message, self.by.position, name=self.by.name)
        return selections.planes_of(catalogue, self.by)

    def readings(self, catalogue: Catalogue) -> Sequence[Reading]:
        return self.by.readings(catalogue) if isinstance(self.by, Measure) else ()

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        if isinstance(self.by, Measure):
            return self.by.line(self, sentence, catalogue)
        return self.about(self.by, sentence, catalogue)

    @classmethod
    def suits(cls, subject: Named, catalogue: Catalogue) -> bool:
        is_number = isinstance(scale_of(subject, catalogue), ranges.Numbers)
        return is_number or isinstance(subject, Measure)

    @classmethod
    def ending(
        cls, subject: Named, usual: Condition, sentence: Sentence, catalogue: Catalogue
    ) -> Condition:
        assert isinstance(subject, Measure | Attribute)
        size, among = (usual.size, usual.among) if isinstance(usual, Top) else ("10%", None)
        words = _("%(size)s of those who have any")
        if among:
            words = _("%(size)s of those who have any and match %(conditions)s")
        with sentence.phrase(words):
            sentence.slot("size")
            size = _size(size, sentence)
            sentence.slot("conditions")
            kept = _among(among, sentence) if among else []
        sentence.picker("among", _("+ Among"), "pick", [])
        kept += sentence.added("among")
        return cls(size, subject, tree.joined(Joiner.AND, kept) if kept else None)

    def explain(self, user: Explanation) -> None:
        if isinstance(self.by, Attribute):
            user.say_value(self.by)
        else:
            self.by.explain(user)
        if not (found := user.figures.cut(self)):
            user.say(_("Nobody is ranked"))
            return
        words = ngettext(
            "The top has %(count)s user, with %(cut)s",
            "The top has %(count)s users, with %(cut)s or more",
            found[0],
        )
        user.say(words, {"count": f"{found[0]:,}", "cut": found[1]})


def _size(usual: str, sentence: Sentence) -> str:
    with sentence.together():
        number = sentence.input("size", "text", _("How many"), usual.removesuffix("%"))
        unit = sentence.select("size.unit", _SIZES, _("Unit"), "share" if "%" in usual else "users")
    try:
        return size_of(Word(number + ("%" if unit == "share" else "")))
    except QueryError as fault:
        sentence.fault = sentence.fault or fault
        return usual


def _among(usual: Query, sentence: Sentence) -> list[Query]:
    parts = usual.parts if isinstance(usual, tree.Group) and usual.joiner is Joiner.AND else [usual]
    kept = []
    for index, part in enumerate(parts):
        with sentence.together("clause"):
            sentence.say(_("and") if index else "")
            sentence.code(printer.to_text(part))
            if not sentence.removes("among", str(index), _("Remove this condition")):
                kept.append(part)
    return kept
