"""Options that contradict each other, or name what cannot be. Refused before the file is read."""

from datetime import date

from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags import events
from tags.imports.options import Mode, Options
from tags.imports.problems import Problem, Remedy
from tags.models import Kind
from tags.query.names import name_key
from tags.store import names


def check(options: Options) -> None:
    if options.tag is not None and options.is_log:
        raise Problem(_("A file is a list for a tag or a log, not both."), Remedy.NO_TAG)
    if options.event is not None and options.event_column:
        raise Refusal(_("Name one event or a column of events, not both."))
    if (options.day and options.event is None) or (options.date_column and not options.is_log):
        raise Problem(_("Only an event has days."), Remedy.EVENT)
    if options.day and options.date_column:
        raise Refusal(_("Name one day or a column of dates, not both."))
    if options.mode != Mode.ADD and options.is_log:
        raise Refusal(_("A log only adds. To take one back, undo its import."))
    if options.retire_absent and options.mode == Mode.REMOVE:
        raise Problem(_("A list of users to remove is not the whole user base."), Remedy.RETIRE)
    try:
        if options.tag is not None:
            check_tag(options.tag, options)
        if options.event is not None:
            names.clean_name(options.event)
    except Refusal as refusal:
        raise Problem(str(refusal), Remedy.EVENT if options.is_log else Remedy.OTHER_TAG) from None
    if options.day:
        day_of(options)


def check_tag(tag: str, options: Options) -> None:
    names.clean_name(tag)
    if options.mode == Mode.REMOVE and not names.find_targets(Kind.TAG, [name_key(tag)]):
        raise Refusal(names.unknown(Kind.TAG, tag))


def day_of(options: Options) -> int:
    try:
        return events.day_number(date.fromisoformat(options.day))
    except ValueError:
        raise Problem(_("%s is not a day.") % quoted(options.day), Remedy.DAY) from None
