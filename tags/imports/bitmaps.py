"""Files that hold sets of users rather than rows. Each user in a set counts as a row."""

from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from django.utils.translation import gettext as _

from config.errors import Refusal
from tags import audiences
from tags.bitmaps.bitmap import Bitmap, positions_of
from tags.bitmaps.bits import Integers
from tags.imports import foreign, requests, words
from tags.imports.identity import FIRST_PROVISIONAL, Locate
from tags.imports.options import Format, Options
from tags.imports.problems import Problem, Remedy
from tags.imports.rejects import Rejects
from tags.imports.report import Report
from tags.query.tree import Everyone
from tags.store import ids

FORMATS = (Format.INT64_JSON, *foreign.FORMATS)


def read(
    path: Path, options: Options, report: Report, locate: Locate, rejects: Rejects | None = None
) -> dict[str, Bitmap]:
    """The users under each name."""
    if options.columns or options.into or options.id_column or options.event_column:
        raise Refusal(_("A file in the %s format has no columns to choose.") % report.format)
    if options.is_log and not options.day:
        raise Problem(_("The file holds users, without their dates."), Remedy.DAY)
    name, large = options.event if options.is_log else options.tag, _LargeIds()
    if report.format == Format.INT64_JSON:
        lists = words.read_words(path, name, report)
        for tag in lists:
            requests.check_tag(tag, options)
    elif name is None:
        raise Problem(_("The file holds the users of one tag, without its name."), Remedy.TAG)
    else:
        locate = large if options.known_only else locate
        lists = {name: foreign.read_bitmap(path, report.format, locate)}
    report.rows = sum(map(len, lists.values()))
    if options.known_only:
        known = audiences.members(Everyone())
        if rejects:
            rejects.begin_bitmap(options)
            large.list_strangers(lists, known, rejects)
        lists = {tag: users & known for tag, users in lists.items()}
        report.rejected = report.rows - sum(map(len, lists.values()))
    everyone = Bitmap()
    for users in lists.values():
        everyone |= users
    report.users = len(everyone)
    return lists


class _LargeIds:
    """Finds the IDs from 2^32 up without storing any, and can tell the unknown ones again."""

    def __init__(self) -> None:
        self._unknown = array("Q")

    def __call__(self, texts: Sequence[str]) -> Integers:
        positions = ids.find(texts)
        missing = np.flatnonzero(positions == ids.UNKNOWN)
        positions[missing] = FIRST_PROVISIONAL + len(self._unknown) + np.arange(len(missing))
        self._unknown.extend(int(texts[at]) for at in missing.tolist())
        return positions

    def list_strangers(self, lists: dict[str, Bitmap], known: Bitmap, rejects: Rejects) -> None:
        reason = _("There is no such user.")
        for tag, users in lists.items():
            for number, bits in sorted((users - known).chunks.items()):
                at = positions_of(number, bits)
                if at[0] < FIRST_PROVISIONAL:
                    texts = ids.ids_at(at)
                else:
                    texts = [str(self._unknown[n]) for n in (at - FIRST_PROVISIONAL).tolist()]
                for text in texts:
                    rejects.row("", reason, [text, tag])
