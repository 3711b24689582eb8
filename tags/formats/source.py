"""A file to be read: its bytes, the choices made about it, and what reading it has found."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import BinaryIO, NamedTuple

from django.db.models import TextChoices
from django.utils.functional import Promise
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core.errors import Refusal, quoted

ZIP, OLE, GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b\x08"  # How containers begin.
PARQUET_START = b"PAR1\x15"  # Its signature, which could begin a text, and the next byte.
# A compressed file may unpack to so many times its size, or to the floor if that is more.
MAX_EXPANSION, EXPANSION_FLOOR = 100, 64 << 20
MAX_WHOLE = 600 << 20  # Bytes to read at once. The densest Roaring below 2^32 takes fewer.


class Header(TextChoices):
    YES = "yes", _("Is a header")
    NO = "no", _("Is data")


class HiddenRows(TextChoices):
    SKIP = "skip", _("Are left out")
    KEEP = "keep", _("Are imported")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """An empty string leaves the matter to be worked out from the file."""

    format: str = ""
    encoding: str = ""
    sheet: str = ""
    header: str = ""
    hidden_rows: str = ""
    id_column: str = ""
    match_attribute: str = ""  # A column of this name says whose each row is.
    tag: str | None = None  # With one, the file is a list of users for that tag.
    is_log: bool = False
    # A line that is a known user's ID is data, however much it looks like something else.
    is_user: Callable[[str], bool] = lambda text: False
    time_zone: str = ""  # Hints at the encoding of a file that has few letters outside ASCII.


@dataclass
class Findings:
    """How a file was read. Notes may be added until its last row has been."""

    format: str = ""
    encoding: str = ""
    separator: str = ""
    sheet: str = ""
    sheets: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # A second pass repeats them.
    asides: list[str] = field(default_factory=list)  # What it says outside its table.


@dataclass
class Source:
    """For example, `Source("users.csv", lambda: io.BytesIO(b"id,city\\n1,Paris"))`."""

    name: str  # What the user calls the file.
    open: Callable[[], BinaryIO]  # A new seekable stream each time, since a file is read twice.
    options: ReadOptions = field(default_factory=ReadOptions)
    findings: Findings = field(default_factory=Findings)  # Also of use after a refusal.

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @cached_property
    def size(self) -> int:
        with self.open() as stream:
            return stream.seek(0, io.SEEK_END)

    @cached_property
    def start(self) -> bytes:
        with self.open() as stream:
            return stream.read(100_000)

    @cached_property
    def head(self) -> str:
        """Its start as text, before the encoding is known. So only the ASCII in it is right."""
        if self.start.startswith((ZIP, OLE)):
            return ""
        return self.start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff").decode("latin-1")

    @property
    def first_line(self) -> str:
        return self.head.partition("\n")[0].strip()

    def starts_with_user(self) -> bool:
        return self.options.is_user(self.first_line)

    @property
    def unpacked_limit(self) -> int:
        return max(EXPANSION_FLOOR, MAX_EXPANSION * self.size)

    def check_size(self, limit: int = MAX_WHOLE) -> None:
        if self.size > limit:
            cause = gettext(
                "A %(format)s file may have up to %(limit)s MiB, and this one is larger. Split it."
            )
            raise Refusal(cause % {"format": self.findings.format, "limit": limit >> 20})


class NoRows(Refusal):
    def __init__(self, message: str = "") -> None:
        super().__init__(message or gettext("The file is empty. Check that it is the right one."))


class Joined(Refusal):
    def __init__(self, name: str) -> None:
        cause = gettext(
            "The file %s is several files joined end to end. Import them one at a time."
        )
        super().__init__(cause % quoted(name))


class Remedy(NamedTuple):
    """The option that settles a problem, and how to set it at a shell and on the page."""

    option: str
    at_shell: Promise | str
    on_page: Promise | str


class Problem(Refusal):
    """A refusal that an option settles. A shell is told the flag, and the page its control."""

    def __init__(self, cause: str, remedy: Remedy, column: str = "") -> None:
        self.cause, self.option, self.column = cause, remedy.option, column
        self.on_page = f"{cause} {remedy.on_page}"
        super().__init__(f"{cause} {remedy.at_shell}")


HEADER = Remedy(
    "header",
    _("Use --header yes to leave it out, or --header no to import it."),
    _("Say which under “First line”."),
)
TAG = Remedy(
    "tag",
    _("Name the tag with --tag NAME."),
    _("Under “Read as”, choose “A list for one tag”, and name the tag."),
)
NO_TAG = Remedy("tag", _("Leave out --tag."), _("Under “Read as”, choose “A table of users”."))
