import pytest
from django.core.management import CommandError
from django.urls import reverse
from pyroaring import BitMap, BitMap64

from tags.exports import files
from tags.models import Export, Hold, Segment
from tests.helpers import bitsift, tag

NUMBERS = [0, 9, *range(2**20 - 3000, 2**20 + 5), 5 * 2**20 + 1]


@pytest.fixture
def exported(store, tmp_path):
    def exported(query, format):
        bitsift("export", query, "--format", format, "--output", tmp_path / "out")
        return (tmp_path / "out").read_bytes()

    return exported


def test_roaring_is_what_the_library_reads(exported):
    tag("t", *NUMBERS, 2**32 - 1)
    assert list(BitMap.deserialize(exported("t", "roaring"))) == [*NUMBERS, 2**32 - 1]
    assert not BitMap.deserialize(exported("NOT t", "roaring"))


def test_roaring64_holds_larger_integers_too(exported):
    values = [*NUMBERS, 2**32, 2**63, 2**64 - 1]
    tag("t", *values)
    assert list(BitMap64.deserialize(exported("t", "roaring64"))) == values
    assert not BitMap64.deserialize(exported("NOT t", "roaring64"))


def test_a_run_of_large_ids_takes_a_bit_each_so_that_it_imports_again(exported):
    tag("t", 1, *range(2**40, 2**40 + 5000))
    assert 8 * len(exported("t", "roaring64")) > 5000


def test_a_redis_string_is_what_setbit_builds(exported):
    tag("t", *NUMBERS)
    expected = bytearray(NUMBERS[-1] // 8 + 1)
    for number in NUMBERS:
        expected[number // 8] |= 0x80 >> number % 8
    assert exported("t", "redis-bitmap") == expected
    assert exported("NOT t", "redis-bitmap") == b""


@pytest.mark.parametrize(
    ("format", "user_ids", "named", "able"),
    [
        ("roaring", [2**32], 2**32, "csv, xlsx, parquet, jsonl, txt, roaring64"),
        ("redis-bitmap", [2**32], 2**32, "csv, xlsx, parquet, jsonl, txt, roaring64"),
        ("roaring", [2**32, "ann"], "ann", "csv, xlsx, parquet, jsonl, txt"),
        ("roaring64", [2**32, 2**64], 2**64, "csv, xlsx, parquet, jsonl, txt"),
        ("roaring64", ["007"], "007", "csv, xlsx, parquet, jsonl, txt"),
        ("roaring64", ["-7"], "-7", "csv, xlsx, parquet, jsonl, txt"),
    ],
)
def test_a_refusal_names_an_id_and_the_formats_that_hold_all(
    exported, tmp_path, format, user_ids, named, able
):
    tag("t", 1, *user_ids)
    with pytest.raises(CommandError, match=f"“{named}”. Use one of: {able}.$"):
        exported("t", format)
    assert not (Export.objects.exists() or Hold.objects.exists() or (tmp_path / "out").exists())


def test_the_page_exports_a_bitmap(admin):
    tag("t", 1, 5, 9)
    admin.post(reverse("new-export") + "?q=t", {"format": "redis-bitmap"})
    assert files.path_of(Export.objects.get()).read_bytes() == b"\x44\x40"


def test_the_admin_action_exports_a_bitmap(admin):
    tag("t", 1, 2**40)
    Segment.objects.create(name="s", key="s", query="t")
    chosen = {"action": "export_roaring64", "_selected_action": Segment.objects.get().pk}
    response = admin.post(reverse("admin:tags_segment_changelist"), chosen)
    assert list(BitMap64.deserialize(response.getvalue())) == [1, 2**40]


@pytest.mark.parametrize("format", ["xlsx", "parquet", "roaring", "roaring64", "redis-bitmap"])
def test_no_binary_file_is_written_to_a_terminal(store, monkeypatch, format):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    with pytest.raises(CommandError, match="cannot be shown here"):
        bitsift("export", "ALL", "--format", format)
