"""What someone can decide about an import.

Each option is declared once, in `Options`. The command's flags, the API's fields and the page's
form are all made from that declaration.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from django.db.models import TextChoices
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core.errors import Refusal, quoted
from tags import formats
from tags.events import occurrences
from tags.formats.source import NO_TAG, Header, HiddenRows, Problem
from tags.imports import remedies
from tags.models import Kind
from tags.query.names import name_key
from tags.store import names

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


class Mode(TextChoices):
    ADD = "add", _("Add them to the tag")
    REMOVE = "remove", _("Remove them from the tag")
    REPLACE = "replace", _("Replace the tag's users with them")


class Repeats(TextChoices):
    REFUSE = "refuse", _("Stop and tell me")
    LAST = "last", _("The last row wins")


class Blank(TextChoices):
    KEEP = "keep", _("Changes nothing")
    CLEAR = "clear", _("Clears the value")


class Absent(TextChoices):
    KEEP = "keep", _("Keep their values")
    CLEAR = "clear", _("Lose their values in these columns")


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
BY_ID = "id"  # As `Options.match`.
NO_KEY = "none"  # As `Options.key_column`.


def _formats() -> Any:
    members = {name: (name, each.import_label) for name, each in formats.readable().items()}
    return TextChoices("Format", members)  # type: ignore[call-overload]


class Option(NamedTuple):
    """A default of `False` makes it a switch, and `{}` NAME=VALUE pairs. Any other takes text."""

    default: Any
    help: str  # For the command.
    label: "StrOrPromise" = ""  # On the page.
    takes: Any = None  # Its `TextChoices`, a function that makes them, or a word for its text.
    description: str | None = None  # In the API's schema.
    flag: str = ""  # Its name for the command and the API, if that is not the field's.

    @property
    def choices(self) -> type[TextChoices] | None:
        if isinstance(self.takes, str | None):
            return None
        return self.takes if isinstance(self.takes, type) else self.takes()


def _option(*arguments: Any, **more: Any) -> Any:
    option = Option(*arguments, **more)
    if option.default == {}:
        return field(default_factory=dict, metadata={"option": option})
    return field(default=option.default, metadata={"option": option})


@dataclass(frozen=True, kw_only=True)
class Options:
    """An empty string leaves the matter to be worked out from the file."""

    tag: str | None = _option(None, "read the file as a list of users for this tag", _("Tag"))
    mode: str = _option(Mode.ADD, "what a list does to its tag", _("What to do"), Mode)
    event: str | None = _option(None, "read the file as a log of this event", _("Event"))
    event_column: str = _option("", "a log's column of event names", _("Event column"), "NAME")
    date_column: str = _option("", "a log's column of dates or times", _("Date column"), "NAME")
    key_column: str = _option(
        "",
        "a log's column of keys, such as order numbers; `none` if it has none",
        _("Key column"),
        "NAME",
    )
    day: str = _option("", "everyone listed did --event on this day", _("One day for all"), "DATE")
    id_column: str = _option("", "the column of user IDs", _("ID column"), "NAME")
    match: str = _option(
        "",
        "find users by this text attribute, such as email; `id` finds them by ID",
        _("Find users by"),
        "ATTRIBUTE",
    )
    columns: dict[str, str] = _option(  # noqa: RUF009
        {}, "read a column as one of: {kinds}", takes="NAME=KIND", flag="column"
    )
    into: dict[str, str] = _option(  # noqa: RUF009
        {}, "write a column to the tag or attribute of another name", takes="COLUMN=NAME"
    )
    date_order: str = _option("", "settles 03/04/2024", _("Dates"), DateOrder)
    decimal: str = _option("", "settles 1,234", _("Decimal mark"), DecimalMark)
    blank: str = _option(Blank.KEEP, "what a blank cell does", _("A blank cell"), Blank)
    absent: str = _option(
        Absent.KEEP,
        "what becomes of its columns for the users it does not name",
        _("Absent users"),
        Absent,
    )
    lookalikes: str = _option(
        "", "whether 123 is user 00123", _("IDs that nearly match"), Lookalikes
    )
    totals: str = _option("", "for users who have a sum already", _("This file's totals"), Totals)
    tags: str = _option(
        "",
        "what a tags column does",
        _("A column of tags"),
        TagLists,
        description="Adds, unless `as_before` recalls otherwise.",
    )
    lift_suppression: bool = _option(
        False,
        "let the file undo opt-outs",
        _("Let this file undo opt-outs"),
        description="Admins only.",
    )
    allow_erased: bool = _option(
        False, "bring back the erased users it names", _("Bring back the erased users in this file")
    )
    skip_bad_rows: bool = _option(
        False, "reject bad rows, and import the rest", _("Leave out bad rows")
    )
    known_only: bool = _option(
        False, "reject the rows of unknown IDs", _("Leave out IDs that are not users yet")
    )
    retire_absent: bool = _option(
        False, "the file is the whole user base", _("Retire the users who are not in the file")
    )
    as_before: bool = _option(False, "reuse the choices made for these columns")
    repeats: str = _option(
        Repeats.REFUSE,
        "what to do when the rows of one user, or of one key, differ",
        _("If a user's rows differ"),
        Repeats,
    )
    format: str = _option("", "default: told from the file", _("Format"), _formats)
    encoding: str = _option("", "for example gb18030 or cp1252; default: detected", _("Encoding"))
    sheet: str = _option("", "the workbook's sheet", _("Sheet"))
    hidden_rows: str = _option("", "a workbook's hidden rows", _("Hidden rows"), HiddenRows)
    header: str = _option("", "whether the first line is one", _("First line"), Header)

    @property
    def is_log(self) -> bool:
        return self.event is not None or bool(self.event_column)

    @property
    def is_list(self) -> bool:
        """Whether only the IDs count: they are a tag's users, or did an event on one day."""
        return self.tag is not None or bool(self.day)

    @property
    def match_attribute(self) -> str:
        """The attribute by which users are found, unless that is by their IDs."""
        return matched_attribute(self.match)

    @property
    def key_name(self) -> str:
        """The column of keys, if there is one."""
        return _unless_word(self.key_column, NO_KEY)

    @property
    def is_whole(self) -> bool:
        """Whether it also changes the users whom it does not name."""
        return self.retire_absent or self.mode == Mode.REPLACE or self.absent == Absent.CLEAR

    @property
    def leaves_out_rows(self) -> bool:
        return self.skip_bad_rows or self.known_only or bool(self.match_attribute)


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Options)}
LAYOUT = ("format", "encoding", "sheet", "hidden_rows", "header")  # How to find a file's rows.


