"""What an adoption did, for people and for programs."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from django.utils.translation import gettext as _

from config.errors import quoted
from tags.exchange.adopting import Adoption
from tags.imports import transcript


def as_json(adoption: Adoption) -> str:
    result = {
        "change": adoption.outcome.change,
        "keys": adoption.keys,
        "taken": adoption.taken,
        "skipped": [skipped._asdict() for skipped in adoption.skipped],
        "users": adoption.users,
        "new_users": adoption.outcome.new_users,
        "erased": adoption.outcome.erased,
        "effects": [asdict(effect) for effect in adoption.outcome.effects],
    }
    return json.dumps(result, ensure_ascii=False)


def as_lines(adoption: Adoption) -> Iterator[str]:
    outcome = adoption.outcome
    yield transcript.verdict(outcome)
    counts = {
        "keys": adoption.keys,
        "taken": adoption.taken,
        "skipped": len(adoption.skipped),
        "users": adoption.users,
        "new": outcome.new_users,
    }
    yield _(
        "Keys: %(keys)s. Taken: %(taken)s. Skipped: %(skipped)s. Users: %(users)s."
        " New users: %(new)s."
    ) % {name: f"{count:,}" for name, count in counts.items()}
    yield from map(transcript.gain, outcome.effects)
    yield from transcript.safeguards(outcome)
    for key, why in adoption.skipped:
        yield _("Skipped %(key)s: %(why)s") % {"key": quoted(key), "why": why}
