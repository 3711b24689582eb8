"""Taking in the bitmaps that an application keeps in its own Redis, which is only read."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from django.utils.translation import gettext as _

from config.accounts.roles import Actor
from config.errors import Refusal, quoted
from config.jobs.running import Progress
from tags.bitmaps import strings
from tags.exchange import fetching, servers
from tags.exchange.calendars import Calendars, past_the_end
from tags.exchange.fetching import Value
from tags.exchange.patterns import Meaning, Pattern, Shape
from tags.imports.grouping import MAX_NAMES
from tags.imports.identity import Provisional
from tags.store import changes, ids, names
from tags.store.changes import Outcome
from tags.store.drafts import Draft

# What else is often kept in a string: a HyperLogLog, or JSON.
_NO_BITMAP = re.compile(rb'HYLL[\0\1]\0\0\0.*|(\{\s*"|\[\s*["{])[^\0-\x08]*[\]}]', re.DOTALL)


class Skipped(NamedTuple):
    key: str
    why: str


@dataclass
class Adoption:
    keys: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    users: int = 0
    outcome: Outcome = field(default_factory=Outcome)

    @property
    def taken(self) -> int:
        return self.keys - len(self.skipped)

    def skip(self, key: bytes, why: Refusal) -> None:
        self.skipped.append(Skipped(fetching.shown(key), str(why)))


def adopt(
    actor: Actor,
    url: str,
    pattern_text: str,
    event: str | None = None,
    *,
    dry_run: bool = False,
    allow_erased: bool = False,
    progress: Progress = lambda share: None,
) -> Adoption:
    """All or nothing, as one change. Redis is read to the end before anything is stored."""
    pattern = Pattern(pattern_text)
    event = _event_name(pattern, event)
    adoption, draft, calendars = Adoption(), Draft(), Calendars()
    draft.keeps_erased = not allow_erased
    with servers.connected(url) as server:
        meanings = _find(server.client, pattern, adoption)
        for done, value in enumerate(fetching.values(server.client, list(meanings))):
            progress(done / len(meanings))
            name, days = meanings[value.key]
            try:
                _check(value, pattern.shape, days)
                if pattern.shape == Shape.USERS:
                    calendars.add(name, days, value.start)
                    continue
            except Refusal as why:
                adoption.skip(value.key, why)
                continue
            users = fetching.bitmap(server.client, value)
            draft.name_users(users)
            if pattern.shape == Shape.TAGS:
                draft.tag(name, add=users)
            else:
                draft.happened(event, days.start, users)
    if not adoption.taken:
        raise _nothing_taken(adoption, pattern_text, server.address)
    assign = partial(ids.assign, began=draft.began, keep_erased=draft.keeps_erased)
    calendars.write(draft, event, Provisional() if dry_run else assign)
    adoption.users = len(draft.named)
    if dry_run:
        adoption.outcome = changes.preview(draft)
    else:
        source = f"{pattern_text} ({server.address})"
        adoption.outcome = changes.apply(draft, actor, "imported", name=source)
    return adoption


def _event_name(pattern: Pattern, event: str | None) -> str:
    if pattern.shape == Shape.TAGS:
        if event is not None:
            raise Refusal(_("With {tag} in the pattern the keys are tags. Leave out --event."))
        return ""
    if event is None and not pattern.words:
        raise Refusal(_("The pattern has no word to call the event by. Add --event NAME."))
    return names.clean_name(pattern.words if event is None else event)


def _find(client: servers.Client, pattern: Pattern, adoption: Adoption) -> dict[bytes, Meaning]:
    meanings = {}
    for key in fetching.keys_like(client, pattern.glob):
        adoption.keys += 1
        try:
            meanings[key] = pattern.meaning(key)
        except Refusal as why:
            adoption.skip(key, why)
    if pattern.shape == Shape.TAGS and len(meanings) > MAX_NAMES:
        raise Refusal(_("The pattern finds over %s tags. Narrow it.") % f"{MAX_NAMES:,}")
    return meanings


def _check(value: Value, shape: Shape, days: range) -> None:
    if value.type == "none":
        raise Refusal(_("It was removed before it could be read."))
    if value.type != "string":
        raise Refusal(_("It is a %s, not a string of bits.") % value.type)
    if _NO_BITMAP.fullmatch(value.start):
        raise Refusal(_("It holds JSON or a HyperLogLog, not a string of bits."))
    if shape == Shape.USERS and value.length > strings.CHUNK_BYTES:
        raise past_the_end(days)
    if value.length > strings.MAX_BYTES:
        raise Refusal(_("It is longer than 2^32 bits."))


def _nothing_taken(adoption: Adoption, pattern: str, address: str) -> Refusal:
    details = {"pattern": quoted(pattern), "address": address}
    if not adoption.skipped:
        cause = _("No key at %(address)s is like %(pattern)s. Check it, and the database number.")
        return Refusal(cause % details)
    key, why = adoption.skipped[0]
    cause = _("No key like %(pattern)s can be taken, out of %(count)s. Of %(key)s: %(why)s")
    return Refusal(
        cause % {**details, "count": f"{adoption.keys:,}", "key": quoted(key), "why": why}
    )
