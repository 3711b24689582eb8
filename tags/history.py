"""The history of changes, in words."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django.db.models import Count, QuerySet, Sum
from django.utils import timezone
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from config.accounts.roles import Via
from tags.models import Change, Holds, Kind

# By action, filled from the change's details. Other apps add theirs.
WORDING: dict[str, Promise] = {
    "imported": _("Imported “%(name)s”"),
    "demo": _("Made the demo data"),
    "tag_edited": _("Edited the users of “%(name)s”"),
    "audience_tagged": _("Tagged an audience “%(name)s”"),
    "audience_untagged": _("Removed “%(name)s” from an audience"),
    "user_edited": _("Edited user “%(name)s”"),
    "users_edited": _("Edited users"),
    "tag_deleted": _("Deleted the tag “%(name)s”"),
    "attribute_deleted": _("Deleted the attribute “%(name)s”"),
    "event_deleted": _("Deleted the event “%(name)s”"),
    "events_sent": _("Sent “%(name)s” events"),
    "day_credited": _("Credited “%(name)s” on %(day)s to user “%(user)s”"),
    "day_credited_to_all": _("Credited “%(name)s” on %(day)s to an audience"),
    "snapshot_taken": _("Took the snapshot “%(name)s”"),
    "snapshot_deleted": _("Deleted the snapshot “%(name)s”"),
    "tag_suppressed": _("Kept the users of “%(name)s” out of exports"),
    "tag_unsuppressed": _("Let the users of “%(name)s” into exports again"),
    "erased": _("Erased users"),
    "suppressed_again": _("Suppressed again the erased users who came back"),
    "undone": _("Undid change %(number)s"),
    "renamed": _("Renamed “%(name)s” to “%(to)s”"),
    "converted": _("Converted “%(name)s” to a %(to)s"),
    "described": _("Described “%(name)s”"),
    "segment_saved": _("Saved the segment “%(name)s”"),
    "segment_deleted": _("Deleted the segment “%(name)s”"),
}


def sentence(change: Change) -> str:
    details = change.details
    if change.action == "erased" and details.get("unfinished"):
        return str(_("Erasing users: not finished yet"))
    if change.action == "converted":  # The kind is stored as its code.
        kind = Kind.TAG if details["to"] == Kind.TAG else Holds(details["to"])
        details = details | {"to": kind.label}
    return str(WORDING[change.action]) % details


def by_people() -> QuerySet[Change]:
    return Change.objects.filter(via__in=[Via.PAGE, Via.COMMAND]).order_by("-pk")


def by_tokens(day: date) -> QuerySet[Change]:
    start, end = _start_of(day), _start_of(day + timedelta(days=1))
    return Change.objects.filter(via=Via.API, at__gte=start, at__lt=end).order_by("-pk")


def traffic() -> list[dict[str, Any]]:
    """For each day and token, the latest day first: its `writes` and the users `written`."""
    rows: list[dict[str, Any]] = []
    earlier = Change.objects.filter(via=Via.API).order_by("-at")
    # Day by day, since SQLite has no time zones and would call Python for every row.
    while latest := earlier.first():
        day = timezone.localdate(latest.at)
        tokens = by_tokens(day).order_by("actor").values("actor")
        totals = tokens.annotate(writes=Count("pk"), written=Sum("users", default=0))
        rows += [{"day": day, **row} for row in totals]
        earlier = Change.objects.filter(via=Via.API, at__lt=_start_of(day)).order_by("-at")
    return rows


def _start_of(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_current_timezone())
