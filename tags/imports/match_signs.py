"""Asking for `--match` when a file's "IDs" are really addresses, before any of them is stored."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from core.database import batches_by_size
from core.errors import quoted
from tags.attribute_types import contacts
from tags.bitmaps.bits import Integers
from tags.catalogue import suppression
from tags.formats import headers
from tags.formats.source import Problem, Remedy
from tags.formats.table import Batch, Table, mask
from tags.imports.id_cells import IdCells, Ids
from tags.imports.options import Mode, match_option
from tags.imports.reports import Layout
from tags.models import Attribute
from tags.query.names import name_key
from tags.store import chunks
from tags.store.ids import UNKNOWN
from tags.users import contact_signs, lookup
from tags.users.contact_signs import HANDLES, Sign
from tags.users.lookalikes import Lookalikes

_SAMPLE_OF_BATCH = 200
_SAMPLED_BATCHES = 10
_AT_ONCE = 1_000_000


class _Piece(NamedTuple):
    users: Integers  # Each row's, or UNKNOWN.
    columns: list[pa.Array]  # The IDs first.


def columns_like(attribute: str, layout: Layout) -> list[int]:
    """Those that hold what it does: `Email Address` for `email`, and `Mobile` for `phone`."""
    if (kind := contacts.kind_of(attribute)) not in HANDLES:
        return []
    return [at for at, c in enumerate(layout.columns) if contacts.kind_of(c.name, c.sample) == kind]


def instead_of_ids(problem: Problem, layout: Layout) -> Problem:
    """For a file with no column of IDs: the same problem, or one that offers to match."""
    for attribute in lookup.text_attributes():
        if columns_like(attribute.name, layout):
            at_shell = _(
                "To find users by %(name)s, use --match %(argument)s. Otherwise name the column of"
                " user IDs with --id-column NAME."
            )
            on_page = _("Choose %(name)s under “Find users by”, or a column under “ID column”.")
            details = _details(attribute.name)
            return Problem(problem.cause, Remedy("match", at_shell % details, on_page % details))
    return problem


def writes_suppression(layout: Layout) -> bool:
    options = layout.options
    written = [options.tag or ""] if options.is_list else [*layout.names, *options.into.values()]
    tags = suppression.tag_keys()
    return not tags.isdisjoint(map(name_key, written))


def ask(table: Table, layout: Layout, id_column: int) -> list[str]:
    """Raises the question if there is one, and otherwise returns any notes."""
    options, column = layout.options, layout.columns[id_column]
    addresses = any("@" in cell for cell in column.sample)
    plainly_ids = not options.is_list and headers.is_id_name(column.name) and not addresses
    if options.match or plainly_ids or not chunks.total():
        return []
    suppressing = writes_suppression(layout)
    if not (addresses or Attribute.objects.exists()):
        return []
    # A mailing tool's export has IDs of its own, beside the addresses.
    others = [
        at
        for at, other in enumerate(layout.columns)
        if options.is_list and at != id_column
        if contacts.kind_of(other.name, other.sample) in HANDLES
    ]
    pieces = _pieces(table, [id_column, *others], thinned=not suppressing)
    strangers = []
    for users, (values, *beside) in _joined(pieces if suppressing else _sample(pieces)):
        _raise_any(contact_signs.find(values, users, suppressing=suppressing))
        new = users == UNKNOWN
        for cells in beside if 2 * new.sum() > len(new) else ():
            sign = contact_signs.find(cells.filter(new), users[new], suppressing=suppressing)
            if sign and sign.hits and (suppressing or 2 * sign.hits > new.sum()):
                _raise_any(sign, _("Most of the IDs in %s are no user’s.") % quoted(column.name))
        strangers.append(contact_signs.are_unknown_addresses(values, users))
    if suppressing and options.mode != Mode.REMOVE and strangers and all(strangers):
        note = _(
            "None of these addresses is a user’s ID, so nobody who is here already is suppressed."
            " If users have other IDs, import their addresses first, and then this file again."
        )
        return [note]
    return []


def _raise_any(sign: Sign | None, *before: str) -> None:
    if sign is None:
        return
    at_shell = _("Use --match %(argument)s to find users by it, or --match id if they are IDs.")
    on_page = _("Under “Find users by”, choose %(name)s, or “User ID” if they are IDs.")
    details = _details(sign.attribute)
    remedy = Remedy("match", at_shell % details, on_page % details)
    raise Problem(" ".join([*before, str(sign)]), remedy)


def _details(attribute: str) -> dict[str, str]:
    return {"name": quoted(attribute), "argument": shlex.quote(match_option(attribute))}


def _pieces(table: Table, columns: Sequence[int], *, thinned: bool) -> Iterator[_Piece]:
    cells, known = IdCells(table, columns[0]), Lookalikes().known
    for whole in table.batches():
        batch = cells.cleaned(_thinned(whole) if thinned else whole)
        ids = Ids(batch, columns[0])
        written = ids.written()
        filled, users = mask(pc.not_equal(written, "")), ids.found
        others = [batch.columns[at] for at in columns[1:]]
        users = np.where(known.holds(users), users, UNKNOWN)
        yield _Piece(users[filled], [each.filter(filled) for each in (written, *others)])


def _thinned(batch: Batch) -> Batch:
    return batch.only(np.arange(len(batch)) % (len(batch) // _SAMPLE_OF_BATCH + 1) == 0)


def _sample(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    """From the first batches, for as long as their IDs are mostly new."""
    for _count, piece in zip(range(_SAMPLED_BATCHES), pieces, strict=False):
        yield piece
        if 2 * (piece.users == UNKNOWN).sum() < len(piece.users):
            return


def _joined(pieces: Iterator[_Piece]) -> Iterator[_Piece]:
    for some in batches_by_size(pieces, lambda piece: len(piece.users), _AT_ONCE):
        users, columns = zip(*some, strict=True)
        joined = map(pa.concat_arrays, zip(*columns, strict=True))
        yield _Piece(np.concatenate(users), list(joined))
