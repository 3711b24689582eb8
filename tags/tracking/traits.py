"""`identify` messages as tags and attributes. None of them lifts an opt-out."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from accounts.roles import Actor
from core.database import execute_in
from core.errors import Conflict, Refusal
from tags import changes
from tags.attribute_types import TYPES, vocabulary
from tags.attribute_types.date import DATE
from tags.bitmaps.bitmap import Bitmap
from tags.catalogue import suppression
from tags.models import Kind
from tags.query.names import name_key
from tags.query.program import Source
from tags.store import chunks, days, ids, names, properties
from tags.store.drafts import Draft
from tags.tracking import ordering
from tags.tracking.fates import MISFITS, MOST_NEAREST, Fate, Tally
from tags.tracking.messages import Identify, as_moment, parse_time
from tags.users import contact_signs, values

MOST_NEW = 200  # Tags and attributes that one request may create.
_ANSWERS = vocabulary.answers([("t", "f")])
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_ID_TRAITS = ("id", "userid", "user_id")


class _Trait(NamedTuple):
    user: str
    at: datetime
    message: bytes | None  # Tells a retry.
    kind: str
    key: str
    value: Any  # For a tag, true or false.


class Traits:
    """Those of one request. Make and use it in one `writing` block."""

    def __init__(
        self, messages: Sequence[Identify], tally: Tally, *, known_names: bool = False
    ) -> None:
        self._known_names, self._nearest = known_names, dict[tuple[str, str], str]()
        self._tally, self._suppressing = tally, suppression.tag_keys()
        self._names: dict[str, str] = {}
        given = [(message, list(self._named(message))) for message in messages]
        sql = "SELECT key, id FROM tags_target WHERE kind = 'tag' AND key IN ({})"
        self._tags: dict[str, int] = dict(execute_in(sql, self._names))
        self._holds, self._zone = names.find_holds(self._names), days.zone()
        self._new: set[tuple[str, str]] = set()
        self._given = [(message, list(self._typed(message, pairs))) for message, pairs in given]

    def apply(self, actor: Actor, began: datetime) -> None:
        owners = contact_signs.owners(
            [message.user for message, traits in self._given if any(map(self._opts_out, traits))]
        )
        taken = self._deliverable(owners)
        self._tally.add(Fate.IDENTIFIED, count=len(taken))
        named = [message.user for message, _traits in taken]
        taken += [
            (message._replace(user=owner), [trait._replace(user=owner, message=None)])
            for message, traits in self._given
            for owner in owners.get(message.user, ())
            for trait in filter(self._opts_out, traits)
        ]
        if not taken:
            return
        users = list({message.user: None for message, _traits in taken})
        positions = dict(zip(users, ids.assign(users, began).tolist(), strict=True))
        pasts = ordering.pasts_of(set(positions.values()))
        draft = Draft(began=began)
        draft.keeps_suppression = True
        draft.name_users(Bitmap.of([positions[user] for user in named]))
        every = self._fitting([trait for _message, traits in taken for trait in traits])
        for (kind, key), latest in self._standing(every, positions, pasts).items():
            write = self._tag if kind == Kind.TAG else self._attribute
            write(draft, key, latest)
        outcome = changes.apply(draft, actor, ordering.ACTION)
        ordering.keep(pasts)
        self._tally.add(Fate.KEPT_SUPPRESSED, count=outcome.kept_suppressed)

    def suppress_erased(self, actor: Actor, began: datetime) -> None:
        """Of erased users' messages only the opt-outs count, for when they come back."""
        draft = Draft(began=began)
        draft.keeps_erased = True
        for trait in (t for _message, traits in self._given for t in traits if self._opts_out(t)):
            draft.tag(
                self._names[trait.key], add=ids.assigned([trait.user], began, keep_erased=True)
            )
        if draft.assignments:
            changes.apply(draft, actor, ordering.ACTION)

    def _named(self, message: Identify) -> Iterator[tuple[str, Any]]:
        for name, value in properties.leaves(message.traits):
            try:
                key = name_key(clean := names.clean_name(name))
            except Refusal:
                self._tally.add(Fate.BAD_NAME)
                continue
            if key not in _ID_TRAITS or str(value) != message.user:  # Viewers may see no IDs.
                self._names.setdefault(key, clean)
                yield key, value

    def _typed(self, message: Identify, pairs: list[tuple[str, Any]]) -> Iterator[_Trait]:
        digest = ordering.hashed(repr((message.key, pairs))) if message.key else None
        for key, value in pairs:
            blank = value is None or (isinstance(value, str) and not name_key(value))
            only_tag = key in self._tags and (key in self._suppressing or key not in self._holds)
            if not (only_tag or isinstance(value, bool)):
                kind, value = Kind.ATTRIBUTE, None if blank else value
            elif (answer := False if blank else _ANSWERS.get(name_key(str(value)))) is not None:
                kind, value = Kind.TAG, answer
            else:
                self._tally.add(Fate.NOT_YES_OR_NO, self._names[key])
                continue
            is_new = key not in (self._tags if kind == Kind.TAG else self._holds)
            if is_new and self._known_names:
                self._refuse(kind, key)
                continue
            if is_new and value is not None:
                if len(self._new) == MOST_NEW and (kind, key) not in self._new:
                    self._tally.add(Fate.TOO_MANY)
                    continue
                self._new.add((kind, key))
            yield _Trait(message.user, message.at, digest, kind, key, value)

    def _refuse(self, kind: str, key: str) -> None:
        if (kind, key) not in self._nearest and len(self._nearest) < MOST_NEAREST:
            self._nearest[kind, key] = names.nearest(kind, key)
        self._tally.add(Fate.NEW_TRAIT, self._nearest.get((kind, key), ""))

    def _opts_out(self, trait: _Trait) -> bool:
        return trait.value is True and trait.key in self._suppressing

    def _deliverable(self, owners: Mapping[str, list[str]]) -> list[tuple[Identify, list[_Trait]]]:
        """An opt-out for nobody makes no user either: then addresses would pass for IDs."""
        taken = []
        for message, traits in self._given:
            tag = next((self._names[each.key] for each in traits if self._opts_out(each)), "")
            if not message.user:
                self._tally.add(Fate.ANONYMOUS_OPT_OUT if tag else Fate.ANONYMOUS, tag)
                continue
            try:
                contact_signs.refuse_as_opt_outs(tag, [message.user] if tag else [])
                taken.append((message, traits))
            except Conflict:
                found = owners.get(message.user)
                self._tally.add(Fate.BY_CONTACT if found else Fate.CONTACT_OPT_OUT, tag)
        return taken

    def _fitting(self, traits: list[_Trait]) -> list[_Trait]:
        """Without the values that their attributes cannot hold."""
        found, by_key = list[_Trait](), defaultdict[str, list[_Trait]](list)
        for trait in traits:
            is_value = trait.kind == Kind.ATTRIBUTE and trait.value is not None
            (by_key[trait.key] if is_value else found).append(trait)
        for key, some in by_key.items():
            name, stored = self._names[key], key in self._holds
            if not stored and all(_as_time(each.value) for each in some):
                self._holds[key] = DATE.name  # JSON has no dates, so clients write them so.
            if self._holds.get(key) == DATE.name:
                some = [each._replace(value=self._day(each.value)) for each in some]
            while some:  # What is left of a new attribute's values may be of another type.
                given = [each.value for each in some]
                holds = TYPES[self._holds[key]] if key in self._holds else values.guess(name, given)
                fitting = [each for each in some if values.fits(holds, each.value)]
                fate, lost = MISFITS.get(holds.name, Fate.NOT_A_TEXT), len(some) - len(fitting)
                self._tally.add(fate, name if stored else "", lost)
                some = fitting
                if not lost:
                    break
            found += some
        return found

    def _day(self, value: Any) -> Any:
        """Midnight stands for a day, as in a birthday. Any other time has its local day."""
        if not isinstance(at := _as_time(value), datetime):
            return value
        return str((at if at.time() == time() else as_moment(at).astimezone(self._zone)).date())

    def _standing(
        self, traits: list[_Trait], positions: Mapping[str, int], pasts: Mapping[int, ordering.Past]
    ) -> dict[tuple[str, str], dict[int, _Trait]]:
        """By kind and key, and then by position, each latest value that is news."""
        latest: dict[tuple[str, str, int], _Trait] = {}
        for trait in sorted(traits, key=attrgetter("at")):
            place = trait.kind, trait.key, positions[trait.user]
            if place not in latest or not self._opts_out(latest[place]):
                latest[place] = trait
        found: dict[tuple[str, str], dict[int, _Trait]] = defaultdict(dict)
        for (kind, key, position), trait in latest.items():
            if (past := pasts[position]).has_had(trait.message):
                continue
            if past.has_newer(key, trait.at) and not self._opts_out(trait):
                self._tally.add(Fate.OUTDATED)
            else:
                found[kind, key][position] = trait
                past.note(key, trait.at, trait.message)
        return found

    def _tag(self, draft: Draft, key: str, latest: Mapping[int, _Trait]) -> None:
        joining = {position: trait.at for position, trait in latest.items() if trait.value}
        leaving = latest.keys() - joining.keys()
        if joining and key in self._tags and key not in self._suppressing:
            inside = chunks.holding(Source(self._tags[key]), np.array(list(joining)))
            outside = {at: joining[at] for at, yes in zip(joining, inside, strict=True) if not yes}
            for position in ordering.left_since(self._tags[key], outside) if outside else ():
                self._tally.add(Fate.OUTDATED)
                del joining[position]
        draft.tag(self._names[key], add=Bitmap.of(list(joining)), remove=Bitmap.of(list(leaving)))

    def _attribute(self, draft: Draft, key: str, latest: Mapping[int, _Trait]) -> None:
        given = {trait.user: trait.value for trait in latest.values()}
        positions = {trait.user: position for position, trait in latest.items()}
        values.give(draft, self._names[key], self._holds.get(key, ""), given, positions)


def _as_time(value: Any) -> datetime | date | None:
    return parse_time(value) if isinstance(value, str) and _ISO_DAY.match(value) else None
