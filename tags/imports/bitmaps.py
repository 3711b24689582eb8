"""Files that hold sets of users rather than rows. Each user in a set counts as a row."""

from pathlib import Path

from django.utils.translation import gettext as _

from config.errors import Refusal
from tags import audiences
from tags.bitmaps.bitmap import Bitmap
from tags.imports import foreign, requests, words
from tags.imports.identity import Locate, Provisional
from tags.imports.options import Format, Options
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.query.tree import Everyone

FORMATS = (Format.INT64_JSON, *foreign.FORMATS)


def read(path: Path, options: Options, report: Report, locate: Locate) -> dict[str, Bitmap]:
    """The users under each name."""
    if options.columns or options.into or options.id_column or options.event_column:
        raise Refusal(_("A file in the %s format has no columns to choose.") % report.format)
    if options.is_log and not options.day:
        raise Problem(_("The file holds users, without their dates."), Remedy.DAY)
    name = options.event if options.is_log else options.tag
    if report.format == Format.INT64_JSON:
        lists = words.read_words(path, name, report)
        for tag in lists:
            requests.check_tag(tag, options)
    elif name is None:
        raise Problem(_("The file holds the users of one tag, without its name."), Remedy.TAG)
    else:
        locate = Provisional() if options.known_only else locate
        lists = {name: foreign.read_bitmap(path, report.format, locate)}
    report.rows = sum(map(len, lists.values()))
    if options.known_only:
        known = audiences.members(Everyone())
        lists = {tag: users & known for tag, users in lists.items()}
        report.rejected = report.rows - sum(map(len, lists.values()))
    everyone = Bitmap()
    for users in lists.values():
        everyone |= users
    report.users = len(everyone)
    return lists