def in_words(chosen: dict[str, Any]) -> list[str]:
    """Each as the page names it."""
    said: list[str] = []
    for name, value in chosen.items():
        option = OPTIONS[name]
        label = str(option.label or name)
        if isinstance(value, dict):
            said += map(" → ".join, value.items())
            continue
        if option.choices:
            value = dict(option.choices.choices).get(value)
        if value:
            words = gettext("%(option)s: %(choice)s") % {"option": label, "choice": value}
            said.append(label if value is True else words)
    return said


def matched_attribute(match: str) -> str:
    return _unless_word(match, BY_ID)


def match_option(attribute: str) -> str:
    return _unlike_word(attribute, BY_ID)


def key_option(column: str) -> str:
    return _unlike_word(column, NO_KEY)


def _unless_word(given: str, word: str) -> str:
    """A word such as `id` stands for no name, so what is really named so is written `"id"`."""
    return {word: "", f'"{word}"': word}.get(name_key(given), given.strip())


def _unlike_word(name: str, word: str) -> str:
    return f'"{word}"' if name_key(name) == word else name


def from_flags(flags: Mapping[str, Any]) -> Options:
    """The command's flags, which are also the API's fields. Any that is left out is as usual."""
    given: dict[str, Any] = {}
    for name, option in OPTIONS.items():
        if (flag := option.flag or name) in flags:
            pairs = option.default == {}
            given[name] = _pairs(flags[flag], f"--{flag}", option.takes) if pairs else flags[flag]
    return Options(**given)


def _pairs(given: list[str], flag: str, form: str) -> dict[str, str]:
    """A repeated flag's NAME=VALUE texts."""
    found: dict[str, str] = {}
    for text in given:
        name, _equals, value = text.rpartition("=")
        details = {"flag": flag, "form": form, "text": quoted(text), "name": quoted(name)}
        if not (name.strip() and value.strip()):
            raise Refusal(gettext("Write %(flag)s %(form)s, not %(text)s.") % details)
        if name_key(name) in map(name_key, found):
            raise Refusal(gettext("%(flag)s names %(name)s twice. Keep one.") % details)
        found[name] = value
    return found


def check(options: Options) -> None:
    """Refuse the options that cannot go together, before any file is read."""
    if options.tag is not None and options.is_log:
        raise Problem(gettext("A file is a list for a tag or a log, not both."), NO_TAG)
    if options.event is not None and options.event_column:
        raise Refusal(gettext("Name one event or a column of events, not both."))
    if (options.day and options.event is None) or (options.date_column and not options.is_log):
        raise Problem(gettext("Only an event has days."), remedies.EVENT)
    if options.key_name and not options.is_log:
        raise Problem(gettext("Only a log has keys."), remedies.EVENT)
    if options.key_name and options.day:
        raise Refusal(gettext("A list for one day has no keys. Give the file a column of dates."))
    if options.day and options.date_column:
        raise Refusal(gettext("Name one day or a column of dates, not both."))
    if options.mode != Mode.ADD and options.is_log:
        raise Refusal(gettext("A log only adds. To take one back, undo its import."))
    if options.absent == Absent.CLEAR and options.is_list:
        raise Refusal(gettext("A list has no columns to clear. For a tag, use --mode replace."))
    if options.retire_absent and options.mode == Mode.REMOVE:
        cause = gettext("A list of users to remove is not the whole user base.")
        raise Problem(cause, remedies.RETIRE)
    try:
        if options.tag is not None:
            check_tag(options.tag, options)
        if options.event is not None:
            names.clean_event(options.event)
    except Refusal as refusal:
        remedy = remedies.EVENT if options.is_log else remedies.OTHER_TAG
        raise Problem(str(refusal), remedy) from None
    if options.match_attribute:
        names.clean_name(options.match_attribute)
    if options.day:
        day_of(options)


def check_tag(tag: str, options: Options) -> None:
    names.clean_name(tag)
    if options.mode == Mode.REMOVE and not names.find_targets(Kind.TAG, [name_key(tag)]):
        raise Refusal(names.unknown(Kind.TAG, tag))


def day_of(options: Options) -> int:
    try:
        day = occurrences.day_number(date.fromisoformat(options.day))
        occurrences.refuse_far_future(day)
    except ValueError:
        raise Problem(gettext("%s is not a day.") % quoted(options.day), remedies.DAY) from None
    except Refusal as refusal:
        raise Problem(str(refusal), remedies.DAY) from None
    return day
