"""What an import may change, so that a small one can overtake those that it has nothing to do with.

A large file is judged by its header, and a small one by its draft. When in doubt, it may change
anything, and the order is kept.
"""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from core import scratch
from core.database import reading
from core.errors import Refusal
from jobs.models import ANYTHING, Footprint, Job
from tags.attribute_types import contacts
from tags.catalogue import suppression
from tags.formats import detection, json_shapes
from tags.formats.source import GZIP, OLE, ZIP, Source
from tags.formats.table import Table
from tags.imports import importing, planning, saved_options
from tags.imports.columns.tags import MaskColumn, TagsColumn
from tags.imports.id_resolver import Provisional
from tags.imports.importing import File
from tags.imports.integer_ids import IntegerIds
from tags.imports.options import ASK, Absent, Blank, Lookalikes, Mode, Options, TagLists
from tags.imports.reports import Layout
from tags.models import Kind
from tags.query.names import name_key
from tags.query.program import ALL_USERS
from tags.store import chunks
from tags.store.drafts import NOBODY, Draft
from tags.users.contact_signs import HANDLES

SMALL_BYTES = 256 << 10
_HEAD_BYTES = 4 << 20
# For what a file names in its cells, where no header shows it.
_ANY_EVENT, _ANY_TAG, _ADDS_TO_ANY_TAG = "any event", "any tag", "adds to any tag"
_CONTACTS = "addresses or phone numbers"


def is_small(file: File) -> bool:
    return file.path.is_file() and detection.reading_cost(file.path) <= SMALL_BYTES


def of(file: File, options: Options) -> Footprint:
    """Call outside any transaction, since it reads some of the file."""
    earlier = Job.objects.filter(lane=importing.LANE, state__in=Job.ACTIVE)
    ahead, small = list(earlier.values_list("claims", flat=True)), is_small(file)
    if small and not ahead:  # It will be over in a moment.
        return ANYTHING
    # The import itself says what is wrong with a file.
    with suppress(Refusal, OSError, EOFError, zlib.error):
        if not (layout := _layout(file, options)) or _concerns_everyone(layout.options):
            return ANYTHING
        choices = _named(layout.columns_key)  # Those that are saved for files with its columns.
        if options.as_before and any(claims is None or choices in claims for claims in ahead):
            return ANYTHING
        claims = _claims(layout) | ({choices} if saved_options.are_replaced(layout) else set())
        shared = _shared_claims(layout)
        if not small or layout.options.tags == TagLists.REPLACE:
            return Footprint(sorted(claims | shared))
        draft, _report = importing.prepare(
            file, options, Provisional(), IntegerIds(), lambda share: None, None
        )
        if (opt_outs := _opt_outs(draft)) is None:
            return Footprint(sorted(claims | shared))
        # Its draft alone would leave out a column that is skipped until its attribute exists.
        avoids = (claims - {_ADDS_TO_ANY_TAG}) | _avoids(draft, options) | opt_outs
        avoids |= set(map(_matching, claims)) | _finds_users_in(draft, layout.options)
        return Footprint(sorted(claims | shared), sorted(avoids))
    return ANYTHING


def _concerns_everyone(options: Options) -> bool:
    """These depend on who is a user, which every import changes."""
    same = options.lookalikes == Lookalikes.SAME
    whole = options.retire_absent or options.absent == Absent.CLEAR
    return whole or options.known_only or options.allow_erased or same


def _layout(file: File, options: Options) -> Layout | None:
    """With the column of IDs left out."""
    with _head(file) as head:
        if head is None:
            return None
        with importing.opened(head, options) as source:
            if not is_small(file) and not _has_header(source):
                return None
            if not isinstance(table := importing.read(source), Table):
                return None
            layout = planning.recall(table, planning.describe(table, options))
            ids = planning.id_column(table, layout)
            return replace(layout, columns=[*layout.columns[:ids], *layout.columns[ids + 1 :]])


def _has_header(source: Source) -> bool:
    """JSON has none: its last row may bring another column. Even its kind may take long to tell."""
    return not (json_shapes.is_json(source) or detection.identify(source).has_late_columns)


