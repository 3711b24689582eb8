"""How a file's columns stand to the tags and attributes that there are."""

import re
import shlex
from collections.abc import Sequence

from django.utils.translation import gettext as _
from rapidfuzz import process
from rapidfuzz.distance import OSA

from config.errors import quoted
from tags.imports.kinds.base import Column
from tags.imports.labels import squeezed
from tags.imports.problems import Problem, Remedy
from tags.imports.report import Report
from tags.models import Holds, Kind, Tag
from tags.query.names import name_key
from tags.store import names
from tags.store.ids import NOT_TEXT
from tags.targets import tags_and_attributes

Known = dict[str, dict[str, str]]  # By key: the kinds of target so named, and what each holds.

_ALIKE = 0.8


def targets(column_names: Sequence[str]) -> Known:
    keys = [name_key(name) for name in column_names if not NOT_TEXT.search(name)]
    known: Known = {key: {Kind.TAG: ""} for key in names.find_targets(Kind.TAG, keys)}
    for key, holds in names.find_holds(keys).items():
        known.setdefault(key, {})[Kind.ATTRIBUTE] = holds
    return known


def compare(columns: Sequence[Column], known: Known, report: Report) -> None:
    """Refuse a column that its attribute cannot take, and offer near names to the new ones."""
    new = []
    for column in (column for column in columns if column.target):
        holds = known.get(name_key(column.into), {}).get(column.target)
        if holds is None:
            new.append(column)
        elif holds != column.holds:
            cause = _conversion(column.into, holds, column.holds)
            raise Problem(cause, Remedy.OTHER_KIND, column.name)
        elif holds != Holds.CHOICE:
            # Counts of 0 and 1 are taken for a tag, until a later file has a 2.
            counts = not holds and all(map(str.isdigit, report.columns[column.index].sample))
            wanted = Holds.NUMBER if counts else Holds.CHOICE
            report.columns[column.index].advice = _conversion(column.into, holds, wanted)
    if new:
        _offer(new, {name_key(column.into) for column in columns}, report)


def _conversion(name: str, holds: str, wanted: str) -> str:
    return _(
        "%(name)s already exists as a %(kind)s. To change that, press Convert on its page, or run:"
        " bitsift convert %(argument)s %(wanted)s."
    ) % {
        "name": quoted(name),
        "kind": Holds(holds).label if holds else Kind.TAG.label,
        "argument": shlex.quote(name),
        "wanted": wanted,
    }


def _offer(columns: Sequence[Column], taken: set[str], report: Report) -> None:
    living = tags_and_attributes()
    spellings = {
        squeezed(name): name for key, name in living.values_list("key", "name") if key not in taken
    }
    for column in columns:
        report.columns[column.index].offer = _nearest(column.into, spellings)


def near_tag(name: str) -> str:
    """The tag that a list's new name may have been meant for, if there is one."""
    tags = dict(Tag.objects.values_list("key", "name"))
    if name_key(name) in tags:
        return ""
    return _nearest(name, {squeezed(tag): tag for tag in tags.values()})


def _nearest(name: str, spellings: dict[str, str]) -> str:
    wanted, scorer = squeezed(name), OSA.normalized_similarity
    for near, *_score in process.extract(
        wanted, list(spellings), scorer=scorer, score_cutoff=_ALIKE
    ):
        # Names that differ in a number, as spend_2023 and spend_2024 do, differ on purpose.
        if near and re.findall(r"\d+", near) == re.findall(r"\d+", wanted):
            return spellings[near]
    return ""
