"""The stored forms of a chunk. docs/architecture.md describes them for other programs."""

import json
from typing import NamedTuple

import numpy as np
from blake3 import blake3
from pyroaring import BitMap

from tags.bitmaps.bits import SPAN, WORD, WORDS, Bits

WORDS_CODEC, ROARING_CODEC, JSON_CODEC = "words", "roaring", "int64-json"


class Encoded(NamedTuple):
    codec: str
    data: bytes

    @property
    def digest(self) -> bytes:
        return blake3(self.data, derive_key_context=self.codec).digest(16)


def encode(bits: Bits, *, as_json: bool = False) -> Encoded:
    if as_json:
        return Encoded(JSON_CODEC, json.dumps(signed_words(bits), separators=(",", ":")).encode())
    if len(bits) > SPAN // 32:
        return Encoded(WORDS_CODEC, bits.as_words().tobytes())
    compact = bits.as_roaring().copy()
    compact.run_optimize()
    return Encoded(ROARING_CODEC, compact.serialize())


def decode(encoded: Encoded) -> Bits:
    if encoded.codec == WORDS_CODEC:
        return Bits(np.frombuffer(encoded.data, WORD))
    if encoded.codec == ROARING_CODEC:
        return Bits(BitMap.deserialize(encoded.data))
    filled = json.loads(encoded.data)
    words = np.zeros(WORDS, "<i8")
    words[list(map(int, filled))] = list(map(int, filled.values()))
    return Bits(words.view(WORD))


def signed_words(bits: Bits, first_word: int = 0) -> dict[str, str]:
    """The words that are not zero, by number, as decimal strings: JSON numbers lose digits."""
    words = bits.as_words().view("<i8")
    filled = np.flatnonzero(words)
    numbers = map(str, (filled + first_word).tolist())
    return dict(zip(numbers, map(str, words[filled].tolist()), strict=True))
