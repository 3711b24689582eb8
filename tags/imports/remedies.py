"""How to settle each of the importer's refusals: the option, as a flag and as a page's control."""

import shlex

from django.utils.translation import gettext_lazy as _

from tags.formats.source import Remedy


def for_column(remedy: Remedy, name: str, **kinds: str) -> Remedy:
    """With what follows --column, for this column and each of these kinds, filled in."""
    pairs = {key: shlex.quote(f"{name}={kind}") for key, kind in kinds.items()}
    return remedy._replace(at_shell=str(remedy.at_shell) % pairs)


LOOKALIKES = Remedy(
    "lookalikes",
    _("Use --lookalikes same if they are those users, or --lookalikes new if they are not."),
    _("Say which under “IDs that nearly match”."),
)
ID_COLUMN = Remedy(
    "id_column",
    _("Name the column of user IDs with --id-column NAME."),
    _("Choose the column of user IDs under “ID column”."),
)
MATCH = Remedy("match", _("Check --match."), _("Choose another under “Find users by”."))
MATCH_COLUMN = Remedy(
    "id_column", _("Name it with --id-column NAME."), _("Choose it under “Column to match”.")
)
OTHER_TAG = Remedy("tag", _("Check --tag."), _("Check the name under “Tag”."))
REPEATS = Remedy(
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
REPEATED_NUMBERS = Remedy(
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
LOG = Remedy(
    "read_as",
    _(
        "Read it as a log with --event NAME or --event-column NAME. If it is a table of users,"
        " use --repeats last."
    ),
    _("If it is a table of users, choose “The last row wins” under “If a user's rows differ”."),
)
TOTALS = Remedy(
    "totals",
    _("Use --totals add to combine the two, or --totals replace to keep only this file's."),
    _("Say what happens under “This file's totals”."),
)
TOTALS_AGAIN = Remedy(
    "totals",
    _("To count them a second time, use --totals add-again."),
    _("To count them a second time, say so under “This file's totals”."),
)
OVERLAPPING_TOTALS = Remedy(
    "totals",
    _(
        "Import the log without the sum, and ask for sum(EVENT.PROPERTY), which counts each row"
        " once. To count them a second time, use --totals add-again."
    ),
    _(
        "Read the column as a number property, whose sum in the builder counts each row once. To"
        " count them a second time, say so under “This file's totals”."
    ),
)
TAG_LISTS = Remedy(
    "tags",
    _("Use --tags add to leave it, or --tags replace to take it away."),
    _("Say what happens under “A column of tags”."),
)
EVENT = Remedy("event", _("Name the event with --event NAME."), _("Name it under “Event”."))
EVENT_COLUMN = Remedy(
    "event_column", _("Check --event-column."), _("Choose another under “Event column”.")
)
DATE_COLUMN = Remedy(
    "date_column",
    _("Name the column with --date-column NAME, or give one day for all with --day DATE."),
    _("Choose one under “Date column”, or fill in “One day for all”."),
)
OTHER_KEY_COLUMN = Remedy(
    "key_column", _("Check --key-column."), _("Choose another under “Key column”.")
)
KEY_COLUMN = Remedy(
    "key_column",
    _(
        "If they correct those, name the column that identifies each with --key-column NAME. If"
        " they are further ones, use --key-column none. If the file only has other columns than"
        " before, undo the earlier import, or leave the new ones out with --column NAME=skip."
    ),
    _(
        "If they correct those, choose the column that identifies each under “Key column”. If"
        " they are further ones, choose “No key” there. If the file only has other columns than"
        " before, undo the earlier import, or leave the new ones out."
    ),
)
REPEATED_KEYS = Remedy(
    "repeats",
    _(
        "Use --repeats last to keep each key's last row, or --skip-bad-rows to leave out such"
        " rows. If each row counts, as an order's items do, use --key-column none."
    ),
    _(
        "Choose “The last row wins” under “If a key's rows differ”, or tick “Leave out bad rows”."
        " If each row counts, as an order's items do, choose “No key” under “Key column”."
    ),
)
DAY = Remedy("day", _("Give the day as in --day 2024-03-01."), _("Fill in “One day for all”."))
DATE_ORDER = Remedy(
    "date_order",
    _("Use --date-order dmy if the day comes first, mdy if the month, or ymd if the year."),
    _("Say which under “Dates”."),
)
DECIMAL = Remedy(
    "decimal",
    _("Name the decimal mark with --decimal point or --decimal comma."),
    _("Say which under “Decimal mark”."),
)
RETIRE = Remedy(
    "retire_absent",
    _("Leave out --retire-absent."),
    _("Untick “Retire the users who are not in the file”."),
)
BAD_ROW = Remedy(
    "skip_bad_rows",
    _("To import the other rows, use --skip-bad-rows."),
    _("To import the other rows, tick “Leave out bad rows”."),
)
BAD_VALUE = Remedy(
    "columns",
    _("Correct the file, use --skip-bad-rows, or choose another kind with --column NAME=KIND."),
    _("Correct the file, tick “Leave out bad rows”, or read this column another way."),
)
MISFIT = Remedy(
    "columns",
    _("Otherwise correct the file, or use --skip-bad-rows."),
    _("Otherwise correct the file, or tick “Leave out bad rows”."),
)
OTHER_KIND = Remedy(
    "columns",
    _("Otherwise give the column another name with --into COLUMN=NAME."),
    _("Otherwise read this column another way."),
)
MASK = Remedy(
    "columns",
    _("Name them from the lowest, as in --column flags=mask:player,leader."),
    _("Name them from the lowest, with commas between."),
)
DAY_NUMBERS = Remedy(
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
CURRENCIES = Remedy(
    "columns",
    _("Convert them to one, or take the amounts as they are with --column NAME=number."),
    _("Convert them to one, or choose “Number” to take the amounts as they are."),
)
KIND = Remedy(
    "columns",
    _("Correct the file, or read the column another way with --column NAME=KIND."),
    _("Correct the file, or choose another way to read this column."),
)
BAD_PROPERTY = Remedy(
    "columns",
    _("Correct the file, use --skip-bad-rows, or leave the column out with --column %(skip)s."),
    _("Correct the file, tick “Leave out bad rows”, or choose “Left out” for this column."),
)
NEW_PROPERTY = Remedy(
    "columns",
    _(
        "Correct the file, use --skip-bad-rows, keep the column as text with --column %(text)s, or"
        " leave it out with --column %(skip)s."
    ),
    _("Correct the file, tick “Leave out bad rows”, or read this column another way."),
)
OTHER_PROPERTY = Remedy(
    "columns",
    _("Give the column another name with --into COLUMN=NAME, or use --column %(skip)s."),
    _("Rename the column in the file, or read it another way."),
)
PROPERTY_CURRENCIES = Remedy(
    "columns",
    _(
        "Convert them to one, take the amounts as they are with --column %(number)s, or leave"
        " them out with --column %(skip)s."
    ),
    _("Convert them to one, or choose “Number property” to take the amounts as they are."),
)
MANY_PROPERTIES = Remedy(
    "columns",
    _("To leave out the last ones, add: %s"),
    _("Choose “Left out” for some of them."),
)
