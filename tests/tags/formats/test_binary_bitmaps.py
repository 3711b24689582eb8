import gzip
import io
import random
import struct

import pytest
from pyroaring import BitMap, BitMap64

from core.errors import Refusal
from tags import formats
from tags.formats.source import Source
from tags.imports.id_resolver import Provisional
from tags.store import ids

KINDS = {"roaring": BitMap, "roaring64": BitMap64}
MIXED = [0, 7, 65_536, *range(200_000, 200_300), *range(2**20, 2**20 + 10_000, 2), 2**32 - 1]


def read(data, format, locate=None):
    source = Source("in.bin", lambda: io.BytesIO(data))
    return formats.readable()[format].read_sets(source, "vip", locate)["vip"].positions()


@pytest.mark.parametrize("format", KINDS)
@pytest.mark.parametrize("runs", [True, False])
@pytest.mark.parametrize("values", [[], MIXED], ids=["empty", "mixed"])
def test_every_kind_of_container_is_read(format, runs, values):
    assert read(KINDS[format](values, optimize=runs).serialize(), format).tolist() == values


def test_values_from_2_to_the_32_are_ordinary_ids(store):
    values = [5, 2**32, 2**63, 2**64 - 1]
    positions = read(BitMap64(values).serialize(), "roaring64", ids.assign)
    assert sorted(map(int, ids.ids_at(positions))) == values


def test_an_empty_bucket_as_other_libraries_leave_is_read():
    buckets = [
        struct.pack("<I", n) + BitMap(values).serialize() for n, values in enumerate([[4], []])
    ]
    assert read(struct.pack("<Q", 2) + b"".join(buckets), "roaring64").tolist() == [4]


@pytest.mark.parametrize("format", KINDS)
def test_a_cut_off_or_padded_file_is_refused(format):
    whole = KINDS[format]([1, 9, 70_000, *range(200_000, 200_300)]).serialize()
    for data in [*(whole[:end] for end in range(len(whole))), whole + b"\0", whole * 2, b"id\n1\n"]:
        with pytest.raises(Refusal, match="cut off or damaged"):
            read(data, format)


@pytest.mark.parametrize("format", KINDS)
def test_a_damaged_file_is_refused_or_is_another_valid_one(store, format):
    whole, dice = KINDS[format](MIXED).serialize(), random.Random(0)
    refused = 0
    for _ in range(300):
        data = bytearray(whole)
        data[dice.randrange(80)] ^= 1 << dice.randrange(8)
        try:
            positions = read(data, format, Provisional())
        except Refusal:
            refused += 1
        else:
            parsed = KINDS[format].deserialize(bytes(data))
            assert (parsed.serialize(), len(parsed)) == (data, len(positions))
    assert refused > 150


@pytest.mark.parametrize("actual", KINDS)
def test_roaring_under_another_name_is_told_apart(actual):
    for asked in {*KINDS, "redis-bitmap"} - {actual}:
        with pytest.raises(Refusal, match=f"in the {actual} format, not {asked}"):
            read(KINDS[actual](MIXED).serialize(), asked)


@pytest.mark.parametrize(
    ("format", "first", "count", "limit"),
    [
        ("roaring", 0, 2**31, "1,000,000,000"),
        ("roaring64", 0, 2**31, "1,000,000,000"),
        ("roaring64", 2**40, 2_000_001, "2,000,000"),
    ],
)
def test_a_small_file_of_very_many_users_is_refused(format, first, count, limit):
    values = KINDS[format]()
    values.add_range(first, first + count)
    with pytest.raises(Refusal, match=f"holds {count:,} .* the limit is {limit}"):
        read(values.serialize(), format)


def test_a_redis_string_starts_at_the_top_bit():
    assert read(b"\x44\x40", "redis-bitmap").tolist() == [1, 5, 9]
    assert read(bytes(2**17 - 1) + b"\x01\x80\0", "redis-bitmap").tolist() == [2**20 - 1, 2**20]
    assert read(b"", "redis-bitmap").tolist() == []


@pytest.mark.parametrize("data", [b"id\n1\n2\n", b"PK\x03\x04rest", gzip.compress(b"1", mtime=0)])
def test_a_list_or_an_archive_is_no_redis_string(data):
    with pytest.raises(Refusal, match="not a redis-bitmap"):
        read(data, "redis-bitmap")
