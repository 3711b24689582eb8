"""What someone can decide about an import. The command's flags and the page's controls."""

from dataclasses import dataclass, field

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _


class Format(TextChoices):
    CSV = "csv", _("CSV")
    TXT = "txt", _("One exact ID a line")
    XLSX = "xlsx", _("Excel workbook")
    INT64_JSON = "int64-json", _("int64 JSON")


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


@dataclass(frozen=True)
class Options:
    """An empty string leaves the matter to be worked out from the file."""

    format: str = ""
    encoding: str = ""
    sheet: str = ""
    header: str = ""
    id_column: str = ""
    tag: str | None = None  # With one, the file is a list of users for that tag.
    mode: str = Mode.ADD
    repeats: str = Repeats.REFUSE
    columns: dict[str, str] = field(default_factory=dict)  # Kinds, by column name.
