"""The main navigation."""

from typing import NamedTuple

from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from config.accounts.access import actor_of
from config.accounts.roles import Right


class Entry(NamedTuple):
    label: str
    url: str
    current: bool


def menu(request: HttpRequest) -> list[list[Entry]]:
    sections = [
        [
            (_("Overview"), "home", Right.COUNT),
            (_("Builder"), "builder", Right.COUNT),
            (_("Segments"), "segments", Right.COUNT),
            (_("Activity"), "events", Right.COUNT),
            (_("Rooms"), "rooms", Right.BOARDS),
        ],
        [
            (_("Tags"), "tags", Right.COUNT),
            (_("Attributes"), "attributes", Right.COUNT),
            (_("Users"), "user", Right.USERS),
        ],
        [
            (_("Import"), "import", Right.EDIT),
            (_("Exports"), "exports", Right.EXPORT),
            (_("History"), "history", Right.USERS),
        ],
        [(pgettext("section", "Admin"), "status", Right.ADMIN)],
    ]
    actor = actor_of(request)
    allowed = [
        [(label, reverse(name)) for label, name, right in section if actor.can(right)]
        for section in sections
    ]
    return [
        [Entry(label, url, _is_within(request.path, url)) for label, url in section]
        for section in allowed
        if section
    ]


def _is_within(path: str, url: str) -> bool:
    return path == url if url == reverse("home") else path.startswith(url)
