"""Backing up, expiring and erasing what the protocol keeps."""

from django.utils.translation import gettext_lazy as _

from core.database import execute, execute_in
from core.stored_data import Erased, StoredData
from tags.models import Identified, MessageCount
from tags.store import ids


class Messages(StoredData):
    backed_up = (Identified, MessageCount)
    history = {"users_identified": _("Identified users")}

    def expire(self) -> None:
        MessageCount.objects.exclude(pk__in=MessageCount.objects.recent()).delete()

    def empty(self) -> None:
        execute("DELETE FROM tags_identified")
        execute("DELETE FROM tags_messagecount")

    def erase(self, erased: Erased) -> None:
        positions = ids.find_or_former(erased.ids).tolist()
        execute_in("DELETE FROM tags_identified WHERE position IN ({})", positions)
