"""`track` messages as occurrences. A property that does not fit is left out, and the rest stays."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from core.errors import Refusal
from tags.attribute_types import NUMBER, vocabulary
from tags.events import occurrences, recording
from tags.events.recording import Occurrence
from tags.models import Kind
from tags.query.names import name_key
from tags.store import days, names, properties
from tags.tracking.fates import MISFITS, MOST_NEAREST, Fate, Tally
from tags.tracking.messages import Track

# A new property holds what its first value is, and many clients quote these, or do not quote those.
_AMOUNTS = {"revenue", "total", "subtotal", "price", "quantity", "tax", "amount"}
_USER = ("userId", "user_id")


class Sifter:
    """For one write, under its lock: what it passes, `recording` takes."""

    def __init__(self) -> None:
        self._zone, self._last_day = days.zone(), occurrences.last_day()
        self._readers: dict[str, properties.Reader] = {}

    def by_event(self, tracks: Sequence[Track], tally: Tally) -> dict[str, list[Occurrence]]:
        found, spellings = defaultdict(list), dict[str, str]()
        for track in tracks:
            if self._is_timely(track):
                fitting = self._fitting(track, tally)
                event = spellings.setdefault(name_key(track.event), track.event)
                found[event].append(Occurrence(track.user, track.at, track.key, fitting))
                tally.add(Fate.TRACKED)
            else:
                tally.add(Fate.FAR_TIME)
        return found

    def _is_timely(self, track: Track) -> bool:
        with suppress(Refusal):
            return recording.moment(track.at, self._zone)[0] <= self._last_day
        return False

    def _fitting(self, track: Track, tally: Tally) -> Mapping[str, Any]:
        if (key := name_key(track.event)) not in self._readers:
            stored = names.find_targets(Kind.EVENT, [key]).get(key)
            self._readers[key] = properties.Reader(track.event, stored)
        reader, kept = self._readers[key], {}
        given = [
            (name, _meant(name, value))
            for name, value in properties.flat(track.properties)
            if name not in _USER or str(value) != track.user  # Viewers may see no IDs.
        ]
        with suppress(Refusal):
            reader.read(whole := dict(given))
            return whole
        for name, value in given:
            try:
                if (own := name_key(names.clean_name(name))) in kept:
                    raise Refusal
                reader.read({name: value})
                kept[own] = name, value
            except properties.Misfit as misfit:
                fate = MISFITS.get(misfit.holds, Fate.NOT_A_TEXT)
                tally.add(fate, f"{track.event}.{name}" if misfit.exists else track.event)
            except properties.TooMany:
                tally.add(Fate.TOO_MANY, track.event)
            except Refusal:
                tally.add(Fate.BAD_NAME, track.event)
        return dict(kept.values())


def known(tracks: Sequence[Track], tally: Tally) -> list[Track]:
    """Those of events that exist."""
    sent = Counter(name_key(track.event) for track in tracks)
    stored = names.find_targets(Kind.EVENT, sent)
    for place, key in enumerate(sent.keys() - stored.keys()):
        tally.add(
            Fate.NEW_EVENT,
            names.nearest(Kind.EVENT, key) if place < MOST_NEAREST else "",
            sent[key],
        )
    return [track for track in tracks if name_key(track.event) in stored]


def _meant(name: str, value: Any) -> Any:
    if not isinstance(value, str):
        return str(value) if _is_code(name) else value
    if name in _AMOUNTS:
        with suppress(Refusal):
            NUMBER.read(value)
            return Decimal(value)
    return value


@lru_cache(maxsize=1000)
def _is_code(name: str) -> bool:
    return vocabulary.is_code_property(name[: names.MAX_LENGTH])
