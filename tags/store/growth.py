"""A choice that passes `MOST_VALUES` becomes text, in the transaction of the write that tips it.

Unlike a conversion it keeps its target, so whatever names it goes on working. Earlier changes keep
their records as choices, which an undo reads through `as_texts`.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q

from core.database import batches, execute, execute_in
from tags.attribute_types import CHOICE, TEXT, TYPES, AttributeType, contacts
from tags.attribute_types.base import Names, Parts
from tags.attribute_types.choice import MOST_VALUES
from tags.bitmaps import valued
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import NONE, Bits
from tags.models import Attribute, Choice, Kind, Target, Trace
from tags.query.names import name_key
from tags.store import blobs, chunks
from tags.store.drafts import NOBODY, Assignment, Draft
from tags.store.effects import NO_TARGET, Effect, resolve
from tags.store.lock import assert_writing
from tags.store.merging import Write
from tags.store.writer import Writer

FORMER_CHOICES = Q(attribute__holds=TEXT.name)  # Only the change record needs them.
_STORED = (
    "SELECT key, id, holds, (SELECT COUNT(*) FROM tags_choice WHERE attribute_id = t.id)"
    " FROM tags_target t WHERE kind = 'attribute' AND key IN ({})"
)


class Outgrown(NamedTuple):
    name: str
    target: int | None  # Unless the write creates it.
    public: bool
    hides: bool  # Viewers could list its values until now, and no longer can.
    writes: list[Write]  # Its present values, as text.


class Growth:
    """For one draft. It remembers its work by content, so that most can be done before the lock."""

    def __init__(self) -> None:
        self.outgrown: dict[str, Outgrown] = {}  # By key, as of the last `fit`.
        self._texts: dict[Hashable, Write] = {}

    def fit(self, draft: Draft) -> None:
        """Give the draft's choices and texts the form that their attributes will have.

        So a draft outlives a conversion between the two. Call while `reading` or `writing`.
        """
        self.outgrown = {}
        listed = {
            key: each
            for (kind, key), each in draft.assignments.items()
            if kind == Kind.ATTRIBUTE and each.holds in ("", CHOICE.name, TEXT.name)
        }
        stored = {key: rest for key, *rest in execute_in(_STORED, listed)}
        for key, each in listed.items():
            target, holds, choices = stored.get(key, (None, each.holds, 0))
            if (each.grown and not target) or (
                holds == CHOICE.name and _tips(each, target, choices)
            ):
                self.outgrown[key], holds = self._outgrown(each, target), TEXT.name
            if {each.holds, holds} == {CHOICE.name, TEXT.name}:
                recast = _recast(each, TYPES[holds])
                draft.assignments[Kind.ATTRIBUTE, key] = replace(recast, grown=key in self.outgrown)

    def _outgrown(self, assignment: Assignment, target: int | None) -> Outgrown:
        name, given = assignment.name, list(islice(_values(assignment), contacts.SAMPLE))
        if target is None:
            return Outgrown(name, None, not contacts.is_contact_field(name, given), False, [])
        attribute, writes = Target.objects.get(pk=target), []
        names = attribute.value_names()
        for number in chunks.numbers_of([target]):
            refs = chunks.parts_by_chunk([target], [number])[target, number]
            if (key := (target, number, frozenset(refs.items()))) not in self._texts:
                parts = dict(zip(refs, blobs.load(list(refs.values())), strict=True))
                texts = {p: Bitmap({number: b}) for p, b in as_texts(number, parts, names).items()}
                self._texts[key] = Write(target, texts.get(0, Bitmap()), texts, traced=False)
            writes.append(self._texts[key])
        # One value says little, so a few that tip it count only among the others.
        samples = [list(names.values()), given * (len(given) == contacts.SAMPLE)]
        is_contact = any(contacts.is_contact_field(name, each) for each in samples if each)
        public = attribute.public or not (attribute.is_private or is_contact)
        return Outgrown(
            attribute.name, target, public, not (public or attribute.is_private), writes
        )

    @property
    def pieces(self) -> int:
        """As `Draft.pieces`."""
        return sum(len(write.parts) for each in self.outgrown.values() for write in each.writes)

    @property
    def names(self) -> list[str]:
        """Of the choices that exist, and become text."""
        return [each.name for each in self.outgrown.values() if each.target]

    def rest_of(self, draft: Draft) -> Draft:
        """What of the draft can be merged before the `turn`."""
        rest = copy(draft)
        rest.assignments = draft.assignments | {
            (Kind.ATTRIBUTE, key): Assignment(each.name)
            for key, each in self.outgrown.items()
            if each.target
        }
        return rest

    def effects(self, draft: Draft) -> dict[int, Effect]:
        """What the draft would do besides its `rest_of`."""
        return {
            each.target: _effect(draft.assignments[Kind.ATTRIBUTE, key], each.writes)
            for key, each in self.outgrown.items()
            if each.target
        }

    def stage(self, writer: Writer) -> None:
        for write in (write for each in self.outgrown.values() for write in each.writes):
            writer.stage([write._replace(target=NO_TARGET)])

    def turn(self, writer: Writer) -> None:
        """Store the values of each outgrown choice as text. Call before resolving the draft."""
        for each in self.outgrown.values():
            if each.target:
                _replace_parts(writer, each.target, TEXT, each.writes)
                traces = Trace.objects.filter(target=each.target, part=OuterRef("pk"))
                Choice.objects.filter(~Exists(traces), attribute=each.target).delete()

    def settle_privacy(self) -> dict[str, Any]:
        """Call once the draft's attributes exist. Returns details for the change's record."""
        noted = []
        for key, each in self.outgrown.items():
            Attribute.objects.filter(key=key).update(public=each.public)
            if each.target:
                noted.append({"target": each.target, "name": each.name, "hid": each.hides})
        return {"outgrown": noted} if noted else {}


def as_texts(number: int, parts: Parts, names: Names) -> dict[int, Bits]:
    """Parts of one chunk, with blocks in place of any that are choices."""
    chosen = {part: bits for part, bits in parts.items() if part in names and bits}
    found = {part: bits for part, bits in parts.items() if not part or part in valued.PARTS}
    if chosen:
        draft = Draft()
        TEXT.write(draft, TEXT.name, CHOICE.load(number, chosen, names))
        for part, users in draft.assignment(Kind.ATTRIBUTE, TEXT.name).parts.items():
            found[int(part)] = found.get(int(part), NONE) | users.chunk(number)
    return found


def take_back(change: int, outgrown: Mapping[str, Any], *, may_reveal: bool) -> None:
    """Once the change that tipped it is undone, text is a choice again, unless written since."""
    attribute = Attribute.objects.filter(pk=outgrown["target"], holds=TEXT.name).first()
    if not attribute or Trace.objects.filter(target=attribute.pk, change__gt=change).exists():
        return
    draft = Draft()
    whole = draft.assignment(Kind.ATTRIBUTE, attribute.name)
    for number in chunks.numbers_of([attribute.pk]):
        refs = chunks.parts_by_chunk([attribute.pk], [number])[attribute.pk, number]
        blocks = [part for part in refs if part in valued.BLOCKS]
        parts = dict(zip(blocks, blobs.load([refs[part] for part in blocks]), strict=True))
        CHOICE.write(draft, attribute.name, TEXT.load(number, parts, {}))
        if len(whole.spellings) > MOST_VALUES:
            return
    is_contact = contacts.is_contact_field(attribute.name, whole.spellings)
    reveals = outgrown["hid"] and may_reveal and not is_contact
    personal = attribute.personal or (attribute.is_private and not reveals)
    public = attribute.personal and attribute.public
    Target.objects.filter(pk=attribute.pk).update(personal=personal, public=public)
    _replace_parts(writer := Writer(), attribute.pk, CHOICE, [])
    writes = resolve(draft, create=True)[0]
    writer.write([write._replace(traced=False) for write in writes])


def _replace_parts(
    writer: Writer, target: int, new: AttributeType[str], writes: list[Write]
) -> None:
    assert_writing()
    old = execute("DELETE FROM tags_chunk WHERE target = %s RETURNING digest", [target])
    Target.objects.filter(pk=target).update(holds=new.name)
    writer.write(writes)
    writer.commit([], then=lambda: [digest for (digest,) in old])


def _effect(assignment: Assignment, present: list[Write]) -> Effect:
    given, same, replaced, removed = assignment.parts.get(0, NOBODY), 0, 0, 0
    for write in present:
        replaced += len(write.users & given)
        removed += len(
            (write.users if assignment.everyone else write.users & assignment.users) - given
        )
        for part in filter(None, write.parts):
            for number, had in (write.parts[part] & given).chunks.items():
                assert isinstance(had, valued.TextBlock)
                same += len(had) - len(had.differing(assignment.parts[part].chunk(number) & had))
    return Effect(
        Kind.ATTRIBUTE, assignment.name, False, len(given) - same, removed, replaced - same
    )


def _tips(assignment: Assignment, target: int | None, choices: int) -> bool:
    """Whether users would have too many different values. `choices` is how many it has ever had."""
    keys: set[str] = set()
    for some in batches(_values(assignment), MOST_VALUES):
        keys.update(map(name_key, some))
        if len(keys) > MOST_VALUES:
            return True
    if target is None or assignment.everyone or choices + len(keys) <= MOST_VALUES:
        return False
    known = dict(Choice.objects.filter(attribute=target).values_list("pk", "key"))
    for number in chunks.numbers_of([target]):
        refs = chunks.parts_by_chunk([target], [number])[target, number]
        doubtful = [part for part in refs if part and known[part] not in keys]
        written = assignment.users.chunk(number)
        held = zip(doubtful, blobs.load([refs[part] for part in doubtful]), strict=True)
        keys.update(known[part] for part, bits in held if bits - written)
        if len(keys) > MOST_VALUES:
            return True
    return False


def _values(assignment: Assignment) -> Iterator[str]:
    """Those that it gives to someone. Texts may repeat."""
    blocks = (
        block.values().unique().to_pylist()
        for users in assignment.parts.values()
        for block in users.chunks.values()
        if isinstance(block, valued.TextBlock)
    )
    chosen = (name for key, name in assignment.spellings.items() if assignment.parts[key])
    return chain(chosen, chain.from_iterable(blocks))


def _recast(assignment: Assignment, new: AttributeType[str]) -> Assignment:
    by_chunk: dict[int, dict[int, Bits]] = defaultdict(dict)
    names = {}
    for part, (label, users) in enumerate(assignment.parts.items(), 1):
        if isinstance(label, str):
            names[part] = assignment.spellings[label]
        for number, bits in users.chunks.items():
            by_chunk[number][part if isinstance(label, str) else label] = bits
    draft = Draft()
    for number, parts in by_chunk.items():
        new.write(draft, assignment.name, TYPES[assignment.holds].load(number, parts, names))
    made = draft.assignment(Kind.ATTRIBUTE, assignment.name)
    return replace(assignment, holds=new.name, parts=made.parts, spellings=made.spellings)
