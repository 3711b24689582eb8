"""The stored forms of a chunk. docs/architecture.md describes them for other programs."""

import json
from typing import NamedTuple

import numpy as np
from blake3 import blake3
from pyroaring import BitMap

from tags.bitmaps.bits import SPAN, WORD, WORDS, Bits

WORDS_CODEC, ROARING_CODEC, JSON_CODEC = "words", "roaring", "int64-json"
PATCH_CODEC = "patch"
MOST_AS_ROARING = SPAN // 32
_DIGEST_BYTES = 16


class Encoded(NamedTuple):
    codec: str
    data: bytes

    @property
    def digest(self) -> bytes:
        return blake3(self.data, derive_key_context=self.codec).digest(_DIGEST_BYTES)

    @property
    def base(self) -> bytes | None:
        """The digest of the chunk that this is a patch of, if it is one."""
        return self.data[:_DIGEST_BYTES] if self.codec == PATCH_CODEC else None


def encode(bits: Bits, *, as_json: bool = False) -> Encoded:
    if as_json:
        return Encoded(JSON_CODEC, json.dumps(signed_words(bits), separators=(",", ":")).encode())
    if len(bits) > MOST_AS_ROARING:
        return Encoded(WORDS_CODEC, bits.as_words().tobytes())
    compact = bits.as_roaring().copy()
    compact.run_optimize()
    return Encoded(ROARING_CODEC, compact.serialize())


def patch(base: bytes, flipped: Bits) -> Encoded:
    """The chunk with the digest `base`, but for a few offsets."""
    return Encoded(PATCH_CODEC, base + flipped.as_roaring().serialize())


def decode(encoded: Encoded) -> Bits:
    """Of a patch, the offsets that it flips."""
    if encoded.codec == PATCH_CODEC:
        return Bits(BitMap.deserialize(encoded.data[_DIGEST_BYTES:]))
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
