"""The formats an audience can be exported in."""

from collections.abc import Callable
from dataclasses import dataclass

from django.utils.functional import Promise
from django.utils.module_loading import import_string
from django.utils.translation import gettext_lazy as _


@dataclass(frozen=True)
class Format:
    name: str
    extension: str
    label: Promise
    hint: Promise
    cells_at_once: int  # A page makes a file of up to this many cells while the user waits.
    has_columns: bool = False
    ids_below: int | None = None  # A bitmap holds only plain integers, below this.

    @property
    def is_bitmap(self) -> bool:
        return self.ids_below is not None

    @property
    def write(self) -> Callable[..., None]:
        """Its function in writers.py, loaded late because pyarrow is slow to import."""
        return import_string(f"tags.exports.writers.write_{self.name.replace('-', '_')}")


FORMATS = {
    format.name: format
    for format in (
        Format("csv", "csv", _("CSV"), _("For spreadsheets and most tools"), 200_000, True),
        Format("xlsx", "xlsx", _("Excel"), _("Keeps long IDs and leading zeros"), 20_000, True),
        Format("txt", "txt", _("Text"), _("One ID a line, nothing else"), 200_000),
        Format(
            "int64-json",
            "json",
            _("int64 JSON"),
            _("64 users a word, for programs"),
            200_000,
            ids_below=2**32,
        ),
        Format(
            "roaring",
            "roaring",
            _("Roaring"),
            _("Compact, for programs; whole numbers up to 4 billion"),
            5_000_000,
            ids_below=2**32,
        ),
        Format(
            "roaring64",
            "roaring64",
            _("Roaring, 64-bit"),
            _("Compact, for programs; longer whole numbers too"),
            200_000,
            ids_below=2**64,
        ),
        Format(
            "redis-bitmap",
            "bitmap",
            _("Redis string"),
            _("One bit a user, for GETBIT"),
            200_000,
            ids_below=2**32,
        ),
    )
}
