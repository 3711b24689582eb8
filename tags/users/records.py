"""Reading and editing users one by one: `edit` for programs, and `PageEditor` for their page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from django.utils.translation import gettext as _

from accounts.roles import Actor
from core.database import reading
from core.errors import Conflict, NotFound, Refusal, quoted
from tags import changes
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import SPAN
from tags.catalogue import targets
from tags.models import Attribute, Choice, Kind, Segment, Tag, Target
from tags.query import tree
from tags.query.names import name_key
from tags.query.program import ALL_USERS
from tags.segments import audiences
from tags.store import chunks, ids, names, twins
from tags.store.drafts import Draft
from tags.store.effects import Outcome
from tags.store.lock import assert_writing
from tags.users import values
from tags.users.lookalikes import erased_among
from tags.users.values import Value

Question = Literal["tag", "attribute", "value", "lifting"]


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
    stays_retired: bool = False

    @property
    def makes_user(self) -> bool:
        """Taking a tag from an unknown ID makes no user of it."""
        only_removes = self.remove_tags and not self.add_tags and not self.attributes
        return not (only_removes or self.stays_retired)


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
        [user_id] = ids.as_stored([user_id])
        # What was converted keeps its bitmaps for a while, and may have had very many.
        living = targets.tags_and_attributes().values_list("pk", flat=True)
        parts = chunks.parts_holding(position_of(user_id), list(living))
        tags = sorted(Tag.objects.in_bulk(parts).values(), key=lambda tag: tag.name)
        attributes = sorted(Attribute.objects.in_bulk(parts).values(), key=lambda a: a.pk)
        chosen = [part for a in attributes if a.type.lists_values for part in parts[a.pk] if part]
        listed = {pk: choice.name for pk, choice in Choice.objects.in_bulk(chosen).items()}
    shown = [(a, a.type.value_in(parts[a.pk], listed)) for a in attributes]
    return Profile(user_id, tags, shown)


def segments_of(user_id: str) -> list[Segment]:
    with reading():
        held = set(audiences.segments_of(user_id))
        return [segment for segment in Segment.objects.only("name") if segment.name in held]


def suppressed_by(user_id: str) -> list[Tag]:
    """Also the tags that hold one of their twins. Call while `reading`."""
    tags = list(Tag.objects.filter(suppress=True).order_by("key"))
    sources = [source for t in tags for source in ((t.pk, 0), (twins.SUPPRESSED, t.pk))]
    held = audiences.check_each([tree.Stored(*each) for each in sources], user_id) if tags else []
    return [tag for index, tag in enumerate(tags) if any(held[2 * index : 2 * index + 2])]


def edit(
    actor: Actor, edits: Sequence[Edit], new_holds: str = "", *, began: datetime | None = None
) -> Outcome:
    """Unknown users, tags and attributes are created. A user's later edit wins.

    A new attribute is of the type `new_holds`, or else of the type that its values have.
    """
    draft = Draft(began=began)
    spelled = ids.as_stored([one.id for one in edits])
    edits = [replace(one, id=user_id) for one, user_id in zip(edits, spelled, strict=True)]
    # Such an edit brings no erased user back, so it must not store their ID.
    named = {one.id for one in edits if one.makes_user}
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
    positions = dict(zip(user_ids, ids.assign(user_ids, draft.began).tolist(), strict=True))
    draft.name_users(Bitmap.of([positions[one.id] for one in edits if one.makes_user]))
    for name, wanted in tags.items():
        added = Bitmap.of([positions[user] for user, adding in wanted.items() if adding])
        removed = Bitmap.of([positions[user] for user, adding in wanted.items() if not adding])
        draft.tag(name, add=added, remove=removed)
    known = names.find_holds(map(name_key, attributes))
    for name, given in attributes.items():
        values.give(draft, name, known.get(name_key(name), new_holds), given, positions)
    if len(positions) == 1:
        return changes.apply(draft, actor, "user_edited", name=user_ids[0])
    return changes.apply(draft, actor, "users_edited")


class _Spellings(dict[str, str]):
    """Maps each name to its first spelling."""

    def __call__(self, name: str) -> str:
        return self.setdefault(name_key(name), names.clean_name(name))


class Unconfirmed(Conflict):
    """The edit is made when it is sent again with `about` as its `confirmed`."""

    def __init__(self, about: Question, question: str, target: Target | None = None) -> None:
        super().__init__(question)
        self.about, self.target = about, target


class PageEditor:
    """Edits one user for a page that may be out of date. Make and use it in one `writing` block.

    Unlike `edit` it creates no user, and a new name waits until it is `confirmed`.
    """

    def __init__(self, actor: Actor, user_id: str, confirmed: str = "") -> None:
        assert_writing()
        self._actor, self._user, self._confirmed = actor, profile(user_id), confirmed

    def add_tag(self, name: str) -> None:
        name = names.clean_name(name)
        tag = Tag.objects.filter(key=name_key(name)).first()
        if not tag and self._confirmed != "tag":
            raise Unconfirmed("tag", _("There is no tag %s. Create it?") % quoted(name))
        if tag not in self._user.tags:
            edit(self._actor, [Edit(self._user.id, add_tags=[name])])

    def remove_tag(self, pk: int) -> None:
        if (tag := _living(Kind.TAG, pk)) not in self._user.tags:
            return
        if changes.guard_suppression(self._actor, [tag.pk]) and self._confirmed != "lifting":
            question = _("%s keeps this user out of every export. Take them out of it?")
            raise Unconfirmed("lifting", question % quoted(tag.name), tag)
        edit(self._actor, [Edit(self._user.id, remove_tags=[tag.name])])

    def set_value(self, pk: int, text: str) -> None:
        attribute = _living(Kind.ATTRIBUTE, pk)
        listed, text = attribute.type.lists_values, attribute.type.clean(_typed(text))
        new = listed and not names.find_choices(pk, [name_key(names.clean_name(text))])
        if new and self._confirmed != "value":
            said = {"attribute": quoted(attribute.name), "value": quoted(text)}
            question = _("%(attribute)s has no value %(value)s. Create it?") % said
            raise Unconfirmed("value", question, attribute)
        had = {a.pk: value for a, value in self._user.attributes}.get(pk, "")
        if had != text and not (listed and name_key(had) == name_key(text)):
            edit(self._actor, [Edit(self._user.id, attributes={attribute.name: text})])

    def set_value_by_name(self, name: str, text: str, holds: str = "") -> None:
        """An attribute that does not exist is created only if `holds` says of which type."""
        name, text = names.clean_name(name), _typed(text)
        if attribute := Attribute.objects.filter(key=name_key(name)).first():
            self.set_value(attribute.pk, text)
        elif holds:
            edit(self._actor, [Edit(self._user.id, attributes={name: text})], new_holds=holds)
        else:
            said = {"attribute": quoted(name), "value": quoted(text)}
            question = _("There is no attribute %(attribute)s. Create it with the value %(value)s?")
            raise Unconfirmed("attribute", question % said)

    def clear_value(self, pk: int) -> None:
        if (attribute := _living(Kind.ATTRIBUTE, pk)) in dict(self._user.attributes):
            edit(self._actor, [Edit(self._user.id, attributes={attribute.name: None})])


def _living(kind: str, pk: int) -> Target:
    target = Target.objects.filter(kind=kind, pk=pk).first()
    if not target:
        raise NotFound(_("There is nothing here. It may have been deleted."))
    if target.converted and not target.key:
        raise Conflict(_("%s has been converted, so nothing was changed.") % quoted(target.name))
    if not target.key:
        raise NotFound(_("%s has been deleted.") % quoted(target.name))
    return target


def _typed(text: str) -> str:
    """A browser sends each line break as two characters."""
    if not name_key(text):
        raise Refusal(_("The value is empty. Fill it in, or clear it with ×."))
    return text.strip().replace("\r\n", "\n")
