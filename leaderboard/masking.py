"""What the viewer role and big screens see in place of IDs."""

import re
import unicodedata

from django.utils.translation import gettext as _

from accounts.roles import Actor, Right
from core.errors import Forbidden
from leaderboard.ranking.base import Entry
from tags.store.ids import UNKNOWN

_WORDS = re.compile(r"\d+|[^\W\d_]+")
_SHORT = 4  # So few characters turn up inside a name by chance.
_TELLING = 20  # So many characters in a row give away an ID of any length.


def is_masked_for(actor: Actor) -> bool:
    """An app gets IDs: it sent them, and needs them to draw the board for its own users."""
    return not actor.can(Right.CHECK)


def require_filtering(actor: Actor) -> None:
    """A filtered board is a list of the users who match a query."""
    if is_masked_for(actor):
        raise Forbidden(_("The viewer role may not filter a board. Leave the filter out."))


def masked_entry(entry: Entry) -> Entry:
    """For the viewer role and big screens. Its position goes too, being a plain integer ID."""
    name = masked_name(entry.name, entry.user_id)
    return entry._replace(user_id=masked(entry.user_id), name=name, position=UNKNOWN)


def masked(user_id: str) -> str:
    """Enough for its owner to recognise: at most half of it, and at most four characters."""
    shown = min(len(user_id) // 2, 4)
    return f"{user_id[: shown // 2]}•••{user_id[len(user_id) - (shown + 1) // 2 :]}"


def masked_name(name: str, user_id: str) -> str:
    """Some platforms make a name of the ID, such as `User 138-0013-8000`, if none was chosen."""
    if len(user_id) > _SHORT:
        name = name.replace(user_id, masked(user_id))
    return masked(user_id) if name and _gives_away(name, user_id) else name


def _gives_away(name: str, user_id: str) -> bool:
    """Whether it holds two thirds of the ID, whatever the case, width and punctuation."""
    mailbox, at, _domain = user_id.casefold().partition("@")
    if at and len(mailbox) > _SHORT and not mailbox.isalpha() and mailbox in name.casefold():
        return True
    name_words, id_words = _words(name), _words(user_id)
    text, secret = ("".join(words).casefold().lstrip("0") for words in (name_words, id_words))
    if len(secret) <= _SHORT:
        alike = text == secret != "" or name == user_id
        return alike or (user_id.isalnum() and _spaced(id_words) in _spaced(name_words))
    run = max(_SHORT + 1, min(len(secret) * 2 // 3, _TELLING))
    return any(secret[start : start + run] in text for start in range(len(secret) - run + 1))


def _spaced(words: list[str]) -> str:
    return f" {' '.join(word.lstrip('0') or '0' for word in words)} "


def _words(text: str) -> list[str]:
    return _WORDS.findall(unicodedata.normalize("NFKC", text))
