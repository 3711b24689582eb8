"""Reading and editing users one by one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.database import reading
from config.errors import NotFound, Refusal, quoted
from tags import audiences
from tags.bitmaps.bitmap import Bitmap
from tags.models import Attribute, Choice, Kind, Segment, Tag
from tags.query import tree
from tags.query.names import name_key
from tags.query.program import ALL_USERS
from tags.store import changes, chunks, ids, names
from tags.store.changes import Outcome
from tags.store.drafts import Draft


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
    attributes: Mapping[str, str | None] = field(default_factory=dict)


def profile(user_id: str) -> Profile:
    with reading():
        [position] = ids.find([user_id]).tolist()
        sources = [] if position == ids.UNKNOWN else chunks.sources_holding(position)
        if ALL_USERS not in sources:
            raise NotFound(
                _("There is no user %s. Letter case and leading zeros count.") % quoted(user_id)
            )
        targets = {source.target for source in sources}
        choices = Choice.objects.in_bulk({source.part for source in sources})
        values = {choice.attribute_id: choice.name for choice in choices.values()}
        tags = sorted(Tag.objects.in_bulk(targets).values(), key=lambda tag: tag.name)
        attributes = sorted(Attribute.objects.in_bulk(targets).values(), key=lambda a: a.pk)
    return Profile(user_id, tags, [(attribute, values[attribute.pk]) for attribute in attributes])


def segments_of(user_id: str) -> list[Segment]:
    with reading():
        every = Segment.objects.all()
        return [s for s in every if audiences.check(tree.InSegment(s.name), [user_id])[0]]


def edit(actor: Actor, edits: Sequence[Edit]) -> Outcome:
    """Unknown users, tags and attributes are created. A user's later edit wins."""
    tags: dict[str, dict[str, bool]] = defaultdict(dict)
    attributes: dict[str, dict[str, str | None]] = defaultdict(dict)
    tag_name, attribute_name = _Spellings(), _Spellings()
    value_names: dict[str, _Spellings] = defaultdict(_Spellings)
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
            name = attribute_name(raw)
            attributes[name][one.id] = None if value is None else value_names[name](value)

    user_ids = [one.id for one in edits]
    positions = dict(zip(user_ids, ids.assign(user_ids).tolist(), strict=True))
    draft = Draft()
    draft.name_users(Bitmap.of(list(positions.values())))
    for name, wanted in tags.items():
        by_flag = _by_value(wanted, positions)
        draft.tag(name, add=by_flag.get(True, Bitmap()), remove=by_flag.get(False, Bitmap()))
    for name, values in attributes.items():
        by_value = _by_value(values, positions)
        clear = by_value.pop(None, Bitmap())
        # Clearing does not create an attribute: nothing would say what kind it is.
        if by_value or names.find_targets(Kind.ATTRIBUTE, [name_key(name)]):
            draft.choose(name, by_value, clear)
    if len(positions) == 1:
        return changes.apply(draft, actor, "user_edited", name=user_ids[0])
    return changes.apply(draft, actor, "users_edited")


class _Spellings(dict[str, str]):
    """Maps each name to its first spelling."""

    def __call__(self, name: str) -> str:
        return self.setdefault(name_key(name), names.clean_name(name))


def _by_value(values: Mapping[str, Any], positions: Mapping[str, int]) -> dict[Any, Bitmap]:
    grouped = defaultdict(list)
    for user_id, value in values.items():
        grouped[value].append(positions[user_id])
    return {value: Bitmap.of(members) for value, members in grouped.items()}
