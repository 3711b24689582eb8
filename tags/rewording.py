"""How to ask the same thing of a tag or attribute once it is of another kind."""

from contextlib import suppress
from dataclasses import replace

from config.errors import Refusal
from tags import values
from tags.models import Holds, Kind, Tag, Target
from tags.query import tree
from tags.query.names import name_key
from tags.query.tree import Joiner, Query
from tags.recoding import NO, YES, kind_of, recoded


class Rewording:
    """Make it before the conversion, which takes a tag out of its group."""

    def __init__(self, target: Target, new: str) -> None:
        self._target, self._old, self._new = target, kind_of(target), new
        grouped = Tag.objects.filter(group=target.group).order_by("pk")
        self._group = list(grouped) if target.group and target.kind == Kind.TAG else []

    def concerns(self, condition: tree.Condition) -> bool:
        if isinstance(condition, tree.Only):
            return any(tag.key == name_key(condition.tags[0].name) for tag in self._group)
        return (
            isinstance(condition, tree.Named)
            and condition.refers_to == self._target.kind
            and name_key(condition.name) == self._target.key
        )

    def candidates(self, condition: tree.Condition) -> list[Query]:
        """Ways to say it. Whether one holds the same users is for the caller to check."""
        name, tagged = self._target.name, tree.HasTag(self._target.name)
        match condition:
            case tree.HasTag():
                yes = recoded(YES, self._old, self._new)
                return [tree.HasValue(name, (yes,))] if yes else []
            case tree.Only():
                return [self._only(condition, has) for has in self.candidates(tagged)]
            case tree.IsSet() if self._new != Kind.TAG:
                return [condition]
            case tree.HasValue(_, texts, inverted) if said := self._values(texts):
                if self._new != Kind.TAG:
                    return [replace(condition, values=tuple(dict.fromkeys(said)))]
                if len(set(said)) == 1:
                    return [tree.Not(tagged) if (said[0] == NO) != inverted else tagged]
            case tree.InRange() if self._new == Kind.TAG:
                return [tagged, tree.Not(tagged)]
            case tree.InRange(_, test) if self._new != Holds.CHOICE:
                if said := self._values(test.values):
                    return [replace(condition, test=replace(test, values=said))]
        return []

    def _values(self, texts: tuple[str, ...]) -> tuple[str, ...]:
        """Empty unless every one fits."""
        with suppress(Refusal):
            if self._old != Holds.CHOICE:
                texts = tuple(values.shown(self._old, values.read(self._old, t)) for t in texts)
            said = tuple(filter(None, (recoded(text, self._old, self._new) for text in texts)))
            if len(said) == len(texts):
                return said
        return ()

    def _only(self, condition: tree.Only, has: Query) -> Query:
        rest = tuple(tag for tag in condition.tags if name_key(tag.name) != self._target.key)
        if rest:
            own = tree.Not(has) if rest == condition.tags else has
            return tree.Group(Joiner.AND, (tree.Only(rest), own))
        others = [tree.Not(tree.HasTag(t.name)) for t in self._group if t.pk != self._target.pk]
        return tree.joined(Joiner.AND, [has, *others])
