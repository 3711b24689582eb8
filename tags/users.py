"""Reading and editing users one by one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

import numpy as np
from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.database import reading
from config.errors import NotFound, Refusal, quoted
from tags import audiences, values
from tags.bitmaps import planes
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.lookalikes import erased_among
from tags.models import Attribute, Choice, Holds, Segment, Tag
from tags.query import tree
from tags.query.names import name_key
from tags.query.program import ALL_USERS
from tags.store import changes, chunks, ids, names, twins
from tags.store.changes import Outcome
from tags.store.drafts import Draft

Value = str | int | Decimal | None


@dataclass
class Profile:
    id: str
    tags: list[Tag]
    attributes: list[tuple[Attribute, str]]


@dataclass
class Edit:
    """For one user, by clean ID. None clears an attribute."""

    id: str
    add_tags: Sequence[str] = ()
    remove_tags: Sequence[str] = ()
    attributes: Mapping[str, Value] = field(default_factory=dict)

    @property
    def only_removes(self) -> bool:
        """Taking a tag from an unknown ID makes no user of it."""
        return bool(self.remove_tags) and not self.add_tags and not self.attributes


def unknown(user_id: str) -> NotFound:
    said = _("There is no user %s. Check its leading zeros and letter case.")
    return NotFound(said % quoted(user_id))


def position_of(user_id: str) -> int:
    """Of a user who exists. Call while `reading`."""
    [position] = ids.find([user_id]).tolist()
    number, offset = divmod(position, SPAN)
    if position == ids.UNKNOWN or offset not in chunks.bitmap(ALL_USERS, [number]).chunk(number):
        raise unknown(user_id)
    return position


def profile(user_id: str) -> Profile:
    with reading():
        [user_id], parts = ids.as_stored([user_id]), defaultdict(list)
        for target, part in chunks.sources_holding(position_of(user_id)):
            parts[target].append(part)
        tags = sorted(Tag.objects.in_bulk(parts).values(), key=lambda tag: tag.name)
        attributes = sorted(Attribute.objects.in_bulk(parts).values(), key=lambda a: a.pk)
        chosen = [max(parts[a.pk]) for a in attributes if a.holds == Holds.CHOICE]
        choices = {c.attribute_id: c.name for c in Choice.objects.in_bulk(chosen).values()}
    shown = [
        (a, choices.get(a.pk) or values.shown(a.holds, planes.value_in(parts[a.pk])))
        for a in attributes
    ]
    return Profile(user_id, tags, shown)


def segments_of(user_id: str) -> list[Segment]:
    with reading():
        every = Segment.objects.all()
        return [s for s in every if audiences.check(tree.InSegment(s.name), [user_id])[0]]


def suppressed_by(user_id: str) -> list[Tag]:
    """Also the tags that hold one of their twins. Call while `reading`."""
    tags = list(Tag.objects.filter(suppress=True).order_by("key"))
    sources = [source for t in tags for source in ((t.pk, 0), (twins.SUPPRESSED, t.pk))]
    held = audiences.check_each([tree.Stored(*each) for each in sources], user_id) if tags else []
    return [tag for index, tag in enumerate(tags) if any(held[2 * index : 2 * index + 2])]


def edit(actor: Actor, edits: Sequence[Edit], new_holds: str = "") -> Outcome:
    """Unknown users, tags and attributes are created. A user's later edit wins.

    A new attribute is of the kind `new_holds`, or else of the kind that its values have.
    """
    spelled = ids.as_stored([one.id for one in edits])
    edits = [replace(one, id=user_id) for one, user_id in zip(edits, spelled, strict=True)]
    # Such an edit brings no erased user back, so it must not store their ID.
    named = {one.id for one in edits if not one.only_removes}
    erased = erased_among({one.id for one in edits} - named)
    edits = [one for one in edits if one.id not in erased]
    tags: dict[str, dict[str, bool]] = defaultdict(dict)
    attributes: dict[str, dict[str, Value]] = defaultdict(dict)
    tag_name, attribute_name = _Spellings(), _Spellings()
    for one in edits:
        adding, removing = (set(map(tag_name, each)) for each in (one.add_tags, one.remove_tags))
        if both := adding & removing:
            raise Refusal(
                _("The tag %(tag)s is both added to and removed from %(id)s. Choose one.")
                % {"tag": quoted(min(both)), "id": quoted(one.id)}
            )
        for tag in sorted(adding | removing):
            tags[tag][one.id] = tag in adding
        for raw, value in one.attributes.items():
            attributes[attribute_name(raw)][one.id] = value

    user_ids = [one.id for one in edits]
    positions = dict(zip(user_ids, ids.assign(user_ids).tolist(), strict=True))
    draft = Draft()
    draft.name_users(Bitmap.of([positions[one.id] for one in edits if not one.only_removes]))
    for name, wanted in tags.items():
        by_flag = _by_value(wanted, positions)
        draft.tag(name, add=by_flag.get(True, Bitmap()), remove=by_flag.get(False, Bitmap()))
    known = names.find_holds(map(name_key, attributes))
    for name, given in attributes.items():
        _give(draft, name, known.get(name_key(name), new_holds), given, positions)
    if len(positions) == 1:
        return changes.apply(draft, actor, "user_edited", name=user_ids[0])
    return changes.apply(draft, actor, "users_edited")


def _give(
    draft: Draft,
    name: str,
    holds: str,
    given: Mapping[str, Value],
    positions: Mapping[str, int],
) -> None:
    filled = {user: value for user, value in given.items() if value is not None}
    if not holds and not filled:
        return  # Clearing does not create an attribute: nothing would say what kind it is.
    texts = any(isinstance(value, str) for value in filled.values())
    holds = holds or (Holds.CHOICE if texts else Holds.NUMBER)
    draft.choose(name, {}, Bitmap.of([positions[user] for user in given if user not in filled]))
    if holds == Holds.CHOICE:
        spelling = _Spellings()
        chosen = {user: spelling(str(value)) for user, value in filled.items()}
        draft.choose(name, _by_value(chosen, positions))
        return
    numbers = []
    for user, value in filled.items():
        try:
            numbers.append(values.read(holds, str(value)))
        except Refusal as refusal:
            place = {"name": quoted(name), "id": quoted(user), "why": refusal}
            raise Refusal(_("%(name)s of user %(id)s: %(why)s") % place) from None
    at = np.array([positions[user] for user in filled], np.int64)
    draft.measure(name, holds, at, planes.Numbers.of(numbers))


class _Spellings(dict[str, str]):
    """Maps each name to its first spelling."""

    def __call__(self, name: str) -> str:
        return self.setdefault(name_key(name), names.clean_name(name))


def _by_value(given: Mapping[str, Any], positions: Mapping[str, int]) -> dict[Any, Bitmap]:
    grouped = defaultdict(list)
    for user_id, value in given.items():
        grouped[value].append(positions[user_id])
    return {value: Bitmap.of(members) for value, members in grouped.items()}
