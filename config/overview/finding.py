"""One search for anything that has a page."""

from typing import NamedTuple
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.translation import gettext as _

from config.accounts.roles import Actor, Right
from leaderboard import rooms
from tags import audiences, search
from tags.models import Kind, Segment, Target
from tags.store import ids

_OF_EACH = 5


class Found(NamedTuple):
    name: str
    kind: str
    url: str


def find(actor: Actor, term: str) -> list[Found]:
    """A user by their exact ID, and anything else by part of its name. Exact names lead."""
    if not term or len(term) > ids.MAX_LENGTH or ids.NOT_TEXT.search(term):
        return []
    found = []
    if actor.can(Right.USERS) and audiences.exists(term):
        [user_id] = ids.as_stored([term])
        found.append(Found(user_id, _("user"), f"{reverse('user')}?{urlencode({'id': user_id})}"))
    segments = search.matching(Segment.objects.all(), term)[:_OF_EACH]
    found += [Found(each.name, _("segment"), each.get_absolute_url()) for each in segments]
    for kind in Kind:
        targets = search.matching(
            Target.objects.filter(kind=kind, key__isnull=False), term, "-size"
        )
        found += [Found(t.name, str(kind.label), t.get_absolute_url()) for t in targets[:_OF_EACH]]
    named = rooms.busiest_first().filter(key__icontains=term)[:_OF_EACH]
    found += [Found(room.key, _("room"), room.get_absolute_url()) for room in named]
    return sorted(found, key=lambda each: each.name.casefold() != term.casefold())
