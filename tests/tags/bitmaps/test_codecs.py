import json

import numpy as np
import pytest
from hypothesis import given, settings
from pyroaring import BitMap

from tags.bitmaps.bits import FULL, SPAN, Bits
from tags.bitmaps.codecs import Encoded, decode, encode, signed_words
from tests.strategies import offset_sets


def bits(offsets):
    return Bits.of(np.array(list(offsets), np.int64))


@pytest.mark.parametrize("as_json", [False, True])
@settings(max_examples=40)
@given(offset_sets())
def test_decoding_gives_back_what_was_encoded(as_json, offsets):
    assert np.array_equal(decode(encode(bits(offsets), as_json=as_json)).offsets(), sorted(offsets))


def test_a_sparse_chunk_is_portable_roaring():
    codec, data = encode(bits(range(0, SPAN, 32)))
    assert codec == "roaring"
    assert BitMap.deserialize(data) == BitMap(range(0, SPAN, 32))


def test_a_chunk_denser_than_one_in_32_is_little_endian_words():
    codec, data = encode(bits([9, *range(0, SPAN, 32)]))
    assert (codec, len(data), data[:8]) == ("words", SPAN // 8, b"\1\2\0\0\1\0\0\0")


def test_json_words_are_signed_decimal_strings_without_the_zeros():
    codec, data = encode(bits([0, 2, 191, SPAN - 2]), as_json=True)
    assert codec == "int64-json"
    assert json.loads(data) == {"0": "5", "2": str(-(2**63)), "16383": str(2**62)}
    assert set(signed_words(FULL).values()) == {"-1"}
    assert signed_words(bits([64]), first_word=16_384) == {"16385": "1"}


def test_the_digest_covers_the_codec_and_the_bytes():
    stored = [Encoded("words", b"1"), Encoded("words", b"2"), Encoded("roaring", b"1")]
    assert len({encoded.digest for encoded in stored}) == 3
