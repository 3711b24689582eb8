"""`atleast(2, a, b, c)` and `only(a, b)`: how many, or exactly which, of several things."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from tags.query import tree
from tags.query.circuit import NO_WIRES, Wire
from tags.query.compiler import Catalogue, Compiler
from tags.query.errors import QueryError
from tags.query.errors import gettext_noop as _
from tags.query.names import name_key
from tags.query.program import Source
from tags.query.sentences import Sentence
from tags.query.spec import QUERY, TAG, WHOLE_NUMBER, Explanation, Function, Menu, Offer, Spec
from tags.query.tree import Condition, HasTag, Joiner, Polarity, Query

_NO_CONDITIONS = _("List the conditions after the number, as in atleast(2, a, b, c).")


@dataclass(frozen=True)
class AtLeast(Spec):
    count: int
    queries: tuple[Query, ...]

    word = "atleast"
    arguments = (WHOLE_NUMBER, QUERY._replace(many=True, missing=_NO_CONDITIONS))
    polarity = Polarity.SAME

    def compile(self, compiler: Compiler) -> Wire:
        circuit = compiler.circuit
        columns = compiler.fold(circuit.plus, self.queries, NO_WIRES)
        return circuit.at_least(circuit.total(columns), self.count)


@dataclass(frozen=True)
class Only(Function):
    """These tags, and no other of their group."""

    tags: tuple[HasTag, ...]

    word = "only"
    arguments = (TAG._replace(many=True),)
    polarity = Polarity.MIXED
    reads_group = True
    menu = Menu(
        _("Exact combination in a tag group"),
        "group",
        lambda first: Offer(first.group, Only((HasTag(first.name),))),
    )

    def compile(self, compiler: Compiler) -> Wire:
        catalogue, circuit = compiler.catalogue, compiler.circuit
        wanted, group = list(map(catalogue.target, self.tags)), catalogue.group(self.tags[0])
        for tag in self.tags:
            if not group or catalogue.group(tag) != group:
                message = _("only(…) takes tags of one group. Set the group of %s on its page.")
                raise QueryError(message, tag.position, tag.name)
        others = circuit.union(map(Source, catalogue.tags_in(group) - set(wanted)))
        return reduce(circuit.both, map(compiler.load, self.tags), ~others)

    def sentence(self, sentence: Sentence, catalogue: Catalogue) -> Condition:
        group = catalogue.group(self.tags[0]) if catalogue.knows(self.tags[0]) else ""
        sentence.say(_("Out of"))
        sentence.name(group, otherwise=_("its group"))
        sentence.say(_("has exactly"))
        sentence.tags([tag.name for tag in self.tags], group)
        return self

    def explain(self, user: Explanation) -> None:
        tags = [*self.tags, *map(HasTag, user.tags_in_group(self.tags[0]))]
        for tag in {name_key(tag.name): tag for tag in tags}.values():
            user.say_value(tag)

    def converted(self, name: str, group: Sequence[str], tagged: Sequence[Query]) -> list[Query]:
        key = name_key(name)
        if rest := tuple(tag for tag in self.tags if name_key(tag.name) != key):
            own = map(tree.Not, tagged) if rest == self.tags else tagged
            return [tree.both(Only(rest), each) for each in own]
        others = [tree.Not(HasTag(other)) for other in group if name_key(other) != key]
        return [tree.joined(Joiner.AND, [each, *others]) for each in tagged]
