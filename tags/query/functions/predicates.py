"""Functions that the builder lists among the comparisons of an attribute or a measure."""

from abc import abstractmethod
from functools import partial
from typing import ClassVar

from tags.query.compiler import Catalogue
from tags.query.ranges import Scale
from tags.query.sentences import Ending, Sentence
from tags.query.spec import Function, Menu
from tags.query.tree import Attribute, Condition, Named


class Predicate(Function):
    """Its line is that of its subject, up to the comparison: "spend [is in the top] 10 percent"."""

    comparison: ClassVar[str]
    menu: ClassVar[Menu | None] = None

    @classmethod
    @abstractmethod
    def suits(cls, subject: Named, catalogue: Catalogue) -> bool:
        """`subject` is a measure or an `Attribute`."""

    @classmethod
    @abstractmethod
    def ending(
        cls, subject: Named, usual: Condition, sentence: Sentence, catalogue: Catalogue
    ) -> Condition:
        """Write what follows its comparison. `usual` is the line's condition so far."""

    def about(self, attribute: Attribute, sentence: Sentence, catalogue: Catalogue) -> Condition:
        """Its `sentence`, where its subject is an attribute."""
        if not self.suits(attribute, catalogue):
            sentence.code(self.text())
            return self
        sentence.prefill({"test": self.word})
        return attribute_sentence(attribute, self, sentence, catalogue)


def scale_of(subject: Named, catalogue: Catalogue) -> Scale | None:
    known = isinstance(subject, Attribute) and catalogue.knows(subject)
    return catalogue.type(subject).scale if known else None


def endings(
    subject: Named, usual: Condition, sentence: Sentence, catalogue: Catalogue
) -> dict[str, Ending]:
    return {
        each.word: Ending(
            each.comparison, partial(each.ending, subject, usual, sentence, catalogue)
        )
        for each in sentence.functions.values()
        if issubclass(each, Predicate) and each.suits(subject, catalogue)
    }


def attribute_sentence(
    named: Named, usual: Condition, sentence: Sentence, catalogue: Catalogue
) -> Condition:
    """The line of any condition on an attribute whose values have an order."""
    scale = scale_of(attribute := Attribute(named.name), catalogue)
    assert scale
    return scale.sentence(named, sentence, endings(attribute, usual, sentence, catalogue))
