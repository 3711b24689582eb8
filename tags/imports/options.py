"""What someone can decide about an import. The command's flags and the page's controls."""

from dataclasses import dataclass, field

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _


class Format(TextChoices):
    CSV = "csv", _("CSV")
    ALIGNED = "aligned", _("Columns set apart by spaces")
    TXT = "txt", _("One exact ID a line")
    XLSX = "xlsx", _("Excel workbook")
    JSON = "json", _("A JSON array of IDs")
    INT64_JSON = "int64-json", _("int64 JSON")
    ROARING = "roaring", _("Roaring, 32-bit")
    ROARING64 = "roaring64", _("Roaring, 64-bit")
    REDIS_BITMAP = "redis-bitmap", _("Redis string")


class Mode(TextChoices):
    ADD = "add", _("Add them to the tag")
    REMOVE = "remove", _("Remove them from the tag")
    REPLACE = "replace", _("Replace the tag's users with them")


class Repeats(TextChoices):
    REFUSE = "refuse", _("Stop and tell me")
    LAST = "last", _("The last row wins")


class Header(TextChoices):
    YES = "yes", _("Is a header")
    NO = "no", _("Is data")


class Blank(TextChoices):
    KEEP = "keep", _("Changes nothing")
    CLEAR = "clear", _("Clears the value")


class DateOrder(TextChoices):
    DMY = "dmy", _("Day first: 31/12/2024")
    MDY = "mdy", _("Month first: 12/31/2024")
    YMD = "ymd", _("Year first: 24/12/31")


class DecimalMark(TextChoices):
    POINT = "point", _("Point: 1,234.5")
    COMMA = "comma", _("Comma: 1.234,5")


class Lookalikes(TextChoices):
    SAME = "same", _("Are those users")
    NEW = "new", _("Are new users")


class Totals(TextChoices):
    ADD = "add", _("Are combined with what users have")
    REPLACE = "replace", _("Replace what users have")
    ADD_AGAIN = "add-again", _("Are added, although these rows have been added before")


class TagLists(TextChoices):
    ADD = "add", _("Only adds tags")
    REPLACE = "replace", _("Also takes away the tags that a cell omits")


ASK = "ask"  # As `Options.tags`: stop if adding and replacing would differ. The page begins so.


class HiddenRows(TextChoices):
    SKIP = "skip", _("Are left out")
    KEEP = "keep", _("Are imported")


@dataclass(frozen=True)
class Options:
    """An empty string leaves the matter to be worked out from the file."""

    format: str = ""
    encoding: str = ""
    sheet: str = ""
    header: str = ""
    hidden_rows: str = ""
    id_column: str = ""
    tag: str | None = None  # With one, the file is a list of users for that tag.
    mode: str = Mode.ADD
    event: str | None = None  # With one, or with an event column, the file is a log.
    event_column: str = ""
    date_column: str = ""
    day: str = ""  # With one, the file is a list of the users who did the event that day.
    repeats: str = Repeats.REFUSE
    columns: dict[str, str] = field(default_factory=dict)  # Kinds, by column name.
    into: dict[str, str] = field(default_factory=dict)  # Other names, by column name.
    date_order: str = ""
    decimal: str = ""
    blank: str = Blank.KEEP
    lookalikes: str = ""
    totals: str = ""
    tags: str = ""  # Left open, it adds.
    lift_suppression: bool = False
    allow_erased: bool = False
    skip_bad_rows: bool = False
    known_only: bool = False
    retire_absent: bool = False
    as_before: bool = False  # What is left open is taken from the last file with these columns.

    @property
    def is_log(self) -> bool:
        return self.event is not None or bool(self.event_column)
