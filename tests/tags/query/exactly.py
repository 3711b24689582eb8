"""`exactly(2, a, b, c)`: a whole query function, which only the tests register."""

from dataclasses import dataclass, replace

from tags.query.errors import gettext_noop as _
from tags.query.spec import TAG, WHOLE_NUMBER, Function, Menu, Offer
from tags.query.tree import HasTag, Polarity


@dataclass(frozen=True)
class Exactly(Function):
    """Users who have just so many of these tags."""

    count: int
    tags: tuple[HasTag, ...]

    word = "exactly"
    arguments = (WHOLE_NUMBER, TAG._replace(many=True))
    polarity = Polarity.MIXED
    menu = Menu(_("So many tags"), "tag", lambda t: Offer(t.name, Exactly(1, (HasTag(t.name),))))

    def compile(self, compiler):
        circuit = compiler.circuit
        held = circuit.tally(map(compiler.load, self.tags))
        too_many = circuit.at_least(held, self.count + 1)
        return circuit.both(circuit.at_least(held, self.count), ~too_many)

    def sentence(self, sentence, catalogue):
        sentence.say(_("has exactly"))
        count = sentence.whole_number("count", _("Number"), self.count, least=0)
        sentence.tags([tag.name for tag in self.tags])
        return replace(self, count=count)

    def explain(self, user):
        user.say(_("Has %s of them"), sum(bool(user.parts(tag)) for tag in self.tags))
        for tag in self.tags:
            user.say_value(tag)
