"""What the values of a tag or attribute become when it is converted to another type."""

from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.database import batches
from core.errors import Refusal, quoted
from tags.attribute_types import NUMBER, TEXT, TYPES, AttributeType, Values, vocabulary
from tags.attribute_types.base import Texts
from tags.attribute_types.choice import MOST_GUESSED, MOST_VALUES, ChoiceType, users_by_value
from tags.attribute_types.text import joined
from tags.bitmaps import valued
from tags.bitmaps.bitmap import positions_of
from tags.bitmaps.bits import NONE, SHIFT, Integers
from tags.models import Kind, Target
from tags.query.names import name_key
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks
from tags.store.blobs import Ref
from tags.store.drafts import Draft
from tags.store.names import clean_name

YES, NO = "yes", "no"
_MOST_MISFITS = 1000
_BLOCKS_AT_ONCE = 8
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
        value = new.convert(text, old)
        return clean_name(value) if new.lists_values else value
    return None


@dataclass
class Recoding:
    draft: Draft = field(default_factory=Draft)
    kept: int = 0  # Users whose value fits.
    dropped: int = 0  # The others.
    misfits: Counter[str] = field(default_factory=Counter)  # Them by value, or the commonest.

    def add(self, piece: "Recoding") -> None:
        self.kept += piece.kept
        self.dropped += piece.dropped
        self.misfits.update(piece.misfits)
        if len(self.misfits) > _MOST_MISFITS:
            self.misfits = Counter(dict(self.misfits.most_common(_MOST_MISFITS)))
        for (kind, _key), each in piece.draft.assignments.items():
            whole = self.draft.assignment(kind, each.name)
            whole.write(each.users, each.parts)
            whole.spellings = each.spellings | whole.spellings


class Recoder:
    """Remembers its work by content, so a second run redoes only what changed meanwhile."""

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
                self._done[key] = self._chunk(target, new, number, refs, names, everyone)
            result.add(self._done[key])
            _check_choices(target, new, len(whole.spellings))
        return result

    def _chunk(
        self,
        target: Target,
        new: AttributeType[Any],
        number: int,
        refs: dict[int, Ref],
        names: dict[int, str],
        everyone: Ref | None,
    ) -> Recoding:
        """Retired users too, since they keep their data."""
        if target.holds == TEXT.name:
            return self._texts(target, new, number, refs)
        if not (refs or everyone):
            return Recoding()
        parts = dict(zip(refs, blobs.load(list(refs.values())), strict=True))
        users = parts.get(0, NONE)
        if not target.holds:
            answers = {1: users, 2: blobs.load([everyone])[0] - users}
            return _recoded(target, new, TAG.load(number, answers, {1: YES, 2: NO}))
        if new is TEXT and target.type.scale:  # Every value fits, and they may all differ.
            result = Recoding(kept=len(users))
            shown = target.type.cells(parts.items(), names, users)(slice(None))
            result.draft.write_texts(target.name, positions_of(number, users), shown)
            return result
        loaded = target.type.load(number, parts, names)
        _check_choices(target, new, len(loaded.distinct))
        return _recoded(target, new, loaded)

    def _texts(
        self, target: Target, new: AttributeType[Any], number: int, refs: dict[int, Ref]
    ) -> Recoding:
        """A few blocks at a time, since a chunk's texts can fill a gigabyte."""
        result = Recoding()
        for some in batches(valued.BLOCKS, _BLOCKS_AT_ONCE):
            if blocks := tuple(refs[part] for part in some if part in refs):
                if (key := (target.name, number, blocks)) not in self._done:
                    offsets, texts = joined(blobs.load(blocks))
                    positions = offsets + (number << SHIFT)
                    self._done[key] = _from_texts(target, new, positions, texts.combine_chunks())
                result.add(self._done[key])
                assignments = result.draft.assignments.values()
                _check_choices(target, new, sum(len(each.spellings) for each in assignments))
        return result


def _from_texts(
    target: Target, new: AttributeType[Any], positions: Integers, texts: Texts
) -> Recoding:
    """Only those that may fit, and are no plain number, are read one by one."""
    import pyarrow.compute as pc  # Late, since every command's start would pay for it.

    result = Recoding()
    doubtful = pc.match_substring_regex(texts, new.outline).to_numpy(zero_copy_only=False)
    counted = texts.filter(~doubtful).value_counts()
    common = counted.take(np.argsort(-counted.field(1).to_numpy(), stable=True)[:_MOST_MISFITS])
    result.misfits.update(dict(zip(*(f.to_pylist() for f in common.flatten()), strict=True)))
    result.dropped = int((~doubtful).sum())
    if new is NUMBER:
        plain, numbers = NUMBER.read_plain(texts)
        result.draft.measure(target.name, NUMBER.name, positions[plain], numbers)
        result.kept, doubtful = int(plain.sum()), doubtful & ~plain
    coded = texts.filter(doubtful).dictionary_encode()
    codes = coded.indices.to_numpy().astype(np.int64)
    loaded = Values(positions[doubtful], codes, coded.dictionary.to_pylist())
    result.add(_recoded(target, new, loaded))
    return result


def _recoded(target: Target, new: AttributeType[Any], loaded: Values[Any]) -> Recoding:
    result, old = Recoding(), convertible()[target.type_name]
    (positions, codes, distinct), coded = loaded, vocabulary.is_code_name(target.name)
    texts = [old.show(value) for value in distinct]
    becomes = [None if coded and new.distorts(t) else converted(t, old, new) for t in texts]
    sizes = np.bincount(codes, minlength=len(texts)).tolist()
    misfits = {t: n for t, to, n in zip(texts, becomes, sizes, strict=True) if n and to is None}
    result.misfits = Counter(dict(Counter(misfits).most_common(_MOST_MISFITS)))
    fits = np.array([text is not None for text in becomes], np.bool_)
    kept, stored = fits[codes], [new.read(text) for text in becomes if text is not None]
    values = Values(positions[kept], np.cumsum(fits)[codes[kept]] - 1, stored)
    result.kept, result.dropped = len(values.positions), sum(misfits.values())
    if new is TAG:
        users = users_by_value(values)
        result.draft.tag(target.name, add=users[YES], remove=users[NO])
    else:
        new.write(result.draft, target.name, values)
    return result


def _check_choices(target: Target, new: AttributeType[Any], count: int) -> None:
    """Numbers and dates that nearly all differ are better left with their ranges."""
    ordered = target.holds and target.type.scale and not vocabulary.is_code_name(target.name)
    if new.lists_values and count > (most := MOST_GUESSED if ordered else MOST_VALUES):
        raise Refusal(
            _("%(name)s has more than %(limit)s different values, too many for a choice.")
            % {"name": quoted(target.name), "limit": f"{most:,}"}
        )
