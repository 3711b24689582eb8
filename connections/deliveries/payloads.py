"""What leaves: the rows of some users, as a webhook's message or as a file."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from django.utils.translation import gettext as _

from connections.deliveries import lots
from connections.deliveries.saved import CHANGE, VARIANT, format_of
from connections.models import Delivery, Send
from connections.systems import webhook
from core.errors import Refusal, quoted
from tags.bitmaps.bitmap import Bitmap
from tags.exports import columns, create, rows, typed, writers
from tags.exports.columns import Column, Wanted
from tags.exports.pinned_audience import GivenUsers
from tags.formats.table import Arrays
from tags.models import Export, Kind
from tags.store import ids
from tags.store.lock import writing

ENTERED, LEFT = "entered", "left"


@dataclass(frozen=True)
class Batch:
    users: Bitmap
    left: Bitmap = field(default_factory=Bitmap)  # Those of them who have left.
    withheld: Bitmap = field(default_factory=Bitmap)  # Those of these who may only be identified.


def wanted(delivery: Delivery) -> list[Wanted]:
    """A column that is gone is an error, since the receiver may rely on it."""
    found = []
    for asked, _header, stored in delivery.columns:
        if not (column := columns.from_field(stored)):
            raise Refusal(_("The column %s is gone. Edit the delivery.") % quoted(asked))
        found.append(column)
    return found


def refuse_unfit(delivery: Delivery, users: Bitmap) -> None:
    wanted(delivery)
    if (format := format_of(delivery)) and format.is_bitmap:
        with _pinned(delivery, users) as (audience, _identifying):
            create.refuse_unfit(audience, format)


def message(delivery: Delivery, batch: Batch, at: datetime) -> dict[str, Any]:
    """A batch has only leavers, or none. Values are spelled as in `POST /members`."""
    names = [
        "id",
        *(asked for asked, *_rest in delivery.columns),
        *[VARIANT] * bool(delivery.variants),
    ]
    users: list[dict[str, Any]] = []
    with _pinned(delivery, batch.users) as (audience, identifying):
        tags = [1 + at for at, each in enumerate(audience.columns) if each.kind == Kind.TAG]
        for arrays in rows.everyone(audience):
            cells = [
                pc.equal(array, "yes") if place in tags else array.cast(pa.string())
                for place, array in enumerate([*arrays, *_variants(delivery, arrays[0])])
            ]
            told = pa.table(cells, names).to_pylist()
            kept = [name for name, keep in zip(names, [True, *identifying], strict=False) if keep]
            for place in np.flatnonzero(_flags(batch.withheld, arrays[0])).tolist():
                told[place] = {name: told[place][name] for name in kept}
            users += told
    kind = "members" if delivery.send == Send.ALL else LEFT if batch.left else ENTERED
    return webhook.message(f"audience.{kind}", at, {"delivery": delivery.name, "users": users})


def write(out: BinaryIO, delivery: Delivery, batch: Batch) -> None:
    format = format_of(delivery)
    assert format
    with _pinned(delivery, batch.users) as (audience, identifying):
        if not format.has_columns:
            export = Export(format=format.name)
            return writers.write(out, export, audience, lambda share: None, for_excel=False)
        header = ["user_id", *(header for _asked, header, _field in delivery.columns)]
        header += [VARIANT] * bool(delivery.variants) + [CHANGE] * (delivery.send == Send.CHANGES)
        own = rows.everyone(audience)
        if format.rounds_numbers:
            own = ([array.cast(pa.string()) for array in arrays] for arrays in own)
        if format.keeps_types:
            own = typed.batches(audience.columns, own)
        return format.write(out, header, (_completed(delivery, batch, identifying, a) for a in own))


def _completed(delivery: Delivery, batch: Batch, identifying: list[bool], arrays: Arrays) -> Arrays:
    user_ids, *cells = [*arrays, *_variants(delivery, arrays[0])]
    if (hidden := _flags(batch.withheld, user_ids)).any():
        shown = pa.array(np.arange(len(hidden)), mask=hidden)
        keeps = [*identifying, False]
        cells = [
            each if keep else each.take(shown) for each, keep in zip(cells, keeps, strict=False)
        ]
    if delivery.send == Send.CHANGES:
        cells.append(pc.if_else(_flags(batch.left, user_ids), LEFT, ENTERED))
    return [user_ids, *cells]


def _variants(delivery: Delivery, user_ids: pa.Array) -> list[pa.Array]:
    return [lots.variants(delivery, user_ids)] if delivery.variants else []


def _flags(users: Bitmap, user_ids: pa.Array) -> np.ndarray:
    if not users:
        return np.zeros(len(user_ids), np.bool_)
    return users.holds(ids.find(user_ids.cast(pa.string()).to_pylist()))


@contextmanager
def _pinned(delivery: Delivery, users: Bitmap) -> Iterator[tuple[GivenUsers, list[bool]]]:
    """Also gives, for each column, whether it identifies people."""
    with writing():
        chosen = wanted(delivery)
        audience = GivenUsers.of(users, [*map(Column.of, chosen)])
    with closing(audience):
        yield audience, [bool(columns.contact_field(each)) for each in chosen]
