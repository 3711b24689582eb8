"""`segment(…)`, `snapshot(…)` and `holdout(…)`: audiences that were saved under a name."""

from typing import Any, ClassVar

from tags.query import printer
from tags.query.circuit import Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.names import name_key
from tags.query.sentences import Sentence
from tags.query.spec import NAME, Explanation, Function, Menu, Offer
from tags.query.tree import Condition, Named, Polarity


class Saved(Function, Named):
    arguments = (NAME._replace(text=printer.in_quotes),)
    polarity = Polarity.SAME
    words: ClassVar[str]

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        sentence.say(self.words)
        sentence.chip(self.name)
        return self


class InSegment(Saved):
    word, refers_to, words = "segment", "segment", _("In segment")
    menu = Menu(_("Segments"), "segment", lambda row: Offer(row.name, InSegment(row.name)))

    def compile(self, compiler: Compiler) -> Wire:
        around = compiler.open_segments
        keys = [name_key(segment.name) for segment in around]
        if name_key(self.name) in keys:
            cycle = [*around[keys.index(name_key(self.name)) :], self]
            raise QueryError(
                _("A segment cannot depend on itself: %(cycle)s. Remove one of these references."),
                around[0].position,
                cycle=" → ".join(f"“{segment.name}”" for segment in cycle),
            )
        around.append(self)
        wire = compiler.wire(compiler.catalogue.segment(self))
        around.pop()
        return wire

    def explain(self, user: Explanation) -> None:
        """Nothing to add: Why lists the segment's own conditions under this line."""


class InSnapshot(Saved):
    word, refers_to, words, part = "snapshot", "snapshot", _("In snapshot"), 1
    menu = Menu(
        _("Snapshots"), "snapshot", lambda s: Offer(s.name, InSnapshot(s.name), s.draw.count)
    )

    def compile(self, compiler: Compiler) -> Wire:
        return compiler.load(self, self.part)

    def explain(self, user: Explanation) -> None:
        if parts := user.parts(self):
            held = InHoldout.part in parts
            user.say(_("In the holdout") if held else _("In the snapshot"), about=self)
        else:
            user.say(_("Was not drawn"))


def _holdout(snapshot: Any) -> Offer | None:
    name, size = snapshot.name, snapshot.draw.holdout
    return Offer(name, InHoldout(name), size, prefix=_("Holdout")) if size else None


class InHoldout(InSnapshot):
    word, words, part = "holdout", _("In the holdout of"), 2
    menu = Menu(_("Snapshots"), "snapshot", _holdout)
