"""Writing typed columns as JSON Lines."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from tags.formats import csv_lines
from tags.formats.table import Arrays

_ESCAPED = r'["\\\x00-\x1f\x{85}\x{2028}\x{2029}]'  # Some programs end a line at the last three.


def write_lines(out: BinaryIO, header: Sequence[str], batches: Iterable[Arrays]) -> None:
    keys = _literals(pa.array(header, pa.string())).to_pylist()
    leads = [f"{',' if at else '{'}{key}:" for at, key in enumerate(keys)]
    for batch in batches:
        pieces = chain.from_iterable(zip(leads, map(_literals, batch), strict=True))
        out.write(csv_lines.of_texts(pc.binary_join_element_wise(*pieces, "}", "")))


def _literals(values: pa.Array) -> pa.Array:
    texts = values.cast(pa.string())
    if pa.types.is_decimal(values.type):
        texts = pc.replace_substring_regex(texts, r"\.0+$|(\.\d*[1-9])0+$|^(0)E-\d+$", r"\1\2")
    elif pa.types.is_string(values.type) or pa.types.is_temporal(values.type):
        special = pc.match_substring_regex(texts, _ESCAPED).fill_null(False)
        escaped = pa.array(map(json.dumps, texts.filter(special).to_pylist()), pa.string())
        texts = pc.binary_join_element_wise('"', texts, '"', "")
        texts = pc.replace_with_mask(texts, special, escaped) if len(escaped) else texts
    return texts.fill_null("null")
