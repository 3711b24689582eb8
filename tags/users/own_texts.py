"""The texts that tell of some users and of nobody else, which an erasure looks for elsewhere.

They are read from the store each time, so an erasure keeps no list of them.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from core.database import Row, batches, execute, reading
from tags.attribute_types import CHOICE, TEXT, contacts
from tags.attribute_types.text import joined
from tags.bitmaps import valued
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits
from tags.models import BEING_ERASED, Change, Choice, Target
from tags.query import text_keys
from tags.query.names import name_key
from tags.query.program import Source
from tags.store import blobs, chunks, texts

ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")
_PHONE = re.compile(r"['(]?\+?[ ()./\u2010-\u2015-]*(?:[0-9][ ()./\u2010-\u2015-]*){7,}")
_BLOBS_AT_ONCE = 32
_TABLES = ("chunk", "trace")  # What users have, and what the change record could give back.


class OwnTexts:
    """Present and earlier values, also of deleted and converted attributes, folded as names are.

    One that another user has in the same attribute is not among them.
    """

    def __init__(self, users: Bitmap) -> None:
        """Those who are being erased anyway count among the `users`."""
        with reading():
            self.users = users | chunks.bitmap(Source(BEING_ERASED))

    @cached_property
    def by_attribute(self) -> dict[str, set[str]]:
        """By the key of the attribute's name."""
        found: dict[str, set[str]] = defaultdict(set)
        for target in Target.objects.filter(holds__in=[TEXT.name, CHOICE.name]):
            with reading():
                own = self._choices(target)  # Text has some for a while, if it grew from a choice.
                if target.type.keeps_text:
                    own |= self._texts(target)
                    own -= self._shared(target.pk, own)
            if own:
                found[name_key(target.name)] |= own
        return dict(found)

    @cached_property
    def keys(self) -> set[str]:
        return set().union(*self.by_attribute.values())

    @cached_property
    def phones(self) -> set[str]:
        """The digits of those that may be phone numbers."""
        return {digits for key in self.keys if (digits := _digits(key))}

    def has_contact(self, key: str) -> bool:
        """Whether it is their e-mail address or phone number, which is theirs wherever it is."""
        return key in self.keys if ADDRESS.fullmatch(key) else _digits(key) in self.phones

    def others_may_have(self, target: int, keys: Collection[str]) -> set[str]:
        """Those that someone else has in this text attribute, or could get back by an undo."""
        with reading():
            found = self._shared(target, keys)
            for _part, block, users in self._loaded(_rows("trace", target, valued.BLOCKS)):
                found.update(filter(keys.__contains__, _keys_in(block - users)))
        return found

    def _texts(self, target: Target) -> set[str]:
        """Only their own blocks are read."""
        rows = {row for table in _TABLES for row in _rows(table, target.pk, valued.BLOCKS)}
        near = [row for row in rows if row[:2] in self._blocks]
        return {key for _part, bits, users in self._loaded(near) for key in _keys_in(bits & users)}

    @cached_property
    def _blocks(self) -> set[tuple[int, int]]:
        by_chunk = self.users.chunks.items()
        return {(number, part) for number, bits in by_chunk for part in valued.blocks_of(bits)}

    def _shared(self, target: int, keys: Collection[str]) -> set[str]:
        others = texts.candidates(target, pa.array(keys, pa.string())) if keys else Bitmap()
        found = texts.of_users(target, others - self.users)
        held = (pc.unique(text_keys.keys(some)).to_pylist() for _positions, some in found)
        return {key for some in held for key in some if key in keys}

    def _choices(self, target: Target) -> set[str]:
        """A town tells of nobody. A choice does if it is a contact field, or has been made text."""
        choices = Choice.objects.filter(attribute=target)
        sample = choices.values_list("name", flat=True)[: contacts.SAMPLE]
        if not sample or not (
            target.may_be_private
            or contacts.is_contact_field(target.name, sample)
            or _was_made_text(target)
        ):
            return set()
        keys = dict(choices.values_list("pk", "key"))
        now, earlier = (_rows(table, target.pk, sorted(keys)) for table in _TABLES)
        near = [row for row in now + earlier if row[1] in keys and row[0] in self.users.chunks]
        had = {part for part, bits, users in self._loaded(near) if bits & users}
        held = self._loaded([row for row in now if row[1] in had])
        return {keys[part] for part in had - {part for part, bits, users in held if bits - users}}

    def _loaded(self, rows: list[Row]) -> Iterator[tuple[int, Bits, Bits]]:
        """Each row's part, its bits, and these users in its chunk."""
        for some in batches(rows, _BLOBS_AT_ONCE):
            loaded = blobs.by_digest([digest for *_, digest in some])
            for (number, part, _digest), bits in zip(some, loaded, strict=True):
                yield part, bits, self.users.chunk(number)


def _was_made_text(target: Target) -> bool:
    made_text = {"details__to": TEXT.name, "details__target": target.pk}
    conversion = Change.objects.filter(action="converted", **made_text)
    return target.converted and conversion.exists()


def _rows(table: str, target: int, parts: Sequence[int]) -> list[Row]:
    """The chunk's number, the part and the digest, from the first of these parts to the last."""
    sql = f"SELECT number, part, digest FROM tags_{table} WHERE target = %s"
    return execute(f"{sql} AND part BETWEEN %s AND %s", [target, parts[0], parts[-1]])


def _keys_in(block: Bits) -> list[str]:
    return text_keys.keys(joined([block])[1].combine_chunks()).to_pylist() if block else []


def _digits(key: str) -> str:
    return re.sub("[^0-9]", "", key) if _PHONE.fullmatch(key) else ""
