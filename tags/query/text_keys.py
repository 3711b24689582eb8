"""How texts are compared, many at a time. Import it late: it loads pyarrow."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tags.bitmaps.bits import WORD, Integers, Words
from tags.bitmaps.valued import buffers
from tags.query.names import name_key
from tags.query.tree import TextTest

# Neither NFKC nor case folding alters these beyond lowering: most Latin, Cyrillic and CJK letters.
_PLAIN = "^[ -~À-Þà-įĴ-ľŁ-ňŊ-žЀ-џぁ-ゖァ-ー가-힣\u4e00-\u9fff]*$"
_SPACES = " \t\n\r\x0b\x0c\x1c\x1d\x1e\x1f"
# What a hash leaves out. Stored indexes depend on these, so they must not change.
_DASHES_AND_MARKS = r"[\x{200b}-\x{2015}\x{202a}-\x{202e}\x{2060}-\x{2069}\x{2212}\x{feff}]"
_PUNCTUATION = bytes(octet for octet in range(1, 128) if not chr(octet).isalnum())
_LOWERED = bytes(range(256)).lower()
_STEP, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], WORD)
_TAIL = 24  # Bytes, which hold most domains.
_FROM_THE_END = np.arange(_TAIL, 0, -1, dtype=np.uint8)[:, None]
_KERNELS = {
    TextTest.CONTAINS: pc.match_substring,
    TextTest.STARTS: pc.starts_with,
    TextTest.ENDS: pc.ends_with,
}
_NUL = pa.scalar("\0", pa.string())


def keys(texts: pa.Array) -> pa.Array:
    """The `name_key` of each."""
    if buffers(texts)[1].isascii():
        return pc.ascii_trim(pc.ascii_lower(texts), _SPACES)
    lowered = pc.ascii_trim(pc.utf8_lower(texts), _SPACES)
    odd = pc.invert(pc.match_substring_regex(texts, _PLAIN))
    folded = map(name_key, texts.filter(odd).to_numpy(zero_copy_only=False))
    return pc.replace_with_mask(lowered, odd, pa.array(folded, pa.string()))


def hashes(texts: pa.Array, *, folded: bool = True) -> Integers:
    """32 bits for each key without spaces and punctuation, so for a phone number's digits.

    Unless they are `folded`, it is their `keys` that are hashed.
    """
    if not len(texts):
        return np.empty(0, np.int64)
    joined = _joined(texts)
    if not folded and not joined.isascii():
        return hashes(keys(texts))
    if b"\xe2" in joined or b"\xef" in joined:  # With which those marks begin.
        joined = _joined(pc.replace_substring_regex(texts, _DASHES_AND_MARKS, ""))
    data = joined.translate(_LOWERED, _PUNCTUATION) + bytes(8)
    ends = (np.frombuffer(data, np.uint8)[:-7] == 0).nonzero()[0]
    if len(ends) > len(texts):  # Only what is looked for can hold a NUL.
        return hashes(pc.replace_substring(texts, "\0", ""))
    return (_sums(data, ends) >> 32).astype(np.int64)


def _sums(data: bytes, ends: Integers) -> Words:
    """For each text, the sum of its 8-byte words, each mixed with its place in the text.

    A library's hash would be called for each text, at thrice the cost and under the global lock.
    """
    starts = np.concatenate([[0], ends[:-1] + 1])
    lengths = ends - starts
    counts = (lengths >> 3) + 1
    stops = counts.cumsum()
    places = np.arange(stops[-1]) - (stops - counts).repeat(counts)
    words = _words_at_any_byte(data)[starts.repeat(counts) + (places << 3)]
    words[stops - 1] &= _LOW_BYTES[lengths & 7]
    words += places.view(np.uint64) * _STEP
    for _round in range(2):
        words ^= words >> 32
        words *= _MIXER
    return np.add.reduceat(words, stops - counts)


def passing(keys: pa.ChunkedArray, test: TextTest, wanted: str) -> NDArray[np.bool_]:
    """Whether each key contains, starts with or ends with `wanted`, which is not empty."""
    return _KERNELS[test](keys, wanted).to_numpy()


def tails(keys: pa.Array) -> Words:
    """The last bytes of each key, after zeros if it is short: a row for each place from the end.

    Eight keys share a word, so there must be a multiple of eight.
    """
    edges, data = buffers(keys)
    last = np.ndarray(len(data) + 1, f"V{_TAIL}", bytes(_TAIL) + data, strides=(1,))[edges[1:]]
    rows = last.view(np.uint8).reshape(-1, _TAIL).T.copy()
    rows *= np.diff(edges).clip(0, _TAIL).astype(np.uint8) >= _FROM_THE_END
    return rows.view(WORD)


def fits_tail(wanted: str) -> bool:
    return len(wanted.encode()) <= _TAIL and "\0" not in wanted


def ending(tails: Sequence[Words], wanted: str) -> NDArray[np.bool_]:
    """As `passing` for an ending that `fits_tail`, and many times as quick."""
    given = np.frombuffer(wanted.encode(), np.uint8)
    pattern = given[:, None].repeat(8 * tails[0].shape[1], axis=1).view(WORD)
    each, differences = np.empty_like(pattern), np.empty((len(tails), pattern.shape[1]), WORD)
    for rows, any_place in zip(tails, differences, strict=True):
        np.bitwise_or.reduce(np.bitwise_xor(rows[-len(given) :], pattern, each), out=any_place)
    return differences.view(np.uint8).ravel() == 0


def _words_at_any_byte(data: bytes) -> Words:
    return np.ndarray(len(data) - 7, WORD, data, strides=(1,))


def _joined(keys: pa.Array) -> bytes:
    whole = pa.ListArray.from_arrays(pa.array([0, len(keys)], pa.int32()), keys)
    return buffers(pc.binary_join(whole, _NUL))[1]
