"""Taking the options in, and refusing those that cannot be, before the file is read."""

from collections.abc import Mapping
from dataclasses import fields
from datetime import date
from typing import Any

from django.utils.translation import gettext as _

from config.errors import Refusal, quoted
from tags import events
from tags.imports.options import Mode, Options
from tags.imports.problems import Problem, Remedy
from tags.models import Kind
from tags.query.names import name_key
from tags.store import names


def from_flags(flags: Mapping[str, Any]) -> Options:
    """The command's flags, which are also the API's fields. Any that is left out is as usual."""
    given = {
        **flags,
        "columns": _pairs(flags["column"], "--column", "NAME=KIND"),
        "into": _pairs(flags["into"], "--into", "COLUMN=NAME"),
    }
    return Options(**{f.name: given[f.name] for f in fields(Options) if f.name in given})


def _pairs(given: list[str], flag: str, form: str) -> dict[str, str]:
    """A repeated flag's NAME=VALUE texts."""
    found: dict[str, str] = {}
    for text in given:
        name, _equals, value = text.rpartition("=")
        details = {"flag": flag, "form": form, "text": quoted(text), "name": quoted(name)}
        if not (name.strip() and value.strip()):
            raise Refusal(_("Write %(flag)s %(form)s, not %(text)s.") % details)
        if name_key(name) in map(name_key, found):
            raise Refusal(_("%(flag)s names %(name)s twice. Keep one.") % details)
        found[name] = value
    return found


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
        day = events.day_number(date.fromisoformat(options.day))
        events.refuse_far_future(day)
    except ValueError:
        raise Problem(_("%s is not a day.") % quoted(options.day), Remedy.DAY) from None
    except Refusal as refusal:
        raise Problem(str(refusal), Remedy.DAY) from None
    return day
