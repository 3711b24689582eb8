"""The audit log: who signed in, took data out, or changed who may.

It is kept for good, so no detail may hold a user's ID, nor a query, which can hold one.
"""

from typing import Any

from django.conf import settings
from django.db.models import QuerySet, TextChoices
from django.utils import translation
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from accounts.models import AuditEntry
from accounts.roles import Actor, in_words
from core.errors import listing, quoted


class Kind(TextChoices):
    SIGN_IN = "sign-ins", _("Sign-ins")
    EXPORT = "exports", _("Exports")
    ACCESS = "access", _("Access")
    SUPPRESSION = "suppression", _("Suppression")
    RUNS = "runs", _("Sources and deliveries")
    DATA = "data", _("Erasures and backups")


_BY_KIND: dict[str, dict[str, Promise]] = {
    Kind.SIGN_IN: {
        "signed_in": _("Signed in from %(address)s"),
        "sign_in_failed": _("Failed to sign in from %(address)s"),
        "signed_in_by_company": _("Signed in through the company from %(address)s"),
        "company_sign_in_failed": _("Failed to sign in through the company from %(address)s"),
        "no_group": _("Was turned away at %(address)s, being in no group that has a role"),
        "deactivated_turned_away": _("Was turned away at %(address)s, being deactivated"),
        "locked_out": _("Locked out at %(address)s for %(minutes)s minutes"),
    },
    Kind.EXPORT: {
        "exported": _("Took export %(export)s as %(format)s"),
        "ids_read": _("Began export %(export)s, reading IDs through the API"),
        "standings_exported": _("Took export %(export)s, a board’s standings, as %(format)s"),
        "published": _("Published export %(export)s to Redis at %(server)s"),
        "delivered": _("Began to send the delivery “%(name)s” to “%(connection)s”"),
        "downloaded": _("Downloaded the file of export %(export)s"),
        "rejects_downloaded": _("Downloaded the rows that an import rejected"),
    },
    Kind.ACCESS: {
        "account_added": _("Added the account “%(name)s” as %(role)s"),
        "role_changed": _("Changed the role of “%(name)s” from %(was)s to %(role)s"),
        "export_allowed": _("Allowed “%(name)s” to export"),
        "export_disallowed": _("Withdrew the permission of “%(name)s” to export"),
        "account_deactivated": _("Deactivated the account “%(name)s”"),
        "account_reactivated": _("Reactivated the account “%(name)s”"),
        "password_reset": _("Reset the password of “%(name)s”"),
        "password_changed": _("Changed the password of “%(name)s”"),
        "token_created": _("Created the token “%(name)s” (%(prefix)s…) as %(role)s"),
        "token_export_allowed": _("Allowed the token “%(name)s” (%(prefix)s…) to export"),
        "made_public": _("Made the attribute “%(name)s” public"),
        "made_private": _("Made the attribute “%(name)s” private"),
        "property_shown": _("Made the property “%(name)s” public"),
        "property_hidden": _("Made the property “%(name)s” private"),
        "token_revoked": _("Revoked the token “%(name)s” (%(prefix)s…)"),
    },
    Kind.SUPPRESSION: {
        "tag_suppressed": _("Kept the users of “%(name)s” out of exports"),
        "tag_unsuppressed": _("Let the users of “%(name)s” into exports again"),
        "tag_bound": _("Made “%(name)s” suppress only on these channels: %(channels)s"),
        "tag_unbound": _("Made “%(name)s” suppress on every channel"),
        "channel_saved": _("Set the cap of the channel “%(name)s” to %(cap)s in %(days)s days"),
        "channel_deleted": _("Deleted the channel “%(name)s”"),
        "suppressing_tag_deleted": _("Deleted the suppressing tag “%(name)s”"),
        "users_unsuppressed": _("Took users out of “%(name)s” in change %(change)s"),
    },
    Kind.RUNS: {
        "connection_saved": _("Saved the connection “%(name)s” to %(address)s"),
        "connection_deleted": _("Deleted the connection “%(name)s”"),
        "source_saved": _("Saved the source “%(name)s”"),
        "source_deleted": _("Deleted the source “%(name)s”"),
        "source_reset": _("Had the source “%(name)s” read everything again"),
        "delivery_saved": _("Saved the delivery “%(name)s” to “%(connection)s”"),
        "delivery_deleted": _("Deleted the delivery “%(name)s”"),
        "run_released": _("Released a run of “%(name)s”"),
        "run_cancelled": _("Cancelled a run of “%(name)s”"),
    },
    Kind.DATA: {
        "erased": _("Erased users for good"),
        "property_deleted": _("Deleted the property “%(name)s”"),
        "property_accepted": _("Accepted the property “%(name)s” again"),
        "expiry_set": _("Had the occurrences of “%(name)s” expire after %(days)s days"),
        "expiry_ended": _("Stopped the occurrences of “%(name)s” from expiring"),
        "backed_up": _("Made a backup"),
        "restored": _("Restored a backup"),
    },
}
ALARMING = _BY_KIND[Kind.SIGN_IN].keys() - {"signed_in", "signed_in_by_company"}
# By action, filled from the entry's details. The log shows the detail `users` in a column.
WORDING: dict[str, Promise] = {a: w for kind in _BY_KIND.values() for a, w in kind.items()}


def record(actor: Actor, action: str, **details: Any) -> None:
    """Call this inside the transaction that does the deed, so that both happen or neither."""
    entry = AuditEntry(actor=actor.name, via=actor.via, action=action, details=details)
    words = [actor.name]
    for language, _name in settings.LANGUAGES:  # Whoever searches may read another language.
        with translation.override(language):
            words.append(sentence(entry))
    entry.words = " ".join(words).casefold()
    entry.save()


def sentence(entry: AuditEntry) -> str:
    roles = {key: in_words(entry.details[key]) for key in entry.details.keys() & {"role", "was"}}
    deed = str(WORDING[entry.action]) % (entry.details | roles)
    if names := entry.details.get("text_columns"):
        said = {"deed": deed, "columns": listing(map(quoted, names))}
        return str(_("%(deed)s, with the text of %(columns)s")) % said
    return deed


def entries(search: str = "", kind: str = "") -> QuerySet[AuditEntry]:
    """Those with every word of `search`, the latest first."""
    found = AuditEntry.objects.order_by("-pk")
    if kind in _BY_KIND:
        found = found.filter(action__in=list(_BY_KIND[kind]))
    for word in search[:200].casefold().split():  # SQLite limits the size of a condition.
        found = found.filter(words__contains=word)
    return found
