"""The audit log: who signed in, took data out, or changed who may.

It is kept for good, so no detail may hold a user's ID, nor a query, which can hold one.
"""

from typing import Any

from django.db import models
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from config.accounts.models import AuditEntry
from config.accounts.roles import Actor


class Kind(models.TextChoices):
    SIGN_IN = "sign-ins", _("Sign-ins")
    EXPORT = "exports", _("Exports")
    ACCESS = "access", _("Access")
    SUPPRESSION = "suppression", _("Suppression")
    DATA = "data", _("Erasures and backups")


_BY_KIND: dict[Kind, dict[str, Promise]] = {
    Kind.DATA: {
        "erased": _("Erased users: %(users)s"),
        "backed_up": _("Made a backup"),
        "restored": _("Restored a backup"),
    },
}
# By action, filled from the entry's details.
WORDING: dict[str, Promise] = {a: w for kind in _BY_KIND.values() for a, w in kind.items()}


def record(actor: Actor, action: str, **details: Any) -> None:
    """Call this inside the transaction that does the deed, so that both happen or neither."""
    entry = AuditEntry(actor=actor.name, via=actor.via, action=action, details=details)
    entry.words = f"{actor.name} {sentence(entry)}".casefold()
    entry.save()


def sentence(entry: AuditEntry) -> str:
    return str(WORDING[entry.action]) % entry.details
