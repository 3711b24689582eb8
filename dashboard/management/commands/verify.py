from itertools import chain
from typing import Any

from django.db import connection
from django.utils.translation import gettext as _

from core import stored_data
from core.commands import BitsiftCommand
from core.database import damaged_pages
from core.errors import Refusal
from tags.store import chunks


class Command(BitsiftCommand):
    help = "Check every stored chunk against its digest, and that the data agrees with itself."

    def handle(self, **options: Any) -> None:
        checked = {"database": connection.settings_dict["NAME"], "users": f"{chunks.total():,}"}
        self.note(_("Checking the database %(database)s. Users: %(users)s.") % checked)
        found = 0
        for fault in chain(damaged_pages(), stored_data.faults()):
            self.stdout.write(fault)
            found += 1
        if found:
            raise Refusal(_("Faults found: %s. Restore a backup.") % f"{found:,}")
        self.stdout.write(_("No faults found."))
