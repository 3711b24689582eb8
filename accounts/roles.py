"""Who may do what."""

from dataclasses import dataclass
from enum import Enum, auto

from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from core.commands import system_user
from core.errors import Forbidden, listing


class Role(models.TextChoices):
    VIEWER = "viewer", gettext_lazy("Viewer")
    OPERATOR = "operator", gettext_lazy("Operator")
    ADMIN = "admin", gettext_lazy("Admin")
    APP = "app", gettext_lazy("App")


STAFF_ROLES = (Role.VIEWER, Role.OPERATOR, Role.ADMIN)  # Only a token can be an app.


class Via(models.TextChoices):
    PAGE = "page", gettext_lazy("Dashboard")
    API = "api", gettext_lazy("API")
    COMMAND = "command", gettext_lazy("Command line")
    RUN = "run", gettext_lazy("Source or delivery")


class Right(Enum):
    COUNT = auto()  # See counts, charts and the names of things.
    BOARDS = auto()  # Read rooms.
    CHECK = auto()  # Ask about users whose IDs one already has.
    FEED = auto()  # Post users, tag members and events.
    USERS = auto()  # See IDs and what is known about each user.
    PRIVATE = auto()  # Read private values, and write conditions on them.
    EDIT = auto()
    EXPORT = auto()
    ADMIN = auto()


_RIGHTS: dict[str, set[Right]] = {
    Role.VIEWER: {Right.COUNT, Right.BOARDS},
    Role.APP: {Right.BOARDS, Right.CHECK, Right.FEED},
    Role.OPERATOR: set(Right) - {Right.EXPORT, Right.ADMIN},
    Role.ADMIN: set(Right),
}


@dataclass(frozen=True)
class Actor:
    """Whoever is acting: an account on a page, a token in the API, or someone at a shell."""

    name: str
    role: str
    via: str
    may_export: bool = False
    known_names: bool = False  # Their writes create no tag, attribute or event.

    @classmethod
    def at_shell(cls) -> "Actor":
        return cls(system_user(), Role.ADMIN, Via.COMMAND)

    def can(self, right: Right) -> bool:
        granted = right is Right.EXPORT and self.may_export and self.role == Role.OPERATOR
        return granted or right in _RIGHTS[self.role]

    def require(self, right: Right) -> None:
        if self.can(right):
            return
        if right is Right.EXPORT:
            raise Forbidden(_("Only admins, and operators whom an admin has allowed, may export."))
        roles = listing(in_words(role) for role, rights in _RIGHTS.items() if right in rights)
        raise Forbidden(
            _("The %(role)s role may not do this. Ask an admin for one of: %(roles)s.")
            % {"role": in_words(self.role), "roles": roles}
        )


def in_words(role: str) -> str:
    """A role as the middle of a sentence names it."""
    return str(Role(role).label).lower()
