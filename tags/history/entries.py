"""The history of changes: how it reads, and how long it is kept."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Sum
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.roles import Via
from core.database import batches, execute, execute_in, in_pages
from core.errors import listing, quoted
from core.stored_data import StoredData, kinds
from tags.catalogue import recoding
from tags.models import Change, Trace
from tags.segments import ownership
from tags.store import blobs, compaction
from tags.store.lock import writing
from tags.store.match_keys import match_key
from tags.store.upkeep import oldest_undoable

UNNAMED = "…"  # Stands where a record named an erased user.


class History(StoredData):
    backed_up = (Change, Trace)
    history = {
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
        "converted": _("Converted “%(name)s” to %(to)s"),
        "described": _("Described “%(name)s”"),
        "made_public": _("Made the attribute “%(name)s” public"),
        "made_private": _("Made the attribute “%(name)s” private"),
        "segment_saved": _("Saved the segment “%(name)s”"),
        "segment_deleted": _("Deleted the segment “%(name)s”"),
        **ownership.ACTIONS,
    }

    def expire(self) -> None:
        old = Change.objects.filter(at__lt=oldest_undoable())
        traced = old.filter(Exists(Trace.objects.filter(change=OuterRef("pk"))))
        while batch := list(traced.values_list("pk", flat=True)[:200]):
            with writing():
                sql = "DELETE FROM tags_trace WHERE change_id IN ({}) RETURNING digest"
                blobs.sweep(digest for (digest,) in execute_in(sql, batch))
        # What people did stays in the history. Applications write too often for that.
        while batch := list(old.filter(via=Via.API).values_list("pk", flat=True)[:5000]):
            execute_in("DELETE FROM tags_change WHERE id IN ({})", batch)

    def empty(self) -> None:
        execute("DELETE FROM tags_trace")
        execute("DELETE FROM tags_change")

    def after_erasure(self, ids: Sequence[str]) -> None:
        keys = set(map(match_key, ids))
        naming = Change.objects.filter(Q(action="user_edited") | Q(details__has_key="user"))
        named = [
            (pk, key)
            for pk, details in in_pages(naming, "details")
            if match_key(details[key := "user" if "user" in details else "name"]) in keys
        ]
        for batch in batches(named, 5000):
            with writing():
                for pk, key in batch:
                    for change in Change.objects.filter(pk=pk):
                        change.details[key] = UNNAMED
                        change.save(update_fields=["details"])
                compaction.note()


def sentence(change: Change) -> str:
    details = change.details
    if change.action == "erased" and details.get("unfinished"):
        return str(_("Erasing users: not finished yet"))
    if change.action == "converted":  # The kind is stored as its code.
        details = details | {"to": recoding.convertible()[details["to"]].label}
    [words] = (kind.history[change.action] for kind in kinds() if change.action in kind.history)
    grown = [quoted(each["name"]) for each in details.get("outgrown", ())]
    if grown and "undone" not in details:
        said = {"change": str(words) % details, "names": listing(grown)}
        return _("%(change)s, which turned %(names)s into text") % said
    return str(words) % details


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
