"""What can become of a message, and the counts of that on its token's page."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from django.db import connection, models
from django.db.models import Max, Sum
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.models import Token
from core.database import insert
from tags.store import days


class Fate(models.TextChoices):
    TRACKED = "tracked", _("Recorded as an occurrence")
    IDENTIFIED = "identified", _("Applied to a user")

    MALFORMED = "malformed", _("It is not a JSON object, or its properties or traits are not.")
    OTHER_TYPE = "other_type", _("Bitsift takes only track and identify.")
    DELETION = "deletion", _("It asks to delete a user. Erase them on the Users page.")
    ANONYMOUS = "anonymous", _("It has no userId.")
    BAD_USER = "bad_user", _("Its userId is not 1 to 255 characters of text.")
    BAD_EVENT = "bad_event", _("Its event is not a name of 1 to 255 characters.")
    BAD_KEY = "bad_key", _("Its messageId is not 1 to 255 characters of text.")
    BAD_TIME = "bad_time", _("Its time is not written like 2024-03-01T12:00:00Z.")
    FAR_TIME = "far_time", _("Its time is before 1900, or more than two days in the future.")
    NEW_EVENT = (
        "new_event",
        _("Its event is not known, and the token may create none. This is the nearest."),
    )
    ERASED = "erased", _("Its user has been erased since it was sent.")
    ANONYMOUS_OPT_OUT = (
        "anonymous_opt_out",
        _("It is an opt-out without a userId, so nobody was suppressed."),
    )
    CONTACT_OPT_OUT = (
        "contact_opt_out",
        _(
            "It is an opt-out whose userId is an address or a phone number and no user’s ID, so"
            " nobody was suppressed. Send the ID, or import the list with “match”."
        ),
    )
    BY_CONTACT = (
        "by_contact",
        _("Its userId is an address or a phone number. Only its opt-out was given to the owner."),
    )

    BAD_NAME = "bad_name", _("A name is not 1 to 255 characters of text, or comes twice.")
    NOT_A_NUMBER = "not_a_number", _("The value is not a number of up to 18 digits.")
    NOT_A_DATE = "not_a_date", _("The value is not a date.")
    NOT_A_TEXT = "not_a_text", _("The text is too long, or holds a control character.")
    NOT_YES_OR_NO = "not_yes_or_no", _("It is a tag, and the value is neither true nor false.")
    TOO_MANY = "too_many", _("The event has too many properties, or the request too many traits.")
    NEW_TRAIT = (
        "new_trait",
        _("The trait is not known, and the token may create none. This is the nearest."),
    )
    OUTDATED = "outdated", _("A newer value was there already.")
    KEPT_SUPPRESSED = (
        "kept_suppressed",
        _("It would have lifted an opt-out, which only an admin or the API may do."),
    )


TAKEN = {Fate.TRACKED, Fate.IDENTIFIED}
# The rest of such a message is taken.
PARTIAL = {
    *(Fate.BAD_NAME, Fate.NOT_A_NUMBER, Fate.NOT_A_DATE, Fate.NOT_A_TEXT, Fate.NOT_YES_OR_NO),
    *(Fate.TOO_MANY, Fate.NEW_TRAIT, Fate.OUTDATED, Fate.KEPT_SUPPRESSED),
}
SKIPPED = set(Fate) - TAKEN - PARTIAL
LOST_OPT_OUTS = {Fate.ANONYMOUS_OPT_OUT, Fate.CONTACT_OPT_OUT}
MOST_NEAREST = 20  # For so many unknown names in a request, the nearest is looked for.
# By what a property or an attribute holds, where that is not text.
MISFITS = {"number": Fate.NOT_A_NUMBER, "date": Fate.NOT_A_DATE}


class Tally(Counter[tuple[Fate, str]]):
    """By fate and subject. No erasure reads a subject, so it is a catalogue's name or ours."""

    def add(self, fate: Fate, subject: str = "", count: int = 1) -> None:
        if count:
            self[fate, subject] += count

    def of(self, fates: set[Fate]) -> int:
        return sum(count for (fate, _subject), count in self.items() if fate in fates)


def keep(by_token: Mapping[int, Tally]) -> None:
    day = connection.ops.adapt_datefield_value(days.today())
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    insert(
        "INSERT INTO tags_messagecount (token_id, day, fate, subject, skipped, count, last_at)"
        " VALUES {} ON CONFLICT (token_id, day, fate, subject) DO UPDATE"
        " SET count = tags_messagecount.count + excluded.count, last_at = excluded.last_at",
        (
            (token, day, fate.value, subject, fate in SKIPPED, count, now)
            for token, tally in by_token.items()
            for (fate, subject), count in tally.items()
        ),
    )


class Line(NamedTuple):
    fate: Fate
    subject: str
    total: int
    latest: datetime


def lines_of(token: Token) -> list[Line]:
    """The commonest first, after any opt-outs that were lost."""
    grouped = token.message_counts.recent().values_list("fate", "subject")
    rows = grouped.annotate(total=Sum("count"), latest=Max("last_at"))
    lines = [Line(Fate(fate), *rest) for fate, *rest in rows]
    return sorted(lines, key=lambda line: (line.fate not in LOST_OPT_OUTS, -line.total, line))
