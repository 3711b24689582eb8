"""A column of tag names as the whole truth: its users lose those of its tags that a cell omits."""

import hashlib
from collections.abc import Mapping
from functools import partial

from django.utils.translation import gettext as _

from config.database import batches, insert
from config.errors import quoted
from tags.bitmaps.bitmap import Bitmap
from tags.imports.options import ASK, Options, TagLists
from tags.imports.problems import Problem, Remedy
from tags.models import Kind, Tag
from tags.models.recipes import ColumnTag
from tags.query.names import name_key
from tags.store import blobs, chunks, names
from tags.store.drafts import NOBODY, Draft


def complete(draft: Draft, column: str, given: Mapping[str, Bitmap], options: Options) -> None:
    """`given` has, by key, the users to whom the column gives each tag in this draft."""
    lists = _Lists(draft, column, given)
    draft.afterwards.append(lists.remember)
    if options.tags == TagLists.REPLACE:
        lists.take_away(only_given=True)  # So that a large draft can be stored ahead.
        draft.last_steps.append(lists.take_away)
    elif options.tags == ASK:
        draft.last_steps.append(partial(lists.ask, lifting=options.lift_suppression))


class _Lists:
    def __init__(self, draft: Draft, column: str, given: Mapping[str, Bitmap]) -> None:
        self._draft, self._column, self._given, self._users = draft, column, given, draft.named
        self._source = hashlib.sha256(name_key(column).encode()).hexdigest()

    def remember(self, change: int) -> None:
        insert(
            "INSERT INTO tags_columntag (source, tag_id, key, created_in) VALUES {}"
            " ON CONFLICT (source, tag_id) DO UPDATE SET key = excluded.key, created_in = NULL",
            (
                (self._source, tag, key, change)
                for key, tag in names.find_targets(Kind.TAG, self._given).items()
            ),
        )

    def take_away(self, *, only_given: bool = False) -> None:
        for key, (name, users) in self._concerned().items():
            if key in self._given or not only_given:
                assignment = self._draft.assignment(Kind.TAG, name)
                # Many tags share the one bitmap of all the file's users.
                assignment.users = users if users is self._users else users | assignment.users

    def ask(self, *, lifting: bool) -> None:
        concerned = self._concerned()
        kept = () if lifting else Tag.objects.filter(suppress=True).values_list("key", flat=True)
        stored = names.find_targets(Kind.TAG, concerned.keys() - {*kept})
        for some in batches(stored.items(), 500):
            keys = {tag: key for key, tag in some}
            for (tag, number), refs in chunks.parts_by_chunk(keys, self._users.chunks).items():
                name, users = concerned[keys[tag]]
                losing = blobs.load([refs[0]])[0] & users.chunk(number)
                if written := self._draft.assignments.get((Kind.TAG, keys[tag])):
                    losing -= written.users.chunk(number)
                if losing:
                    cause = _(
                        "Some users have the tag %(tag)s, which their cell in %(name)s omits."
                    )
                    details = {"tag": quoted(name), "name": quoted(self._column)}
                    raise Problem(cause % details, Remedy.TAG_LISTS)

    def _concerned(self) -> dict[str, tuple[str, Bitmap]]:
        """By key, each tag that the column gives or gave: its name, and who may lose it."""
        found = {k: (self._draft.assignments[Kind.TAG, k].name, self._users) for k in self._given}
        earlier = ColumnTag.objects.filter(source=self._source).exclude(tag__key=None)
        for key, name, called in earlier.values_list("tag__key", "tag__name", "key"):
            # A cell that has a tag's former name does not omit it.
            spared = NOBODY if called == key else self._given.get(called, NOBODY)
            found[str(key)] = name, self._users - spared if spared else self._users
        return found
