"""A run's counts in words."""

from django.utils.translation import gettext_lazy as _

from connections.models import Run
from core.errors import listing

LABELS = {
    "matched": _("Matched"),
    "suppressed": _("Suppressed"),
    "capped": _("Capped"),
    "held_out": _("Held out"),
    "sent": _("Sent"),
    "owed": _("Owed"),
    "cancelled": _("Cancelled"),
    "left": _("Leavers"),
    "files": _("Files"),
    "rows": _("Rows"),
    "new_users": _("New users"),
    "retired": _("Retired"),
    "rejected": _("Rejected"),
    "unmatched": _("Unmatched"),
    "kept_suppressed": _("Kept suppressed"),
}
_ALWAYS = ("matched", "sent", "rows")


def counts_of(run: Run) -> str:
    """A held delivery has sent nobody, and its error has the figure that matters."""
    counts = {} if run.state == Run.State.HELD and run.delivery_id else run.counts
    shown = (name for name in LABELS if counts.get(name) or (name in _ALWAYS and name in counts))
    return listing(f"{LABELS[name]} {counts[name]:,}" for name in shown)
