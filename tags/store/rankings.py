"""Works out who is in a `top`, which takes every chunk. Import it late: it loads pyarrow."""

from collections.abc import Callable, Mapping
from functools import partial

from core import threads
from tags.bitmaps import planes
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import NONE, SPAN, Bits
from tags.query import measuring
from tags.query.measuring import Measured
from tags.query.occurrence_sources import Measure, Planes
from tags.query.program import TopSource
from tags.store.occurrence_columns import ChunkReader

Readers = Mapping[int, ChunkReader]  # By chunk number.


def highest(source: TopSource, among: Bitmap, readers: Readers) -> Bitmap:
    """`readers` has each chunk of `among`."""
    if isinstance(source.by, Planes):
        return _by_attribute(source, source.by, among, readers)
    return _by_measure(source, source.by, among, readers)


def _by_measure(source: TopSource, by: Measure, among: Bitmap, readers: Readers) -> Bitmap:
    def ranked(users: Bits, measured: Callable[[], Measured]) -> Measured:
        found = measured()
        if len(users) < SPAN and not (inside := users.holds(found.users)).all():
            found = found.take(inside)
        if source.share or len(found.users) <= source.size:
            return found
        return _from(found, measuring.highest([found], int(source.size)))

    tasks = (partial(ranked, bits, readers[n].measured(by)) for n, bits in among.chunks.items())
    chunks = list(threads.in_order(tasks))
    if not (places := source.places(sum(len(each.users) for each in chunks))):
        return Bitmap()
    cut = measuring.highest(chunks, places)
    kept = (Bits.of(_from(each, cut).users) for each in chunks)
    return Bitmap(zip(among.chunks, kept, strict=True))


def _from(found: Measured, least: measuring.Number) -> Measured:
    return found.take(
        found.numbers >= least if found.divisors is None else found.compared(least) >= 0
    )


def _by_attribute(source: TopSource, by: Planes, among: Bitmap, readers: Readers) -> Bitmap:
    """Plane by plane from the top, it narrows down who may be at the cut."""

    def having(part: int, users: Bitmap) -> Bitmap:
        one = Planes(by.target, (part,) if part in by.parts else ())
        return Bitmap(
            (n, bits & readers[n].parts(one).get(part, NONE)) for n, bits in users.chunks.items()
        )

    above, tied = Bitmap(), having(0, among)
    places, below_zero = source.places(len(tied)), True
    for part in [planes.SIGN, *(p for p in reversed(by.parts) if p >= planes.FIRST_PLANE)]:
        held = having(part, tied)
        higher = tied - held if below_zero else held
        enough = len(higher) >= places
        if enough:
            tied = higher
        else:
            above, tied, places = above | higher, tied - higher, places - len(higher)
        if part == planes.SIGN:
            below_zero = not enough
    return above | tied
