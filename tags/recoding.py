"""What the values of a tag or attribute become as another kind."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags import answers, values
from tags.bitmaps import planes
from tags.bitmaps.bitmap import Bitmap, positions_of, runs
from tags.bitmaps.bits import NONE, Bits, Integers
from tags.bitmaps.planes import Numbers
from tags.codes import LOSES_A_SIGN, is_code_name
from tags.models import Holds, Kind, Target
from tags.query.names import name_key
from tags.query.program import ALL_USERS
from tags.store import blobs, chunks
from tags.store.drafts import Draft

MOST_CHOICES = 1000
MOST_CODES = 100_000
YES, NO = "yes", "no"
_ANSWERS = {word: YES if yes else NO for word, yes in answers.meanings(answers.PAIRED).items()}


def kind_of(target: Target) -> str:
    """Tag, choice, number or date."""
    return target.holds or target.kind


def recoded(text: str, old: str, new: str) -> str | None:
    """A value as the `new` kind shows it, or None if that cannot hold it."""
    if new == Kind.TAG:
        return _ANSWERS.get(name_key(text))
    if new == Holds.CHOICE:
        return text
    if new == Holds.NUMBER and old == Kind.TAG:
        return "1" if text == YES else "0"
    if old == Holds.DATE:  # As a number, 2024-03-01 is 20240301.
        text = text.replace("-", "")
    with suppress(Refusal):
        if new == Holds.NUMBER and text.endswith("%"):
            return values.shown(new, values.read(new, f"{text[:-1].strip()}e-2"))
        return values.shown(new, values.read(new, text))
    return None


class _Cells(NamedTuple):
    """The users of one chunk. Each has the text at their code."""

    positions: Integers
    codes: Integers
    texts: list[str]


@dataclass
class Recoding:
    draft: Draft = field(default_factory=Draft)
    kept: int = 0  # Users whose value fits.
    misfits: Counter[str] = field(default_factory=Counter)  # Users by value that does not.

    @property
    def dropped(self) -> int:
        return self.misfits.total()


def recode(target: Target, new: str, *, fill: bool) -> Recoding:
    """With `fill`, users without a tag count as saying no. Call while `reading` or `writing`."""
    result, old = Recoding(), kind_of(target)
    kind = Kind.TAG if new == Kind.TAG else Kind.ATTRIBUTE
    assignment = result.draft.assignment(kind, target.name)
    assignment.holds = "" if new == Kind.TAG else new
    coded = is_code_name(target.name)
    most = MOST_CODES if coded else MOST_CHOICES
    for positions, codes, texts in _read(target, fill):
        losing = {t for t in texts if coded and new == Holds.NUMBER and re.match(LOSES_A_SIGN, t)}
        becomes = [None if text in losing else recoded(text, old, new) for text in texts]
        sizes = np.bincount(codes, minlength=len(texts)).tolist()
        result.misfits.update(
            {t: n for t, to, n in zip(texts, becomes, sizes, strict=True) if n and to is None}
        )
        fits = np.array([text is not None for text in becomes])[codes]
        result.kept += int(fits.sum())
        if new == Holds.CHOICE and len({*assignment.spellings, *map(name_key, texts)}) > most:
            raise Refusal(
                _("%(name)s has more than %(limit)s different values, too many for a choice.")
                % {"name": quoted(target.name), "limit": f"{most:,}"}
            )
        fitting = _Cells(positions[fits], codes[fits], [text or "" for text in becomes])
        _write(result.draft, target.name, new, fitting)
    return result


def _read(target: Target, fill: bool) -> Iterator[_Cells]:
    """Retired users too, since they keep their data."""
    labels = dict(target.choices.values_list("pk", "name"))
    for number in sorted(chunks.numbers_of([target.pk, *([ALL_USERS.target] if fill else [])])):
        refs = chunks.parts_by_chunk([target.pk], [number])[target.pk, number]
        parts = dict(zip(refs, blobs.load(list(refs.values())), strict=True))
        users = parts.get(0, NONE)
        if target.holds in (Holds.NUMBER, Holds.DATE):
            yield _measured(target.holds, number, parts)
        elif target.holds:
            yield _labelled(number, {labels[part]: bits for part, bits in parts.items() if part})
        else:
            others = chunks.bitmap(ALL_USERS, [number]).chunk(number) - users if fill else NONE
            yield _labelled(number, {YES: users, NO: others})


def _labelled(number: int, users: dict[str, Bits]) -> _Cells:
    positions = np.concatenate([positions_of(number, bits) for bits in users.values()])
    codes = np.repeat(np.arange(len(users)), [len(bits) for bits in users.values()])
    return _Cells(positions, codes, list(users))


def _measured(holds: str, number: int, parts: dict[int, Bits]) -> _Cells:
    numbers = planes.join(parts, parts[0].offsets())
    ranks = np.unique(numbers.whole, return_inverse=True)[1]
    keys = (ranks * planes.UNIT + numbers.fraction) * 2 + numbers.negative
    firsts, codes = np.unique(keys, return_index=True, return_inverse=True)[1:]
    texts = [values.shown(holds, value) for value in numbers.take(firsts).billionths()]
    return _Cells(positions_of(number, parts[0]), codes, texts)


def _write(draft: Draft, name: str, kind: str, cells: _Cells) -> None:
    if kind in (Holds.NUMBER, Holds.DATE):
        distinct = Numbers.of(values.read(kind, text) if text else 0 for text in cells.texts)
        draft.measure(name, kind, cells.positions, distinct.take(cells.codes))
        return
    order = np.argsort(cells.codes, kind="stable")
    users: dict[str, Bitmap] = defaultdict(Bitmap)
    for code, run in runs(cells.codes[order]):
        users[cells.texts[code]] |= Bitmap.of(cells.positions[order[run]])
    if kind == Kind.TAG:
        draft.tag(name, add=users[YES], remove=users[NO])
    else:
        draft.choose(name, users)
