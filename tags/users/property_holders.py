"""Whose occurrences hold an address, which a log of orders may be alone in knowing."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from tags.attribute_types import TEXT
from tags.bitmaps import rows
from tags.bitmaps.bitmap import Bitmap
from tags.bitmaps.bits import Bits
from tags.models import Property
from tags.query import text_keys
from tags.query.names import name_key
from tags.store import folding


def holders(addresses: Collection[str]) -> Iterator[tuple[Property, str, Bitmap]]:
    """Some users at a time, with the property and one of the addresses that they have in it."""
    by_event = defaultdict(list)
    for each in Property.objects.filter(holds=TEXT.name, deleted=False) if addresses else ():
        by_event[each.event_id].append(each)
    wanted = pa.array(map(name_key, addresses), pa.string())
    for event, properties in by_event.items():
        columns = {rows.column_of(each.key): each for each in properties}
        for number, block in folding.folded_blocks(event):
            table = block.read(columns)
            for name in columns.keys() & table.column_names:
                coded = table[name].combine_chunks()
                if not pc.any(pc.match_substring(coded.dictionary, "@")).as_py():
                    continue
                hits = pc.is_in(text_keys.keys(coded.dictionary), wanted).take(coded.indices)
                if len(theirs := table.filter(hits)):
                    users = Bitmap({number: Bits.of(rows.numbers(theirs, rows.USER))})
                    yield columns[name], theirs[name][0].as_py(), users