@contextmanager
def _head(file: File) -> Iterator[File | None]:
    """The file, or its start if it is gzipped. None if its header cannot be had quickly."""
    if is_small(file) or not file.path.is_file():
        yield file
        return
    with file.path.open("rb") as stream:
        start = stream.read(len(OLE))
    if not start.startswith(GZIP):
        yield None if start.startswith((ZIP, OLE)) else file
        return
    with scratch.folder() as folder, gzip.open(file.path) as packed:
        (folder / "head").write_bytes(packed.read(_HEAD_BYTES).rpartition(b"\n")[0])
        yield File(
            folder / "head", file.name[:-3] if file.name[-3:].lower() == ".gz" else file.name
        )


def _claims(layout: Layout) -> set[str]:
    options = layout.options
    claims = {_named(name) for name in (options.tag, options.event) if name is not None}
    if options.event_column:
        claims.add(_ANY_EVENT)
    if options.is_list:
        return claims
    into = {name_key(column): name for column, name in options.into.items()}
    chosen = {name_key(c): name_key(kind.partition(":")[0]) for c, kind in options.columns.items()}
    columns = {name_key(column.name) for column in layout.columns}
    for key in {*chosen, *into, *(() if options.is_log else columns)}:
        name = name_key(into.get(key, key))
        claims.add(_named(name))
        if chosen.get(key) == MaskColumn.kind:
            claims.add(_ANY_TAG)
        elif chosen.get(key) == TagsColumn.kind or {key, name} & {*TagsColumn.usual_names}:
            claims.add(_ANY_TAG if options.tags in (TagLists.REPLACE, ASK) else _ADDS_TO_ANY_TAG)
    return claims


def _shared_claims(layout: Layout) -> set[str]:
    """Those that two imports may both have without getting in each other's way."""
    options = layout.options
    claims = {_matching(_named(options.match_attribute))} if options.match_attribute else set()
    kinds = {contacts.kind_of(column.name, column.sample) for column in layout.columns}
    kinds |= set(map(contacts.kind_of, options.into.values()))
    return claims if options.is_list or kinds.isdisjoint(HANDLES) else claims | {_CONTACTS}


def _finds_users_in(draft: Draft, options: Options) -> set[str]:
    """What decides whose its rows are. New "IDs" may prove to be addresses that are on the way."""
    if options.match_attribute:
        return {_named(options.match_attribute)}
    return {_CONTACTS} if not options.match and _has_newcomers(draft) else set()


def _has_newcomers(draft: Draft) -> bool:
    with reading():
        return bool(draft.named - chunks.bitmap(ALL_USERS, draft.named.chunks))


def _avoids(draft: Draft, options: Options) -> set[str]:
    # The draft has no user or tag to take away that an earlier import has yet to bring.
    removes = options.mode == Mode.REMOVE or options.blank == Blank.CLEAR
    avoids = {_ANY_TAG, _ADDS_TO_ANY_TAG} if removes else set()
    for (kind, key), each in draft.assignments.items():
        avoids.add(_named(key))
        if kind == Kind.EVENT:
            avoids.add(_ANY_EVENT)
        elif kind == Kind.TAG:
            avoids.add(_ANY_TAG)
            # Adding to a tag comes to the same in either order.
            if each.everyone or each.users != each.parts.get(0, NOBODY):
                avoids.add(_ADDS_TO_ANY_TAG)
    return avoids


def _opt_outs(draft: Draft) -> set[str] | None:
    """What it must wait for so that no opt-out is missed. None stands for anything.

    Only an import that comes second sees that its new `007` may be the other's `7`.
    """
    keys = suppression.tag_keys()
    lists = {_named(key) for key in keys if key}
    if not (keys and _has_newcomers(draft)):
        return lists
    if any((Kind.TAG, key) in draft.assignments for key in keys):
        return None
    return lists | {_ANY_TAG, _ADDS_TO_ANY_TAG}


def _matching(claim: str) -> str:
    """Of an import that finds its users by the attribute that another would claim so."""
    return f"matches {claim}"


def _named(name: str) -> str:
    """Not the name itself, which no erasure would find here. A collision only makes one wait."""
    return f"{zlib.crc32(name_key(name).encode(errors='replace')):x}"
