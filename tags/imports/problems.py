"""Refusals that an option settles. A shell is told the flag, and the page its control."""

from enum import Enum

from django.utils.translation import gettext_lazy as _

from config.errors import Refusal


class Remedy(Enum):
    """The option concerned, and what to do at a shell and on the page."""

    ENCODING = (
        "encoding",
        _("Name the file's encoding, as in --encoding gb18030, or save it as UTF-8."),
        _("Choose the file's encoding under “Encoding”, or save it as UTF-8."),
    )
    TEXT_AFTER_ALL = (
        "encoding",
        _("If it is text, name its encoding, as in --encoding utf-8."),
        _("If it is text, choose its encoding under “Encoding”."),
    )
    LIST_OR_TABLE = (
        "format",
        _("Use --format txt if each whole line is an ID, or --format csv for columns."),
        _("Under “Format”, choose “One exact ID a line” or “CSV”."),
    )
    LIST_OR_COLUMNS = (
        "format",
        _(
            "Use --format txt if each whole line is an ID. Otherwise add a header, or use --format"
            ' aligned --header no --id-column "column 1".'
        ),
        _("Under “Format”, choose “One exact ID a line” or “Columns set apart by spaces”."),
    )
    SHEET = ("sheet", _("Choose one with --sheet NAME."), _("Choose one under “Sheet”."))
    HEADER = (
        "header",
        _("Use --header yes to leave it out, or --header no to import it."),
        _("Say which under “First line”."),
    )
    HIDDEN_ROWS = (
        "hidden_rows",
        _("Use --hidden-rows skip to leave them out, or --hidden-rows keep to import them."),
        _("Say which under “Hidden rows”."),
    )
    IDS_OR_WORDS = (
        "format",
        _("Use --format json if they are IDs, or --format int64-json for a bitmap's words."),
        _("Under “Format”, choose “A JSON array of IDs” or “int64 JSON”."),
    )
    LOOKALIKES = (
        "lookalikes",
        _("Use --lookalikes same if they are those users, or --lookalikes new if they are not."),
        _("Say which under “IDs that nearly match”."),
    )
    ID_COLUMN = (
        "id_column",
        _("Name the column of user IDs with --id-column NAME."),
        _("Choose the column of user IDs under “ID column”."),
    )
    TAG = (
        "tag",
        _("Name the tag with --tag NAME."),
        _("Under “Read as”, choose “A list for one tag”, and name the tag."),
    )
    OTHER_TAG = ("tag", _("Check --tag."), _("Check the name under “Tag”."))
    NO_TAG = ("tag", _("Leave out --tag."), _("Under “Read as”, choose “A table of users”."))
    REPEATS = (
        "repeats",
        _(
            "Correct the file, use --repeats last to keep each user's last value, or use"
            " --skip-bad-rows to leave out such rows."
        ),
        _(
            "Correct the file, choose “The last row wins” under “If a user's rows differ”, or tick"
            " “Leave out bad rows”."
        ),
    )
    REPEATED_NUMBERS = (
        "repeats",
        _(
            "Use --repeats last to keep each user's last value, or combine the rows with --column"
            " NAME=sum, min or max."
        ),
        _(
            "Choose “The last row wins” under “If a user's rows differ”, or read the column as the"
            " sum, least or greatest of a user's rows."
        ),
    )
    LOG = (
        "read_as",
        _(
            "Read it as a log with --event NAME or --event-column NAME. If it is a table of users,"
            " use --repeats last."
        ),
        _("If it is a table of users, choose “The last row wins” under “If a user's rows differ”."),
    )
    TOTALS = (
        "totals",
        _("Use --totals add to combine the two, or --totals replace to keep only this file's."),
        _("Say what happens under “This file's totals”."),
    )
    TOTALS_AGAIN = (
        "totals",
        _("To count them a second time, use --totals add-again."),
        _("To count them a second time, say so under “This file's totals”."),
    )
    TAG_LISTS = (
        "tags",
        _("Use --tags add to leave it, or --tags replace to take it away."),
        _("Say what happens under “A column of tags”."),
    )
    EVENT = ("event", _("Name the event with --event NAME."), _("Name it under “Event”."))
    EVENT_COLUMN = (
        "event_column",
        _("Check --event-column."),
        _("Choose another under “Event column”."),
    )
    DATE_COLUMN = (
        "date_column",
        _("Name the column with --date-column NAME, or give one day for all with --day DATE."),
        _("Choose one under “Date column”, or fill in “One day for all”."),
    )
    DAY = (
        "day",
        _("Give the day as in --day 2024-03-01."),
        _("Fill in “One day for all”."),
    )
    DATE_ORDER = (
        "date_order",
        _("Use --date-order dmy if the day comes first, mdy if the month, or ymd if the year."),
        _("Say which under “Dates”."),
    )
    DECIMAL = (
        "decimal",
        _("Name the decimal mark with --decimal point or --decimal comma."),
        _("Say which under “Decimal mark”."),
    )
    RETIRE = (
        "retire_absent",
        _("Leave out --retire-absent."),
        _("Untick “Retire the users who are not in the file”."),
    )
    BAD_ROW = (
        "skip_bad_rows",
        _("To import the other rows, use --skip-bad-rows."),
        _("To import the other rows, tick “Leave out bad rows”."),
    )
    BAD_VALUE = (
        "columns",
        _("Correct the file, use --skip-bad-rows, or choose another kind with --column NAME=KIND."),
        _("Correct the file, tick “Leave out bad rows”, or read this column another way."),
    )
    MISFIT = (
        "columns",
        _("Otherwise correct the file, or use --skip-bad-rows."),
        _("Otherwise correct the file, or tick “Leave out bad rows”."),
    )
    OTHER_KIND = (
        "columns",
        _("Otherwise give the column another name with --into COLUMN=NAME."),
        _("Otherwise read this column another way."),
    )
    MASK = (
        "columns",
        _("Name them from the lowest, as in --column flags=mask:player,leader."),
        _("Name them from the lowest, with commas between."),
    )
    DAY_NUMBERS = (
        "columns",
        _(
            "If they are dates, format them as dates and save the file again. Otherwise use"
            " --column NAME=number."
        ),
        _(
            "If they are dates, format them as dates and save the file again. Otherwise choose"
            " “Number” for this column."
        ),
    )
    CURRENCIES = (
        "columns",
        _("Convert them to one, or take the amounts as they are with --column NAME=number."),
        _("Convert them to one, or choose “Number” to take the amounts as they are."),
    )
    KIND = (
        "columns",
        _("Correct the file, or read the column another way with --column NAME=KIND."),
        _("Correct the file, or choose another way to read this column."),
    )


class Problem(Refusal):
    def __init__(self, cause: str, remedy: Remedy, column: str = "") -> None:
        self.option, at_shell, on_page = remedy.value
        self.cause, self.column = cause, column
        self.on_page = f"{cause} {on_page}"
        super().__init__(f"{cause} {at_shell}")
