"""What the values of a tag or attribute become when it is converted to another type."""

from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.errors import Refusal, quoted
from tags.attribute_types import TYPES, AttributeType, Values, vocabulary
from tags.attribute_types.choice import ChoiceType, users_by_value
from tags.bitmaps.bits import NONE
from tags.models import Kind, Target
from tags.query.names import name_key
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks
from tags.store.blobs import Ref
from tags.store.drafts import Draft

MOST_CHOICES = 1000
MOST_CODES = 100_000
YES, NO = "yes", "no"
_ANSWERS = vocabulary.answers(vocabulary.PAIRED_ANSWERS)


class _TagType(ChoiceType):
    """A tag converts as a choice between yes and no."""

    name, label = Kind.TAG.value, Kind.TAG.label
    hint = gettext_lazy("Yes or 1 sets it; no or 0 does not")
    lists_values = False

    def read(self, text: str) -> str:
        if name_key(text) not in _ANSWERS:
            raise Refusal(text)
        return YES if _ANSWERS[name_key(text)] else NO

    def as_number(self, text: str) -> str:
        return "1" if text == YES else "0"


TAG = _TagType()


def convertible() -> dict[str, AttributeType[Any]]:
    """By `Target.type_name`."""
    return {TAG.name: TAG, **TYPES}


def converted(text: str, old: AttributeType[Any], new: AttributeType[Any]) -> str | None:
    with suppress(Refusal):
        return new.convert(text, old)
    return None


@dataclass
class Recoding:
    draft: Draft = field(default_factory=Draft)
    kept: int = 0  # Users whose value fits.
    misfits: Counter[str] = field(default_factory=Counter)  # Users by value that does not.

    @property
    def dropped(self) -> int:
        return self.misfits.total()


class Recoder:
    """Remembers its work by content, so a second run redoes only chunks that changed meanwhile."""

    def __init__(self) -> None:
        self._done: dict[Hashable, Recoding] = {}

    def run(self, target: Target, new: AttributeType[Any], *, fill: bool) -> Recoding:
        """With `fill`, users without a tag say no. Call while `reading` or `writing`."""
        result, names = Recoding(), target.value_names()
        whole = result.draft.assignment(Kind.TAG if new is TAG else Kind.ATTRIBUTE, target.name)
        whole.holds = "" if new is TAG else new.name
        for number in sorted(chunks.numbers_of([target.pk, *([ALL_USERS.target] if fill else [])])):
            refs = chunks.parts_by_chunk([target.pk], [number])[target.pk, number]
            everyone = (
                chunks.refs_of([ALL_USERS], [number]).get((ALL_USERS, number)) if fill else None
            )
            stored = frozenset((part, names.get(part), ref) for part, ref in refs.items())
            if (key := (target.name, number, stored, everyone)) not in self._done:
                self._done[key] = _recoded(
                    target, new, _load(target, number, refs, names, everyone)
                )
            piece = self._done[key]
            result.kept += piece.kept
            result.misfits.update(piece.misfits)
            for each in piece.draft.assignments.values():
                whole.write(each.users, each.parts)
                for choice, spelling in each.spellings.items():
                    whole.spellings.setdefault(choice, spelling)
            _check_choices(target, new, len(whole.spellings))
        return result


def _recoded(target: Target, new: AttributeType[Any], loaded: Values[Any]) -> Recoding:
    result, old = Recoding(), convertible()[target.type_name]
    (positions, codes, distinct), coded = loaded, vocabulary.is_code_name(target.name)
    texts = [old.show(value) for value in distinct]
    _check_choices(target, new, len(texts))
    becomes = [None if coded and new.distorts(t) else converted(t, old, new) for t in texts]
    sizes = np.bincount(codes, minlength=len(texts)).tolist()
    result.misfits.update(
        {t: n for t, to, n in zip(texts, becomes, sizes, strict=True) if n and to is None}
    )
    fits = np.array([text is not None for text in becomes])
    kept, stored = fits[codes], [new.read(text) for text in becomes if text is not None]
    values = Values(positions[kept], np.cumsum(fits)[codes[kept]] - 1, stored)
    result.kept = len(values.positions)
    if new is TAG:
        users = users_by_value(values)
        result.draft.tag(target.name, add=users[YES], remove=users[NO])
    else:
        new.write(result.draft, target.name, values)
    return result


def _check_choices(target: Target, new: AttributeType[Any], count: int) -> None:
    most = MOST_CODES if vocabulary.is_code_name(target.name) else MOST_CHOICES
    if new.lists_values and count > most:
        raise Refusal(
            _("%(name)s has more than %(limit)s different values, too many for a choice.")
            % {"name": quoted(target.name), "limit": f"{most:,}"}
        )


def _load(
    target: Target, number: int, refs: dict[int, Ref], names: dict[int, str], everyone: Ref | None
) -> Values[Any]:
    """Of one chunk. Retired users too, since they keep their data."""
    parts = dict(zip(refs, blobs.load(list(refs.values())), strict=True))
    if target.holds:
        return target.type.load(number, parts, names)
    users = parts.get(0, NONE)
    return TAG.load(number, {1: users, 2: blobs.load([everyone])[0] - users}, {1: YES, 2: NO})
